"""Case sets and trials, and what a runner needs of them."""

from typing import Annotated

from fastapi import Depends, Query
from pydantic import BaseModel, RootModel, StrictBool

from api.paging import Limit
from api.routing import Needs, Reader, Reviewer, Router
from core.base.paging import DEFAULT_PAGE
from core.base.workspace import Access
from core.gate import trials
from core.trials import blind, casesets, details, opening, running, store, wording
from core.trials.cases import Case
from core.trials.casesets import CaseSet
from core.trials.from_runs import RunChoice, cases_from_runs
from core.trials.model import State, Trial
from core.trials.plans import ArmName, Plan

router = Router(tags=["trials"])


Runner = Annotated[Access, Depends(Needs("trials"))]
# A trial's runner needs its state, and that is no secret from a viewer.
RunnerOrReader = Annotated[Access, Depends(Needs("read", "trials"))]


class TrialPlan(Plan):
    __doc__ = Plan.__doc__


class NewCases(BaseModel, extra="forbid"):
    """Cases for a set, given or made from runs. With `add`, the set keeps those that it has."""

    name: str
    cases: list[Case] = []
    from_runs: RunChoice | None = None
    sealed: bool = False
    add: bool = False


class TextTable(RootModel[list[list[str]]]):
    """Rows of cells in words. The first row is the header."""


class AnswerLabel(BaseModel, extra="forbid"):
    passed: StrictBool | None


@router.get("/case-sets")
def list_case_sets(caller: Reader) -> list[CaseSet]:
    """List the latest version of each case set."""
    with caller.read() as ctx:
        return casesets.list_sets(ctx)


@router.post("/case-sets")
def save_case_set(caller: Reviewer, new: NewCases) -> CaseSet:
    """Save cases as the next version of a set."""
    with caller.write() as ctx:
        made = cases_from_runs(ctx, new.from_runs) if new.from_runs else []
        return casesets.save(ctx, new.name, new.cases + made, sealed=new.sealed, add=new.add)


@router.get("/case-sets/{name}/cases")
def list_cases(caller: Reader, name: str, version: int | None = None) -> list[Case]:
    """Read a set's cases, unless it is sealed."""
    with caller.read() as ctx:
        return casesets.read_cases(ctx, casesets.get_set(ctx, name, version))


@router.post("/case-sets/{name}/review")
def review_case_set(caller: Reviewer, name: str) -> CaseSet:
    """Record that a set's expected results were checked."""
    with caller.write() as ctx:
        return casesets.mark_reviewed(ctx, name)


@router.get("/trials")
def list_trials(caller: RunnerOrReader, state: State | None = None) -> list[Trial]:
    """List the latest trials."""
    with caller.read() as ctx:
        return store.list_trials(ctx, state=state)


@router.post("/trials")
def open_trial(caller: Runner, plan: TrialPlan) -> Trial:
    """Open a trial, which freezes its arms and cases."""
    with caller.write() as ctx:
        return opening.open_trial(ctx, plan)


@router.get("/trials/{trial}")
def get_trial(caller: RunnerOrReader, trial: int) -> Trial:
    """Read a trial's progress and result.

    In `result`, `held_out` covers the cases that the change `reached`, and `all_held_out` covers all.
    """
    with caller.read() as ctx:
        return store.get_trial(ctx, trial)


@router.get("/trials/{trial}/tables")
def get_trial_tables(caller: RunnerOrReader, trial: int) -> list[TextTable]:
    """Read a verdict's figures as tables of text.

    The first row of each is its header.
    """
    with caller.read() as ctx:
        return [*map(TextTable, wording.tables(store.get_trial(ctx, trial)))]


@router.get("/trials/{trial}/cases")
def list_case_results(
    caller: Reader,
    trial: int,
    fate: details.Fate = "broke",
    limit: Limit = DEFAULT_PAGE,
) -> list[details.CaseResult]:
    """List the cases behind a verdict."""
    with caller.read() as ctx:
        return details.case_results(ctx, store.get_trial(ctx, trial), fate, limit)


@router.get("/trials/{trial}/assignments")
def list_assignments(
    caller: Runner, trial: int, arm: ArmName | None = None, after: Annotated[int, Query(ge=0, lt=2**31)] = 0
) -> list[running.Assignment]:
    """List the next attempts that the runner has to run."""
    with caller.read() as ctx:
        return running.assignments(ctx, trial, arm, after)


@router.post("/trials/{trial}/runs")
def submit_trial_run(caller: Runner, trial: int, sent: running.Submission) -> Trial:
    """Submit an attempt's run.

    Only the first one counts. A run with guidance from outside its arm is refused, and so is a conversation's
    without the number of `turns` that were run.
    """
    with caller.write() as ctx:
        return trials.submit(ctx, trial, sent)


@router.get("/trials/{trial}/answers/next")
def get_next_answer(caller: Reader, trial: int) -> blind.Answer | None:
    """Get an answer to score, without its arm."""
    with caller.read() as ctx:
        return blind.next_answer(ctx, store.get_trial(ctx, trial))


@router.post("/trials/{trial}/answers/{answer}")
def label_answer(caller: Reviewer, trial: int, answer: str, given: AnswerLabel) -> Trial:
    """Score an answer, or send null if you cannot tell."""
    with caller.write() as ctx:
        return trials.label(ctx, trial, answer, given.passed)


@router.post("/trials/{trial}/conclude")
def conclude_trial(caller: Reviewer, trial: int) -> Trial:
    """Conclude a trial now. Unfinished cases count as inconclusive."""
    with caller.write() as ctx:
        return trials.conclude(ctx, trial)


@router.post("/trials/{trial}/cancel")
def cancel_trial(caller: Reviewer, trial: int) -> Trial:
    """End a trial without a verdict."""
    with caller.write() as ctx:
        return opening.cancel(ctx, trial)
