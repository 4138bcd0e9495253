"""One patch on the review card: how far it has come, why it was made, its diff and its tests."""

import re
from dataclasses import replace

import streamlit as st
from markupsafe import Markup

from core.patches import ledger
from core.patches.ledger import Tracked
from core.patches.watching import PatchOutcome, watch
from core.proposals.model import Proposal
from core.proposals.patches import Patch
from pages.widgets import diffs, links, text
from pages.widgets.review import deciding, frame
from pages.widgets.session import reading

_COMMAND = "the next run of vetloop improve"
_CHOICES = (
    replace(
        deciding.APPROVE,
        done="Approved {}. The next run of vetloop improve commits it.",
        help=f"It is committed to a branch of its own by {_COMMAND}. Merging is up to you.",
    ),
    deciding.REJECT,
    deciding.REINSTATE,
    replace(
        deciding.RETIRE, done="Retired {}.", help=f"If it was committed, {_COMMAND} prepares its revert."
    ),
    deciding.RESTORE,
)
_VERDICTS: dict[PatchOutcome, text.Tone] = {"better": "good", "slightly worse": "warn", "worse": "bad"}


def show_patch(proposal: Proposal) -> None:
    with reading() as ctx:
        [tracked] = ledger.track(ctx, [proposal.current])
    frame.show_card(proposal, lambda: _show_content(tracked), choices=_CHOICES)


def _show_content(tracked: Tracked) -> None:
    patch = tracked.patch
    _show_stage(tracked)
    facts = {
        "Why": patch.rationale,
        "Confidence": f"{patch.confidence:.0%}, as stated by the model {patch.model}",
        "Made for": f"{patch.repository}, commit {patch.base[:10]}",
        "Figures it saw": "\n".join(patch.analysis),
    }
    rows = text.joined(Markup("<dt>{}</dt><dd>{}</dd>").format(*fact) for fact in facts.items() if fact[1])
    text.html(
        '<div class="vl-experience"><div class="vl-advice">{}</div><dl>{}</dl></div>', patch.summary, rows
    )
    text.heading("What changes")
    _show_diff(patch.diff)
    _show_tests(patch)


def _show_stage(tracked: Tracked) -> None:
    commit, stage = tracked.commit, tracked.stage
    if stage == "to commit":
        text.answer("Approved, and not committed yet", "Run vetloop improve on the repository.")
    elif stage == "to revert":
        text.answer("Retired, but still in the code", "Run vetloop improve to prepare its revert.", "warn")
    elif commit and stage == "revert prepared":
        detail = f"If you merged the patch, merge {commit.revert_branch} and deploy."
        text.answer("Its revert is prepared", detail, "warn")
    elif commit:
        with reading() as ctx:
            seen = watch(ctx, tracked)
        revert = " Run vetloop improve to prepare its revert." if seen.verdict == "worse" else ""
        text.answer(seen.headline, seen.detail + revert, _VERDICTS.get(seen.verdict, "info"))
        with st.container(horizontal=True, vertical_alignment="center"):
            text.note(f"Committed to {commit.branch} as {commit.commit[:10]}.")
            if seen.verdict != "waiting":
                links.link("Compare in full", "versions", a=tracked.patch.baseline, b=tracked.label)


def _show_tests(patch: Patch) -> None:
    text.heading("Tests")
    if patch.test_fails_without:
        text.note("The tests passed in the sandbox. Its new test fails without the change, as it should.")
    else:
        detail = "The tests passed in the sandbox, but they also pass with its new test and the old code."
        text.answer("Its test does not show that the change is needed", detail, "warn")
    output = f"$ {patch.test_command}\n{patch.test_output}"
    st.code(output, language=None, wrap_lines=True, height=320 if output.count("\n") > 14 else "content")


def _show_diff(diff: str) -> None:
    text.html("{}", text.joined(map(_file, re.split(r"^diff --git ", diff, flags=re.MULTILINE)[1:])))


def _file(part: str) -> Markup:
    header, _, hunks = part.partition("\n@@")
    lines = [line.removesuffix("\r") for line in f"@@{hunks}".removesuffix("\n").split("\n")]
    path = header.rpartition("\n+++ ")[2].strip().replace("b/", "", 1)
    return diffs.diff(path, lines, "new file" * ("\nnew file mode" in header))
