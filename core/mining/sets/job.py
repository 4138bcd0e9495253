"""Moving a set of remedies on in the background, since some stages call a model."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from core.base.errors import InvalidError
from core.base.workspace import Access, Context
from core.jobs import Arguments, JobKind
from core.llm.failures import ModelError
from core.mining.job import submit_once
from core.mining.sets import stages
from core.mining.sets.model import SetPlan, under_way
from core.runs.arrivals import newest_run


def _work(access: Access, _arguments: Arguments, _run_keys: Sequence[int]) -> None:
    with access.read() as ctx:
        row = under_way(ctx)
    # The set shows the error, and starting it again is the way to retry.
    with suppress(ModelError, InvalidError):
        if row:
            stages.advance(access, row.key)


REMEDIES = JobKind("remedies", _work)


def start_set(ctx: Context, plan: SetPlan) -> int:
    """Start a set in the background, or take up the one that is under way, and return its number."""
    if newest_run(ctx) is None:
        raise InvalidError("This project has no runs to learn from.")
    key = stages.start(ctx, plan)
    move_on(ctx)
    return key


def move_on(ctx: Context, _at: datetime | None = None) -> None:
    """Queue the next stage of the set that is under way, unless it waits for a trial or met an error."""
    row = under_way(ctx)
    if row and not (row.progress.get("error") or stages.waits_for_trial(ctx, row)):
        submit_once(ctx, REMEDIES, "Prepare the next trial of the remedies")
