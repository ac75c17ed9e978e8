"""Agents with a sandbox, a spending cap and receipts.

>>> import pagu
>>> print(pagu.Agent().run("Which file here is the largest?").result)

All work is done by the pagu program that came in the same wheel. What waits has an async twin, with an `a` in front.
"""

from ._agent import Agent, MemoryWorkspace, SubAgent
from ._commands import (
    Crab,
    Memory,
    Report,
    Server,
    acrabs,
    ahatch,
    aread,
    aresearch,
    averify,
    crabs,
    hatch,
    read,
    research,
    verify,
)
from ._results import BudgetError, Event, Message, PaguError, Result, RunError, ToolResult, Usage
from ._run import Run
from ._tools import Tool

__all__ = [
    "Agent",
    "BudgetError",
    "Crab",
    "Event",
    "Memory",
    "MemoryWorkspace",
    "Message",
    "PaguError",
    "Report",
    "Result",
    "Run",
    "RunError",
    "Server",
    "SubAgent",
    "Tool",
    "ToolResult",
    "Usage",
    "acrabs",
    "ahatch",
    "aread",
    "aresearch",
    "averify",
    "crabs",
    "hatch",
    "read",
    "research",
    "verify",
]
