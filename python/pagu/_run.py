"""One run, in a process of its own, which asks this one for its tools and hooks."""

import asyncio
import contextlib
import inspect
import json
import re
import subprocess
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic

from ._results import BudgetError, Event, Message, PaguError, Result, RunError, T, ToolResult, Usage
from ._tools import Tool, as_result, as_tool

if TYPE_CHECKING:
    from ._agent import Agent

Call = Callable[..., Awaitable[Any]]
CORRECTIONS = 2
SECONDS_TO_STOP = 10


class Run(Generic[T]):
    """Iterate over it, with `for` or `async for`, to hear its events. Leaving the loop early cancels it."""

    def __init__(self, agent: "Agent", task: str | None, output: type[T] | None, resume: str | None) -> None:
        self._agent, self._task, self._resume = agent, task, resume
        self._process: subprocess.Popen[bytes] | None = None
        self._writing = threading.RLock()
        self._is_cancelled = False
        self._result: Result[T] | None = None
        self._tools: dict[str, Tool] = {}
        self._tries = 0
        self._adapter: Any = None
        if output is not None:
            from pydantic import TypeAdapter

            self._adapter = TypeAdapter(output)

    def cancel(self) -> None:
        """Ends the model call or the command under way. Any thread may call it."""
        with self._writing:
            self._is_cancelled = True
            # A line as well, since a forked process may hold the pipe open.
            self._send({})
            if self._process and self._process.stdin:
                with contextlib.suppress(OSError):
                    self._process.stdin.close()

    def wait(self) -> Result[T]:
        """Raises a RunError unless the run gave an answer or was cancelled."""
        for _ in self:
            pass
        return self._checked()

    async def _wait(self) -> Result[T]:
        async for _ in self:
            pass
        return self._checked()

    def __await__(self) -> Any:
        return self._wait().__await__()

    def __iter__(self) -> Iterator[Event]:
        while process := self._start(is_async=False):
            try:
                for line in process.stdout or ():
                    heard = self._hear(line)
                    if isinstance(heard, Event):
                        yield heard
                    elif heard:
                        self._send(_finish(self._answer(heard, _call_here)))
            except BaseException:
                self.cancel()
                raise
            finally:
                self._end(process, self._rest_of(process))

    async def __aiter__(self) -> AsyncIterator[Event]:
        while process := self._start(is_async=True):
            # Lines of the process, its end, and the tasks that have answered it.
            news: asyncio.Queue[bytes | asyncio.Task[None]] = asyncio.Queue()
            reader = threading.Thread(target=_pass_on, args=(process, asyncio.get_running_loop(), news), daemon=True)
            reader.start()
            answering = set()
            try:
                while item := await news.get():
                    heard = self._hear(item) if isinstance(item, bytes) else item.result()
                    if isinstance(heard, Event):
                        yield heard
                    elif heard:
                        answering.add(task := asyncio.create_task(self._answer_aside(heard)))
                        task.add_done_callback(news.put_nowait)
            except BaseException:
                self.cancel()
                raise
            finally:
                for task in answering:
                    task.cancel()
                await asyncio.to_thread(_stop, process, reader)
                rest = [news.get_nowait() for _ in range(news.qsize())]
                self._end(process, [line for line in rest if line and isinstance(line, bytes)])

    def _start(self, is_async: bool) -> "subprocess.Popen[bytes] | None":
        """The next process, unless the run is over. An answer of the wrong shape takes another."""
        with self._writing:
            if self._process and (self._task is None or self._is_cancelled):
                return None
            self._tools = {tool.name: tool for tool in (as_tool(it, is_async) for it in self._agent.tools)}
            schema = self._adapter and json.dumps(self._adapter.json_schema())
            spent = self._result.usage.usd if self._result else 0
            self._process, request = self._agent._start(self._resume, spent or 0)
            request["context"] += [f"Your last message must be only JSON that follows this schema: {schema}"] * bool(
                schema
            )
            specs = [
                {"name": it.name, "description": it.description, "parameters": it.parameters}
                for it in self._tools.values()
            ]
            self._send({**request, "task": self._task, "tools": specs})
            self._task, self._has_ended = None, False
            if self._is_cancelled:
                self.cancel()
            return self._process

    def _send(self, line: dict[str, Any]) -> None:
        # Half a character, as in a file name that is not UTF-8, becomes a question mark.
        data = json.dumps(line, ensure_ascii=False).encode(errors="replace") + b"\n"
        # A process that has gone says why on its other pipe.
        with self._writing, contextlib.suppress(OSError, ValueError):
            if self._process and self._process.stdin:
                self._process.stdin.write(data)
                self._process.stdin.flush()

    def _hear(self, data: bytes) -> Event | dict[str, Any] | None:
        line: dict[str, Any] = json.loads(data)
        if "event" in line:
            return Event(**line["event"])
        if "ask" in line:
            return None if self._is_cancelled else line
        self._has_ended = True
        if "outcome" not in line:
            raise PaguError(line["error"].strip())
        self._take(line)
        return None

    def _take(self, line: dict[str, Any]) -> None:
        outcome, earlier = line["outcome"], self._result
        result: Result[Any] = Result(
            id=line["run"],
            status="cancelled" if self._is_cancelled and outcome["status"] == "error" else outcome["status"],
            result=outcome["result"],
            output=None,
            tool_calls=(earlier.tool_calls if earlier else []) + outcome["tool_calls"],
            usage=(earlier.usage if earlier else Usage()) + Usage.of(outcome["usage"]),
            rounds=(earlier.rounds if earlier else 0) + outcome["rounds"],
            warning=outcome.get("warning"),
            trajectory_file=line["trajectory_file"],
            score=line["score"],
            messages=[Message.of(message) for message in line["messages"]],
        )
        self._agent._keep(line["files"])
        if self._adapter and result.status == "done":
            # Models like to put JSON in a code block.
            block = re.search(r"^```\w*\n(.*)\n```", result.result, re.DOTALL | re.MULTILINE)
            try:
                result.output = self._adapter.validate_json(block[1] if block else result.result)
            except ValueError as error:
                self._tries += 1
                if self._tries <= CORRECTIONS:
                    self._task, self._resume = f"That does not fit the schema. Send only the JSON.\n{error}", result.id
                result = replace(result, status="error", result=f"the answer does not fit the type: {error}")
        self._result = result

    def _rest_of(self, process: "subprocess.Popen[bytes]") -> list[bytes]:
        rest: list[bytes] = []
        reader = threading.Thread(target=rest.extend, args=(process.stdout,), daemon=True)
        reader.start()
        _stop(process, reader)
        return rest

    def _end(self, process: "subprocess.Popen[bytes]", rest: list[bytes]) -> None:
        for pipe in filter(None, (process.stdin, process.stdout)):
            with contextlib.suppress(OSError):
                pipe.close()
        for line in rest:
            self._hear(line)
        if not self._has_ended and not self._is_cancelled:
            raise PaguError(f"pagu ended with code {process.returncode}, and gave no result")

    def _checked(self) -> Result[T]:
        if self._result is None:
            raise PaguError("the run has no result, since it could not start or was cut off")
        if self._result.status in ("done", "cancelled"):
            return self._result
        raise (BudgetError if self._result.status == "budget" else RunError)(self._result)

    async def _answer_aside(self, question: dict[str, Any]) -> None:
        self._send(await self._answer(question, _call_aside))

    async def _answer(self, question: dict[str, Any], call: Call) -> dict[str, Any]:
        """A tool's exception is the model's to deal with. A hook's ends the run, since it may be a guard."""
        ask, name, arguments = question["ask"], question.get("name", ""), question.get("arguments")
        hook = getattr(self._agent, ask, None)
        answer: Any
        if ask == "tool":
            try:
                result = as_result(await call(self._tools[name].call, arguments))
            except Exception as error:
                result = ToolResult(False, "", f"{type(error).__name__}: {error}")
            answer = {"ok": bool(result.success), "text": result.text}
        elif ask == "after_tool":
            result = ToolResult(question["ok"], question["text"])
            edited = await call(hook, name, arguments, result)
            result = replace(result, output=edited) if isinstance(edited, str) else edited or result
            answer = {"ok": bool(result.success), "text": result.text}
        elif ask == "before_model":
            messages = [Message.of(message) for message in question["messages"]]
            messages = await call(hook, messages) or messages
            if any(message.role not in ("user", "assistant", "tool") for message in messages):
                raise ValueError(
                    "a message's role is user, assistant or tool. inject_context adds to the system prompt"
                )
            answer = [{**message.extra, "role": message.role, "text": message.content} for message in messages]
        else:
            answer = bool(await call(hook, name, arguments, *([question["reason"]] if ask == "approve" else [])))
        return {"id": question["id"], "answer": answer}


def _stop(process: "subprocess.Popen[bytes]", reader: threading.Thread) -> None:
    try:
        process.wait(SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    reader.join(SECONDS_TO_STOP)


def _pass_on(process: "subprocess.Popen[bytes]", loop: asyncio.AbstractEventLoop, news: "asyncio.Queue[Any]") -> None:
    # The loop may have been closed.
    with contextlib.suppress(RuntimeError):
        for line in process.stdout or ():
            loop.call_soon_threadsafe(news.put_nowait, line)
        loop.call_soon_threadsafe(news.put_nowait, b"")


async def _call_aside(function: Callable[..., Any], *arguments: Any) -> Any:
    is_async = inspect.iscoroutinefunction(function)
    value = function(*arguments) if is_async else await asyncio.to_thread(function, *arguments)
    return await value if inspect.isawaitable(value) else value


async def _call_here(function: Callable[..., Any], *arguments: Any) -> Any:
    """Never waits. An async function gets a thread, since this one may have a loop already, as in a notebook."""
    value = function(*arguments)
    if not inspect.iscoroutine(value):
        return value
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, value).result()


def _finish(coroutine: Any) -> Any:
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
