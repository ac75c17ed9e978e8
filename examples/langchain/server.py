"""Offers LangChain tools to pagu as an MCP server. Put your own in `make_tools`; docs/tasks.md has the set-up."""

import asyncio
import sys
from pathlib import Path

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool, create_retriever_tool
from langchain_core.utils.function_calling import convert_to_openai_function
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server


class NotesRetriever(BaseRetriever):
    """Finds the Markdown files in a folder that hold every word of a query."""

    folder: Path

    def _get_relevant_documents(self, query: str, *, run_manager: CallbackManagerForRetrieverRun) -> list[Document]:
        paths = sorted(path for path in self.folder.iterdir() if path.suffix == ".md")
        notes = [Document(path.read_text(encoding="utf-8")) for path in paths]
        return [note for note in notes if all(word in note.page_content.lower() for word in query.lower().split())]


def make_tools(folder: Path) -> list[BaseTool]:
    return [create_retriever_tool(NotesRetriever(folder=folder), "search_notes", "Search the owner's notes.")]


async def serve(tools: list[BaseTool]) -> None:
    by_name = {tool.name: tool for tool in tools}

    async def list_tools(_: ServerRequestContext, __: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        functions = map(convert_to_openai_function, tools)
        return types.ListToolsResult(
            tools=[
                types.Tool(name=it["name"], description=it.get("description"), input_schema=it["parameters"])
                for it in functions
            ]
        )

    async def call_tool(_: ServerRequestContext, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            tool_call = {"type": "tool_call", "id": "pagu", "name": call.name, "args": call.arguments or {}}
            message = await by_name[call.name].ainvoke(tool_call)
            text, failed = message.text, message.status == "error"
        except Exception as error:  # The model reads the failure and can try another way.
            text, failed = f"{type(error).__name__}: {error}", True
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)

    server = Server("langchain", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: server.py FOLDER-OF-NOTES")
    asyncio.run(serve(make_tools(Path(sys.argv[1]))))
