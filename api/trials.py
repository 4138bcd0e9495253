"""Case sets and trials, and what a runner needs of them."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, StrictBool

from api.requests import Body, Caller, parsed
from core.gate import trials
from core.trials import blind, casesets, details, opening, running, store
from core.trials.cases import Case
from core.trials.casesets import CaseSet
from core.trials.from_runs import RunChoice, cases_from_runs
from core.trials.model import State, Trial
from core.trials.plans import ArmName, Plan

router = APIRouter()


class NewCases(BaseModel, extra="forbid"):
    name: str
    cases: list[Case] = []
    from_runs: RunChoice | None = None
    sealed: bool = False
    add: bool = False


class Label(BaseModel, extra="forbid"):
    passed: StrictBool | None


@router.get("/case-sets")
def list_case_sets(caller: Caller) -> list[CaseSet]:
    with caller.read() as ctx:
        return casesets.list_sets(ctx)


@router.post("/case-sets")
def save_case_set(caller: Caller, body: Body) -> CaseSet:
    new = parsed(body, NewCases)
    with caller.write() as ctx:
        made = cases_from_runs(ctx, new.from_runs) if new.from_runs else []
        return casesets.save(ctx, new.name, new.cases + made, sealed=new.sealed, add=new.add)


@router.get("/case-sets/{name}/cases")
def get_cases(caller: Caller, name: str, version: int | None = None) -> list[Case]:
    with caller.read() as ctx:
        return casesets.read_cases(ctx, casesets.get_set(ctx, name, version))


@router.post("/case-sets/{name}/review")
def review_case_set(caller: Caller, name: str) -> CaseSet:
    with caller.write() as ctx:
        return casesets.mark_reviewed(ctx, name)


@router.get("/trials")
def list_trials(caller: Caller, state: State | None = None) -> list[Trial]:
    with caller.read() as ctx:
        return store.list_trials(ctx, state=state)


@router.post("/trials")
def open_trial(caller: Caller, body: Body) -> Trial:
    plan = parsed(body, Plan)
    with caller.write() as ctx:
        return opening.open_trial(ctx, plan)


@router.get("/trials/{trial}")
def get_trial(caller: Caller, trial: int) -> Trial:
    with caller.read() as ctx:
        return store.get_trial(ctx, trial)


@router.get("/trials/{trial}/cases")
def get_case_results(
    caller: Caller,
    trial: int,
    fate: details.Fate = "broke",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> list[details.CaseResult]:
    with caller.read() as ctx:
        return details.case_results(ctx, store.get_trial(ctx, trial), fate, limit)


@router.get("/trials/{trial}/assignments")
def get_assignments(
    caller: Caller, trial: int, arm: ArmName | None = None, after: Annotated[int, Query(ge=0, lt=2**31)] = 0
) -> list[running.Assignment]:
    with caller.read() as ctx:
        return running.assignments(ctx, trial, arm, after)


@router.post("/trials/{trial}/runs")
def submit_run(caller: Caller, trial: int, body: Body) -> Trial:
    sent = parsed(body, running.Submission)
    with caller.write() as ctx:
        return trials.submit(ctx, trial, sent)


@router.get("/trials/{trial}/answers/next")
def next_answer(caller: Caller, trial: int) -> blind.Answer | None:
    with caller.read() as ctx:
        return blind.next_answer(ctx, store.get_trial(ctx, trial))


@router.post("/trials/{trial}/answers/{answer}")
def label_answer(caller: Caller, trial: int, answer: str, body: Body) -> Trial:
    passed = parsed(body, Label).passed
    with caller.write() as ctx:
        return trials.label(ctx, trial, answer, passed)


@router.post("/trials/{trial}/conclude")
def conclude_trial(caller: Caller, trial: int) -> Trial:
    with caller.write() as ctx:
        return trials.conclude(ctx, trial)


@router.post("/trials/{trial}/cancel")
def cancel_trial(caller: Caller, trial: int) -> Trial:
    with caller.write() as ctx:
        return opening.cancel(ctx, trial)
