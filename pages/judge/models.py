"""The endpoint, its models and their prices, and how the judge reads and writes."""

from collections.abc import Callable
from typing import get_args

import streamlit as st
from markupsafe import Markup

from core.base.errors import InvalidError
from core.judging.judges import JudgeSettings
from core.llm.checking import check_model
from core.llm.learnt import forget_learnt
from core.llm.models import DEFAULT_TIMEOUT_S, THINKING_TIMEOUT_S, Effort, Model, Models, price_fields
from core.llm.profiles import profiles
from pages.widgets import text
from pages.widgets.editing import Edit
from pages.widgets.refusals import label_fields
from pages.widgets.session import access, decide, locked, project_unit, reading

_NEW_VERSION = "makes a new judge version, which has to earn trust again."
_DEFAULT_EFFORT = "the model's own"
_TIMEOUT = f"Left at {DEFAULT_TIMEOUT_S}, a model that is known to think gets {THINKING_TIMEOUT_S} seconds."
_SIDES = ("input", "output")
_LINE_BREAK = Markup("<br>")


def show_models() -> None:
    with reading() as ctx:
        models, settings = Models.load(ctx), JudgeSettings.load(ctx)
        has_key = ctx.workspace.settings.model_api_key is not None
    key = (
        "The key comes from VETLOOP_MODEL_API_KEY, and is never stored or shown."
        if has_key
        else "No key is set. If the endpoint needs one, start Vetloop with it in VETLOOP_MODEL_API_KEY."
    )
    if models.ready:
        text.answer(f"Model calls go to {models.base_url}", key)
    else:
        text.answer("No model is set up, so nothing is sent to one", key, "muted")
    _edit_models(models)
    if models.ready:
        _show_profiles(models)
    st.divider()
    _edit_judge(settings)


def _edit_models(models: Models) -> None:
    edit = Edit("models")
    address, wait, parallel = st.columns([4, 1, 1])
    example = "Such as https://api.openai.com/v1, or http://localhost:11434/v1 for Ollama"
    changes: dict[str, object] = {
        "base_url": edit.ask(address.text_input, "Endpoint", models.base_url, placeholder=example),
        "timeout_s": edit.ask(
            wait.number_input,
            "Timeout (s)",
            float(models.timeout_s),
            min_value=0.1,
            max_value=1800.0,
            step=10.0,
            format="%g",
            help=_TIMEOUT,
        ),
        "parallel_calls": edit.ask(
            parallel.number_input, "Calls at once", models.parallel_calls, min_value=1, max_value=32
        ),
    }
    left, right = st.columns(2, border=True)
    with left:
        cheap = _edit_model(edit, "Cheap model", f"Reads every {project_unit()}.", models.cheap)
    with right:
        role = f"Optional. Sees only doubtful {project_unit()}s, and writes drafts."
        strong = _edit_model(edit, "Strong model", role, models.strong)
    changes["enforces_schema"] = edit.ask(
        st.checkbox,
        "The endpoint enforces a JSON schema",
        models.enforces_schema,
        help="If this is off, requests use JSON mode. So do those to an endpoint that refuses a schema.",
    )
    text.note(f"Another model or reasoning effort {_NEW_VERSION}")
    label_fields({"base_url": "Endpoint"})
    if edit.submitted("Save the models", "admin"):
        edit.decide(lambda ctx: Models.change(ctx, cheap=cheap(), strong=strong(), **changes), "Saved.")


