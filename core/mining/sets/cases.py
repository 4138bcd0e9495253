"""A set's cases, from the project's own runs: some to choose on, and others that only confirm the choice."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from core.base.errors import ConflictError, InvalidError
from core.base.workspace import Access, Context
from core.guidance.similarity import Similarity
from core.mining.groups import counting
from core.mining.holding_out import is_for_confirming, place_of
from core.mining.selection import select_runs
from core.mining.sets.model import Member, SetPlan
from core.mining.settings import Mining
from core.proposals.store import evidence_of, get_proposal
from core.runs.post_mortems import post_mortems_of
from core.trials import casesets
from core.trials.cases import GUARDING, Case, Part
from core.trials.from_runs import RunChoice, cases_from_runs
from core.trials.judged import trusted_judges
from core.trials.plans import Scoring
from db.tables.runs import RunRow

# For choosing. Each cause has its few, and the larger causes fill each part up.
_ORIGINALS, _HELD_OUT, _FAILURES_IN_A_PART, _SUCCESSES = 2, 4, 40, 16
_FAILURES_TO_CONFIRM, _SUCCESSES_TO_CONFIRM = 60, 24
_SENTENCE = re.compile(r"\s\S+\s.*[.!?]\s*$|[。！？]", re.DOTALL)


@dataclass(frozen=True)
class Cases:
    choosing: list[Case]
    confirming: list[Case]
    scoring: Scoring


def build_cases(access: Access, members: Sequence[Member], plan: SetPlan) -> Cases:
    """It embeds, so call it outside a write."""
    with access.read() as ctx:
        selected, similarity = select_runs(ctx, Mining.load(ctx)), Similarity.of(ctx)
        cited, by_cause = _cited(ctx, members), _failures(ctx, selected.failed, members)
        failed = sorted((row for own in by_cause for row in own), key=place_of)
        seen = {place_of(row) for row in (*selected.failed, *selected.passed) if row.id in cited}
    tenants = {row.tenant for row in failed}
    passed = [row for row in selected.passed if row.tenant in tenants or None in tenants]
    closeness = (
        similarity.best_of([row.task for row in failed], [row.task for row in passed]) if failed else []
    )
    nearest = [row for _, row in sorted(zip(closeness, passed, strict=False), key=_nearest_first)]

    def fresh(rows: Sequence[RunRow], *, confirming: bool) -> list[RunRow]:
        own = (row for row in rows if place_of(row) not in seen and is_for_confirming(row) == confirming)
        return list({place_of(row): row for row in own}.values())

    choosing: dict[Part, list[RunRow]] = _guards(fresh(nearest, confirming=False), _SUCCESSES)
    choosing["original"] = _spread([[row for row in own if row.id in cited] for own in by_cause], _ORIGINALS)
    choosing["new"] = _spread([fresh(own, confirming=False) for own in by_cause], _HELD_OUT)
    confirming = _guards(fresh(nearest, confirming=True), _SUCCESSES_TO_CONFIRM)
    confirming["new"] = fresh(failed, confirming=True)[:_FAILURES_TO_CONFIRM]
    with access.read() as ctx:
        return _scored(ctx, [*_own_set(ctx, plan), *_made(ctx, choosing)], _made(ctx, confirming), plan)


def _spread(by_cause: list[list[RunRow]], each: int) -> list[RunRow]:
    first = [row for own in by_cause for row in own[:each]]
    others = sorted((row for own in by_cause for row in own[each:]), key=place_of)
    return first + others[: max(_FAILURES_IN_A_PART - len(first), 0)]


def _nearest_first(pair: tuple[float, RunRow]) -> tuple[float, str]:
    return -round(pair[0], 3), pair[1].id


def _cited(ctx: Context, members: Sequence[Member]) -> set[str]:
    keys = [one.key for member in members for one in get_proposal(ctx, member.id).revisions]
    return {link.run_id for links in evidence_of(ctx, keys).values() for link in links}


def _failures(ctx: Context, failed: Sequence[RunRow], members: Sequence[Member]) -> list[list[RunRow]]:
    """Each cause's failures, in their fixed random order. One whose check is in doubt makes no case."""
    cause_of = {one.run_key: one.group_key for one in counting(ctx)}
    read, by_cause = post_mortems_of(ctx, cause_of), defaultdict(list)
    for row in sorted(failed, key=lambda row: (place_of(row), row.id)):
        if row.key not in read or read[row.key].fault != "check":
            by_cause[cause_of.get(row.key)].append(row)
    return [by_cause[cause] for cause in dict.fromkeys(one.cause for one in members)]


def _guards(nearest: list[RunRow], count: int) -> dict[Part, list[RunRow]]:
    """Successes that read most like the failures, and as many of the others at random."""
    half = min(count, len(nearest)) // 2
    return {"lookalike": nearest[:half], "success": sorted(nearest[half:], key=place_of)[: count - half]}


def _made(ctx: Context, by_part: dict[Part, list[RunRow]]) -> list[Case]:
    cases = []
    for part, row in ((part, row) for part, rows in by_part.items() for row in rows):
        with suppress(InvalidError):  # Such as a conversation with an erased turn.
            made = cases_from_runs(ctx, RunChoice(run_ids=[row.id]))
            # One that passed on another dimension, or by another source, would expect its own bad output.
            wrong = {"expected": None} if made[0].part == "success" and part not in GUARDING else {}
            cases.append(made[0].model_copy(update={"part": part} | wrong))
    return cases


def _own_set(ctx: Context, plan: SetPlan) -> list[Case]:
    if not plan.cases:
        return []
    if (own := casesets.get_set(ctx, plan.cases)).sealed:
        raise InvalidError(f"{own.name} is sealed, so nothing may be chosen on it.")
    return list(casesets.load_cases(ctx, own.key).values())


def _scored(ctx: Context, choosing: list[Case], confirming: list[Case], plan: SetPlan) -> Cases:
    chosen_on = _once_each(choosing)
    confirming = [case for asked, case in _once_each(confirming).items() if asked not in chosen_on]
    choosing = list(chosen_on.values())
    scoring = plan.scoring or _scoring(ctx, [*choosing, *confirming])
    if scoring == "expected":
        choosing, confirming = ([one for one in own if one.has_expectation] for own in (choosing, confirming))
    return Cases(choosing, confirming, scoring)


def _once_each(cases: list[Case]) -> dict[str, Case]:
    """A task may have both passed and failed. The user's own case of it wins, and then the failure."""
    found: dict[str, Case] = {}
    for case in sorted(cases, key=lambda one: (not one.id, one.part in GUARDING)):
        found.setdefault(case.question, case)
    return found


def _can_be_matched(case: Case) -> bool:
    """A correction such as "Only paid orders count." says what is right, but no answer would equal it."""
    is_prose = isinstance(case.expected, str) and _SENTENCE.search(case.expected)
    return case.checks_calls or (case.expected is not None and not is_prose)


def _scoring(ctx: Context, cases: list[Case]) -> Scoring:
    failures = [case for case in cases if case.part in ("original", "new")]
    if 2 * sum(map(_can_be_matched, failures)) >= len(failures):
        return "expected"
    with suppress(InvalidError, ConflictError):
        trusted_judges(ctx, {case.task_type for case in cases})
        return "judge"
    return "check"
