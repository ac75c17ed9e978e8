"""Running a program in a scratch home, and reading what it cost."""

import http.client
import json
import os
import random
import resource
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from mock import Mock

T = TypeVar("T")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pagu-bench"
ROUNDS = 5
OPEN_FILES = 1024
TOKEN = "benchmark-token-0123456789abcdef"
_dice = random.Random(1)
WORDS = ["".join(_dice.choices("aeioubdfgklmnprst", k=_dice.randint(4, 9))) for _ in range(20_000)]


def prose(dice: random.Random, words: int) -> str:
    """Made-up words, as unevenly used as real ones."""
    return " ".join(WORDS[int(len(WORDS) ** dice.random()) - 1] for _ in range(words))


def median(times: int, measure: Callable[[], float]) -> float:
    measure()
    return statistics.median(measure() for _ in range(times))


def in_turns(*sides: Callable[[], T], rounds: int = ROUNDS) -> list[list[T]]:
    """Each side's results. Taking turns spreads the machine's changing load over all."""
    turns = [[side() for side in sides] for _ in range(rounds)]
    return [list(results) for results in zip(*turns, strict=True)]


def spread(figures: Sequence[float]) -> str:
    middle = f"{statistics.median(figures):,.1f}"
    return f"{middle} ({min(figures):,.1f} to {max(figures):,.1f})" if len(figures) > 1 else middle


def row(work: str, ours: Sequence[float], unit: str, peer: str = "", theirs: Sequence[float] = ()) -> None:
    """Prints medians with their spread. Every unit is a cost, so a ratio above 1 is in pagu's favour."""
    ratio = statistics.median(theirs) / statistics.median(ours) if peer else 0
    beside = f"{peer}: {spread(theirs)}, {ratio:.2f} times as much" if peer else ""
    print(f"{work:<56}{spread(ours):>26} {unit:<7}{beside}", flush=True)


def wait_until(is_so: Callable[[], object], seconds: float = 600) -> None:
    deadline = time.monotonic() + seconds
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError("the program under test never got there")
        time.sleep(0.005)


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int

    def ask(self, path: str, body: object = None) -> Any:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)
        try:
            headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/json"}
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
            response = connection.getresponse()
            text = response.read()
        finally:
            connection.close()
        if response.status >= 300:
            raise RuntimeError(f"{path}: {response.status} {text!r}")
        return json.loads(text or "null")

    def is_ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.process.args!r} has stopped")
        try:
            return bool(self.ask("/health"))
        except ConnectionError:
            return False

    def cpu_ms(self) -> float:
        # This is the clock that clock_getcpuclockid(3) returns.
        return 1e3 * time.clock_gettime((~self.process.pid << 3) | 2)

    def resident_mib(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024

    def settle(self) -> None:
        """Returns once it has used less than a fiftieth of a processor for long enough to rule out a pause."""
        before = -1e9
        while self.cpu_ms() - before > 100:
            before = self.cpu_ms()
            time.sleep(5)


class Scratch:
    """A folder with a home and a project in it, and the variables that keep a program there."""

    def __init__(self, model: Mock, **variables: str) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self.root = Path(self._folder.name)
        self.project, self.home = self.root / "project", self.root / "pagu"
        self.project.mkdir()
        own = {"PATH": os.environ["PATH"], "HOME": str(self.root), "PAGU_HOME": str(self.home), "PAGU_TOKEN": TOKEN}
        # With a price and a cap, every call is reserved and settled as a paid one would be.
        paid = {"PAGU_PRICE_INPUT": "0.1", "PAGU_PRICE_OUTPUT": "0.4", "PAGU_USD_PER_DAY": "1000000"}
        peer = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none", "PROVIDER": "openai"}
        self.variables = own | model.settings() | paid | peer | variables

    def run(self, *command: str, given: str = "") -> str:
        ran = subprocess.run(command, env=self.variables, cwd=self.project, input=given, capture_output=True, text=True)
        if ran.returncode != 0:
            raise RuntimeError(f"{command} failed: {ran.stdout}{ran.stderr}")
        return ran.stdout

    def cpu_ms(self, *command: str, given: str = "", prints: str = "") -> float:
        """User and system time, from the start of the process and with its children."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        output = self.run(*command, given=given)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        if prints not in output:
            raise RuntimeError(f"{command} did not print {prints!r}: {output}")
        return 1e3 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)

    def peak_mib(self, *command: str, given: str = "") -> float:
        # A child of this interpreter would inherit its peak, so GNU time starts the program.
        self.run("time", "--format=%M", f"--output={self.root}/peak", *command, given=given)
        return int((self.root / "peak").read_text()) / 1024

    @contextmanager
    def running(self, *command: str, open_files: int = OPEN_FILES) -> Iterator[subprocess.Popen[bytes]]:
        limited = ["sh", "-c", f'ulimit -n {open_files}; exec "$@"', "sh", *command]
        null = subprocess.DEVNULL
        process = subprocess.Popen(limited, env=self.variables, cwd=self.project, stdin=null, stdout=null, stderr=null)
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    @contextmanager
    def serving(self, *command: str, open_files: int = OPEN_FILES) -> Iterator[Server]:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        with self.running(*command, "--port", str(port), open_files=open_files) as process:
            server = Server(process, port)
            wait_until(server.is_ready)
            yield server
