"""The runs on which a judge and people differ."""

from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from core.audits.blindness import note_shown
from core.audits.calibration import disagreements
from core.audits.pairs import ScorePair
from core.audits.trust import Evidence
from core.base.sheets import to_csv
from core.base.text import counted, opening
from core.base.workspace import Access
from core.runs.units import is_joined_id
from core.scoring.scales import Scale
from pages.widgets import links, text
from pages.widgets.session import access, reading

_PAGE_SIZE = 25
_LONGEST_REASON = 300


def show_disagreements(found: Evidence) -> None:
    with reading() as ctx:
        listed = disagreements(ctx, found)
    if listed.hidden:
        hidden = counted(listed.hidden, f"labelled {found.unit}")
        text.note(
            f"This list and its file leave out {hidden} that you may still label blind in an open audit."
        )
    if not listed.pairs:
        about = f"{found.unit.title()}s that the judge and people score differently appear here."
        text.empty("No disagreement to show", about)
        return
    higher = [pair for pair in listed.pairs if pair.judge.value > pair.people.value]
    lower = [pair for pair in listed.pairs if pair.judge.value < pair.people.value]
    sides = {"All": listed.pairs, "Judge higher": higher, "Judge lower": lower}
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
        counts = (
            f"The judge's score is higher on {counted(len(higher), found.unit)} and lower on {len(lower):,}."
        )
        text.note(f"{counts} The widest gaps come first.")
        side = st.pills(
            "Side",
            list(sides),
            default="All",
            required=True,
            key="side",
            bind="query-params",
            label_visibility="collapsed",
        )
    pairs, actor = sides[side], access()
    pages = -(-len(pairs) // _PAGE_SIZE)
    table = st.container()
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        first = (st.pagination(pages, key="page", bind="query-params") - 1) * _PAGE_SIZE if pages > 1 else 0
        st.download_button(
            "Download CSV",
            lambda: _as_csv(actor, pairs, found.unit),
            "disagreements.csv",
            icon=":material/download:",
        )
    shown = pairs[first : first + _PAGE_SIZE]
    note_shown(actor, [pair.run_id for pair in shown])
    with table:
        rows = (_row(pair, found.scale, found.unit) for pair in shown)
        text.table([found.unit.title(), "Judge", "People", "Label"], rows, widths=["38%", "26%", "26%"])


def _row(pair: ScorePair, scale: Scale, unit: str) -> list[object]:
    if pair.run:
        run = links.anchor(
            opening(pair.run.task, 140) or _own_id(pair) or pair.run_id, "trajectories", run=pair.run_id
        )
    else:
        run = text.joined([_own_id(pair) or pair.run_id, " ", text.badge(f"{unit} not stored")])
    audit = max(score.audit_key or 0 for score in pair.people.scores)
    split = scale.binary and not scale.holds(pair.people.value) and len(pair.people.scores) > 1
    return [
        run,
        _said(pair.judge.value, pair.judge.reason or "", scale),
        _said(pair.people.value, _reasons(pair), scale, split=split),
        links.anchor(f"Audit {audit}", "audit", audit=audit) if audit else "Imported",
    ]


def _own_id(pair: ScorePair) -> str | None:
    """The id of the conversation, if the pair is of a whole one."""
    named = pair.run or pair.people.scores[0]
    return named.conversation_id if is_joined_id(pair.run_id) else None


def _said(value: float, reason: str, scale: Scale, *, split: bool = False) -> Markup:
    score = text.badge(scale.show(value), "good" if scale.passes(value) else "bad")
    if split:
        score = text.badge("reviewers disagree", "warn")
    return text.joined([score, opening(reason, _LONGEST_REASON)], " ")


def _reasons(pair: ScorePair) -> str:
    return " / ".join(score.reason for score in pair.people.scores if score.reason)


def _as_csv(actor: Access, pairs: Sequence[ScorePair], unit: str) -> bytes:
    note_shown(actor, [pair.run_id for pair in pairs])
    columns = ["run_id", "judge", "people", "judge_reason", "people_reasons"]
    columns += ["conversation_id"] * (unit == "conversation")
    rows = ([p.run_id, p.judge.value, p.people.value, p.judge.reason, _reasons(p), _own_id(p)] for p in pairs)
    return to_csv(columns, (row[: len(columns)] for row in rows))
