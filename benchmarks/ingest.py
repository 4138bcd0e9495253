"""Spans stored for each second of server CPU, and disk for each span; beside MLflow, if it is given.

python -m benchmarks.ingest [--mlflow PATH/TO/bin/mlflow] [--sender SCRIPT] [--traces N]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import psutil

from benchmarks import traffic
from benchmarks.server import Server, free_port, wait_until_up

_IDLE_CPU_S = 0.03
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
        family = _family(process.pid)
        for member in family:
            member.terminate()
        psutil.wait_procs(family, 20)


def _family(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def cpu_once_idle(pid: int) -> float:
    """The CPU seconds that a process and its children have used, once they are idle.

    Waiting for quiet counts whatever a server defers.
    """
    before = -1.0
    while (used := sum(sum(member.cpu_times()[:2]) for member in _family(pid))) - before > _IDLE_CPU_S:
        before = used
        time.sleep(1)
    return float(used)


def send(url: str, traces: int, seed: int, sender: Path | None) -> None:
    if sender:
        options = ["--endpoint", f"{url}/v1/traces", "-n", str(traces), "--seed", str(seed)]
        command = [sys.executable, str(sender), *options, "-H", "x-mlflow-experiment-id=0"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return
    headers = traffic.PROTOBUF | {"x-mlflow-experiment-id": "0"}
    with httpx.Client(headers=headers, timeout=120, trust_env=False) as client:
        for request in traffic.requests(traces, seed):
            client.post(f"{url}/v1/traces", content=request.SerializeToString()).raise_for_status()


def measure(program: Path | None, traces: int, sender: Path | None) -> dict[str, float]:
    warm_up = traffic.TRACES_PER_REQUEST
    with tempfile.TemporaryDirectory() as folder:
        home, began = Path(folder), time.monotonic()
        with mlflow(program, home) if program else vetloop(home) as (url, pid):
            start_s = time.monotonic() - began
            send(url, warm_up, 0, sender)
            before = cpu_once_idle(pid)
            send(url, traces, 1, sender)
            cpu_s = cpu_once_idle(pid) - before
        disk = sum(path.stat().st_size for path in home.rglob("*") if path.is_file())
    return {
        "spans_per_cpu_second": round(traces * traffic.SPANS_PER_TRACE / cpu_s),
        "bytes_per_span": round(disk / ((traces + warm_up) * traffic.SPANS_PER_TRACE)),
        "start_s": round(start_s, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlflow", type=Path, help="the mlflow command, in a virtual environment of its own")
    parser.add_argument("--sender", type=Path, help="a load script that takes --endpoint, -n, --seed and -H")
    parser.add_argument("--traces", type=int, default=2000)
    options = parser.parse_args()
    results = {"vetloop": measure(None, options.traces, options.sender)}
    if options.mlflow:
        results["mlflow"] = measure(options.mlflow.absolute(), options.traces, options.sender)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
