"""How an approved experience or skill has fared with live runs."""

from core.base.figures import number, percent
from core.base.text import counted
from core.base.workspace import Context
from core.guidance.log import usage
from core.monitoring.effects.confidence import Assessment
from core.monitoring.effects.live import EffectKind
from core.monitoring.effects.measuring import assess_now
from core.monitoring.effects.wording import (
    CONCERNS,
    HEADLINES,
    assumption_behind,
    effect_in_words,
    outlook,
    rate_in_words,
)
from core.policies import versions
from core.proposals.model import Proposal
from pages.widgets import links, text

TONES: dict[EffectKind, text.Tone] = {
    "helps": "good",
    "harms": "bad",
    "unclear": "info",
    "unmeasured": "muted",
}


def show_effect(ctx: Context, proposal: Proposal) -> None:
    found = assess_now(ctx, proposal)
    if found is None:
        return
    revision, effect = found.revision, found.effect
    text.heading("Live effect" + (f" of revision {revision.number}" if revision != proposal.current else ""))
    standing = revision.status != "retired"
    if found.concern in ("expired", "unused") and standing:
        text.answer(
            "Consider retiring it", f"{CONCERNS[found.concern]} A new release ranks it lower.", "warn"
        )
    detail = [f"It changes the pass rate by {effect_in_words(effect)}."] if effect.interval else []
    detail += [f"That is in its latest {effect.unit}s. Earlier ones did not show it."] * effect.recent
    detail += filter(None, [assumption_behind([effect])])
    if standing:
        detail.append(
            "Retire it to stop it at once." if effect.verdict == "harms" else _next_step(ctx, found)
        )
    text.answer(HEADLINES[effect.verdict], text.joined(detail, " "), TONES[effect.verdict])
    sides = {"Passed with it": effect.given, "Passed without it": effect.withheld}
    if effect.verdict == "unmeasured":
        sides = {"Passed with it": effect.overall}
    rates = [
        text.Figure(name, percent(side.rate), rate_in_words(side, effect.unit))
        for name, side in sides.items()
        if side.runs
    ]
    confidence = text.Figure("Confidence", number(found.confidence), f"Started at {number(found.start)}")
    text.figures([*rates, confidence])
    used = usage(ctx, [revision.key])
    text.note(
        f"Given in {used.given:,} of the latest {counted(used.calls, 'guidance call')}. " * bool(used.calls)
        + f"Scored by {effect.scored_by}. " * bool(rates)
        + f"The next release multiplies its similarity by {number(found.weight)} in ranking." * standing
    )


def _next_step(ctx: Context, found: Assessment) -> str:
    if found.effect.verdict == "helps":
        return ""
    if found.revision.content.get("mandatory"):
        return "Mandatory advice is never withheld, so there is no control group to compare with."
    live = versions.live(ctx)
    if live and live.policy.settings.withheld_share:
        return outlook(found.effect)
    draft = links.anchor("set a share to withhold in the draft", "versions", view="Draft")
    return text.joined([f"To compare {found.effect.unit}s with and without it, ", draft, "."])
