"""A server made with the official Python SDK. With `http` it prints its port and serves there."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("test", log_level="ERROR")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def fail() -> str:
    raise ToolError("the kettle is cold")


@server.tool()
def picture() -> Image:
    return Image(data=b"\x89PNG", format="png")


@server.tool()
def about() -> dict:
    return {"pid": os.getpid(), "folder": os.getcwd(), "variables": dict(os.environ)}


@server.tool()
async def hang() -> str:
    await asyncio.Event().wait()


@server.tool()
def die(log: str) -> str:
    with open(log, "a") as file:
        file.write("x")
    os.write(2, b"out of tea\n")
    os._exit(1)


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
