from playwright.sync_api import expect

from benchmarks.browser import settle
from core.gate.local_trials import LocalServer
from core.trials import casesets
from core.trials.store import list_trials
from tests.browser.acting import MARKUP, press
from tests.tried import WRONG, advise, route, start
from vetloop_sdk import Trial


def test_cases_are_uploaded_tried_and_scored_blind(visit, access):
    wrong = advise(access, f"{WRONG} {MARKUP}")
    page = visit("trials", view="Case sets")
    rows = "task,expected\n" + "".join(f"Parcel {n} {MARKUP},delivery\n" for n in range(6))
    page.locator("input[type=file]").set_input_files(
        {"name": "cases.csv", "mimeType": "text/csv", "buffer": rows.encode()}
    )
    expect(page.get_by_text("has 6 in all")).to_be_visible()
    page.get_by_role("textbox", name="Name of the set").fill("tickets")
    page.keyboard.press("Enter")
    settle(page)
    press(page, "Save the set")
    expect(page.get_by_text("The set has only 6 cases")).to_be_visible()

    visit("trials", view="New trial")
    page.get_by_test_id("stMultiSelect").locator("input").click()
    page.get_by_role("option", name="Send parcels").click()
    page.keyboard.press("Escape")
    settle(page)
    press(page, "Open the trial")
    expect(page.get_by_text("Waiting for your agent")).to_be_visible()
    with access.read() as ctx:
        [opened] = list_trials(ctx)
    Trial(LocalServer(access), opened.id).run(route)
    expect(page.get_by_text("The candidate is worse")).to_be_visible()
    expect(page.get_by_role("cell", name=f"Parcel 0 {MARKUP}")).to_be_visible()

    by_people = start(access, wrong, scoring="people")
    by_people.run(route)
    visit("trials", trial=by_people.id)
    expect(page.get_by_text("12 answers to score")).to_be_visible()
    assert not {"baseline", "candidate"} & set(page.get_by_test_id("stMain").inner_text().lower().split())
    page.get_by_role("button", name="Pass").click()
    expect(page.get_by_text("11 answers to score")).to_be_visible()
    expect(visit("trials", trial="x").get_by_text("No such trial")).to_be_visible()


def test_a_case_is_made_from_the_turn_that_went_wrong(visit, access, send):
    refund = {"kind": "tool", "name": "refund", "input": {"order": 7, "why": MARKUP}}
    said = {"a": f"I want a refund {MARKUP}", "b": "yes go ahead", "c": "ok thanks"}
    send(
        *(
            {"id": name, "conversation_id": "c-1", "task": task, "output": "Sure"}
            | {"steps": [refund] * (name == "b")}
            for name, task in said.items()
        ),
        {"run_id": "b", "source": "customer", "dimension": "correction", "value": 0, "reason": "Too late"},
    )
    page = visit("trajectories", run="c", view="case")
    page.get_by_text("2. yes go ahead").click()
    expect(page.get_by_role("textbox", name="The right answer")).to_have_value("Too late")
    page.get_by_role("combobox", name="It called refund").click()
    page.get_by_role("option", name="Must not be called", exact=True).click()
    settle(page)
    page.get_by_role("combobox", name="Case set").fill("refunds")
    page.keyboard.press("Enter")
    settle(page)
    press(page, "Add the case")
    expect(page.get_by_text("refunds v1 has 1 case")).to_be_visible()
    with access.read() as ctx:
        [case] = casesets.read_cases(ctx, casesets.get_set(ctx, "refunds"))
    assert (case.said, case.expected) == ([said["a"], said["b"]], "Too late")
    assert [str(call) for call in case.forbidden_calls] == ["refund"]
