"""What the live version serves, by how it has fared, with what should be retired first."""

import streamlit as st
from markupsafe import Markup

from core.base.figures import moment, number, percent
from core.base.text import digest
from core.monitoring.effects.confidence import Assessment
from core.monitoring.effects.live import Rate
from core.monitoring.effects.measuring import assessments, count_by_concern, measure_all
from core.monitoring.effects.wording import (
    assumption_behind,
    concern_in_words,
    effect_in_words,
    outlook,
    rate_in_words,
)
from core.policies import versions
from core.proposals import lineage
from core.proposals.store import get_proposal
from pages.widgets import links, text
from pages.widgets.review.deciding import RETIRE, ask_reason, show_choices
from pages.widgets.review.effect import TONES
from pages.widgets.review.evidence import proposal_link
from pages.widgets.session import access, locked, project_unit, reading

_PAGE_SIZE = 20


def show_effects() -> None:
    with reading() as ctx:
        counts, live = count_by_concern(ctx), versions.live(ctx)
    if not (live and counts):
        text.empty("The agent is served no experience", "Effects are measured once one has been released.")
        links.link("Open the draft", "versions", view="Draft")
        return
    share, unit = live.policy.settings.withheld_share, project_unit()
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Measure now", icon=":material/refresh:", disabled=locked()):
            with st.spinner("Measuring"):
                measure_all(access())
            st.rerun()
        if share:
            text.note(
                f"{live.label} withholds each from a random {share * 100:g}% of the {unit}s that retrieve it."
            )
        else:
            text.note(
                f"To measure an effect, some {unit}s must be a control group that does not get the advice. "
                f"{live.label} withholds it from none."
            )
            links.link("Set a share to withhold", "versions", view="Draft")
    listing, pages = st.container(), -(-sum(counts.values()) // _PAGE_SIZE)
    page = st.pagination(pages, key="_effects page") if pages > 1 else 1
    with reading() as ctx:
        shown = assessments(ctx, limit=_PAGE_SIZE, offset=(page - 1) * _PAGE_SIZE)
    with listing:
        if assumption := assumption_behind(one.effect for one in shown):
            text.answer("Read this with care", assumption, "warn")
        if offered := [one for one in shown if one.concern]:
            _offer_retiring(offered)
        _show_table(shown)


def _offer_retiring(offered: list[Assessment]) -> None:
    text.heading("Offered for retiring")
    ticks = {f"_retire {one.revision.key}": one.revision for one in offered}
    key = f"_retiring {digest(list(ticks))}"
    with reading() as ctx:
        built = {one.revision.id: lineage.dependents(ctx, one.revision.id) for one in offered}
        # An edit may be waiting, and a decision names the revision that stands for the whole.
        targets = {tick: get_proposal(ctx, one.id).current.target for tick, one in ticks.items()}
    with st.form(key, enter_to_submit=False):
        for (tick, revision), found in zip(ticks.items(), offered, strict=True):
            why = [concern_in_words(found.concern, found.effect.unit) if found.concern else ""]
            if on_it := built[revision.id]:
                why += ["Retiring it sends for recheck:", text.joined(map(proposal_link, on_it), ", ")]
            with st.container(horizontal=True, wrap=False):
                st.checkbox(text.plain(revision.title), key=tick, label_visibility="collapsed")
                text.html(
                    '<div class="vl-listed">{}<div class="vl-note">{}</div></div>',
                    proposal_link(revision),
                    text.joined(why, " "),
                )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            ask_reason(key, "Kept in the history. Nothing is deleted.")
            show_choices(
                key, ["approved"], lambda: [targets[one] for one in ticks if st.session_state[one]], [RETIRE]
            )


def _show_table(shown: list[Assessment]) -> None:
    text.table(
        ["Served", "Passed with it", "Passed without it", "Effect", "Confidence"],
        map(_row, shown),
        widths=["auto", "16%", "16%", "23%", "7rem"],
    )
    oldest = min((one.measured_at for one in shown if one.measured_at), default=None)
    scored_by = next((one.effect.scored_by for one in shown if one.effect.scored_by), None)
    text.note(
        (f"Measured at {moment(oldest)} UTC or later. " if oldest else "Not measured yet. ")
        + (f"Scored by {scored_by}. " if scored_by else "")
        + "Each effect's interval is sequential, so checking it often does not cause false alarms. "
        "Confidence runs from 0 to 1. It starts from the evidence, moves once an effect is clear, "
        "and affects the ranking from the next release on."
    )


def _row(found: Assessment) -> list[object]:
    effect, revision = found.effect, found.revision
    detail = [effect_in_words(effect) + "."] if effect.interval else []
    detail += [outlook(effect)] if effect.verdict == "unclear" else []
    return [
        proposal_link(revision),
        _rate(effect.overall if effect.verdict == "unmeasured" else effect.given, effect.unit),
        _rate(effect.withheld, effect.unit),
        _over(text.badge(effect.verdict.capitalize(), TONES[effect.verdict]), " ".join(detail)),
        _over(number(found.confidence), "Weight halved" if found.concern else ""),
    ]


def _rate(rate: Rate, unit: str) -> Markup:
    return (
        _over(percent(rate.rate), rate_in_words(rate, unit)) if rate.runs else _over("", f"No scored {unit}s")
    )


def _over(main: str, detail: str) -> Markup:
    return Markup('{}<div class="vl-note">{}</div>').format(main, detail)
