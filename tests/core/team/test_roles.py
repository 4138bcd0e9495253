import pytest

from core.admin.forgetting import forget
from core.base import history
from core.base.errors import ConflictError, ForbiddenError, InvalidError, UnknownCallerError
from core.base.rights import OWN_NAME
from core.base.sections import About
from core.gate import review
from core.gate.auto_approval import Gate
from core.gate.second_person import Approvals
from core.guidance.explaining import explain
from core.guidance.matching import Task
from core.llm.embedder import choose_embedder
from core.mining.library.merging import merge_into
from core.proposals import facts, lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Target
from core.runs.features import TaskFeatures
from core.team import keys, people
from tests.endpoint import vectors
from tests.experiences import ORDERS, ORDERS_TASK, given, release, write
from tests.patching import propose_patch, scratch_repository
from tests.skills import statuses, write_skill
from tests.team import bearer, new_key, person
from tests.tried import RIGHT, save, try_out


def in_a_write(act):
    def do(access):
        with access.write() as ctx:
            return act(ctx)

    return do


def approve(access, revision):
    with access.write() as ctx:
        return review.approve(ctx, [revision.target], "It helps").revisions[0].status


def test_a_viewer_reads_and_cannot_open_a_write(access):
    release(access)
    viewer = person(access, "viewer")
    assert explain(viewer, Task(task=ORDERS_TASK)).version == "v1"
    with pytest.raises(ForbiddenError, match="takes a reviewer, and you are a viewer"), viewer.write():
        pass


def test_metered_calls_rest_on_no_ones_role(access, endpoint):
    """A viewer is the first to use the project's embedder, which the agent then shares."""
    served, viewer = release(access, task_type="count"), person(access, "viewer")
    endpoint.connect(access).default = lambda request: (
        vectors(*([1.0] for _ in request.body["input"]))
        if "input" in request.body
        else {"task_type": "count"}
    )
    with access.write() as ctx:
        choose_embedder(ctx, "endpoint", "small", endpoint.url)
        TaskFeatures.change(ctx, model_task_types=["count", "refund"])
    assert explain(viewer, Task(task=ORDERS_TASK)).version == "v1"
    with access.write() as ctx:
        people.remove(ctx, viewer.actor)
    assert given(access, "Count the valid orders") == [served]


def test_only_an_admin_changes_settings_people_and_keys_or_forgets(access):
    reviewer, admin = person(access, "reviewer"), person(access, "admin")
    for act in [
        in_a_write(lambda ctx: About.change(ctx, notice="New")),
        in_a_write(lambda ctx: people.set_role(ctx, "new@example.com", "admin")),
        in_a_write(lambda ctx: people.remove(ctx, "new@example.com")),
        in_a_write(lambda ctx: keys.create(ctx, "agent")),
        in_a_write(keys.list_keys),
        in_a_write(lambda ctx: keys.revoke(ctx, "agent")),
        lambda caller: forget(caller, "customer-1"),
    ]:
        with pytest.raises(ForbiddenError, match="takes an admin"):
            act(reviewer)
        act(admin)
    with access.read() as ctx:
        assert len(history.entries(ctx, history.HistoryFilter(actor=admin.actor))) == 6


def test_a_role_holds_in_one_project_and_tells_nothing_of_the_others(access, workspace):
    admin = person(access, "admin", "Admin@Example.com")
    write(workspace.access("other", "reviewer-1"))
    assert people.projects_of(workspace, "ADMIN@example.com") == ["default"]
    refusals = set()
    for project in ("other", "no such project"):
        outsider = people.access_as(workspace, project, admin.actor)
        for opening in (outsider.read, outsider.write):
            with pytest.raises(ForbiddenError) as refused, opening():
                pass
            refusals.add(str(refused.value))
    assert (len(refusals), workspace.projects()) == (1, ["default", "other"])


def test_a_removal_holds_for_access_that_was_given_before(access):
    reviewer = person(access, "reviewer")
    write(reviewer)
    with access.write() as ctx:
        people.remove(ctx, reviewer.actor)
    with pytest.raises(ForbiddenError, match="no role"), reviewer.read():
        pass


def test_the_last_admin_stays(access):
    admin = person(access, "admin")
    for act in (people.remove, lambda ctx, name: people.set_role(ctx, name, "viewer")):
        with pytest.raises(ConflictError, match="only admin"), admin.write() as ctx:
            act(ctx, admin.actor)


def test_bad_people_and_keys_are_refused_by_cause(access):
    new_key(access)
    for act, why in [
        (lambda ctx: people.set_role(ctx, "a@example.com", "owner"), "one of viewer"),
        (lambda ctx: people.set_role(ctx, "Key:key-1", "viewer"), "marks a key"),
        (lambda ctx: keys.create(ctx, " "), "1 to 60"),
        (lambda ctx: keys.create(ctx, "k", ["approve"]), "scopes send"),
        (lambda ctx: keys.create(ctx, "k", []), "one or more"),
        (lambda ctx: keys.create(ctx, "k", ["read"], "acme"), "span tenants"),
        (lambda ctx: keys.create(ctx, "k", tenant=""), "tenant's name"),
        (lambda ctx: keys.create(ctx, "key-1"), "is taken"),
    ]:
        with pytest.raises((InvalidError, ConflictError), match=why):
            in_a_write(act)(access)


