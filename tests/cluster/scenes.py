"""A cluster as its users meet it, on a real Temporal server and a real object store.

Run it as `python3 tests/cluster/scenes.py PAGU [PART_OF_A_NAME...]`.
"""

import base64
import hashlib
import hmac
import json
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
from failover import TOKEN, Api, Cluster, throwaway_cluster
from mock import Json, Mock, call, say


def answer(request: Json) -> Json:
    last = request["messages"][-1]
    if last["role"] == "user" and "run `" in str(last["content"]):
        return call("execute", {"command": str(last["content"]).rsplit("run `", 1)[1].split("`")[0]})
    return say("Low tide.")


class Taker(BaseHTTPRequestHandler):
    """Takes whatever is posted or put, as a webhook's receiver does, or a store without conditional writes."""

    bodies: list[bytes] = []

    def take(self) -> None:
        self.bodies.append(self.rfile.read(int(self.headers.get("content-length", 0))))
        self.send_response(200)
        self.send_header("etag", '"1"')
        self.send_header("content-length", "0")
        self.end_headers()

    do_POST = do_PUT = do_DELETE = take

    def log_message(self, *_: object) -> None:
        pass


class RacyStore(Taker):
    """Looks at a write's condition and writes a moment later, so that writers who come together all win."""

    objects: dict[str, bytes] = {}

    def tag(self) -> str | None:
        return f'"{hashlib.sha256(self.objects[self.path]).hexdigest()}"' if self.path in self.objects else None

    def reply(self, status: int, body: bytes = b"") -> None:
        self.send_response(status)
        self.send_header("etag", self.tag() or '""')
        self.send_header("last-modified", self.date_time_string())
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.reply(200 if self.tag() else 404, self.objects.get(self.path, b""))

    def do_PUT(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.headers["if-match"] != self.tag():
            return self.reply(412)
        time.sleep(1)
        self.objects[self.path] = body
        self.reply(200)


def serve(handler: type[Taker]) -> str:
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


class Scenes:
    def __init__(self, cluster: Cluster, model: Mock) -> None:
        self.cluster, self.model, self.home = cluster, model, Path(cluster.environment["PAGU_HOME"])
        # So that copies are dropped and fetched again all the time.
        cluster.environment["PAGU_WARM_CRABS"] = "1"
        cluster.start_worker("worker")
        self.api = Api(cluster.start_front())
        self.taker = serve(Taker)

    def hatch(self, name: str) -> str:
        return f"/api/crabs/{self.api.json('/api/crabs', {'name': name})['id']}"

    def texts(self, crab: str, kind: str) -> list[str]:
        return [event.get("text", "") for event in self.api.events(crab) if event["type"] == kind]

    def talk(self, crab: str, text: str) -> None:
        cycles = len(self.texts(crab, "cycle_end"))
        self.api.json(f"/api/crabs/{crab}/messages", {"text": text})
        self.cluster.until(f"{crab} to answer", lambda: len(self.texts(crab, "cycle_end")) > cycles)

    def workflows(self, status: str) -> str:
        command = ["temporal", "workflow", "list", "--address", f"127.0.0.1:{self.cluster.ports['temporal']}"]
        command += ["--query", f"ExecutionStatus = '{status}'"]
        return subprocess.check_output(command, env=self.cluster.environment, text=True)

    def succeeds(self, *arguments: str) -> str:
        done = self.cluster.run(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def fails(self, words: str, *arguments: str, **variables: str) -> None:
        done = self.cluster.run(*arguments, **variables)
        assert done.returncode == 1 and words in done.stderr and "has joined" not in done.stderr, done.stderr

    def refuses(self, status: int, words: str, method: str, path: str, body: Json | None = None) -> None:
        answered = self.api.ask(method, path, body)
        assert answered[0] == status and words in json.loads(answered[1])["error"], answered

    def scene_wrong_settings_are_named(self) -> None:
        self.fails("`cluster_store`", "worker", PAGU_CLUSTER_STORE="bucket")
        self.fails("key is missing", "worker", AWS_ACCESS_KEY_ID="")
        self.fails("refuses the key", "worker", AWS_SECRET_ACCESS_KEY="wrong")
        self.fails("conditional writes", "worker", AWS_ENDPOINT_URL=self.taker)
        self.fails("conditional writes", "worker", AWS_ENDPOINT_URL=serve(RacyStore))
        self.fails("http://HOST:PORT", "worker", PAGU_TEMPORAL_URL="localhost:1")
        self.fails("elsewhere", "worker", PAGU_TEMPORAL_NAMESPACE="elsewhere")
        self.fails("between 2s and 2m", "worker", PAGU_CLUSTER_LEASE="0s")

    def scene_the_front_has_the_routes_of_one_machine(self) -> None:
        crab = self.hatch("Émile Two")
        crab, name = "/api/crabs/%C3%A9mile-two", crab.rsplit("/", 1)[1]
        assert name == "émile-two" and name in [listed["id"] for listed in self.api.json("/api/crabs")]
        self.refuses(409, "already", "POST", "/api/crabs", {"name": "émile two"})
        self.refuses(404, "no crab", "POST", "/api/crabs/nobody/messages", {"text": "Hello"})
        self.refuses(404, "no crab", "POST", "/api/crabs/nobody/pause", {"on": True})
        self.refuses(400, "empty", "POST", f"{crab}/messages", {"text": " "})
        self.refuses(400, "JSON", "POST", f"{crab}/pause", {"on": "maybe"})
        assert self.api.ask("POST", f"{crab}/pause", {"on": True}, authorization="Bearer wrong")[0] == 401

        self.api.json(f"{crab}/pause", {"on": True})
        assert self.api.json(crab)["paused"]
        for _ in range(2):
            self.api.json(f"{crab}/messages", {"text": "The code is 4417", "key": "once"})
        large = random.Random(1).randbytes(9 << 20)
        status, given = self.api.ask("POST", f"{crab}/files?name=shells.bin", large)
        assert status < 300 and self.api.ask("GET", f"{crab}/files/{json.loads(given)['path']}")[1] == large
        self.api.json(f"{crab}/pause", {"on": False})
        self.cluster.until("an answer", lambda: self.texts("%C3%A9mile-two", "cycle_end"))
        assert self.texts("%C3%A9mile-two", "message") == ["The code is 4417"]
        assert self.api.json("/api/identity?crab=%C3%A9mile-two")["name"] == "Émile Two"

    def scene_an_open_socket_follows_the_crab(self) -> None:
        crab, port = self.hatch("Watched"), int(self.api.url.rsplit(":", 1)[1])
        with socket.create_connection(("127.0.0.1", port), timeout=20) as live:
            lines = [f"GET {crab}/live HTTP/1.1", "host: localhost", f"authorization: Bearer {TOKEN}"]
            lines += ["upgrade: websocket", "connection: upgrade", "sec-websocket-version: 13"]
            live.sendall("\r\n".join([*lines, f"sec-websocket-key: {'A' * 22}==", "", ""]).encode())
            for text in ("First", "Second"):
                self.api.json(f"{crab}/messages", {"text": text})
                frames = b""
                while b"cycle_end" not in frames:
                    frames += (more := live.recv(65536))
                    assert more, frames
                assert text.encode() in frames

    def scene_monitors_and_webhooks_run_on_the_worker(self) -> None:
        crab = self.hatch("Busy")
        self.api.json(f"{crab}/webhooks", {"name": "out", "url": self.taker, "events": ["message"]})
        secret = self.api.json(f"{crab}/webhooks", {"name": "in"})["secret"]
        self.talk("busy", "Post this")
        self.cluster.until("the post", lambda: any(b"Post this" in body for body in Taker.bodies))

        now, key = str(int(time.time())), base64.b64decode(secret.removeprefix("whsec_"))
        signature = "v1," + base64.b64encode(hmac.digest(key, f"one.{now}.built".encode(), hashlib.sha256)).decode()
        signed = {"webhook_id": "one", "webhook_timestamp": now, "webhook_signature": signature}
        assert self.api.ask("POST", "/hooks/busy/in", b"built", **signed)[0] == 202
        forged = self.api.ask("POST", "/hooks/busy/in", b"forged", **signed)
        unknown = self.api.ask("POST", "/hooks/nobody/in", b"built", **signed)
        assert forged[0] == 401 and forged == unknown, (forged, unknown)
        for bearer, status in (secret, 202), ("wrong", 401):
            assert self.api.ask("POST", "/hooks/busy/in", b"plain", authorization=f"Bearer {bearer}")[0] == status
        assert self.api.ask("POST", "/hooks/busy/in", b"the owner's")[0] == 202

        self.api.json(f"{crab}/monitors", {"name": "tide", "command": "echo rising; sleep 600"})
        self.cluster.until("the monitor", lambda: self.api.json(f"{crab}/monitors")[0]["last_line"] == "rising")
        for path in ("monitors/tide", "webhooks/out"):
            assert self.api.ask("DELETE", f"{crab}/{path}")[0] == 204

    def scene_a_crab_moves_in_and_out_whole(self) -> None:
        self.succeeds("hatch", "Rover")
        self.succeeds("memory", "add", "Limpets return to one spot", "--crab", "rover")
        folder = self.home / "crabs" / "rover"
        (folder / "unheard-of").mkdir()
        (folder / "unheard-of" / "file").write_text("kept")
        self.succeeds("cluster", "move-in", "Rover")
        assert not list(folder.parent.iterdir()) and "rover" in self.succeeds("cluster", "list")
        self.talk("rover", "run `echo made >tool; chmod +x tool; ln -s tool link`")
        history = self.api.events("rover")

        self.succeeds("hatch", "Rover")
        self.fails("already a crab", "cluster", "move-in", "rover")
        self.fails("in the way", "cluster", "move-out", "rover")
        folder.rename(folder.with_name("other"))
        self.cluster.stop("worker")
        self.api.json("/api/crabs/rover/messages", {"text": "Still in the mail"})
        self.succeeds("cluster", "move-out", "rover")
        self.refuses(404, "no crab", "POST", "/api/crabs/rover/messages", {"text": "Too late"})
        assert (folder / "box" / "link").read_text() == "made\n" and os.access(folder / "box" / "tool", os.X_OK)
        assert (folder / "unheard-of" / "file").read_text() == "kept"
        assert "Limpets" in self.succeeds("memory", "search", "limpets", "--crab", "rover")

        self.cluster.start_worker("worker")
        self.succeeds("cluster", "move-in", "rover")
        self.cluster.until("an answer", lambda: len(self.texts("rover", "cycle_end")) == 2)
        assert self.api.events("rover")[: len(history)] == history
        assert self.texts("rover", "message")[1:] == ["Still in the mail"] and not self.texts("rover", "file_dropped")
        self.cluster.until("its workflow", lambda: "/rover" in self.workflows("Running"))
        self.succeeds("cluster", "move-out", "rover")
        self.cluster.until("its workflow to end", lambda: "/rover" not in self.workflows("Running"))

    def scene_a_workflow_continues_as_new(self) -> None:
        """Its webhook keeps the crab's activity from ever ending by itself."""
        crab = self.hatch("Elder")
        sent: list[str] = []
        self.api.json(f"{crab}/webhooks", {"name": "out", "url": self.taker, "events": ["said"]})
        self.api.json(f"{crab}/pause", {"on": True})

        def has_continued() -> bool:
            for _ in range(40):
                sent.append(f"Word {len(sent)}")
                self.api.json(f"{crab}/messages", {"text": sent[-1]})
            return "/elder" in self.workflows("ContinuedAsNew")

        self.cluster.until("a new run", has_continued, seconds=240)
        self.cluster.until("every message", lambda: self.texts("elder", "message") == sent)
        assert self.api.ask("DELETE", f"{crab}/webhooks/out")[0] == 204

    def scene_an_outage_is_named_and_loses_nothing(self) -> None:
        crab = self.hatch("Patient")
        self.cluster.stop("worker")
        self.api.json(f"{crab}/messages", {"text": "Before"})
        self.cluster.stop("temporal", signal.SIGKILL)
        self.refuses(503, "cannot use Temporal at", "POST", f"{crab}/messages", {"text": "Refused"})
        self.fails("cannot use Temporal at", "worker")
        for file in self.cluster.folder.glob("temporal.db*"):
            file.unlink()
        self.cluster.start_servers()
        self.cluster.start_worker("worker")
        self.succeeds("cluster", "wake")
        self.cluster.until("an answer", lambda: self.texts("patient", "cycle_end"))

        self.cluster.stop("store", signal.SIGKILL)
        self.cluster.stop("temporal", signal.SIGKILL)
        self.refuses(503, "cannot use the store", "POST", f"{crab}/messages", {"text": "Refused"})
        self.refuses(503, "cannot use the store", "GET", crab)
        self.fails("cannot use the store", "worker")
        self.cluster.start_servers()
        self.cluster.until("the store's data", lambda: self.api.ask("GET", crab)[0] == 200)
        self.talk("patient", "After")
        assert self.texts("patient", "message") == ["Before", "After"]

    def scene_caps_hold_across_workers(self) -> None:
        """Each call costs a cent. A cluster of its own starts with nothing spent."""
        for name in ("worker", "front"):
            self.cluster.stop(name)
        self.cluster.environment |= {"PAGU_CLUSTER_STORE": "s3://pagu/capped", "PAGU_WARM_CRABS": "10"}
        self.cluster.environment |= {"PAGU_PRICE_INPUT": "0", "PAGU_PRICE_OUTPUT": "1000", "PAGU_USD_PER_DAY": "0.4"}
        self.cluster.environment |= {"PAGU_CYCLE_OUTPUT_TOKENS": "10"}
        self.cluster.environment |= {"PAGU_REFLECT_AT": "9999", "PAGU_PLAN_EVERY": "9999"}
        # It is 21:00 there, whatever the time here.
        west = (datetime.now(UTC).hour - 21) % 24
        self.cluster.environment["TZ"] = f"FAR{west}"
        models = {"one": Mock(answer), "two": Mock(answer)}
        self.api = Api(self.cluster.start_front())

        def spend_until(crabs: list[str], cap: str) -> int:
            def is_stopped(crab: str) -> bool:
                self.api.json(f"/api/crabs/{crab}/messages", {"text": "More"})
                return any(cap in event.get("reason", "") for event in self.api.events(crab))

            self.cluster.until(f"the {cap}", lambda: all([is_stopped(crab) for crab in crabs]), seconds=240)
            return sum(model.calls for model in models.values())

        self.succeeds("hatch", "Thrifty")
        with (self.home / "crabs" / "thrifty" / "crab.toml").open("a") as settings:
            settings.write("crab_usd_per_day = 0.055\n")
        self.succeeds("cluster", "move-in", "thrifty")
        self.cluster.start_worker("one", models["one"].settings())
        for _ in range(3):
            self.talk("thrifty", "Hello")
        self.cluster.stop("one")
        self.cluster.start_worker("two", models["two"].settings())
        assert spend_until(["thrifty"], "crab's daily cap") == 5

        crabs = [self.hatch(f"spender-{number}").rsplit("/", 1)[1] for number in range(2)]
        self.cluster.start_worker("one", models["one"].settings())

        def is_shared() -> bool:
            crabs.append(self.hatch(f"spender-{len(crabs)}").rsplit("/", 1)[1])
            placed = json.loads(self.succeeds("cluster", "list", "--json"))
            return len({crab["worker"] for crab in placed if crab["id"] in crabs} - {None}) == 2

        self.cluster.until("crabs on both workers", is_shared)
        calls = spend_until(crabs, "the daily cap")
        assert 37 <= calls <= 40 and min(model.calls for model in models.values()) > 3, calls

        def is_counted() -> bool:
            spent = self.api.json("/api/spend")
            return bool(round(spent["today"]["usd"] * 100) == calls == sum(row["calls"] for row in spent["history"]))

        self.cluster.until("the front to count every call", is_counted)

        for name in models:
            self.cluster.stop(name)
        later = {"PAGU_USD_PER_DAY": "0.8", "PAGU_USD_PER_WEEK": "0.435"}
        self.cluster.start_worker("one", models["one"].settings() | later)
        assert 42 <= spend_until(crabs[:1], "weekly cap") <= 43


def main() -> None:
    pagu, wanted, model = sys.argv[1], sys.argv[2:] or [""], Mock(answer)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with throwaway_cluster(pagu, model, lease=8) as cluster:
        scenes = Scenes(cluster, model)
        for name in vars(Scenes):
            if name.startswith("scene_") and any(part in name for part in wanted):
                began = time.monotonic()
                scene: Callable[[], None] = getattr(scenes, name)
                scene()
                print(f"ok {name} ({time.monotonic() - began:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
