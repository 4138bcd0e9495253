"""Takes the docs' screenshots, of the demo project.

python -m benchmarks.screenshots
"""

import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.browser import chromium, settle
from benchmarks.server import Server

_FOLDER = Path(__file__).parents[1] / "assets" / "screenshots"
_VIEWS = {
    "overview": "?",
    "audit": "audit?audit=5",
    "calibration": "calibration?",
    "trajectory": "trajectories?run=run-0557",
    "experiences": "experiences?",
    "versions": "versions?",
}
_CHARTS_DRAWN_MS = 3000


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        closing(Server(Path(home), "demo")) as server,
        chromium() as browser,
    ):
        page = browser.new_page(viewport={"width": 1360, "height": 850})
        page.context.add_cookies([{"name": "vetloop_reviewer", "value": "reviewer-1", "url": server.url}])
        for name, view in _VIEWS.items():
            page.goto(f"{server.url}/{view}&project=demo")
            settle(page)
            page.wait_for_timeout(_CHARTS_DRAWN_MS)
            page.screenshot(path=_FOLDER / f"{name}.png")


if __name__ == "__main__":
    main()
