#!/usr/bin/env python3
"""Measures recall: `bench/recall.py DATA... [--profile speed balanced deep] [--pagu PATH] [--homes FOLDER]`.

DATA holds pairs of files, and each pair gets a vault of its own. NAME.memories.jsonl has `{id, content, timestamp,
session, author}` lines, and NAME.queries.jsonl `{query, relevant, category}` lines. Or NAME-corpus.jsonl has `{id,
title, text}` lines, and NAME-questions.jsonl `{question, gold}` lines. Names that start with `conv` are conversations,
scored together on the top 10; the others are scored on the top 5.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

Rows = list[dict[str, Any]]


def rows(file: Path) -> Rows:
    return [json.loads(line) for line in file.read_text().splitlines() if line.strip()]


def sets(folder: Path) -> dict[str, tuple[Rows, Rows]]:
    found = {}
    for file in sorted(folder.glob("*.memories.jsonl")):
        name = file.name.removesuffix(".memories.jsonl")
        found[name] = rows(file), rows(folder / f"{name}.queries.jsonl")
    for file in sorted(folder.glob("*-corpus.jsonl")):
        name = file.name.removesuffix("-corpus.jsonl")
        memories = [{"id": it["id"], "content": f"{it['title']}\n{it['text']}"} for it in rows(file)]
        questions = rows(folder / f"{name}-questions.jsonl")
        found[name] = memories, [{"query": it["question"], "relevant": it["gold"]} for it in questions]
    return found


def memory(pagu: str, home: Path, *arguments: str, given: Rows) -> str:
    environment = {**os.environ, "PAGU_HOME": str(home), "PAGU_PROVIDER": "none"}
    lines = "".join(json.dumps(row) + "\n" for row in given)
    return subprocess.check_output([pagu, "memory", *arguments], input=lines, env=environment, text=True)


def label_of(name: str) -> tuple[str, int]:
    return ("recall@10, conversations", 10) if name.startswith("conv") else (f"recall@5, {name}", 5)


def prepare(pagu: str, home: Path, memories: Rows, embeds: bool) -> None:
    memory(pagu, home, "import", "-", given=memories)
    if embeds:
        memory(pagu, home, "embed", given=[])


def recalled(pagu: str, home: Path, questions: Rows, top: int, profile: str) -> list[tuple[dict[str, Any], list[str]]]:
    """Each question with the ids that were found for it."""
    answers = memory(pagu, home, "search", "--queries", "-", "-n", str(top), "--profile", profile, given=questions)
    found = [[hit["id"] for hit in json.loads(answer)] for answer in answers.splitlines()]
    return list(zip(questions, found, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--profile", nargs="+", default=["speed", "balanced", "deep"])
    parser.add_argument("--pagu", default="target/release/pagu")
    parser.add_argument("--homes", type=Path, help="keeps the vaults, so that they are embedded once")
    options = parser.parse_args()
    named = {name: pair for folder in options.data for name, pair in sets(folder).items()}
    if not named:
        parser.error("no NAME.memories.jsonl or NAME-corpus.jsonl is there")
    shares: dict[tuple[str, str], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for name, (memories, questions) in named.items():
            home = (options.homes or Path(scratch)) / name
            label, top = label_of(name)
            prepare(options.pagu, home, memories, embeds=options.profile != ["speed"])
            for profile in options.profile:
                for question, found in recalled(options.pagu, home, questions, top, profile):
                    shares[label, profile].append(mean(wanted in found for wanted in question["relevant"]))
                    if question.get("category") == "current":
                        shares["latest note first", profile].append(found[:1] == question["relevant"][:1])
    for (label, profile), each in sorted(shares.items()):
        print(f"{label:26} {profile:9} {100 * mean(each):5.1f}  ({len(each)} questions)")


if __name__ == "__main__":
    main()
