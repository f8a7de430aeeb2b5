"""A team's worker, with no code for Tiphys: `worker.py ADDRESS NAMESPACE...`. Prints a JSON line for each event."""

import asyncio
import dataclasses
import json
import sys
from collections.abc import Sequence
from typing import Any

import nexusrpc
from nexusrpc.handler import StartOperationContext, service_handler, sync_operation
from temporalio import activity, nexus, workflow
from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.converter import DataConverter, DefaultFailureConverterWithEncodedAttributes, PayloadCodec
from temporalio.exceptions import ApplicationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker


def log_event(event: str, key: str) -> None:
    print(json.dumps({"event": event, "key": key}), flush=True)


@activity.defn
async def echo(value: Any) -> Any:
    return value


@activity.defn
async def record(key: str) -> str:
    log_event("started", key)
    return key


@activity.defn
async def record_slowly(key: str) -> None:
    log_event("started", key)
    await asyncio.sleep(3)


@activity.defn
async def fail(key: str) -> None:
    log_event("started", key)
    raise ApplicationError(f"{key} was declined")


@activity.defn
async def make_bytes() -> bytes:
    return b"\x00\x01"


@activity.defn
async def make_text(length: int) -> str:
    return "x" * length


@activity.defn
async def heartbeat_forever(key: str) -> None:
    log_event("started", key)
    try:
        while True:
            activity.heartbeat()
            await asyncio.sleep(0.1)
    except asyncio.CancelledError:
        log_event("canceled", key)
        raise


@workflow.defn
class Echo:
    @workflow.run
    async def run(self, value: Any) -> Any:
        if value == "fail":
            raise ApplicationError("the card was declined")
        return value


@workflow.defn
class Gate:
    """Returns `key` after the signal `release`. The key `stubborn` ignores cancellation."""

    is_released = False

    @workflow.run
    async def run(self, key: str) -> str:
        if not workflow.unsafe.is_replaying():
            log_event("started", key)
        while not self.is_released:
            try:
                await workflow.wait_condition(lambda: self.is_released)
            except asyncio.CancelledError:
                if key != "stubborn":
                    raise
        return key

    @workflow.signal
    def release(self) -> None:
        self.is_released = True


@service_handler(name="shop")
class Shop:
    @sync_operation
    async def greet(self, _context: StartOperationContext, name: str) -> str:
        if name == "fail":
            raise nexusrpc.OperationError("the shop is closed", state=nexusrpc.OperationErrorState.FAILED)
        return f"hello {name}"

    @nexus.workflow_run_operation
    async def gate(self, context: nexus.WorkflowRunOperationContext, key: str) -> nexus.WorkflowHandle[str]:
        return await context.start_workflow(Gate.run, key, id=key)


class ReversingCodec(PayloadCodec):
    """Reverses the bytes of JSON. It fails on a payload that was not encoded."""

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [Payload(metadata={"encoding": b"binary/reversed"}, data=payload.data[::-1]) for payload in payloads]

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        assert all(payload.metadata["encoding"] == b"binary/reversed" for payload in payloads)
        return [Payload(metadata={"encoding": b"json/plain"}, data=payload.data[::-1]) for payload in payloads]


async def run_worker(namespace: str, task_queue: str, converter: DataConverter = DataConverter.default) -> None:
    await Worker(
        await Client.connect(sys.argv[1], namespace=namespace, data_converter=converter),
        task_queue=task_queue,
        workflows=[Echo, Gate],
        activities=[echo, record, record_slowly, fail, make_bytes, make_text, heartbeat_forever],
        nexus_service_handlers=[Shop()],
        workflow_runner=UnsandboxedWorkflowRunner(),
    ).run()


async def main() -> None:
    encoded = dataclasses.replace(
        DataConverter.default,
        payload_codec=ReversingCodec(),
        failure_converter_class=DefaultFailureConverterWithEncodedAttributes,
    )
    workers = [run_worker(namespace, "team") for namespace in sys.argv[2:]]
    await asyncio.gather(*workers, run_worker(sys.argv[2], "team-encoded", encoded))


if __name__ == "__main__":
    asyncio.run(main())
