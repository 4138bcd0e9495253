import json
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
from pydantic import ValidationError

from core.runs.model import Run, Score
from vetloop_sdk import Vetloop
from vetloop_sdk.agent import Reply
from vetloop_sdk.examples.orders import SimulatedClock

GUIDANCE = {
    "id": "g-1",
    "version": "v2",
    "prompt": "Be exact.",
    "settings": {"exploration": 0},
    "tools": None,
    "experiences": [{"id": "e-1", "advice": "Read the definition."}],
    "skills": [],
    "cases": [{"tools": ["run_sql"], "outcome": 0}],
    "text": "- Read the definition.",
}


class StandIn(ThreadingHTTPServer):
    """Vetloop's routes and a chat endpoint on loopback. It stores duplicates, so that tests see them."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.stored = {"runs": [], "scores": []}
        self.requests = []
        self.guidance = dict(GUIDANCE)
        self.interfere = lambda route, body: None
        self.chat = None
        self.drip_s = 0

    def handle_error(self, request, client_address):
        """Clients that give up are part of the tests."""

    def answer(self, route, body):
        if route == "guidance":
            return 200, self.guidance
        if route == "chat/completions":
            message = {"role": "assistant", "content": self.chat(body)}
            usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
            return 200, {
                "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
                "usage": usage,
            }
        rejected = []
        for number, record in enumerate(body, start=1):
            try:
                (Run if route == "runs" else Score).model_validate(record)
                self.stored[route].append(record)
            except ValidationError as error:
                rejected.append({"where": f"record {number}", "why": error.errors()[0]["msg"]})
        return 422 if len(rejected) == len(body) else 200, {"rejected": rejected}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        route, _, query = self.path.removeprefix("/v1/").partition("?")
        try:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])), parse_constant=int)
        except ValueError:
            status, reply = 400, {"detail": "This is not JSON."}
        else:
            project = unquote(self.headers.get("X-Vetloop-Project", ""))
            key = self.headers.get("Authorization")
            self.server.requests.append(
                {"route": route, "query": query, "body": body, "project": project, "key": key}
            )
            status, reply = self.server.interfere(route, body) or self.server.answer(route, body)
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        while self.server.drip_s and content:
            self.wfile.write(content[:1])
            content = content[1:]
            time.sleep(self.server.drip_s)
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    """Also named in the environment, for clients and child processes with no settings of their own."""
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("VETLOOP_URL", server.url)
        monkeypatch.setenv("VETLOOP_STATE_DIR", str(tmp_path / "state"))
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        monkeypatch.delenv("VETLOOP_PROJECT", raising=False)
        monkeypatch.delenv("VETLOOP_API_KEY", raising=False)
        yield server
        server.shutdown()


@pytest.fixture
def connect(stand_in):
    clients = []

    def make(*arguments, **options):
        clients.append(Vetloop(*arguments, **{"exit_timeout": 0, "guidance_timeout": 10} | options))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture
def clock():
    return SimulatedClock(datetime(2026, 10, 1, tzinfo=UTC))


class Script:
    """A model that gives its replies for each purpose in turn, and then keeps to the last."""

    name = "simulated-script"

    def __init__(self, *decide, cost=None, **others):
        self.replies = {
            "plan": [{"plans": [{"stages": ["work"], "score": 1}]}],
            "decide": list(decide),
            **others,
        }
        self.cost = cost
        self.prompts = []

    def complete(self, prompt):
        self.prompts.append(prompt)
        replies = self.replies[prompt.purpose]
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        reply = {"options": reply} if isinstance(reply, list) else reply
        return Reply(reply if isinstance(reply, str) else json.dumps(reply), cost_usd=self.cost)

    def facts(self, purpose):
        return [json.loads(prompt.user) for prompt in self.prompts if prompt.purpose == purpose]


@pytest.fixture
def script():
    return Script
