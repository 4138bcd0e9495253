"""The ticket router before and after learning, with and without the gate, on right and on noisy feedback.

python -m benchmarks.learning TICKETS.csv http://127.0.0.1:11434/v1 smollm2-1.7b FOLDER [--final]
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from openai import OpenAI

from benchmarks.learning.baselines import baselines
from benchmarks.learning.loop import Loop
from benchmarks.learning.recording import PATIENCE_S, recording
from benchmarks.learning.split import Split, mislabelled, read_split
from benchmarks.server import Server
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.llm.models import Model, Models
from db.columns import now
from vetloop_sdk import Vetloop
from vetloop_sdk.agent import Limits, OpenAIModel
from vetloop_sdk.examples.tickets import ticket_router
from vetloop_sdk.trials import TrialStatus

ARMS = ("gate", "no-gate", "gate-noisy", "no-gate-noisy")
# A small model follows one piece of advice. The gated arms pick their threshold on the trial cases.
ONE_AT_A_TIME = {"top_k": 1}
THRESHOLDS = (0.3, 0.45, 0.6)


@contextmanager
def new_loop(queues: list[str], endpoint: str, name: str) -> Iterator[Loop]:
    model = OpenAIModel(OpenAI(base_url=endpoint, api_key="none"), name, options={"temperature": 0})
    with (
        tempfile.TemporaryDirectory() as home,
        closing(Server(Path(home))) as server,
        closing(Workspace(Settings(home=Path(home)))) as workspace,
        Vetloop(server.url, "tickets", guidance_timeout=300, state_dir=Path(home, "sdk")) as client,
    ):
        access = workspace.access("tickets", "benchmark")
        with access.write() as ctx:
            Models.change(ctx, base_url=endpoint, cheap=Model(name=name), timeout_s=PATIENCE_S)
        router = ticket_router(model, client, queues)
        yield Loop(access, client, replace(router, limits=Limits(max_seconds=PATIENCE_S), bare_advice=True))


def figures(status: TrialStatus) -> dict[str, Any]:
    held_out = status.body["result"]["all_held_out"]
    rates = {arm: held_out[arm]["value"] for arm in ("baseline", "candidate")}
    named = {name: held_out[name] for name in ("pairs", "gain", "interval", "fixed", "broke")}
    return rates | named | {"verdict": status.verdict}


def through_the_gate(loop: Loop, arm: str) -> tuple[list[str], dict[str, Any]]:
    """Mine candidates, try them at each threshold, and release them with the best settings that pass.

    Returns what was released, and with which settings. Nothing is, unless a trial passes.
    """
    candidates = loop.mine()
    passed = []
    for threshold in THRESHOLDS if candidates else ():
        settings = ONE_AT_A_TIME | {"similarity_threshold": threshold}
        status = loop.try_out("trial", candidates, settings)
        print(json.dumps({"arm": arm, "set": "trial"} | settings | figures(status)), flush=True)
        if status.verdict == "passed":
            passed.append((status.gain or 0, settings))
    if not passed:
        return [], {}
    best = max(passed, key=lambda tried: tried[0])[1]
    loop.release(candidates, best, "The best of the trials that passed")
    return candidates, best


def run_arm(loop: Loop, arm: str, split: Split, options: argparse.Namespace) -> None:
    loop.begin(ONE_AT_A_TIME)
    loop.save_cases("trial", split.trial)
    loop.save_cases("final", split.final, sealed=True)
    noisy = arm.endswith("noisy")
    failed = loop.work(mislabelled(split.learn, split.queues, options.seed) if noisy else split.learn)
    if arm.startswith("gate"):
        released, settings = through_the_gate(loop, arm)
    else:
        released, settings = loop.reflect_on_each(failed), ONE_AT_A_TIME
        loop.release(released, settings, "Every reflection, with no gate")
    result = {"arm": arm, "failed_runs": len(failed), "experiences": len(released)} | settings
    if options.final and released:
        with (options.folder / "final-uses.txt").open("a", encoding="utf-8") as uses:
            print(now().isoformat(timespec="seconds"), arm, file=uses)
        result |= {"set": "final"} | figures(loop.try_out("final", released, settings))
    print(json.dumps(result), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tickets", type=Path, help="a table with the columns text and category")
    parser.add_argument("endpoint")
    parser.add_argument("model")
    parser.add_argument("folder", type=Path, help="keeps the model's answers, and the uses of the final set")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS)
    parser.add_argument("--final", action="store_true", help="measure on the final set too")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    split = read_split(options.tickets, options.seed)
    with recording(options.endpoint, options.folder / "calls") as endpoint:
        for arm in options.arms:
            with new_loop(split.queues, endpoint, options.model) as loop:
                run_arm(loop, arm, split, options)
    for result in baselines(split, options.seed) if options.final else ():
        print(json.dumps(result))


if __name__ == "__main__":
    main()
