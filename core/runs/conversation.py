"""The runs of one conversation as one transcript."""

from collections.abc import Sequence

from sqlmodel import col, select, tuple_

from core.base.errors import NotFoundError
from core.base.workspace import Context
from core.runs.bodies import get_row
from core.runs.folding import told_and_folded
from core.runs.model import Run, Step
from core.runs.tree import Node
from db.tables.runs import RunRow

MOST_TURNS = 100


def conversation_rows(ctx: Context, conversation_id: str, around: str | None = None) -> list[RunRow]:
    """A conversation's runs, oldest first.

    Of a very long one, those around the given run, or else the latest.
    """
    query = select(RunRow).where(
        RunRow.project_key == ctx.project_key, RunRow.conversation_id == conversation_id
    )
    query = query.where(RunRow.sent(), RunRow.in_sight() | (col(RunRow.id) == around))
    started, key = col(RunRow.started_at), col(RunRow.key)
    later: Sequence[RunRow] = ()
    if around:
        row = get_row(ctx, around)
        is_later = tuple_(started, key) > (row.started_at, row.key)
        later = ctx.session.exec(query.where(is_later).order_by(started, key).limit(MOST_TURNS)).all()
        query = query.where(~is_later)
    earlier = ctx.session.exec(query.order_by(started.desc(), key.desc()).limit(MOST_TURNS)).all()
    if not earlier:
        raise NotFoundError(f"This project has no conversation {conversation_id}.")
    return [*reversed(earlier[: max(MOST_TURNS - len(later), MOST_TURNS // 2)]), *later][:MOST_TURNS]


def new_steps(runs: list[Run]) -> list[list[Node]]:
    """For each run, what it adds: a chat log repeats the turns before it, and a trace has no messages."""
    added: list[list[Node]] = []
    previous: list[Node] = []
    for run in runs:
        tree = told_and_folded(run)[0]
        fresh = tree[_repeated(previous, tree) :]
        roles = {node.step.role for node in tree if node.step.kind == "message"}
        if "user" not in roles:
            fresh.insert(0, _message("user", run.task))
        if "assistant" not in roles and run.output is not None:
            fresh.append(_message("assistant", run.output))
        added.append(fresh)
        previous = tree
    return added


def _repeated(previous: list[Node], tree: list[Node]) -> int:
    """How many opening steps repeat the previous run.

    That is all of the previous run, if this one goes on from it; else only their shared instructions.
    """
    same = 0
    for earlier, node in zip(previous, tree, strict=False):
        if _said(earlier.step) != _said(node.step):
            break
        same += 1
    if same == len(previous) < len(tree) and any(node.step.role == "user" for node in tree[same:]):
        return same
    return next(
        (place for place in range(same) if tree[place].step.role not in ("system", "developer")), same
    )


def _said(step: Step) -> tuple[object, ...]:
    return step.kind, step.role, step.name, step.input, step.output


def _message(role: str, content: object) -> Node:
    return Node("", Step(kind="message", role=role, output=content), None, 0)
