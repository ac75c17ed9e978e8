"""Lives a short life with this version of pagu, and freezes the home for every later version's tests to open.

Run it for each release: python3 scripts/freeze.py target/debug/pagu
It writes a backup, and what this version says of the home, to crates/pagu/tests/frozen/.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "bench"))
from mock import Json, Mock, call, say  # noqa: E402

FROZEN = ROOT / "crates/pagu/tests/frozen"
# The one path that the home holds.
SCRATCH = Path("/tmp/pagu-frozen")
# Each answer is JSON, and holds nothing that depends on the day or the folder in which it is asked.
QUESTIONS = [
    "logs coral -n 1000 --json",
    "crabs --json",
    "crabs --retired --json",
    "memory export",
    "memory export --crab coral",
    "cron list --crab coral --json",
    "cron history --crab coral --json",
    "workflow list --crab coral --json",
    "session list --crab coral --json",
    "webhook list --crab coral --json",
    "approval list --crab coral --json",
    "undo --list --crab coral --json",
    "runs list --json",
    "cost --days 36500 --json",
    "config get reflect_at --crab coral",
]
# Nothing in the home may expire, however late it is opened.
CONFIG = """# Only when asked
pace = "off"
heartbeat = "off"
ask_tools = ["execute"]
approval_timeout = "36500d"
keep_prompts = "off"
keep_tool_output = "off"
keep_pages = "off"
keep_undo = "off"
"""
WORKFLOW = {"name": "sum", "steps": [{"tool": "math", "args": {"expression": "6 * 7"}}]}
PAGE = b"""<title>Limpets</title><article><h1>Limpets</h1>
<p>The survey counted 1,248 limpets on the north shore. Most of them came home before the tide fell.</p></article>"""


class Site(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200 if self.path == "/limpets" else 404)
        self.send_header("content-type", "text/html")
        self.end_headers()
        self.wfile.write(PAGE)

    def log_message(self, format: str, *args: object) -> None:
        pass


def write(path: str, content: str) -> Json:
    return call("write_file", {"path": path, "content": content})


def freeze(binary: Path) -> None:
    home, crab, site = SCRATCH / "home", SCRATCH / "home/crabs/coral", HTTPServer(("127.0.0.1", 0), Site)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    host, replies, is_stuck = f"127.0.0.1:{site.server_port}", list[Json](), threading.Event()

    def answer(request: Json) -> Json:
        if replies:
            return replies.pop(0)
        is_stuck.set()
        time.sleep(3600)
        return say("Too late.")

    settings = {"PATH": os.defpath, "HOME": str(SCRATCH), "PAGU_HOME": str(home), "TZ": "UTC"}
    settings |= Mock(answer).settings() | {"PAGU_ALLOW_HOSTS": host, "PAGU_PRICE_INPUT": "3", "PAGU_PRICE_OUTPUT": "15"}
    (SCRATCH / "project").mkdir()

    def pagu(*words: str, given: str = "") -> str:
        return subprocess.check_output([binary, *words], text=True, env=settings, cwd=SCRATCH / "project", input=given)

    def talk(message: str, *script: Json) -> None:
        replies.extend(script)
        pagu("say", "coral", message, "--wait")

    pagu("hatch", "Kelp")
    pagu("retire", "kelp")
    pagu("hatch", "Coral", "--about", "tides", "--genome", "5a" * 32)
    (home / "config.toml").write_text(CONFIG)
    (crab / "OPERATOR.md").write_text("Give times in UTC.\n")
    pagu("config", "set", "reflect_at", "700", "--crab", "coral")
    pagu("heartbeat", "add", "Is the tide table current?")
    pagu("memory", "add", "The bucket is in the shed")
    pagu("memory", "forget", json.loads(pagu("memory", "add", "The gate code is wrong", "--json"))["id"])
    pagu("memory", "core", "set", "harbour", "Dover", "--crab", "coral")
    pagu("workflow", "add", "-", given=json.dumps(WORKFLOW))
    pagu("cron", "add", "0 6 29 2 *", "--workflow", "sum", "--name", "leap")
    pagu("cron", "run", "leap")
    pagu("cron", "pause", "leap")
    pagu("session", "open", "Compare the tables")
    pagu("session", "close", "--lesson", "Check the datum first")
    pagu("webhook", "add", "door", "--prompt", "Say who is there")
    replies.extend([write("tide.txt", "Slack water is at noon.\n"), say("It is in tide.txt.")])
    pagu("run", "Write down the tide")
    pagu("hatch", "Pearl")
    with subprocess.Popen([binary, "serve", "--port", "0"], env=settings, stdout=subprocess.DEVNULL) as server:
        while not json.loads(pagu("status", "--json"))["running"] and server.poll() is None:
            time.sleep(0.1)
        try:
            url = f"http://{host}/limpets"
            report = (
                f"The survey counted 1,248 limpets on the north shore ([survey]({url})).\n\n"
                f"The survey counted 900 limpets on the north shore ([survey]({url})).\n"
            )
            talk("Report on limpets.", call("web_fetch", {"url": url}), write("limpets.md", report), say("Done."))
            talk("When is low water?", write("notes/tide.md", "Low water is at six.\n"), say("It is in my notes."))
            talk("Look again.", write("notes/tide.md", "Low water is at seven.\n"), say("I have mended it."))
            talk("Count the whelks.", call("execute", {"command": "echo 41 > whelks.txt"}), say("I have asked."))
            # Pearl is killed in the middle of a cycle.
            replies.append(write("begun.md", "Half way.\n"))
            pagu("say", "pearl", "Begin the chart.")
            if not is_stuck.wait(60):
                sys.exit("Pearl never asked the model again")
        finally:
            server.kill()
    pagu("say", "coral", "And tomorrow?")
    (home / "token").unlink()

    version = pagu("--version").split()[1]
    answers = {asked: [json.loads(line) for line in pagu(*asked.split()).splitlines()] for asked in QUESTIONS}
    FROZEN.mkdir(exist_ok=True)
    (FROZEN / f"{version}.json").write_text(json.dumps(answers) + "\n")
    (FROZEN / f"{version}.tar.gz").unlink(missing_ok=True)
    print(pagu("backup", str(FROZEN / f"{version}.tar.gz"), "--with-keys"), end="")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    SCRATCH.mkdir(mode=0o700)
    try:
        freeze(Path(sys.argv[1]).resolve())
    finally:
        shutil.rmtree(SCRATCH)
