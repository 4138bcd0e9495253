"""The agents of docs/reference/recipes.md, each in its own folder and process, and a model for them."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import quote

from tests.endpoint import Raw
from tests.frameworks.parcels import MODEL, completion, response
from tests.manual import blocks

PAGE = "docs/reference/recipes.md"
SETUP, *_AGENTS = blocks(PAGE, "python")
RECIPES = dict(zip(["LangGraph", "OpenAI Agents SDK", "Pydantic AI"], _AGENTS, strict=True))
ADVICE = "Offer an exchange before any refund."
OFFER, REFUNDED = "I can offer you an exchange.", "Your refund is on its way."
_PAYMENTS = """
def refund(order, user):
    with open("refunds.txt", "a") as paid:
        print(order, user, file=paid)
    return "Paid."
"""


def support_model(request):
    """Refund the order once the customer says yes, unless the prompt has `ADVICE`."""
    responses = request.path.endswith("/responses")
    items = request.body["input" if responses else "messages"]
    said, text, call = json.dumps(items[-1].get("content")), "You are welcome.", None
    if items[-1].get("role") == "tool" or items[-1].get("type") == "function_call_output":
        text = REFUNDED
    elif "refund" in said:
        text = "Shall I go ahead?"
    elif "Yes" in said and ADVICE in json.dumps(request.body):
        text = OFFER
    elif "Yes" in said:
        text, call = None, ("refund", json.dumps({"order": int(re.search(r"order (\d+)", str(items))[1])}))
    reply = (response if responses else completion)(text, call, f"call_{len(items)}")
    return Raw(json.dumps(reply | {"id": f"reply_{len(items)}", "model": MODEL}))


class Recipe:
    """A recipe's `agent.py`, connected to a project and to an endpoint that plays `support_model`."""

    def __init__(self, name, folder, server, project, endpoint):
        self.folder, self.log = folder, folder / "log.txt"
        (folder / "agent.py").write_text(f"{SETUP}\n{RECIPES[name]}", "utf-8")
        (folder / "payments.py").write_text(_PAYMENTS)
        (folder / "refunds.txt").touch()
        self._environment = os.environ | {
            "OPENAI_BASE_URL": endpoint.url,
            "OPENAI_API_KEY": "none",
            "LANGSMITH_TRACING": "false",
            "VETLOOP_URL": server.url,
            "VETLOOP_PROJECT": project,
            "VETLOOP_STATE_DIR": str(folder / "state"),
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{server.url}/v1/traces",
            "OTEL_EXPORTER_OTLP_TRACES_HEADERS": f"X-Vetloop-Project={quote(quote(project))}",
            # Each trace then arrives in several requests, its root last.
            "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "4",
        }

    def python(self, *arguments):
        """Run Python beside the agent, as in `python("-m", "vetloop_sdk", "trial")`."""
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=self.folder, env=self._environment, capture_output=True, text=True)

    @contextmanager
    def started(self, *arguments):
        """Python beside the agent, to talk to through its standard input and output. Errors go to `log`."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with (
            self.log.open("w") as log,
            subprocess.Popen(
                [sys.executable, *arguments], cwd=self.folder, env=self._environment, stderr=log, **pipes
            ) as process,
        ):
            yield process

    def refunds(self):
        """The refunds that were really paid, each as "ORDER USER"."""
        return (self.folder / "refunds.txt").read_text().splitlines()
