"""The endpoint, its models and their prices, and how the judge reads and writes."""

import streamlit as st

from core.judging.judges import JudgeSettings
from core.llm.checking import check_model
from core.llm.models import Model, Models
from pages.widgets import text
from pages.widgets.session import access, decide, locked, reading

_NEW_VERSION = "makes a new judge version, which has to earn trust again."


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
    if models.ready and st.button("Test the saved models", disabled=locked()):
        _test(models)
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
        timeout_s = wait.number_input("Timeout (s)", 0.1, 1800.0, float(models.timeout_s), 10.0, "%g")
        parallel_calls = parallel.number_input("Calls at once", 1, 32, models.parallel_calls)
        left, right = st.columns(2, border=True)
        with left:
            cheap = _edit_model("Cheap model", "Reads every run.", models.cheap)
        with right:
            strong = _edit_model(
                "Strong model", "Optional. Sees only doubtful runs, and writes drafts.", models.strong
            )
        enforces_schema = st.checkbox(
            "The endpoint enforces a JSON schema",
            models.enforces_schema,
            help="Turn this off if it rejects the response format json_schema. JSON mode is then used.",
        )
        if _saved("Save the models", f"Another model {_NEW_VERSION}"):
            changes = {"base_url": base_url, "timeout_s": timeout_s, "parallel_calls": parallel_calls}
            changes |= {"cheap": cheap, "strong": strong, "enforces_schema": enforces_schema}
            decide(lambda ctx: Models.change(ctx, **changes), "Saved.")


def _edit_model(title: str, role: str, model: Model | None) -> dict[str, object] | None:
    name = st.text_input(title, model.name if model else "", placeholder=role, help=role, max_chars=200)
    fields: dict[str, object] = {"name": name}
    for column, side in zip(st.columns(2), ("input", "output"), strict=True):
        field = f"{side}_price"
        fields[field] = column.number_input(
            f"Dollars for a million {side} tokens",
            min_value=0.0,
            value=float(getattr(model, field, 0)),
            step=0.05,
            format="%g",
            key=f"{title} {side}",
        )
    fields["reasons"] = st.checkbox(
        "It is a reasoning model",
        bool(model and model.reasons),
        key=f"{title} reasons",
        help="It then gets no temperature, and 4,000 more tokens to think in.",
    )
    return fields if name.strip() else None


def _test(models: Models) -> None:
    for model in filter(None, dict.fromkeys([models.cheap, models.strong])):
        with st.spinner("Waiting for the model"):
            error = check_model(access(), model)
        if error:
            text.answer(f"{model.name} did not answer as asked", str(error), "bad")
        else:
            unpriced = "" if model.priced else "It has no price, so only the budget of calls limits it."
            text.answer(f"{model.name} answers", unpriced, "good")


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
                "Most tokens of a run",
                300,
                500_000,
                settings.run_tokens,
                step=1000,
                width=240,
                help="A longer run is shortened. Its task, its answer and its failing steps are kept.",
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
