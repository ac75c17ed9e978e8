"""An instant Chat Completions server on loopback, for the benchmarks.

`Mock(answer)` serves from a thread. `answer` gets each request and returns the assistant's message, or an HTTP status.
"""

import asyncio
import json
import re
import socket
import threading
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]
Answer = Callable[[Json], Json | int]


def say(text: str) -> Json:
    return {"role": "assistant", "content": text}


def call(name: str, arguments: Json, number: int = 1) -> Json:
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"index": 0, "id": f"c{number}", "type": "function", "function": function}]
    return {"role": "assistant", "tool_calls": calls}


def list_folders(request: Json) -> Json:
    """Answers at once, unless the task is "list N folders": then it first calls `ls` on d1, d2 and so on."""
    messages = request["messages"]
    task = next(message["content"] for message in messages if message["role"] == "user")
    wanted = re.search(r"list (\d+) folders", str(task))
    done = next((int(it["tool_call_id"][1:]) for it in reversed(messages) if it["role"] == "tool"), 0)
    return call("ls", {"path": f"d{done + 1}"}, done + 1) if wanted and done < int(wanted[1]) else say("Low tide.")


class Mock:
    def __init__(self, answer: Answer = list_folders) -> None:
        self.answer = answer
        self.calls = 0
        listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.address = f"127.0.0.1:{listener.getsockname()[1]}"
        self.url = f"http://{self.address}/v1"
        threading.Thread(target=asyncio.run, args=[self._serve(listener)], daemon=True).start()

    def settings(self) -> dict[str, str]:
        """The variables that point pagu here, and at nothing else."""
        return {
            "PAGU_PROVIDER": "custom",
            "PAGU_BASE_URL": self.url,
            "PAGU_MODEL": "scripted",
            "PAGU_EMBEDDER": "none",
            "PAGU_CHECKER": "none",
            "PAGU_RERANKER": "none",
            "PAGU_ALLOW_HOSTS": self.address,
            "PAGU_SEARCH_URL": f"http://{self.address}",
        }

    async def _serve(self, listener: socket.socket) -> None:
        await (await asyncio.start_server(self._talk, sock=listener, backlog=4096)).serve_forever()

    async def _talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?i)content-length: *(\d+)", head)
                body = await reader.readexactly(int(length[1]) if length else 0)
                status, kind, text = self._reply(body) if b"/chat/completions " in head else (404, "text/plain", "")
                reply = f"HTTP/1.1 {status} -\r\ncontent-type: {kind}\r\ncontent-length: {len(text)}\r\n\r\n{text}"
                writer.write(reply.encode())
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    def _reply(self, body: bytes) -> tuple[int, str, str]:
        self.calls += 1
        request = json.loads(body)
        message = self.answer(request)
        if isinstance(message, int):
            return message, "application/json", json.dumps({"error": {"message": "a scripted fault"}})
        streams = request.get("stream")
        reason = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"index": 0, "delta" if streams else "message": message, "finish_reason": reason}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 10, "total_tokens": len(body) // 4 + 10}
        reply = json.dumps({"id": "r", "created": 0, "model": request["model"], "choices": [choice], "usage": usage})
        if streams:
            return 200, "text/event-stream", f"data: {reply}\n\ndata: [DONE]\n\n"
        return 200, "application/json", reply
