import asyncio
import fcntl
import json
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pagu
import pytest
from conftest import eventually
from langchain_core.tools import BaseTool, Tool, tool
from pydantic import BaseModel, Field

HOLD = ("execute", {"command": "flock lock sh -c 'touch begun; sleep 1000'", "timeout": 600_000})


class Port(BaseModel):
    name: str
    depth: float


def command_has_ended():
    with open("lock") as lock:
        try:
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB) is None
        except BlockingIOError:
            return False


@pytest.fixture(params=["sync", "async"])
def run(request):
    if request.param == "sync":
        return lambda agent, *args, **kwargs: agent.run(*args, **kwargs)
    return lambda agent, *args, **kwargs: asyncio.run(agent.arun(*args, **kwargs))


def test_functions_are_tools_with_the_schema_of_their_hints(model, run):
    def tide(port: Port, schema: Annotated[int, Field(description="Days ahead")] = 1) -> dict:
        """The next high tide."""
        return {"port": port.name, "days": schema}

    async def fail() -> str:
        await asyncio.sleep(0)
        raise KeyError("no table")

    model.script = [
        ("tide", {"port": {"name": "Ålesund", "depth": 3}}),
        ("tide", {"port": {}}),
        ("fail", {}),
        "At six.",
    ]
    result = run(pagu.Agent(tools=[tide, fail]), "When?")
    spec = next(it["function"] for it in model.requests[0]["tools"] if it["function"]["name"] == "tide")
    assert spec["description"] == "The next high tide." and spec["parameters"]["required"] == ["port"]
    assert spec["parameters"]["properties"]["schema"]["description"] == "Days ahead"
    assert '{"port":"Ålesund","days":1}' in model.told(1)
    assert "depth" in model.told(2) and "KeyError: 'no table'" in model.told(3)
    assert (result.result, result.rounds, result.usage.input_tokens) == ("At six.", 4, 400)
    assert [call["ok"] for call in result.tool_calls] == [True, False, False]


def test_langchain_tools_work_as_they_are(model, run):
    @tool
    def add(a: int, b: int) -> int:
        """Adds."""
        return a + b

    @tool
    async def shout(text: str) -> str:
        """Shouts."""
        return text.upper()

    class Reverse(BaseTool):
        name: str = "reverse"
        description: str = "Reverses."

        def _run(self, text: str) -> str:
            return text[::-1]

    plain = Tool(name="Look up", description="Looks up.", func=lambda query: f"found {query}")
    model.script = [("add", {"a": 40, "b": 2}), ("shout", {"text": "hey"}), ("reverse", {"text": "tide"})]
    model.script += [("Look_up", {"tool_input": "crabs"})]
    run(pagu.Agent(tools=[add, shout, Reverse(), plain]), "Go")
    for number, expected in enumerate(["42", "HEY", "edit", "found crabs"], 1):
        assert f"\n{expected}\n" in model.told(number)


def test_hooks_hold_in_a_sub_agent_too(model, run):
    Path("notes.txt").write_text("the code is 1234")

    async def hide(name, arguments, result):
        return result.output.replace("1234", "****")

    agent = pagu.Agent(
        subagents=[pagu.SubAgent("reader", "Reads", "You only read.")],
        before_model=lambda messages: [*messages, pagu.Message("user", "Be brief.")],
        before_tool=lambda name, arguments: name != "write_file",
        after_tool=hide,
    )
    model.script = [("task", {"description": "Read", "agent": "reader"}), ("write_file", {"path": "a", "content": "b"})]
    model.script += [("read_file", {"path": "notes.txt"}), "Read.", "Done."]
    result = run(agent, "Go")
    heard = json.dumps(model.requests[3])
    assert "You only read." in heard and "the code is ****" in heard and heard.count("Be brief.") == 1
    assert not Path("a").exists() and "Be brief." not in [message.content for message in result.messages]


@pytest.mark.parametrize("hook", ["before_model", "before_tool", "after_tool"])
def test_a_hook_that_fails_ends_the_run_with_its_exception(model, run, hook):
    model.script = [("math", {"expression": "1+1"})]
    with pytest.raises(ZeroDivisionError):
        run(pagu.Agent(**{hook: lambda *_: 1 / 0}), "Go")
    assert len(model.requests) == (hook != "before_model")


def test_a_typed_answer_is_corrected_and_a_run_is_continued(model, run):
    model.script = ['{"name": "Oslo"}', 'Here:\n```json\n{"name": "Oslo", "depth": 11}\n```', "Eleven."]
    first = run(pagu.Agent(), "Which port?", output=Port)
    assert (first.output, first.usage.output_tokens) == (Port(name="Oslo", depth=11), 20) and "depth" in model.told(1)
    assert run(pagu.Agent(), "How deep?", resume=first).result == "Eleven."
    assert model.requests[2]["messages"][1]["content"] == "Which port?"
    with pytest.raises(pagu.RunError, match="does not fit"):
        run(pagu.Agent(), "Which port?", output=Port)
    assert len(model.requests) == 6


