"""An agent: settings, tools and hooks. It holds no conversation, so one can have many runs at once."""

import os
import subprocess
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, overload

from ._program import StrPath, command, options
from ._results import Message, Result, T, ToolResult
from ._run import Run
from ._tools import as_tool

Resume = Result[Any] | str | None


@dataclass
class SubAgent:
    """A kind of sub-agent that the model can ask for by name. It has its parent's hooks and caps."""

    name: str
    description: str = ""
    instruction: str = ""
    tools: list[str] = field(default_factory=list)
    """If any are named, it has only these of its parent's."""
    max_rounds: int | None = None


class MemoryWorkspace:
    """Files that are in no folder. It runs no commands."""

    def __init__(self, files: Mapping[str, str | bytes] | None = None) -> None:
        self.files: dict[str, bytes] = {}
        self.seed(files or {})

    def seed(self, files: Mapping[str, str | bytes]) -> None:
        self.files.update({path: it.encode() if isinstance(it, str) else it for path, it in files.items()})

    def snapshot(self) -> dict[str, str]:
        """Every file as text. `files` has the bytes."""
        return {path: content.decode(errors="replace") for path, content in sorted(self.files.items())}


class Agent:
    """Works in a sandbox, under the caps of pagu's home. Any other keyword is one of pagu's settings."""

    def __init__(
        self,
        model: str | None = None,
        *,
        instruction: str | None = None,
        tools: Iterable[Any] = (),
        subagents: Iterable[SubAgent] = (),
        workspace: StrPath | MemoryWorkspace = ".",
        max_usd: float | None = None,
        api_key: str | None = None,
        remember: bool = False,
        before_model: Callable[[list[Message]], Any] | None = None,
        before_tool: Callable[[str, dict[str, Any]], bool | Awaitable[bool]] | None = None,
        after_tool: Callable[[str, dict[str, Any], ToolResult], Any] | None = None,
        approve: Callable[[str, dict[str, Any], str], bool | Awaitable[bool]] | None = None,
        **settings: Any,
    ) -> None:
        self.model, self.instruction, self.max_usd, self.remember = model, instruction, max_usd, remember
        self.tools, self.subagents, self.settings = list(tools), list(subagents), settings
        self.workspace = workspace if isinstance(workspace, MemoryWorkspace) else os.path.abspath(workspace)
        self.before_model, self.before_tool, self.after_tool = before_model, before_tool, after_tool
        self.approve = approve
        self._variables = {"PAGU_API_KEY": api_key} if api_key else {}
        self._context: list[str] = []
        self._blocked: list[str] = []
        self._allowed: list[str] = []
        self._most_output: int | None = None
        for tool in self.tools:
            as_tool(tool, is_async=False)

    def block_tools(self, *names: str) -> None:
        self._blocked += names

    def allow_only_tools(self, *names: str) -> None:
        self._allowed = list(names)
        self._blocked += [] if names else ["*"]

    def inject_context(self, text: str) -> None:
        """Adds to the system prompt."""
        self._context.append(text)

    def truncate_output(self, max_chars: int = 5000) -> None:
        self._most_output = max_chars

    @overload
    def stream(self, task: str | None = None, *, resume: Resume = None) -> Run[None]: ...
    @overload
    def stream(self, task: str | None = None, *, output: type[T], resume: Resume = None) -> Run[T]: ...
    def stream(self, task: str | None = None, *, output: Any = None, resume: Resume = None) -> Run[Any]:
        """A run, which begins when it is iterated over or waited for."""
        if not (task or "").strip() and not resume:
            raise ValueError("give a task, or a run to resume")
        return Run(self, task or None, output, resume.id if isinstance(resume, Result) else resume)

    @overload
    def run(self, task: str | None = None, *, resume: Resume = None) -> Result[None]: ...
    @overload
    def run(self, task: str | None = None, *, output: type[T], resume: Resume = None) -> Result[T]: ...
    def run(self, task: str | None = None, *, output: Any = None, resume: Resume = None) -> Result[Any]:
        """One task to its end. `output` is the answer's type, and `resume` a run to carry on from."""
        return self.stream(task, output=output, resume=resume).wait()

    @overload
    async def arun(self, task: str | None = None, *, resume: Resume = None) -> Result[None]: ...
    @overload
    async def arun(self, task: str | None = None, *, output: type[T], resume: Resume = None) -> Result[T]: ...
    async def arun(self, task: str | None = None, *, output: Any = None, resume: Resume = None) -> Result[Any]:
        """The same. Cancelling it cancels the run."""
        return await self.stream(task, output=output, resume=resume)

    def _start(self, resume: str | None, spent: float) -> tuple["subprocess.Popen[bytes]", dict[str, Any]]:
        usd = None if self.max_usd is None else max(self.max_usd - spent, 0)
        flags = options(model=self.model, max_usd=usd, resume=resume, block=self._blocked, allow=self._allowed)
        folder, files = None, None
        if isinstance(self.workspace, MemoryWorkspace):
            files = {path: content.decode("latin-1") for path, content in self.workspace.files.items()}
        else:
            folder = self.workspace
        request = {
            "instruction": self.instruction,
            "context": list(self._context),
            "hooks": [hook for hook in ("before_model", "before_tool", "after_tool", "approve") if getattr(self, hook)],
            "subagents": {kind.pop("name"): kind for kind in map(asdict, self.subagents)},
            "files": files,
            "remember": self.remember,
            "settings": list(self.settings),
            "truncate_output": self._most_output,
        }
        line, pipe = command("run", "--bridge", *flags, settings=self.settings), subprocess.PIPE
        variables = os.environ | self._variables
        # In a session of its own, so that Ctrl-C reaches this program alone.
        return subprocess.Popen(
            line, stdin=pipe, stdout=pipe, cwd=folder, env=variables, start_new_session=True
        ), request

    def _keep(self, files: dict[str, str]) -> None:
        if isinstance(self.workspace, MemoryWorkspace):
            self.workspace.files.update({path: content.encode("latin-1") for path, content in files.items()})
