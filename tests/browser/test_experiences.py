from playwright.sync_api import expect

from benchmarks.browser import settle
from tests.browser.acting import MARKUP, press
from tests.experiences import ORDERS, ORDERS_TASK

ADVICE = f"Count valid orders {MARKUP}"


def test_write_from_a_run_release_and_retire(server, project, visit):
    with server.client(project) as client:

        def served():
            reply = client.post("/guidance", json={"task": ORDERS_TASK, "tenant": "acme"}).json()
            return [one["advice"] for one in reply["experiences"]]

        client.post(
            "/runs", json={"id": "r-1", "task": ORDERS_TASK, "tenant": "acme", "steps": [{"name": "sql"}]}
        )
        page = visit("experiences", new=1, run="r-1", step="1")
        page.get_by_label("Advice", exact=True).fill(ADVICE)
        press(page, "Save for review")
        expect(page.get_by_text("“Applies when” must not be empty.")).to_be_visible()
        page.get_by_label("Applies when").fill(ORDERS["trigger_condition"])
        press(page, "Save for review")
        expect(page.locator(".vl-advice")).to_have_text(ADVICE)
        expect(page.locator(".vl-experience")).to_contain_text("Tenant: acme")
        expect(page.get_by_text("It matches 1 of the latest 1 run in its scope.")).to_be_visible()

        page.get_by_label("Reason").fill("Seen in the run")
        press(page, "Approve and release")
        expect(page.get_by_text("Served", exact=True)).to_be_visible()
        assert served() == [ADVICE]

        press(page, "Edit")
        page.get_by_label("Tenant", exact=True).fill("")
        press(page, "Save for review")
        expect(page.get_by_text("Other tenants will see it")).to_be_visible()
        page.get_by_label("Reason").fill("Wrong after all")
        press(page, "Retire")
        expect(page.get_by_text("Retired", exact=True)).to_be_visible()
        assert served() == []

    page = visit("experiences", view="Try a task", task=ORDERS_TASK, tenant="acme")
    expect(page.get_by_role("row").filter(has_text=ADVICE)).to_contain_text("It was retired.")
    expect(page.locator('[data-testid="stMain"] img')).to_have_count(0)


def test_a_late_reviewer_is_told_and_several_are_decided_at_once(server, project, visit):
    with server.client(project) as client:
        ids = [
            client.post("/experiences", json=ORDERS | {"advice": f"Advice {n}"}).json()["id"]
            for n in range(4)
        ]
        page = visit("experiences")
        expect(page.get_by_text("No evidence", exact=True)).to_be_visible()
        client.patch(
            f"/experiences/{ids[0]}", json={"advice": "Unseen"}, headers={"X-Vetloop-Actor": "reviewer-2"}
        )
        page.get_by_label("Reason").fill("Fine")
        press(page, "Approve")
        expect(page.get_by_role("status").filter(has_text="Nothing was changed")).to_contain_text(
            "reviewer-2 edited"
        )

        page = visit("experiences", view="Library")
        for name in ids[1:3]:
            page.locator(f".st-key-vl-row-{name} label").click()
        page.get_by_label("Reason").fill("Both are fine")
        press(page, "Approve")
        expect(page.get_by_text("In the draft", exact=True)).to_have_count(2)
        statuses = [client.get(f"/experiences/{name}").json()["status"] for name in ids]
        assert statuses == ["candidate", "approved", "approved", "candidate"]


def test_keys_decide_and_an_expired_experience_is_offered_for_retiring(server, project, visit):
    with server.client(project) as client:
        vague = client.post("/experiences", json=ORDERS | {"advice": "Be careful."}).json()["id"]
        exact = ORDERS | {"advice": ADVICE, "examples": [MARKUP], "expires": "2020-01-01"}
        best = client.post("/experiences", json=exact).json()["id"]
        page = visit("experiences")
        expect(page.locator(".vl-experience q")).to_have_text(MARKUP)
        page.keyboard.press("a")
        expect(page.locator(".vl-bad").get_by_text("has not passed a trial")).to_be_visible()
        page.keyboard.press("j")
        expect(page.locator(".vl-advice")).to_have_text("Be careful.")
        settle(page)
        page.keyboard.press("x")
        expect(page.locator(".vl-advice")).to_have_text(ADVICE)
        assert client.get(f"/experiences/{vague}").json()["status"] == "rejected"

        settle(page)
        page.get_by_label("Reason").press_sequentially("a fix")
        press(page, "Approve and release")
        page = visit("experiences", view="Effects")
        press(page, "Measure now")
        expect(page.get_by_text("It is past its expiry date.")).to_be_visible()
        expect(page.get_by_role("row").filter(has_text=ADVICE)).to_contain_text("Untested")
        expect(page.locator('[data-testid="stMain"] img')).to_have_count(0)
        page.get_by_test_id("stCheckbox").locator("label").click()
        page.get_by_label("Reason").fill("Out of date")
        press(page, "Retire")
        assert client.get(f"/experiences/{best}").json()["status"] == "retired"
