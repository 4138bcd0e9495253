"""Choosing the embedder that guidance ranks with."""

from contextlib import suppress
from typing import Any

import streamlit as st

from core.base.errors import UnavailableError
from core.llm.embedder import Embedder, EmbedderSettings, Source, choose_embedder
from core.llm.embedding_local import model_names
from core.llm.profiles import profiles
from pages.widgets import text
from pages.widgets.editing import Edit
from pages.widgets.refusals import label_fields
from pages.widgets.session import locked, reading

_PRICE = "Dollars for a million tokens"
_SOURCES: dict[Source, tuple[str, str]] = {
    "default": ("Built in", "English and Chinese. Runs here, after one small download."),
    "fastembed": ("Another fastembed model", "Runs here, after one download."),
    "endpoint": ("An OpenAI-compatible endpoint", "Tasks and experiences are sent there, after redaction."),
}


def show_embedder_settings() -> None:
    with reading() as ctx:
        embedder, profile = Embedder.of(ctx), profiles(ctx).get("embedder")
    saved, status = embedder.settings, st.container()
    edit = Edit("embedder")
    source = edit.ask(
        st.radio,
        "Embedder",
        saved.source,
        options=list(_SOURCES),
        format_func=lambda name: _SOURCES[name][0],
        captions=[caption for _, caption in _SOURCES.values()],
    )
    fields = _ask_details(edit, source, saved if source == saved.source else EmbedderSettings())
    text.note(
        "A change rebuilds the index by itself. Each model has its own scale of similarity, so afterwards "
        "try a few tasks on the Experiences page, and set the threshold on the Versions page."
    )
    if edit.submitted("Save", "admin"):
        edit.decide(lambda ctx: choose_embedder(ctx, source, **fields), "Saved the embedder.")
    testing = st.button("Test the saved embedder", disabled=locked())
    with status:
        _show_status(embedder, testing=testing)
        if profile:
            text.note(" ".join([str(profile.price), *profile.learnt]))


def _ask_details(edit: Edit, source: Source, start: EmbedderSettings) -> dict[str, Any]:
    if source == "fastembed":
        names = model_names()
        known = start.model if start.model in names else names[0]
        return {"model": edit.ask(st.selectbox, "Model", known, name="local", options=names)}
    if source == "default":
        return {}
    address, model, price = st.columns([3, 2, 2])
    text.note(
        "The key is read from the environment variable VETLOOP_EMBEDDING_API_KEY, and never stored. "
        "Each new task is one call, and counts toward the daily budget on the Judge page."
    )
    label_fields({"base_url": "Address", "price": _PRICE})
    hint = "https://api.example.com/v1"
    return {
        "base_url": edit.ask(address.text_input, "Address", start.base_url, placeholder=hint).strip(),
        "model": edit.ask(model.text_input, "Model", start.model).strip(),
        "price": edit.ask(
            price.number_input,
            _PRICE,
            start.price or None,
            min_value=0.0,
            value=None,
            format="%.3f",
            placeholder="List price",
        )
        or 0,
    }


def _show_status(embedder: Embedder, *, testing: bool) -> None:
    if testing:
        with suppress(UnavailableError), st.spinner("Testing"):
            embedder.check()
    name = embedder.settings.model or "the built-in embedder"
    if embedder.failure:
        text.answer(
            "The embedder does not work, so only mandatory experiences are served", embedder.failure, "bad"
        )
    elif testing:
        text.answer("The embedder works", f"Experiences are matched to tasks with {name}.", "good")
    else:
        text.answer(f"Experiences are matched to tasks with {name}")
