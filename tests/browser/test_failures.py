from playwright.sync_api import expect

from core.gate import review
from core.mining.groups import list_groups
from core.mining.library.pairs import find_pairs, open_pairs
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from tests.browser.acting import MARKUP, press
from tests.mining import PAID_ONLY, WHEN, correction, order_run, reflecting


def test_learn_correct_a_cause_and_settle_a_pair(access, send, endpoint, visit):
    reply = reflecting(cause=f"It miscounted {MARKUP}", assumption=PAID_ONLY, result=f"Answer 4 {MARKUP}")
    endpoint.connect(access).default = reply
    send(order_run(0), order_run(1), correction("r-0", f"It is 4 {MARKUP}"))
    page = visit("failures")
    press(page, "Learn from failures")
    row = page.get_by_role("row").filter(has_text=f"It miscounted {MARKUP}")
    # The server's first job loads the job runner, the embedder and the model's client.
    expect(row).to_contain_text("To confirm", timeout=180_000)

    with access.read() as ctx:
        [group] = list_groups(ctx)
    page = visit("failures", group=group.key)
    expect(page.get_by_text(f"It is 4 {MARKUP}")).to_be_visible()
    page.get_by_role("textbox", name="Cause").fill("It never read the definition.")
    press(page, "Confirm the cause")
    expect(page.get_by_text("The next pass reflects on this group.")).to_be_visible()

    page = visit("failures", view="Dropped")
    expect(page.get_by_text(f"Answer 4 {MARKUP}")).to_be_visible()
    expect(page.locator('[data-testid="stMain"] img')).to_have_count(0)

    with access.write() as ctx:
        for verb in ("Include", "Exclude"):
            lifecycle.propose(ctx, Experience(advice=f"{verb} gift vouchers.", trigger_condition=WHEN))
    find_pairs(access)
    page = visit("failures", view="Pairs")
    page.get_by_label("Reason").fill("Finance says so")
    with access.write() as ctx:
        review.approve(ctx, [open_pairs(ctx)[0].first.target], "A colleague's view", release=True)
    press(page, "Keep the right")
    expect(page.get_by_text("since you saw them")).to_be_visible()
    press(page, "Keep the right")
    expect(page.get_by_text("Nothing to settle")).to_be_visible()
