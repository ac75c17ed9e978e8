"""ClawAgents' names for the same things, so that its programs run once they import from here."""

import copy
import inspect
import os
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import Agent, MemoryWorkspace, Message, RunError, Server, SubAgent, Tool, ToolResult
from ._program import StrPath

__all__ = [
    "AgentState",
    "ClawAgent",
    "InMemoryBackend",
    "LLMMessage",
    "LocalBackend",
    "SubAgentSpec",
    "Tool",
    "ToolResult",
    "create_claw_agent",
    "start_gateway",
]

LLMMessage = Message
OnEvent = Callable[[str, dict[str, Any]], Any]
SETTINGS = {"max_tokens": "max_output_tokens", "max_iterations": "max_rounds", "trajectory": "trajectories"}
USUAL_ROUNDS = 200
MAKERS = {"gemini": "gemini", "gpt|o[0-9]": "openai", "claude": "anthropic"}


def InMemoryBackend(root: str = "/project") -> MemoryWorkspace:
    """Its paths are relative, whatever the root."""
    return MemoryWorkspace()


def LocalBackend(root: StrPath = ".") -> str:
    return os.path.abspath(root)


def SubAgentSpec(
    name: str, description: str, system_prompt: str = "", max_iterations: int = 5, use_native_tools: bool = True
) -> SubAgent:
    return SubAgent(name, description, system_prompt, max_rounds=max_iterations)


@dataclass
class AgentState:
    current_task: str
    status: str
    """`done` only if the model gave an answer."""
    result: str
    iterations: int
    tool_calls: int
    messages: list[Message]
    max_iterations: int
    trajectory_file: str
    """Empty unless the agent was made with `trajectory=True`."""


class ClawAgent(Agent):
    on_event: OnEvent | None = None

    @property
    def before_llm(self) -> Any:
        return self.before_model

    @before_llm.setter
    def before_llm(self, hook: Any) -> None:
        self.before_model = hook

    async def invoke(self, task: str, max_iterations: int | None = None, on_event: OnEvent | None = None) -> AgentState:
        agent, began, listener = copy.copy(self), time.monotonic(), on_event or self.on_event
        agent.settings = self.settings | ({"max_rounds": max_iterations} if max_iterations else {})

        async def tell(kind: str, **data: Any) -> None:
            if listener and inspect.isawaitable(told := listener(kind, data)):
                await told

        run = agent.stream(task)
        async for event in run:
            if event.kind != "text":
                await tell(event.kind, **event.data)
        try:
            result = await run
            await tell("final_content", content=result.result)
        except RunError as error:
            result = error.result
            await tell("error", phase=result.status, message=result.result)
        calls = len(result.tool_calls)
        await tell("agent_done", tool_calls=calls, iterations=result.rounds, elapsed=time.monotonic() - began)
        most, file = int(agent.settings.get("max_rounds", USUAL_ROUNDS)), result.trajectory_file or ""
        return AgentState(task, result.status, result.result, result.rounds, calls, result.messages, most, file)


def create_claw_agent(
    model: str | None = None,
    api_key: str | None = None,
    instruction: str | None = None,
    tools: Iterable[Any] | None = None,
    skills: StrPath | Iterable[StrPath] | None = None,
    memory: StrPath | Iterable[StrPath] | None = None,
    sandbox: StrPath | MemoryWorkspace | None = None,
    *,
    on_event: OnEvent | None = None,
    streaming: bool = True,
    use_native_tools: bool = True,
    **options: Any,
) -> ClawAgent:
    """pagu always streams, and finds out by itself whether a model takes native tools."""
    settings = {SETTINGS.get(name, name): value for name, value in options.items() if value is not None}
    if skills:
        settings["skill_folders"] = _paths(skills)
    if not {"PAGU_PROVIDER", "PAGU_BASE_URL"} & os.environ.keys():
        makers = (maker for names, maker in MAKERS.items() if re.match(names, model or ""))
        settings.setdefault("provider", next(makers, None))
    agent = ClawAgent(
        model, api_key=api_key, instruction=instruction, tools=tools or (), workspace=sandbox or ".", **settings
    )
    agent.on_event = on_event
    for path in _paths(memory or ()):
        agent.inject_context(Path(path).read_text(encoding="utf-8-sig", errors="replace"))
    return agent


def start_gateway(port: int = 3000) -> None:
    """Serves until it is interrupted: on this machine alone, and to callers that have the token."""
    with Server(port) as server:
        print(f"The gateway is at {server.url}. Its token is in pagu's home.", flush=True)
        server.process.wait()


def _paths(paths: StrPath | Iterable[StrPath]) -> list[str]:
    return [os.path.abspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
