import pytest

from core.team import keys
from tests.importing import chats, imported, labels, lines, work


def test_a_file_is_imported_labelled_and_taken_back(client, access):
    def upload(**query):
        reply = client.post("/imports", params=query, content=lines(*chats(3)).read())
        assert (reply.status_code, reply.json()["status"]) == (202, "importing")
        return reply.json()["id"]

    work(access, first := upload(name="订单.jsonl"))
    work(access, second := upload(version="v1"))
    assert client.post(f"/imports/{upload()}/stop").json()["status"] == "stopped"
    report = client.get(f"/imports/{second}").json()
    assert (report["held"], report["held_under"], report["formats"]) == (3, [None], ["chat messages"])
    assert client.post(f"/imports/{second}/held", json={"choice": "label"}).status_code == 202
    work(access, second)
    assert labels(access) == ["v1"] * 3
    refused = client.post(f"/imports/{first}/take-back", json={"reason": "Wrong file"})
    assert (refused.status_code, f"import {second}" in refused.json()["detail"]) == (409, True)
    for key in (second, first):
        assert client.post(f"/imports/{key}/take-back", json={"reason": "Wrong file"}).status_code == 202
        work(access, key)
    oldest = client.get("/imports").json()["items"][-1]
    assert (oldest["name"], oldest["status"], labels(access)) == ("订单.jsonl", "taken back", [])


@pytest.mark.parametrize(("scopes", "tenant", "reads"), [(["read"], None, 200), (["send"], "acme", 403)])
def test_only_a_reviewer_changes_imports_and_no_tenant_reads_them(client, access, scopes, tenant, reads):
    report = imported(access, *chats(1))
    with access.write() as ctx:
        client.headers["Authorization"] = f"Bearer {keys.create(ctx, 'agent', scopes, tenant)}"
    its = f"/imports/{report.id}"
    assert [client.get(path).status_code for path in ("/imports", its)] == [reads] * 2
    changes = ["/imports", f"{its}/stop", f"{its}/held", f"{its}/take-back"]
    assert [client.post(path, json={}).status_code for path in changes] == [403] * 4
