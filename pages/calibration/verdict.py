"""The verdict on a judge, its figures, and what they rest on."""

from collections.abc import Callable

from markupsafe import Markup

from core.audits.calibration import JUDGE_SCORES_COUNTED, AmongPeople, Calibration
from core.audits.ledger import MOST_LABELS
from core.audits.trust import Evidence, TrustStatus
from core.base.figures import UNKNOWN, interval, number, percent
from core.base.text import counted
from core.scoring.scales import Dimension, Scale
from core.stats.intervals import Estimate
from pages.widgets import links, text
from pages.widgets.text import Figure
from pages.widgets.trust import TRUST_TONES, TRUST_WORDS

_LOW_ALPHA, _ENOUGH_FOR_ALPHA = 0.4, 10


def judge_name(judge: str) -> str:
    return judge or "The unnamed judge"


def show_verdict(standing: TrustStatus) -> None:
    found = standing.evidence
    headline = f"{judge_name(found.judge)} is {TRUST_WORDS[standing.trust]} on {found.dimension}"
    if standing.trust == "trusted":
        effect = "Its scores are used in figures and in automatic decisions."
    else:
        effect = "Its scores are not used in trends or decisions unless you choose them."
    parts = [standing.reason, effect, standing.next_step]
    if standing.labels_needed:
        parts.append(links.anchor("Draw an audit", "audit"))
    text.answer(headline, text.joined(filter(None, parts), " "), TRUST_TONES[standing.trust])


def show_figures(found: Calibration) -> None:
    measured, scale, unit = found.shown.agreement, found.shown.scale, found.shown.unit
    same = "Gives the same score" if scale.whole else "Gives about the same score"
    positive, negative = measured.true_positive_rate, measured.true_negative_rate
    text.figures(
        [
            _figure("Agreement (kappa)", measured.kappa, number, unit, "every score is the same"),
            _figure(same, measured.exact, percent, unit),
            _figure(f"Passes good {unit}s (TPR)", positive, percent, unit, f"people passed no {unit}"),
            _figure(f"Fails bad {unit}s (TNR)", negative, percent, unit, f"people failed no {unit}"),
            _bias(measured.bias, scale),
            alpha_figure(found.people),
        ]
    )
    text.note("The range under each figure is its 95% confidence interval.")
    alpha = found.people.alpha
    if alpha is not None and alpha < _LOW_ALPHA and found.people.runs >= _ENOUGH_FOR_ALPHA:
        text.note("People disagree with each other too. Clarify the rubric before you work on the judge.")


def _figure(
    label: str, found: Estimate, show: Callable[[float | None], str], unit: str, lacking: str = ""
) -> Figure:
    if found.value is None:
        return Figure(label, UNKNOWN, lacking, "muted")
    return Figure(label, show(found.value), f"{interval(found, show)}, {counted(found.n, unit)}")


def _bias(bias: Estimate, scale: Scale) -> Figure:
    def signed(value: float | None) -> str:
        return f"{(value or 0) * 100:+z.1f}" if scale.binary else f"{value or 0:+z.2f}"

    low, high = bias.interval or (0, 0)
    above, below = ("generous", "harsh")[:: scale.sign]
    leaning = above if low > 0 else below if high < 0 else "no clear bias"
    value = signed(bias.value) + (" points" if scale.binary else "")
    return Figure("Judge's bias", value, f"{interval(bias, signed)}, {leaning}")


def alpha_figure(people: AmongPeople) -> Figure:
    label = "Among people (alpha)"
    if people.alpha is None:
        why = "every score is the same" if people.runs else f"no {people.unit} has two reviewers"
        return Figure(label, UNKNOWN, why, "muted")
    basis = f"{people.scores:,} scores of {counted(people.runs, people.unit)}"
    return Figure(label, number(people.alpha), basis)


def show_basis(found: Evidence, dimension: Dimension, *, unlabelled: int) -> None:
    rows: list[list[object]] = []
    if found.audited:
        rows.append(
            [
                f"{found.audited:,}",
                f"{found.unit}s labelled blind in audits, weighted by their chance of being drawn",
            ]
        )
    if found.imported:
        mark = text.badge("unknown sampling", "warn")
        rows.append([f"{found.imported:,}", text.joined([f"{found.unit}s with imported labels ", mark])])
    rows += [
        [f"{left.count:,}", f"left out: people's scores {left.why.worded(found.unit)}"]
        for left in found.left_out
    ]
    if unlabelled:
        why = f"left out: judged {found.unit}s with no label, among the latest {JUDGE_SCORES_COUNTED:,}"
        rows.append([f"{unlabelled:,}", why])
    text.heading("Which labels are used")
    if rows:
        text.table(["Count", "What"], rows, widths=["4.5rem"])
    period = f" given since {found.since:%Y-%m-%d}" if found.since else ""
    text.note(
        text.joined(
            [f"This uses the labels{period}, up to the latest {MOST_LABELS:,}. ", describe_scale(dimension)]
        )
    )


def describe_scale(dimension: Dimension) -> Markup:
    scale = dimension.scale
    words = f"The scale is {scale}" + ("" if scale.binary else f", where {scale.pass_rule} passes")
    words += ", guessed from its values. " if dimension.inferred else ". "
    return text.joined([words, links.anchor("Edit it", "rubrics", view="Scales", dimension=dimension.name)])
