"""Every judge on every dimension, in one table."""

from collections.abc import Sequence

from core.audits.calibration import Calibration
from core.base.figures import UNKNOWN, interval, number, percent
from pages.widgets import links, text
from pages.widgets.calibration.verdict import judge_name, trust_badge


def show_all_judges(found: Sequence[Calibration]) -> None:
    header = ["Dimension", "Judge", "Verdict", "Runs", "Kappa", "Same score", "Bias", "Among people"]
    text.table(header, map(_row, found))


def _row(found: Calibration) -> list[object]:
    shown, measured = found.shown, found.shown.agreement
    kappa, exact = measured.kappa, measured.exact
    return [
        links.anchor(shown.dimension, "calibration", judge=shown.judge, dimension=shown.dimension),
        judge_name(shown.judge),
        trust_badge(found.standing.trust),
        f"{measured.n:,}{'' if shown.since else ' of all time'}",
        f"{number(kappa.value)} ({interval(kappa, number)})" if kappa.interval else UNKNOWN,
        f"{percent(exact.value)} ({interval(exact)})" if exact.interval else UNKNOWN,
        number(measured.bias.value),
        number(found.people.alpha),
    ]
