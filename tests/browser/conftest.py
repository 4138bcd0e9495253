import os
from contextlib import closing
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium, chromium_path, settle
from core.base.settings import Settings
from core.base.workspace import Workspace, local_user

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    if chromium_path() is None:
        why = "Chromium is not on the PATH"
        pytest.fail(why) if os.environ.get("REQUIRE_BROWSER") else pytest.skip(why)
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, server):
    """Fails the test if the page shows a traceback, or asks any other host for anything."""
    context = browser.new_context(viewport={"width": 1440, "height": 1000})
    context.set_default_timeout(60_000)
    outside = []

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    context.route(lambda url: not url.startswith("http://127.0.0.1:"), refuse)
    opened = context.new_page()
    yield opened
    tracebacks = opened.get_by_test_id("stException").all_inner_texts()
    context.close()
    assert (tracebacks, outside) == ([], [])


@pytest.fixture
def visit(page, server, project):
    """Open a page of the test's own project, by its URL."""

    def open_page(name="", **parameters):
        page.goto(f"{server.url}/{name}?{urlencode({'project': project} | parameters)}")
        settle(page)
        return page

    return open_page


@pytest.fixture
def access(server, project):
    """The server's own data, as the reviewer that its pages start with."""
    with closing(Workspace(Settings(home=server.home))) as workspace:
        yield workspace.access(project, local_user())
