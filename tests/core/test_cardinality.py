"""A field that is given a new value in every record costs a bounded amount, and is refused with its cause."""

from datetime import timedelta

import pytest
from sqlalchemy import event

from core.audits.calibration import judges_by_dimension
from core.audits.estimate import true_rate
from core.audits.source import choose_series
from core.base import projects
from core.monitoring.agenda import agenda
from core.scoring import cardinality
from core.scoring.cardinality import NEWEST_JUDGES
from db.bulk import insert_rows
from db.columns import now
from db.tables.base import ProjectRow
from tests.experiences import release

SCORE = {"dimension": "success", "source": "judge", "rater": "judge", "value": 1}


def each_its_own(field, numbers):
    runs = [{"id": f"r{number}", "task": "t"} for number in numbers]
    return runs, [SCORE | {"run_id": f"r{number}", field: f"{field}-{number}"} for number in numbers]


@pytest.mark.parametrize(
    ("field", "cause"), [("rater", "leave ids and times out"), ("dimension", "what is measured")]
)
def test_past_the_limit_a_new_name_is_refused_and_the_known_ones_go_on(client, monkeypatch, field, cause):
    for limit in ("MOST_DIMENSIONS", "MOST_JUDGES"):
        monkeypatch.setattr(cardinality, limit, 5)
    runs, scores = each_its_own(field, range(8))
    client.post("/runs", json=runs)
    report = client.post("/scores", json=scores).json()
    assert report["scores"] == (5 if field == "rater" else 4)
    assert all(cause in fault["why"] for fault in report["rejected"])
    assert client.post("/scores", json=scores[-1]).status_code == 422
    assert client.post("/scores", json=scores[0] | {"run_id": "r7"}).json()["scores"] == 1
    assert client.post("/runs", json={"task": "t", "outcome": 1}).json()["rejected"] == []


@pytest.mark.parametrize("field", ["rater", "dimension"])
def test_more_names_add_no_query_to_the_overview_or_to_a_write(access, send, field):
    def queries_after(numbers):
        runs, scores = each_its_own(field, numbers)
        send(*runs, *scores, {"task": f"Before {numbers}", "outcome": 1})
        made = []

        def note(*_):
            made.append(1)

        event.listen(access.workspace.database.engine, "after_cursor_execute", note)
        send({"task": f"After {numbers}", "outcome": 1})
        with access.read() as ctx:
            agenda(ctx)
            true_rate(ctx)
        event.remove(access.workspace.database.engine, "after_cursor_execute", note)
        return len(made)

    assert queries_after(range(30)) >= queries_after(range(30, 90))


def test_an_old_judge_that_people_have_checked_is_still_used(access, send):
    runs, many = each_its_own("rater", range(80))
    agreeing = [
        SCORE | {"run_id": run["id"], "source": source, "value": place % 2}
        for place, run in enumerate(runs)
        for source in ("judge", "human")
    ]
    send(*runs, *agreeing)
    send(*many)
    with access.read() as ctx:
        judges = judges_by_dimension(ctx)["success"]
        assert (len(judges), judges[-1]) == (NEWEST_JUDGES + 1, "judge")
        assert choose_series(ctx, "success").judge == "judge"


def test_empty_projects_are_not_visited_and_a_scrape_is_bounded(workspace, access, send, client):
    with workspace.database.write() as session:
        insert_rows(session, ProjectRow, [{"name": f"user-{at}", "created_at": now()} for at in range(150)])
    send({"task": "t"})
    release(workspace.access("decided", "reviewer-1"))
    with workspace.read() as session:
        assert projects.projects_in_use(session, now() - timedelta(days=1)) == ["decided", "default"]
    scraped = client.get("/metrics").text
    assert scraped.count("vetloop_recent_runs{") == 100
    assert 'vetloop_recent_runs{project="default"}' in scraped
    assert "vetloop_projects_left_out 52" in scraped


@pytest.mark.parametrize("limit", ["MOST_PROJECTS", "MOST_WITH_DATA"])
def test_past_the_limit_a_new_project_is_refused(client, monkeypatch, limit):
    monkeypatch.setattr(projects, limit, 2)
    replies = [
        client.post("/runs", json={"task": "t"}, headers={"x-vetloop-project": name}) for name in "abca"
    ]
    assert [reply.status_code for reply in replies] == [200, 200, 413, 200]
    assert "A project is one agent" in replies[2].json()["detail"]
