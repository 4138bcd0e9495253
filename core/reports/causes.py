"""The main causes of the failures that began in a period."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime

from pydantic import BaseModel
from sqlmodel import col, select

from core.base import history
from core.base.workspace import Context
from core.mining.grouping import names_a_symptom
from core.mining.groups import CAUSE, Group, get_group, of_project
from core.mining.learning import last_pass
from core.mining.selection import Selected, failure_line, mined_dimension, select_runs
from core.mining.settings import Mining
from core.mining.traffic import Traffic
from core.mining.triage import without_values
from core.reports.blinding import Waiting
from core.reports.period import Period
from core.runs.exclusions import excluded
from core.runs.post_mortems import post_mortems_of
from core.runs.units import unit_name
from core.scoring.scales import Scale
from core.scoring.series import values_in
from core.stats.intervals import Estimate, wilson
from db.tables.mining import GroupRunRow
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow

MOST_CAUSES = 8
_STATES = {"fixed": "fixed", "ignored": "ignored", "reopened": "open"}
_DECISIONS_READ = 200


class CauseShare(BaseModel):
    """One cause. `share` is of the period's examined failures, and `state` is as at the period's end.

    `named_by` is "a person", "a model", or null where the failures only look alike.
    """

    id: int
    title: str
    description: str
    fault: str
    named_by: str | None
    tenant: str | None
    task_type: str | None
    state: str
    runs: int
    share: Estimate


class FailureCauses(BaseModel):
    """The largest causes, out of the `examined` failures of the period, which began in `days`.

    `in_other_causes` and `without_cause` count the rest of those.
    """

    causes: list[CauseShare] = []
    why_unknown: str | None = None
    dimension: str
    scored_by: list[str] = []
    examined: int = 0
    days: Period | None = None
    in_other_causes: int = 0
    without_cause: int = 0


def failure_causes(ctx: Context, period: Period, waiting: Waiting) -> FailureCauses:
    settings, unit = Mining.load(ctx), unit_name(ctx)
    mined = mined_dimension(ctx, settings)
    dimension = mined.name
    if (last := last_pass(ctx)) is None:
        return FailureCauses(dimension=dimension, why_unknown="No failures have been analysed yet.")
    selected, line = select_runs(ctx, settings), failure_line(mined.scale, settings)
    cause_of, began = _members(ctx, period, line, selected)
    began |= {key: at for key, at in _examined(ctx, line, selected, last.counts).items() if period.holds(at)}
    if began.keys() <= waiting.started_at.keys():
        why = f"No failed {unit} of this period has been analysed, leaving aside any that wait in an audit."
        return FailureCauses(dimension=dimension, why_unknown=why)

    sizes = Counter(cause_of.values())
    # A cause that has only runs of an open audit would say that those runs failed, and how.
    may_be_named = {key for run, key in cause_of.items() if run not in waiting.started_at}
    largest = sorted(may_be_named, key=lambda key: (-sizes[key], key))[:MOST_CAUSES]
    causes = [
        _share(ctx, get_group(ctx, key), period, wilson(sizes[key], len(began)), sizes[key])
        for key in largest
    ]
    return FailureCauses(
        causes=causes,
        dimension=dimension,
        scored_by=[*dict.fromkeys(str(one) for one in selected.scored_by if values_in(ctx, one, began))],
        examined=len(began),
        days=Period(first_day=min(began.values()).date(), last_day=max(began.values()).date()),
        in_other_causes=len(cause_of) - sum(one.runs for one in causes),
        without_cause=len(began) - len(cause_of),
    )


def _members(
    ctx: Context, period: Period, line: Scale, selected: Selected
) -> tuple[dict[int, int], dict[int, datetime]]:
    """The period's grouped failures by run key: the cause of each that has one, and when each began.

    One that is no longer among the latest failures still counts for its own period, unless it now passes.
    """
    query = select(GroupRunRow).join(RunRow, col(RunRow.key) == GroupRunRow.run_key)
    query = query.where(of_project(ctx), period.covers(GroupRunRow.started_at))
    members = ctx.session.exec(query.where(RunRow.counted(), ~excluded(ctx))).all()
    passing = _passing(ctx, line, selected, [one.run_key for one in members if not one.current])
    failed = [one for one in members if one.run_key not in passing]
    cause_of = {one.run_key: one.group_key for one in failed if not one.left_out}
    return cause_of, {one.run_key: one.started_at for one in failed}


def _passing(ctx: Context, line: Scale, selected: Selected, run_keys: Collection[int]) -> set[int]:
    by_last_word = (values_in(ctx, series, run_keys) for series in reversed(selected.scored_by))
    values = {key: value for some in by_last_word for key, value in some.items()}
    return {key for key, value in values.items() if line.passes(value)}


def _examined(
    ctx: Context, line: Scale, selected: Selected, counts: Mapping[str, int]
) -> dict[int, datetime]:
    """When each failure of the last pass began, if it was examined, whether or not it got a cause.

    Those without a cause are not stored, so they are found again: the newest failures as of that pass.
    """
    newest, at = Traffic.of_last_pass(ctx).until, col(ObservationRow.started_at)
    began = {row.key: row.started_at for row in selected.failed if row.started_at <= newest}
    query = select(ObservationRow.run_key, at).join(RunRow, col(RunRow.key) == ObservationRow.run_key)
    query = query.where(
        at <= newest, ~line.passing(col(ObservationRow.value)), ~excluded(ctx), RunRow.whole()
    )
    for series in selected.scored_by:
        own = query.where(ObservationRow.series_key == series.key).order_by(at.desc())
        began |= dict(ctx.session.exec(own.limit(counts["failed"])).all())
    failed = began.keys() - _passing(ctx, line, selected, began)
    latest = sorted(failed, key=lambda key: (began[key], key), reverse=True)[: counts["failed"]]
    # Only a pass without a model leaves failures alone, and it examines them all.
    return {key: began[key] for key in (latest if counts.get("alone") else post_mortems_of(ctx, latest))}


def _share(ctx: Context, group: Group, period: Period, share: Estimate, runs: int) -> CauseShare:
    by_person = group.named_by or group.cause_status != "suggested"
    return CauseShare(
        id=group.key,
        title=_title(ctx, group),
        # What mining wrote of a group with one answer counts its runs of every period.
        description=group.cause if by_person or not group.answer else "",
        fault=group.fault,
        named_by="a person" if by_person else "a model" if group.signature == CAUSE else None,
        tenant=group.tenant,
        task_type=group.task_type,
        state=_state_at_end(ctx, group, period),
        runs=runs,
        share=share,
    )


def _title(ctx: Context, group: Group) -> str:
    """The group's title, unless it quotes one run, which may be a held-out case or wait in an audit.

    Failures that only look alike are named after one of their tasks, or after one of their errors.
    """
    # A merge or a split also sets `named_by`, and leaves the title as it was.
    renamed = history.count(ctx, history.HistoryFilter("failures", str(group.key), "renamed"))
    if group.signature == CAUSE or group.answer or (group.named_by and renamed):
        return group.title
    if names_a_symptom(group.title, group.signature):
        return without_values(group.title)
    return f"Similar tasks (group {group.key})"


def _state_at_end(ctx: Context, group: Group, period: Period) -> str:
    wanted = history.HistoryFilter("failures", str(group.key), until=period.until)
    actions = (one.action for one in history.entries(ctx, wanted, limit=_DECISIONS_READ))
    return next((_STATES[action] for action in actions if action in _STATES), "open")
