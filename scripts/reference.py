#!/usr/bin/env python3
"""Writes the generated pages of docs/reference: `reference.py PAGU [--check]`.

Commands, settings and routes come from the binary, and each setting's meaning from the comment on its field.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
GENERATED = "`python3 scripts/reference.py target/debug/pagu` writes this page."
TOKEN = "a-token-for-reading-the-routes"
# The files of crates/config/src/settings, in the page's order.
GROUPS = {
    "models": "Models and spending",
    "local": "Local models",
    "life": "A crab's life",
    "duty": "Work sessions and conduct",
    "rhythm": "Schedules and Claude Code",
    "agent": "Tasks and the gateway",
    "tools": "Tools",
    "sandbox": "The sandbox and the web",
    "undo": "Undo",
    "memory": "Memory",
    "server": "The server",
    "channels": "Chat apps",
    "cluster": "The cluster",
}
STRUCT = re.compile(r"^pub struct (\w+) \{\n(.*?)^\}", re.M | re.S)
FIELD = re.compile(r"((?:^ +(?:///|#\[).*\n)*)^ +pub (\w+): (.*),$", re.M)

Json = dict[str, Any]


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in [header, *rows]]
    lines = [f"| {line} |" for line in lines]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def fields(struct: str) -> Iterator[tuple[str, str, str]]:
    """The name, type and meaning of each."""
    for above, name, kind in FIELD.findall(struct):
        meaning = " ".join(re.findall(r"/// (.*)", above))
        if not meaning:
            sys.exit(f"The setting `{name}` has no meaning. Give its field a /// comment in crates/config/src/settings")
        yield name, kind, meaning


def shown(value: Any) -> str:
    if value in (None, [], {}):
        return ""
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    return f"`{('on' if value else 'off') if isinstance(value, bool) else value}`"


def settings_page(listed: list[Json]) -> str:
    defaults = {setting["key"]: setting["value"] for setting in listed}
    parts = [
        f"# Settings\n\n{GENERATED} Every setting is optional, and one with no\n"
        "default here is unset or empty. The guide shows [how to change one](../upkeep.md#change-a-setting)."
    ]
    for file, title in GROUPS.items():
        structs = dict(STRUCT.findall((ROOT / f"crates/config/src/settings/{file}.rs").read_text()))
        own = [field for name, struct in structs.items() if name.endswith("Settings") for field in fields(struct)]
        if unknown := [name for name, _, _ in own if name not in defaults]:
            sys.exit(f"The binary lacks the settings {unknown}. Build it again")
        rows = [[f"`{name}`", shown(defaults.pop(name)), meaning] for name, _, meaning in own]
        parts += [f"## {title}", table(["Setting", "Default", "Meaning"], rows)]
        for name, kind, _ in own:
            if inner := structs.get(kind.removeprefix("BTreeMap<String, ").removesuffix(">")):
                rows = [[f"`{key}`", meaning] for key, _, meaning in fields(inner)]
                parts.append(table([f"In `[{name}.NAME]`", "Meaning"], rows))
    if defaults:
        sys.exit(f"No field was found for the settings {sorted(defaults)}. Add their file to GROUPS, or build again")
    return "\n\n".join(parts) + "\n"


def arguments(operation: Json, schemas: Json) -> str:
    """The parameters of the query, and the fields of the body."""
    query = [it["name"] for it in operation.get("parameters", []) if it["in"] == "query"]
    parts = ["?" + "&".join(query)] if query else []
    content = operation.get("requestBody", {}).get("content", {})
    body = content.get("application/json", {}).get("schema", {})
    while "$ref" in body:
        body = schemas[body["$ref"].rpartition("/")[2]]
    names = [name + ("" if name in body.get("required", []) else "?") for name in body.get("properties", {})]
    parts += ["{" + ", ".join(names) + "}"] if names else []
    return " ".join([f"`{part}`" for part in parts] + (["a body"] if content and not names else []))


def routes_page(api: Json) -> str:
    crab = "/api/crabs/{id}"
    groups: dict[str, list[list[str]]] = {"The home": [], "One crab": []}
    for path, operations in sorted(api["paths"].items()):
        for method, operation in operations.items():
            meaning = " ".join(f"{operation.get('summary', '')} {operation.get('description', '')}".split())
            route = f"`{method.upper()} {path.replace(crab, '…')}`"
            row = [route, arguments(operation, api["components"]["schemas"]), meaning]
            groups["One crab" if path.startswith(crab) else "The home"].append(row)
    head = (
        f"# Routes\n\n{GENERATED} `GET /api/openapi.json` has the full shape\n"
        "of each request and answer. [Interfaces](interfaces.md#who-is-let-in) says who is let in. "
        f"`…` stands for `{crab}`,\nand `?` after a field makes it optional."
    )
    parts = [f"## {title}\n\n{table(['Route', 'Takes', 'Does'], rows)}" for title, rows in groups.items()]
    return "\n\n".join([head, *parts]) + "\n"


def served_description(pagu: Path, variables: dict[str, str]) -> Json:
    variables = variables | {"PAGU_PROVIDER": "none", "PAGU_EMBEDDER": "none", "PAGU_TOKEN": TOKEN}
    command = [str(pagu), "serve", "--port", "0"]
    server = subprocess.Popen(
        command, env=variables, cwd=variables["HOME"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    try:
        said = ""
        for line in server.stdout or []:
            said += line
            if address := re.search(r"http://127\.0\.0\.1:\d+", line):
                request = urllib.request.Request(f"{address[0]}/api/openapi.json")
                request.add_header("Authorization", f"Bearer {TOKEN}")
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
                    return json.load(answer)
        sys.exit(f"pagu did not serve:\n{said}")
    finally:
        server.terminate()
        server.communicate()


def pages(pagu: Path) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        # Nothing is inherited, so that no setting of the caller's passes for a default.
        variables = {"HOME": folder, "PAGU_HOME": f"{folder}/home"}

        def output(*words: str) -> str:
            return subprocess.check_output([pagu, *words], env=variables, cwd=folder, text=True)

        return {
            "commands.md": output("manual"),
            "settings.md": settings_page(json.loads(output("config", "list", "--json"))),
            "routes.md": routes_page(served_description(pagu, variables)),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pagu", type=Path, help="a build with the default features")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is out of date")
    options = parser.parse_args()
    stale = []
    for name, text in pages(options.pagu.resolve()).items():
        page = ROOT / "docs/reference" / name
        if not options.check:
            page.write_text(text)
        elif not page.exists() or page.read_text() != text:
            stale.append(name)
    if stale:
        sys.exit(f"Out of date in docs/reference: {', '.join(stale)}. Run scripts/reference.py {options.pagu}")


if __name__ == "__main__":
    main()
