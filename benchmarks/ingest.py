"""Spans stored for each second of server CPU, and disk for each span; beside MLflow, if it is given.

python -m benchmarks.ingest [--mlflow PATH/TO/bin/mlflow] [--sender SCRIPT] [--traces N] [--conversations N]
python -m benchmarks.ingest --late-spans

The servers take turns over eight rounds. Each one's CPU time is counted until it is idle again, so deferred
work counts too. Small batches narrow the gap, since each request costs over 2 ms for HTTP and a durable
commit, and each prompt is read whole again.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import httpx
import psutil
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import traffic
from benchmarks.server import Server, cpu_once_idle, cpu_used, family_of, free_port, wait_until_up

_SHAPES: dict[str, Callable[[int, int], list[ExportTraceServiceRequest]]] = {
    "whole": traffic.requests,
    "conversations": traffic.conversations,
}
_ROUNDS = 8
_MLFLOW_OFFLINE = {
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MLFLOW_ENABLE_MCP_TOOL_DISCOVERY": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


@contextmanager
def vetloop(home: Path) -> Iterator[tuple[str, int]]:
    with closing(Server(home)) as server:
        yield server.url, server.process.pid


@contextmanager
def mlflow(program: Path, home: Path) -> Iterator[tuple[str, int]]:
    port = free_port()
    command = [program, "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", "sqlite:///mlflow.db"]
    quiet = subprocess.DEVNULL
    environment = os.environ | _MLFLOW_OFFLINE
    process = subprocess.Popen([*map(str, command)], cwd=home, env=environment, stdout=quiet, stderr=quiet)
    try:
        wait_until_up(f"http://127.0.0.1:{port}/health", process)
        yield f"http://127.0.0.1:{port}", process.pid
    finally:
        family = family_of(process.pid)
        for member in family:
            member.terminate()
        psutil.wait_procs(family, 20)


def send(url: str, requests: Sequence[ExportTraceServiceRequest]) -> None:
    headers = traffic.PROTOBUF | {"x-mlflow-experiment-id": "0"}
    with httpx.Client(headers=headers, timeout=120, trust_env=False) as client:
        for request in requests:
            client.post(f"{url}/v1/traces", content=request.SerializeToString()).raise_for_status()


def send_with(sender: Path, url: str, traces: int, seed: int) -> None:
    options = ["--endpoint", f"{url}/v1/traces", "-n", str(traces), "--seed", str(seed)]
    command = [sys.executable, str(sender), *options, "-H", "x-mlflow-experiment-id=0"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def stored_spans(home: Path) -> int:
    with closing(sqlite3.connect(home / "vetloop.db")) as database:
        return int(database.execute("SELECT sum(step_count) FROM runs").fetchone()[0])


def compare(
    program: Path | None, shape: str, traces: int, sender: Path | None
) -> dict[str, dict[str, float]]:
    """The servers take the same rounds in turn, so that the machine's drift hits both alike."""
    starts = {"vetloop": vetloop} | ({"mlflow": partial(mlflow, program)} if program else {})
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        homes, servers = {name: Path(folder, name) for name in starts}, {}
        results: dict[str, dict[str, float]] = {}
        for name, start in starts.items():
            homes[name].mkdir()
            began = time.monotonic()
            servers[name] = stack.enter_context(start(homes[name]))
            results[name] = {"start_s": round(time.monotonic() - began, 1)}
        cpu_s, spans = dict.fromkeys(starts, 0.0), []
        # The first round is small, warms up, and is not counted.
        for seed, count in enumerate([max(traces // 100, 1), *[traces // _ROUNDS] * _ROUNDS]):
            requests = _SHAPES[shape](count, seed)
            spans.append(traffic.count_spans(requests))
            for name, (url, pid) in servers.items():
                before = cpu_used(pid)
                if sender and shape == "whole":
                    send_with(sender, url, count, seed)
                else:
                    send(url, requests)
                cpu_s[name] += (cpu_once_idle(pid) - before) * (seed > 0)
        stack.close()
        results["vetloop"]["spans_lost"] = sum(spans) - stored_spans(homes["vetloop"])
        for name, home in homes.items():
            disk = sum(path.stat().st_size for path in home.rglob("*") if path.is_file())
            results[name]["spans_per_cpu_second"] = round(sum(spans[1:]) / cpu_s[name])
            results[name]["bytes_per_span"] = round(disk / sum(spans))
    return results


def late_spans() -> dict[str, dict[str, float]]:
    """What one trace costs Vetloop when its spans come singly, and when they come at once."""
    results = {}
    with tempfile.TemporaryDirectory() as folder, vetloop(Path(folder)) as (url, pid):
        send(url, traffic.long_trace(100, 0, 1))
        for seed, (count, batch) in enumerate([(500, 1), (2000, 1), (2000, 2000)], 1):
            before, written = cpu_once_idle(pid), psutil.Process(pid).io_counters().write_chars
            send(url, traffic.long_trace(count, seed, batch))
            results[f"{count} spans, {batch} to a request"] = {
                "cpu_s": round(cpu_once_idle(pid) - before, 2),
                "megabytes_written": round(
                    (psutil.Process(pid).io_counters().write_chars - written) / 1e6, 1
                ),
            }
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlflow", type=Path, help="the mlflow command, in a virtual environment of its own")
    parser.add_argument("--sender", type=Path, help="a load script that takes --endpoint, -n, --seed and -H")
    parser.add_argument("--traces", type=int, default=8000, help="short ones, sent whole")
    parser.add_argument(
        "--conversations", type=int, default=32, help="traces of 40 model calls, sent in parts"
    )
    parser.add_argument("--late-spans", action="store_true", help="measure one long trace instead, on Linux")
    options = parser.parse_args()
    program = options.mlflow and options.mlflow.absolute()
    counts = {"whole": options.traces, "conversations": options.conversations}
    if options.late_spans:
        print(json.dumps(late_spans(), indent=2))
    else:
        results = {
            shape: compare(program, shape, count, options.sender) for shape, count in counts.items() if count
        }
        print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
