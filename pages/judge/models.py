"""The endpoint, its models and their prices, and how the judge reads and writes."""

from collections.abc import Callable
from typing import get_args

import streamlit as st
from markupsafe import Markup
from streamlit.delta_generator import DeltaGenerator

from core.judging.judges import JudgeSettings
from core.llm.checking import check_model
from core.llm.learnt import forget_learnt
from core.llm.models import DEFAULT_TIMEOUT_S, THINKING_TIMEOUT_S, Effort, Model, Models, price_fields
from core.llm.profiles import profiles
from pages.widgets import text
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
        text.answer("Set an endpoint and a model. Until then nothing is sent anywhere", key, "muted")
    _edit_models(models)
    if models.ready:
        _show_profiles(models)
    st.divider()
    _edit_judge(settings)


def _edit_models(models: Models) -> None:
    with st.form("models", border=False):
        address, wait, parallel = st.columns([4, 1, 1])
        base_url = address.text_input(
            "Endpoint",
            models.base_url,
            placeholder="Such as https://api.openai.com/v1, or http://localhost:11434/v1 for Ollama",
        )
        timeout_s = wait.number_input(
            "Timeout (s)", 0.1, 1800.0, float(models.timeout_s), 10.0, "%g", help=_TIMEOUT
        )
        parallel_calls = parallel.number_input("Calls at once", 1, 32, models.parallel_calls)
        left, right = st.columns(2, border=True)
        with left:
            cheap = _edit_model("Cheap model", f"Reads every {project_unit()}.", models.cheap)
        with right:
            strong = _edit_model(
                "Strong model",
                f"Optional. Sees only doubtful {project_unit()}s, and writes drafts.",
                models.strong,
            )
        enforces_schema = st.checkbox(
            "The endpoint enforces a JSON schema",
            models.enforces_schema,
            help="Off, it always gets JSON mode. An endpoint that refuses a schema gets that by itself.",
        )
        if _saved("Save the models", f"Another model or effort {_NEW_VERSION}"):
            changes = {"base_url": base_url, "timeout_s": timeout_s, "parallel_calls": parallel_calls}
            changes |= {"enforces_schema": enforces_schema}
            decide(lambda ctx: Models.change(ctx, cheap=cheap(), strong=strong(), **changes), "Saved.")


def _edit_model(title: str, role: str, model: Model | None) -> Callable[[], dict[str, object] | None]:
    """Show a model's fields. The result reads them when they are saved, and may refuse them."""
    name = st.text_input(title, model.name if model else "", placeholder=role, help=role, max_chars=200)
    prices = [
        _edit_price(column, title, side, model) for column, side in zip(st.columns(2), _SIDES, strict=True)
    ]
    left, right = st.columns(2, vertical_alignment="bottom")
    efforts = [_DEFAULT_EFFORT, *get_args(Effort)]
    effort = left.selectbox(
        "Reasoning effort",
        efforts,
        efforts.index((model and model.reasoning_effort) or _DEFAULT_EFFORT),
        key=f"{title} effort",
        help="Less effort costs less. Not every model takes every level.",
    )
    reasons = right.checkbox(
        "It is a reasoning model",
        bool(model and model.reasons),
        key=f"{title} reasons",
        help="It then gets no temperature, and 4,000 more tokens to think in. Vetloop can learn this too.",
    )
    fields = {
        "name": name,
        "reasons": reasons,
        "reasoning_effort": None if effort == _DEFAULT_EFFORT else effort,
    }
    return lambda: fields | price_fields(*prices) if name.strip() else None


def _edit_price(column: DeltaGenerator, title: str, side: str, model: Model | None) -> float | None:
    key = f"{title} {side}"
    # Not given as the field's `value`, since such a field cannot be emptied.
    if model and (model.priced or model.free):
        st.session_state.setdefault(key, float(getattr(model, f"{side}_price")))
    label = f"Dollars for a million {side} tokens"
    return column.number_input(
        label, 0.0, value=None, step=0.05, format="%g", placeholder="List price", key=key
    )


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
    with st.form("judge", border=False):
        advice = st.text_area(
            "Advice for the judge, beside the rubric",
            settings.advice,
            max_chars=10_000,
            placeholder="Such as: handing over to a person counts as solved when the policy asks for it.",
        )
        with st.container(horizontal=True):
            run_tokens = st.number_input(
                f"Most tokens of a {project_unit()}",
                300,
                500_000,
                settings.run_tokens,
                step=1000,
                width=240,
                help=f"A longer {project_unit()} is shortened. "
                "Its task, its answer and its failing steps are kept.",
            )
            reason_words = st.number_input(
                "Most words of a reason", 5, 300, settings.reason_words, 5, width=240
            )
        if _saved("Save", f"Any change here {_NEW_VERSION}"):
            changes = {"advice": advice, "run_tokens": run_tokens, "reason_words": reason_words}
            decide(lambda ctx: JudgeSettings.change(ctx, **changes), "Saved.")


def _saved(label: str, note: str) -> bool:
    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.form_submit_button(label, type="primary", disabled=locked("admin"))
        text.note(note)
    return pressed
