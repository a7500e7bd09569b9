"""One turn of an agent on Pydantic AI."""

import os
import sys

from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

provider = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="none")
headers = {"Authorization": f"Bearer {os.environ['MCP_TOKEN']}"}
toolset = MCPToolset(os.environ["MCP_URL"], headers=headers, tool_error_behavior="failed")
Agent(OpenAIChatModel("standin", provider=provider), toolsets=[toolset]).run_sync(sys.argv[1])
