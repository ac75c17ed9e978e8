"""One crab lives at full speed, with random kills and provider faults. It fails unless the crab ages well.

    python3 bench/soak.py --pagu target/release/pagu --cycles 100000

bench/README.md says what is checked. The home is made in TMPDIR.
"""

import argparse
import http.client
import itertools
import json
import random
import re
import sqlite3
import statistics
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from measure import Scratch, Server, prose, wait_until
from mock import Json, Mock, call, say

KEEP_SECONDS = 2
UNDO_MIB = 2
STALL_SECONDS = 1
NANO_USD_IN, NANO_USD_OUT = 100, 400
NO_REAL_CAP = 10**21
FAULTS = ["500", "429", "400", "hang", "drop", "cut", "garbage", "empty"]
# The bounds. What a cycle leaves for good is its events and its memories, with their indexes.
MOST_CPU_GROWTH = 1.35
MOST_MEMORY_GROWTH_MIB = 4
MOST_KEPT_BYTES_A_CYCLE = 2_200
MOST_LOG_MIB = 64
SLICES = 10
MIB = 1 << 20


class Provider(Mock):
    """Thinks, reads, writes and runs commands. It keeps its own bill, and fails in each way in turn."""

    def __init__(self, seed: int, calls_between_faults: int) -> None:
        super().__init__(self._think)
        self.dice, self.gap = random.Random(seed), calls_between_faults
        self.cycles = self.nano_usd = 0
        self.heard: set[str] = set()
        self.faults: Counter[str] = Counter()
        self._kinds, self._next_fault = itertools.cycle(FAULTS), self.gap

    def _think(self, request: Json) -> Json:
        # The golden ratio gives every stretch of cycles the same mix of work.
        dice, roll = self.dice, self.cycles * 0.618034 % 1
        if "tools" not in request:
            if "insights" in json.dumps(request.get("response_format")):
                return say(json.dumps({"insights": [{"sources": [1, 2], "text": prose(dice, 20)}]}))
            # A day's log is one file, and these cycles are weeks of them in one day.
            return say(json.dumps({"focus": prose(dice, 10), "log": prose(dice, 20) if dice.random() < 0.01 else ""}))
        if request["messages"][-1]["role"] == "tool" or roll < 0.75:
            self.cycles += 1
            return say(f"{prose(dice, 20)} [importance: 3]")
        if roll < 0.87:
            return call("read_file", {"path": "tides.csv"})
        if roll < 0.96:
            return call("write_file", {"path": f"notes/{dice.randrange(30)}.md", "content": prose(dice, 40)})
        if roll < 0.98:
            return call("write_file", {"path": f"data/{self.calls}.csv", "content": prose(dice, 5)})
        return call("execute", {"command": f"echo {self.calls} >> ran.log; head -c 250000 /dev/urandom > blob"})

    def _reply(self, body: bytes) -> tuple[int, str, str]:
        fault = ""
        if self.calls >= self._next_fault:
            fault = next(self._kinds)
            self._next_fault = self.calls + self.gap // 2 + self.dice.randrange(self.gap)
            self.faults[fault] += 1
        if fault.isdigit():
            return int(fault), "application/json", json.dumps({"error": {"message": "a scripted fault"}})
        self.nano_usd += len(body) // 4 * NANO_USD_IN + 10 * NANO_USD_OUT
        if fault in ("hang", "drop"):
            time.sleep(1.2 * STALL_SECONDS * (fault == "hang"))
            raise ConnectionError
        if fault in ("cut", "garbage"):
            half = 'data: {"choices": [{"index": 0, "delta": {"content": "Half a"}}]}\n\n'
            return 200, "text/event-stream", half if fault == "cut" else "data: <html>\n\n"
        if fault == "empty":
            self.answer = lambda _: say("")
        else:
            self.heard.update(re.findall(r"parcel-\d+", body.decode()))
        reply, self.answer = super()._reply(body), self._think
        return reply


