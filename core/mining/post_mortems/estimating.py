"""What reading the unread failures would cost, and how many of them today's budget allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from core.base.figures import dollars
from core.base.text import counted
from core.base.workspace import Context
from core.llm.budget import spent_today
from core.llm.estimates import estimate_call
from core.llm.models import Models, likely_tokens
from core.mining.post_mortems.briefing import briefing
from core.mining.post_mortems.reading import QUESTION, unread
from core.mining.questions import STAGE
from core.mining.selection import Selected, select_runs
from core.mining.settings import Mining
from core.runs.bodies import load_runs
from core.runs.units import unit_name
from db.tables.runs import RunRow

_MEASURED = 10
_LIKELY_ANSWER = 500
# Naming the causes and drafting their remedies come after the reading, and must still be affordable.
_SHARE_FOR_READING = 0.8


@dataclass(frozen=True)
class PassEstimate:
    """`tokens` and `usd` are for the `affordable` ones. `usd` is None if the model has no known price."""

    unread: int
    affordable: int
    tokens: int
    usd: float | None
    unit: str = "run"

    def __str__(self) -> str:
        if not self.unread:
            return "Every failure has been read."
        failures = counted(self.unread, f"failed {self.unit}")
        if not self.affordable:
            return f"Today's budget is too small to read any of {failures}."
        price = f" ({dollars(self.usd)})" if self.usd is not None else ""
        cost = f"about {self.tokens:,} tokens{price}"
        if self.affordable < self.unread:
            return f"Today's budget allows a random sample of {self.affordable:,} of {failures}, for {cost}."
        return f"Reading {failures} takes {cost}."


def estimate_pass(ctx: Context, settings: Mining | None = None) -> PassEstimate | None:
    """The estimate for the next pass, or None if no model is set."""
    settings = settings or Mining.load(ctx)
    if not Models.load(ctx).ready:
        return None
    selected = select_runs(ctx, settings)
    return estimate_reading(ctx, settings, selected, unread(ctx, selected.failed))


def estimate_reading(
    ctx: Context, settings: Mining, selected: Selected, waiting: Sequence[RunRow]
) -> PassEstimate:
    model, unit = Models.load(ctx).choose(settings.tier), unit_name(ctx)
    if not (waiting and model):
        return PassEstimate(len(waiting), 0, 0, None, unit)
    sample, successes = waiting[:_MEASURED], selected.passed[:_MEASURED]
    runs = load_runs(ctx, [row.key for row in (*sample, *successes)])
    beside = [
        runs[successes[place % len(successes)].key] if successes else None for place in range(_MEASURED)
    ]
    read = likely_tokens(QUESTION) + fmean(
        likely_tokens(briefing(ctx, runs[row.key], success, settings.record_tokens).text)
        for row, success in zip(sample, beside, strict=False)
    )
    call, spent = estimate_call(ctx, model, STAGE, read, _LIKELY_ANSWER), spent_today(ctx)
    allowed = min(spent.calls_left, spent.usd_left / call.usd if call.usd else spent.calls_left)
    count = min(len(waiting), int(_SHARE_FOR_READING * allowed))
    tokens = int(round(count * (read + _LIKELY_ANSWER), -2))
    return PassEstimate(len(waiting), count, tokens, count * call.usd if call.price_source else None, unit)
