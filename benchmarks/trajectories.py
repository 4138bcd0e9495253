"""How soon a run shows in Chromium, and what finding signals adds to ingest.

Run with `python -m benchmarks.trajectories`.
"""

import json
import statistics
import tempfile
import time
import timeit
from contextlib import closing
from pathlib import Path
from typing import Any

from playwright.sync_api import Page

from benchmarks.browser import chromium, new_context, settle
from benchmarks.server import Server
from core.runs.model import Run
from core.runs.signals import find_signals

_REPEATS = 3
# Clicks, and waits in the page itself, so that the driver's round trips are not counted.
_CLICK_UNTIL = """async ([target, shown]) => {
  const began = performance.now();
  document.querySelector(target).click();
  const detail = () => document.querySelector(".tj-detail")?.textContent ?? "";
  while (!detail().includes(shown)) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now() - began;
}"""


def _steps(count: int) -> list[dict[str, Any]]:
    reply = {"kind": "message", "role": "assistant", "output": "Let me look that up. " * 10}
    call = {"kind": "tool", "name": "run_sql", "output": "row " * 200, "duration_s": 0.2}
    return [
        call | {"input": {"sql": f"SELECT {n}"}, "error": "timeout" if n % 20 == 19 else None}
        if n % 2
        else reply
        for n in range(count)
    ]


_RUNS = {
    "ordinary": _steps(30),
    "2000_steps": _steps(2000),
    "5_mb_message": [{"kind": "message", "role": "user", "output": "word 订单 " * 420_000}, *_steps(1)],
}


def _measure(page: Page, url: str, name: str) -> dict[str, int]:
    opening, stepping = [], []
    for _ in range(_REPEATS + 1):
        page.goto(f"{url}/trajectories")
        page.wait_for_selector("a.tj-run")
        settle(page)
        opening.append(page.evaluate(_CLICK_UNTIL, [f"a[href$='run={name}']", " of "]))
        settle(page)
        stepping.append(page.evaluate(_CLICK_UNTIL, ["[data-step='2']", ", 2 of "]))
    return {
        "open_ms": round(statistics.median(opening[1:])),
        "step_ms": round(statistics.median(stepping[1:])),
    }


def main() -> None:
    run = Run.model_validate({"task": "t", "steps": _RUNS["2000_steps"]})
    took = timeit.repeat(lambda: find_signals(run, run.steps), timer=time.process_time, number=10)
    print(json.dumps({"signals_us_per_step": round(min(took) / 10 / len(run.steps) * 1e6, 1)}))
    with tempfile.TemporaryDirectory() as home, closing(Server(Path(home))) as server, chromium() as browser:
        runs = [{"id": name, "task": name, "steps": steps} for name, steps in _RUNS.items()]
        server.client().post("/runs", json=runs).raise_for_status()
        page = new_context(browser, viewport={"width": 1440, "height": 1000}).new_page()
        for name in _RUNS:
            print(json.dumps({name: _measure(page, server.url, name)}), flush=True)


if __name__ == "__main__":
    main()
