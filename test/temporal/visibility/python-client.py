"""Prints what a client without Tiphys's codec reads of the workflow with the given address and ID."""

import asyncio
import json
import sys

from temporalio.client import Client, WorkflowFailureError


async def read_workflow(address: str, workflow_id: str) -> dict:
    handle = (await Client.connect(address)).get_workflow_handle(workflow_id)
    view = {
        "status": await handle.query("status"),
        "details": (await handle.query("__temporal_workflow_metadata"))["currentDetails"],
    }
    if (await handle.describe()).close_time:
        try:
            await handle.result()
        except WorkflowFailureError as error:
            view["failure"] = {"type": error.cause.type, "message": error.cause.message}
    return view


print(json.dumps(asyncio.run(read_workflow(*sys.argv[1:]))))
