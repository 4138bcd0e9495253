"""The tasks on which two versions scored differently."""

from dataclasses import dataclass
from math import isclose
from statistics import fmean

from sqlmodel import col, select

from core.audits.blindness import hidden_runs
from core.base.workspace import Context
from core.policies.pairing import SCORE, Match, Pairing, values
from core.policies.samples import Attempt
from db.bulk import chunks
from db.tables.runs import RunRow


@dataclass(frozen=True)
class Flip:
    """`a` and `b` are the scores of each version's trials; the two runs are those that differ most."""

    task: str
    task_id: str | None
    task_type: str | None
    a: list[float]
    b: list[float]
    run_a: str
    run_b: str
    run_ids: list[str]

    @property
    def gained(self) -> bool:
        return fmean(self.b) > fmean(self.a)


@dataclass(frozen=True)
class Flips:
    """`withheld` counts the tasks, flipped or not, with a run whose outcome the actor must not see yet."""

    shown: list[Flip]
    more: int
    withheld: int


def flipped_tasks(ctx: Context, pairing: Pairing, most: int) -> Flips:
    """At most `most` in each direction: the largest losses first, then the largest gains."""
    query = select(RunRow.key, RunRow.id)
    keys = (run.key for run in (*pairing.a, *pairing.b)) if pairing.matches else ()
    ids = {
        key: run_id
        for some in chunks(keys)
        for key, run_id in ctx.session.exec(query.where(col(RunRow.key).in_(some)))
    }
    hidden = hidden_runs(ctx, ids.values())
    visible = [
        m for m in pairing.matches if not hidden or hidden.isdisjoint(ids[run.key] for run in m.a + m.b)
    ]
    changed = sorted(((by, m) for m in visible if (by := _change(m))), key=lambda each: -abs(each[0]))
    lost, gained = [m for by, m in changed if by < 0][:most], [m for by, m in changed if by > 0][:most]
    shown = [_flip(ctx, match, ids) for match in lost + gained]
    return Flips(shown, len(changed) - len(shown), len(pairing.matches) - len(visible))


def _change(match: Match) -> float:
    before, after = fmean(values(match.a, SCORE)), fmean(values(match.b, SCORE))
    return 0 if isclose(before, after, rel_tol=1e-12) else after - before


def _flip(ctx: Context, match: Match, ids: dict[int, str]) -> Flip:
    sign = 1 if _change(match) > 0 else -1

    def leaning(run: Attempt) -> float:
        return sign * (run.score or 0)

    a, b = min(match.a, key=leaning), max(match.b, key=leaning)
    task = ctx.session.exec(select(RunRow.task).where(RunRow.key == a.key)).one()
    scores = values(match.a, SCORE), values(match.b, SCORE)
    everyone = [ids[run.key] for run in match.a + match.b]
    return Flip(task, a.task_id, a.task_type, *scores, ids[a.key], ids[b.key], everyone)
