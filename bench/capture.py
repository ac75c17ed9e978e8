"""What hooks keep, take back, mask and bring up: `capture.py --pagu BINARY STATEMENTS [--manual DIR]`.

STATEMENTS has the lines `keep|TEXT`, `skip|TEXT`, `change|EARLIER|LATER|QUESTION`, `both|EARLIER|LATER|QUESTION` and
`secret|TEXT|SECRET`. LATER answers the question of a `change`, and EARLIER that of a `both`. DIR is the `library`
folder of the Python 3.11 manual's sources, which `statements/prompts.txt` is about. Hooks search by words, unless
PAGU_MEMORY_PROFILE says otherwise.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any


class Vault:
    def __init__(self, binary: str, folder: Path, name: str) -> None:
        self.binary, self.folder = binary, folder
        home = {"PAGU_HOME": str(folder / name), "PAGU_PROVIDER": "none"}
        self.environment = {"PAGU_MEMORY_PROFILE": "speed", **os.environ, **home}

    def run(self, *words: str, given: object = None) -> str:
        command, text = [self.binary, *words], json.dumps(given)
        return subprocess.check_output(command, input=text, env=self.environment, cwd=self.folder, text=True)

    def hear(self, session: str, said: Iterable[str]) -> None:
        messages = [{"role": "user", "content": text} for text in said]
        self.run("hook", "capture", given={"session_id": session, "messages": messages})

    def statements(self) -> list[dict[str, Any]]:
        return [it for it in map(json.loads, self.run("memory", "export").splitlines()) if it["kind"] != "handoff"]

    def settle(self) -> None:
        if self.environment["PAGU_MEMORY_PROFILE"] != "speed":
            self.run("memory", "embed")

    def context(self, hook: str, given: object) -> str:
        return str(json.loads(self.run("hook", hook, given=given))["hookSpecificOutput"]["additionalContext"])

    def recall(self, prompt: str) -> list[str]:
        return [line for line in self.context("recall", {"prompt": prompt}).splitlines() if line.startswith("- [")]


def read(file: Path) -> dict[str, list[list[str]]]:
    rows = [line.split("|") for line in file.read_text().splitlines() if "|" in line]
    return defaultdict(list, {label: [row[1:] for row in rows if row[0] == label] for label, *_ in rows})


def report(name: str, results: dict[str, bool], shown: bool) -> None:
    print(f"{name}: {sum(results.values())} of {len(results)}")
    if shown:
        print("".join(f"    {text}\n" for text, passed in results.items() if not passed), end="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("statements", type=Path)
    parser.add_argument("--pagu", required=True, type=os.path.abspath)
    parser.add_argument("--manual", type=os.path.abspath)
    parser.add_argument("--failures", action="store_true", help="print what went wrong")
    options = parser.parse_args()
    rows, prompts = read(options.statements), read(Path(__file__).parent / "statements/prompts.txt")
    with tempfile.TemporaryDirectory() as scratch:
        names = ("said", "changed", "pasted", "manual")
        said, changed, pasted, manual = (Vault(options.pagu, Path(scratch), name) for name in names)

        def stored(text: str, memories: list[dict[str, Any]]) -> list[dict[str, Any]]:
            return [it for it in memories if it["content"].replace(" ", "") in text.replace("’", "'").replace(" ", "")]

        said.hear("a", (text for (text,) in rows["keep"] + rows["skip"]))
        kept = said.statements()
        report("kept", {text: bool(stored(text, kept)) for (text,) in rows["keep"]}, options.failures)
        report("left", {text: not stored(text, kept) for (text,) in rows["skip"]}, options.failures)

        pairs = rows["change"] + rows["both"]
        changed.hear("earlier", (pair[0] for pair in pairs))
        for number, pair in enumerate(pairs):
            changed.hear(f"later {number}", [pair[1]])
        changed.settle()
        kept, answers = changed.statements(), {question: changed.recall(question) for *_, question in pairs}

        def is_recalled(label: str, answer: int, among: int | None) -> dict[str, bool]:
            results = {}
            for row in rows[label]:
                lines = "".join(answers[row[2]][:among])
                shown = [text if stored(text, kept) else f"{text} (not kept)" for text in row[:2]]
                ids = [f"[{it['id']}]" for it in stored(row[answer], kept)]
                results[" / ".join([*shown, row[2], lines])] = any(it in lines for it in ids)
            return results

        report("the change of mind is recalled first", is_recalled("change", 1, 1), options.failures)
        old, new = is_recalled("change", 0, None), is_recalled("change", 1, None)
        report("the earlier one is not recalled alone", {it: new[it] or not old[it] for it in old}, options.failures)
        stands = {pair[0]: all("superseded_by" not in it for it in stored(pair[0], kept)) for pair in pairs}
        gone = {f"{a} / {b}": not stands[a] for a, b, _ in rows["change"] if stored(a, kept)}
        report("the earlier one, where it was kept, is outdated", gone, options.failures)
        report("a neighbour still stands", {f"{a} / {b}": stands[a] for a, b, _ in rows["both"]}, options.failures)
        report("a neighbour is still recalled first", is_recalled("both", 0, 1), options.failures)
        report("a neighbour is still recalled", is_recalled("both", 0, None), options.failures)

        # So that the changes are not simply the latest that was said.
        changed.hear("afterwards", (text for (text,) in rows["keep"]))
        briefing = changed.context("session-start", {})

        def is_told(text: str, prompt: str) -> bool:
            return any(it["content"] in briefing + "".join(answers[prompt]) for it in stored(text, kept))

        told = {f"{a} / {b}": (is_told(a, prompt), is_told(b, prompt)) for a, b, prompt in rows["change"]}
        report("with the briefing, the change is told", {it: told[it][1] for it in told}, options.failures)
        alone = {it: told[it][1] or not told[it][0] for it in told}
        report("with the briefing, the earlier one is not told alone", alone, options.failures)

        for number, (text, _) in enumerate(rows["secret"]):
            pasted.hear(str(number), [text])
        everything = pasted.run("memory", "export")
        report("masked", {text: secret not in everything for text, secret in rows["secret"]}, options.failures)

        # Many of the unseen prompts ask about Python, so the manual may answer them.
        vaults = [("statements", said, "unrelated"), ("statements", said, "unseen")]
        if options.manual:
            manual.run("memory", "collection", "add", options.manual)
            vaults.append(("manual", manual, "unrelated"))
        for name, vault, label in vaults:
            vault.settle()
            brought = {text: vault.recall(text) for (text,) in prompts[label]}
            silent = {f"{text} / {''.join(lines[:1])[:200]}": not lines for text, lines in brought.items()}
            report(f"silent beside the {name}, {label} prompts", silent, options.failures)
        if options.manual:
            helped = {text: any(f"/{page}" in it for it in manual.recall(text)) for text, page in prompts["related"]}
            report("the manual's right page", helped, options.failures)


if __name__ == "__main__":
    main()
