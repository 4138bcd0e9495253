"""A loopback endpoint in front of the model, which puts each question to it once."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from core.base.text import digest

PATIENCE_S = 1800


def _answer(request: bytes, endpoint: str, folder: Path) -> bytes:
    asked = json.loads(request)
    question = [asked["model"], asked["messages"], asked["response_format"]["json_schema"]["schema"]]
    kept = folder / f"{digest(question)}.json"
    if not kept.exists():
        reply = httpx.post(f"{endpoint}/chat/completions", json=asked, timeout=PATIENCE_S, trust_env=False)
        kept.write_bytes(reply.raise_for_status().content)
    return kept.read_bytes()


@contextmanager
def recording(endpoint: str, folder: Path) -> Iterator[str]:
    """Serve the recording endpoint, and yield the base URL to use in place of `endpoint`."""
    folder.mkdir(parents=True, exist_ok=True)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = _answer(self.rfile.read(int(self.headers["Content-Length"])), endpoint, folder)
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Log nothing, since thousands of calls would bury the results."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
