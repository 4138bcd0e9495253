"""Committing approved patches to branches of their own, and preparing their reverts."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field

from core.base import history
from core.base.errors import ConflictError, VetloopError
from core.base.text import opening
from core.base.webhook import announce
from core.base.workspace import Access, Context
from core.patches import ledger
from core.patches.ledger import Tracked
from core.patches.repository import Repository
from core.patches.watching import PatchOutcome, watch
from core.proposals import lifecycle
from core.proposals.model import Target
from core.proposals.patches import Patch
from core.runs.reasons import LONGEST_REASON
from db.tables.patches import PatchCommitRow

_WIDTH = 72


@dataclass(frozen=True)
class Branch:
    id: str
    summary: str
    branch: str
    commit: str
    label: str


@dataclass(frozen=True)
class Watched:
    id: str
    summary: str
    verdict: PatchOutcome
    why: str


@dataclass(frozen=True)
class Stuck:
    id: str
    summary: str
    why: str


@dataclass(frozen=True)
class Landing:
    committed: list[Branch] = field(default_factory=list)
    watched: list[Watched] = field(default_factory=list)
    reverted: list[Branch] = field(default_factory=list)
    stuck: list[Stuck] = field(default_factory=list)


def land_patches(access: Access, repository: Repository) -> Landing:
    """Retire the patches that do worse, prepare the reverts that are due, and commit approved patches.

    It runs none of the repository's code, so it needs no sandbox.
    """
    done = Landing()
    with access.read() as ctx:
        watches = [(one, watch(ctx, one)) for one in ledger.at_stage(ctx, "committed")]
    for one, seen in watches:
        why = f"{seen.headline}. {seen.detail}"
        done.watched.append(Watched(one.revision.id, one.revision.title, seen.verdict, why))
        if seen.verdict == "worse":
            with access.write() as ctx:
                if ledger.stage_now(ctx, one) == "committed":
                    lifecycle.retire(ctx, Target(one.revision.id), opening(why, LONGEST_REASON))
    _each(access, repository, "to revert", _revert, done.reverted, done.stuck)
    _each(access, repository, "to commit", _commit, done.committed, done.stuck)
    return done


def _each(
    access: Access,
    repository: Repository,
    stage: ledger.Stage,
    act: Callable[[Access, Repository, Tracked], Branch],
    branches: list[Branch],
    stuck: list[Stuck],
) -> None:
    with access.read() as ctx:
        waiting = ledger.at_stage(ctx, stage)
    for one in waiting:
        try:
            if not repository.has(one.patch.base):
                raise ConflictError(
                    f"It was made for commit {one.patch.base[:10]} of {one.patch.repository}, "
                    "which is not in this repository. Fetch it, or run the command there."
                )
            branches.append(act(access, repository, one))
        except VetloopError as error:
            stuck.append(Stuck(one.revision.id, one.revision.title, str(error)))


def _commit(access: Access, repository: Repository, tracked: Tracked) -> Branch:
    """Commit a patch to its own branch.

    It goes on the commit that it was tested on, even if the repository has moved on since.
    """
    revision, patch, branch = tracked.revision, tracked.patch, f"vetloop/{tracked.label}"
    if repository.applied(patch.base, patch.diff) != patch.tree:
        raise ConflictError(
            "The approved diff does not give the code that was tested, so it is not committed."
        )
    with access.read() as ctx:
        reason = _reason(ctx, tracked, "approved")
    message = _message(
        revision.title,
        textwrap.fill(patch.rationale, _WIDTH),
        "\n".join(["The figures behind it:", *(f"- {line}" for line in patch.analysis)]),
        f"Proposed by {patch.model}, with a confidence of {patch.confidence:g}.\n"
        f"Passed in a sandbox: {patch.test_command}",
        textwrap.fill(f"Approved by {revision.decided_by}. {reason}", _WIDTH),
        f"Vetloop-Version: {tracked.label}",
    )
    commit = repository.branch(branch, patch.tree, patch.base, message)
    with access.write() as ctx:
        if ctx.session.get(PatchCommitRow, revision.key) is None:
            row = PatchCommitRow(
                revision_key=revision.key, project_key=ctx.project_key, branch=branch, commit=commit
            )
            ctx.session.add(row)
            _record(ctx, tracked, "committed", f"Committed “{revision.title}” to {branch}", commit)
    return Branch(revision.id, revision.title, branch, commit, tracked.label)


def _revert(access: Access, repository: Repository, tracked: Tracked) -> Branch:
    assert tracked.commit
    revision, branch, made = tracked.revision, f"vetloop/revert-{tracked.label}", tracked.commit.commit
    parent, tree = _undone(repository, tracked.patch, tracked.commit)
    with access.read() as ctx:
        reason = textwrap.fill(_reason(ctx, tracked, "retired"), _WIDTH)
    message = _message(f'Revert "{revision.title}"', f"This reverts commit {made}.", reason)
    commit = repository.branch(branch, tree, parent, message)
    with access.write() as ctx:
        row = ctx.session.get_one(PatchCommitRow, revision.key)
        if row.revert_commit is None:
            row.revert_branch, row.revert_commit = branch, commit
            summary = f"Prepared the revert of “{revision.title}” on {branch}"
            _record(ctx, tracked, "prepared the revert of", summary, commit)
            detail = {"patch": revision.id, "branch": branch}
            announce(ctx, "patch.revert_prepared", f"{summary}.", detail)
    return Branch(revision.id, revision.title, branch, commit, tracked.label)


def _undone(repository: Repository, patch: Patch, made: PatchCommitRow) -> tuple[str, str]:
    """The revert's parent and tree: on the checked-out commit if the patch can be taken out of that."""
    head = repository.head
    held = repository.resolve(f"{head}:{patch.test_path}") is not None
    # Merged, since the lines around it may have changed. The code may also have been taken without its test.
    options = ["--reverse", "--3way"] + ([] if held else [f"--exclude={patch.test_path}"])
    tree = repository.applied(head, patch.diff, *options)
    if tree and tree != repository.resolve(f"{head}^{{tree}}"):
        return head, tree
    # After a squash or a rebase, merging a revert of the patch's own commit would change nothing.
    if held and not repository.has_merged(made.commit):
        raise ConflictError(
            f"The code has changed too much since. Undo it by hand, and delete {patch.test_path}."
        )
    if repository.has(made.commit) and (tree := repository.resolve(f"{patch.base}^{{tree}}")):
        return made.commit, tree
    raise ConflictError(f"The checked-out commit does not hold it. Fetch {made.branch}.")


def _message(*paragraphs: str) -> str:
    """A commit message of printable characters.

    `git log` shows it in a terminal, which a model's words must not drive.
    """
    text = "\n\n".join(filter(None, paragraphs))
    return "".join(mark if mark.isprintable() or mark == "\n" else " " for mark in text) + "\n"


def _reason(ctx: Context, tracked: Tracked, action: str) -> str:
    rows = history.entries(ctx, history.HistoryFilter(Patch.kind, tracked.revision.id, action), limit=1)
    return rows[0].reason if rows else ""


def _record(ctx: Context, tracked: Tracked, action: str, summary: str, commit: str) -> None:
    detail = {"revision": tracked.revision.number, "commit": commit}
    history.record(ctx, Patch.kind, tracked.revision.id, action, summary, detail=detail)
