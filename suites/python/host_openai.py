"""One turn of an agent on OpenAI Agents."""

import asyncio
import os
import sys

from agents import Agent, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp
from openai import AsyncOpenAI


async def main():
    set_tracing_disabled(True)
    client = AsyncOpenAI(base_url=os.environ["MODEL_URL"], api_key="none")
    model = OpenAIChatCompletionsModel("standin", client)
    headers = {"Authorization": f"Bearer {os.environ['MCP_TOKEN']}"}
    params = {"url": os.environ["MCP_URL"], "headers": headers}
    async with MCPServerStreamableHttp(params, client_session_timeout_seconds=60) as server:
        agent = Agent(name="agent", model=model, mcp_servers=[server])
        await Runner.run(agent, sys.argv[1], max_turns=20)


asyncio.run(main())
