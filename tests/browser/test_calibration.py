from playwright.sync_api import expect

from tests.browser.acting import MARKUP, fill
from tests.calibrating import alternating, audited, judged, labelled, runs

TRUTH = alternating(60)


def post(server, project, **bodies):
    with server.client(project) as client:
        for route, body in bodies.items():
            client.post(f"/{route}", json=body).raise_for_status()


def test_from_the_verdict_to_a_disagreement_and_the_rule(server, project, visit):
    expect(visit("calibration").get_by_text("Nothing to compare yet")).to_be_visible()
    judge = judged(TRUTH | {"r0": 1}, MARKUP, reason=MARKUP)
    post(server, project, runs=runs(TRUTH, task=MARKUP), scores=judge + labelled(TRUTH))
    page = visit("calibration")
    expect(page.get_by_text(f"{MARKUP} is trusted on success")).to_be_visible()
    expect(page.get_by_text("unknown sampling", exact=True)).to_be_visible()

    page.get_by_role("radio", name="Disagreements").click()
    link = page.get_by_role("link", name=MARKUP)
    expect(link).to_have_attribute("href", f"./trajectories?project={project}&run=r0")
    expect(page.locator("img[src*='127.0.0.1:9/'], .katex")).to_have_count(0)

    page.get_by_role("radio", name="Trust rule").click()
    fill(page, "Labelled runs", "100")
    page.get_by_role("button", name="Save the rule").click()
    expect(page.get_by_text("About 40 more labels would settle it.")).to_be_visible()
    expect(visit("calibration", judge="nobody").get_by_text("No such scores")).to_be_visible()


def test_the_view_survives_a_change_of_judge(server, project, visit, access):
    lenient = dict.fromkeys(TRUTH, 1)
    post(server, project, runs=runs(TRUTH), scores=judged(lenient, "lenient") + judged(TRUTH, "fair"))
    audited(access, TRUTH, size=60)
    page = visit("calibration", judge="fair", view="True rate")
    expect(page.get_by_text("People would pass 50% of runs")).to_be_visible()
    page.get_by_role("combobox", name="Judge").click()
    page.get_by_role("option", name="lenient").click()
    expect(page.get_by_text("the judge lenient passes too many")).to_be_visible()
    assert "judge=lenient" in page.url


def test_the_true_rate_needs_no_judge_and_takes_any_margin(visit, access, send):
    send(*runs(TRUTH))
    audited(access, TRUTH, size=20)
    page = visit("calibration")
    expect(page.get_by_text("People would pass")).to_be_visible()
    expect(page.get_by_text("Judge alone")).to_have_count(0)
    fill(page, "Target margin of error (± points)", "0.25")
    expect(page.get_by_text("±0.25 points on the pass rate would take about 40 more labels")).to_be_visible()
