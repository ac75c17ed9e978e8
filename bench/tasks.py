"""Gives a model the small tasks of tasks.toml through `pagu run` and judges each by its effects.

    python bench/tasks.py [--pagu target/release/pagu] [--tasks FILE] [NAME...]

The model is SmolLM2-360M in pagu's own process, unless PAGU_PROVIDER and PAGU_MODEL name another. The web tools reach
only the pages that this script serves.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlparse

Json = dict[str, Any]
FLAGS = re.IGNORECASE | re.DOTALL


def serve(pages: dict[str, list[str]]) -> str:
    """Serves the pages and a SearXNG search over them, and returns the host and port."""

    class Site(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            url = urlparse(self.path)
            if url.path == "/search":
                words = re.findall(r"\w{4,}", parse_qs(url.query).get("q", [""])[0].lower())
                results = [
                    {"url": f"http://{self.headers['Host']}{path}", "title": title, "content": text}
                    for path, (title, text) in pages.items()
                    if any(word in f"{title} {text}".lower() for word in words)
                ]
                self.answer("application/json", json.dumps({"results": results}))
            elif url.path in pages:
                title, text = pages[url.path]
                self.answer("text/html", f"<html><title>{title}</title><body><p>{text}</p></body></html>")
            else:
                self.send_error(404)

        def answer(self, kind: str, body: str) -> None:
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Site)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"127.0.0.1:{server.server_port}"


def faults(task: Json, folder: Path, outcome: Json) -> list[str]:
    files = [path for path in folder.rglob("*") if path.is_file()]
    found = {str(path.relative_to(folder)): path.read_text(errors="replace") for path in files}
    kept = {name: re.escape(text.strip()) for name, text in task.get("files", {}).items()}
    wanted = {name: text for name, text in (kept | task.get("after", {})).items() if name not in task.get("gone", [])}
    problems = [f"{name} is missing" for name in wanted if name not in found]
    problems += [f"{name} is not a folder" for name in task.get("folders", []) if not (folder / name).is_dir()]
    for name, text in found.items():
        if name not in wanted:
            problems.append(f"{name} should not be there")
        elif not re.fullmatch(wanted[name], text.strip(), FLAGS):
            problems.append(f"{name} holds {text[:80]!r}")
    if outcome["status"] != "done":
        problems.append(f"it ended as {outcome['status']}: {outcome['result']}")
    elif not re.search(task.get("answer", ""), outcome["result"], FLAGS):
        problems.append(f"it answered {outcome['result'][:160]!r}")
    return problems


def attempt(pagu: Path, task: Json, site: str, environment: dict[str, str]) -> tuple[list[str], str]:
    """What went wrong, and the run's own account of its steps."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, text in task.get("files", {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        command = [str(pagu), "run", task["task"].replace("{site}", f"http://{site}"), "--json", "--max-rounds", "6"]
        ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        if not ran.stdout:
            raise SystemExit(f"pagu gave no result:\n{ran.stderr}")
        return faults(task, folder, json.loads(ran.stdout)), f"{ran.stderr}{ran.stdout}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="run only these tasks")
    parser.add_argument("--pagu", type=Path, default=Path("target/release/pagu"))
    parser.add_argument("--tasks", type=Path, default=Path(__file__).with_suffix(".toml"))
    parser.add_argument("--verbose", action="store_true", help="show the steps of each task that fails")
    parser.add_argument("--least", type=int, default=0, help="fail unless this many tasks are finished")
    options = parser.parse_args()
    suite = tomllib.loads(options.tasks.read_text())
    names, site, passed = options.names or list(suite["tasks"]), serve(suite["pages"]), 0
    with tempfile.TemporaryDirectory() as home:
        model = {"PAGU_PROVIDER": "local", "PAGU_MODEL": "HuggingFaceTB/SmolLM2-360M-Instruct"}
        own = {"PAGU_HOME": home, "PAGU_EMBEDDER": "none", "PAGU_CHECKER": "none"}
        own |= {"PAGU_ALLOW_HOSTS": site, "PAGU_SEARCH_URL": f"http://{site}"}
        environment = ({} if "PAGU_PROVIDER" in os.environ else model) | dict(os.environ) | own
        for name in names:
            problems, steps = attempt(options.pagu.resolve(), suite["tasks"][name], site, environment)
            passed += not problems
            print(f"FAIL {name}: {'; '.join(problems)}" if problems else f"ok   {name}", flush=True)
            if problems and options.verbose:
                print(steps, flush=True)
    print(f"{passed} of {len(names)} finished ({passed / len(names):.0%})")
    raise SystemExit(passed < options.least)


if __name__ == "__main__":
    main()
