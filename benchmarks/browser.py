"""The system's Chromium, driven by Playwright, for benchmarks, tests and screenshots."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, BrowserContext, Page, sync_playwright

# The headless shell is the same engine without the browser's own windows, and takes a third less CPU.
_PROGRAMS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"


def chromium_path() -> str | None:
    return next(filter(None, map(shutil.which, _PROGRAMS)), None)


@contextmanager
def chromium(*flags: str) -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium_path(), args=[*_QUIET, _LOOPBACK_ONLY, *flags]
        )


def new_context(browser: Browser, **options: Any) -> BrowserContext:
    """A visitor with cookies of their own, on whose pages `settle` works."""
    context = browser.new_context(**options)
    context.add_init_script(path=Path(__file__).with_name("settled.js"))
    return context


def settle(page: Page) -> None:
    """Wait until Streamlit has finished its script, and any rerun that it asked for, and drawn the page."""
    page.wait_for_function("window.hasSettled()")
