"""The description of the routes, held against what they really take and give."""

import json
import re
import urllib.request

import jsonschema
import pagu
from conftest import eventually

CRAB = "/api/crabs/{id}"


def test_every_answer_fits_its_schema(model):
    server, names = pagu.Server(), {"id": "coral", "kind": "morning"}

    def send(method, path, body=None):
        path = re.sub(r"{(\w+)}", lambda name: str(names[name[1]]), path)
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(server.url + path, data, {"Authorization": f"Bearer {server.token}"})
        request.method = method
        with urllib.request.urlopen(request) as answer:
            return answer.status, json.loads(answer.read() or "null")

    def ask(method, path, body=None, query=""):
        operation, (status, answer) = api["paths"][path][method.lower()], send(method, path + query, body)
        for value, described in [
            (body, operation.get("requestBody", {})),
            (answer, operation["responses"][str(status)]),
        ]:
            if value is not None and "application/json" in described.get("content", {}):
                schema = described["content"]["application/json"]["schema"]
                jsonschema.Draft202012Validator({**schema, "components": api["components"]}).validate(value)
        return answer

    with server:
        api, page = send("GET", "/api/openapi.json")[1], f"{model.url}/tides"
        ask("POST", "/api/crabs", {"name": "Coral"})
        report = {"path": "a.md", "content": f"Oslo has two high tides in a day [source]({page})."}
        model.script = [("web_fetch", {"url": page}), ("write_file", report)]
        model.script += [("use_tool", {"tool": "change_setting", "arguments": {"key": "heartbeat", "value": "2h"}})]
        pagu.Crab("coral").ask(f"Read {page}")
        eventually(lambda: ask("GET", f"{CRAB}/changes"))
        ask("POST", "/chat", {"task": "Hello", "session_id": "a"})
        step = {"tool": "math", "args": "1+1"}
        ask("POST", f"{CRAB}/jobs", {"id": "sum", "schedule": "every day at 8", "action": {"type": "tool", **step}})
        names.update(name="sum", verb="run", path="a.md", service="telegram", model="pagu")
        ask("PATCH", f"{CRAB}/jobs/{{name}}", {"tell": True})
        ask("POST", f"{CRAB}/jobs/{{name}}/{{verb}}")
        ask("POST", f"{CRAB}/runs", {"type": "remind", "text": "Tea"}, "?dry_run=true")
        ask("POST", f"{CRAB}/pause", {"on": True})
        ask("POST", f"{CRAB}/workflows", {"name": "sum", "steps": [step]})
        ask("POST", f"{CRAB}/monitors", {"name": "quiet", "command": "true"})
        ask("POST", f"{CRAB}/heartbeat", {"text": "- Is it raining?"})
        ask("POST", f"{CRAB}/webhooks", {"name": "in"})
        ask("POST", f"{CRAB}/webhooks", {"name": "out", "url": model.url, "paused": True})
        ask("POST", f"{CRAB}/tasks", {"text": "Count the crabs"})
        ask("POST", f"{CRAB}/briefs/{{kind}}", {"schedule": "at 7am every day"})
        names["project"] = ask("POST", f"{CRAB}/projects", {"question": "Why are there tides?"})["id"]
        names["change"] = ask("GET", f"{CRAB}/changes")[0]["id"]
        names["hash"] = ask("GET", f"{CRAB}/citations/{{path}}")["citations"][0]["receipt"]["hash"]
        names["memory"] = ask("GET", f"{CRAB}/memories")["memories"][0]["id"]
        names["prompt"] = 1

        for path, methods in api["paths"].items():
            operation = methods.get("get", {})
            is_json = "application/json" in operation.get("responses", {}).get("200", {}).get("content", {})
            needed = [it["name"] for it in operation.get("parameters", []) if it["in"] == "query" and it["required"]]
            if is_json and set(re.findall(r"{(\w+)}", path)) <= names.keys():
                ask("GET", path, query="?" + "&".join(f"{name}=tomorrow" for name in needed))
        ask("POST", f"{CRAB}/changes/{{change}}/undo")
        names.update(what=ask("GET", f"{CRAB}/waiting")[0]["id"], decision="dismiss")
        ask("POST", f"{CRAB}/waiting/{{what}}/{{decision}}")
