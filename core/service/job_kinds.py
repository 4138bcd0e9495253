"""Every kind of batch job, and all periodic work. A new one takes a line here."""

from collections.abc import Callable
from datetime import datetime

from core.admin.forgetting import finish_forgetting
from core.admin.pruning import prune
from core.admin.retention import TRIMMING, trim_old_runs
from core.audits.weekly import draw_weekly
from core.base.workspace import Access, Context
from core.gate.auto_approval import approve_low_risk
from core.gate.trials import JUDGING
from core.intake.backfilling import BACKFILLING, type_new_runs
from core.intake.imports.job import IMPORTING, stop_abandoned
from core.jobs import JobKind
from core.jobs.runner import resume_stopped, tidy_jobs
from core.judging.job import DRAFTING, SCORING, credit_scored, score_share
from core.mining.job import MINING, PAIRING, check_library, mine_on_schedule
from core.mining.sets.job import REMEDIES, move_on
from core.monitoring.diagnosing import keep_current
from core.monitoring.effects.measuring import measure_due
from core.monitoring.effects.past_cases import follow_cases

KINDS: list[JobKind] = [
    SCORING,
    TRIMMING,
    DRAFTING,
    BACKFILLING,
    JUDGING,
    MINING,
    PAIRING,
    REMEDIES,
    IMPORTING,
]

# Each is called every five minutes for every project in use, in a write of its own.
# Be brief, and call no model.
PERIODIC: list[Callable[[Context, datetime], object]] = [
    draw_weekly,
    credit_scored,
    resume_stopped,
    score_share,
    type_new_runs,
    mine_on_schedule,
    check_library,
    move_on,
    approve_low_risk,
    tidy_jobs,
    stop_abandoned,
    trim_old_runs,
]

# The same for work that reads for a while. It opens its own transactions, so that no writer waits for it.
PERIODIC_READING: list[Callable[[Access], object]] = [
    measure_due,
    follow_cases,
    keep_current,
    prune,
    finish_forgetting,
]
