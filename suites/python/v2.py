import asyncio
import os

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from flow import HEADERS, URL, report


async def main():
    async with httpx2.AsyncClient(headers=HEADERS) as http:
        transport = streamable_http_client(URL, http_client=http)
        async with Client(transport, mode=os.environ["MCP_MODE"]) as client:
            await report(client, client.protocol_version)


asyncio.run(main())
