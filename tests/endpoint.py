"""A scripted OpenAI-compatible endpoint on loopback."""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from core.llm.models import Model, Models

USAGE = {"prompt_tokens": 100, "completion_tokens": 20}
CHEAP = Model(name="small", input_price=1, output_price=5)
STRONG = Model(name="large", input_price=10, output_price=50)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        return "\n".join(message["content"] for message in self.body["messages"])


@dataclass
class Raw:
    """A reply exactly as given. With `trickle`, blanks come in its place for as long as anyone reads."""

    body: str = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    trickle: bool = False


HANG = object()


def says(content, finish_reason="stop", usage=USAGE, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return Raw(json.dumps({"choices": [choice], "usage": usage}))


def fails(status, message="", **headers):
    named = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return Raw(json.dumps({"error": {"message": message}}), status, named)


def vectors(*embeddings):
    data = [{"index": index, "embedding": list(vector)} for index, vector in enumerate(embeddings)]
    return Raw(json.dumps({"data": data, "usage": {"prompt_tokens": USAGE["prompt_tokens"]}}))


class ScriptedEndpoint:
    """Plays `script` in order, then `default`.

    A reply is a dict (the model's answer), a `Raw`, `HANG`, or a function of the `Request` giving one.
    """

    def __init__(self):
        self.script = deque()
        self.default = fails(400, "The test has no reply for this request.")
        self.requests = []
        self._closing = threading.Event()
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                with suppress(ConnectionError):
                    endpoint._serve(self)

            def log_message(self, *_):
                pass

        class Listener(ThreadingHTTPServer):
            request_queue_size = 64

        self._server = Listener(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def connect(self, access, **settings):
        """Make this the project's endpoint, with one cheap model unless `settings` say otherwise."""
        with access.write() as ctx:
            Models.change(ctx, **{"base_url": self.url, "cheap": CHEAP} | settings)
        return self

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, handler):
        body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        request = Request(handler.path, {name.lower(): text for name, text in handler.headers.items()}, body)
        self.requests.append(request)
        try:
            reply = self.script.popleft()
        except IndexError:
            reply = self.default
        reply = reply(request) if callable(reply) else reply
        if reply is HANG:
            self._closing.wait()
            return
        reply = reply if isinstance(reply, Raw) else says(json.dumps(reply))
        handler.send_response(reply.status)
        for name, value in ({"Content-Type": "application/json"} | reply.headers).items():
            handler.send_header(name, value)
        handler.end_headers()
        while reply.trickle and not self._closing.wait(0.02):
            handler.wfile.write(b" ")
        handler.wfile.write(reply.body.encode())
