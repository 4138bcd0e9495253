"""Drawing an audit: its runs, their order, their forms and their reviewers are fixed at once."""

import math
import secrets

from sqlmodel import col, select

from core.audits.faults import suspect_runs
from core.audits.forms import plain_form, rubric_form
from core.audits.plans import Plan
from core.audits.population import Selection, random_sample
from core.base import history
from core.base.errors import InvalidError
from core.base.text import counted
from core.base.workspace import Context
from core.runs.store import last_key
from core.runs.units import unit_name
from core.scoring.rubrics import current_rubrics, rubric_for
from db.tables.audits import AuditItemRow, AuditRow
from db.tables.runs import RunRow

_SEEDS = 1_000_000


def draw(ctx: Context, plan: Plan, *, weekly: bool = False) -> AuditRow:
    """Draw an audit by the plan, and store it.

    The same seed on the same runs gives the same draw. A period with fewer runs gives them all.
    """
    plain_form(ctx, plan.dimensions)  # An unknown dimension is refused before any run is read.
    seed = new_seed() if plan.seed is None else plan.seed
    selection = (suspect_runs if plan.faults else random_sample)(ctx, plan, seed)
    if not selection.picks:
        units = f"{unit_name(ctx)}s"
        lacking = f"suspect {units} that people have yet to score" if plan.faults else f"{units} to draw from"
        raise InvalidError(f"This {'period' if plan.since or plan.until else 'project'} has no {lacking}.")
    return store_audit(ctx, plan, selection, seed, weekly=weekly)


def new_seed() -> int:
    return secrets.randbelow(_SEEDS)


def store_audit(
    ctx: Context,
    plan: Plan,
    selection: Selection,
    seed: int,
    *,
    weekly: bool = False,
    rollout_key: int | None = None,
) -> AuditRow:
    """Store the audit of these picks. That of a rollout asks only about the plan's dimensions."""
    plain = plain_form(ctx, plan.dimensions)
    picked = select(RunRow).where(col(RunRow.key).in_([pick.run_key for pick in selection.picks]))
    runs = {run.key: run for run in ctx.session.exec(picked)}
    rubrics = current_rubrics(ctx)
    forms, places = [], {}
    for task_type in dict.fromkeys(runs[pick.run_key].task_type for pick in selection.picks):
        rubric = rubric_for(rubrics, task_type)
        form = rubric_form(rubric) if rubric else plain
        if rollout_key:
            asked = [one for one in form.questions if one.dimension in plan.dimensions]
            form = form.model_copy(update={"questions": asked}) if asked else plain
        if form not in forms:
            forms.append(form)
        places[task_type] = forms.index(form)

    audit = AuditRow(
        project_key=ctx.project_key,
        random=not (plan.faults or rollout_key),
        rollout_key=rollout_key,
        unit=unit_name(ctx),
        seed=seed,
        since=plan.since,
        until=plan.until,
        last_run_key=last_key(ctx),
        population=selection.population,
        drawn_by=ctx.actor,
        weekly=weekly,
        plan=plan.model_dump(mode="json"),
        forms=[form.model_dump() for form in forms],
    )
    ctx.session.add(audit)
    ctx.session.flush()
    ctx.session.add_all(
        AuditItemRow(
            audit_key=audit.key,
            run_id=runs[pick.run_key].id,
            position=position,
            stratum=pick.stratum,
            chance=pick.chance,
            form=places[runs[pick.run_key].task_type],
            reviewers=_reviewers(plan, position, len(runs)),
        )
        for position, pick in enumerate(selection.picks)
    )
    pool = counted(selection.population, f"suspect {audit.unit}" if plan.faults else audit.unit)
    summary = f"Drew {len(runs):,} of {pool} for audit {audit.key}, with seed {seed}"
    history.record(ctx, "audit", str(audit.key), "drew", summary, detail=audit.plan)
    return audit


def _reviewers(plan: Plan, position: int, size: int) -> list[str]:
    """Who labels an item. They rotate, so loads differ by one at most. Shared items are spread evenly."""
    if not plan.reviewers:
        return []
    shared = math.ceil(round(plan.overlap * size, 6))
    first, end = (place + place * shared // size for place in (position, position + 1))
    return [plan.reviewers[slot % len(plan.reviewers)] for slot in range(first, end)]
