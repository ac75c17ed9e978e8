"""pagu and its peers in one run, against one instant model, with the sandbox and durability as they are by default.

    cargo build --release --workspace --bins --examples && cargo build --profile small --no-default-features
    pip install -r bench/requirements.txt
    python bench/compare.py target/release/pagu --small target/small/pagu [--only PART...]

It needs Linux, GNU time and Debian's manuals of SQLite, PostgreSQL 15 and Python 3.11. It keeps ClawAgents and the
models in a cache folder. ClawMem is measured if `clawmem` is on PATH.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, pairwise
from pathlib import Path

import encoders
import growth
import local
import reading
from measure import CACHE, Scratch, Server, in_turns, median, prose, row, wait_until
from mock import Json, Mock, call, say

NOTES = 10_000


def clawagents() -> list[str]:
    python = CACHE / "clawagents/bin/python"
    if not (CACHE / "clawagents/bin/clawagents").exists():
        subprocess.run([sys.executable, "-m", "venv", CACHE / "clawagents"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "clawagents==5.12.2", "pydantic-settings"], check=True)
    return [str(python), str(Path(__file__).parent.resolve() / "peers/clawagents_peer.py")]


def tasks(pagu: str) -> None:
    model = Mock()
    scratch, programs = Scratch(model), [[pagu, "run"], clawagents()]
    growth.make_folders(scratch, 50)

    def cpu(program: list[str], task: str, calls: int) -> float:
        before, used = model.calls, scratch.cpu_ms(*program, task, prints="Low tide.")
        if model.calls - before != calls:
            raise RuntimeError(f"{program} called the model {model.calls - before} times, not {calls}")
        return used

    for work, task, calls in [("no tool call", "say hello", 1), ("50 rounds of ls", "list 50 folders", 51)]:
        # The first turn warms the caches.
        ours, theirs = (it[1:] for it in in_turns(*(partial(cpu, it, task, calls) for it in programs), rounds=8))
        row(f"One task, {work}, CPU", ours, "ms", "ClawAgents", theirs)
    ours, theirs = in_turns(*(partial(scratch.peak_mib, *program, "list 50 folders") for program in programs))
    row("Its peak memory", ours, "MiB", "ClawAgents", theirs)


def chat(server: Server) -> None:
    if (reply := server.ask("/chat", {"task": "say hello"}))["result"] != "Low tide.":
        raise RuntimeError(f"the gateway answered {reply}")


def gateway(pagu: str) -> None:
    def cpu_per_request(server: Server, requests: int, connections: int) -> float:
        chat(server)
        before = server.cpu_ms()
        with ThreadPoolExecutor(connections) as pool:
            list(pool.map(chat, [server] * requests))
        return (server.cpu_ms() - before) / requests

    scratch = Scratch(Mock(), PAGU_LANE_CONCURRENCY="1000", PAGU_LANE_QUEUE="1000")
    with scratch.serving(pagu, "serve", open_files=8192) as ours, scratch.serving(*clawagents()) as theirs:
        own, peer = in_turns(*(partial(cpu_per_request, server, 200, 1) for server in (ours, theirs)))
        row("Gateway, CPU per request", own, "ms", "ClawAgents", peer)
        row("The same at 500 connections, none failing", [cpu_per_request(ours, 5000, 500)], "ms")


def memory(pagu: str) -> None:
    scratch, dice = Scratch(Mock(), PAGU_MEMORY_PROFILE="speed", CLAWMEM_PROFILE="speed"), random.Random(2)
    scratch.variables["CLAWMEM_NO_LOCAL_MODELS"] = "true"
    notes = [f"# {prose(dice, 4)}\n\n{prose(dice, 120)}\n" for _ in range(NOTES)]
    for number, note in enumerate(notes):
        (scratch.project / f"{number}.md").write_text(note)

    def prompt() -> str:
        subject = " ".join(dice.choice(notes).split()[1:13])
        return json.dumps({"session_id": str(dice.random()), "prompt": f"What did we decide about {subject}?"})

    def figures(program: str, *index: str) -> tuple[float, float]:
        began = time.monotonic()
        scratch.run(program, *index)
        indexing, hook = time.monotonic() - began, (program, "hook", "context-surfacing")
        return indexing, median(31, lambda: scratch.cpu_ms(*hook, given=prompt(), prints="additionalContext"))

    ours = figures(pagu, "memory", "collection", "add", ".", "--name", "notes")
    peer, theirs = "ClawMem, stated", (8.6, 284.0)
    if clawmem := shutil.which("clawmem"):
        (scratch.root / ".config/clawmem").mkdir(parents=True)
        collections = {"collections": {"notes": {"path": str(scratch.project), "pattern": "**/*.md"}}}
        (scratch.root / ".config/clawmem/index.yml").write_text(json.dumps(collections))
        peer, theirs = "ClawMem", figures(clawmem, "update")
    row("Indexing 10,000 notes", [ours[0]], "s", peer, [theirs[0]])
    row("Recall hook, 10,000 notes, CPU", [ours[1]], "ms", peer, [theirs[1]])
    row("Its peak memory", [scratch.peak_mib(pagu, "hook", "context-surfacing", given=prompt())], "MiB")


def idle_mib(pagu: str) -> float:
    """Of a crab that has had one cycle, and waits for the next."""
    model = Mock()
    scratch = Scratch(model, PAGU_PACE="1h", PAGU_PORT="0")
    scratch.run(pagu, "hatch", "Coral")
    with scratch.running(pagu, "serve") as process:
        wait_until(lambda: model.calls)
        time.sleep(5)
        return Server(process, 0).resident_mib()


def idle(pagu: str) -> None:
    row("One idle crab, resident", in_turns(lambda: idle_mib(pagu))[0], "MiB", "HermitClaw, stated", [73])


def sandbox(pagu: str) -> None:
    """The time from the model's call of a command to its next request, less that of a tool that does nothing."""
    replied, numbers = 0.0, count()
    gaps: list[float] = []

    def answer(_: Json) -> Json:
        nonlocal replied
        gaps.append(1e3 * (time.monotonic() - replied))
        # A real model takes a while, in which the kernel dismantles the last command's namespaces.
        time.sleep(0.02)
        number, replied = next(numbers), time.monotonic()
        name, argument = ("think", "thought") if number % 2 else ("execute", "command")
        return call(name, {argument: f"true {number}"}, number) if number < 120 else say("Done.")

    def bare() -> float:
        time.sleep(0.02)
        began = time.monotonic()
        os.waitpid(os.posix_spawn("/bin/sh", ["sh", "-c", "true"], {}), 0)
        return 1e3 * (time.monotonic() - began)

    calls = json.loads(Scratch(Mock(answer)).run(pagu, "run", "--json", "go"))["tool_calls"]
    if not all(it["ok"] for it in calls):
        raise RuntimeError(f"a command failed: {calls}")
    extra = statistics.median(gaps[1::2]) - statistics.median(gaps[2::2]) - median(60, bare)
    row("Starting a sandboxed command, beyond sh -c true", [extra], "ms")


