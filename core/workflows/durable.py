"""Jobs and periodic work as DBOS workflows. DBOS's tables hold only names and ids, as JSON."""

import logging
import threading
from datetime import datetime, timedelta

from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID
from sqlalchemy import URL
from sqlmodel import col, select

from core.base.workspace import Workspace
from core.workflows.job_kinds import KINDS, PERIODIC
from core.workflows.jobs import ACTIVE, get_job
from core.workflows.working import advance, stop
from db.columns import now
from db.tables.base import ProjectRow
from db.tables.judging import JobRow

_log = logging.getLogger(__name__)

ACTOR = "Vetloop"
# DBOS recovers only workflows of its own version. Change this only with the order of a workflow's steps.
_APPLICATION_VERSION = "1"
_EVERY_FIVE_MINUTES = "*/5 * * * *"
_KEEP_WORKFLOWS_FOR = timedelta(days=1)
_UNDER_WAY = ("PENDING", "ENQUEUED")


class _ShuttingDown(BaseException):
    """DBOS takes an `Exception` for a result. This leaves the workflow pending, as a crash would."""


class Durable:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._closing = threading.Event()
        self._steps_under_way: set[threading.Event] = set()

        @DBOS.workflow(name="job")
        def job(project: str, key: int, workflow_id: str) -> None:
            while DBOS.run_step({"name": "advance"}, self._advance, project, key, workflow_id):
                pass

        @DBOS.workflow(name="periodic")
        def periodic(_scheduled: datetime, _context: object) -> None:
            DBOS.run_step({"name": "periodic work"}, run_periodic, workspace)
            DBOS.run_step({"name": "drop old workflows"}, _drop_old_workflows)

        self._job, self._periodic = job, periodic

    def launch(self) -> None:
        """DBOS now takes up the workflows that an earlier process left."""
        url = URL.create("sqlite", database=str(self._workspace.home / "jobs.db"))
        DBOS(
            config={
                "name": "vetloop",
                "system_database_url": url.render_as_string(),
                "application_version": _APPLICATION_VERSION,
                "executor_id": "local",
                "serializer": DBOSPortableJSONSerializer(),
                "enable_otlp": False,
                "log_level": "ERROR",
                # No workflow here waits for a message.
                "notification_listener_polling_interval_sec": 5,
            }
        )
        DBOS.launch()
        DBOS.apply_schedules(
            [{"schedule_name": "periodic", "workflow_fn": self._periodic, "schedule": _EVERY_FIVE_MINUTES}]
        )

    def dispatch(self) -> None:
        """Each project runs one job of a kind at a time, so two never pay for the same run."""
        query = select(ProjectRow.name, JobRow).join(JobRow).where(col(JobRow.status).in_(ACTIVE))
        with self._workspace.database.read() as session:
            active = session.exec(query.order_by(col(JobRow.status) != "running", col(JobRow.key))).all()
        for (project, _), job in {(project, job.kind): job for project, job in reversed(active)}.items():
            workflow = DBOS.get_workflow_status(job.workflow_id)
            if workflow is None:
                with SetWorkflowID(job.workflow_id):
                    DBOS.start_workflow(self._job, project, job.key, job.workflow_id)
            elif workflow.status not in _UNDER_WAY:
                with self._workspace.access(project, ACTOR).write() as ctx:
                    if (current := get_job(ctx, job.key)).workflow_id == job.workflow_id:
                        stop(current, "error", "The job broke off. Vetloop's log has the details.")

    def close(self) -> None:
        self._closing.set()
        for ended in list(self._steps_under_way):
            ended.wait()
        DBOS.destroy(destroy_registry=True)

    def _advance(self, project: str, key: int, workflow_id: str) -> bool:
        self._steps_under_way.add(ended := threading.Event())
        try:
            if self._closing.is_set():
                raise _ShuttingDown
            access = self._workspace.access(project, ACTOR)
            with access.read() as ctx:
                name = get_job(ctx, key).kind
            return advance(access, {kind.name: kind for kind in KINDS}[name], key, workflow_id, self._closing)
        except Exception:
            # DBOS would store the error, whose text may quote a run. `dispatch` stops the job.
            _log.exception("Job %s broke off", key)
            return False
        finally:
            self._steps_under_way.discard(ended)
            ended.set()


def run_periodic(workspace: Workspace, at: datetime | None = None) -> None:
    """One failure keeps neither other work nor other projects from their turn."""
    for project in workspace.projects():
        for work in PERIODIC:
            try:
                with workspace.access(project, ACTOR).write() as ctx:
                    work(ctx, at or now())
            except Exception:
                _log.exception("Periodic work failed in the project %s", project)


def _drop_old_workflows() -> None:
    old = (now() - _KEEP_WORKFLOWS_FOR).isoformat()
    ended = DBOS.list_workflows(status=["SUCCESS", "ERROR"], end_time=old, load_input=False, limit=500)
    DBOS.delete_workflows([workflow.workflow_id for workflow in ended])
