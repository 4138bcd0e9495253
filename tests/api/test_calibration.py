from tests.calibrating import alternating, audited, judged, runs

TRUTH = alternating(100)


def test_agreement_and_estimate(client, send, access):
    assert client.get("/agreement").json() == []
    assert client.get("/estimate").json()["estimate"] is None
    send(*runs(TRUTH), *judged(TRUTH))
    key, _ = audited(access, TRUTH, size=40)
    [found] = client.get("/agreement").json()
    assert (found["judge"], found["n"], found["kappa"], found["trust"]) == ("j1", 40, 1, "trusted")
    rate = client.get("/estimate", params={"audit": key}).json()
    assert (rate["labels"], rate["judge_only"], rate["audits"]) == (40, 0.5, [key])
    for margin in (0.025, 2.5, "2.5%"):
        assert client.get("/estimate", params={"margin": margin}).json()["margin"] == 0.025
    assert client.get("/agreement", headers={"X-Vetloop-Project": "other"}).json() == []


def test_bad_questions_get_clear_errors(client):
    assert client.get("/estimate", params={"audit": 7}).status_code == 404
    assert client.get("/estimate", params={"version": "typo"}).status_code == 404
    refused = client.get("/estimate", params={"margin": 0})
    assert refused.is_client_error
    assert "such as 2.5% or 0.025" in refused.text
