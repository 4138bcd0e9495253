import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
from typer.testing import CliRunner

from core.base import history, webhook
from core.base.errors import ForbiddenError, InvalidError, NotFoundError
from core.base.rights import Rights
from core.base.workspace import open_workspace
from core.gate import review
from core.gate.auto_approval import why_a_person
from core.monitoring.agenda import agenda
from core.patches import ledger
from core.patches.landing import land_patches
from core.patches.proposing import propose_patches
from core.patches.repository import Repository
from core.patches.settings import ImproveSettings
from core.policies import draft
from core.proposals import lifecycle
from core.proposals.model import Target
from core.proposals.store import evidence_of, get_proposal
from core.runs import exclusions
from tests.patching import AGENT, FAILED_RUN, OLD_TEST, git, offer, propose_patch
from tests.rolling import Receiver
from vetloop.main import cli

EDITED = AGENT.replace('"""\n', '"""\n# Work in progress\n')


@pytest.fixture
def improve(workspace, repo, monkeypatch):
    monkeypatch.setenv("VETLOOP_HOME", str(workspace.home))

    def run(*options, status=0):
        done = CliRunner().invoke(cli, ["improve", str(repo), "--json", *options], catch_exceptions=False)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout)

    yield run
    open_workspace().close()


def runs(version, passed, of, start=0):
    return [
        {
            "id": f"{version}-{n}",
            "task": f"Task {version} {n}",
            "version": version,
            "outcome": n - start < passed,
        }
        for n in range(start, start + of)
    ]


def approve(access, patch_id):
    with access.write() as ctx:
        review.approve(ctx, [Target(patch_id)], "It reads right")


def agenda_items(access):
    with access.read() as ctx:
        return [item.headline for item in agenda(ctx) if item.page == "patches"]


def working_state(repo):
    commands = (["status", "--porcelain"], ["diff"], ["diff", "--cached"], ["worktree", "list"])
    return [git(repo, *command) for command in commands]


def test_a_patch_goes_through_sandbox_approval_commit_and_revert(
    bubblewrap, repo, improve, access, send, endpoint, client
):
    send(FAILED_RUN)
    (repo / "agent/orders.py").write_text(EDITED)
    (repo / "deploy.py").write_text("TARGET = 2\n")
    git(repo, "add", "deploy.py")
    untouched = working_state(repo)
    offers = [offer(), offer("1"), offer("eval('1')"), offer("2")]
    endpoint.connect(access).script.extend([{"patches": offers}, {"patches": offers[:2]}])

    first = improve()
    [proposed] = first["proposed"]
    assert [one["reason"] for one in first["refused"]] == ["dangerous", "too many", "tests failed"]
    assert "AssertionError" in first["refused"][2]["test_output"]
    sent = endpoint.requests[0].text
    assert all(part in sent for part in ("Wrong count", "Passed: 0%", "return len(orders)"))
    assert not any(part in sent for part in ("RATE", "TARGET", "Work in progress"))
    assert agenda_items(access) == ["1 patch to review"]
    with access.read() as ctx:
        [tracked] = ledger.list_patches(ctx)
        assert [one.run_id for one in evidence_of(ctx, [tracked.revision.key])[tracked.revision.key]] == [
            "r-1"
        ]
    assert tracked.patch.test_fails_without
    assert "Ran 2 tests" in tracked.patch.test_output

    second = improve()
    assert [one["reason"] for one in second["refused"]] == ["tried before", "tried before"]
    assert (second["committed"], git(repo, "branch", "--list", "vetloop/*")) == ([], "")

    assert client.post(f"/patches/{proposed['id']}/approve", json={"reason": "It reads right"}).is_success
    assert agenda_items(access) == ["1 patch to commit or revert"]
    [committed] = improve("--no-propose")["committed"]
    branch, label = committed["branch"], committed["label"]
    assert git(repo, "diff-tree", "-p", "main", branch) == client.get("/patches").json()[0]["diff"]
    message = git(repo, "log", "-1", "--format=%B", branch)
    assert all(part in message for part in ("Unpaid orders", "Passed: 0%", "It reads right", label))
    assert working_state(repo) == untouched

    git(repo, "commit", "-qam", "Carry on")
    git(repo, "merge", "-q", "--squash", branch)
    git(repo, "commit", "-qm", "Take the patch")
    untouched = working_state(repo)
    send(*runs("v1", 160, 200), *runs(label, 60, 150))
    assert improve("--no-propose")["watched"][0]["verdict"] == "waiting"
    send(*runs(label, 20, 50, start=150))
    [reverted] = improve("--no-propose")["reverted"]
    assert working_state(repo) == untouched
    assert agenda_items(access) == ["A patch's revert is ready to merge"]
    git(repo, "merge", "-q", "--ff-only", reverted["branch"])
    assert (repo / "agent/orders.py").read_text() == EDITED
    assert "40% on 200 runs" in " ".join(git(repo, "log", "-1", "--format=%B").split())
    assert improve("--no-propose")["reverted"] == []
    with access.read() as ctx:
        actions = [row.action for row in history.entries(ctx, history.HistoryFilter("patch"))]
    assert actions == ["prepared the revert of", "retired", "committed", "approved", "proposed"]


