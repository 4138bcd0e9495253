"""What went in can be read back, and what the pages hide stays hidden."""

import pytest

from core.runs.bodies import get_run
from core.runs.marks import mark_step
from core.runs.tree import nodes
from core.trajectories import readouts
from core.trials import store
from tests.auditing import as_reviewer, draw, human_scores, label, runs, score
from tests.tried import advise, route, save, start, tickets

RUN = {
    "id": "shop/订单 7?",
    "task": "Where is 订单 7?",
    "task_type": "status",
    "version": "v2",
    "started_at": "2026-12-01T09:00:00Z",
    "output": {"sent": True},
    "outcome": 0.0,
    "steps": [{"kind": "tool", "name": "look_up", "error": "Timed out", "own_key": 1}],
    "cls": "A key of the user's own",
    "keys": ["So is this"],
}


def everything(client, path, **query):
    items, pages = [], 0
    while query.get("cursor", "") is not None:
        page = client.get(path, params=query).raise_for_status().json()
        items, pages, query["cursor"] = items + page["items"], pages + 1, page["next"]
    return items, pages


def listed(client, path, key="id", **query):
    return [item[key] for item in everything(client, path, **query)[0]]


def given(fields):
    return {name: value for name, value in fields.items() if value is not None}


def test_a_run_reads_back_as_it_was_sent(client):
    client.post("/runs", json=RUN)
    client.post("/scores", json=score(RUN["id"], 1, reason="理由"))
    whole = client.get("/runs/shop%2F订单%207%3F").json()
    assert {name: whole[name] for name in RUN} | {"steps": [*map(given, whole["steps"])]} == RUN
    assert (whole["verdict"], whole["primary_score"], whole["origin"]) == ("failed", 0, "live")
    assert {(one["source"], one["reason"]) for one in whole["scores"]} == {
        ("environment", None),
        ("judge", "理由"),
    }
    [[brief], [with_steps]] = (everything(client, "/runs", steps=steps)[0] for steps in (False, True))
    assert (brief["steps"], brief["step_count"], brief["task"]) == (None, 1, RUN["task"])
    assert with_steps["steps"] == whole["steps"]
    assert client.get("/runs/none").json()["code"] == "not_found"
    assert everything(client, "/runs", cursor="")[0] == [brief]


def test_runs_are_filtered_by_whom_they_served_and_say_what_an_audit_withholds(client, send, access):
    own = {"user": "u 1", "tenant": "甲", "model": "m"}
    send(RUN | own | {"features": {"vip": True}}, {"id": "tried", "task": "t", "origin": "trial"})
    for name, value in (own | {"feature": "vip=true", "trials": "exclude"}).items():
        assert listed(client, "/runs", **{name: value}) == [RUN["id"]]
    assert (len(listed(client, "/runs")), listed(client, "/runs", trials="only")) == (2, ["tried"])
    assert client.get("/runs", params={"cause": 2**70}).status_code == 404
    draw(access, size=1)
    assert client.get("/runs?outcome=passed").json() == {"items": [], "next": None, "withheld": 1}


def test_runs_take_the_filters_of_trajectories(client, send):
    send(RUN, {"id": "other", "task": "Refund", "outcome": 1, "started_at": "2026-12-02T09:00:00Z"})
    matching = {"q": "订单", "outcome": "failed", "version": "v2", "task_type": "status", "tool": "look_up"}
    for name, value in (matching | {"signal": "error", "until": "2026-12-02"}).items():
        assert listed(client, "/runs", **{name: value}) == [RUN["id"]], name
    assert listed(client, "/runs", since="2026-12-02T17:00:00+08:00") == ["other"]
    assert client.get("/runs?outcome=good").json()["fields"] == ["outcome"]


@pytest.mark.parametrize(
    ("path", "field"),
    [(f"/{name}?tenent=b", "tenent") for name in ("runs", "scores", "audits", "history", "rubrics")]
    + [("/runs?since=2027", "since"), ("/scores?until=2027", "until"), ("/runs?signal=x", "signal")],
)
def test_a_filter_that_is_not_understood_is_refused(client, path, field):
    refusal = client.get(path).json()
    assert (refusal["code"], refusal["fields"]) == ("invalid_parameter", [field])


def test_a_compact_date_and_a_dimension_in_another_case_are_understood(client, send):
    send(RUN, {"run_id": RUN["id"], "dimension": "Tone", "source": "human", "rater": "a", "value": 3})
    assert (listed(client, "/runs", since="20270101"), listed(client, "/runs", until="20270101")) == (
        [],
        [RUN["id"]],
    )
    assert listed(client, "/scores", "dimension", dimension="tone") == ["Tone"]


def test_a_search_does_not_tell_what_an_evaluator_said_of_a_blind_run(client, access, send):
    check = {"output": "incorrect", "attributes": {"openinference.span.kind": "EVALUATOR"}}
    send({"id": "checked", "task": "Refund", "steps": [check]}, {"id": "plain", "task": "Refund"})
    assert listed(client, "/runs", q="incorrect") == ["checked"]
    draw(access, reviewers=["api"])
    found = [listed(client, "/runs", q=text) for text in ("incorrect", "refund", "checked")]
    assert found == [[], ["plain"], ["checked"]]


