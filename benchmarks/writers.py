"""Runs stored in a second by one and by two servers on PostgreSQL, and how much of the time goes to locks.

python -m benchmarks.writers [--seconds 15]

The servers, PostgreSQL and the senders share one machine's cores.
"""

import argparse
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from uuid import uuid4

import numpy as np
import psycopg

from benchmarks.installation import installation
from benchmarks.server import Server, cpu_once_idle

_SENDERS = _PROJECTS = 4
# Of the locks that writes take: those held alone, those waited for, and the one of all projects.
_LOCKS = """
SELECT count(*) FILTER (WHERE granted AND mode = 'ExclusiveLock'), count(*) FILTER (WHERE NOT granted),
    count(*) FILTER (WHERE granted AND mode = 'ExclusiveLock' AND objid = 0)
FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND xact_start IS NOT NULL
"""


def keep_sending(server: Server, project: str, until: float) -> int:
    """Send one run to a request, as an agent without a queue does, and count them."""
    sent, steps = 0, [{"kind": "tool", "name": "search_orders", "output": "Shipped"}]
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        while time.monotonic() < until:
            run = {"id": uuid4().hex, "task": "Where is my order?", "outcome": 1, "steps": steps}
            connection.request("POST", "/v1/runs", json.dumps(run), {"X-Vetloop-Project": project})
            sent += json.loads(connection.getresponse().read())["runs"]
    return sent


def measure(url: str, servers: list[Server], projects: int, seconds: float) -> str:
    until, samples = time.monotonic() + seconds, []
    with ThreadPoolExecutor(_SENDERS) as pool, psycopg.connect(url, autocommit=True) as connection:
        senders = [
            pool.submit(keep_sending, servers[one % len(servers)], f"agent-{one % projects}", until)
            for one in range(_SENDERS)
        ]
        while time.monotonic() < until:
            samples.append(connection.execute(_LOCKS).fetchone())
            time.sleep(0.05)
    writing, waiting, shared = np.array(samples).T
    return (
        f"{sum(one.result() for one in senders) / seconds:.0f} runs a second,"
        f" {writing.mean():.1f} writes at once. The lock of all projects is held {shared.mean():.0%} of the"
        f" time, and a server waits for a lock {(waiting > 0).mean():.0%} of it."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=15)
    seconds = parser.parse_args().seconds
    with installation("postgresql") as settings, ExitStack() as stack:
        assert settings.database_url
        url = settings.database_url.get_secret_value()
        servers = [stack.enter_context(closing(Server(settings.home))) for _ in range(2)]
        measure(url, servers, _PROJECTS, 1)
        for count, projects in ((1, _PROJECTS), (2, _PROJECTS), (2, 1)):
            for server in servers:
                cpu_once_idle(server.process.pid)
            print(
                f"Servers: {count}, projects: {projects}. {measure(url, servers[:count], projects, seconds)}"
            )


if __name__ == "__main__":
    main()
