"""Making a case from a run: which turn went wrong, and what should have happened."""

from typing import Any

import streamlit as st

from core.base.errors import VetloopError
from core.base.text import as_text, opening
from core.base.workspace import Context
from core.trajectories.run_review import OpenRun
from core.trials import casesets
from core.trials.adding import add_case
from core.trials.calls import call_text, listed_calls
from core.trials.cases import ToolCall
from core.trials.plans import read_settings
from core.trials.turns import Turn, place_of, reviewed_case, turns_around
from pages.widgets import links, text
from pages.widgets.session import attempt, locked, reading

_CALLS_OFFERED = 20
# What a reviewer may say of a call: the field that it goes to, and whether its arguments do.
_RULINGS = {
    "Does not matter": None,
    "Must not be called": ("forbidden_calls", False),
    "Must not be called with these arguments": ("forbidden_calls", True),
    "Must be called": ("expected_calls", False),
    "Must be called with these arguments": ("expected_calls", True),
}
_EARLIER_TURNS = {False: "Hand them to the agent as they were", True: "Have the agent answer them again"}


def show_new_case(opened: OpenRun) -> None:
    if opened.hidden:  # A customer's correction would give the audit's answer away.
        text.empty("No case can be made yet", "Label this run in the audit first, or reveal it.")
        return
    try:
        with reading() as ctx:
            turns = turns_around(ctx, opened.listed.row)
            sets = [one.name for one in casesets.list_sets(ctx) if not one.sealed]
    except VetloopError as error:
        text.empty("This run cannot become a case", str(error))
        return
    if not turns:
        text.empty("This run cannot become a case", "It does not record what the user asked.")
        return
    place = _choose_turn(turns, place_of(turns, opened.listed.row), opened.id)
    turn, key = turns[place], f"new case {opened.id} {place}"
    text.heading("What should have happened?")
    fields = _ask_calls(turn.calls, key) | _ask_answer(turn, key)
    with st.expander("More"):
        every_turn = bool(place) and st.radio(
            "The earlier turns",
            _EARLIER_TURNS,
            format_func=_EARLIER_TURNS.__getitem__,
            key=f"{key} earlier",
            persist_state="session",
            help="If the agent answers them again, the calls that you name are checked over all the turns.",
        )
        stubs = st.text_area(
            "What tools with side effects return in a trial",
            placeholder="refund = Refunded.",
            key=f"{key} stubs",
            persist_state="session",
            help="One on each line. A call that this run made gets the result that it got here.",
        )
    name = st.selectbox(
        "Case set",
        sets,
        0 if sets else None,
        placeholder="Type the name of a new set",
        accept_new_options=True,
        key=f"new case {opened.id} set",
        persist_state="session",
        help="Choose one, or type the name of a new one.",
    )

    replace = name in sets and st.checkbox(
        "Replace the set's case for this question, if it has one", key=f"{key} replace {name}"
    )

    def save(ctx: Context) -> casesets.CaseSet:
        stated = fields | {"stubs": read_settings(stubs.splitlines())}
        case = reviewed_case(turns[: place + 1], stated, every_turn=bool(every_turn))
        return add_case(ctx, name or "", case, replace=replace)

    if st.button("Add the case", f"{key} add", type="primary", disabled=locked()) and (
        saved := attempt(save)
    ):
        see = links.anchor("See the set", "trials", view="Case sets", set=saved.name)
        text.answer("The case is added", text.joined([str(saved), see], " "), "good")


def _choose_turn(turns: list[Turn], usual: int, run_id: str) -> int:
    if len(turns) == 1:
        return 0

    def describe(place: int) -> str:
        turn = turns[place]
        called = ", ".join(dict.fromkeys(call.tool for call in turn.calls))
        marks = [f"called {opening(called, 60)}"] * bool(called) + ["corrected"] * bool(turn.correction)
        return text.plain(" · ".join([f"{place + 1}. {opening(turn.said, 90)}", *marks]))

    text.heading("Which turn went wrong?")
    answers = [text.plain(opening(as_text(turn.answer), 140)) for turn in turns]
    return st.radio(
        "The turn that went wrong",
        range(len(turns)),
        usual,
        describe,
        key=f"new case {run_id} turn",
        persist_state="session",
        captions=answers,
        label_visibility="collapsed",
    )


def _ask_calls(calls: list[ToolCall], key: str) -> dict[str, Any]:
    checks: dict[str, list[Any]] = {"expected_calls": [], "forbidden_calls": []}
    distinct = {call_text(call.tool, call.input): call for call in calls if call.tool}
    for place, (shown, call) in enumerate([*distinct.items()][:_CALLS_OFFERED]):
        named = call.input if isinstance(call.input, dict) else {}
        offered = [name for name, ruling in _RULINGS.items() if named or not (ruling and ruling[1])]
        label = text.plain(f"It called {opening(shown, 160)}")
        if ruling := _RULINGS[
            st.selectbox(label, offered, key=f"{key} call {place}", persist_state="session")
        ]:
            checks[ruling[0]].append({"tool": call.tool, "arguments": named if ruling[1] else {}})
    other = "Other calls" if distinct else "Calls"
    boxes = [("must make", "escalate(order=7)"), ("must not make", "refund")]
    for column, (field, some), (rule, example) in zip(st.columns(2), checks.items(), boxes, strict=True):
        written = column.text_area(
            f"{other} that it {rule}",
            placeholder=example,
            height=68,
            key=f"{key} {field}",
            persist_state="session",
            help="One on each line. Only the arguments that you name must match.",
        )
        some += listed_calls(written)
    return checks


def _ask_answer(turn: Turn, key: str) -> dict[str, Any]:
    label = "The right answer, from the customer's correction" if turn.correction else "The right answer"
    right = st.text_area(
        label,
        turn.correction,
        height=68,
        placeholder="Leave it empty to check only calls",
        key=f"{key} answer",
        persist_state="session",
    )
    loosely = st.checkbox(
        "The agent's answer need only contain it", value=True, key=f"{key} contains", persist_state="session"
    )
    return (
        {"expected": right.strip(), "expected_match": "contains" if loosely else None}
        if right.strip()
        else {}
    )
