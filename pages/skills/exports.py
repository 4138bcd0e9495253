"""Downloads: approved skills as folders, and verified runs as training data."""

from collections.abc import Callable

import streamlit as st

from core.base.text import counted
from core.base.workspace import Context
from core.exports.folders import skills_as_zip
from core.exports.training import Wanted, fine_tuning_lines, preference_lines
from core.proposals.skill_library import approved_skills
from pages.widgets import text
from pages.widgets.session import access, project_unit, reading


def show_exports() -> None:
    typed = st.text_input("Tenant", key="tenant", bind="query-params", placeholder="All tenants", width=280)
    wanted, unit = Wanted(typed.strip() or None), project_unit()
    with reading() as ctx:
        approved = len(approved_skills(ctx, wanted.tenant))
    skills, chats, pairs = st.columns(3, border=True)
    with skills:
        text.heading("Agent Skills")
        text.note(f"{counted(approved, 'approved skill')}, each as a folder with a SKILL.md.")
        _download(
            "Download the skills",
            "skills.zip",
            lambda ctx: skills_as_zip(ctx, wanted.tenant),
            empty=not approved,
        )
    with chats:
        text.heading("Fine-tuning")
        text.note(f"Each verified {unit} as a chat with its tool calls, in OpenAI's chat format.")
        _download(
            "Download the chats", "fine-tuning.jsonl", lambda ctx: b"".join(fine_tuning_lines(ctx, wanted))
        )
    with pairs:
        text.heading("Preferences")
        text.note(
            f"The first turn at which a verified and a failed {unit} of the same task differ, "
            "in OpenAI's format."
        )
        _download(
            "Download the pairs", "preferences.jsonl", lambda ctx: b"".join(preference_lines(ctx, wanted))
        )
    text.note(
        f"Training data comes from the latest {wanted.latest:,} {unit}s. A {unit} is verified if it passed "
        f"by the environment, a trusted judge or a person. A file is empty if no {unit} qualifies."
    )


def _download(label: str, name: str, make: Callable[[Context], bytes], *, empty: bool = False) -> None:
    reader = access()  # The file is made on the click, outside this session's thread.

    def made() -> bytes:
        with reader.read() as ctx:
            return make(ctx)

    st.download_button(label, made, name, icon=":material/download:", on_click="ignore", disabled=empty)
