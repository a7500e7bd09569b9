"""A server on the official Python SDK: `server.py stdio`, `sse` or `mounted`."""

import contextlib
import socket
import sys
from collections.abc import AsyncIterator

import uvicorn
from mcp.server.fastmcp import FastMCP
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.routing import Mount

server = FastMCP("orders")


class Item(BaseModel):
    name: str
    count: int


@server.tool()
def order(item: Item, gift: Item | None = None) -> str:
    """Orders an item."""
    return f"{item.count} {item.name}, with {gift.name if gift else 'nothing'}"


def mounted() -> Starlette:
    """The server inside a larger application, which redirects `/mcp` to `/mcp/`."""

    @contextlib.asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with server.session_manager.run():
            yield

    server.settings.streamable_http_path = "/"
    return Starlette(routes=[Mount("/mcp", server.streamable_http_app())], lifespan=lifespan)


if sys.argv[1] == "stdio":
    server.run()
else:
    app = mounted() if sys.argv[1] == "mounted" else server.sse_app()
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"listening at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app)).run(sockets=[listener])
