"""CPU time of one metered call, process start included, as the ledger grows.

Usage: meter.py PAGU_BINARY
"""

import json
import os
import resource
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

RUNS = 41
ROWS_A_DAY = 1_000


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        choice = {"delta": {"content": "Low tide."}, "finish_reason": "stop"}
        event = {"choices": [choice], "usage": {"prompt_tokens": 50, "completion_tokens": 3}}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def milliseconds(pagu: str, environment: dict[str, str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([pagu, "model", "test"], env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1e3 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def fill(home: str, days: int) -> None:
    with sqlite3.connect(f"{home}/home.db") as db:
        for back in range(days):
            day = str(date.today() - timedelta(days=back))
            rows = [(day, f"crab{crab}") for crab in range(ROWS_A_DAY)]
            db.executemany("INSERT OR IGNORE INTO ledger VALUES (?, ?, 'm', 'think', 1, 1, 0, 1, 0, 0, 0)", rows)
            db.execute("INSERT OR IGNORE INTO ledger_days VALUES (?, ?2, ?2, 0, ?2)", (day, ROWS_A_DAY))
    db.close()


def main(pagu: str) -> None:
    server = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    settings = {
        "PAGU_PROVIDER": "custom",
        "PAGU_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1",
        "PAGU_MODEL": "scripted",
        "PAGU_PRICE_INPUT": "1",
        "PAGU_PRICE_OUTPUT": "1",
    }
    with tempfile.TemporaryDirectory() as scratch:
        homes = {days: settings | {"PAGU_HOME": f"{scratch}/{days}"} for days in (0, 1_000)}
        for days, home in homes.items():
            milliseconds(pagu, home)
            fill(home["PAGU_HOME"], days)
        # Taking turns spreads the machine's changing load over both.
        turns = [[milliseconds(pagu, home) for home in homes.values()] for _ in range(RUNS)]
        for days, times in zip(homes, zip(*turns, strict=True), strict=True):
            print(f"{days * ROWS_A_DAY:>9,} rows: {statistics.median(times):.1f} ms")


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]))