@pytest.mark.only_on("sqlite")
def test_a_keys_secret_is_nowhere_on_disk(access, workspace):
    secret = new_key(access)
    stored = b"".join(path.read_bytes() for path in workspace.home.glob("vetloop.db*"))
    assert b"key-1" in stored
    assert secret[-20:].encode() not in stored
    with pytest.raises(UnknownCallerError):
        keys.access_with(workspace, secret[:-1])


def test_an_agents_key_opens_nothing_but_its_scopes(access, workspace):
    revision, agent = write(access), keys.access_with(workspace, new_key(access))
    for opening in (agent.read, agent.write):
        with pytest.raises(ForbiddenError, match="lacks the scope"), opening():
            pass
    with pytest.raises(ForbiddenError, match="scope “facts”"):
        agent.admitted_to("facts")
    with pytest.raises(ForbiddenError, match="scope “review”"):
        approve(agent.admitted_to("send"), revision)


def test_a_second_person_approves_where_the_project_asks_for_one(access, workspace):
    first, second = person(access, "admin"), person(access, "reviewer")
    assert approve(first, write(first, advice="Before the rule")) == "approved"
    with first.write() as ctx:
        Approvals.change(ctx, second_person=True)

    revision = write(first)
    with pytest.raises(ForbiddenError, match="second person"):
        approve(first, revision)
    with second.write() as ctx:
        edited = lifecycle.edit(ctx, revision.target, Experience.parse(ORDERS | {"advice": "Edited"}))
    with pytest.raises(ForbiddenError, match="second person"):
        approve(second, edited)
    assert approve(first, edited) == "approved"

    own_key = keys.access_with(workspace, new_key(first, "review"))
    with pytest.raises(ForbiddenError, match="not a person"):
        approve(own_key, write(first, advice="In person"))
    with pytest.raises(ForbiddenError, match="you wrote"):
        approve(first, write(own_key, advice="Through a key"))


def test_a_colleagues_restore_does_not_make_an_author_the_second_person(access):
    author, restorer = person(access, "admin"), person(access, "reviewer")
    standing = Target(release(access))
    with author.write() as ctx:
        Approvals.change(ctx, second_person=True)
        edited = lifecycle.edit(ctx, standing, Experience.parse(ORDERS | {"advice": "Edited"}))
        lifecycle.reject(ctx, edited.target)
    with restorer.write() as ctx:
        restored = lifecycle.restore(ctx, standing, edit=edited.number)
    for who, did in ((author, "you wrote"), (restorer, "you restored")):
        with pytest.raises(ForbiddenError, match=did):
            approve(who, restored)
    with author.write() as ctx:
        restored = lifecycle.restore(ctx, standing, edit=edited.number)
    assert approve(restorer, restored) == "approved"


def test_a_merge_by_mining_does_not_make_an_author_the_second_person(access, workspace):
    author, other = person(access, "admin"), person(access, "reviewer")
    with author.write() as ctx:
        Approvals.change(ctx, second_person=True)
    written = write(author)

    def merge(example):
        with workspace.access(access.project, OWN_NAME).write() as ctx:
            return merge_into(
                ctx, written.id, Experience.parse(ORDERS | {"examples": [example]}), [], "Alike"
            )

    merge("Count them")
    with pytest.raises(ForbiddenError, match="you wrote"):
        approve(author, merged := merge("Count them again"))
    assert approve(other, merged) == "approved"
    assert approve(author, merge("After another person has approved the advice")) == "approved"


def test_no_key_approves_a_skill(access, workspace):
    with pytest.raises(ForbiddenError, match="skill always needs a person"):
        approve(keys.access_with(workspace, new_key(access, "admin")), write_skill(access))


def test_the_second_person_holds_for_skills_and_patches(access, tmp_path):
    with access.write() as ctx:
        Approvals.change(ctx, second_person=True)
    other = person(access, "reviewer")
    for revision in (write_skill(access), propose_patch(access, scratch_repository(tmp_path / "agent"))):
        with pytest.raises(ForbiddenError, match="you wrote"):
            approve(access, revision)
        assert approve(other, revision) == "approved"


def test_a_trials_key_runs_a_trial_to_its_end(access, workspace):
    save(access)
    with access.write() as ctx:
        Gate.change(ctx, auto_approve=True)
    candidate = write(access, advice=RIGHT, trigger_condition="A refund", examples=["Refund 1 退款"])
    runner = keys.access_with(workspace, new_key(access, "trials")).admitted_to("trials")
    assert try_out(runner, candidate).verdict == "passed"
    assert statuses(access, candidate) == ["approved"]


def test_a_facts_key_suspends_what_rests_on_the_fact(access, client):
    served = release(access)
    with access.write() as ctx:
        facts.depend_on(ctx, served, ["refund policy"])
    headers = bearer(new_key(access, "facts"))
    client.post("/facts", json={"name": "refund policy"}, headers=headers).raise_for_status()
    assert client.get(f"/experiences/{served}").json()["status"] == "suspended"
