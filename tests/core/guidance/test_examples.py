import pytest

from core.admin.forgetting import forget
from core.base.errors import InvalidError
from core.gate import review
from core.guidance.matching import Task
from core.guidance.retrieval import guide
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Evidence
from core.proposals.store import get_proposal
from core.runs.redaction import Privacy

THEIRS = "My zanzibarquux parcel never arrived"


def release(access, *experiences, evidence=()):
    with access.write() as ctx:
        made = [lifecycle.propose(ctx, one, evidence) for one in experiences]
        review.approve(ctx, [one.target for one in made], "Seen", release=True)
    return [one.id for one in made]


def given(access, task):
    return [one.id for one in guide(access, Task(task=task)).experiences]


def test_an_example_brings_the_advice_and_is_never_served(access, client):
    vague = {"advice": "Use queue 7.", "trigger_condition": "Type B"}
    [_, with_example] = release(access, Experience(**vague), Experience(**vague, examples=[THEIRS]))
    reply = client.post("/guidance", json={"task": "The parcel has not arrived"})
    assert [one["id"] for one in reply.json()["experiences"]] == [with_example]
    assert "zanzibarquux" not in reply.text
    assert client.get(f"/experiences/{with_example}").json()["examples"] == [THEIRS]


def test_the_examples_of_two_experiences_do_not_crowd_out_a_third(access):
    crowds = [
        Experience(
            advice=name, trigger_condition="B", examples=[f"Refund order {name}{n}" for n in range(20)]
        )
        for name in "12"
    ]
    ids = release(access, *crowds, Experience(advice="3", trigger_condition="C", examples=["Money back"]))
    assert set(given(access, "Refund order 15")) == set(ids)


def test_examples_are_redacted_and_limited(access):
    fields = {"advice": "a", "trigger_condition": "b"}
    with access.write() as ctx:
        Privacy.change(ctx, kinds=["email"])
        made = lifecycle.propose(ctx, Experience(**fields, examples=["Mail a@example.com"]))
    assert made.content["examples"] == ["Mail [email]"]
    with pytest.raises(InvalidError, match="at most 20"):
        Experience.parse(fields | {"examples": [str(n) for n in range(21)]})


def test_forgetting_a_customer_erases_their_examples_and_keeps_the_rest(workspace, access, send):
    turns = [{"kind": "message", "role": "user", "output": "Where is zanzibarquux now?"}]
    send({"id": "a", "user": "u", "task": THEIRS}, {"id": "b", "user": "u", "task": "Hello", "steps": turns})
    fields = {"advice": "Use queue 7.", "trigger_condition": "Type B"}
    excerpts = Experience(**fields, examples=["zanzibarquux parcel", "Reset my PIN"])
    copies = Experience(**fields, examples=[THEIRS.upper(), "My zanzibarquux…", turns[0]["output"], "now"])
    ids = release(access, excerpts, evidence=[Evidence(run_id="a")]) + release(access, copies)
    assert given(access, THEIRS)

    forget(access, "u")

    assert not given(access, THEIRS)
    with access.read() as ctx:
        assert [get_proposal(ctx, id).current.content["examples"] for id in ids] == [
            ["Reset my PIN"],
            ["now"],
        ]
    files = (path for path in workspace.home.rglob("*") if path.is_file())
    assert not any(b"zanzibarquux" in path.read_bytes().lower() for path in files)
