"""What one remedy adds to the rest of its set, measured on the cases that the set changed."""

from collections.abc import Mapping

from core.base.text import counted, digest
from core.base.workspace import Context
from core.mining.groups import counting
from core.mining.sets.model import Fate
from core.runs.bodies import find_rows
from core.trials.casesets import cases_by_key
from core.trials.pairs import Values, by_case, pairs_of
from core.trials.store import attempts_of
from db.tables.mining import GroupRunRow

_FIXED, _BROKEN = 6, 4


def values_in(ctx: Context, trial: int) -> dict[int, Values]:
    """Both arms' scores, by the key of each case that has them."""
    cases = by_case(pairs_of(attempts_of(ctx, trial)), {})
    return {case.key: case.values for case in cases if case.values}


def lead_over(ctx: Context, trial: int, other: int) -> float:
    """How much more one trial's candidate scored than another's, on the cases that both scored."""
    ours, theirs = values_in(ctx, trial), values_in(ctx, other)
    return round(sum(ours[key][1] - theirs[key][1] for key in ours.keys() & theirs.keys()), 6)


def cases_for(ctx: Context, whole_set: int, cause: int) -> dict[int, float]:
    """The cases on which to leave a remedy out, each with the number of changed cases that it stands for.

    They are its own cause's that changed, and samples of the others that were fixed and that broke.
    """
    changes = {key: after - before for key, (before, after) in values_in(ctx, whole_set).items()}
    cases = cases_by_key(ctx, (key for key, change in changes.items() if change))
    rows = find_rows(ctx, (case.run_id for case in cases.values() if case.run_id))
    members = {one.run_key for one in counting(ctx, GroupRunRow.group_key == cause)}
    own = {key for key, case in cases.items() if case.run_id in rows and rows[case.run_id].key in members}
    others = sorted(cases.keys() - own, key=lambda key: digest([cause, cases[key].question]))
    weights = dict.fromkeys(own, 1.0)
    for sign, most in ((1, _FIXED), (-1, _BROKEN)):
        alike = [key for key in others if sign * changes[key] > 0]
        weights |= {key: len(alike) / len(alike[:most]) for key in alike[:most]}
    return weights


def fate_in(ctx: Context, trial: int, weights: Mapping[int, float]) -> tuple[Fate, str]:
    changes = {key: after - before for key, (before, after) in values_in(ctx, trial).items()}
    fixed, broke = (sum(sign * change > 0 for change in changes.values()) for sign in (1, -1))
    net = round(sum(change * weights.get(key, 1) for key, change in changes.items()), 6)
    why = f"It fixed {fixed:,} and broke {broke:,} of {counted(len(changes), 'case')} in trial {trial}."
    if not changes:
        return "kept", f"Trial {trial} gave no result, so what it adds is unknown."
    return "kept" if net > 0 else "harmful" if net < 0 else "idle", why
