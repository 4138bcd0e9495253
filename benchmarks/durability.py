"""Kills the server while spans arrive, and checks that all it acknowledged is there after a restart.

python -m benchmarks.durability [--kills N] [--seed S]

The kills come alternately right after the last acknowledgement and at a random moment. New experiences are
indexed before each one.
"""

import argparse
import json
import random
import sys
import tempfile
import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

import httpx
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import traffic
from benchmarks.server import Server

_EXPERIENCES_A_ROUND = 10
_TRACES_A_ROUND = 1920
_LATEST_KILL_S = 1.5


def _trigger(number: int) -> str:
    return " ".join(random.Random(number).sample(traffic.WORDS, 6))


def approve_experiences(api: httpx.Client, numbers: Iterable[int]) -> dict[str, str]:
    """Approve and release an experience for each number.

    Returns each one's id, with a task that must retrieve it.
    """
    tasks = {}
    for number in numbers:
        fields = {"advice": f"Advice {number}.", "trigger_condition": _trigger(number)}
        made = api.post("/experiences", json=fields).raise_for_status().json()["id"]
        api.post(f"/experiences/{made}/approve", json={"reason": "Test", "release": True}).raise_for_status()
        tasks[made] = _trigger(number)
    return tasks


def not_retrieved(api: httpx.Client, tasks: dict[str, str]) -> int:
    replies = {made: api.post("/guidance", json={"task": task}).json() for made, task in tasks.items()}
    return sum(all(one["id"] != made for one in reply["experiences"]) for made, reply in replies.items())


def send_until_killed(
    server: Server, batches: list[ExportTraceServiceRequest], after_s: float | None
) -> set[str]:
    """Send batches until the server is killed, and return the ids of the acknowledged spans.

    Without a time, the kill comes right after the last 200.
    """
    acknowledged: set[str] = set()
    killer = threading.Timer(after_s or 0, server.kill)
    if after_s is not None:
        killer.start()
    with server.client() as api, suppress(httpx.TransportError):
        for batch in batches:
            api.post(
                "/traces", content=batch.SerializeToString(), headers=traffic.PROTOBUF
            ).raise_for_status()
            acknowledged |= {span.span_id.hex() for span in batch.resource_spans[0].scope_spans[0].spans}
    server.kill()
    killer.cancel()
    return acknowledged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    acknowledged: set[str] = set()
    tasks: dict[str, str] = {}
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        for kill in range(options.kills + 1):
            with closing(Server(Path(folder))) as server, server.client() as api:
                missed += not_retrieved(api, tasks)
                if kill == options.kills:
                    break
                # New vectors before every kill, so that the index has something to lose.
                tasks |= approve_experiences(api, range(len(tasks), len(tasks) + _EXPERIENCES_A_ROUND))
                missed += not_retrieved(api, tasks)
                batches = traffic.requests(_TRACES_A_ROUND, chance.getrandbits(32))
                after_s = chance.uniform(0, _LATEST_KILL_S) if kill % 2 else None
                acknowledged |= send_until_killed(server, batches, after_s)
        runs = map(json.loads, server.run("export", "runs").stdout.splitlines())
        stored = [step["id"] for run in runs for step in run["steps"]]
    faults = {
        "spans_lost": len(acknowledged - set(stored)),
        "spans_doubled": len(stored) - len(set(stored)),
        "retrievals_missed": missed,
    }
    done = {"kills": options.kills, "spans_acknowledged": len(acknowledged), "experiences": len(tasks)}
    print(json.dumps(done | faults))
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
