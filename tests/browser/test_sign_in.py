import re
from contextlib import ExitStack, closing

import httpx
import pytest
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from playwright.sync_api import expect

from benchmarks.browser import new_context, settle
from benchmarks.server import Server, free_port
from core.base.settings import Settings
from core.base.workspace import Workspace
from core.runs.bodies import export_runs
from core.team import people
from tests.browser.acting import MARKUP, open_from_menu, press
from tests.identity import CLIENT_ID, CLIENT_SECRET, Provider
from tests.team import bearer, new_key, person
from vetloop_sdk import Vetloop

SECRET_TASK = "Refund order 7731"


@pytest.fixture(scope="module")
def provider():
    with closing(Provider()) as started:
        yield started.url


def guarded_server(home, **variables):
    port = free_port()
    return closing(Server(home, port=port, VETLOOP_PUBLIC_URL=f"http://127.0.0.1:{port}", **variables))


@pytest.fixture(scope="module")
def server(tmp_path_factory, provider):
    with guarded_server(
        tmp_path_factory.mktemp("signed"),
        VETLOOP_OIDC_ISSUER=provider,
        VETLOOP_OIDC_CLIENT_ID=CLIENT_ID,
        VETLOOP_OIDC_CLIENT_SECRET=CLIENT_SECRET,
        VETLOOP_COOKIE_SECRET="c" * 32,
    ) as started:
        yield started


@pytest.fixture
def new_visitor(browser):
    """Each has its own cookies."""
    pages = []

    def open_at(url, **options):
        context = new_context(browser, viewport={"width": 1440, "height": 1000}, **options)
        context.set_default_timeout(30_000)
        pages.append(page := context.new_page())
        page.goto(url)
        return page

    yield open_at
    with ExitStack() as opened:
        for page in pages:
            opened.callback(page.context.close)
        for page in pages:
            # Signing out may still be redirecting the page, which `expect` waits out.
            expect(page.get_by_test_id("stException")).to_have_count(0)


@pytest.fixture
def link(server, access, project):
    """A deep link to a run that an agent sent with its key."""
    with server.client(project) as api:
        assert api.post("/runs", json={"task": "t"}).status_code == 401
        api.post("/runs", json={"id": "r 1", "task": SECRET_TASK}, headers=bearer(new_key(access)))
    return f"{server.url}/trajectories?project={project}&run=r+1"


def sign_in(page, name, verified=True):
    page.get_by_role("button", name="Sign in").click()
    page.get_by_placeholder("email").fill(name)
    page.get_by_label("Verified").set_checked(verified)
    page.get_by_role("button", name="Authorize").click()
    page.get_by_role("button", name="Sign out").wait_for()
    settle(page)
    return page


def test_a_deep_link_shows_nothing_until_sign_in_and_survives_it(new_visitor, link, access, server):
    viewer = person(access, "viewer", "viewer-1@example.com").actor
    page, received = new_visitor("about:blank"), []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(frame)))
    page.goto(link)
    expect(page.get_by_text("Sign in to see this page")).to_be_visible()
    settle(page)
    assert received
    assert not any(SECRET_TASK.encode() in frame for frame in received)

    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Deny").click()
    expect(page.get_by_text("Your identity provider refused it")).to_be_visible()
    page.goto(f"{server.url}/oauth2callback?code=stale&state=unknown")
    expect(page.get_by_text("had expired or could not be verified")).to_be_visible()
    page.goto(link)

    sign_in(page, viewer)
    expect(page.get_by_text(SECRET_TASK).first).to_be_visible()
    assert page.url.startswith(link)

    open_from_menu(page, "Import")
    expect(page.get_by_role("button", name="Import", exact=True)).to_be_disabled()

    pretender = sign_in(new_visitor(link), viewer, verified=False)
    expect(pretender.get_by_text("has not verified your email")).to_be_visible()
    stranger = sign_in(new_visitor(link), "stranger-1@example.com")
    expect(stranger.get_by_text("You have no project yet")).to_be_visible()
    person(access.workspace.access("elsewhere", "admin-1"), "admin", "stranger-1@example.com")
    stranger.goto(link)
    expect(stranger.get_by_text("You have no role in this project")).to_be_visible()
    stranger.goto(server.url)
    stranger.get_by_test_id("stSidebar").get_by_role("combobox").click()
    expect(stranger.get_by_role("option")).to_have_text(["elsewhere"])

    open_from_menu(page, "History")
    with page.expect_download() as started:
        page.get_by_role("button", name="Download CSV").click()
    assert viewer in started.value.path().read_text("utf-8-sig")
    file = started.value.url
    fetched = [one.request.get(file).status for one in (page, stranger)] + [
        httpx.get(file, trust_env=False).status_code
    ]
    assert fetched == [200, 403, 403]

    with access.write() as ctx:
        people.remove(ctx, viewer)
    page.get_by_test_id("stSidebarNav").get_by_role("link", name="Trajectories").click()
    expect(page.get_by_text("You have no project yet")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("Sign in to see this page")).to_be_visible()
    expect(page.get_by_text("The sign-in did not work")).to_have_count(0)


