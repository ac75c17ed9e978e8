"""Uses every tool of `pagu mcp` through the official client. Usage: mcp_client.py PAGU_BINARY"""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.types import Implementation, TextContent


async def use(client: Client, colour: str) -> None:
    async def call(name: str, fails: bool = False, **arguments: object) -> str:
        result = await client.call_tool(name, arguments)
        text = "".join(block.text for block in result.content if isinstance(block, TextContent))
        assert bool(result.is_error) == fails, text
        return text

    async def remember(content: str, **more: object) -> str:
        return (await call("memory_remember", content=content, **more)).split()[2].rstrip(".,")

    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert len(tools) == 13 and all(tool.description for tool in tools.values())
    assert tools["memory_search"].input_schema["required"] == ["query"]
    assert [name for name, it in tools.items() if it.annotations and it.annotations.destructive_hint] == [
        "memory_forget"
    ]

    assert "1 unfetched" in await call("verify_report", text="The tower has 219 steps (https://example.org/tower).")

    old = await remember(f"The {colour} shed key is under the pot.", kind="decision")
    new = await remember(f"The {colour} shed key hangs by the door.", replaces=old)
    found = await call("memory_search", query=f"Where is the {colour} shed key?")
    assert found.index(f"[{new}]") < found.index(f"[{old}]") and f"outdated by {new}" in found, found
    assert "host:tester) The" in await call("memory_read", id=new)
    assert f"[{new}]" in await call("memory_timeline", id=old)
    assert f"[{new}]" in await call("memory_similar", id=old)
    assert "The redirect works." in await call("memory_sessions")
    assert "is pinned" in await call("memory_change", id=new, action="pin")
    assert f"[{new}]" in await call("memory_profile")
    assert "focus is set" in await call("memory_focus", topic="the shed")
    await call("memory_forget", id=old)
    assert "there is no memory" in await call("memory_read", fails=True, id=old)
    assert "Low tide is at noon." in await call("crab_say", message="When is low tide?", wait=100)
    assert "Low tide is at noon." in await call("crab_say")


async def main(pagu: str) -> None:
    server = StdioServerParameters(command=pagu, args=["mcp"], env=dict(os.environ))
    for mode, colour in [("auto", "green"), ("legacy", "yellow")]:
        async with Client(server, mode=mode, client_info=Implementation(name="tester", version="1")) as client:
            await use(client, colour)
        print(mode, "ok")


asyncio.run(main(sys.argv[1]))
