"""Jobs and periodic work as DBOS workflows. DBOS's tables hold only names and ids, as JSON."""

import logging
import threading
import time
from datetime import datetime, timedelta

from dbos import DBOS, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID, WorkflowStatus
from sqlmodel import col, select

from core.base.errors import StorageError
from core.base.projects import projects_in_use
from core.base.rights import OWN_NAME
from core.base.storage import reported
from core.base.workspace import Workspace
from core.jobs import ACTIVE, get_job, requeue
from core.jobs.runner import advance, stop
from core.service.job_kinds import KINDS, PERIODIC, PERIODIC_READING
from db.columns import now
from db.tables.base import ProjectRow
from db.tables.judging import JobRow

_log = logging.getLogger(__name__)

# DBOS recovers only workflows of its own version. Change this only with the order of a workflow's steps.
_APPLICATION_VERSION = "1"
_EVERY_FIVE_MINUTES = "*/5 * * * *"
_KEEP_WORKFLOWS_FOR = timedelta(days=1)
# Until the last week with runs has had its audit drawn.
_IN_USE_FOR = timedelta(days=15)
_UNDER_WAY = ("PENDING", "ENQUEUED")
_QUEUE = "jobs"
_JOBS_IN_ONE_PROCESS = 8
_DATABASE_PAUSE_S = 2
_STRANDED_AFTER_S = 10


class _ShuttingDown(BaseException):
    """DBOS takes an `Exception` for a result. This leaves the workflow pending, as a crash would."""


