"""A scratch user with the installed wheel, and a scripted model on loopback."""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

PAGE = b"<html><title>Tides</title><body><p>The harbour of Oslo has two high tides in a day.</p></body></html>"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        reply = self.server.script.pop(0) if self.server.script else "Noted."
        if isinstance(reply, int):
            return self.send(reply, "application/json", b'{"error": {"message": "the key is wrong"}}')
        if isinstance(reply, str):
            deltas = [{"content": reply[:3]}, {"content": reply[3:]}]
        else:
            function = {"name": reply[0], "arguments": json.dumps(reply[1])}
            deltas = [{"tool_calls": [{"index": 0, "id": f"call_{len(self.server.requests)}", "function": function}]}]
        chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
        chunks += [{"choices": [{"delta": {}, "finish_reason": "stop"}]}]
        chunks += [{"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}]
        stream = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
        self.send(200, "text/event-stream", stream.encode())

    def do_GET(self):
        if self.path.startswith("/search"):
            hit = {"title": "Tides", "url": f"{self.server.url}/tides", "content": "High tides in Oslo"}
            return self.send(200, "application/json", json.dumps({"results": [hit]}).encode())
        self.send(*((200, "text/html", PAGE) if self.path == "/tides" else (404, "text/plain", b"")))

    def send(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    """Its script holds texts, (tool, arguments) and HTTP statuses."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.script, self.requests = f"http://127.0.0.1:{self.server_port}", [], []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def told(self, number):
        """The last message of a request."""
        return self.requests[number]["messages"][-1]["content"]


def eventually(look):
    deadline = time.monotonic() + float(os.environ.get("PAGU_TEST_PATIENCE", 300))
    while not look():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    server = Model()
    for name in ("user", "project"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "project")
    for name in [name for name in os.environ if name.startswith("PAGU_") and name != "PAGU_TEST_PATIENCE"]:
        monkeypatch.delenv(name)
    variables = {"HOME": tmp_path / "home", "PROVIDER": "custom", "BASE_URL": f"{server.url}/v1", "MODEL": "scripted"}
    variables |= {"EMBEDDER": "none", "CHECKER": "none", "PACE": "off", "SEARCH_URL": server.url}
    for name, value in (variables | {"ALLOW_HOSTS": server.url.removeprefix("http://")}).items():
        monkeypatch.setenv(f"PAGU_{name}", str(value))
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    yield server
    server.shutdown()
