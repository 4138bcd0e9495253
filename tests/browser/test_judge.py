from playwright.sync_api import expect

from core.scoring.rubrics import save_rubric
from tests.browser.acting import MARKUP, fill, press
from tests.endpoint import fails
from tests.judged import RUBRIC, labelled_runs, set_up, teachable


def test_from_no_endpoint_to_a_retried_job(access, endpoint, send, visit):
    send(*labelled_runs(3))
    with access.write() as ctx:
        save_rubric(ctx, RUBRIC)
    endpoint.default = teachable
    endpoint.script.append(fails(400, MARKUP))

    page = visit("judge")
    expect(page.get_by_text("No model is set up")).to_be_visible()
    page.get_by_role("link", name="Set the endpoint").click()
    page.get_by_role("textbox", name="Endpoint").fill(endpoint.url)
    page.get_by_role("textbox", name="Cheap model").fill("small")
    page.get_by_role("button", name="Save the models").click()
    expect(page.get_by_text(f"Model calls go to {endpoint.url}")).to_be_visible()

    visit("judge")
    expect(page.get_by_text("About 3 calls").first).to_be_visible()
    assert endpoint.requests == []
    page.get_by_role("button", name="Score 3 labelled runs").click()
    expect(page.get_by_text("1 job left runs undone")).to_be_visible()
    page.get_by_role("main").get_by_text("Failures").click()
    expect(page.get_by_text(MARKUP)).to_be_visible()
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_text("3 of 3 runs done")).to_be_visible()
    assert len(endpoint.requests) == 4


def test_a_draft_is_compared_and_adopted(access, endpoint, send, visit):
    set_up(access, endpoint)
    endpoint.default = lambda request: teachable(request) | {"diagnosis": MARKUP}
    send(*labelled_runs(40))
    page = visit("judge")
    page.get_by_role("button", name="Score 40 labelled runs").click()
    expect(page.get_by_text("40 of 40 runs done")).to_be_visible()

    visit("judge", view="Improve")
    page.get_by_role("button", name="Draft and check").click()
    expect(page.get_by_text("agrees with people better")).to_be_visible()
    expect(page.get_by_text(MARKUP)).to_be_visible()
    page.get_by_role("button", name="Adopt").click()
    expect(page.get_by_text("It scores by support v2")).to_be_visible()


def test_a_colleagues_budget_is_not_overwritten_unseen_and_none_is_not_a_share(visit, colleague):
    page, other = visit("judge", view="Spending"), colleague("judge", view="Spending")
    fill(page, "Calls a day", "300")
    fill(other, "Dollars a day", "0")
    press(other, "Save")
    expect(other.get_by_text("The daily budget is $0")).to_be_visible()
    press(page, "Save")
    expect(page.get_by_text("changed this while you had it open")).to_be_visible()
    press(page, "Save")
    expect(page.get_by_text("0 of 300 calls, and spent an estimated $0")).to_be_visible()
    expect(page.get_by_text("The daily budget is $0")).to_be_visible()
