"""Agents that send what they did: as OTLP, as runs and scores, and through the SDK."""

import random
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import httpx

from benchmarks import traffic
from benchmarks.load.ledger import Ledger
from benchmarks.load.projects import ADVISED_TASK
from vetloop_sdk import Vetloop

REFUSED = "requests answered 503"
_BATCH = 10
_PAUSE_S = 1.0
_LONGEST_BACKOFF_S = 4
# Longer than a writer waits, so that the server's own answer is seen.
_TIMEOUT_S = 90


@dataclass(frozen=True)
class Sender:
    url: str
    project: str
    state: Path
    ledger: Ledger
    stopping: threading.Event

    def send_traces(self) -> None:
        with self._client() as api:
            while not self.stopping.wait(_PAUSE_S):
                [batch] = traffic.requests(_BATCH, random.getrandbits(64))
                if self._post(api, "/traces", content=batch.SerializeToString(), headers=traffic.PROTOBUF):
                    spans = batch.resource_spans[0].scope_spans[0].spans
                    self.ledger.acknowledge("spans", (span.span_id.hex() for span in spans))
                    self.ledger.succeeded("OTLP")

    def send_runs(self) -> None:
        """Send batches of runs and their scores until stopped.

        The scores have no ids, so only their content tells a retry from a new one.
        """
        with self._client() as api:
            while not self.stopping.wait(_PAUSE_S):
                marks = [uuid4().hex for _ in range(_BATCH)]
                runs = [{"id": mark, "task": f"Refund order {mark}", "output": mark} for mark in marks]
                if self._post(api, "/runs", json=runs):
                    self.ledger.acknowledge("runs", marks)
                scored = {"dimension": "success", "source": "environment", "rater": "check"}
                scores = [scored | {"run_id": mark, "value": _passes(), "reason": mark} for mark in marks]
                if self._post(api, "/scores", json=scores):
                    self.ledger.acknowledge("scores", marks)
                    self.ledger.succeeded("runs and scores")

    def use_sdk(self) -> None:
        """Ask for guidance, and record runs and scores, through the SDK until stopped.

        A record counts as acknowledged once it is queued, since the SDK promises to deliver it.
        """
        with closing(Vetloop(self.url, self.project, state_dir=self.state, guidance_timeout=5)) as vetloop:
            while not self.stopping.wait(_PAUSE_S):
                mark = uuid4().hex
                with vetloop.run(ADVISED_TASK) as run:
                    guidance = run.guidance()
                    run.tool("search_orders", {"order": mark}, "已发货")
                    run.output = mark
                vetloop.score(run.id, _passes(), reason=mark)
                self.ledger.acknowledge("runs", [mark])
                self.ledger.acknowledge("scores", [mark])
                if not guidance.id:
                    self.ledger.note("the SDK used its last known prompt")
                    continue
                self.ledger.acknowledge("guidance", [guidance.id])
                if guidance.experiences:
                    self.ledger.succeeded("whole guidance")
            if not vetloop.flush(_TIMEOUT_S) or vetloop.refused():
                self.ledger.problem("the SDK could not deliver all of its records")

    def _client(self) -> httpx.Client:
        headers = {"X-Vetloop-Project": self.project}
        return httpx.Client(base_url=f"{self.url}/v1", headers=headers, timeout=_TIMEOUT_S, trust_env=False)

    def _post(self, api: httpx.Client, route: str, **request: Any) -> bool:
        """Post a request, and return whether it was acknowledged.

        It sends the same again after no reply or a 503. Any other failure is the server's fault.
        """
        backoff_s = 0.25
        while True:
            try:
                status = api.post(route, **request).status_code
            except httpx.TransportError:
                self.ledger.note("requests with no reply")
            else:
                if status != 503:
                    if status != 200:
                        self.ledger.problem(f"POST {route} answered {status}")
                    return status == 200
                self.ledger.note(REFUSED)
            if self.stopping.wait(backoff_s):
                return False
            backoff_s = min(2 * backoff_s, _LONGEST_BACKOFF_S)


def _passes() -> int:
    return int(random.random() < 0.8)


# Senders take these in turn. Each goes with the activity that it reports.
WAYS: dict[str, Callable[[Sender], None]] = {
    "OTLP": Sender.send_traces,
    "runs and scores": Sender.send_runs,
    "whole guidance": Sender.use_sdk,
}
