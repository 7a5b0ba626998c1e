"""Scales the Deployment to nothing and waits for its pods to go. Takes its namespace, name and selector."""

import asyncio
import sys
from typing import Any

from tally_controller.kube.api import PODS
from tally_controller.kube.client import Client


async def stop(namespace: str, name: str, selector: str) -> None:
    async with Client.open() as client:
        scale = f"/apis/apps/v1/namespaces/{namespace}/deployments/{name}/scale"
        await client.request("PATCH", scale, Any, {"spec": {"replicas": 0}}, "application/merge-patch+json")
        running = {"labelSelector": selector, "fieldSelector": "status.phase!=Failed,status.phase!=Succeeded"}
        while (await client.request("GET", PODS.path(namespace), Any, query=running))["items"]:
            await asyncio.sleep(0.5)


asyncio.run(stop(*sys.argv[1:]))
