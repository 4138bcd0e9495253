from playwright.sync_api import expect

from core.patches.landing import land_patches
from core.patches.repository import Repository
from tests.browser.acting import MARKUP
from tests.patching import propose_patch, scratch_repository


def test_a_patch_is_read_approved_and_seen_committed(access, visit, tmp_path):
    repo = scratch_repository(tmp_path / "shop")
    patch = propose_patch(access, repo, summary=MARKUP, rationale=MARKUP, test_output=MARKUP)

    page = visit("patches")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator(".vl-diff .vl-good", has_text='orders.count("paid")')).to_be_visible()
    expect(page.get_by_test_id("stCode")).to_contain_text(MARKUP)
    expect(page.get_by_role("button", name="Approve and release")).to_have_count(0)
    page.get_by_label("Reason").fill("It reads right")
    page.get_by_role("button", name="Approve").filter(visible=True).click()
    expect(page.get_by_text("Approved, and not committed yet")).to_be_visible()
    expect(page.locator(".vl-badge", has_text="Tests passed")).to_be_visible()
    expect(page.locator(".vl-badge", has_text="Untested")).to_have_count(0)

    land_patches(access, Repository(repo))
    expect(visit("patches", patch=patch.id).get_by_text(f"Committed to vetloop/{patch.id}")).to_be_visible()
