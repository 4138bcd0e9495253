"""How a run failed, as far as its record shows, and whether advice could help at all."""

import re
from dataclasses import dataclass
from typing import Literal

from core.base.text import as_text, opening
from core.runs.model import Run, Step
from core.runs.signals import error_kind
from core.runs.tree import Node, is_agent_call, nodes

Fault = Literal["agent", "tool", "source", "transient", "user", "check"]

_STALE = re.compile(
    r"\bstale\b(?!\W{0,4}(?:false|no\b|null|0))|\b(?:data|index|cache|table|snapshot|source|feed|docs?)\b"
    r".{0,30}(?:out.of.date|outdated|not been (?:updated|refreshed))|outdated (?:data|index|cache|source)"
    r"|(?:数据|缓存|索引|文档|快照).{0,6}(?:过期|过时|陈旧|未更新|没有?更新)",
    re.IGNORECASE,
)
_CRASHED = re.compile(
    r"traceback|internal (?:server )?error|segmentation fault|nullpointer|内部错误", re.IGNORECASE
)
_VALUE = re.compile(r"[\w#.-]*\d[\w.-]*|'[^']*'|\"[^\"]*\"")
_READ_OF_OUTPUT = 2000
_MESSAGE = 100


@dataclass(frozen=True)
class Symptom:
    """How a run failed, as far as its record shows.

    `title` is empty if nothing in the record shows a fault.
    """

    fault: Fault = "agent"
    title: str = ""
    tool: str = ""
    step: str | None = None

    @property
    def sign(self) -> str:
        """A text that is the same for runs that failed in the same way."""
        return f"{self.tool} {without_values(self.title)}".strip()


def symptom_of(run: Run, correction: str) -> Symptom:
    """The symptom of a failed run. An error that the run got past is not why it failed."""
    calls = [node for node in nodes(run) if is_agent_call(node.step)]
    last_of_each = {node.step.name: node for node in calls}
    if failed := [node for node in calls if node.step.error and last_of_each[node.step.name] is node]:
        return _of_error(failed[-1])
    for node in calls:
        if _STALE.search(as_text(node.step.output)[:_READ_OF_OUTPUT]):
            return Symptom("source", f"{node.step.name} returns stale data", node.step.name, node.ref)
    if _STALE.search(correction):
        return Symptom("source", "Users say that the data is out of date")
    if run.error:
        passing = error_kind(Step(error=run.error)) == "transient"
        return Symptom("transient" if passing else "agent", f"Crashed: {opening(run.error, _MESSAGE)}")
    return Symptom()


def without_values(text: str, length: int = _MESSAGE) -> str:
    """The opening of a text without ids, dates and amounts, which differ between runs otherwise alike."""
    return opening(_VALUE.sub("…", text[: length * 4]), length)


def _of_error(node: Node) -> Symptom:
    error, kind = node.step.error or "", error_kind(node.step)
    fault: Fault = "agent"
    if kind == "transient":
        fault = "transient"
    elif _STALE.search(error):
        fault = "source"
    elif kind == "unavailable" or (kind == "other" and _CRASHED.search(error)):
        fault = "tool"
    return Symptom(fault, f"{node.step.name} failed: {opening(error, _MESSAGE)}", node.step.name, node.ref)
