"""The form for the draft's prompt, settings and allowed tools."""

from typing import Any

import orjson
import streamlit as st

from core.base.errors import InvalidError
from core.base.text import as_text, with_typed
from core.base.workspace import Context
from core.policies import draft
from core.policies.draft import Draft, PolicyEdit
from core.policies.model import PolicySettings
from core.runs.search import tool_names
from pages.widgets.editing import Edit
from pages.widgets.refusals import label_fields
from pages.widgets.session import reading

_NUMBERS = {
    "top_k": ("Experiences per call", "top_k: the most that one call for guidance gets."),
    "similarity_threshold": ("Minimum similarity", "similarity_threshold, 0 to 1: how near a task must be."),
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


def edit_policy(current: Draft) -> bool:
    """Show the form, and return whether it holds changes that are not saved."""
    base, edit = current.policy, Edit("draft")
    settings = base.settings.model_dump()
    with reading() as ctx:
        known_tools = sorted({*tool_names(ctx), *(base.tools or ())})
    label_fields({f"settings.{name}": label for name, (label, _) in _NUMBERS.items()})
    hint = "Empty: the agent uses its own prompt."
    prompt = edit.ask(st.text_area, "Prompt", base.prompt, height=220, placeholder=hint)
    numbers = {
        name: edit.ask(
            place.number_input,
            label,
            settings[name],
            step=1 if PolicySettings.model_fields[name].annotation is int else 0.01,
            help=hint,
        )
        for place, (name, (label, hint)) in zip(st.columns(len(_NUMBERS)), _NUMBERS.items(), strict=True)
    }
    left, right = st.columns(2)
    limited = edit.ask(left.checkbox, "Allow only these tools", base.tools is not None)
    tools = edit.ask(
        left.multiselect,
        "Tools",
        list(base.tools or ()),
        options=known_tools,
        accept_new_options=True,
        label_visibility="collapsed",
        placeholder="Choose or type tool names",
    )
    rest = as_text({name: value for name, value in settings.items() if name not in _NUMBERS}, indent=True)
    others = edit.ask(right.text_area, "Other settings, as JSON", rest, height=150, help=_OTHERS_HELP)

    def save(ctx: Context) -> None:
        if tools and not limited and base.tools is None:
            raise InvalidError('Tick "Allow only these tools", or clear the list of tools.')
        typed = dict.fromkeys(settings) | numbers | _parsed(others)
        named = with_typed(tools, known_tools)
        whole = PolicyEdit(prompt=prompt, settings=typed, tools=named if limited else None)
        draft.edit(ctx, PolicyEdit.between(base, base.with_parts(whole.parts())), seen=current.stamp)

    if edit.submitted("Save to the draft", primary=False):
        edit.decide(save, "Saved to the draft.")
    return edit.unsaved


def _parsed(typed: str) -> dict[str, Any]:
    try:
        settings = orjson.loads(typed.strip() or "{}")
    except orjson.JSONDecodeError as error:
        raise InvalidError(f"The other settings are not valid JSON: {error}") from error
    if not isinstance(settings, dict):
        raise InvalidError("The other settings must be one JSON object, in curly brackets.")
    return settings
