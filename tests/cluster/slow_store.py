"""A store that takes one write a second to a key, as Cloudflare R2 does, passes the probe.

usage: python3 tests/cluster/slow_store.py target/debug/pagu
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

EMPTY_LIST = b"<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"
tags: dict[str, str] = {}
written: dict[str, float] = {}
refusals: list[str] = []


class Store(BaseHTTPRequestHandler):
    def answer(self, status: int, body: bytes = b"") -> None:
        self.send_response(status)
        self.send_header("etag", tags.get(self.path, '"none"'))
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def is_too_soon(self) -> bool:
        self.rfile.read(int(self.headers.get("content-length", 0)))
        if time.monotonic() < written.get(self.path, -1) + 1:
            refusals.append(self.path)
            self.answer(429)
            return True
        written[self.path] = time.monotonic()
        return False

    def do_PUT(self) -> None:
        if self.is_too_soon():
            return
        if self.headers.get("if-match") != tags.get(self.path):
            return self.answer(412)
        tags[self.path] = f'"{time.monotonic_ns()}"'
        self.answer(200)

    def do_DELETE(self) -> None:
        if not self.is_too_soon():
            del tags[self.path]
            self.answer(204)

    def do_GET(self) -> None:
        self.answer(200, EMPTY_LIST) if "list-type" in self.path else self.answer(404)

    def log_message(self, format: str, *args: object) -> None:
        pass


server = HTTPServer(("127.0.0.1", 0), Store)
threading.Thread(target=server.serve_forever, daemon=True).start()
with tempfile.TemporaryDirectory() as home:
    settings = {"PATH": os.defpath, "PAGU_HOME": home, "PAGU_PROVIDER": "none", "PAGU_CLUSTER_STORE": "s3://pagu"}
    settings |= {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key"}
    settings |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}"}
    listed = subprocess.check_output([sys.argv[1], "cluster", "list", "--json"], env=settings, text=True)
assert listed.strip() == "[]" and refusals and not tags, (listed, refusals, tags)
