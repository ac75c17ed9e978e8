"""One memory for the three real hosts."""

import json
from pathlib import Path

from conftest import ROOT, User, peer
from model import Call

# What is said in each host, a later question about it, and the word that only the memory can supply.
FACTS = {
    "claude-code": ("We decided to store the invoices in Quokkabase.", "Where are invoices stored?", "Quokkabase"),
    "hermes": ("We decided to deploy the website with Zebrafleet.", "How is the website deployed?", "Zebrafleet"),
    "openclaw": ("We decided to print the posters at Lemurpress.", "Who prints the posters?", "Lemurpress"),
}


def test_a_fact_from_each_host_reaches_the_model_in_the_other_two(user: User) -> None:
    for host in FACTS:
        user.pagu("connect", host)
    # A plain note is in no briefing, so only recall in the same turn can bring it.
    user.pagu("memory", "add", "The spare key for the boathouse hangs behind the Narwhal painting.")
    user.pagu("memory", "add", "Ferries leave from pier Axolotl.")
    for host, (fact, _, word) in FACTS.items():
        user.turn(host, f"{fact} Where is the spare key for the boathouse?", "Noted.")
        assert "Narwhal" in user.model.request(0), host
        assert word in user.pagu("memory", "export"), host
    assert user.pagu("memory", "export").count("Narwhal") == 1, "recalled text was stored again"

    for host in FACTS:
        others = [fact for other, fact in FACTS.items() if other != host]
        tool = "mcp__plugin_pagu_memory__memory_search" if host == "claude-code" else "memory_search"
        user.turn(host, " ".join(question for _, question, _ in others), Call(tool, {"query": "ferries"}), "Done.")
        for _, _, word in others:
            assert word in user.model.request(0), (host, word)
        assert "Axolotl" not in user.model.request(0) and "Axolotl" in user.model.request(1), host
        offered = json.dumps(user.model.turns[0]["tools"])
        for name in ("search", "read", "sessions", "timeline", "similar", "remember", "forget", "change", "focus"):
            assert f"memory_{name}" in offered, (host, name)


def test_claude_code_accepts_the_plugin_and_loses_it_on_disconnecting(user: User) -> None:
    user.pagu("connect", "claude-code", "--scope", "local")
    for folder in (ROOT / "plugins/claude-code", user.pagu_home / "plugins/claude-code"):
        for manifest in ("plugin.json", "marketplace.json"):
            user.claude("plugin", "validate", str(folder / ".claude-plugin" / manifest))
    user.turn("claude-code", "Hello")
    assert "pagu:recall" in user.model.request(0)
    user.pagu("disconnect", "claude-code")
    user.turn("claude-code", "Hello")
    assert "pagu:recall" not in user.model.request(0)
    assert "pagu" not in user.claude("plugin", "marketplace", "list")


def test_hermes_memory_setup_offers_it(user: User) -> None:
    settings = user.home / ".hermes/config.yaml"
    before = settings.read_text()
    user.pagu("connect", "hermes")
    settings.write_text(before)
    user.hermes("memory", "setup", "pagu")
    assert user.pagu("connect") == "hermes: ok\n"
    assert "available ✓" in user.hermes("memory", "status")


def test_hermes_keeps_the_vault_from_group_chats_and_survives_without_pagu(user: User) -> None:
    user.pagu("connect", "hermes")
    user.pagu("memory", "add", "Ferries leave from pier Axolotl.")
    script = """
from plugins.memory import load_memory_provider
def start(**kwargs):
    provider = load_memory_provider("pagu")
    provider.initialize("s", **kwargs)
    provider.sync_turn(f"We decided to paint the {kwargs} boat green.", "Noted.")
    provider.on_memory_write("add", "user", f"Likes {kwargs} tea.")
    print("Axolotl" in provider.prefetch("Where do ferries leave from?"), bool(provider.get_tool_schemas()))
start(chat_type="dm"), start(chat_type="group"), start(agent_context="cron")
"""
    python = Path(peer("HERMES")).with_name("python")
    assert user.run(python, "-c", script).splitlines() == ["True True", "False False", "True True"]
    kept = user.pagu("memory", "export")
    assert "'dm'} boat" in kept and "'dm'} tea" in kept and "'group'" not in kept and "'cron'" not in kept
    (user.home / ".hermes/plugins/pagu/bin/pagu").unlink()
    assert user.run(python, "-c", script).splitlines() == ["False False"] * 3


def test_openclaw_keeps_the_vault_from_group_chats_and_heartbeats_only_read(user: User) -> None:
    """The plugin alone, called as OpenClaw's gateway would call it."""
    user.pagu("connect", "openclaw")
    user.pagu("memory", "add", "Ferries leave from pier Axolotl.")
    script = """
const hooks = {}, tools = [], messages = [];
const api = { on: (name, hook) => (hooks[name] = hook), registerTool: (make) => tools.push(make), logger: console };
(await import(process.argv[1])).default.register({ ...api, registerMemoryCapability() {} });
for (const [boat, trigger, sessionKey] of [["Gull", "user", "a:group:1"], ["Tern", "heartbeat"], ["Skua", "user"]]) {
  const context = { sessionId: boat, sessionKey, trigger };
  const { prependContext } = await hooks.before_prompt_build({ prompt: "Where do ferries leave from?" }, context);
  messages.push({ role: "user", content: `We decided to paint the ${boat} green.` });
  messages.push({ role: "assistant", content: "" });
  await hooks.agent_end({ messages }, context);
  console.log(`${prependContext.includes("Axolotl")} ${tools.filter((make) => make(context)).length}`);
}"""
    plugin = user.pagu_home / "plugins/openclaw/index.js"
    printed = user.run(peer("OPENCLAW_NODE"), "--input-type=module", "-e", script, plugin)
    assert printed.splitlines() == ["false 0", "true 10", "true 10"]
    kept = user.pagu("memory", "export")
    assert "Skua" in kept and "Gull" not in kept and "Tern" not in kept
