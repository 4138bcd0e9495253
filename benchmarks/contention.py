"""Guidance's latency while other work writes to its project, and a reviewer's while a large body is stored.

python -m benchmarks.contention [--database postgresql] [--runs 30000]

One caller asks for guidance while each kind of work runs in the same project. With so few calls for each
kind, the 99th percentile is close to the slowest call.
"""

import argparse
import random
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import cycle, takewhile
from pathlib import Path

import orjson

from benchmarks import traffic
from benchmarks.guidance import ask, experiences, keep_asking, release, summary
from benchmarks.installation import installation
from benchmarks.server import Server, cpu_once_idle

_PAUSE_S = 0.02


def made_up_runs(count: int, name: str) -> list[dict[str, object]]:
    chance = random.Random(name)

    def words(length: int) -> str:
        return " ".join(chance.choices(traffic.WORDS, k=length))

    return [
        {
            "id": f"{name}-{number}",
            "user": f"customer-{number % 1000}",
            "task": words(8),
            "outcome": number % 2,
        }
        | {"steps": [{"kind": "tool", "name": chance.choice(traffic.TOOLS), "output": words(12)}]}
        for number in range(count)
    ]


def kinds_of_work(server: Server, folder: Path, runs: int) -> dict[str, Callable[[], object]]:
    (file := folder / "runs.jsonl").write_bytes(b"\n".join(map(orjson.dumps, made_up_runs(runs, "imported"))))
    body = orjson.dumps(made_up_runs(runs, "sent"))
    exports = [request.SerializeToString() for request in traffic.requests(runs // 10, 0)]

    def post(route: str, *bodies: bytes) -> None:
        with server.client() as client:
            for one in bodies:
                client.post(route, content=one, headers=traffic.PROTOBUF, timeout=600).raise_for_status()

    def command(*arguments: object) -> Callable[[], object]:
        def run() -> None:
            if (ended := server.run(*arguments)).returncode:
                raise RuntimeError(ended.stderr)

        return run

    return {
        "nothing": lambda: time.sleep(5),
        f"an import of {runs:,} runs": command("import", file),
        f"one POST /v1/runs of {len(body) / 1e6:.0f} MB": lambda: post("/runs", body),
        "spans, as fast as they are taken": lambda: post("/traces", *exports),
        "an audit draw": command("audit", "draw"),
        "a backup": command("backup"),
        "forget": command("forget", "--user", "customer-7"),
    }


def longest_decision_ms(server: Server, going_on: Callable[[], bool]) -> float:
    """The longest that proposing an experience took, tried twice a second."""
    longest = 0.0
    with server.client() as client:
        while going_on():
            began = time.perf_counter()
            client.post(
                "/experiences", json={"trigger_condition": f"At {began}", "advice": f"Wait {began} s."}
            ).raise_for_status()
            longest = max(longest, time.perf_counter() - began)
            time.sleep(0.5)
    return longest * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--runs", type=int, default=30_000)
    options = parser.parse_args()
    with installation(options.database) as settings, ThreadPoolExecutor(2) as pool:
        release(settings, written := experiences(1000))
        with closing(Server(settings.home)) as server:
            with server.client() as client:
                ask(client, written[0])
            cpu_once_idle(server.process.pid)
            for number, (name, work) in enumerate(kinds_of_work(server, settings.home, options.runs).items()):
                working = pool.submit(work)

                def going_on(*_: object, working: Future[object] = working) -> bool:
                    time.sleep(_PAUSE_S)
                    return not working.done()

                deciding = pool.submit(longest_decision_ms, server, going_on)
                replies = [*keep_asking(server, takewhile(going_on, cycle(written)), str(number))]
                working.result()
                print(f"During {name}: {summary(replies)}. A decision took up to {deciding.result():.0f} ms.")


if __name__ == "__main__":
    main()
