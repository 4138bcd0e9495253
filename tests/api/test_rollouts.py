def test_a_rollout_by_hand(client):
    start = {"reason": "Try it", "stamp": client.patch("/draft", json={"prompt": "a"}).json()["stamp"]}
    assert client.post("/rollouts", json=start | {"plan": {"least_runs": 50}}).status_code == 400
    started = client.post("/rollouts", json=start | {"label": "团队/1"}).json()
    assert (started["share"], started["baseline"], started["look"]["more_runs"]) == (0.1, None, None)
    why = {"reason": "So be it"}
    assert client.post("/rollouts/团队/1/widen", json=why).json()["share"] == 0.25
    assert (
        "more than the current 25%" in client.post("/rollouts/团队/1/widen", json=why | {"share": 0.2}).text
    )
    assert client.post("/rollouts/团队/1/promote", json=why).json()["state"] == "promoted"
    assert client.post("/rollouts/团队/1/stop", json=why).status_code == 409
    assert [one["version"] for one in client.get("/rollouts").json()] == ["团队/1"]
    assert client.get("/rollouts/团队/1", headers={"X-Vetloop-Project": "other"}).status_code == 404


def test_an_exclusion_is_counted_and_lifted(client, send):
    send({"task": "a", "user": "qa"}, {"task": "b"})
    assert client.post("/exclusions", json={"reason": "All"}).status_code == 400
    made = client.post("/exclusions", json={"reason": "Ours", "kind": "test traffic", "user": "qa"}).json()
    assert (made["runs"], client.get("/exclusions").json()) == (1, [made])
    assert client.post(f"/exclusions/{10**30}/lift", json={"reason": "No"}).status_code == 404
    client.post(f"/exclusions/{made['id']}/lift", json={"reason": "Not ours"}).raise_for_status()
    assert client.get("/exclusions").json() == []
