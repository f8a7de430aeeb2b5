# /// script
# requires-python = ">=3.15"
# dependencies = ["temporalio"]
# ///
"""A team's Temporal worker. It has no code for Tiphys."""

import asyncio
from dataclasses import dataclass

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker


@dataclass
class Charge:
    customer: str
    cents: int


@activity.defn(name="listCustomers")
async def list_customers() -> list[str]:
    return ["ada", "grace"]


@workflow.defn(name="chargeCustomer")
class ChargeCustomer:
    @workflow.run
    async def run(self, charge: Charge) -> dict[str, str | int]:
        return {"receipt": f"receipt-{charge.customer}", "cents": charge.cents}


async def main() -> None:
    # Reads TEMPORAL_ADDRESS and the other standard variables.
    client = await Client.connect(**{"target_host": "localhost:7233", **ClientConfig.load_client_connect_config()})
    await Worker(client, task_queue="billing", workflows=[ChargeCustomer], activities=[list_customers]).run()


if __name__ == "__main__":
    asyncio.run(main())
