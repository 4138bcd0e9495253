"""Showing text as text.

Streamlit reads labels, captions, alerts and toasts as Markdown, which fetches images and takes `$` for
maths. So words from runs, models and people go through these functions, which escape all but `Markup`.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

import streamlit as st
from markupsafe import Markup

Tone = Literal["good", "bad", "warn", "info", "muted"]

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Addresses, emoji codes and arrows are found after escapes are undone, so an invisible joiner breaks them.
_STILL_SPECIAL = re.compile(r"(?<=[:@<])(?=\S)|(?<=www)(?=\.)|(?<=[->])(?=[->=])", re.IGNORECASE)


def plain(text: str) -> str:
    """The text with its Markdown escaped. For a label, where Streamlit offers nothing but Markdown."""
    return _PUNCTUATION.sub(r"\\\g<0>", _STILL_SPECIAL.sub("\u2060", " ".join(text.split())))


def html(template: str, *values: object) -> None:
    # Streamlit raises on an empty body.
    if body := Markup(template).format(*values).strip():
        st.html(body)


def joined(parts: Iterable[object], separator: str = "") -> Markup:
    return Markup(separator).join(str(part) if not isinstance(part, Markup) else part for part in parts)


def paragraph(text: str) -> None:
    html('<div class="vl-text">{}</div>', text)


def note(text: str) -> None:
    html('<div class="vl-note">{}</div>', text)


def heading(text: str) -> None:
    html('<div class="vl-heading" role="heading" aria-level="3">{}</div>', text)


def answer(headline: str, detail: str = "", tone: Tone = "info") -> None:
    """Show the headline that a page or a section leads with."""
    html('<div class="vl-answer vl-{}" role="status"><b>{}</b>{}</div>', tone, headline, detail)


def empty(headline: str, next_step: str) -> None:
    html('<div class="vl-empty"><b>{}</b><span class="vl-note">{}</span></div>', headline, next_step)


def badge(text: str, tone: Tone = "muted") -> Markup:
    return Markup('<span class="vl-badge vl-{}">{}</span>').format(tone, text)


@dataclass(frozen=True)
class Figure:
    label: str
    value: str
    detail: str = ""
    tone: Tone | None = None


def figures(shown: Iterable[Figure]) -> None:
    tile = Markup('<div class="vl-figure {}"><small>{}</small><b>{}</b><small>{}</small></div>')
    tiles = (
        tile.format(f"vl-{one.tone}" if one.tone else "", one.label, one.value, one.detail) for one in shown
    )
    html('<div class="vl-figures">{}</div>', joined(tiles))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, widths: Sequence[str] = ()) -> None:
    """Show a short table, whose cells may hold links and badges."""
    sized = zip_longest(widths, header, fillvalue="auto")
    head = joined(Markup('<th style="width: {}">{}</th>').format(*column) for column in sized)
    body = joined(
        Markup("<tr>{}</tr>").format(joined(Markup("<td>{}</td>").format(cell) for cell in row))
        for row in rows
    )
    html('<div class="vl-table"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>', head, body)
