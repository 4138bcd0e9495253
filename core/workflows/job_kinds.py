"""Every kind of batch job, and all periodic work. A new one takes a line here."""

from collections.abc import Callable
from datetime import datetime

from core.audits.weekly import draw_weekly
from core.base.workspace import Context
from core.workflows.backfilling import BACKFILLING, type_new_runs
from core.workflows.jobs import JobKind
from core.workflows.judging import DRAFTING, SCORING, score_share
from core.workflows.working import resume_stopped, tidy_jobs

KINDS: list[JobKind] = [SCORING, DRAFTING, BACKFILLING]

# Each is called for every project, every five minutes, in a write of its own: be brief, and call no model.
PERIODIC: list[Callable[[Context, datetime], object]] = [
    draw_weekly,
    resume_stopped,
    score_share,
    type_new_runs,
    tidy_jobs,
]
