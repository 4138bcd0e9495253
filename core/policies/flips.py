"""The tasks on which two versions scored differently."""

from dataclasses import dataclass

import numpy as np
from sqlmodel import col, select

from core.audits.blindness import hidden_runs
from core.base.workspace import Context
from core.policies.columns import Runs
from core.policies.pairing import SCORE, Pairing
from core.stats.comparison import task_changes
from db.bulk import chunks
from db.tables.audits import AuditItemRow, AuditRow
from db.tables.runs import RunRow


@dataclass(frozen=True)
class Flip:
    """A task on which two versions scored differently.

    `a` and `b` are the scores of each version's trials; the two runs are those that differ most.
    """

    task: str
    task_id: str | None
    task_type: str | None
    a: list[float]
    b: list[float]
    run_a: str
    run_b: str
    run_ids: list[str]
    gained: bool


@dataclass(frozen=True)
class Flips:
    """The flipped tasks to show, and counts of the rest.

    `withheld` counts the tasks, flipped or not, with a run whose outcome the actor must not see yet.
    """

    shown: list[Flip]
    more: int
    withheld: int


def flipped_tasks(ctx: Context, pairing: Pairing, most: int, sign: int = 1) -> Flips:
    """The flipped tasks, at most `most` in each direction: the largest losses, then the largest gains.

    `sign` is -1 if a lower score is better.
    """
    matches = pairing.matches
    if matches is None:
        return Flips([], 0, 0)
    hidden = _hidden_keys(ctx)
    withheld = np.union1d(
        matches.a[np.isin(pairing.a.key, hidden)], matches.b[np.isin(pairing.b.key, hidden)]
    )
    change = task_changes(*pairing.task_means(SCORE))
    change[withheld] = 0
    largest_first = np.argsort(-abs(change), kind="stable")
    shown = [
        _flip(ctx, pairing.a[matches.a == task], pairing.b[matches.b == task], way, gained=way == sign)
        for way in (-sign, sign)
        for task in largest_first[way * change[largest_first] > 0][:most]
    ]
    return Flips(shown, int(np.count_nonzero(change)) - len(shown), len(withheld))


def _hidden_keys(ctx: Context) -> list[int]:
    """The keys of the runs that an audit hides from the actor.

    It starts from the open audits, which hold far fewer runs than a comparison does.
    """
    drawn = select(AuditItemRow.run_id).join(AuditRow)
    drawn = drawn.where(AuditRow.project_key == ctx.project_key, col(AuditRow.closed_at).is_(None))
    keys = select(RunRow.key).where(RunRow.project_key == ctx.project_key)
    hidden = hidden_runs(ctx, ctx.session.exec(drawn).all())
    return [key for ids in chunks(hidden) for key in ctx.session.exec(keys.where(col(RunRow.id).in_(ids)))]


def _flip(ctx: Context, a: Runs, b: Runs, way: int, *, gained: bool) -> Flip:
    query = select(RunRow.key, RunRow.id, RunRow.task, RunRow.task_id)
    rows = {
        row[0]: row[1:]
        for keys in chunks(a.key.tolist() + b.key.tolist())
        for row in ctx.session.exec(query.where(col(RunRow.key).in_(keys)))
    }
    run_a, task, task_id = rows[a.key[np.argmin(way * a.score)]]
    run_b = rows[b.key[np.argmax(way * b.score)]][0]
    everyone = [row[0] for row in rows.values()]
    return Flip(
        task, task_id, a.task_type[0], a.score.tolist(), b.score.tolist(), run_a, run_b, everyone, gained
    )
