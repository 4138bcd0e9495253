import pytest


def release(client, label=None, **edit):
    stamp = client.patch("/draft", json=edit).json()["stamp"]
    return client.post("/draft/release", json={"reason": "why", "stamp": stamp, "label": label})


def test_edit_release_read_and_roll_back(client):
    assert release(client, prompt="one", settings={"top_k": 2}).json() == {"live": "v1"}
    assert release(client, "团队/b", tools=["search"]).json() == {"live": "团队/b"}
    version = client.get("/versions/团队/b").json()
    assert (version["prompt"], version["settings"]["top_k"], version["live"]) == ("one", 2, True)
    assert version["changes"] == [{"id": "tools", "before": None, "after": ["search"]}]
    replies = [client.post("/versions/团队/b/rollback", json={"reason": "worse"}) for _ in range(2)]
    assert (replies[0].json(), replies[1].status_code) == ({"live": "v1"}, 409)
    assert [entry["state"] for entry in client.get("/versions").json()] == ["rolled back", "live"]


def test_a_stale_or_missing_stamp_releases_nothing(client):
    stamp = client.patch("/draft", json={"prompt": "mine"}).json()["stamp"]
    client.patch("/draft", json={"prompt": "theirs", "stamp": stamp})
    assert client.patch("/draft", json={"prompt": "mine again", "stamp": stamp}).status_code == 409
    assert client.post("/draft/release", json={"reason": "why", "stamp": stamp}).status_code == 409
    assert client.post("/draft/release", json={"reason": "why"}).status_code == 400
    assert client.post("/draft/discard", json={"changes": ["prompt"]}).json()["changes"] == []
    assert client.get("/draft").json()["live"] is None


@pytest.mark.parametrize(
    "body",
    [
        '{"promt": "x"}',
        '{"prompt": null}',
        '{"prompt": "\\ud800"}',
        '{"tools": [""]}',
        '{"settings": {"top_k": 1.5}}',
        '{"settings": {"own": NaN}}',
        '{"settings": {"\\ud800": 1}}',
    ],
)
def test_a_bad_edit_is_refused(client, body):
    reply = client.patch("/draft", content=body, headers={"content-type": "application/json"})
    assert reply.status_code == 400
    assert client.get("/draft").json()["changes"] == []


def test_compare(client, send):
    send(*({"task": f"t{n}", "version": v, "outcome": v == "b"} for n in range(8) for v in "ab"))
    figures = client.get("/compare", params={"a": "a", "b": "b"}).json()
    assert (figures["pairs"], figures["p_value"], figures["verdict"]) == (
        8,
        pytest.approx(2 / 2**8),
        "better",
    )
    assert client.get("/compare", params={"a": "a", "b": "c"}).status_code == 404


def test_a_body_needs_no_content_type_and_has_a_limit(client, monkeypatch):
    assert client.patch("/draft", content='{"prompt": "Be brief."}').json()["prompt"] == "Be brief."
    monkeypatch.setattr("api.bodies.MAX_BODY_BYTES", 10)
    assert client.patch("/draft", json={"prompt": "Be thorough."}).status_code == 413
