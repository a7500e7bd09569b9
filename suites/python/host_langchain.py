"""One turn of an agent on LangChain."""

import asyncio
import os
import sys

from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_openai import ChatOpenAI


async def main():
    headers = {"Authorization": f"Bearer {os.environ['MCP_TOKEN']}"}
    server = {"transport": "streamable_http", "url": os.environ["MCP_URL"], "headers": headers}
    tools = await MultiServerMCPClient({"cs": server}).get_tools()
    model = ChatOpenAI(model="standin", base_url=os.environ["MODEL_URL"], api_key="none")
    await create_agent(model, tools).ainvoke({"messages": [("user", sys.argv[1])]})


asyncio.run(main())
