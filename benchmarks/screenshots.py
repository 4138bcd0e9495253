"""Takes the docs' screenshots, of the demo projects.

python -m benchmarks.screenshots
"""

import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.browser import chromium, new_context, settle
from benchmarks.server import Server

_FOLDER = Path(__file__).parents[1] / "assets" / "screenshots"
_VIEWS = {
    "overview": "?project=demo",
    "audit": "audit?project=demo&audit=5",
    "calibration": "calibration?project=demo",
    "trajectory": "trajectories?project=demo-support&conversation=chat-4100",
    "failures": "failures?project=demo-support",
    "remedies": "failures?project=demo-support&set=1",
    "trial": "trials?project=demo-tickets&trial=7",
    "experiences": "experiences?project=demo-tickets",
    "versions": "versions?project=demo",
    "report": "report?project=demo",
}
_HEIGHTS = {"overview": 1170, "report": 1080}  # Down to the end of their charts.
_CHARTS_DRAWN_MS = 3000


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        closing(Server(Path(home), "demo")) as server,
        chromium() as browser,
    ):
        page = new_context(browser).new_page()
        page.context.add_cookies([{"name": "vetloop_reviewer", "value": "reviewer-1", "url": server.url}])
        for name, view in _VIEWS.items():
            page.set_viewport_size({"width": 1360, "height": _HEIGHTS.get(name, 900)})
            page.goto(f"{server.url}/{view}")
            settle(page)
            page.wait_for_timeout(_CHARTS_DRAWN_MS)
            page.screenshot(path=_FOLDER / f"{name}.png")


if __name__ == "__main__":
    main()
