"""The commands of docs/start.md, typed into one shell as a new user would, with a web of one page on loopback."""

import json
import os
import re
import signal
import subprocess
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGU = Path(os.environ.get("PAGU_TEST_BINARY", ROOT / "target/debug/pagu")).resolve()
FACT = "The default page size of an SQLite database is 4096 bytes."
NEXT_BLOCK = "== the next block =="


class Web(BaseHTTPRequestHandler):
    def do_GET(self):
        hit = {"url": f"http://{self.headers['Host']}/pages", "title": "Pages in SQLite", "content": FACT}
        kind, body = {
            "/search": ("application/json", json.dumps({"results": [hit]})),
            "/pages": ("text/html", f"<title>Pages in SQLite</title><h1>Pages in SQLite</h1><p>{FACT}</p>"),
        }.get(self.path.partition("?")[0], ("text/plain", ""))
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def user(tmp_path):
    """The variables of a user who has installed pagu. Nothing is downloaded, and nothing leaves the machine."""
    web = ThreadingHTTPServer(("127.0.0.1", 0), Web)
    threading.Thread(target=web.serve_forever, daemon=True).start()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/pagu").symlink_to(PAGU)
    (tmp_path / ".pagu").mkdir(mode=0o700)
    # The page unsets the variable in its last step, and pagu would then look for a model.
    (tmp_path / ".pagu/config.toml").write_text('provider = "none"\n')
    yield {
        "HOME": str(tmp_path),
        "PATH": f"{tmp_path}/bin:/usr/bin:/bin",
        "PAGU_HOME": str(tmp_path / ".pagu"),
        "PAGU_PORT": "0",
        "PAGU_EMBEDDER": "none",
        "PAGU_CHECKER": "none",
        "PAGU_SEARCH_URL": f"http://127.0.0.1:{web.server_port}",
        "PAGU_ALLOW_HOSTS": f"127.0.0.1:{web.server_port}",
    }
    web.shutdown()
    web.server_close()


def steps():
    """Each block of commands, with the lines that the page says it prints."""
    found = []
    for language, text in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (ROOT / "docs/start.md").read_text()):
        assert language in ("sh", "text")
        if language == "sh":
            found.append((text, []))
        else:
            found[-1][1].extend(text.splitlines())
    return found


def link_to_the_room(shell, log):
    deadline = time.monotonic() + 120
    while not (link := re.search(r"http://127\.0\.0\.1:\d+/\?token=\S+", log.read_text())):
        assert shell.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)
    return link[0]


def test_the_walkthrough_ends_in_checked_reports_and_a_room(user, tmp_path):
    (install, _), *rest = steps()
    # The binary under test stands in for this one step.
    package = re.fullmatch(r"cargo install --locked --path (\S+)\n", install)[1]
    assert 'name = "pagu"' in (ROOT / package / "Cargo.toml").read_text()

    log = tmp_path / "log"
    script = f"echo '{NEXT_BLOCK}'\n".join(commands for commands, _ in rest)
    with log.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=tmp_path,
            env=user,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
        with browser.open(link_to_the_room(shell, log), timeout=60) as room:
            assert room.headers.get_content_type() == "text/html"
        os.killpg(shell.pid, signal.SIGINT)
        shell.wait(timeout=60)
    finally:
        if shell.poll() is None:
            os.killpg(shell.pid, signal.SIGKILL)

    for (commands, promised), printed in zip(rest, log.read_text().split(NEXT_BLOCK), strict=True):
        for line in promised:
            assert any(real.startswith(line) for real in printed.splitlines()), f"{commands}printed:\n{printed}"
    folder = tmp_path / "first-report"
    assert "62 euros a metre" in (folder / "storage.html").read_text()
    assert FACT in (folder / "sqlite.html").read_text()
    subprocess.run([PAGU, "verify", "sqlite.md", "--strict"], cwd=folder, env=user, check=True)
    assert len(list((tmp_path / ".pagu/crabs").glob("*/crab.toml"))) == 1
