#!/usr/bin/env python3
"""What rereading a library's sources costs, at several sizes.

    bench/rereading.py [--pagu target/release/pagu] [SOURCES...]

Each report cites 50 pages of about 3 kB, which 100 loopback hosts serve. Two rounds are measured: in one no page has
changed, and in the other a tenth have a new banner.
"""

import argparse
import hashlib
import os
import resource
import sqlite3
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HOSTS, CITED = 100, 50
FILLER = "<p>Visitors should call ahead on the radio, and the village has a bakery and two inns by the quay.</p>" * 28
asked: dict[str, list[float]] = defaultdict(list)
edition = [0]


def fact(number: int) -> str:
    return f"Harbour {number} has room for {number % 97 + 3} visiting yachts"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if not self.path[1:].isdigit():
            return self.send_error(404)
        number = int(self.path[1:])
        asked[self.headers["Host"]].append(time.monotonic())
        banner = f"Offer {edition[0] if number % 10 == 0 else 0}"
        body = f"<title>Harbour</title><article><p>{banner}</p><p>{fact(number)}.</p>{FILLER}</article>".encode()
        tag = f'"{hashlib.sha256(body).hexdigest()[:16]}"'
        is_known = self.headers["If-None-Match"] == tag
        self.send_response(304 if is_known else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"" if is_known else body)

    def log_message(self, *_: object) -> None:
        pass


def measure(pagu: Path, sources: int, hosts: list[str], home: Path) -> None:
    settings = {"HOME": str(home), "PROVIDER": "none", "EMBEDDER": "none", "CHECKER": "none"}
    settings |= {"ALLOW_HOSTS": ",".join(hosts), "SEARCH_URL": f"http://{hosts[0]}"}
    environment = os.environ | {f"PAGU_{name}": value for name, value in settings.items()}

    def run(*arguments: str) -> str:
        return subprocess.run([pagu, *arguments], env=environment, check=True, capture_output=True, text=True).stdout

    def stored() -> float:
        with sqlite3.connect(home / "crabs/coral/state.db") as db:
            pages, free, size = (
                db.execute(f"PRAGMA {it}").fetchone()[0] for it in ["page_count", "freelist_count", "page_size"]
            )
        return float((pages - free) * size / 1e6)

    run("hatch", "Coral")
    for first in range(0, sources, CITED):
        claims = (f"{fact(it)} [[1]](http://{hosts[it % HOSTS]}/{it}).\n" for it in range(first, first + CITED))
        (home / f"crabs/coral/box/{first}.md").write_text(f"# Harbours from {first}\n\n" + "\n".join(claims))
        assert f"{CITED} of {CITED} claims verified" in run("project", "keep", f"{first}.md")
    run("project", "recheck")
    for name in ["unchanged", "a tenth changed"]:
        edition[0] += name != "unchanged"
        asked.clear()
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert "No cited passage" in run("project", "recheck")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert sum(map(len, asked.values())) == sources
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        busiest = max(sum(start <= it < start + 10 for it in times) for times in asked.values() for start in times)
        print(f"{sources:6} sources, {name:15}: {cpu:5.1f} s of CPU, {stored():5.1f} MB,", end=" ")
        print(f"at most {busiest} requests to one host in 10 s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", nargs="*", type=int, default=[1_000, 3_000, 10_000])
    parser.add_argument("--pagu", type=Path, default=Path("target/release/pagu"))
    options = parser.parse_args()
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(HOSTS)]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=[60], daemon=True).start()
    for sources in options.sources:
        with tempfile.TemporaryDirectory() as home:
            measure(options.pagu.resolve(), sources, [f"127.0.0.1:{it.server_port}" for it in servers], Path(home))


if __name__ == "__main__":
    main()