class Soak:
    def __init__(self, pagu: str, cycles: int, seed: int) -> None:
        self.pagu, self.cycles, self.dice = pagu, cycles, random.Random(seed)
        self.provider = Provider(seed, min(cycles // 12, 1_500))
        self.scratch = Scratch(
            self.provider,
            PAGU_PACE="0s",
            PAGU_LOCAL_REST="0",
            PAGU_STALL_TIMEOUT=f"{STALL_SECONDS}s",
            PAGU_PRICE_INPUT=str(NANO_USD_IN / 1e3),
            PAGU_PRICE_OUTPUT=str(NANO_USD_OUT / 1e3),
            PAGU_UNDO_MB=str(UNDO_MIB),
            # It is just past midnight there, so one daily cap holds throughout.
            TZ=f"UTC{time.gmtime().tm_hour}",
            **{f"PAGU_KEEP_{what}": f"{KEEP_SECONDS}s" for what in ("PROMPTS", "TOOL_OUTPUT")},
        )
        self.crab = self.scratch.home / "crabs/coral"
        self.cap = NO_REAL_CAP
        self.acknowledged = self.kills = self.caps_reached = self.most_expiring_bytes = 0
        self.failures: set[str] = set()
        self.scratch.run(pagu, "hatch", "Coral")
        (self.crab / "box/tides.csv").write_text("\n".join(prose(self.dice, 10) for _ in range(40)))

    def expect(self, is_so: object, otherwise: str) -> None:
        if not is_so:
            self.failures.add(otherwise)

    def select(self, sql: str, file: Path | None = None) -> list[Any]:
        with closing(sqlite3.connect(file or self.crab / "state.db", timeout=60)) as db:
            return [row[0] for row in db.execute(sql)]

    @contextmanager
    def serving(self, cap: int = NO_REAL_CAP) -> Iterator[Server]:
        """It always ends with SIGKILL."""
        self.cap, self.scratch.variables["PAGU_USD_PER_DAY"] = cap, f"{cap / 1e9:.9f}"
        with self.scratch.serving(self.pagu, "serve") as server:
            yield server
        self.kills += 1
        self.check_ledger()

    def send(self, server: Server) -> None:
        """One that is not acknowledged goes again under its key, as a client would send it."""
        parcel = f"parcel-{self.acknowledged}"
        server.ask("/api/crabs/coral/messages", {"text": f"{parcel} {prose(self.dice, 8)}", "key": parcel})
        self.acknowledged += 1

    def live(self, server: Server, until: int) -> None:
        """A message ends the rest that a refused call brings."""
        while (before := self.provider.cycles) < until:
            deadline = time.monotonic() + 2
            wait_until(lambda: self.provider.cycles >= until or time.monotonic() > deadline)  # noqa: B023
            if self.provider.cycles == before:
                self.send(server)
                wait_until(lambda: self.provider.cycles > before, 120)  # noqa: B023

    def sample(self, server: Server, cycles: int) -> tuple[float, float]:
        """A cycle's mean CPU time, and the median of the memory in use."""
        start, cpu_ms, memory = self.provider.cycles, server.cpu_ms(), []
        for number in range(1, SLICES + 1):
            self.send(server)
            self.live(server, start + 1 + cycles * number // SLICES)
            memory.append(own_mib(server))
            self.check_ledger()
            self.check_retention()
        cpu, mib = (server.cpu_ms() - cpu_ms) / (self.provider.cycles - start), statistics.median(memory)
        print(f"cycles {start:,} to {self.provider.cycles:,}: {cpu:.2f} ms each, {mib:.1f} MiB", flush=True)
        return cpu, mib

    def die_at_random(self, cycles: int) -> None:
        with self.serving() as server:
            self.live(server, self.provider.cycles + self.dice.randint(0, 2 * cycles))
            killer = threading.Timer(self.dice.uniform(0, 0.05), server.process.kill)
            killer.start()
            try:
                while True:
                    self.send(server)
                    time.sleep(self.dice.uniform(0, 0.02))
            except (OSError, http.client.HTTPException):
                killer.join()

    def run_into_a_cap(self) -> None:
        """The owner keeps talking, under a cap that a few more calls reach, and pagu keeps being killed."""
        cap, is_reached = self.ledger() + self.dice.randint(2_000_000, 6_000_000), False
        for _ in range(1_000):
            with self.serving(cap) as server:
                for _ in range(self.dice.randint(1, 8)):
                    calls = self.provider.calls
                    self.send(server)
                    time.sleep(self.dice.uniform(0, 0.1))
                status = server.ask("/api/crabs/coral")
                is_reached = "daily cap" in str(status["resting"]) and self.provider.calls == calls
            # Free thought is refused long before the owner is.
            if is_reached and "last fifth" not in str(status["resting"]):
                self.caps_reached += 1
                return
        self.failures.add("the crab never came to rest at its cap")

    def ledger(self) -> int:
        return int(self.select("SELECT total(nano_usd) FROM ledger_days", self.scratch.home / "home.db")[0])

    def check_ledger(self) -> None:
        billed, booked = self.provider.nano_usd, self.ledger()
        self.expect(billed <= booked, "the provider billed more than the ledger holds")
        self.expect(booked <= self.cap, "the ledger passed its cap")

    def check_retention(self) -> None:
        # Ages count from the start of the last step, since a crab that is held up tidies nothing.
        [stepped] = self.select("SELECT unixepoch(value ->> 'stepped') * 1000 FROM slots WHERE name = 'life'")
        outputs = "events WHERE type = 'tool_result' AND data NOT LIKE '%(no longer kept)%'"
        expiring = 0
        for name, rows, text in [("a prompt", "prompts", "request"), ("a tool's output", outputs, "data")]:
            oldest, size = json.loads(self.select(f"SELECT json_array(min(at), total(length({text}))) FROM {rows}")[0])
            self.expect(not oldest or stepped - oldest <= 1_250 * KEEP_SECONDS, f"{name} outstayed its time")
            expiring += int(size)
        self.most_expiring_bytes = max(self.most_expiring_bytes, expiring)
        for log in self.scratch.home.glob("**/*.db-wal"):
            self.expect(size_of(log) <= MOST_LOG_MIB * MIB, f"{log.name} grew past {MOST_LOG_MIB} MiB")

    def check_what_is_left(self) -> None:
        parcels = [f"parcel-{number}" for number in range(self.acknowledged)]
        stored = [text.split()[0] for text in self.select("SELECT data ->> 'text' FROM events WHERE type = 'message'")]
        self.expect(stored == parcels, "the journal does not hold each acknowledged message once")
        self.expect(self.provider.heard >= set(parcels), "an acknowledged message never reached the model")
        self.expect(self.select("SELECT count(*) = max(seq) FROM events") == [1], "the journal has a gap")
        dropped = self.select("SELECT data ->> 'path' FROM events WHERE type = 'file_dropped'")
        self.expect(dropped == ["tides.csv"], "a file of the crab's own was taken for its owner's")
        ran = (self.crab / "box/ran.log").read_text().split()
        self.expect(len(ran) == len(set(ran)), "a command ran twice")
        self.expect(set(self.provider.faults) == set(FAULTS) and self.caps_reached, "the run was too short")
        undone = json.loads(self.scratch.run(self.pagu, "undo", "--crab", "coral", "--json"))
        self.expect(undone["restored"] and not undone["left"], "the last change could not be taken back")
        for file in self.scratch.home.glob("**/*.db"):
            self.expect(self.select("PRAGMA integrity_check", file) == ["ok"], f"{file.name} is damaged")

        undo = size_of(self.crab / "undo.db")
        files = [file for file in self.scratch.home.rglob("*") if file.is_file() and "box" not in file.parts]
        rest, cycles = sum(map(size_of, files)) - undo, self.provider.cycles
        self.expect(undo <= 1.25 * UNDO_MIB * MIB, "undo.db is larger than `undo_mb` allows")
        allowed = MIB + 2 * self.most_expiring_bytes + cycles * MOST_KEPT_BYTES_A_CYCLE
        self.expect(rest <= allowed, "the home holds more than the retention settings allow")
        print(f"disk: {rest / MIB:.1f} MiB of the {allowed / MIB:.1f} allowed, and {undo / MIB:.1f} for undo")
        print(f"ledger: ${self.ledger() / 1e9:.4f}, for a bill of ${self.provider.nano_usd / 1e9:.4f}")
        print(f"{self.acknowledged:,} messages, {len(ran):,} commands, {self.kills} kills,", end=" ")
        print(f"{self.provider.faults.total()} provider faults, {self.caps_reached} caps reached")

    def run(self, young: "Soak") -> None:
        childhood, window = min(self.cycles // 4, 2_000), min(self.cycles // 5, 3_000)
        for number in itertools.takewhile(lambda _: self.provider.cycles < self.cycles / 2, itertools.count()):
            self.die_at_random(max(self.cycles // 200, 15))
            if number % 20 == 5:
                self.run_into_a_cap()
        # One process lives through all the rest, so that a leak would show.
        with self.serving() as server:
            while (left := self.cycles - childhood - window - self.provider.cycles) > 0:
                self.sample(server, min(left, self.cycles // 10))
            # A machine's speed drifts, so an early cycle is that of a young crab which lives at the same time.
            with young.serving() as other, ThreadPoolExecutor() as threads:
                growing = threads.submit(young.live, other, childhood)
                self.live(server, self.cycles - window)
                growing.result()
                early = threads.submit(young.sample, other, window)
                (late_cpu, late_memory), (early_cpu, early_memory) = self.sample(server, window), early.result()
            self.send(server)
            wait_until(lambda: not self.select("SELECT id FROM inbox WHERE waiting NOTNULL"))
            server.ask("/api/crabs/coral/pause", {"on": True})
            server.settle()
        print(f"late against early: {late_cpu / early_cpu:.2f} times the CPU, {late_memory - early_memory:+.1f} MiB")
        self.failures |= young.failures
        self.expect(late_cpu <= MOST_CPU_GROWTH * early_cpu, "a late cycle costs more than an early one")
        self.expect(late_memory <= early_memory + MOST_MEMORY_GROWTH_MIB, "memory grew")
        self.check_what_is_left()


def own_mib(server: Server) -> float:
    """Without the pages of the binary, which come and go as the system pleases."""
    return int(Path(f"/proc/{server.process.pid}/status").read_text().split("RssAnon:")[1].split()[0]) / 1024


def size_of(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pagu", required=True, type=lambda path: str(Path(path).resolve()))
    parser.add_argument("--cycles", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.cycles < 1_000:
        parser.error("a crab takes some hundred cycles to grow up, so --cycles must be 1000 or more")
    began, soak = time.monotonic(), Soak(arguments.pagu, arguments.cycles, arguments.seed)
    soak.run(Soak(arguments.pagu, arguments.cycles, arguments.seed))
    print(f"{soak.provider.cycles:,} cycles in {time.monotonic() - began:.0f} s")
    sys.exit("\n".join(f"FAILED: {failure}" for failure in sorted(soak.failures)) or None)


if __name__ == "__main__":
    main()
