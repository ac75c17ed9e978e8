"""How well and how fast `pagu verify` judges claims, with no chat model.

run.py PAGU sets FILE...   labelled claims: JSON Lines of {claim, source, supported}, plain or gzipped
run.py PAGU twins          this folder's sentences and false twins, against the manuals that Debian packages
run.py PAGU report         a report of 100 of those sentences, checked, then checked again after one edit

`sets` needs numpy. It also refits the weights of crates/evidence/src/score.rs, and cross-validates them.
Set PAGU_CHECKER=none to measure the rules alone.
"""

import gzip
import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean
from typing import Any

MANUALS = Path("/usr/share/doc")
PLANTED = re.compile(r"\{\{(.*?)\|(.*?)\}\}")
FOLDS = 5
Row = dict[str, Any]


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Pagu:
    def __init__(self, program: str, folder: Path) -> None:
        self.program, self.home, self.folder = str(Path(program).resolve()), folder / "home", folder / "work"
        self.folder.mkdir()

    def __call__(self, *arguments: str, given: str = "") -> str:
        own = {"PAGU_HOME": str(self.home), "PAGU_PROVIDER": "none"}
        command, variables = [self.program, *arguments], os.environ | own
        return subprocess.check_output(command, input=given, text=True, env=variables, cwd=self.folder)

    def judge(self, rows: list[Row]) -> list[Row]:
        before = cpu_seconds()
        lines = self("verify", "--claims", "-", given="\n".join(map(json.dumps, rows))).split("\n")[:-1]
        print(f"{len(rows)} claims, {(cpu_seconds() - before) / len(rows) * 1000:.0f} ms of CPU each")
        return [row | json.loads(line) for row, line in zip(rows, lines, strict=True)]


def shares(rows: list[Row]) -> list[float]:
    """Balanced accuracy, and the shares of the supported and of the unsupported that are verified."""
    sides = [[row for row in rows if row["supported"] == side] for side in (True, False)]
    right = mean(mean((row["score"] >= 0.5) == row["supported"] for row in side) for side in sides)
    return [100 * right, *(100 * mean(row["status"] == "verified" for row in side) for side in sides)]


def show(name: str, figures: list[float]) -> None:
    print("{:36} accuracy {:.1f}, verified {:.1f}% of supported, {:.1f}% of unsupported".format(name, *figures))


def fit(rows: list[Row]) -> Any:
    """A logistic regression by Newton's method, on the claims that no rule settles."""
    import numpy as np

    rows = [row for row in rows if row["status"] != "misquoted"]
    signs, truth = np.array([row["signs"] for row in rows]), np.array([row["supported"] for row in rows])
    worth, weights = np.array([row["worth"] for row in rows]), np.zeros(signs.shape[1])
    ridge = np.diag([0.0] + [1.0] * (len(weights) - 1))
    for _ in range(20):
        chance = 1 / (1 + np.exp(-signs @ weights))
        slope = signs.T @ (worth * (chance - truth)) + ridge @ weights
        weights -= np.linalg.solve((signs.T * worth * chance * (1 - chance)) @ signs + ridge, slope)
    return weights


def sets(pagu: Pagu, paths: list[str]) -> None:
    judged = []
    for path in paths:
        data = Path(path).read_bytes()
        lines = (gzip.decompress(data) if path.endswith(".gz") else data).splitlines()
        rows = pagu.judge([json.loads(line) for line in lines])
        for row in rows:
            row["worth"] = 200 / sum(other["supported"] == row["supported"] for other in rows)
        show(Path(path).name, shares(rows))
        judged.append(rows)
    show("mean", [mean(column) for column in zip(*map(shares, judged), strict=True)])
    everything = [row for rows in judged for row in rows]
    print("refitted weights", fit(everything).round(2))
    random.Random(1).shuffle(everything)
    for fold in range(FOLDS):
        weights = fit([row for at, row in enumerate(everything) if at % FOLDS != fold])
        for row in everything[fold::FOLDS]:
            if row["status"] != "misquoted":
                row["score"] = 1 / (1 + 2.718281828 ** -float(weights @ row["signs"]))
    accuracies = [shares(rows)[0] for rows in judged]
    print("cross-validated accuracy", *(f"{it:.1f}" for it in accuracies), f"mean {mean(accuracies):.1f}")


def twins(name: str) -> list[tuple[str, str, str]]:
    """Each page with a true sentence and its false twin."""
    found, page = [], ""
    for line in Path(__file__).with_name(name).read_text().splitlines():
        if line.startswith("=== "):
            page = line[4:]
        else:
            found.append((page, PLANTED.sub(r"\1", line), PLANTED.sub(r"\2", line)))
    return found


def judge_twins(pagu: Pagu) -> None:
    for name in "twins.txt", "reworded.txt", "held-out.txt":
        texts = {page: pagu("read", str(MANUALS / page)) for page in {page for page, _, _ in twins(name)}}
        rows = [
            {"claim": claim, "source": texts[page], "supported": claim == true}
            for page, true, false in twins(name)
            for claim in (true, false)
        ]
        show(name, shares(pagu.judge(rows)))


def report(pagu: Pagu) -> None:
    text = ""
    for page, true, _ in twins("twins.txt")[::2]:
        (pagu.folder / Path(page).name).write_bytes((MANUALS / page).read_bytes())
        text += f"{true[:-1]} ([manual]({Path(page).name})).\n\n"
    for name, version in ("first check", text), ("after one edit", text.replace("1000 pages", "a thousand pages")):
        (pagu.folder / "report.md").write_text(version)
        began, before = time.monotonic(), cpu_seconds()
        summary = pagu("verify", "report.md", "--fetch").splitlines()[-1]
        print(f"{name}: {time.monotonic() - began:.1f} s, {cpu_seconds() - before:.1f} s of CPU. {summary}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        match sys.argv[1:]:
            case [program, "sets", *paths] if paths:
                sets(Pagu(program, Path(folder)), paths)
            case [program, "twins"]:
                judge_twins(Pagu(program, Path(folder)))
            case [program, "report"]:
                report(Pagu(program, Path(folder)))
            case _:
                sys.exit(__doc__)


if __name__ == "__main__":
    main()
