"""A plain SQL agent before and after learning from corrections, by Vetloop and by three rivals.

python -m benchmarks.geoquery DATA FOLDER AGENT_ENDPOINT AGENT_MODEL LARGE_ENDPOINT LARGE_MODEL [--final]

FOLDER keeps the agent's replies and the projects, so the same command resumes. Without --final, each way is
measured on the questions that it chose on, which flatters it. "noisy" makes a fifth of the corrections
wrong, and "drafts" releases the remedies with no trial.
"""

import argparse
import json
from collections import defaultdict
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.geoquery import rivals
from benchmarks.geoquery.agent import SqlAgent
from benchmarks.geoquery.data import Question, Split, read_split
from benchmarks.geoquery.loop import Loop
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.llm.models import Model, Models
from core.stats.intervals import mean_estimate

WAYS = ("vetloop", "one-call", "examples", "gepa", "vetloop-noisy", "vetloop-drafts")


def learn(
    way: str, workspace: Workspace, agent: SqlAgent, split: Split, large: rivals.LargeModel, agent_runs: int
) -> tuple[rivals.Prompter, dict[str, Any]]:
    if way.startswith("vetloop"):
        loop = Loop(workspace.access(way, "benchmark"), agent)
        with loop.access.write() as ctx:
            Models.change(ctx, base_url=large.endpoint, strong=Model(name=large.name))
        return loop.prompt_for, loop.learn(split, noisy="noisy" in way, tried="drafts" not in way)
    if way == "gepa":
        prompt_for = rivals.with_gepa(agent, split, large, agent_runs)
    elif way == "one-call":
        prompt_for = rivals.one_call(agent, split, large)
    else:
        prompt_for = rivals.nearest_successes(agent, split)
    return prompt_for, {
        "agent_runs": len(agent.asked),
        "large_calls": large.calls,
        "large_tokens": large.tokens,
    }


def right_answers(agent: SqlAgent, prompt_for: rivals.Prompter, questions: list[Question]) -> list[bool]:
    tries = agent.answer_all([(prompt_for(one), one.text) for one in questions])
    return [own[-1].rows == one.rows for one, own in zip(questions, tries, strict=True)]


def difference(after: list[bool], before: list[bool], questions: list[Question]) -> dict[str, Any]:
    """The paired difference, with each family as one cluster."""
    changes = [int(one) - int(other) for one, other in zip(after, before, strict=True)]
    return asdict(mean_estimate(changes, clusters=[one.family for one in questions]))


def summary(right: list[bool], agent: SqlAgent, questions: list[Question]) -> dict[str, Any]:
    """A few families hold many of the questions, so `mean_of_families` counts each family once."""
    families = defaultdict(list)
    for question, is_right in zip(questions, right, strict=True):
        families[question.family].append(is_right)
    return {
        "right": sum(right),
        "mean_of_families": fmean(map(fmean, families.values())),
        "tokens_per_question": sum(agent.tokens.values()) // len(questions),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "folder"):
        parser.add_argument(name, type=Path)
    for name in ("agent_endpoint", "agent_model", "large_endpoint", "large_model"):
        parser.add_argument(name)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--gepa-runs", type=int, help="its agent runs. Default: as many as Vetloop used")
    parser.add_argument("--final", action="store_true", help="measure on the final questions")
    options = parser.parse_args()
    if "gepa" in options.ways and not (options.gepa_runs or "vetloop" in options.ways):
        parser.error("gepa needs --gepa-runs, or vetloop among the ways")
    split = read_split(options.data)
    questions = split.final if options.final else split.trial
    agent_runs = options.gepa_runs

    def new_agent() -> SqlAgent:
        database, replies = options.data / "geography.sqlite", options.folder / "agent"
        return SqlAgent(database, options.agent_endpoint, options.agent_model, replies)

    plain = new_agent()
    right = {"none": right_answers(plain, lambda _question: plain.prompt, questions)}
    print(json.dumps({"way": "none"} | summary(right["none"], plain, questions)), flush=True)
    for way in (one for one in WAYS if one in options.ways):
        large, agent = rivals.LargeModel(options.large_endpoint, options.large_model), new_agent()
        # A data folder each, since the rows' keys seed the samples of cases.
        with closing(Workspace(Settings(home=options.folder / way))) as workspace:
            prompt_for, took = learn(way, workspace, new_agent(), split, large, agent_runs)
            right[way] = right_answers(agent, prompt_for, questions)
        agent_runs = agent_runs or (took["agent_runs"] if way == "vetloop" else None)
        found = {"way": way} | summary(right[way], agent, questions)
        found["gain"] = difference(right[way], right["none"], questions)
        if way != "vetloop" and "vetloop" in right:
            found["vetloop_ahead_by"] = difference(right["vetloop"], right[way], questions)
        print(json.dumps(found | took), flush=True)


if __name__ == "__main__":
    main()
