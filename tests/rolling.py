"""Shorthand for tests of rollouts, and a receiver for the webhook."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from core.base.webhook import Webhook
from core.guidance import log
from core.guidance.assignment import assign
from core.guidance.matching import Task
from core.intake.ingest import ingest
from core.policies import draft, versions
from core.policies.rollouts import steering, store
from core.policies.rollouts.plan import Plan
from core.runs.model import Run
from core.runs.records import Record
from db.bulk import insert_rows
from db.tables.guidance import GuidanceRow
from db.tables.rollouts import RolloutRow


def begin(access, prompt="new", first="old", **plan):
    """Roll out a prompt, at an even split unless told otherwise, and with a salt that repeats."""
    with access.write() as ctx:
        if first and not versions.live(ctx):
            draft.edit(ctx, draft.PolicyEdit(prompt=first))
            draft.release(ctx, "The first")
        draft.edit(ctx, draft.PolicyEdit(prompt=prompt))
        rollout = steering.start(ctx, "Try it", Plan(**{"shares": [0.5]} | plan))
        ctx.session.get_one(RolloutRow, rollout.key).salt = "seeded"
    return rollout.label


def log_call(ctx, assignment):
    """The id of a call that was given nothing, logged as part of this write."""
    row = log.row_for(ctx.project_key, assignment, log.Turn(), [], log.Details(None, [], 0, "", []))
    insert_rows(ctx.session, GuidanceRow, [row])
    return row["id"]


def serve(access, users, result):
    """A run for each user, assigned as guidance would. `result(is_new, user)` gives its fields, or None."""
    with access.write() as ctx:
        rollout, live, records = store.running(ctx), versions.live_key(ctx), []
        for user in users:
            task = Task(task="A task", user=user)
            assignment = assign(ctx, task, live, rollout)
            call = log_call(ctx, assignment)
            is_new = assignment.version_key == rollout.version_key
            if (fields := result(is_new, user)) is not None:
                label = rollout.label if is_new else rollout.baseline
                run = {"id": call, "task": task.task, "user": user, "version": label, "guidance_ids": [call]}
                records.append(Record("test", Run(**run | fields)))
        assert ingest(ctx, records, "live").rejected == []


def passing(old, new, **fields):
    """Pass rates in tenths, spread evenly over the users' numbers."""
    return lambda is_new, user: {"outcome": user % 10 < (new if is_new else old)} | fields


class Receiver(ThreadingHTTPServer):
    """A webhook on loopback. It answers with `statuses` in turn, and then with 200."""

    def __init__(self, access):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook/token-1"
        self.statuses, self.requests = [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        with access.write() as ctx:
            Webhook.change(ctx, url=self.url)

    @property
    def messages(self):
        return [json.loads(body) for _, body in self.requests]

    @property
    def events(self):
        return [message["event"] for message in self.messages]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass
