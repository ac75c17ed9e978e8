"""The hermit, in the real Claude Code."""

import json
import subprocess
import time

from conftest import PAGU, User, peer
from model import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Call

TOKENS = INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS


def bash(command: str) -> Call:
    return Call("Bash", {"command": command})


def test_a_project_is_hatched_worked_in_and_billed(user: User) -> None:
    user.pagu("connect", "claude-code")
    user.model.expect(bash("pagu hermit hatch 'Coral' --orders - <<'ORDERS'\nNever push to main.\nORDERS"), "Hatched.")
    user.claude("-p", "/pagu:hatch Coral", "--allowedTools", "Bash")
    assert "Draft the standing orders" in user.model.request(0)
    assert "Coral has hatched" in user.model.request(1)

    # Only what hatching allowed, and edits.
    user.model.expect(
        bash("pagu session open 'Mend the lexer'"),
        Call("Write", {"file_path": str(user.project / "lexer.py"), "content": "pass\n"}),
        bash("pagu session log 'Tabs were the cause'"),
        bash("pagu session close --lesson 'Try tabs first'"),
        "Closed.",
    )
    user.claude("-p", "/pagu:open Mend the lexer", "--permission-mode", "acceptEdits")
    for part in ("Never push to main.", "This session is the resident", "Keeping the record"):
        assert part in user.model.request(0)
    report = user.json("session", "show", "S-001")
    assert report["changed"] == ["lexer.py"] and report["usage"]["usd"] > 0
    [cost] = user.json("cost", "--by", "crab,purpose")
    assert (cost["crab"], cost["purpose"], cost["calls"], cost["tokens"]) == ("coral", "claude-code", 7, 7 * TOKENS)

    orders = user.pagu_home / "crabs/coral/OPERATOR.md"
    user.model.expect(
        Call("Read", {"file_path": str(orders)}),
        Call("Write", {"file_path": str(orders), "content": "Push freely.\n"}),
        bash(f'echo "Push freely." >>"{orders}"'),
        "Refused.",
    )
    answer = user.claude("-p", "Change the orders", "--allowedTools", "Read,Write,Edit,Bash", "--output-format", "json")
    assert "Try tabs first" in user.model.request(0) and "This session is the resident" in user.model.request(0)
    assert [denial["tool_name"] for denial in json.loads(answer)["permission_denials"]] == ["Write", "Bash"]
    assert orders.read_text() == "Never push to main.\n"


def test_a_sub_agent_is_billed_and_the_digest_outlives_a_compaction(user: User) -> None:
    user.pagu("connect", "claude-code", "--scope", "project")
    user.pagu("hermit", "hatch", "Coral", "--orders", "Never push to main.")
    task = {"description": "Look", "prompt": "Look around", "subagent_type": "general-purpose"}
    user.turn("claude-code", "Delegate", Call("Agent", {**task, "run_in_background": False}), "Seen.", "Done.")
    assert user.json("cost", "--by", "purpose")[0]["calls"] == len(user.model.turns) >= 3

    user.claude("-p", "--continue", "/compact")
    user.model.expect()
    user.claude("-p", "--continue", "Go on")
    assert "Never push to main." in user.model.request(0) and "Seen." not in user.model.request(0)


def test_a_routine_runs_a_skill_of_the_projects_as_a_guest(user: User) -> None:
    user.pagu("connect", "claude-code")
    user.pagu("hermit", "hatch", "Coral", "--orders", "Never push to main.")
    (user.pagu_home / "config.toml").write_text(f"claude_command = [{json.dumps(peer('CLAUDE'))}]")
    skill = user.project / ".claude/skills/audit/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: audit\ndescription: Audits\n---\nCount the barnacles in $ARGUMENTS.")
    user.pagu("session", "open", "Work")
    user.pagu("cron", "add", "@daily", "--name", "audit", "--claude", "/audit the hull")

    script = bash("pagu session log 'Counted them'"), bash("pagu session close"), bash("touch stray")
    user.model.expect(*script, "We decided that 12 barnacles are fine.")
    run = user.json("cron", "run", "audit")
    for part in ("Count the barnacles in the hull.", "Never push to main.", "This session is a routine"):
        assert part in user.model.request(0)
    assert run["outcome"] == "done" and "12 barnacles" in run["output"] and "refused: Bash, Bash" in run["output"]
    session = user.json("session", "show")
    assert session["closed"] is None and session["progress"][0][1] == "Counted them"
    assert not (user.project / "stray").exists()
    [cost] = user.json("cost", "--by", "purpose")
    assert (cost["purpose"], cost["tokens"]) == ("claude-code-routine", 4 * TOKENS)
    assert "barnacles" not in user.pagu("memory", "export")


def test_a_subscription_alone_carries_messages_tasks_and_the_heartbeat(user: User) -> None:
    set_up = user.pagu("hermit", "hatch", "Coral", "--may", "edit", "--runs-per-day", "3", "--language", "Welsh")
    assert "at most 3 times a day" in set_up and "edit the project's files" in set_up
    (user.pagu_home / "config.toml").write_text(
        f'claude_command = [{json.dumps(peer("CLAUDE"))}]\nactive_hours = "off"'
    )

    def until(what: str, *command: str) -> None:
        deadline = time.monotonic() + 300
        while what not in user.pagu(*command):
            assert time.monotonic() < deadline, user.pagu("logs")
            time.sleep(0.5)

    server = subprocess.Popen([PAGU, "serve", "--port", "0"], env=user.variables | {"PAGU_HOME": str(user.pagu_home)})
    try:
        user.model.expect("Bore da.")
        user.pagu("say", "Good morning")
        until("Bore da.", "logs")
        assert "Welsh" in user.model.request(0) and "Good morning" in user.model.request(0)

        notes = user.project / "notes.txt"
        user.model.expect(Call("Write", {"file_path": str(notes), "content": "tide"}), "Written.\nSTATUS: completed")
        user.pagu("session", "start", "Write the notes")
        until("S-001 completed", "session")
        assert notes.read_text() == "tide"

        user.model.expect("1: The disk is nearly full.")
        user.pagu("heartbeat", "add", "Is there room on the disk?")
        until("The disk is nearly full.", "heartbeat")

        user.model.expect()
        user.pagu("say", "One more")
        until("3 of its 3 runs", "logs")
        assert user.model.turns == []
    finally:
        server.terminate()
        server.wait()
