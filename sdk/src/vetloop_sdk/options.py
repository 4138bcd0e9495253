"""The options of the commands that run trials. The SDK's parser and the server's are both made from them."""

# ruff: noqa: RUF009 (`_option` makes a field, not a shared default.)

import argparse
import json
import os
import re
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args, get_origin

ABOUT = "Run your agent on a trial, and wait for the verdict. Exits with 1 if it fails, or 3 without one."
ABOUT_LEARNING = "Find why runs fail, and with your agent try, revise, prune and confirm the remedies."
_NEW, _RUN = "Opening a trial", "Running it"


class UsageError(Exception):
    """The command is wrong."""


def _option(flag: str, group: str | None, help: str, default: Any = None, variable: str | None = None) -> Any:
    return field(default=default, metadata={"flag": flag, "group": group, "help": help, "variable": variable})


@dataclass(frozen=True)
class Options:
    number: int | None = _option("", None, "The trial to resume. Default: the latest open one.")
    cases: str | None = _option("--cases", _NEW, "The case set to open a new trial on.")
    revisions: list[str] | None = _option("--try", _NEW, "A proposal's id. Repeat for a batch.")
    leave_out: str | None = _option("--leave-out", _NEW, "Measure what this member adds to the batch.")
    without: list[str] | None = _option("--without", _NEW, "Take this proposal out of the candidate.")
    draft: bool = _option("--draft", _NEW, "Try all the changes in the draft.", False)
    settings: list[str] | None = _option("--set", _NEW, "NAME=VALUE for the candidate, as JSON or text.")
    code: bool = _option("--code", _NEW, "The arms are two checkouts of your code.", False)
    baseline: str | None = _option("--baseline", _NEW, "A version's label. Default: the live one.")
    scoring: Literal["expected", "check", "judge", "people"] | None = _option(
        "--scoring",
        _NEW,
        "How runs are scored. Default: expected if every case has a result, otherwise check.",
    )
    contains: bool = _option("--contains", _NEW, "Pass if the output contains the expected text.", False)
    repeats: int | None = _option(
        "--repeats", _NEW, "Runs of each case in each arm, for an agent whose results vary."
    )
    limits: list[str] | None = _option(
        "--limit", _NEW, "The allowed rise, as cost_rise=0.5 or latency_rise=off. Default: 0.25."
    )
    agent: str | None = _option("--agent", _RUN, "module:name of an Agent, or of a function of a case.")
    check: str | None = _option("--check", _RUN, "module:name of a function of a case and its output.")
    arm: Literal["baseline", "candidate"] | None = _option("--arm", _RUN, "Run only this arm.")
    workers: int = _option("--workers", _RUN, "How many cases to run at once.", 1)
    wait: float = _option("--wait", _RUN, "Seconds to wait for other runners, a judge or people.", 3600)
    must_pass: bool = _option("--must-pass", _RUN, "Exit 1 when it is unclear, too.", False)
    url: str | None = _option("--url", None, "The server's address.", variable="VETLOOP_URL")
    project: str = _option("--project", None, "The project to work in.", "default", "VETLOOP_PROJECT")
    as_json: bool = _option("--json", None, "Print one JSON value.", False)

    def __post_init__(self) -> None:
        if self.workers < 1 or not self.wait >= 0:
            raise UsageError("--workers must be at least 1, and --wait at least 0.")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise UsageError("--url must look like http://host:8501.")
        if (self.cases and self.number is not None) or (self.plan() and not self.cases):
            raise UsageError("Either name a trial, or open one with --cases and what to try.")
        if (self.check or self.arm) and not self.agent:
            raise UsageError("--check and --arm go with --agent.")

    def plan(self) -> dict[str, Any]:
        """What a new trial is to try."""
        names = ("revisions", "leave_out", "without", "draft", "code", "baseline", "scoring")
        given = {name: getattr(self, name) for name in names} | {"match": self.contains and "contains"}
        given["changes"] = self.settings and {"settings": _named_values(self.settings)}
        limits = {name: None if one == "off" else one for name, one in _named_values(self.limits).items()}
        if limits.keys() - {"cost_rise", "latency_rise"}:
            raise UsageError("--limit takes cost_rise and latency_rise.")
        repeats = {} if self.repeats is None else {"repeats": self.repeats}
        return {name: value for name, value in given.items() if value} | limits | repeats


def _as_for_a_trial(name: str) -> Any:
    [same] = [one for one in fields(Options) if one.name == name]
    return field(default=same.default, metadata={**same.metadata, "group": same.metadata["group"] and _RUN})


@dataclass(frozen=True)
class LearningOptions:
    agent: str | None = _as_for_a_trial("agent")
    check: str | None = _as_for_a_trial("check")
    cases: str | None = _option("--cases", _RUN, "More cases for choosing among the remedies.")
    scoring: Literal["expected", "check", "judge", "people"] | None = _option(
        "--scoring", _RUN, "How runs are scored. Default: expected, a trusted judge or check."
    )
    contains: bool = _as_for_a_trial("contains")
    repeats: int | None = _as_for_a_trial("repeats")
    limits: list[str] | None = _as_for_a_trial("limits")
    workers: int = _as_for_a_trial("workers")
    wait: float = _option("--wait", _RUN, "Seconds to wait at each stage for a model or people.", 3600)
    must_pass: bool = _option("--must-pass", _RUN, "Exit 1 unless a set is confirmed.", False)
    url: str | None = _as_for_a_trial("url")
    project: str = _as_for_a_trial("project")
    as_json: bool = _as_for_a_trial("as_json")

    def running(self) -> Options:
        """How each of the set's trials is run."""
        names = ("agent", "check", "workers", "wait", "url", "project")
        return Options(**{name: getattr(self, name) for name in names})

    def plan(self) -> dict[str, Any]:
        names = ("scoring", "contains", "repeats", "limits")
        plan = Options(cases="any", **{name: getattr(self, name) for name in names}).plan()
        return ({"scoring": "check"} if self.check else {}) | plan | {"cases": self.cases}


def add_options(parser: argparse.ArgumentParser, options: type[Options | LearningOptions] = Options) -> None:
    groups = {name: parser.add_argument_group(name) for name in (_NEW, _RUN)}
    for one in fields(options):
        flag, group, help, variable = one.metadata.values()
        named: dict[str, Any] = {"dest": one.name} if flag else {"nargs": "?"}
        default = os.environ.get(variable or "") or one.default
        how = named | _how_to_read(next(iter(get_args(one.type)), one.type), flag)
        groups.get(group, parser).add_argument(flag or one.name, help=help, default=default, **how)


def _how_to_read(kind: Any, flag: str) -> dict[str, Any]:
    if kind is bool:
        return {"action": "store_true"}
    if get_origin(kind) is Literal:
        return {"choices": get_args(kind)}
    shown = {"metavar": flag.lstrip("-").upper() or None}
    return shown | ({"action": "append"} if get_origin(kind) is list else {"type": kind})


def _named_values(lines: list[str] | None) -> dict[str, Any]:
    values = {}
    for line in filter(str.strip, lines or ()):
        name, value, *_ = (part.strip() for part in [*re.split("[=＝]", line, maxsplit=1), ""])
        if not (name and value):
            raise UsageError(f'Write each setting as name = value, not as "{line}".')
        try:
            values[name] = json.loads(value, parse_constant=str)
        except ValueError:
            values[name] = value
    return values
