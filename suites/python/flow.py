"""The main job, for a client of either Python SDK."""

import asyncio
import json
import os

URL = os.environ["MCP_URL"]
HEADERS = {"Authorization": f"Bearer {os.environ['MCP_TOKEN']}"}


async def report(client, protocol):
    async def call(tool, **arguments):
        return (await client.call_tool(tool, arguments)).model_dump(by_alias=True)

    tools = (await client.list_tools()).tools
    assert "feedback_send_feedback" in [tool.name for tool in tools]
    assert (await call("feedback_send_feedback", feedback=" "))["isError"]

    sent = await call("feedback_send_feedback", feedback="The export crashed.")
    async with asyncio.timeout(30):
        while True:
            found = await call("feedback_search_feedback", id=sent["structuredContent"]["id"])
            if analysis := found["structuredContent"]["items"][0].get("analysis"):
                break
            await asyncio.sleep(0.1)

    total = (await call("feedback_get_feedback_summary"))["structuredContent"]["total"]
    print(json.dumps({"protocol": protocol, "sentiment": analysis["sentiment"], "total": total}))
