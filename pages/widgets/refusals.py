"""Why the engine refused a form, with each field named as it is labelled, and in its unit."""

from collections.abc import Mapping

import streamlit as st
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from core.base.errors import VetloopError

_LABELS = "_field labels"
_FAULTS_NAMED = 3
# A field with this in its label is typed as a percentage, and checked as a share.
_PERCENT = "(%)"
_EMPTY = "cannot be empty"
_RULES = {
    "missing": _EMPTY,
    "string_too_short": "needs at least {min_length:,} characters",
    "string_too_long": "can have at most {max_length:,} characters",
    "string_pattern_mismatch": "has a character that is not allowed",
    "too_short": "needs at least {min_length:,} entries",
    "too_long": "can have at most {max_length:,} entries",
    "greater_than": "must be more than {gt:,.10g}",
    "greater_than_equal": "must be at least {ge:,.10g}",
    "less_than": "must be less than {lt:,.10g}",
    "less_than_equal": "must be at most {le:,.10g}",
    "float_parsing": "must be a number",
    "finite_number": "must be a number",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
}


def label_fields(labels: Mapping[str, str]) -> None:
    """Say how this page labels the engine's fields. A key is a field's name, or its whole dotted path."""
    st.session_state.setdefault(_LABELS, {}).update(labels)


def forget_labels() -> None:
    st.session_state.pop(_LABELS, None)


def refusal(error: VetloopError) -> str:
    if error.code != "invalid_field" or not isinstance(error.__cause__, ValidationError):
        return str(error)
    return in_words(error.__cause__, st.session_state.get(_LABELS, {}))


def in_words(error: ValidationError, labels: Mapping[str, str]) -> str:
    faults = error.errors()
    # A list whose entries were all refused also counts as too short.
    above = {fault["loc"][:depth] for fault in faults for depth in range(len(fault["loc"]))}
    sentences = [_sentence(fault, labels) for fault in faults if fault["loc"] not in above]
    if more := sentences[_FAULTS_NAMED:]:
        sentences[_FAULTS_NAMED:] = [f"Other fields that need a change: {len(more):,}."]
    return " ".join(sentences)


def _sentence(fault: ErrorDetails, labels: Mapping[str, str]) -> str:
    label = _label(fault["loc"], labels)
    if label and (rule := _rule(fault, 100 if _PERCENT in label else 1)):
        return f"“{label}” {rule}."
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if not label:
        return f"{message[:1].upper()}{message[1:]}."
    return f"“{label}” {message}." if message.startswith("must ") else f"“{label}”: {message}."


def _rule(fault: ErrorDetails, unit: int) -> str:
    limits = dict(fault.get("ctx", {}))
    if limits.get("min_length") == 1 or (fault["input"] is None and fault["type"] != "value_error"):
        return _EMPTY
    limits |= {name: limits[name] * unit for name in limits.keys() & {"gt", "ge", "lt", "le"}}
    return _RULES.get(fault["type"], "").format(**limits)


def _label(path: tuple[int | str, ...], labels: Mapping[str, str]) -> str:
    """The label for a path, such as "Step 2, Tool" for `steps.1.tool`."""
    if whole := labels.get(".".join(map(str, path))):
        return whole
    words: list[str] = []
    for part in path:
        if isinstance(part, int) and words:
            words[-1] = f"{words[-1].removesuffix('s')} {part + 1}"
        else:
            words.append(labels.get(str(part)) or str(part).replace("_", " ").capitalize())
    return ", ".join(words)
