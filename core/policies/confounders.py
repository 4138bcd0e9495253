"""What else differs between two versions' runs, and could be the real cause of a difference in scores."""

from collections import Counter
from collections.abc import Sequence

from core.base.figures import percent
from core.stats.task_mix import MixChange, mix_change

Names = Sequence[str | None]

# However few the runs, models that differ this much are not an accident of sampling.
_PLAINLY_OTHER = 0.5


def confounders(
    labels: tuple[str, str], models: tuple[Names, Names], types: tuple[Names, Names], unit: str = "run"
) -> list[str]:
    warnings = []
    model = _change(*([*filter(None, side)] for side in models))
    if model and (model.flagged or (model.distance or 0) >= _PLAINLY_OTHER):
        warnings.append(f"The model differs as well: {_most_grown(model, labels, unit)}")
    mix = _change(*([name or "no task type" for name in side] for side in types))
    if mix and mix.flagged:
        warnings.append(f"The mix of tasks differs as well: {_most_grown(mix, labels, unit)}")
    return warnings


def _change(a: list[str], b: list[str]) -> MixChange | None:
    return mix_change(a, b) if len(Counter(a) | Counter(b)) > 1 else None


def _most_grown(change: MixChange, labels: tuple[str, str], unit: str) -> str:
    grown = change.shares[0]
    return (
        f"{grown.task_type} has {percent(grown.recent)} of the {unit}s of {labels[1]}, "
        f"and {percent(grown.labelled)} of those of {labels[0]}."
    )
