#!/usr/bin/env python3
"""Cross-validates the ranking's weights: `bench/folds.py DATA... --work FOLDER [--draws N]`.

DATA is as for `recall.py`. It builds, in FOLDER, a copy of pagu whose weights are scaled by environment variables, and
draws settings with each weight between half and twice its value. The shipped setting is not among them. A fold is one
conversation in three and every third question of the other sets, and is scored with the setting that is best on the
other two.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import mean

from recall import Rows, label_of, prepare, recalled, sets

WEIGHTS = {
    "rank.rs": ["MEANING", "LENT_BY_A_QUESTION", "HEADING", "SESSION", "AUTHOR", "DATE", "EXCHANGE.0", "RERANKER.0"],
    "steps.rs": ["FOLLOWED", "SHARES_A_NAME", "IS_NAMED", "HOLDS_THE_REST", "FADES_OVER", "OPEN_ENOUGH"],
}
SCALE = "{{ static S: std::sync::LazyLock<f32> = std::sync::LazyLock::new(|| {read}); *S }}"
READ = 'std::env::var("SCALE_{name}").map_or(1.0, |it| it.parse().unwrap())'
FOLDS = 3
# The reranker is too slow to run on every draw, so it is only scored.
CHOSEN_ON = ("speed", "balanced")

Setting = dict[str, str]
Shares = dict[tuple[str, str], list[float]]


def build(work: Path) -> str:
    root, copy = Path(__file__).resolve().parent.parent, work / "source"
    for name in subprocess.check_output(["git", "ls-files"], cwd=root, text=True).splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(root / name, copy / name)
    for name, weights in WEIGHTS.items():
        file = copy / "crates/memory/src/search" / name
        text = file.read_text()
        for weight in weights:
            scale = SCALE.format(read=READ.format(name=weight))
            text, uses = re.subn(rf"(?<!const )\b{re.escape(weight)}\b", f"({weight} * {scale})", text)
            if not uses:
                raise SystemExit(f"{name} no longer uses {weight}")
        file.write_text(text)
    subprocess.check_call(["cargo", "build", "--target-dir", str(work / "target")], cwd=copy)
    return str(work / "target/debug/pagu")


def draw(dice: random.Random) -> Setting:
    return {f"SCALE_{weight}": str(2 ** dice.uniform(-1, 1)) for weights in WEIGHTS.values() for weight in weights}


def split(named: dict[str, tuple[Rows, Rows]]) -> list[dict[str, Rows]]:
    conversations = [name for name in named if name.startswith("conv")]
    return [
        {name: named[name][1] for name in conversations[fold::FOLDS]}
        | {name: questions[fold::FOLDS] for name, (_, questions) in named.items() if name not in conversations}
        for fold in range(FOLDS)
    ]


def pooled(parts: list[Shares]) -> Shares:
    shares: Shares = defaultdict(list)
    for part in parts:
        for key, each in part.items():
            shares[key] += each
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--work", type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--draws", type=int, default=40)
    options = parser.parse_args()
    named = {name: pair for folder in options.data for name, pair in sets(folder).items()}
    pagu, folds, dice = build(options.work), split(named), random.Random(0)
    for name, (memories, _) in named.items():
        prepare(pagu, options.work / name, memories, embeds=True)

    def score(setting: Setting, fold: dict[str, Rows], profiles: tuple[str, ...]) -> Shares:
        os.environ.update(setting)
        shares: Shares = defaultdict(list)
        for name, questions in fold.items():
            label, top = label_of(name)
            for profile in profiles:
                for question, found in recalled(pagu, options.work / name, questions, top, profile):
                    shares[label, profile].append(mean(wanted in found for wanted in question["relevant"]))
        return shares

    settings = [draw(dice) for _ in range(options.draws)]
    scores = [[score(setting, fold, CHOSEN_ON) for fold in folds] for setting in settings]
    held_out = []
    for held, fold in enumerate(folds):
        elsewhere = [mean(map(mean, pooled(each[:held] + each[held + 1 :]).values())) for each in scores]
        best = elsewhere.index(max(elsewhere))
        held_out += [scores[best][held], score(settings[best], fold, ("deep",))]
    for key, each in sorted(pooled(held_out).items()):
        drawn = [100 * mean(pooled(parts)[key]) for parts in scores if key[1] in CHOSEN_ON]
        spread = f"; the draws gave {min(drawn):.1f} to {max(drawn):.1f}" if drawn else ""
        print(f"{key[0]:26} {key[1]:9} {100 * mean(each):5.1f}  ({len(each)} questions{spread})")


if __name__ == "__main__":
    main()
