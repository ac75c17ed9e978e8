"""What comes back from a run."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = 0.0
    """None when the price is unknown, which is not the same as free."""

    def __add__(self, other: "Usage") -> "Usage":
        usd = None if self.usd is None or other.usd is None else self.usd + other.usd
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens, usd)

    @staticmethod
    def of(fields: dict[str, Any]) -> "Usage":
        return Usage(fields["input_tokens"], fields["output_tokens"], fields["usd"])


@dataclass(frozen=True)
class Event:
    """A step of a run, with the same kinds and data as the gateway's."""

    kind: Literal["text", "tool_call", "tool_result", "tool_skipped", "context", "warn"]
    data: dict[str, Any]


@dataclass
class Message:
    role: Literal["user", "assistant", "tool"]
    content: str
    extra: dict[str, Any] = field(default_factory=dict, repr=False)
    """Its calls, its pictures, or the call that it answers."""

    @staticmethod
    def of(fields: dict[str, Any]) -> "Message":
        return Message(fields.pop("role"), fields.pop("text"), fields)


@dataclass
class ToolResult:
    success: bool
    output: str
    error: str | None = None

    @property
    def text(self) -> str:
        return "\n".join(str(part) for part in (self.output, None if self.success else self.error) if part)


@dataclass
class Result(Generic[T]):
    """How a run ended, by pagu's own record."""

    id: str
    """For `resume=`, and for `pagu runs show`."""
    status: Literal["done", "max_rounds", "loop", "budget", "error", "cancelled"]
    result: str
    """The answer, or why there is none."""
    output: T
    """The answer as the type that was asked for, and else None."""
    tool_calls: list[dict[str, Any]]
    usage: Usage
    rounds: int
    warning: str | None
    """Why the answer should be doubted."""
    trajectory_file: str | None = field(repr=False)
    """Written only with the setting `trajectories`."""
    score: dict[str, Any] = field(repr=False)
    messages: list[Message] = field(repr=False)


class PaguError(Exception):
    """Its text names the cause and the fix."""


class RunError(PaguError):
    """A run began and gave no answer. It can be carried on with `resume=error.result`."""

    def __init__(self, result: Result[Any]) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return self.result.result


class BudgetError(RunError):
    """The next call would have passed a cap."""
