"""The client. It keeps the agent going whatever the server does."""

import asyncio
import atexit
import json
import logging
import os
import time
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, Literal, Self

import httpx
from platformdirs import user_state_path

from vetloop_sdk import attempts, tracing
from vetloop_sdk.background import in_background
from vetloop_sdk.connection import Connection, explain
from vetloop_sdk.guidance import Guidance, Task
from vetloop_sdk.keyless import Keyless
from vetloop_sdk.reading import read_all
from vetloop_sdk.recording import Run, describe
from vetloop_sdk.sender import Sender, ServerAwayError
from vetloop_sdk.spool import Kind, Spool, SpoolFullError, folder_name, write_whole
from vetloop_sdk.trial_server import HttpServer
from vetloop_sdk.trials import Trial
from vetloop_sdk.values import encode, number, plain

log = logging.getLogger("vetloop_sdk")

DEFAULT_URL = "http://127.0.0.1:8501"
FACT_TIMEOUT_S = 30.0
# No experiences: one of them may be retired while the server is away, or belong to another tenant.
KEPT_FOR_OUTAGES = ("version", "prompt", "settings", "tools")

Source = Literal["environment", "human", "judge", "customer"]


class Vetloop:
    """The client of one project on a Vetloop server.

    Make one for each process and project, and share it between threads and tasks.
    """

    def __init__(
        self,
        url: str | None = None,
        project: str | None = None,
        *,
        api_key: str | None = None,
        guidance_timeout: float = 1.0,
        exit_timeout: float = 3.0,
        state_dir: str | Path | None = None,
        max_waiting_mb: float = 1024,
        join_traces: bool = True,
    ) -> None:
        self.join_traces = join_traces
        self.url = (url or os.environ.get("VETLOOP_URL") or DEFAULT_URL).rstrip("/").removesuffix("/v1")
        api_key = api_key or os.environ.get("VETLOOP_API_KEY")
        # A key names its project by itself.
        self.project = project or os.environ.get("VETLOOP_PROJECT") or (None if api_key else "default")
        self._connection = Connection(self.url, self.project, api_key)
        self._guidance_timeout = guidance_timeout
        self._guidance_warning: str | None = None
        self._exit_timeout = exit_timeout
        root = state_dir or os.environ.get("VETLOOP_STATE_DIR") or user_state_path("vetloop-sdk")
        # Records must not leave under another tenant's key. Its middle part says whose it is.
        audience = (api_key or "").split("_")[1:-1] or [self.project or ""]
        self.folder = Path(root).expanduser().absolute() / folder_name(self.url, *audience)
        self._policy_file = self.folder / "policy" / "last-known.json"
        self._policy: bytes | None = None
        self._guidance_away = False
        self._spool = Spool(self.folder, max_waiting_mb * 2**20)
        keyless = Keyless(self._spool, self._connection, self.url, self.project) if api_key else None
        self._sender = Sender(self._spool, self._connection, keyless)
        atexit.register(self.close)

    def run(
        self,
        task: str,
        *,
        id: str | None = None,
        task_id: str | None = None,
        task_type: str | None = None,
        tenant: str | None = None,
        user: str | None = None,
        conversation_id: str | None = None,
        features: Mapping[str, Any] | None = None,
    ) -> Run:
        """Start recording a run. Use it in `with` or `async with`, and what is traced there joins it."""
        return Run(self, Task(task, task_id, task_type, tenant, user, conversation_id, features), id=id)

    def guidance(self, task: Task | str, /, *, stage: str | None = None) -> Guidance:
        """Guidance within the timeout: the server's, or else the last live prompt with no experiences."""
        if attempt := attempts.current():
            return attempt.guidance(task, stage=stage)
        try:
            given = self._ask(task, stage).result(self._guidance_timeout)
        except Exception as error:
            given = self._last_known(error)
        return self._noted(task, given)

    async def aguidance(self, task: Task | str, /, *, stage: str | None = None) -> Guidance:
        """`guidance` without blocking the event loop."""
        if attempts.current():
            return await asyncio.to_thread(self.guidance, task, stage=stage)
        try:
            asking = asyncio.wrap_future(self._ask(task, stage))
            given = await asyncio.wait_for(asking, self._guidance_timeout)
        except Exception as error:
            given = self._last_known(error)
        return self._noted(task, given)

    def record(self, run: Mapping[str, Any], /) -> None:
        """Queue a finished run, given in Vetloop's run format."""
        self._queue("runs", run)

    def score(
        self,
        run_id: str | None = None,
        value: float | bool | None = None,
        *,
        conversation_id: str | None = None,
        dimension: str = "success",
        source: Source = "environment",
        rater: str = "",
        reason: str | None = None,
        step: str | None = None,
        id: str | None = None,
    ) -> None:
        """Queue a score for a run, one of its steps or a conversation, at any time and from any process."""
        amount = number(value)
        score = {
            "id": id,
            "run_id": run_id,
            "conversation_id": conversation_id,
            "dimension": dimension,
            "source": source,
            "rater": rater,
            "value": value if amount is None else amount,  # The server says what is wrong with it.
            "reason": reason,
            "step": step,
            "at": datetime.now(UTC),
        }
        self._queue("scores", {key: item for key, item in score.items() if item is not None})

    def rate(
        self,
        run_id: str | None = None,
        value: float | bool | None = None,
        *,
        conversation_id: str | None = None,
        comment: str | None = None,
        user: str = "",
    ) -> None:
        """Queue a customer's rating of a run or a conversation: a thumb, or a number from 0 (worst) to 1.

        For example, `vetloop.rate(run.id, False, comment="It refunded the wrong order.")`.
        """
        self._from_customer("rating", run_id, conversation_id, value, comment or None, user)

    def correct(
        self,
        run_id: str | None = None,
        text: str | None = None,
        *,
        conversation_id: str | None = None,
        user: str = "",
    ) -> None:
        """Queue what a customer says the answer should have been. For a thumb or a complaint, use `rate`."""
        self._from_customer("correction", run_id, conversation_id, 0, text, user)

    def trial(self, id: int | None = None, /, **plan: Any) -> Trial:
        """The trial with this id, or a new one: `trial(cases="routing", revisions=["exp-1a2b3c4d5e"])`."""
        if (id is None) != bool(plan):
            raise ValueError("Give either a trial's id, or the plan of a new one")
        return Trial(self.trial_server, self.trial_server.open(plan)["id"] if id is None else id)

    @property
    def trial_server(self) -> HttpServer:
        return HttpServer(self._connection)

    def fact_changed(self, name: str, version: str | None = None, *, reason: str = "") -> list[str]:
        """Stop what depends on an outside fact until it is rechecked. Returns the ids sent for recheck.

        It waits, and raises if the server does not confirm: silence would leave stale advice in service.
        """
        if attempts.current():  # A trial's case changes nothing in the live project.
            return []
        body = encode({"name": name, "version": version, "reason": reason})
        try:
            response = self._connection.post("facts", body, FACT_TIMEOUT_S)
        except httpx.HTTPError as error:
            raise ConnectionError(f"Vetloop was not told that {name} changed: {describe(error)}") from error
        if response.status_code != 200:
            raise ConnectionError(f"Vetloop was not told that {name} changed: {explain(response)}")
        return list(response.json()["recheck"])

    def runs(
        self,
        *,
        q: str | None = None,
        outcome: Literal["passed", "failed", "unscored"] | None = None,
        signal: str | None = None,
        version: str | None = None,
        task_type: str | None = None,
        tool: str | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        steps: bool = False,
    ) -> Iterator[dict[str, Any]]:
        """The project's runs, newest first, with the filters of Trajectories. A key needs the scope "read".

        For example, `pandas.DataFrame(vetloop.runs(outcome="failed"))`.
        """
        filters = {"q": q, "outcome": outcome, "signal": signal, "version": version, "task_type": task_type}
        more = {"tool": tool, "since": since, "until": until, "steps": steps}
        return read_all(self._connection, "runs", {**filters, **more})

    def scores(
        self,
        *,
        run: str | None = None,
        dimension: str | None = None,
        source: Source | None = None,
        rater: str | None = None,
        version: str | None = None,
        audit: int | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        superseded: bool = False,
    ) -> Iterator[dict[str, Any]]:
        """Each rater's latest scores, the last stored first. With `superseded`, earlier ones too."""
        filters = {"run": run, "dimension": dimension, "source": source, "rater": rater, "version": version}
        more = {"audit": audit, "since": since, "until": until, "superseded": superseded}
        return read_all(self._connection, "scores", {**filters, **more})

    def flush(self, timeout: float = 10.0) -> bool:
        """Wait for what is queued to be sent. False if time ran out; the rest stays on disk."""
        return self._sender.flush(timeout, wait_for_server=True)

    def refused(self) -> list[Path]:
        """The records that the server refused. Beside each is a .txt file with the reason."""
        return self._spool.refused()

    def close(self) -> None:
        """Flush for at most `exit_timeout` and stop sending. Called at exit."""
        atexit.unregister(self.close)
        deadline = time.monotonic() + self._exit_timeout
        self._sender.flush(self._exit_timeout, wait_for_server=False)
        self._sender.stop(deadline - time.monotonic())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _from_customer(
        self,
        dimension: str,
        run_id: str | None,
        conversation_id: str | None,
        value: float | bool | None,
        text: str | None,
        user: str,
    ) -> None:
        self.score(
            run_id,
            value,
            conversation_id=conversation_id,
            dimension=dimension,
            source="customer",
            rater=user,
            reason=text,
        )

    def _queue(self, kind: Kind, record: Mapping[str, Any]) -> None:
        if attempt := attempts.current():
            return attempt.record(record) if kind == "runs" else attempt.score(record)
        try:
            fields = {str(key): plain(value) for key, value in record.items()}
            self._spool.add(kind, encode(fields | {"id": fields.get("id") or uuid.uuid4().hex}))
            self._sender.notify()
        except SpoolFullError:
            log.error("A record is lost, as those waiting in %s have reached max_waiting_mb", self.folder)
        except Exception:
            log.exception("A record is lost, as it could not be written to %s", self.folder)

    def _noted(self, task: Task | str, given: Guidance) -> Guidance:
        """The guidance, noted on the current trace unless a run asked, which notes it itself."""
        task = task if isinstance(task, Task) else Task(task)
        if self.join_traces and task.run_id is None:
            tracing.note_guidance(task, given)
        return given

    def _ask(self, task: Task | str, stage: str | None) -> Future[Guidance]:
        # In a thread, because an HTTP timeout bounds each read and neither their sum nor the name look-up.
        request = (task if isinstance(task, Task) else Task(task)).to_json()
        body = encode(request | {"stage": stage} if stage else request)
        return in_background(lambda: self._fetch(body))

    def _fetch(self, request: bytes) -> Guidance:
        # The server gives up on slow parts in time to send the rest, such as mandatory experiences.
        route = f"guidance?wait_s={self._guidance_timeout * 0.6:.3f}"
        # A reply that comes too late for its caller still refreshes the last known prompt.
        response = self._connection.post(route, request, self._guidance_timeout * 2)
        if response.status_code != 200:
            raise ServerAwayError(explain(response))
        body = response.json()
        guidance = Guidance.from_json(body)
        self._guidance_away = False
        if (warning := body.get("warning")) and warning != self._guidance_warning:
            log.warning("Vetloop's guidance is incomplete: %s", warning)
        self._guidance_warning = warning
        # In an outage every user gets what is kept, so it must never be a canary.
        baseline = body.get("fallback") or body
        policy = encode({key: baseline.get(key) for key in KEPT_FOR_OUTAGES})
        if policy != self._policy:
            self._policy = policy
            try:
                write_whole(self._policy_file, policy)
            except OSError as error:
                log.warning("The prompt could not be kept for outages: %s", error)
        return guidance

    def _last_known(self, error: Exception) -> Guidance:
        if not self._guidance_away:
            log.warning("No guidance from Vetloop (%s). Using the last known prompt.", describe(error))
        self._guidance_away = True
        try:
            policy = json.loads(self._policy or self._policy_file.read_bytes())
            return replace(Guidance.from_json(policy), stale=True)
        except (OSError, ValueError):
            return Guidance(stale=True)
