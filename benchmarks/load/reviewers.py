"""Simulated reviewers, each in a Chromium of their own. Only what a page confirms counts as acknowledged."""

import random
import re
import threading
from dataclasses import dataclass
from urllib.parse import urlencode
from uuid import uuid4

from playwright.sync_api import Error as BrowserError
from playwright.sync_api import Page

from benchmarks import traffic
from benchmarks.browser import chromium, new_context, settle
from benchmarks.load.ledger import Ledger

ACTIVITIES = ("labels", "decisions")
_PAGES_TO_READ = ("", "trajectories", "calibration", "failures", "versions", "history", "judge")
_LABELS_IN_A_ROW = 3
_PAUSE_S = 1.0
_PATIENCE_MS = 45_000
_REFUSALS = ("Nothing was changed", "That is not possible", "This page cannot be shown", "Waiting for the")
# Reports whatever appears, even if the next redraw removes it.
_WATCH = """
const told = new WeakSet()
new MutationObserver(() => {
  for (const shown of document.querySelectorAll('[data-testid="stException"], .vl-answer, .vl-empty')) {
    if (told.has(shown)) continue
    told.add(shown)
    window.appeared(shown.matches('[data-testid="stException"]'), shown.innerText)
  }
}).observe(document, { childList: true, subtree: true })
"""


class RefusedError(Exception):
    """The page has said why it cannot go on."""


@dataclass(frozen=True)
class Reviewer:
    name: str
    url: str
    project: str
    audit: int
    ledger: Ledger
    stopping: threading.Event

    def work(self) -> None:
        tasks = [self._label, self._decide, self._read]
        random.shuffle(tasks)
        with chromium() as browser:
            page = new_context(browser, viewport={"width": 1440, "height": 1000}).new_page()
            page.set_default_timeout(_PATIENCE_MS)
            page.context.add_cookies([{"name": "vetloop_reviewer", "value": self.name, "url": self.url}])
            page.expose_function("appeared", lambda crashed, text: self._appeared(crashed, text))
            page.add_init_script(_WATCH)
            while not self.stopping.wait(_PAUSE_S):
                tasks.append(tasks.pop(0))
                try:
                    tasks[0](page)
                except (BrowserError, RefusedError) as error:
                    self.ledger.note(f"reviewers began again after {type(error).__name__}")

    def _appeared(self, crashed: bool, text: str) -> None:
        if crashed:
            self.ledger.problem(f"a page showed a traceback: {text[:200]}")
        elif text.startswith(_REFUSALS):
            self.ledger.note(f"a page said: {' '.join(text.split())}")

    def _read(self, page: Page) -> None:
        self._open(page, random.choice(_PAGES_TO_READ))

    def _label(self, page: Page) -> None:
        self._open(page, "audit", audit=self.audit)
        ready = '.au-form[aria-busy="false"]'
        for _ in range(_LABELS_IN_A_ROW):
            _wait_for(page, ready)
            item, mark = page.inner_text(".au-form > header b"), uuid4().hex[:12]
            if not item.startswith("Item"):
                return
            page.keyboard.type(random.choice("01"))
            page.fill(".au-note", mark)  # After a refusal, the form still holds the last one.
            page.keyboard.press("Enter")
            _wait_for(page, ready)
            if refusal := page.inner_text(".au-message"):
                self.ledger.note(f"the audit form said: {refusal}")
                return
            self.ledger.acknowledge("labels", [f"{self.name} {mark}"])
            self.ledger.succeeded("labels")

    def _decide(self, page: Page) -> None:
        """Write an experience and release it. About half the time, retire it too."""
        self._open(page, "experiences", new=1)
        page.get_by_label("Advice", exact=True).fill(f"Check the carrier first. ({uuid4().hex})")
        page.get_by_label("Applies when").fill(" ".join(random.sample(traffic.WORDS, 6)))
        _press(page, "Save for review")
        _wait_for(page, ".vl-advice")
        settle(page)
        decisions = [("Approve and release", "approved", "Served"), ("Retire", "retired", "Retired")]
        for button, action, badge in decisions[: random.randint(1, 2)]:
            page.get_by_label("Reason").fill(mark := uuid4().hex)
            _press(page, button)
            _wait_for(page, f'.vl-badge:text-is("{badge}")')
            self.ledger.acknowledge("decisions", [f"{self.name} {action} {mark}"])
            self.ledger.succeeded("decisions")
            settle(page)

    def _open(self, page: Page, name: str, **parameters: object) -> None:
        page.goto(f"{self.url}/{name}?{urlencode({'project': self.project} | parameters)}")
        settle(page)
        _wait_for(page, "h1")
        self.ledger.note("pages opened")


def _press(page: Page, label: str) -> None:
    page.get_by_role("button", name=re.compile(f"{label}$")).filter(visible=True).click()


def _wait_for(page: Page, selector: str) -> None:
    """Wait for an element. Raises as soon as the page refuses, or has lost its server."""
    wanted = page.locator(selector)
    refused = page.get_by_text(re.compile("^(" + "|".join(_REFUSALS) + ")"))
    wanted.or_(refused).or_(page.get_by_test_id("stConnectionStatus")).first.wait_for()
    if not wanted.count():
        raise RefusedError
