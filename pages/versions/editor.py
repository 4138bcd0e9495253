"""The form for the draft's prompt, settings and allowed tools."""

from typing import Any

import orjson
import streamlit as st

from core.base.errors import InvalidError
from core.base.text import as_text, digest
from core.base.workspace import Context
from core.policies import draft
from core.policies.draft import PolicyEdit
from core.policies.model import Policy
from core.runs.search import tool_names
from pages.widgets.session import decide, locked, reading

_SAVE, _BASE = "save draft", "draft base"
_NUMBERS = {
    "top_k": ("Experiences a call", "top_k: the most that one call for guidance gets."),
    "similarity_threshold": ("Least similarity", "similarity_threshold, 0 to 1: how near a task must be."),
    "size_budget": ("Size budget", "size_budget: the most characters of advice in one call."),
    "past_cases": ("Past cases", "past_cases: how many similar runs seed the plan."),
    "withheld_share": (
        "Share withheld",
        "withheld_share, 0 to 0.5: the share of runs that go without an experience, to show its effect.",
    ),
    "exploration": ("Exploration", "exploration, 0 to 1: the share of runs that try something else."),
}
_OTHERS_HELP = (
    'For example `{"tool_weights": {"search": 0.5}, "plan_templates": {"refund": ["look up", "decide"]}}`. '
    "Keys of your own are passed on to the agent."
)


def edit_policy(current: Policy, seen: str) -> None:
    # A save is read against the policy that filled the form, so that a refusal keeps what was typed.
    base: Policy = st.session_state.get(_BASE, current) if st.session_state.get(_SAVE) else current
    st.session_state[_BASE] = base
    key, settings = digest(base.model_dump()), base.settings.model_dump()
    with reading() as ctx:
        known_tools = sorted({*tool_names(ctx), *(base.tools or ())})
    with st.form("policy"):
        prompt = st.text_area(
            "Prompt",
            base.prompt,
            220,
            key=f"prompt {key}",
            placeholder="Empty: the agent uses its own prompt.",
        )
        numbers = {
            name: place.number_input(label, value=settings[name], help=hint, key=f"{name} {key}")
            for place, (name, (label, hint)) in zip(st.columns(len(_NUMBERS)), _NUMBERS.items(), strict=True)
        }
        left, right = st.columns(2)
        limited = left.checkbox("Allow only these tools", base.tools is not None, key=f"limited {key}")
        tools = left.multiselect(
            "Tools",
            known_tools,
            base.tools,
            key=f"tools {key}",
            accept_new_options=True,
            label_visibility="collapsed",
            placeholder="Choose or type tool names",
        )
        rest = as_text({name: value for name, value in settings.items() if name not in _NUMBERS}, indent=True)
        others = right.text_area("Other settings, as JSON", rest, 150, key=f"others {key}", help=_OTHERS_HELP)

        def save(ctx: Context) -> None:
            if tools and not limited and base.tools is None:
                raise InvalidError('Tick "Allow only these tools", or clear the list of tools.')
            typed = dict.fromkeys(settings) | numbers | _parsed(others)
            whole = PolicyEdit(prompt=prompt, settings=typed, tools=tools if limited else None)
            draft.edit(ctx, PolicyEdit.between(base, base.with_parts(whole.parts())), seen=seen)

        if st.form_submit_button("Save to the draft", key=_SAVE, disabled=locked()):
            decide(save, "Saved to the draft.")


def _parsed(typed: str) -> dict[str, Any]:
    try:
        settings = orjson.loads(typed.strip() or "{}")
    except orjson.JSONDecodeError as error:
        raise InvalidError(f"The other settings are not valid JSON: {error}") from error
    if not isinstance(settings, dict):
        raise InvalidError("The other settings must be one JSON object, in curly brackets.")
    return settings
