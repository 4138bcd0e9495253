"""A small rubric, and ways to put the judge to work, for the tests of judging and of jobs."""

import threading

from core import jobs
from core.jobs.runner import advance
from core.judging.batches import Selection, plan_batch
from core.judging.job import start_scoring
from core.scoring.counting import scores_of
from core.scoring.rubrics import Rubric, save_rubric
from core.service.job_kinds import KINDS


def dimension(name, values, pass_mark):
    levels = [{"value": value, "description": f"Level {value}"} for value in values]
    return {"name": name, "question": f"How is {name}?", "levels": levels, "pass_mark": pass_mark}


RUBRIC = Rubric(
    name="support",
    dimensions=[dimension("solved", (0, 1), 1), dimension("语气", (1, 2, 3), 2)],
    primary="solved",
)


def verdict(solved=1, tone=3, confidence="high", reason="It shows."):
    marks = {"solved": {"reason": reason, "score": solved}, "语气": {"reason": reason, "score": tone}}
    return {"scores": marks, "confidence": confidence}


def set_up(access, endpoint, **settings):
    endpoint.connect(access, **settings).default = verdict()
    with access.write() as ctx:
        save_rubric(ctx, RUBRIC)


def runs(count, **fields):
    return [{"id": f"r{n}", "task": f"Task number {n}.", "output": "Done.", **fields} for n in range(count)]


def labelled_runs(count):
    """Every third run gives up, and a simulated reviewer fails exactly those."""
    made = [run | {"output": "Done." if n % 3 else "I give up."} for n, run in enumerate(runs(count))]
    label = {"dimension": "solved", "source": "human", "rater": "reviewer-1"}
    return made + [label | {"run_id": run["id"], "value": run["output"] == "Done."} for run in made]


def teachable(request):
    """A model that passes every run, until new wording or an example tells it about giving up."""
    asked = request.body["response_format"]["json_schema"]["schema"]["properties"]
    if "question" in asked:
        levels = {"level_0": "The agent surrenders.", "level_1": "The task is done."}
        return {"diagnosis": "It passes runs that give up.", "question": "Was it solved?"} | levels
    if "cases" in asked:
        return {"diagnosis": "It passes runs that give up.", "cases": [2, 2, 1]}
    taught = "surrenders" in request.text or "Example. People" in request.text
    return verdict(int(not (taught and "I give up." in request.text.split("The run to score")[1])))


def start(access, **selection):
    with access.write() as ctx:
        return start_scoring(ctx, plan_batch(ctx, Selection(**selection))).key


def finish(access, key, kind=None):
    """Carry a job out in this thread, without DBOS."""
    with access.read() as ctx:
        job = jobs.get_job(ctx, key)
    kind = kind or next(known for known in KINDS if known.name == job.kind)
    while advance(access, kind, key, job.workflow_id, threading.Event()):
        pass
    with access.read() as ctx:
        return jobs.get_job(ctx, key)


def judge(access, **selection):
    return finish(access, start(access, **selection))


def judge_scores(access, *run_ids):
    with access.read() as ctx:
        return [score for score in scores_of(ctx, run_ids) if score.source == "judge"]