def test_without_a_sandbox_nothing_is_asked_or_run(improve, access, send, endpoint, tmp_path):
    send(FAILED_RUN)
    endpoint.connect(access)
    done = improve("--sandbox", str(tmp_path / "missing"), "--test", f"touch {tmp_path / 'ran'}", status=1)
    assert "There is no sandbox" in done["error"]
    assert (endpoint.requests, (tmp_path / "ran").exists()) == ([], False)


@pytest.mark.only_on("sqlite")
def test_tests_that_fail_already_cost_no_model_call(bubblewrap, improve, access, send, endpoint):
    send(FAILED_RUN)
    endpoint.connect(access)
    assert "without any patch" in improve("--test", "false", status=1)["error"]
    assert endpoint.requests == []


@pytest.mark.only_on("sqlite")
def test_a_test_that_proves_nothing_is_pointed_out(bubblewrap, improve, access, send, endpoint):
    send(FAILED_RUN)
    endpoint.connect(access).default = {"patches": [offer(test_code=OLD_TEST)]}
    improve()
    with access.read() as ctx:
        assert not ledger.list_patches(ctx)[0].patch.test_fails_without


def test_only_the_diff_that_was_tested_is_committed(repo, access):
    patch = propose_patch(access, repo, tamper=lambda diff: diff.replace('count("paid")', 'count("void")'))
    approve(access, patch.id)
    [stuck] = land_patches(access, Repository(repo)).stuck
    assert "does not give the code that was tested" in stuck.why
    assert git(repo, "branch", "--list", "vetloop/*") == ""


def test_a_branch_of_that_name_is_never_overwritten(repo, access):
    patch = propose_patch(access, repo)
    approve(access, patch.id)
    git(repo, "branch", f"vetloop/{patch.id}")
    assert "holds something else" in land_patches(access, Repository(repo)).stuck[0].why


def test_a_small_fall_or_an_incident_reverts_nothing_but_a_person_can(repo, access, send):
    patch = propose_patch(access, repo)
    approve(access, patch.id)
    land_patches(access, Repository(repo))
    outage = [run | {"tenant": "down"} for run in runs(patch.id, 0, 200, start=400)]
    send(*runs("v1", 400, 400), *runs(patch.id, 364, 400), *outage)
    with access.write() as ctx:
        exclusions.mark(ctx, exclusions.Marking(tenant="down"), "An outage")
    landing = land_patches(access, Repository(repo))
    assert (landing.watched[0].verdict, landing.reverted) == ("slightly worse", [])
    with access.write() as ctx:
        lifecycle.retire(ctx, Target(patch.id), "Not worth it")
    [reverted] = land_patches(access, Repository(repo)).reverted
    assert git(repo, "diff", "main", reverted.branch) == ""


@pytest.mark.only_on("sqlite")
def test_a_revert_that_would_change_nothing_is_not_offered(repo, access):
    patch = propose_patch(access, repo)
    approve(access, patch.id)
    git(repo, "merge", "-q", "--squash", land_patches(access, Repository(repo)).committed[0].branch)
    (repo / "agent/orders.py").write_text(AGENT.replace("len(orders)", "orders.count('settled')"))
    git(repo, "commit", "-qam", "Take the patch, and change it")
    with access.write() as ctx:
        lifecycle.retire(ctx, Target(patch.id), "Not worth it")
    assert "Undo it by hand" in land_patches(access, Repository(repo)).stuck[0].why


@pytest.mark.only_on("sqlite")
def test_code_that_was_taken_without_its_test_is_reverted_and_announced(repo, access):
    patch = propose_patch(access, repo)
    approve(access, patch.id)
    git(repo, "checkout", land_patches(access, Repository(repo)).committed[0].branch, "--", "agent")
    git(repo, "commit", "-qm", "Take only the code")
    with access.write() as ctx:
        lifecycle.retire(ctx, Target(patch.id), "Not worth it")
    with Receiver(access):
        [reverted] = land_patches(access, Repository(repo)).reverted
    git(repo, "merge", "-q", "--no-edit", reverted.branch)
    assert (repo / "agent/orders.py").read_text() == AGENT
    with access.read() as ctx:
        assert [one.event for one in webhook.recent(ctx)] == ["patch.revert_prepared"]


@pytest.mark.only_on("sqlite")
def test_two_commands_at_once_propose_a_change_once(bubblewrap, repo, access, send, endpoint):
    send(FAILED_RUN)
    endpoint.connect(access).default = {"patches": [offer()]}
    propose = partial(propose_patches, access, Repository(repo))
    with ThreadPoolExecutor(2) as commands:
        rounds = [*commands.map(propose, [ImproveSettings.read(repo)] * 2)]
    assert [one.reason for each in rounds for one in each.refused] == ["tried before"]


def test_a_patch_needs_a_person_and_never_enters_the_draft(repo, access):
    patch = propose_patch(access, repo)
    with access.read() as ctx:
        assert why_a_person(ctx, get_proposal(ctx, patch.id))
    with pytest.raises(ForbiddenError, match="needs a person"):
        approve(replace(access, given=Rights.of_key(["admin"], None)), patch.id)
    with pytest.raises(InvalidError), access.write() as ctx:
        review.approve(ctx, [patch.target], "Ship it", release=True)
    approve(access, patch.id)
    with access.write() as ctx:
        assert (len(draft.read(ctx).changes), draft.left_out(ctx)) == (0, [])
        with pytest.raises(NotFoundError):
            draft.put_back(ctx, [patch.key])
