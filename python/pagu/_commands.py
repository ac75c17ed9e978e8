"""Research, checking, reading, memory and crabs: each call is one command of pagu's. Other keywords are settings."""

import asyncio
import contextlib
import json
import os
import re
import subprocess
import threading
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any, Generic, ParamSpec

from ._program import StrPath, command, options
from ._results import PaguError, T, Usage

P = ParamSpec("P")
Json = dict[str, Any]


@dataclass
class _Command(Generic[T]):
    arguments: list[str]
    read: Callable[[Any], T]
    settings: Json
    input: str = ""
    finds_faults: bool = False
    """It exits with 1 for what it finds, which is still its result."""

    def result(self, code: int | None, printed: bytes, complaint: bytes) -> T:
        try:
            answer = json.loads(printed)
        except ValueError:
            raise PaguError(complaint.decode(errors="replace").strip() or f"pagu ended with code {code}") from None
        why = answer.get("error") if isinstance(answer, dict) else None
        if code and (why or not self.finds_faults):
            raise PaguError(why or complaint.decode(errors="replace").strip())
        return self.read(answer)


def _blocking(make: Callable[P, _Command[T]]) -> Callable[P, T]:
    @wraps(make)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        made, pipe = make(*args, **kwargs), subprocess.PIPE
        line = command(*made.arguments, settings=made.settings)
        with subprocess.Popen(line, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True) as process:
            try:
                printed, complaint = process.communicate(made.input.encode(errors="replace"))
            finally:
                process.terminate()
        return made.result(process.returncode, printed, complaint)

    return call


def _awaitable(make: Callable[P, _Command[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    @wraps(make)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        made, pipe = make(*args, **kwargs), subprocess.PIPE
        line = command(*made.arguments, settings=made.settings)
        process = await asyncio.create_subprocess_exec(
            *line, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        try:
            printed, complaint = await process.communicate(made.input.encode(errors="replace"))
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
        return made.result(process.returncode, printed, complaint)

    return call


@dataclass(frozen=True)
class Report:
    status: str
    title: str
    answer: str
    path: Path
    markdown: str = field(repr=False)
    verdict: Json = field(repr=False)
    """As `verify` gives it."""
    usage: Usage


def _research(
    question: str,
    *,
    sources: Iterable[StrPath] | StrPath = (),
    out: StrPath | None = None,
    crab: str | None = None,
    max_usd: float | None = None,
    **settings: Any,
) -> _Command[Report]:
    """Writes a report in which every sentence is checked. With `sources`, it reads those files and not the web."""
    paths = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    flags = options(json=True, quiet=True, out=out, crab=crab, max_usd=max_usd, **{"from": paths})

    def report(it: Json) -> Report:
        heading = it["status"], it["title"], it["answer"], Path(it["path"])
        return Report(*heading, it["report"], it["verdict"], Usage.of(it["usage"]))

    return _Command(["research", *flags, "--", question], report, settings)


def _verify(
    report: StrPath, *, fetch: bool = False, fresh: bool = False, crab: str | None = None, **settings: Any
) -> _Command[Json]:
    """Checks that a report's sources say what it says: `{citations: [{url, status, …}], uncited}`."""
    flags = options(json=True, fetch=fetch, fresh=fresh, crab=crab)
    return _Command(["verify", *flags, "--", os.fspath(report)], dict, settings, finds_faults=True)


def _read(target: StrPath, *, find: str | None = None, **settings: Any) -> _Command[str]:
    """A file or an address as Markdown, or only the passages that best match `find`."""
    return _Command(["read", *options(json=True, find=find), "--", os.fspath(target)], lambda it: it["text"], settings)


research, aresearch = _blocking(_research), _awaitable(_research)
verify, averify = _blocking(_verify), _awaitable(_verify)
read, aread = _blocking(_read), _awaitable(_read)


class Memory:
    """The shared vault, or a crab's own."""

    def __init__(self, *, crab: str | None = None, vault: str | None = None, **settings: Any) -> None:
        self._flags, self._settings = options(json=True, crab=crab, vault=vault), settings

    def _add(self, text: str, *, kind: str | None = None, importance: int | None = None) -> _Command[str]:
        """Returns its id."""
        flags = options(kind=kind, importance=importance)
        return _Command(["memory", "add", *self._flags, *flags, "-"], lambda it: it["id"], self._settings, text)

    def _search(self, query: str, limit: int = 10) -> _Command[list[Json]]:
        """Each is `{id, content, score, …}`, best first."""
        return _Command(["memory", "search", *self._flags, f"--limit={limit}", "--", query], list, self._settings)

    def _forget(self, id: str) -> _Command[None]:
        return _Command(["memory", "forget", *self._flags, "--", id], lambda _: None, self._settings)

    add, aadd = _blocking(_add), _awaitable(_add)
    search, asearch = _blocking(_search), _awaitable(_search)
    forget, aforget = _blocking(_forget), _awaitable(_forget)


@dataclass(frozen=True)
class Crab:
    """It lives while `pagu serve`, or a Server, runs."""

    id: str

    @property
    def memory(self) -> Memory:
        return Memory(crab=self.id)

    def _send(self, text: str) -> _Command[None]:
        """The message is on disk when this returns."""
        return _Command(["say", "--json", self.id, "-"], lambda _: None, {}, text)

    def _ask(self, text: str) -> _Command[str]:
        """Waits for the answer."""
        return _Command(["say", "--json", "--wait", self.id, "-"], lambda it: it["answer"], {}, text)

    def _status(self) -> _Command[Json]:
        return _Command(["status", "--json", self.id], dict, {}, finds_faults=True)

    def _stop(self) -> _Command[None]:
        """Ends what it is doing now."""
        return _Command(["stop", "--json", self.id], lambda _: None, {})

    send, asend = _blocking(_send), _awaitable(_send)
    ask, aask = _blocking(_ask), _awaitable(_ask)
    status, astatus = _blocking(_status), _awaitable(_status)
    stop, astop = _blocking(_stop), _awaitable(_stop)


def _hatch(name: str, *, about: str | None = None, project: StrPath | None = None) -> _Command[Crab]:
    flags = options(json=True, about=about, **{"in": project})
    return _Command(["hatch", *flags, "--", name], lambda it: Crab(it["id"]), {})


def _crabs() -> _Command[list[Crab]]:
    return _Command(["crabs", "--json"], lambda found: [Crab(it["id"]) for it in found], {})


hatch, ahatch = _blocking(_hatch), _awaitable(_hatch)
crabs, acrabs = _blocking(_crabs), _awaitable(_crabs)


class Server:
    """Runs every crab and the API until it is closed, or this program ends. Port 0 takes a free one."""

    def __init__(self, port: int = 0, **settings: Any) -> None:
        line, pipe = command("serve", f"--port={port}", settings=settings), subprocess.PIPE
        self.process = subprocess.Popen(
            line, stdin=subprocess.DEVNULL, stdout=pipe, stderr=subprocess.STDOUT, start_new_session=True
        )
        said, lines = "", iter(self.process.stdout or ())
        while not (link := re.search(r"(http://\S+)/\?token=(\S+)", said)):
            if not (more := next(lines, b"")):
                self.process.wait()
                raise PaguError(said.strip())
            said += more.decode(errors="replace")
        self.url, self.token = link[1], link[2]
        # Its feed must be read, or it would fill the pipe and wait.
        threading.Thread(target=all, args=(lines,), daemon=True).start()

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
