from playwright.sync_api import expect

from core.base.webhook import Webhook
from core.policies import draft
from tests.browser.acting import MARKUP, press
from tests.rolling import Receiver, begin, passing, serve


def test_roll_out_leave_out_an_incident_and_watch_the_rollback(access, visit):
    with access.write() as ctx:
        draft.edit(ctx, draft.PolicyEdit(prompt="new"))
    page = visit("versions", view="Draft")
    page.get_by_label("Reason", exact=True).fill("Try it")
    page.get_by_label("Label", exact=True).fill(MARKUP)
    page.get_by_text("Stages and guardrails").click()
    page.get_by_role("textbox", name="Stages").fill("50%")
    press(page, "Roll out")
    expect(page.get_by_text(f"{MARKUP} serves 50% of traffic")).to_be_visible()

    page = visit("versions", view="Exclusions")
    page.get_by_label("Task type").fill(MARKUP)
    page.get_by_label("Reason").fill("An outage")
    press(page, "Leave them out")
    serve(access, range(600), passing(9, 2, task_type=MARKUP))
    expect(visit("versions").get_by_text("Left out 600 runs marked as an incident")).to_be_visible()

    page = visit("versions", view="Exclusions")
    expect(page.get_by_text(f"Leaves out runs with task type {MARKUP}: 600 runs")).to_be_visible()
    press(page, "Lift")
    page.get_by_label("Why it counts").fill("It was the version")
    press(page, "Lift the exclusion")
    page = visit("versions", view="Rollout")
    expect(page.get_by_text(f"{MARKUP} was rolled back by Vetloop")).to_be_visible()
    expect(page.locator(".js-plotly-plot")).to_have_count(2)


def test_set_and_try_the_webhook(access, visit):
    with Receiver(access) as hook:
        with access.write() as ctx:
            Webhook.change(ctx, url="")
        page = visit("settings", view="Webhook")
        page.get_by_role("textbox", name="Address").fill(hook.url)
        press(page, "Send a test")
        expect(page.get_by_text("The test reached the address that you typed")).to_be_visible()
        press(page, "Save the address")
        expect(page.get_by_role("textbox", name="New address")).to_have_value("")
        press(page, "Send a test")
        expect(page.get_by_text("The test reached the saved address")).to_be_visible()
        assert hook.events == ["test", "test"]


def test_the_controls_apply_to_the_rollout_and_stage_that_were_shown(server, project, access, page, visit):
    other = server.client(project)
    begin(access, shares=[0.1, 0.2, 0.5])
    # Without its timer, the page cannot catch up with the colleague before the click.
    page.add_init_script("{ const own = setInterval; setInterval = (f, ms) => ms < 1e4 ? own(f, ms) : 0; }")
    visit("versions").get_by_label("Reason").fill("Mine")
    other.post("/rollouts/v2/widen", json={"reason": "Theirs"}).raise_for_status()
    press(page, "Widen to 20%")
    expect(page.get_by_text("acted first: Widened v2 to 20% of traffic")).to_be_visible()

    other.post("/rollouts/v2/stop", json={"reason": "Theirs"}).raise_for_status()
    begin(access)
    press(page, "Promote to all traffic")
    expect(page.get_by_text("The rollout of v2 has ended: it was stopped")).to_be_visible()
    assert other.get("/rollouts/v3").json()["state"] == "running"

    other.patch("/draft", json={"prompt": "newer"}).raise_for_status()
    visit("versions").get_by_label("Reason").fill("Not now")
    press(page, "Stop")
    expect(page.get_by_text("Not put back, because of a newer edit or a retirement: prompt")).to_be_visible()
