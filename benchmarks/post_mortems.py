"""How often a post-mortem names the step that people labelled, beside the best fixed guess.

python -m benchmarks.post_mortems DATA http://127.0.0.1:8090/v1 MODEL

DATA holds the folders `agentrx` and `who-and-when`. Mining runs on its default settings.

AgentRx labels messages, and Vetloop makes one step of a tool call and its result, so either counts as right.
Many Who&When runs go wrong more than once. Where the model missed, it named an earlier step about as often as
a later one.

A failure gets one cause. AgentRx's three miscounts of T-shirts share one, and so do three of its four changes
of items before the address. The fourth also acted without the customer's confirmation, and was sorted under
that.
"""

import argparse
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.server import run_command
from core.base.settings import Settings
from core.base.workspace import Access, Workspace
from core.llm.budget import spending
from core.llm.models import Model, Models
from core.mining.groups import counting
from core.mining.learning import learn
from core.mining.selection import select_runs
from core.mining.settings import Mining
from core.runs.bodies import load_runs
from core.runs.model import Run
from core.runs.post_mortems import post_mortems_of
from core.runs.tree import nodes
from core.stats.intervals import wilson

FILES = {"agentrx": "failed-runs.json", "who-and-when": "runs.jsonl"}
_ITEMS_BEFORE_ADDRESS = {"41", "72", "98", "105"}


def _agentrx(folder: Path, runs: list[Run]) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """Each run's labelled steps, and the sets of runs that should share a cause, all by the task's id."""
    messages = {
        str(one["task_id"]): one["traj"] for one in json.loads((folder / FILES["agentrx"]).read_text())
    }
    refs = {run.task_id: [node.ref for node in nodes(run)] for run in runs}
    steps, miscounts = {}, set()
    for label in json.loads((folder / "failure-labels.json").read_text()):
        task = str(label["trajectory_id"])
        [root] = [one for one in label["failures"] if one["failure_id"] == label["root_cause"]["failure_id"]]
        held = zip(refs[task], _messages_of_steps(messages[task]), strict=True)
        steps[task] = {ref for ref, numbers in held if root["step_number"] in numbers}
        if re.search("t.?shirt", root["step_reason"], re.I) and re.search(
            "count|number", root["step_reason"]
        ):
            miscounts.add(task)
    return steps, {"miscounts of T-shirts": miscounts, "items before the address": _ITEMS_BEFORE_ADDRESS}


def _messages_of_steps(messages: list[dict[str, Any]]) -> Iterator[set[int]]:
    """The labels count messages, and Vetloop makes one step of a call and its result."""
    for number, message in enumerate(messages, 1):
        if message["role"] != "tool" and message.get("content"):
            yield {number}
        for place, _ in enumerate(message.get("tool_calls") or (), 1):
            yield {number, number + place}


def _best_fixed_guess(runs: dict[str, Run], labelled: dict[str, set[str]]) -> tuple[str, int]:
    """The best of always naming the nth step or tool call, from either end. It is picked with hindsight."""
    hits = Counter[str]()
    for name, run in runs.items():
        for noun, kinds in (("step", None), ("tool call", "tool")):
            refs = [node.ref for node in nodes(run) if kinds in (None, node.step.kind)]
            for end, ordered in (("", refs), (" from the end", refs[::-1])):
                hits.update(f"{noun} {n}{end}" for n, ref in enumerate(ordered, 1) if ref in labelled[name])
    return hits.most_common(1)[0]


def measure(access: Access, folder: Path) -> dict[str, Any]:
    errors = learn(access).errors
    with access.read() as ctx:
        runs = load_runs(ctx, [row.key for row in select_runs(ctx, Mining()).failed])
        read, causes = post_mortems_of(ctx, runs), {one.run_key: one.group_key for one in counting(ctx)}
        spent = spending(ctx)
    names = {key: str(run.task_id or run.id) for key, run in runs.items()}
    if folder.name == "agentrx":
        labelled, together = _agentrx(folder, list(runs.values()))
    else:
        labels = map(json.loads, (folder / "labels.jsonl").read_text().splitlines())
        labelled, together = {one["run_id"]: {one["step"]} for one in labels}, {}
    right = sum(one.step in labelled[names[key]] for key, one in read.items())
    return {
        "set": folder.name,
        "failures": len(runs),
        "read": len(read),
        "right_step": right,
        "interval": wilson(right, len(runs)).interval,
        "best_fixed_guess": _best_fixed_guess({names[key]: run for key, run in runs.items()}, labelled),
        "with_a_cause": len(causes),
        "causes": len(set(causes.values())),
        "alone_in_their_cause": sum(size == 1 for size in Counter(causes.values()).values()),
        "should_share": {
            title: {names[key]: causes.get(key) for key in runs if names[key] in own}
            for title, own in together.items()
        },
        "calls": sum(row.calls for row in spent),
        "tokens": sum(row.tokens for row in spent),
        "unanswered": len(errors),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("endpoint")
    parser.add_argument("model")
    parser.add_argument("--home", type=Path, help="keep the projects in this data folder, to look at them")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        home = options.home or Path(temporary)
        for name, file in FILES.items():
            run_command(home, "import", options.data / name / file, "--project", name).check_returncode()
            with closing(Workspace(Settings(home=home))) as workspace:
                access = workspace.access(name, "benchmark")
                with access.write() as ctx:
                    Models.change(ctx, base_url=options.endpoint, strong=Model(name=options.model))
                print(json.dumps(measure(access, options.data / name)), flush=True)


if __name__ == "__main__":
    main()
