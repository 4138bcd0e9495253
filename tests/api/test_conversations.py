import json

from tests.talks import rating, talk


def post(client, route, items):
    return client.post(
        route, content=json.dumps(items, default=str), headers={"content-type": "application/json"}
    )


def test_conversations_are_chosen_by_the_command_and_read_through_the_api(client, command):
    post(client, "/runs", [*talk("订单/7", outcomes=(1, 0, None)), *talk("b")])
    scores = [
        rating("b-3", 1),
        {"conversation_id": "b", "dimension": "success", "source": "human", "value": 1},
    ]
    assert post(client, "/scores", scores).json()["scores"] == 2
    assert client.get("/conversations").status_code == 409
    read = client.get("/conversations/b").json()
    assert ([turn["id"] for turn in read["turns"]], read["whole"]) == (["b-1", "b-2", "b-3"], None)

    said = command("unit", "conversation", "--quiet-minutes", 5).output
    assert said == "This project counts conversations. Each ends after 5 minutes without a turn.\n"
    [failed] = client.get("/conversations?outcome=failed").json()["items"]
    assert (failed["conversation_id"], failed["task"]) == ("订单/7", "I want a refund for order 7")
    assert client.get("/conversations/订单/7").json()["whole"]["verdict"] == "failed"
    [liked] = client.get("/conversations?feedback=good").json()["items"]
    assert (liked["conversation_id"], liked["feedback_kinds"]) == ("b", ["good"])
    assert [one["id"] for one in client.get("/runs?feedback=good").json()["items"]] == ["b-3"]
    assert len(client.get("/runs").json()["items"]) == 6
    assert [one["conversation_id"] for one in client.get("/scores?conversation=b").json()["items"]] == ["b"]
    assert client.get("/conversations?outcom=failed").status_code == 422
    assert client.get("/conversations/nobody").status_code == 404
