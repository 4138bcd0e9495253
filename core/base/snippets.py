"""What to copy to connect an agent. Names are quoted for the language that they land in."""

import json
import shlex
from urllib.parse import quote


def python_snippet(url: str, project: str) -> str:
    return f"""\
from vetloop_sdk import Vetloop

vetloop = Vetloop({url!r}, project={project!r})
with vetloop.run("How many valid orders today?") as run:
    guidance = run.guidance()  # Give guidance.prompt and guidance.text to your model.
    run.tool("run_sql", {{"sql": "SELECT count(*) FROM orders"}}, output=[[6]])
    run.output, run.outcome = "6", True
"""


def opentelemetry_snippet(url: str, project: str, *, keyed: bool = False) -> str:
    key = ",authorization=Bearer%20$VETLOOP_API_KEY" * keyed
    return f"""\
export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf
export OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={shlex.quote(f"{url}/v1/traces")}
export OTEL_EXPORTER_OTLP_TRACES_HEADERS=x-vetloop-project={quote(quote(project, safe=""))}{key}
"""


def curl_snippet(url: str, project: str, *, keyed: bool = False) -> str:
    key = ' -H "Authorization: Bearer $VETLOOP_API_KEY"' * keyed
    run = json.dumps({"task": "How many valid orders today?", "output": "6", "outcome": True})
    return f"""\
curl {shlex.quote(f"{url}/v1/runs")}{key} \\
  -H 'X-Vetloop-Project: {quote(project, safe="")}' -H 'Content-Type: application/json' \\
  -d {shlex.quote(run)}
"""


def learning_command(url: str, project: str) -> str:
    return shlex.join(
        ["vetloop-sdk", "learn", "--agent", "my_agent:run_case", "--url", url, "--project", project]
    )