class Durable:
    """One of the processes that take work from the queue. DBOS knows it by its worker id."""

    def __init__(self, workspace: Workspace, worker_id: str) -> None:
        self._workspace = workspace
        self._worker_id = worker_id
        self._closing = threading.Event()
        self._steps_under_way: set[threading.Event] = set()
        self._running: list[str] = []
        self._idle_since: dict[str, float] = {}

        @DBOS.workflow(name="job")
        def job(project: str, key: int, workflow_id: str) -> None:
            self._running.append(workflow_id)
            try:
                while DBOS.run_step({"name": "advance"}, self._advance, project, key, workflow_id):
                    pass
            finally:
                self._running.remove(workflow_id)

        @DBOS.workflow(name="periodic")
        def periodic(_scheduled: datetime, _context: object) -> None:
            DBOS.run_step({"name": "periodic work"}, run_periodic, workspace)
            DBOS.run_step({"name": "drop old workflows"}, _drop_old_workflows)

        self._job, self._periodic = job, periodic

    def launch(self) -> None:
        """Every process has the schedule. DBOS names a run of it by its time, so only one carries it out."""
        url = self._workspace.database.jobs_url
        DBOS(
            config={
                "name": "vetloop",
                "system_database_url": url.render_as_string(hide_password=False),
                "sys_db_pool_size": _JOBS_IN_ONE_PROCESS,
                "application_version": _APPLICATION_VERSION,
                "executor_id": self._worker_id,
                "serializer": DBOSPortableJSONSerializer(),
                "enable_otlp": False,
                "log_level": "ERROR",
                # No workflow here waits for a message, so a poll costs nothing. Closing waits for the next.
                "use_listen_notify": False,
                "notification_listener_polling_interval_sec": 0.2,
            }
        )
        DBOS.launch()
        DBOS.register_queue(_QUEUE, worker_concurrency=_JOBS_IN_ONE_PROCESS, partition_concurrency=1)
        DBOS.apply_schedules(
            [{"schedule_name": "periodic", "workflow_fn": self._periodic, "schedule": _EVERY_FIVE_MINUTES}]
        )

    def take_over(self) -> None:
        """Put what dead processes were doing back on the queue, and what this one has dropped."""
        # In this order, a process that has only just begun cannot be taken for dead.
        pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        if owners := {workflow.executor_id for workflow in pending if workflow.executor_id} - {
            self._worker_id
        }:
            DBOS.recover_workflows(sorted(owners - self._workspace.database.workers()))
        self._resume_stranded(
            [one for one in pending if (one.executor_id, one.name) == (self._worker_id, "job")]
        )

    def dispatch(self) -> None:
        """Each project runs one job of a kind at a time, so two never pay for the same run.

        Several processes may do this at once, since a workflow's id enqueues it only once.
        """
        query = select(ProjectRow.name, JobRow).join(JobRow).where(col(JobRow.status).in_(ACTIVE))
        with self._workspace.read() as session:
            active = session.exec(query.order_by(col(JobRow.status) != "running", col(JobRow.key))).all()
        for (project, _), job in {(project, job.kind): job for project, job in reversed(active)}.items():
            workflow = DBOS.get_workflow_status(job.workflow_id)
            if workflow is None:
                lane = SetEnqueueOptions(queue_partition_key=f"{job.project_key}/{job.kind}")
                with SetWorkflowID(job.workflow_id), lane:
                    DBOS.enqueue_workflow(_QUEUE, self._job, project, job.key, job.workflow_id)
                DBOS.wake_queue(_QUEUE)
            elif workflow.status not in _UNDER_WAY:
                with self._workspace.access(project, OWN_NAME).write() as ctx:
                    _outlive(get_job(ctx, job.key), workflow)

    def close(self) -> None:
        self._closing.set()
        for ended in list(self._steps_under_way):
            ended.wait()
        DBOS.destroy(destroy_registry=True)

    def _resume_stranded(self, ours: list[WorkflowStatus]) -> None:
        """If DBOS can write nothing, as on a full disk, a workflow ends here but stays pending for good."""
        at = time.monotonic()
        idle = {one.workflow_id: one for one in ours if one.workflow_id not in self._running}
        self._idle_since = {name: self._idle_since.get(name, at) for name in idle}
        for name, workflow in idle.items():
            if at - self._idle_since[name] > _STRANDED_AFTER_S:
                DBOS.resume_workflow(
                    name, queue_name=_QUEUE, queue_partition_key=workflow.queue_partition_key
                )
                del self._idle_since[name]

    def _advance(self, project: str, key: int, workflow_id: str) -> bool:
        self._steps_under_way.add(ended := threading.Event())
        try:
            with reported():
                # After an outage, others take the job over while DBOS here may still be waiting to retry.
                if self._closing.is_set() or self._worker_id not in self._workspace.database.workers():
                    raise _ShuttingDown
            access = self._workspace.access(project, OWN_NAME)
            with access.read() as ctx:
                name = get_job(ctx, key).kind
            return advance(access, {kind.name: kind for kind in KINDS}[name], key, workflow_id, self._closing)
        except StorageError:
            self._closing.wait(_DATABASE_PAUSE_S)
            return True
        except Exception:
            # DBOS would store the error, whose text may quote a run. `dispatch` stops the job.
            _log.exception("Job %s broke off", key)
            return False
        finally:
            self._steps_under_way.discard(ended)
            ended.set()


def _outlive(job: JobRow, ended: WorkflowStatus) -> None:
    """`_advance` lets no error out, so a workflow that ends in one has met trouble with DBOS's tables."""
    if job.status in ACTIVE and job.workflow_id == ended.workflow_id:
        if ended.status == "ERROR":
            requeue(job)
        else:
            stop(job, "error", "The job broke off. Vetloop's log has the details.")


def run_periodic(workspace: Workspace, at: datetime | None = None) -> None:
    """One failure keeps neither other work nor other projects from running."""
    with workspace.read() as session:
        projects = projects_in_use(session, (at or now()) - _IN_USE_FOR)
    for project in projects:
        for work in PERIODIC:
            try:
                with workspace.access(project, OWN_NAME).write() as ctx:
                    work(ctx, at or now())
            except Exception:
                _log.exception("Periodic work failed in the project %s", project)
        for read in PERIODIC_READING:
            try:
                read(workspace.access(project, OWN_NAME))
            except Exception:
                _log.exception("Periodic reading failed in the project %s", project)


def _drop_old_workflows() -> None:
    old = (now() - _KEEP_WORKFLOWS_FOR).isoformat()
    ended = DBOS.list_workflows(status=["SUCCESS", "ERROR"], end_time=old, load_input=False, limit=500)
    DBOS.delete_workflows([workflow.workflow_id for workflow in ended])
