"""Real judge jobs for the workers, against a scripted model on loopback."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.load.ledger import Ledger
from benchmarks.load.projects import DIMENSION
from core import jobs
from core.base.errors import InvalidError, StorageError
from core.base.text import digest
from core.base.workspace import Access
from core.judging.batches import Selection, plan_batch
from core.judging.job import start_scoring

ACTIVITY = "model calls"
_RUNS_IN_A_JOB = 40
_MODEL_TAKES_S = 0.5


@contextmanager
def scripted_model(ledger: Ledger) -> Iterator[str]:
    """Serve a scripted model that passes every run, and yield its address."""
    verdict = json.dumps({"scores": {DIMENSION: {"reason": "Scripted.", "score": 1}}})
    choice = {"message": {"role": "assistant", "content": verdict}, "finish_reason": "stop"}
    asked: set[str] = set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            with suppress(ConnectionError):  # The worker was killed.
                question = digest(self.rfile.read(int(self.headers["Content-Length"])).hex())
                ledger.note("model calls repeated" if question in asked else "model calls")
                ledger.succeeded(ACTIVITY)
                asked.add(question)
                time.sleep(_MODEL_TAKES_S)
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps({"choices": [choice]}).encode())

        def log_message(self, format: str, *args: object) -> None:
            """Log nothing."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def keep_workers_busy(access: Access, ledger: Ledger, stopping: threading.Event) -> None:
    """Start a judge job whenever the last has ended. Each of its runs is then owed a verdict."""
    while not stopping.wait(1):
        with suppress(StorageError, InvalidError):  # The latter if every run has been scored.
            if not has_active_job(access):
                with access.read() as ctx:
                    batch = plan_batch(ctx, Selection(last=_RUNS_IN_A_JOB))
                with access.write() as ctx:
                    start_scoring(ctx, batch)
                ledger.acknowledge("verdicts", map(str, batch.run_keys))
                ledger.note("jobs started")


def has_active_job(access: Access) -> bool:
    with access.read() as ctx:
        return any(job.status in jobs.ACTIVE for job in jobs.list_jobs(ctx))
