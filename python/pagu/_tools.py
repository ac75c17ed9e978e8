"""Tools of the program's own. They run in this process, outside pagu's sandbox."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_type_hints

from ._results import ToolResult


@dataclass(frozen=True)
class Tool:
    """A tool with a schema of your own. `call` takes the arguments as a dict, and may be async."""

    name: str
    description: str
    parameters: dict[str, Any]
    call: Callable[[dict[str, Any]], Any]

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", self.name):
            raise ValueError(f"a tool's name is a letter and up to 63 letters, digits, _ or -, not {self.name!r}")


def as_tool(thing: Any, is_async: bool) -> Tool:
    """Takes a Tool, a LangChain tool, an object with `execute`, or a function."""
    if isinstance(thing, Tool):
        return thing
    if hasattr(thing, "ainvoke") and hasattr(thing, "tool_call_schema"):
        return _from_langchain(thing, is_async)
    if hasattr(thing, "execute") and hasattr(thing, "parameters"):
        fields = {name: dict(about) for name, about in thing.parameters.items()}
        required = [name for name, about in fields.items() if about.pop("required", False)]
        schema = {"type": "object", "properties": fields, "required": required}
        return Tool(thing.name, thing.description, schema, thing.execute)
    if callable(thing):
        return _from_function(thing)
    raise TypeError(f"{thing!r} is no tool. Give a function, a LangChain tool or a pagu.Tool")


def _from_langchain(tool: Any, is_async: bool) -> Tool:
    schema = tool.tool_call_schema
    schema = dict(schema if isinstance(schema, dict) else schema.model_json_schema())
    if tool.args_schema is None:
        # Only here is the one argument of a plain `Tool` named as it wants it.
        schema = {"properties": tool.args, "required": [name for name, it in tool.args.items() if "default" not in it]}
    schema.pop("description", None)
    is_only_async = getattr(tool, "coroutine", None) and not getattr(tool, "func", None)
    call = tool.ainvoke if is_async or is_only_async else tool.invoke
    return Tool(re.sub(r"[^A-Za-z0-9_-]", "_", tool.name), tool.description, {**schema, "type": "object"}, call)


def _from_function(function: Callable[..., Any]) -> Tool:
    # It takes longer to import than a short task takes to run.
    from pydantic import Field, create_model

    named = getattr(function, "func", function)
    name = getattr(named, "__name__", type(named).__name__)
    hints = get_type_hints(named if inspect.isroutine(named) else type(named).__call__, include_extras=True)
    bound = getattr(function, "keywords", {})
    parameters = [
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) and parameter.name not in bound
    ]
    # Under an alias, since names such as `schema` and `copy` are taken in a model.
    fields: dict[str, Any] = {
        f"field_{at}": (hints.get(it.name, Any), Field(... if it.default is it.empty else it.default, alias=it.name))
        for at, it in enumerate(parameters)
    }
    model = create_model("Arguments", **fields)

    def checked(arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        values = [value for _, value in model.model_validate(arguments)]
        pairs = list(zip(parameters, values, strict=True))
        by_place = [value for it, value in pairs if it.kind is it.POSITIONAL_ONLY]
        return by_place, {it.name: value for it, value in pairs if it.kind is not it.POSITIONAL_ONLY}

    def call(arguments: dict[str, Any]) -> Any:
        by_place, by_name = checked(arguments)
        return function(*by_place, **by_name)

    return Tool(name, inspect.getdoc(named) or name, model.model_json_schema(), call)


def as_result(value: Any) -> ToolResult:
    if isinstance(value, ToolResult):
        return value
    if isinstance(value, str):
        return ToolResult(True, value)
    if isinstance(value, dict) and {"success", "output"} <= value.keys() <= {"success", "output", "error"}:
        return ToolResult(**value)
    from pydantic_core import to_json

    return ToolResult(True, to_json(value, fallback=str, bytes_mode="base64").decode())
