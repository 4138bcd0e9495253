from tests.tried import advise


def test_a_runner_in_any_language_can_do_a_trial(client, access):
    cases = [{"task": "Refund 1", "expected": "billing"}]
    assert client.post("/case-sets", json={"name": "路由", "cases": cases}).json()["size"] == 1
    assert client.get("/case-sets/路由/cases").json()[0]["expected"] == "billing"
    trial = client.post("/trials", json={"cases": "路由", "revisions": [advise(access).id]}).json()["id"]
    before, after = client.get(f"/trials/{trial}/assignments").json()
    assert before["case"]["expected"] is None

    def post(assignment, output, **asked):
        guidance = client.post("/guidance", json={"task": "Refund 1", **asked}).json()
        assert client.get(f"/guidance/{guidance['id']}").status_code == 200
        run = {"task": "Refund 1", "output": output, "outcome": 1, "guidance_ids": [guidance["id"]]}
        sent = {"attempt": assignment["attempt"], "run": run, "setup": {"seed": 2**70}}
        return client.post(f"/trials/{trial}/runs", json=sent)

    assert post(before, "billing").json()["code"] == "wrong_guidance"
    assert post(before, "billing", trial=trial, arm="candidate").json()["code"] == "wrong_guidance"
    for output in ("cards", "billing"):  # The first stands.
        assert post(before, output, trial=trial, arm="baseline").json()["progress"]["waiting"] == 1
    assert post(after, "Billing", trial=trial, arm="candidate").json()["verdict"] == "unclear"
    [fixed] = client.get(f"/trials/{trial}/cases", params={"fate": "fixed"}).json()
    assert (fixed["baseline"]["output"], fixed["candidate"]["value"]) == ("cards", 1)
    assert client.post(f"/trials/{trial}/cancel").status_code == 409
    assert client.get(f"/trials/{trial}", headers={"X-Vetloop-Project": "other"}).status_code == 404
    assert client.get(f"/trials/{10**30}").status_code == 404
