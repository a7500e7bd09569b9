import asyncio

import httpx
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from flow import HEADERS, URL, report


async def main():
    async with (
        httpx.AsyncClient(headers=HEADERS) as http,
        streamable_http_client(URL, http_client=http) as (reader, writer, _),
        ClientSession(reader, writer) as session,
    ):
        greeting = await session.initialize()
        await report(session, greeting.protocolVersion)


asyncio.run(main())
