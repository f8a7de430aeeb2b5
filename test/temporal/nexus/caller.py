"""A worker with the SDK's default converter. Its workflow calls the Nexus service, and returns the outcome."""

import asyncio
import sys
from typing import Any

from temporalio import workflow
from temporalio.client import Client
from temporalio.exceptions import NexusOperationError
from temporalio.worker import Worker


@workflow.defn
class Caller:
    is_cancel_requested = False

    @workflow.signal
    def cancel(self) -> None:
        self.is_cancel_requested = True

    async def cancel_on_signal(self, handle: workflow.NexusOperationHandle[Any]) -> None:
        await workflow.wait_condition(lambda: self.is_cancel_requested)
        handle.cancel()

    @workflow.run
    async def run(self, endpoint: str, request: Any) -> dict[str, Any]:
        try:
            client = workflow.create_nexus_client(service="tiphys", endpoint=endpoint)
            handle = await client.start_operation("run", request)
            cancellation = asyncio.create_task(self.cancel_on_signal(handle))
            try:
                return await handle
            finally:
                cancellation.cancel()
        except NexusOperationError as error:
            cause = error.__cause__
            failure_type = getattr(cause, "type", None)
            return {
                "error": type(cause).__name__,
                "type": getattr(failure_type, "name", failure_type),
                "message": getattr(cause, "message", None),
            }


async def main(address: str) -> None:
    async with Worker(await Client.connect(address), task_queue="callers", workflows=[Caller]):
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
