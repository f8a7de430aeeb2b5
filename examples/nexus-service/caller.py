"""A Temporal workflow that runs the WorkflowTemplate in release.yaml, and prints its output.

With a controller that has --nexus-task-queue pipelines:

    temporal operator nexus endpoint create --name pipelines --target-namespace default --target-task-queue pipelines
    kubectl -n team apply -f release.yaml
    pip install temporalio
    python caller.py team 1.4.0
"""

import asyncio
import sys
import uuid

from temporalio import workflow
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker


@workflow.defn
class ReleaseWorkflow:
    @workflow.run
    async def run(self, namespace: str, version: str) -> str:
        tiphys = workflow.create_nexus_client(service="tiphys", endpoint="pipelines")
        result = await tiphys.execute_operation(
            "run",
            {"namespace": namespace, "workflowTemplate": "release", "parameters": {"version": version}},
        )
        return result["outputs"]["parameters"]["url"]


async def main(namespace: str, version: str) -> None:
    client = await Client.connect(**{"target_host": "localhost:7233", **ClientConfig.load_client_connect_config()})
    async with Worker(client, task_queue="releases", workflows=[ReleaseWorkflow]):
        url = await client.execute_workflow(
            ReleaseWorkflow.run, args=[namespace, version], id=f"release-{uuid.uuid4()}", task_queue="releases"
        )
        print(url)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