def test_signing_out_ends_the_other_tabs_and_the_old_cookie(new_visitor, server, access, project):
    admin, address = person(access, "admin").actor, f"{server.url}/settings?project={project}&view=People"
    page = sign_in(new_visitor(address), admin)
    other_tab, cookies = page.context.new_page(), page.context.storage_state()
    other_tab.goto(address)
    other_tab.get_by_label("Their email address").fill("late@example.com")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("Sign in to see this page")).to_be_visible()

    other_tab.get_by_role("button", name="Save the role").click()
    expect(other_tab.get_by_text("Sign in to see this page")).to_be_visible()
    with access.read() as ctx:
        assert [one.person for one in people.list_people(ctx)] == [admin]
    replayed = new_visitor(address, storage_state=cookies)
    expect(replayed.get_by_text("Sign in to see this page")).to_be_visible()
    expect(sign_in(replayed, admin).get_by_label("Their email address")).to_be_visible()


def test_an_admin_adds_a_person_and_makes_a_key_that_agents_use(
    new_visitor, server, access, project, tmp_path, monkeypatch
):
    admin = person(access, "admin").actor
    page = sign_in(new_visitor(f"{server.url}/settings?project={project}&view=People"), admin)
    page.get_by_label("Their email address").fill(MARKUP)
    press(page, "Save the role")
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()

    open_from_menu(page, "Import")
    page.locator("input[type=file]").set_input_files(
        {"name": "runs.json", "mimeType": "application/json", "buffer": b'{"task": "Uploaded"}'}
    )
    expect(page.get_by_text("runs.json")).to_be_visible()
    settle(page)
    press(page, "Import")
    expect(page.get_by_role("status").get_by_text("Stored 1 run")).to_be_visible()

    page.goto(f"{server.url}/settings?project={project}&view=Keys")
    page.get_by_label("Name", exact=True).fill("production")
    press(page, "Make the key")
    secret = re.search(r"vl_\w+", page.get_by_test_id("stCode").inner_text())[0]

    monkeypatch.setenv("VETLOOP_API_KEY", secret)
    with Vetloop(server.url, state_dir=tmp_path, guidance_timeout=30) as agent:
        assert not agent.guidance("t").stale
        agent.record({"task": "From the SDK"})
        assert agent.flush(30)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_HEADERS", f"authorization=Bearer%20{secret}")
    tracing = TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{server.url}/v1/traces")))
    tracing.get_tracer("test").start_span("From an exporter").end()
    with access.read() as ctx:
        assert len(list(export_runs(ctx))) == 3

    page.get_by_role("combobox", name="Revoke a key").click()
    page.get_by_role("option", name="production").click()
    settle(page)
    press(page, "Revoke for good")
    expect(page.get_by_role("cell", name="revoked")).to_be_visible()
    assert secret not in page.content()
    with server.client(project) as api:
        assert api.post("/runs", json={"task": "t"}, headers=bearer(secret)).status_code == 401


def test_a_proxy_signs_a_person_in(new_visitor, tmp_path):
    proxy = {"VETLOOP_PROXY_HEADER": "X-Forwarded-Email", "VETLOOP_PROXY_ADDRESSES": "127.0.0.1"}
    with closing(Workspace(Settings(home=tmp_path))) as workspace:
        name = person(workspace.access("shop", "admin-1"), "reviewer").actor
    with guarded_server(tmp_path, **proxy) as started:
        expect(new_visitor(started.url).get_by_text("through its sign-in proxy")).to_be_visible()
        headers = {"X-Forwarded-Email": name, "X-Forwarded-For": "192.0.2.1"}
        page = new_visitor(started.url, extra_http_headers=headers)
        expect(page.get_by_test_id("stSidebar").get_by_text(name)).to_be_visible()