def test_a_workspace_in_memory_leaves_the_folder_alone(model):
    files = pagu.MemoryWorkspace({"a.txt": "ebb ø", "raw": bytes(range(256))})
    model.script = [("edit_file", {"path": "a.txt", "old": "ebb", "new": "flood"})]
    pagu.Agent(workspace=files).run("Edit")
    assert files.snapshot()["a.txt"] == "flood ø" and files.files["raw"] == bytes(range(256))
    assert not list(Path().iterdir())


def test_the_sandbox_the_caps_and_the_receipts_hold(model, tmp_path):
    (tmp_path / "user/secret").write_text("hunter2")
    page = f"{model.url}/tides"
    model.script = [("execute", {"command": f"cat {tmp_path}/user/secret"}), ("web_fetch", {"url": page})]
    assert "hunter2" not in json.dumps(pagu.Agent().run(f"Read {page}").tool_calls)
    Path("report.md").write_text(f"The harbour of Oslo has two high tides in a day [source]({page}).")
    assert pagu.verify("report.md")["citations"][0]["status"] == "verified"

    asked = len(model.requests)
    for cap in ({"max_usd": 0.0001}, {"usd_per_day": 0.0001}):
        with pytest.raises(pagu.BudgetError):
            pagu.Agent(price_input=100, price_output=100, **cap).run("Spend")
    assert len(model.requests) == asked

    model.script = [("write_file", {"path": name, "content": "x"}) for name in ("yes", "no")]
    pagu.Agent(ask_tools=["write_file"], approve=lambda name, arguments, why: arguments["path"] == "yes").run("Go")
    assert Path("yes").exists() and not Path("no").exists()


def test_errors_are_exceptions(model, run):
    with pytest.raises(pagu.PaguError, match="max_rounds"):
        run(pagu.Agent(max_rounds="many"), "Go")
    with pytest.raises(pagu.PaguError, match="max_rounds"):
        run(pagu.Agent(max_round=3), "Go")
    model.script = [401]
    with pytest.raises(pagu.RunError, match="the key is wrong"):
        run(pagu.Agent(), "Go")
    with pytest.raises(TypeError, match="is no tool"):
        pagu.Agent(tools=["search"])


def test_a_stream_is_cancelled_or_left_and_its_command_ends(model):
    for leaves in (False, True):
        Path("begun").unlink(missing_ok=True)
        model.script, stream = [HOLD, "Again."], pagu.Agent().stream("Wait")
        for event in stream:
            assert (event.kind, event.data["name"]) == ("tool_call", "execute")
            eventually(Path("begun").exists)
            if leaves:
                break
            stream.cancel()
        assert stream.wait().status == "cancelled"
        eventually(command_has_ended)
    events = pagu.Agent().stream("Go on", resume=stream.wait())
    assert "".join(event.data["text"] for event in events) == "Again."


def test_cancelling_the_task_cancels_the_run(model):
    async def cancel():
        task = asyncio.create_task(pagu.Agent().arun("Wait"))
        await asyncio.to_thread(eventually, Path("begun").exists)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    model.script = [HOLD]
    asyncio.run(cancel())
    eventually(command_has_ended)


def test_what_python_started_ends_when_python_is_killed(model):
    model.script = [HOLD]
    python = subprocess.Popen([sys.executable, "-c", "import pagu; s = pagu.Server(); pagu.Agent().run('Wait')"])
    eventually(Path("begun").exists)
    assert not command_has_ended()
    python.kill()
    python.wait()
    eventually(command_has_ended)

    def home_is_free():
        try:
            return pagu.Server().close() is None
        except pagu.PaguError:
            return False

    eventually(home_is_free)


def test_research_reading_memory_and_crabs(model):
    assert "two high tides" in pagu.read(f"{model.url}/tides")
    with pytest.raises(pagu.PaguError, match="gone.pdf"):
        asyncio.run(pagu.aread("gone.pdf"))
    report = pagu.research("How many high tides has Oslo in a day?", provider="none")
    assert "two high tides" in report.markdown and report.path.read_text() == report.markdown

    memory = pagu.Memory()
    note = memory.add("--The boiler is serviced in autumn")
    assert [found["id"] for found in asyncio.run(memory.asearch("boiler"))] == [note]
    memory.forget(note)
    assert memory.search("boiler") == []

    crab = pagu.hatch("Coral")
    model.script = ["Low at six."]
    with pagu.Server():
        assert crab.ask("When is the tide?") == "Low at six."
        crab.stop()
    assert pagu.crabs() == [crab] and "Coral" in json.dumps(crab.status())