def test_pages_give_each_item_once_while_more_arrive(client, send):
    send(*runs(7, outcome=1, started_at="2026-12-01T09:00:00Z"))
    for path, key in (("/runs", "id"), ("/scores", "run_id")):
        before = listed(client, path, key)
        first = client.get(path, params={"limit": 3}).json()
        send({"id": f"late{path}", "task": "t", "outcome": 1})
        rest, pages = everything(client, path, limit=3, cursor=first["next"])
        assert ([one[key] for one in first["items"] + rest], pages) == (before, 2)


def test_a_page_of_large_runs_ends_early(client, send, monkeypatch):
    monkeypatch.setattr(readouts, "_PAGE_BYTES", 15_000)
    send(*runs(5, output="x" * 10_000))
    items, pages = everything(client, "/runs")
    assert (len({one["id"] for one in items}), pages) == (5, 3)


def test_scores_are_filtered_and_superseded_ones_come_on_request(client, send):
    send({"id": "a", "task": "t", "version": "v1"}, {"id": "b", "task": "t"})
    send(score("a", 0, at="2026-12-01T09:00:00Z"), score("a", 1, at="2026-12-02T09:00:00Z"))
    send(score("b", 3, "customer", "tone", rater="c"), score("to come", 1, "human"))
    assert listed(client, "/scores", "run_id") == ["to come", "b", "a"]
    assert listed(client, "/scores", "value", run="a", superseded=True) == [1, 0]
    assert listed(client, "/scores", "value", until="2026-12-02") == []
    assert listed(client, "/scores", "value", version="v1") == [1]
    for one in ({"source": "customer"}, {"dimension": "tone"}, {"rater": "c"}):
        assert listed(client, "/scores", "run_id", **one) == ["b"]
    assert client.get("/scores", headers={"X-Vetloop-Project": "other"}).json() == {"items": [], "next": None}


def test_a_run_that_waits_in_an_audit_is_blind_until_the_caller_has_labelled_it(client, access, send):
    send(RUN | {"id": "r"}, score("r", 0, reason="Wrong order"))
    audit, [item] = draw(access, reviewers=["api", "reviewer-2"], overlap=1)
    label(as_reviewer(access, "reviewer-2"), item, 0)
    for run in (client.get("/runs/r").json(), *everything(client, "/runs", steps=True)[0]):
        assert (run["verdict"], run["outcome"], run["primary_score"]) == ("hidden", None, None)
        assert (run.get("scores", []), "cls" in run) == ([], False)
    assert listed(client, "/runs", outcome="failed") == []
    assert listed(client, "/scores", superseded=True) == listed(client, "/scores", run="r") == []
    assert not {"strata", "stratum", "chance"} & client.get(f"/audits/{audit.key}").json().keys()

    label(as_reviewer(access, "api"), item, 0)
    assert [one.blind for one in human_scores(access, "r")] == [True, True]
    assert listed(client, "/runs", "verdict") == ["failed"]
    assert listed(client, "/scores", "rater", audit=audit.key) == ["api", "reviewer-2"]


@pytest.mark.parametrize("path", ["/runs", "/runs/r", "/scores"])
def test_a_label_changed_after_reading_the_scores_is_not_blind(client, access, send, path):
    send(RUN | {"id": "r"})
    _, [item] = draw(access)
    label(as_reviewer(access, "api"), item, 1)
    client.get(path).raise_for_status()
    label(as_reviewer(access, "api"), item, 0)
    assert [one.blind for one in human_scores(access, "r")] == [True, False]


@pytest.mark.parametrize(("sealed", "scoring"), [(True, "expected"), (False, "people")])
def test_runs_of_a_sealed_or_open_trial_cannot_be_read(client, access, send, sealed, scoring):
    save(access, tickets(1, 0), sealed=sealed)
    trial = start(access, advise(access), scoring=scoring)
    trial.run(route)
    with access.read() as ctx:
        run_id = store.attempts_of(ctx, trial.id)[0].run_id
    send(score(run_id, 1, reason="It quotes the case"))
    assert listed(client, "/runs") == listed(client, "/scores") == listed(client, "/scores", run=run_id) == []
    assert client.get(f"/runs/{run_id}").json()["code"] == "concealed"


def test_the_history_hides_a_mark_on_a_run_until_its_reader_has_labelled_it(access, client, send):
    send(RUN)
    with access.write() as ctx:
        mark_step(ctx, RUN["id"], nodes(get_run(ctx, RUN["id"]))[0].ref)
    _, [item] = draw(access, size=1)
    as_ada = {"params": {"subject": "run"}, "headers": {"X-Vetloop-Actor": "ada"}}
    assert client.get("/history", **as_ada).json()["items"] == []
    label(as_reviewer(access, "ada"), item, 0)
    assert [one["action"] for one in client.get("/history", **as_ada).json()["items"]] == ["marked"]


def test_the_history_takes_the_filters_of_its_page(client):
    for actor, advice in (("a", "First"), ("b", "Second"), ("b", "第三")):
        written = {"advice": advice, "trigger_condition": "t"}
        made = client.post("/experiences", json=written, headers={"X-Vetloop-Actor": actor}).json()
    client.post(f"/experiences/{made['id']}/reject", json={"reason": "100% wrong"})
    assert listed(client, "/history", "action", limit=3) == ["rejected", *["proposed"] * 3]
    assert listed(client, "/history", "actor", action="proposed", subject="experience") == ["b", "b", "a"]
    assert listed(client, "/history", "action", q="0%") == ["rejected"]
    assert len(listed(client, "/history", actor="b", subject_id=made["id"])) == 1
    assert listed(client, "/history", until="2001-01-01") == []
