"""An action applies to what was on screen, once, and a conflict loses nobody's text."""

from playwright.sync_api import expect

from benchmarks.browser import settle
from core.mining.groups import CAUSE, Group, get_group
from core.proposals import facts
from core.proposals.store import get_proposal
from core.runs import exclusions
from core.runs.exclusions import Marking
from core.team import keys
from tests.browser.acting import MARKUP, button, fill, press, press_twice, resend_next_message
from tests.experiences import write


def test_a_second_click_does_nothing(access, visit):
    page = visit("settings", view="Keys")
    for gap_ms in (15, 120):
        page.get_by_label("Name", exact=True).fill(f" agent-{gap_ms} ")
        resend_next_message(page, gap_ms)
        press(page, "Make the key")
        secret = page.get_by_test_id("stCode").inner_text().partition("=")[2].strip()
        assert keys.access_with(access.workspace, secret).actor.endswith(f"agent-{gap_ms}")
        press(page, "I have copied it")
        expect(page.get_by_test_id("stCode")).to_have_count(0)

    written = [write(access, advice=f"Count only paid orders, way {n}.").id for n in range(3)]
    page = visit("experiences")
    press_twice(page, "Reject")
    expect(page.get_by_text("2 candidates to review")).to_be_visible()
    expect(page.get_by_text("Nothing was changed")).to_have_count(0)
    # A slow double click, whose second half lands on the next card's button.
    button(page, "Reject").hover()
    page.mouse.down(), page.mouse.up()
    expect(page.get_by_text("1 candidate to review")).to_be_visible()
    settle(page)
    button(page, "Reject").hover()
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)
    settle(page)
    with access.read() as ctx:
        assert [get_proposal(ctx, one).current.status for one in written].count("candidate") == 1

    written.append(write(access, advice="Count only paid orders, the last way.").id)
    page = visit("experiences")
    page.keyboard.down("x")
    expect(page.get_by_text("1 candidate to review")).to_be_visible()
    settle(page)
    page.keyboard.down("x")  # It is still held, so this is a repeat.
    settle(page)
    with access.read() as ctx:
        assert [get_proposal(ctx, one).current.status for one in written].count("candidate") == 1


def test_only_the_exclusion_on_screen_is_lifted(access, visit, colleague):
    with access.write() as ctx:
        marked = [exclusions.mark(ctx, Marking(tenant=name), "An outage").id for name in "abc"]

    def begin_lifting(page):
        button(page, "Lift").first.click()
        page.get_by_label("Why it counts after all").filter(visible=True).fill("It was no outage")
        return page

    mine, theirs = (begin_lifting(one("versions", view="Exclusions")) for one in (visit, colleague))
    press_twice(theirs, "Lift the exclusion")
    press(mine, "Lift the exclusion")
    expect(mine.get_by_text("2 exclusions in force")).to_be_visible()
    with access.read() as ctx:
        assert [one.id for one in exclusions.active(ctx)] == marked[1::-1]


def test_a_conflict_keeps_the_text_and_shows_the_other_change(access, visit, colleague):
    experience = write(access)
    with access.write() as ctx:
        ctx.session.add(
            group := Group(project_key=ctx.project_key, signature=CAUSE, fault="agent", title="Miscounts")
        )
        ctx.session.flush()
        key = group.key

    mine, theirs = (one("failures", group=key) for one in (visit, colleague))
    fill(mine, "Cause", "It guesses.")
    fill(theirs, "Cause", MARKUP)
    press(theirs, "Confirm the cause")
    press(mine, "Confirm the cause")
    expect(mine.get_by_text("reviewer-2 changed this while you had it open")).to_be_visible()
    expect(mine.locator(".vl-diff")).to_contain_text(MARKUP)
    expect(mine.get_by_label("Cause", exact=True)).to_have_value("It guesses.")
    with access.read() as ctx:
        assert get_group(ctx, key).cause == MARKUP
    press(mine, "Replace theirs with mine")
    with access.read() as ctx:
        assert get_group(ctx, key).cause == "It guesses."

    mine, theirs = (one("experiences", experience=experience.id, edit=1) for one in (visit, colleague))
    fill(mine, "Advice", "Count paid orders.")
    fill(theirs, "Limits", "Not for refunds.")
    press(theirs, "Save for review")
    press(mine, "Save for review")
    expect(mine.locator(".vl-diff")).to_contain_text("+Not for refunds.")
    press(mine, "Save for review")
    with access.read() as ctx:
        saved = get_proposal(ctx, experience.id).current
    assert (saved.content["advice"], saved.content["limits"]) == ("Count paid orders.", "Not for refunds.")

    press(mine, "Name its facts")
    fill(mine, "Outside facts", "the price list")
    with access.write() as ctx:
        facts.depend_on(ctx, experience.id, ["the refund policy"])
    press(mine, "Save the facts")
    expect(mine.locator(".vl-diff")).to_contain_text("+the refund policy")
    expect(mine.get_by_label("Outside facts", exact=True)).to_have_value("the price list")
