"""Submits a workflow through Argo Server, waits for it, and prints its phase, output and logs as JSON."""
import json
import sys

import requests
from hera.workflows import DAG, Parameter, Workflow, WorkflowsService, script

host, namespace = sys.argv[1:]


@script(image="python:3")
def double(number: int):
    print(number * 2)


service = WorkflowsService(host=host, namespace=namespace)
with Workflow(generate_name="hera-", entrypoint="main", namespace=namespace, workflows_service=service) as workflow:
    with DAG(name="main") as dag:
        first = double(name="first", arguments={"number": 3})
        second = double(name="second", arguments={"number": first.result})
        first >> second
        dag.outputs = [Parameter(name="product", value_from={"parameter": second.result})]

name = workflow.create(wait=True, poll_interval=1).metadata.name
status = service.get_workflow(name).status
# The server streams a line of JSON for each line of the logs, and Hera's own call reads just one.
stream = requests.get(f"{host}/api/v1/workflows/{namespace}/{name}/log", {"logOptions.container": "main"})
print(json.dumps({
    "phase": status.phase,
    "product": status.nodes[name].outputs.parameters[0].value,
    "logs": [json.loads(line)["result"]["content"] for line in stream.iter_lines()],
}))
