"""Files made in a test, and ways to import them and take them back."""

import io
import json
import threading

from sqlmodel import select

from core import jobs
from core.intake.imports import reading
from core.intake.imports.job import IMPORTING, take_back, work_here
from core.intake.imports.records import get_import
from core.intake.imports.reports import read_import
from core.intake.ingest import import_file
from core.jobs.runner import advance
from core.llm.patience import AbandonedError
from db.tables.runs import RunRow


def lines(*records):
    return io.BytesIO("".join(json.dumps(record) + "\n" for record in records).encode())


def chats(count, **more):
    """Chat logs without ids, of which every other one passed."""
    said = [
        [{"role": "user", "content": f"退款 order {n}"}, {"role": "assistant", "content": "Done"}]
        for n in range(count)
    ]
    return [{"messages": messages, "outcome": n % 2} | more for n, messages in enumerate(said)]


def score(value, run_id="r", **more):
    return {"run_id": run_id, "dimension": "success", "source": "environment", "value": value} | more


def imported(access, *records, **options):
    return import_file(access, lines(*records), "f.jsonl", **options)


def decided(access, decide, key, *arguments):
    with access.write() as ctx:
        decide(ctx, key, *arguments, as_job=False)
    work_here(access, key)
    return report_of(access, key)


def taken_back(access, report):
    return decided(access, take_back, report.id, "Wrong file")


def work(access, key):
    """One step of the import's job, as a worker would take it."""
    own = access.workspace.access(access.project, "Vetloop")
    with own.read() as ctx:
        job = jobs.get_job(ctx, get_import(ctx, key).job_key)
    advance(own, IMPORTING, job.key, job.workflow_id, threading.Event())
    return report_of(access, key)


def interrupt(monkeypatch, after, action, module=reading):
    """Have `action` happen once, when this many batches have been stored, or other writes made."""
    turns = iter([None] * after + [action])
    monkeypatch.setattr(module, "check_wanted", lambda: (next(turns, None) or int)())


def server_stops():
    raise AbandonedError


def report_of(access, key):
    with access.read() as ctx:
        return read_import(ctx, key)


def labels(access):
    """The version label of each stored run, in the order of their arrival."""
    with access.read() as ctx:
        own = select(RunRow.version).where(RunRow.project_key == ctx.project_key, RunRow.sent())
        return list(ctx.session.exec(own.order_by(RunRow.key)))
