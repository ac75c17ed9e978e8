"""Puts the pagu program into the wheel.

WHEEL_BINARY names one that is built already, and WHEEL_PLATFORM the systems that it runs on. Without them it is
built for this machine.
"""

import os
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WithProgram(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root).parent
        binary = os.environ.get("WHEEL_BINARY")
        if not binary:
            subprocess.run(["cargo", "build", "--release", "--locked"], cwd=root, check=True)
            binary = str(root / os.environ.get("CARGO_TARGET_DIR", "target") / "release/pagu")
        platform = os.environ.get("WHEEL_PLATFORM") or sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        build_data["shared_scripts"][str(Path(binary).resolve())] = "pagu"
        for licence in [*root.glob("LICENSE-*"), *root.glob("web/vendor/*.LICENSE")]:
            build_data["extra_metadata"][str(licence)] = licence.name
