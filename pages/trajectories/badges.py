"""The small labels that a run carries in every view."""

from markupsafe import Markup

from core.base.text import opening
from core.runs.signals import NO_TROUBLE, SIGNALS
from core.scoring.feedback import FEEDBACK, Feedback
from core.trajectories.run_list import Listed, Yardstick
from pages.widgets.text import Tone, badge, joined

VERDICTS = {"passed": "Passed", "failed": "Failed", "hidden": "In your audit", "unscored": "No outcome"}
_TONES: dict[str, Tone] = {"passed": "good", "failed": "bad", "hidden": "info", "unscored": "muted"}


def outcome_text(listed: Listed, yardstick: Yardstick) -> str:
    words = VERDICTS[listed.verdict]
    scale = yardstick.dimension.scale
    if listed.value is None or (scale.binary and listed.value in (0, 1)):
        return words
    return f"{words} · {scale.show(listed.value)}"


def outcome_badge(listed: Listed, yardstick: Yardstick) -> Markup:
    return badge(outcome_text(listed, yardstick), _TONES[listed.verdict])


def outcome_source(yardstick: Yardstick) -> str:
    name, scale = yardstick.dimension.name, yardstick.dimension.scale
    if yardstick.series is None:
        return f"No outcomes yet: “{name}” has no scores from the environment, people or a trusted judge."
    mark = "" if scale.binary else f"; {scale.pass_rule} passes"
    return f"The outcome is “{name}”, scored by {yardstick.series}{mark}."


def feedback_badge(kind: Feedback) -> Markup:
    return badge(FEEDBACK[kind], "good" if kind == "good" else "warn")


def labels(listed: Listed) -> Markup:
    """What customers gave the run, and its signals."""
    return joined([*map(feedback_badge, listed.feedback), *map(signal_badge, listed.signals)])


def signal_tone(name: str) -> Tone:
    return "bad" if name.startswith(("error", "crash")) else "muted" if name in NO_TROUBLE else "warn"


def signal_badge(name: str, times: int = 1) -> Markup:
    return badge(SIGNALS[name] + (f" ×{times:,}" if times > 1 else ""), signal_tone(name))


def short(label: str | None, length: int = 28) -> str:
    """The label, cut to `length`. Long ids and model names differ at either end, so the middle goes."""
    if not label or len(label) <= length:
        return label or ""
    return opening(label, length - 8) + label[-8:]
