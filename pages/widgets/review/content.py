"""What the cards of experiences and skills share: the scope, what an edit changes, and its matches."""

from collections.abc import Mapping

import streamlit as st
from markupsafe import Markup

from core.base.figures import moment, number
from core.base.text import counted
from core.guidance.preview import preview
from core.proposals.experiences import Scoped
from core.proposals.model import Revision
from pages.widgets import text
from pages.widgets.review import labels
from pages.widgets.review.evidence import run_link
from pages.widgets.session import access

_MATCHES_SHOWN = 8
_EXAMPLES_SHOWN = 2


def scope_in_words(content: Scoped) -> dict[str, object]:
    facts = {
        "trigger_condition": content.trigger_condition,
        "keywords": content.keywords and f"The task must mention one of: {labels.in_words(content.keywords)}",
        "examples": _examples(content.examples),
        "scope": labels.scope_badges(content),
        "limits": content.limits,
        "expires": content.expires,
    }
    return {labels.FIELDS.get(name, "Scope"): value for name, value in facts.items()}


def details(facts: Mapping[str, object]) -> Markup:
    rows = (Markup("<dt>{}</dt><dd>{}</dd>").format(label, value) for label, value in facts.items() if value)
    return Markup("<dl>{}</dl>").format(text.joined(rows))


def _examples(examples: tuple[str, ...]) -> Markup:
    shown = [Markup("<q>{}</q>").format(example) for example in examples]
    if rest := shown[_EXAMPLES_SHOWN:]:
        more = Markup("<details><summary>{} more</summary>{}</details>").format(len(rest), text.joined(rest))
        shown[_EXAMPLES_SHOWN:] = [more]
    return text.joined(shown)


def show_changes(before: Revision, after: Revision, fields: Mapping[str, str] = labels.FIELDS) -> None:
    text.heading(f"What changes from revision {before.number}")
    changed = [name for name in fields if before.content.get(name) != after.content.get(name)]
    if not changed:
        text.note("Only its evidence changes.")
        return
    if before.content["tenant"] and before.content["tenant"] != after.content["tenant"]:
        text.answer("Other tenants will see it", f"It was only for {before.content['tenant']}.", "warn")
    text.table(
        ["", "Before", "After"],
        (
            [
                fields[name],
                *(labels.in_words(side.content.get(name)) or "(empty)" for side in (before, after)),
            ]
            for name in changed
        ),
        widths=["20%", "40%", "40%"],
    )


def _kept_for(later_turns: int) -> str:
    return f"(kept for {counted(later_turns, 'later turn')})" if later_turns else ""


def show_preview(revision: Revision) -> None:
    text.heading("Recent runs that it would match")
    with st.spinner("Comparing with recent runs"):
        found = preview(access(), revision)
    if found.warning:
        text.answer("The matches are unknown", found.warning, "warn")
    elif not found.compared:
        text.note("No recent run is in its scope.")
    else:
        text.note(
            f"It matches {len(found.matches)} of the latest {counted(found.compared, 'run')} in its scope."
        )
    if found.matches:
        text.table(
            ["Run", "Similarity", "When (UTC)"],
            (
                [
                    text.joined([run_link(match.task, match.run_id), _kept_for(match.later_turns)], " "),
                    "Always" if match.similarity is None else number(match.similarity),
                    moment(match.started_at),
                ]
                for match in found.matches[:_MATCHES_SHOWN]
            ),
            widths=["auto", "7rem", "9rem"],
        )
