"""A scratch user with pagu and the three real hosts, which are all pointed at one scripted model on loopback."""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from model import Call, Model

ROOT = Path(__file__).resolve().parents[2]
PAGU = Path(os.environ.get("PAGU_TEST_BINARY", ROOT / "target/debug/pagu")).resolve()
SWITCHED_ON = """CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_ERROR_REPORTING DISABLE_AUTOUPDATER
    DO_NOT_TRACK OPENCLAW_NO_AUTO_UPDATE OPENCLAW_DISABLE_BONJOUR OPENCLAW_OFFLINE""".split()


def peer(name: str) -> str:
    path = os.environ.get(f"PAGU_TEST_{name}")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs PAGU_TEST_{name}; see .ci/setup.d/hosts.sh")
    return str(path)


class User:
    def __init__(self, folder: Path, model: Model) -> None:
        self.model, self.home, self.project = model, folder / "a user's home", folder / "project"
        self.pagu_home = folder / "pagu's home"
        self.home.mkdir()
        self.project.mkdir()
        # The hosts get neither pagu's folder nor PAGU_HOME, as when a desktop starts them.
        self.variables = dict.fromkeys(SWITCHED_ON, "1") | {
            "PATH": "/usr/bin:/bin",
            "HOME": str(self.home),
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_MODEL": "claude-sonnet-4-5",
            "ENABLE_TOOL_SEARCH": "false",
            "OPENCLAW_SERVICE_REPAIR_POLICY": "external",
            "PAGU_PROVIDER": "none",
            "PAGU_EMBEDDER": "none",
            "PAGU_CHECKER": "none",
            "PAGU_ALLOW_HOSTS": model.url.removeprefix("http://"),
            "PAGU_SEARCH_URL": model.url,
        }
        self.write(
            ".hermes/config.yaml",
            f"model: {{provider: custom, default: mock, base_url: '{model.url}/v1', api_key: dummy,"
            " context_length: 128000}\n"
            "model_catalog: {enabled: false}\nsecurity: {allow_lazy_installs: false, tirith_enabled: false}\n",
        )
        models = [{"id": "mock", "name": "mock", "contextWindow": 128000, "maxTokens": 4096}]
        mock = {"baseUrl": f"{model.url}/v1", "apiKey": "dummy", "api": "openai-completions", "models": models}
        openclaw = {
            "update": {"checkOnStart": False},
            "telemetry": {"enabled": False},
            "gateway": {"mode": "local"},
            "tools": {"toolSearch": False},
            "agents": {"defaults": {"model": {"primary": "mock/mock"}, "skipBootstrap": True}},
            "models": {"catalogRefresh": {"enabled": False}, "providers": {"mock": mock}},
            "logging": {"file": str(folder / "openclaw.log")},
            # Loading the bundled plugins takes longer than the turn.
            "plugins": {"allow": ["memory-core"]},
        }
        self.write(".openclaw/openclaw.json", json.dumps(openclaw, indent=2))

    def write(self, name: str, text: str) -> None:
        (self.home / name).parent.mkdir(exist_ok=True)
        (self.home / name).write_text(text)

    def run(self, *words: str | Path, **variables: str) -> str:
        env = self.variables | variables
        done = subprocess.run(words, cwd=self.project, env=env, input="", capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def pagu(self, *words: str) -> str:
        return self.run(PAGU, *words, PAGU_HOME=str(self.pagu_home))

    def json(self, *words: str) -> Any:
        return json.loads(self.pagu(*words, "--json"))

    def claude(self, *words: str) -> str:
        return self.run(peer("CLAUDE"), *words)

    def hermes(self, *words: str) -> str:
        return self.run(peer("HERMES"), *words)

    def openclaw(self, *words: str) -> str:
        return self.run(peer("OPENCLAW"), *words, PATH=f"{Path(peer('OPENCLAW_NODE')).parent}:/usr/bin:/bin")

    def turn(self, host: str, prompt: str, *script: str | Call) -> None:
        """One turn of a new session. `model.turns` then holds its requests."""
        self.model.expect(*script)
        if host == "claude-code":
            self.claude("-p", prompt, "--allowedTools", "mcp__plugin_pagu_memory")
        elif host == "hermes":
            self.hermes("-z", prompt)
        else:
            session = f"s{self.model.replies}"
            self.openclaw("agent", "--local", "--agent", "main", "--session-id", session, "--message", prompt)
        assert self.model.turns and not self.model.script


@pytest.fixture
def user(tmp_path: Path) -> Iterator[User]:
    with Model() as model:
        yield User(tmp_path, model)
        model.shutdown()
