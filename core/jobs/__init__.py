"""Work that runs in the background. Start at `records`, a job as people see it; `runner` carries one out."""

from core.jobs.records import (
    ACTIVE,
    Arguments,
    Failure,
    Job,
    JobKind,
    JobReadout,
    cancel,
    failed_jobs,
    failures,
    forget_runs,
    get_job,
    list_jobs,
    read_job,
    requeue,
    retry,
    submit,
)

__all__ = [
    "ACTIVE",
    "Arguments",
    "Failure",
    "Job",
    "JobKind",
    "JobReadout",
    "cancel",
    "failed_jobs",
    "failures",
    "forget_runs",
    "get_job",
    "list_jobs",
    "read_job",
    "requeue",
    "retry",
    "submit",
]
