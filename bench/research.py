#!/usr/bin/env python3
"""Asks `pagu research` a file of questions, and scores the reports.

    bench/research [--pagu target/release/pagu] [--keep FOLDER] [--first N] [QUESTIONS]

Each line of QUESTIONS is {"question", "answer", "aliases"?}. A report holds the answer if its body, without its title,
its links and its list of sources, has those words or an alias, or begins with its yes or no. The model and the
web are the environment's: set PAGU_PROVIDER, PAGU_SEARCH_URL and PAGU_ALLOW_HOSTS. The usual questions are about
Debian's sqlite3-doc, postgresql-doc-15 and python3.11-doc.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.lower()), ""])


def body(report: str) -> str:
    text = re.split(r"^## (?:What could not be found|Sources)$", report.partition("\n")[2], flags=re.M)[0]
    return re.sub(r"\[\[\d+\]\]\(\S*\)|^\*No model wrote.*", "", text, flags=re.M)


def research(pagu: Path, question: str, folder: Path) -> Json:
    """Each question gets a home of its own, so that none gains by another's reading."""
    with tempfile.TemporaryDirectory() as home:
        command = [str(pagu), "research", question, "--json", "--quiet", "--no-questions"]
        ran = subprocess.run(command, cwd=folder, env={**os.environ, "PAGU_HOME": home}, capture_output=True, text=True)
    if ran.returncode:
        raise SystemExit(f"{question}: {ran.stderr}")
    return json.loads(ran.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("questions", nargs="?", type=Path, default=Path(__file__).with_name("research.jsonl"))
    parser.add_argument("--pagu", type=Path, default=Path("target/release/pagu"))
    parser.add_argument("--keep", type=Path, help="write the reports here")
    parser.add_argument("--first", type=int, help="ask only so many")
    options = parser.parse_args()
    if "PAGU_PROVIDER" not in os.environ:
        parser.error("set PAGU_PROVIDER, to `none` for no model")
    cases = [json.loads(line) for line in options.questions.read_text().splitlines()][: options.first]
    held = cited = verified = tokens = longest = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for case in cases:
            outcome = research(options.pagu.resolve(), case["question"], folder)
            text = words(body(outcome["report"]))
            holds = any(words(answer) in text for answer in [case["answer"], *case.get("aliases", [])])
            # Any page has those two words somewhere.
            holds &= case["answer"] not in ("yes", "no") or text.startswith(words(case["answer"]))
            statuses = [citation["status"] for citation in outcome["verdict"]["citations"]]
            held, cited, verified = held + holds, cited + len(statuses), verified + statuses.count("verified")
            tokens += outcome["usage"]["input_tokens"]
            longest = max(longest, len(outcome["report"].split()))
            print("holds " if holds else "MISSES", case["question"], flush=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"\n{held} of {len(cases)} reports hold the answer; {verified} of {cited} citations are verified")
    print(f"the longest has {longest} words; a report takes {tokens // len(cases)} input tokens", end=" ")
    print(f"and {(used.ru_utime + used.ru_stime) / len(cases):.1f} s of CPU")


if __name__ == "__main__":
    main()
