"""Finding and starting the pagu program."""

import json
import os
import shutil
from collections.abc import Mapping
from functools import cache
from importlib import metadata

from ._results import PaguError

StrPath = str | os.PathLike[str]


@cache
def program() -> str:
    """The one that came with this package, whether or not its folder is on the PATH."""
    try:
        files = metadata.files("pagu") or []
    except metadata.PackageNotFoundError:
        files = []
    own = [str(file.locate()) for file in files if file.name == "pagu"]
    found = next(filter(os.path.isfile, own), None) or shutil.which("pagu")
    if not found:
        raise PaguError("the pagu program is missing. Install this package from its wheel")
    return os.path.abspath(found)


def command(*arguments: str, settings: Mapping[str, object] | None = None) -> list[str]:
    """A command line for a process that ends when this one does."""
    flags = [f"--set={key}={_spelled(value)}" for key, value in (settings or {}).items() if value is not None]
    return [program(), *flags, f"--parent={os.getpid()}", *arguments]


def options(**values: object) -> list[str]:
    """Flags, each joined to its value so that no value is taken for a flag."""
    flags = []
    for name, value in values.items():
        flag = "--" + name.replace("_", "-")
        for each in value if isinstance(value, list) else [value]:
            if each is not None and each is not False:
                flags.append(flag if each is True else f"{flag}={each}")
    return flags


def _spelled(value: object) -> str:
    return os.fspath(value) if isinstance(value, str | os.PathLike) else json.dumps(value, default=os.fspath)