def _edit_model(
    edit: Edit, title: str, role: str, model: Model | None
) -> Callable[[], dict[str, object] | None]:
    """Show a model's fields. The result reads them when they are saved, and may refuse them."""
    name = edit.ask(
        st.text_input, title, model.name if model else "", placeholder=role, help=role, max_chars=200
    )
    prices = [
        edit.ask(
            column.number_input,
            f"Dollars for a million {side} tokens",
            float(getattr(model, f"{side}_price")) if model and (model.priced or model.free) else None,
            name=f"{title} {side}",
            min_value=0.0,
            value=None,
            step=0.05,
            format="%g",
            placeholder="List price",
        )
        for column, side in zip(st.columns(2), _SIDES, strict=True)
    ]
    left, right = st.columns(2, vertical_alignment="bottom")
    effort = edit.ask(
        left.selectbox,
        "Reasoning effort",
        (model and model.reasoning_effort) or _DEFAULT_EFFORT,
        name=f"{title} effort",
        options=[_DEFAULT_EFFORT, *get_args(Effort)],
        help="Less effort costs less. Not every model takes every level.",
    )
    reasons = edit.ask(
        right.checkbox,
        "It is a reasoning model",
        bool(model and model.reasons),
        name=f"{title} reasons",
        help="It then gets no temperature, and 4,000 more tokens to think in. Vetloop can also detect this.",
    )
    fields = {
        "name": name,
        "reasons": reasons,
        "reasoning_effort": None if effort == _DEFAULT_EFFORT else effort,
    }

    def read() -> dict[str, object] | None:
        if name.strip():
            return fields | price_fields(*prices)
        # Emptying a saved model's name removes it, with its settings.
        if model is None and (prices != [None, None] or reasons or effort != _DEFAULT_EFFORT):
            raise InvalidError(f"{title}: give its name too, or its prices and settings cannot be saved.")
        return None

    return read


def _show_profiles(models: Models) -> None:
    text.heading("What is known of the saved models")
    buttons = st.container(horizontal=True, vertical_alignment="center")
    if buttons.button("Test the saved models", disabled=locked()):
        _test(models)
    # Read after the test, which may have taught something.
    with reading() as ctx:
        found = profiles(ctx)
    rows = [
        [one.model.label, str(one.price), text.joined(one.learnt, _LINE_BREAK) or "Nothing unusual so far."]
        for one in found.values()
    ]
    text.table(["Model", "Price", "Learnt from its calls"], rows, widths=["20%", "30%", "50%"])
    if any(one.learnt for one in found.values()) and buttons.button(
        "Forget what was learnt", type="tertiary", disabled=locked("admin")
    ):
        decide(forget_learnt, "The next calls start afresh.")


def _test(models: Models) -> None:
    for model in models.in_use:
        with st.spinner("Waiting for the model"):
            error = check_model(access(), model)
        if error:
            text.answer(f"{model.label} did not answer as asked", str(error), "bad")
        else:
            text.answer(f"{model.label} answers", tone="good")


def _edit_judge(settings: JudgeSettings) -> None:
    text.heading("How the judge reads and writes")
    edit, unit = Edit("judge settings"), project_unit()
    advice = edit.ask(
        st.text_area,
        "Advice for the judge, beside the rubric",
        settings.advice,
        max_chars=10_000,
        placeholder="Such as: handing over to a person counts as solved when the policy asks for it.",
    )
    with st.container(horizontal=True):
        run_tokens = edit.ask(
            st.number_input,
            f"Most tokens of a {unit}",
            settings.run_tokens,
            min_value=300,
            max_value=500_000,
            step=1000,
            width=240,
            help=f"A longer {unit} is shortened. Its task, its answer and its failing steps are kept.",
        )
        reason_words = edit.ask(
            st.number_input,
            "Most words of a reason",
            settings.reason_words,
            min_value=5,
            max_value=300,
            step=5,
            width=240,
        )
    text.note(f"Any change here {_NEW_VERSION}")
    if edit.submitted("Save", "admin"):
        # Trimming advice that was left alone would make a new judge version.
        advice = settings.advice if advice.strip() == settings.advice.strip() else advice.strip()
        changes = {"advice": advice, "run_tokens": run_tokens, "reason_words": reason_words}
        edit.decide(lambda ctx: JudgeSettings.change(ctx, **changes), "Saved.")
