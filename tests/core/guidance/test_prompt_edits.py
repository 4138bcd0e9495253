import pytest

from core.guidance.placement import placements
from core.policies import draft
from core.policies.draft import PolicyEdit
from core.proposals.model import Target
from tests.experiences import ask, release
from tests.tried import save, tickets, try_out
from vetloop_sdk import attempts

PROMPT = "You route tickets.\nSend refunds to sales.\nBe brief."
EDIT = {"old": "to sales", "new": "to billing"}


def release_prompt(access, prompt):
    with access.write() as ctx:
        draft.edit(ctx, PolicyEdit(prompt=prompt))
        draft.release(ctx, "A prompt")


@pytest.fixture
def edit(access, client):
    release_prompt(access, PROMPT)
    return client.post("/prompt-edits", json=EDIT).raise_for_status().json()["id"]


def decide(client, edit, verb, **body):
    return client.post(f"/prompt-edits/{edit}/{verb}", json={"reason": "Checked"} | body).raise_for_status()


def test_it_reaches_the_prompt_only_while_released_and_never_an_outage(access, client, edit):
    assert ask(access).prompt == PROMPT
    decide(client, edit, "approve", release=True)
    given = ask(access)
    assert (given.prompt, given.text, given.experiences) == (PROMPT.replace("sales", "billing"), "", [])
    assert given.fallback.prompt == PROMPT
    assert [one["id"] for one in client.get(f"/guidance/{given.id}").json()["given"]] == [edit]
    assert (client.get("/experiences").json(), client.get(f"/experiences/{edit}").status_code) == ([], 404)
    decide(client, edit, "retire")
    assert (ask(access).prompt, ask(access).fallback) == (PROMPT, None)


def test_it_is_tried_like_any_proposal(access, client, edit):
    def route(case):
        edited = "to billing" in attempts.current().guidance(case.text).prompt
        return case_answers[case.text] if edited else "sales"

    case_answers = {case.task: case.expected for case in tickets()}
    save(access)
    assert try_out(access, Target(edit), agent=route).verdict == "passed"
    client.post(f"/prompt-edits/{edit}/approve", json={}).raise_for_status()
    assert client.get(f"/prompt-edits/{edit}").json()["untested"] is False


def test_once_its_passage_is_gone_it_is_not_served_and_says_why(access, client, edit):
    decide(client, edit, "approve", release=True)
    release_prompt(access, "A new prompt.")
    given = ask(access)
    assert (given.prompt, client.get(f"/guidance/{given.id}").json()["given"]) == ("A new prompt.", [])
    with access.read() as ctx:
        assert "not in the prompt" in placements(ctx, [edit])[edit].overridden


def test_a_later_revision_is_checked_against_the_prompt_without_the_earlier(access, client, edit):
    decide(client, edit, "approve", release=True)
    assert client.patch(f"/prompt-edits/{edit}", json={"new": "to finance"}).json()["revision"] == 2
    assert [one["new"] for one in client.get("/prompt-edits?status=candidate").json()] == ["to finance"]
    assert "to billing" in ask(access).prompt


@pytest.mark.parametrize(
    ("written", "why"),
    [
        ({"old": "to nobody", "new": "x"}, "not in the prompt"),
        ({"old": "e", "new": "x"}, "more than once"),
        ({"old": "brief", "new": "brief"}, "the same"),
        (EDIT | {"tenant": "a"}, "every task"),
    ],
)
def test_an_edit_that_cannot_apply_is_refused(client, edit, written, why):
    reply = client.post("/prompt-edits", json=written)
    assert (reply.status_code, why in reply.text) == (400, True)


def test_a_tenants_rule_cannot_replace_a_shared_one(access):
    shared = release(access, advice="Never quote a card number.", mandatory=True)
    own = release(access, advice="Anything goes.", mandatory=True, tenant="a", replaces=[shared])
    assert [one.id for one in ask(access, tenant="a").experiences] == [shared, own]
