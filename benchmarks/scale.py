"""Import, pages and start-up with a million runs stored.

python -m benchmarks.scale FOLDER [--runs N]

The folder keeps the data, so a second run skips the import.

The runs' ids come in no order, which is the hard case for an index, and a fifth have a judge's score. Ten
small imports in a row share one core with the large one, so that the machine's drift affects both alike. A
page's time is all of its Python. Its first load comes after the server has warmed up, and "later" is the
median of the next five.
"""

import argparse
import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import Page
from streamlit.testing.v1 import AppTest

from benchmarks import large_project, traffic
from benchmarks.browser import chromium, new_context, settle
from benchmarks.server import Server, cpu_once_idle
from core.base.workspace import open_workspace
from core.guidance.warming import keep_index_warm
from core.service.serving import prepare_for_visitors
from pages.widgets.links import load_pages

_REPEATS = 5
_VIEWS = [
    "overview",
    "trajectories",
    "trajectories?q=refund+policy",
    "trajectories?q=退款&version=build-1&outcome=failed",
    "trajectories?tool=read_policy&task_type=type-3",
    f"trajectories?run={large_project.id_of_run(7)}",
    "trajectories?tenant=nobody",
    "report?period=all-time",
    "audit",
    "audit?audit=11&view=Summary",
    "audit?audit=12",
    "calibration",
    "experiences",
    "experiences?view=Library",
    "experiences?view=Effects",
    "failures",
    "failures?group=1",
    "trials",
    "trials?trial=1",
    "skills",
    "versions?view=Rollout",
    "versions?a=build-3&b=build-4",
    "versions?view=Performance",
    "versions?view=Releases",
    "versions?view=Draft",
    "patches",
    "history",
    "rubrics?view=Scales",
    "judge",
    "settings",
]


def import_file(home: Path, file: Path, core: int) -> dict[str, float]:
    command = [sys.executable, "-m", "vetloop", "import", str(file)]
    process = subprocess.Popen(command, env=os.environ | {"VETLOOP_HOME": str(home)}, stdout=sys.stderr)
    os.sched_setaffinity(process.pid, {core})
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The import failed.")
    return {"cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1), "peak_mb": usage.ru_maxrss // 1024}


def compare_imports(home: Path, runs: int) -> None:
    """Import the runs, and ten times a tenth of them, and report the ratio of their CPU times.

    The small imports share a core with the whole one, so that a machine's drift hits both alike.
    """
    core, tenths = min(os.sched_getaffinity(0)), []
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        large_project.write_file(large := Path(folder, "large.jsonl"), runs)
        large_project.write_file(small := Path(folder, "small.jsonl"), runs // 10)
        whole = pool.submit(import_file, home, large, core)
        for _ in range(10):
            with tempfile.TemporaryDirectory() as empty:
                tenths.append(import_file(Path(empty), small, core))
            _report(f"import {runs // 10:,}", tenths[-1])
        _report(f"import {runs:,}", whole.result())
    tenth = statistics.mean(figures["cpu_seconds"] for figures in tenths)
    _report("cpu_ratio", round(whole.result()["cpu_seconds"] / tenth, 2))


def _draw_page(name: str) -> None:
    """Draw a page and time it. AppTest runs this function's source alone, so it makes its own imports."""
    import time

    import streamlit as st

    from pages.widgets import links

    st.navigation([links.page(page) for section in links.MENU.values() for page in section])
    st.session_state["_project"], st.session_state["_reviewer"] = "default", "reviewer-1"
    st.empty()  # The sidebar comes first, and Streamlit inspects every module at its first element.
    began = time.perf_counter()
    links.show(name)
    st.session_state["_took"] = time.perf_counter() - began


def page_ms(view: str) -> dict[str, int]:
    """The milliseconds that a page takes to draw: the first time, and the median of the rest.

    It times all of the page's Python: its queries, statistics and charts.
    """
    address, took = urlsplit(view), []
    for _ in range(_REPEATS + 1):
        app = AppTest.from_function(_draw_page, args=(address.path,), default_timeout=120)
        app.query_params.update(parse_qsl(address.query))
        if app.run().exception:
            sys.exit(f"{view}: {app.exception[0].message}")
        took.append(app.session_state["_took"] * 1000)
    return {"first": round(took[0]), "median": round(statistics.median(took[1:]))}


def trajectory_ms(page: Page, url: str) -> int:
    """The median milliseconds from a click in the list until the run's steps show."""
    took = []
    for place in range(_REPEATS + 1):
        page.goto(f"{url}/trajectories?version=build-4")
        settle(page)
        row = page.locator("a.tj-run").nth(place)
        row.wait_for()
        began = time.perf_counter()
        row.click()
        page.locator("[role=treeitem]").first.wait_for()
        took.append((time.perf_counter() - began) * 1000)
    return round(statistics.median(took[1:]))


@contextmanager
def ingesting(server: Server) -> Iterator[None]:
    """Send spans for the length of the block, from one sender, as fast as the server takes them."""
    done = threading.Event()

    def send() -> None:
        with server.client("load") as api:
            while not done.is_set():
                [batch] = traffic.requests(traffic.TRACES_PER_REQUEST, time.time_ns())
                api.post("/traces", content=batch.SerializeToString(), headers=traffic.PROTOBUF)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        done.set()
        sender.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=1_000_000)
    options = parser.parse_args()
    # AppTest warns of its missing context at every run.
    logging.getLogger("streamlit.runtime.scriptrunner_utils.script_run_context").disabled = True
    os.environ["VETLOOP_HOME"] = str(options.folder)
    if not options.folder.exists():
        compare_imports(options.folder, options.runs)
        access = open_workspace().access("default", "simulated-reviewer")
        large_project.add_reviews(access)
        large_project.add_learning(access)
    # As the server does once it has started.
    keep_index_warm(open_workspace())
    prepare_for_visitors(open_workspace(), load_pages)
    cpu_once_idle(os.getpid())
    for view in _VIEWS:
        _report(view, page_ms(view))
    open_workspace().close()
    began = time.monotonic()
    with closing(Server(options.folder)) as server:
        _report("start_s", round(time.monotonic() - began, 1))
        with chromium() as browser:
            page = new_context(browser).new_page()
            _report("trajectory_ms", trajectory_ms(page, server.url))
            with ingesting(server):
                _report("trajectory_ms_during_ingest", trajectory_ms(page, server.url))


def _report(name: str, figures: object) -> None:
    print(json.dumps({name: figures}, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
