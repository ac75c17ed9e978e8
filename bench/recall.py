#!/usr/bin/env python3
"""Measures recall: `bench/recall.py DATA [--profile speed balanced deep] [--pagu PATH]`.

DATA holds pairs of files. NAME.memories.jsonl has `{id, content, timestamp, session, author}` lines, and
NAME.queries.jsonl has `{query, relevant, category}` lines. Each pair gets a vault of its own. Names that start with
`conv` are conversations, scored on the top 10; the others are notes, scored on the top 5.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean


def measure(pagu: str, memories: Path, profiles: list[str], shares: dict[tuple[str, str], list[float]]) -> None:
    queries = memories.with_name(memories.name.replace(".memories.", ".queries."))
    questions = [json.loads(line) for line in queries.read_text().splitlines() if line.strip()]
    is_conversation = memories.name.startswith("conv")
    label, top = ("recall@10, conversations", 10) if is_conversation else ("recall@5, notes", 5)
    with tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, "PAGU_HOME": home, "PAGU_PROVIDER": "none"}

        def memory(*arguments: str) -> str:
            return subprocess.check_output([pagu, "memory", *arguments], env=environment, text=True)

        memory("import", str(memories))
        if profiles != ["speed"]:
            memory("embed")
        for profile in profiles:
            answers = memory("search", "--queries", str(queries), "-n", str(top), "--profile", profile)
            for question, answer in zip(questions, answers.splitlines(), strict=True):
                found = [hit["id"] for hit in json.loads(answer)]
                shares[label, profile].append(mean(wanted in found for wanted in question["relevant"]))
                if question["category"] == "current":
                    shares["latest note first", profile].append(found[:1] == question["relevant"][:1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--profile", nargs="+", default=["speed", "balanced", "deep"])
    parser.add_argument("--pagu", default="target/release/pagu")
    arguments = parser.parse_args()
    files = sorted(arguments.data.glob("*.memories.jsonl"))
    if not files:
        parser.error(f"{arguments.data} holds no NAME.memories.jsonl")
    shares: dict[tuple[str, str], list[float]] = defaultdict(list)
    for memories in files:
        measure(arguments.pagu, memories, arguments.profile, shares)
    for (label, profile), each in sorted(shares.items()):
        print(f"{label:26} {profile:9} {100 * mean(each):5.1f}  ({len(each)} questions)")


if __name__ == "__main__":
    main()
