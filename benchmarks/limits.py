"""Peak memory on large inputs, and speed after ordinary mistakes of cardinality. It needs Linux.

python -m benchmarks.limits {memory,cardinality}
"""

import argparse
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import openpyxl
import orjson
from openpyxl.styles import Font

from benchmarks.installation import installation
from benchmarks.server import Server, cpu_once_idle, cpu_used, start_command
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.monitoring.agenda import agenda
from core.monitoring.trend import success_trend
from db.bulk import insert_rows
from db.columns import now
from db.tables.base import ProjectRow

_MEGABYTE = 2**20


@contextmanager
def fresh_server() -> Iterator[Server]:
    with installation("sqlite") as settings, closing(Server(settings.home)) as server:
        cpu_once_idle(server.process.pid)
        yield server


def peak_mb(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024


def array_of_runs(name: str, megabytes: int) -> bytes:
    steps = [
        {"kind": "tool", "name": "search", "input": {"order": at}, "output": "已发货 " * 20}
        for at in range(40)
    ]
    size = len(orjson.dumps({"id": f"{name}-100000", "task": "Find my order", "steps": steps})) + 1
    numbers = range(100_000, 100_000 + megabytes * _MEGABYTE // size)
    return orjson.dumps([{"id": f"{name}-{at}", "task": "Find my order", "steps": steps} for at in numbers])


def measure_bodies(count: int) -> None:
    bodies = [array_of_runs(str(number), 63) for number in range(count)]
    with fresh_server() as server, server.client() as client, ThreadPoolExecutor(count) as pool:
        idle = peak_mb(server.process.pid)
        replies = pool.map(lambda body: client.post("/runs", content=body, timeout=600).status_code, bodies)
        print(f"{count} x 63 MB: {sorted(replies)}, from {idle} to {peak_mb(server.process.pid)} MB")


def measure_import(file: Path) -> None:
    began, process, peak = time.monotonic(), start_command(file.parent, {}, "import", file), 0
    while process.poll() is None:
        with suppress(IndexError):  # It has just ended.
            peak = peak_mb(process.pid)
        time.sleep(0.02)
    size, took = file.stat().st_size / _MEGABYTE, time.monotonic() - began
    print(f"{file.name}, {size:.1f} MB: exit {process.returncode} after {took:.1f} s, {peak} MB")


def memory() -> None:
    for count in (1, 3):
        measure_bodies(count)
    with installation("sqlite") as settings:
        Workspace(settings).close()
        (large := settings.home / "too-large.json").write_bytes(array_of_runs("file", 258))
        measure_import(large)
        book = openpyxl.Workbook()
        sheet = book.worksheets[0]
        sheet.append(["run_id", "dimension", "source", "value"])
        for number in range(2, 5002):
            sheet.append([f"run-{number}", "success", "human", number % 2])
            sheet.cell(number, 16_384).font = Font(bold=True)
        book.save(styled := settings.home / "styled.xlsx")
        measure_import(styled)


def timed(work: Callable[[], object]) -> str:
    began = time.perf_counter()
    work()
    return f"{(time.perf_counter() - began) * 1000:,.0f} ms"


def measure_scores(field: str, count: int) -> None:
    """Each of `count` runs gets a judge's score with a `field` of its own."""
    score = {"dimension": "success", "source": "judge", "rater": "judge", "value": 1}
    with (
        fresh_server() as server,
        server.client() as client,
        closing(Workspace(Settings(home=server.home))) as own,
    ):
        client.post("/runs", json=[{"id": f"r{at}", "task": "Find my order"} for at in range(count)])
        scores = [score | {"run_id": f"r{at}", field: f"{field}-{at}"} for at in range(count)]
        stored = client.post("/scores", json=scores, timeout=600).json()["scores"]

        def overview() -> None:
            with own.access("default", "benchmark").read() as ctx:
                agenda(ctx)
                success_trend(ctx)

        def write() -> None:
            client.post("/runs", json={"task": str(time.time()), "outcome": 1}).raise_for_status()

        def agreement() -> None:
            client.get("/agreement", timeout=600).raise_for_status()

        for work in (overview, write):
            work()
        times = ", ".join(f"{work.__name__} {timed(work)}" for work in (write, overview, agreement))
        print(f"{count:,} x {field}, of which {stored:,} were stored: {times}")


def measure_projects(count: int) -> None:
    with fresh_server() as server, closing(Workspace(Settings(home=server.home))) as own:
        with own.database.write() as session:
            insert_rows(
                session, ProjectRow, [{"name": f"user-{at}", "created_at": now()} for at in range(count)]
            )
        before = cpu_used(server.process.pid)
        time.sleep(45)
        share = (cpu_used(server.process.pid) - before) / 45
        scrape = timed(
            lambda: httpx.get(f"{server.url}/v1/metrics", timeout=600, trust_env=False).raise_for_status()
        )
        print(f"{count:,} empty projects: {share:.1%} of a core when idle, /metrics {scrape}")


def cardinality() -> None:
    for field in ("rater", "dimension"):
        for count in (400, 5000):
            measure_scores(field, count)
    measure_projects(5000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["memory", "cardinality"])
    {"memory": memory, "cardinality": cardinality}[parser.parse_args().part]()


if __name__ == "__main__":
    main()
