"""Each kind of example in ClawAgents' manual, with only its import changed."""

import asyncio
import json
from pathlib import Path

from pagu.clawagents import InMemoryBackend, LocalBackend, SubAgentSpec, ToolResult, create_claw_agent


class Depth:
    name = "depth"
    description = "How deep a port is."
    parameters = {"port": {"type": "string", "description": "Its name", "required": True}, "unit": {"type": "string"}}

    async def execute(self, args):
        if args["port"] == "Oslo":
            return ToolResult(success=True, output="11 m")
        return {"success": False, "output": "", "error": "no such port"}


def test_options_tools_skills_memory_and_events(model, tmp_path):
    (tmp_path / "knots").mkdir()
    (tmp_path / "knots/bowline.md").write_text("---\nname: bowline\ndescription: Ties a loop\n---\nRound the tree.")
    (tmp_path / "NOTES.md").write_text("The boat is blue.")
    events = []
    agent = create_claw_agent(
        "gpt-5",
        instruction="You are a pilot.",
        tools=[Depth()],
        skills=["../knots"],
        memory="../NOTES.md",
        sandbox=LocalBackend(),
        subagents=[SubAgentSpec(name="scout", description="Looks ahead", system_prompt="Look.", max_iterations=3)],
        trajectory=True,
        rethink=True,
        max_tokens=500,
        on_event=lambda kind, data: events.append(kind),
    )
    model.script = [("depth", {"port": "Oslo"}), ("depth", {"port": "Bern"}), "Deep enough."]
    state = asyncio.run(agent.invoke("Can we land?"))
    assert (state.status, state.result, state.tool_calls, state.iterations) == ("done", "Deep enough.", 2, 3)
    assert events == ["tool_call", "tool_result"] * 2 + ["final_content", "agent_done"]
    for part in ("gpt-5", "You are a pilot.", "Ties a loop", "The boat is blue.", "Looks ahead"):
        assert part in json.dumps(model.requests[0])
    assert "11 m" in model.told(1) and "no such port" in model.told(2)
    assert "success" not in model.told(2)
    assert (tmp_path / "home/trajectories/runs.jsonl").exists()
    with open(state.trajectory_file) as turns:
        assert (len(turns.readlines()), state.max_iterations) == (3, 200)


def test_hooks_helpers_and_a_backend_in_memory(model):
    files = InMemoryBackend()
    files.seed({"long.txt": "wave " * 2000})
    agent = create_claw_agent("gemini-3-flash", sandbox=files)
    agent.block_tools("execute", "write_file")
    agent.allow_only_tools("read_file", "ls", "write_file")
    agent.inject_context("Answer in Spanish")
    agent.truncate_output(300)
    seen = []
    agent.before_llm = lambda messages: seen.append(messages[-1].role) or messages
    agent.before_tool = lambda name, args: True
    agent.after_tool = lambda name, args, result: result
    model.script = [("read_file", {"path": "long.txt"}), ("ls", {"path": "."})]
    state = asyncio.run(agent.invoke("Read", max_iterations=2))
    assert state.status == "max_rounds" and seen == ["user", "tool"] and len(model.told(1)) < 600
    assert {"read_file", "ls"} == {it["function"]["name"] for it in model.requests[0]["tools"]} - {"use_tool"}
    assert "Answer in Spanish" in json.dumps(model.requests[0])
    assert list(files.snapshot()) == ["long.txt"] and not Path("long.txt").exists()
