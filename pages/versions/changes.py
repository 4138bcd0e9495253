"""Changes to a policy, as a reader sees them."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from markupsafe import Markup

from core.base.text import CJK, as_text, counted, opening
from core.policies.changes import Changes, Edit, Member, Swap
from core.policies.model import PROMPT, TOOLS
from pages.widgets import links, text
from pages.widgets.review.badges import untested_badge

SWAPS_SHOWN = 30
_WORD = re.compile(rf"[{CJK}]|[^\W{CJK}]+|\s+|.")
# Matching takes quadratic time, so longer passages are marked whole.
_MOST_WORDS = 2000
_CONTEXT_LINES = 2


def show_changes(changes: Changes) -> None:
    rows = [[title(edit), _edit(edit)] for edit in changes.edits]
    rows += [[swap.member.kind.title(), _swap(swap)] for swap in changes.swaps[:SWAPS_SHOWN]]
    text.table(["Part", "Change"], rows, widths=["12rem"])
    if more := changes.swaps[SWAPS_SHOWN:]:
        text.note(f"Not listed: {counted(len(more), 'more revision')}.")


def title(edit: Edit) -> str:
    return {PROMPT: "Prompt", TOOLS: "Allowed tools"}.get(edit.id, edit.name)


def member_link(member: Member) -> Markup:
    link = links.to_proposal(member.title or member.proposal_id, member.proposal_id)
    status = "" if member.status == "approved" else text.badge(f"{member.status}, not served", "warn")
    status += untested_badge() if member.untested else ""
    return Markup('{} <span class="vl-note">revision {}</span> {}').format(link, member.number, status)


def tools_in_words(tools: list[str] | None) -> str:
    return "any tool" if tools is None else ", ".join(tools) or "no tool"


def _swap(swap: Swap) -> Markup:
    if swap.before and swap.after:
        return text.badge(f"replaces revision {swap.before.number}", "info") + member_link(swap.after)
    return (text.badge("added", "good") if swap.after else text.badge("removed", "bad")) + member_link(
        swap.member
    )


def _edit(edit: Edit) -> Markup:
    if edit.id == PROMPT:
        marked = text.joined(_by_lines(edit.before, edit.after))
    elif edit.id == TOOLS and edit.before and edit.after:
        gone, new = set(edit.before) - set(edit.after), set(edit.after) - set(edit.before)
        marked = text.joined(
            [_marked(tool, "") for tool in sorted(gone)] + [_marked("", tool) for tool in sorted(new)], " "
        )
    else:
        words = tools_in_words if edit.id == TOOLS else _value
        marked = Markup("<del>{}</del> → <ins>{}</ins>").format(words(edit.before), words(edit.after))
    return Markup('<div class="vl-text vl-changed">{}</div>').format(marked)


def _value(value: Any) -> str:
    return "not set" if value is None else opening(as_text(value), 2000)


def _by_lines(before: str, after: str) -> Iterator[Markup | str]:
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        lines = old[start:end]
        if kind != "equal":
            yield from _by_words("".join(lines), "".join(new[new_start:new_end]))
        elif (skipped := len(lines) - 2 * _CONTEXT_LINES) > 1:
            gap = Markup('<span class="vl-note">… {} …\n</span>').format(counted(skipped, "unchanged line"))
            yield from (*lines[:_CONTEXT_LINES], gap, *lines[-_CONTEXT_LINES:])
        else:
            yield from lines


def _by_words(before: str, after: str) -> Iterator[Markup | str]:
    old, new = _WORD.findall(before), _WORD.findall(after)
    if max(len(old), len(new)) > _MOST_WORDS:
        yield _marked(before, after)
        return
    for kind, start, end, new_start, new_end in SequenceMatcher(str.isspace, old, new).get_opcodes():
        gone, came = "".join(old[start:end]), "".join(new[new_start:new_end])
        yield gone if kind == "equal" else _marked(gone, came)


def _marked(gone: str, came: str) -> Markup:
    parts = (
        Markup("<del>{}</del>").format(gone) if gone else "",
        Markup("<ins>{}</ins>").format(came) if came else "",
    )
    return text.joined(parts)
