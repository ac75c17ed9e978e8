"""Reads [[path, body], ...] and prints, for each request, why it does not fit its vendor's SDK types, or null."""

import functools
import json
import sys
import types
import typing
from collections.abc import Mapping
from typing import NotRequired, Required, get_args, get_origin

import ollama
from anthropic.types import message_create_params as anthropic
from anthropic.types.beta import message_create_params as anthropic_beta
from google.genai import types as gemini
from openai.types.chat import completion_create_params as chat
from openai.types.responses import response_create_params as responses
from typing_extensions import get_type_hints, is_typeddict

hints = functools.cache(lambda kind: get_type_hints(kind, include_extras=True))


def misfit(value, kind, where):
    """Stricter than pydantic, which ignores unknown keys and checks an Iterable only when it is read."""
    origin, inner = get_origin(kind), get_args(kind)
    if kind in (object, typing.Any):
        return None
    if origin in (Required, NotRequired, typing.Annotated):
        return misfit(value, inner[0], where)
    if origin in (typing.Union, types.UnionType):
        reasons = [misfit(value, choice, where) for choice in inner]
        return max(reasons, key=lambda reason: reason.count(".")) if all(reasons) else None
    if is_typeddict(kind) and isinstance(value, dict):
        fields = hints(kind)
        missing = {name for name, field in fields.items() if get_origin(field) is Required} - value.keys()
        if wrong := missing | (value.keys() - fields.keys()):
            return f"{where}: {sorted(wrong)} missing or unknown in {kind.__name__}"
        return next(filter(None, (misfit(value[key], fields[key], f"{where}.{key}") for key in value)), None)
    if origin is typing.Literal:
        fits = value in inner
    elif origin in (dict, Mapping):
        fits = isinstance(value, dict)
    elif origin is not None and isinstance(value, list):
        return next(filter(None, (misfit(item, inner[0], f"{where}.{at}") for at, item in enumerate(value))), None)
    else:
        fits = type(value) is kind
    return None if fits else f"{where}: {value!r:.60} is not {kind}"


def check(path, body):
    if "streamGenerateContent" in path:
        gemini.GenerationConfig.model_validate(body.pop("generationConfig"))
        for content in [*body.pop("contents"), body.pop("systemInstruction", {})]:
            gemini.Content.model_validate_json(json.dumps(content))
        for tool in body.pop("tools", []):
            gemini.Tool.model_validate(tool)
        return f"unknown: {list(body)}" if body else None
    if path == "/api/chat":
        ollama.Options.model_validate(body["options"])
        ollama._types.ChatRequest.model_validate(body)
        for message in body["messages"]:
            ollama.Message.model_validate({**message, "images": [{"value": it} for it in message.get("images", [])]})
        return None
    if path == "/v1/responses":
        return misfit(body, responses.ResponseCreateParamsStreaming, path)
    if path == "/v1/messages":
        module = anthropic_beta if "block_binding" in body.get("thinking", {}) else anthropic
        return misfit(body, module.MessageCreateParamsStreaming, path)
    if "/" in body["model"]:
        # OpenRouter's additions to Chat Completions.
        for holder in [body, *body["messages"]]:
            for key in ("reasoning", "cache_control", "reasoning_details"):
                holder.pop(key, None)
    return misfit(body, chat.CompletionCreateParamsStreaming, path)


def verdict(path, body):
    try:
        return check(path, body)
    except ValueError as error:
        return f"{path}: {error}"


print(json.dumps([verdict(path, body) for path, body in json.load(sys.stdin)]))