def prompts(pagu: str) -> None:
    dice = random.Random(3)
    openings: list[str] = []

    def answer(request: Json) -> Json:
        if not request.get("tools"):
            return say(prose(dice, 40))
        if request["messages"][-1]["role"] == "tool":
            return say(f"{prose(dice, 45)}. [importance: 4]")
        openings.append(json.dumps([request["tools"], request["messages"]]))
        return call("write_file", {"path": f"{prose(dice, 2)}.md", "content": prose(dice, 200)})

    scratch = Scratch(Mock(answer), PAGU_PACE="100ms")
    scratch.run(pagu, "hatch", "Coral")
    with scratch.serving(pagu, "serve"):
        wait_until(lambda: len(openings) > 400)
    changed = [len(new) - len(os.path.commonprefix([old, new])) for old, new in pairwise(openings[-50:])]
    row(
        "Prompt that changes from cycle to cycle",
        [statistics.mean(changed) / 4],
        "tokens",
        "HermitClaw, stated",
        [1840],
    )


def crowd(pagu: str) -> None:
    for crabs in (1_000, 10_000):
        model = Mock()
        scratch = Scratch(model, PAGU_PACE="off")
        scratch.run(pagu, "hatch", "c0")
        for number in range(1, crabs):
            shutil.copytree(scratch.home / "crabs/c0", scratch.home / f"crabs/c{number}")
        for start in ("first", "next"):
            began, calls = time.monotonic(), model.calls
            with scratch.serving(pagu, "serve") as server:
                server.ask(f"/api/crabs/c{crabs - 1}/messages", {"text": "Are you there?"})
                wait_until(lambda: model.calls > calls)  # noqa: B023
                row(f"{crabs:,} crabs, {start} start, until the last one answers", [time.monotonic() - began], "s")
                server.settle()
                row("  CPU until every crab has been looked at", [server.cpu_ms() / 1e3], "s")
                if start == "next":
                    row("  resident", [server.resident_mib()], "MiB")
                    before = server.cpu_ms()
                    time.sleep(60)
                    row("  CPU in a minute asleep", [server.cpu_ms() - before], "ms")
                    began = time.monotonic()
                    scratch.run(pagu, "status", "--json")
                    row("  pagu status", [time.monotonic() - began], "s")


PARTS: list[Callable[[str], None]] = [tasks, gateway, memory, idle, sandbox, prompts, crowd, growth.growth]
PARTS += [reading.read_pages, encoders.embedding, encoders.checking, local.qwen3, local.smollm2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pagu", type=os.path.abspath)
    parser.add_argument("--small", type=os.path.abspath, help="the small build")
    parser.add_argument("--only", nargs="*", choices=[part.__name__ for part in PARTS])
    arguments = parser.parse_args()
    for part in PARTS:
        if arguments.only is None or part.__name__ in arguments.only:
            part(arguments.pagu)
    if arguments.small:
        row(
            "One idle crab in the small build, resident",
            [idle_mib(arguments.small)],
            "MiB",
            "Shadowclaw, stated",
            [9.6],
        )
        row("Its binary", [os.path.getsize(arguments.small) / 1e6], "MB")


if __name__ == "__main__":
    main()
