"""A real Vetloop server in a process of its own, for benchmarks and tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import httpx
import psutil

_COMMAND = [sys.executable, "-m", "vetloop"]
_PATIENCE_S = 120
_IDLE_CPU_S = 0.03


def _environment(home: Path) -> dict[str, str]:
    return os.environ | {"VETLOOP_HOME": str(home)}


def run_command(home: Path, *arguments: object) -> subprocess.CompletedProcess[str]:
    command = [*_COMMAND, *map(str, arguments)]
    return subprocess.run(command, env=_environment(home), capture_output=True, text=True, check=False)


def start_command(
    home: Path, variables: Mapping[str, str], *arguments: object, log: IO[bytes] | None = None
) -> subprocess.Popen[bytes]:
    command, environment = [*_COMMAND, *map(str, arguments)], {**_environment(home), **variables}
    return subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=log)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until_up(url: str, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    with httpx.Client(trust_env=False) as client:
        while process.poll() is None and time.monotonic() < deadline:
            try:
                client.get(url).raise_for_status()
            except httpx.HTTPError:
                time.sleep(0.05)
            else:
                return
    process.kill()
    raise RuntimeError(f"{url} did not come up")


def family_of(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def cpu_used(pid: int) -> float:
    """The CPU seconds that a process and its children have used."""
    return float(sum(sum(member.cpu_times()[:2]) for member in family_of(pid)))


def cpu_once_idle(pid: int) -> float:
    """The CPU seconds used, once the process is idle. Waiting for quiet counts whatever a server defers."""
    before = -1.0
    while (used := cpu_used(pid)) - before > _IDLE_CPU_S:
        before = used
        time.sleep(1)
    return used


class Server:
    def __init__(self, home: Path, command: str = "serve", port: int | None = None, **variables: str) -> None:
        self.home = home
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = start_command(home, variables, command, "--port", self.port)
        wait_until_up(f"{self.url}/v1/health", self.process)

    def client(self, project: str = "default") -> httpx.Client:
        headers = {"X-Vetloop-Project": project}
        return httpx.Client(base_url=f"{self.url}/v1", headers=headers, timeout=60, trust_env=False)

    def run(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        """Run a command on the same data."""
        return run_command(self.home, *arguments)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.kill()
