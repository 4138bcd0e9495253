import os
from contextlib import closing
from functools import partial
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium, chromium_path, new_context, settle
from core.base.settings import Settings
from core.base.workspace import Workspace, local_user

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    if chromium_path() is None:
        why = "Chromium is not on the PATH"
        pytest.fail(why) if os.environ.get("REQUIRE_BROWSER") else pytest.skip(why)
    # Tabs share a process, and so the compiled code of Streamlit's scripts. Optimising it would not pay off.
    with chromium(
        "--process-per-site", "--js-flags=--no-maglev --no-turbofan --min-semi-space-size=64"
    ) as launched:
        yield launched


@pytest.fixture(scope="package")
def context(browser):
    """One for all tests, and with no routes, so that Streamlit's scripts come from its cache."""
    with new_context(browser, viewport={"width": 1440, "height": 1000}, reduced_motion="reduce") as shared:
        shared.set_default_timeout(60_000)
        yield shared


@pytest.fixture
def page(context, server):
    """Fails the test if the page shows a traceback, or asks any other host for anything."""
    if not context.pages:
        context.new_page().goto(f"{server.url}/v1/health")  # It keeps the tabs' process alive between tests.
    opened, asked = context.new_page(), []
    opened.on("request", lambda request: asked.append(request.url))
    yield opened
    tracebacks = opened.get_by_test_id("stException").all_inner_texts()
    for tab in context.pages[1:]:
        tab.close()
    context.clear_cookies()
    outside = [url for url in asked if url.startswith("http") and not url.startswith("http://127.0.0.1:")]
    assert (tracebacks, outside) == ([], [])


@pytest.fixture
def visit(page, server, project):
    """Open a page of the test's own project, by its URL."""
    return partial(_open, page, server, project)


@pytest.fixture
def colleague(browser, server, project):
    """Like `visit`, for a second person, who is named reviewer-2."""
    with new_context(browser, viewport={"width": 1440, "height": 1000}, reduced_motion="reduce") as theirs:
        theirs.set_default_timeout(60_000)
        theirs.add_cookies([{"name": "vetloop_reviewer", "value": "reviewer-2", "url": server.url}])
        yield partial(_open, theirs.new_page(), server, project)
        assert theirs.pages[0].get_by_test_id("stException").all_inner_texts() == []


def _open(page, server, project, name="", **parameters):
    page.goto(f"{server.url}/{name}?{urlencode({'project': project} | parameters)}")
    settle(page)
    return page


@pytest.fixture
def access(server, project):
    """The server's own data, as the reviewer that its pages start with."""
    with closing(Workspace(Settings(home=server.home))) as workspace:
        yield workspace.access(project, local_user())
