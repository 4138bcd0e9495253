from playwright.sync_api import expect

from core.gate import review
from core.gate.local_trials import LocalServer
from core.mining.groups import list_groups
from core.mining.library.pairs import find_pairs, open_pairs
from core.policies import draft
from core.policies.draft import PolicyEdit
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from tests.browser.acting import MARKUP, press
from tests.experiences import ask
from tests.mining import WHEN, correction, mining_model, order_run
from vetloop_sdk import attempts
from vetloop_sdk.learning import run_set


def test_learn_review_a_post_mortem_and_curate_its_cause(access, send, endpoint, visit):
    endpoint.connect(access).default = mining_model(f"Answer 412 {MARKUP}", cause=f"It miscounted {MARKUP}")
    send(
        *(order_run(n, slip=f"Miscounts {MARKUP}") for n in range(2)),
        correction("r-0", f"It is 412 {MARKUP}"),
    )
    page = visit("failures")
    expect(page.get_by_text("Reading 2 failed runs takes about")).to_be_visible()
    press(page, "Learn from failures")
    row = page.get_by_role("row").filter(has_text=f"Miscounts {MARKUP}")
    # The server's first job loads the job runner, the embedder and the model's client.
    expect(row).to_contain_text("100%", timeout=180_000)

    page = visit("trajectories", run="r-0")
    expect(page.get_by_text(f"It miscounted {MARKUP}")).to_be_visible()
    expect(page.get_by_text("Written by a model")).to_be_visible()
    expect(page.get_by_text("According to the post-mortem.")).to_be_visible()
    press(page, "Confirm the post-mortem")
    expect(page.get_by_text("Confirmed by")).to_be_visible()
    press(page, "Correct it")
    page.get_by_role("textbox", name="What went wrong").fill("It guessed.")
    press(page, "Save the correction")
    expect(page.get_by_text("Corrected by")).to_be_visible()

    with access.read() as ctx:
        [group] = list_groups(ctx)
    page = visit("failures", group=group.key)
    expect(page.get_by_text(f"It is 412 {MARKUP}")).to_be_visible()
    expect(page.get_by_text("It guessed.")).to_be_visible()
    expect(page.locator('[data-testid="stMain"] img')).to_have_count(0)
    page.get_by_role("textbox", name="Cause").fill("It never read the definition.")
    press(page, "Confirm the cause")
    expect(page.get_by_text("The next pass drafts a remedy")).to_be_visible()
    press(page, "Mark as fixed")
    expect(page.get_by_role("button", name="Reopen")).to_be_visible()

    page = visit("failures", view="Dropped")
    expect(page.get_by_text(f"Answer 412 {MARKUP}")).to_be_visible()
    expect(page.locator('[data-testid="stMain"] img')).to_have_count(0)


def test_a_set_with_a_prompt_edit_is_decided_on_one_card(access, send, endpoint, visit):
    with access.write() as ctx:
        draft.edit(ctx, PolicyEdit(prompt="Count every order."))
        draft.release(ctx, "The first")
    paid = f"Count paid orders {MARKUP}"
    endpoint.connect(access).default = mining_model(paid, form="prompt edit", replaces="Count every order")
    send(*(order_run(n, expected="4") for n in range(30)))

    def agent(case):
        return "4" if "paid" in attempts.current().guidance(case.text).prompt else "6"

    [member] = run_set(LocalServer(access), agent, {"latency_rise": None})["members"]
    page = visit("experiences", experience=member["id"])
    expect(page.locator(".vl-diff")).to_contain_text(f"+{paid}")
    page = visit("failures", view="Remedies")
    expect(page.locator(".vl-diff")).to_contain_text("-Count every order.")
    expect(page.locator('[data-testid="stMain"] img')).to_have_count(0)
    press(page, "Approve and release")
    expect(page.get_by_text("Released 1 remedy.")).to_be_visible()
    assert ask(access).prompt == f"{paid}."


def test_a_pair_is_settled_as_it_was_seen(access, visit):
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
