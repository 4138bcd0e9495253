"""The project's case sets, and making the next version of one."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from core.base.errors import VetloopError
from core.base.figures import moment
from core.base.text import as_text, counted, opening
from core.base.validation import validated
from core.base.workspace import Context
from core.runs.search import facet_values
from core.runs.units import unit_name
from core.trials import casesets, files
from core.trials.cases import PARTS, Case, calls_text, expectations, said_in_short
from core.trials.casesets import CaseSet
from core.trials.from_runs import MOST_RUNS, RunChoice, cases_from_runs
from core.trials.inputs import INPUT, conversation_of
from pages.widgets import links, text
from pages.widgets.refusals import label_fields
from pages.widgets.session import access, attempt, decide, locked, reading

_SHOWN = 200
_LONGEST_SHOWN = 4000
_FROM_FILE, _FROM_RUNS = "From a file", "From runs"
_WHICH_RUNS: dict[str, Any] = {"Passed and failed": None, "Passed": "passed", "Failed": "failed"}


def show_case_sets() -> None:
    with reading() as ctx:
        sets = casesets.list_sets(ctx)
    asked = st.query_params.get("set")
    chosen = next((one for one in sets if one.name == asked), None)
    if sets:
        header = ["Set", "Cases", "With an expected result", "Trials", "Reviewed (UTC)", ""]
        text.table(header, map(_row, sets))
    else:
        text.empty(
            "No case set yet",
            "A case is a task with its right result. A trial needs about 50 cases to detect a gain.",
        )
    if chosen:
        _show_set(chosen)
    elif asked:
        text.note(f"This project has no case set named {opening(asked, 100)}.")
    with st.expander("Add cases", expanded=not sets):
        _add_cases(chosen)


def _row(one: CaseSet) -> list[object]:
    marks = {
        "Overused": one.worn,
        f"Under {casesets.ENOUGH_CASES} tasks": one.small,
        "Review due": one.unreviewed,
    }
    badges = [text.badge("Sealed", "info")] * one.sealed + [
        text.badge(name, "warn") for name in marks if marks[name]
    ]
    name = links.anchor(one.label, "trials", view="Case sets", set=one.name)
    return [
        name,
        f"{one.size:,}",
        f"{one.with_expected:,}",
        one.uses,
        moment(one.reviewed_at),
        text.joined(badges),
    ]


def _show_set(one: CaseSet) -> None:
    text.heading(one.label)
    for warning in one.warnings:
        text.answer("", warning, "warn")
    text.figures(text.Figure(title, f"{one.parts.get(part, 0):,}") for part, title in PARTS.items())
    if one.sealed:
        text.note("This set is sealed: only a trial's runner can read its cases.")
    else:
        with reading() as ctx:
            cases = casesets.read_cases(ctx, one, _SHOWN)
        picked = st.dataframe(
            [*map(_case_row, cases)],
            hide_index=True,
            height=min(38 + 35 * len(cases), 390),
            key=f"cases {one.key}",
            on_select="rerun",
            selection_mode="single-row",
        ).selection.rows
        if picked and picked[0] < len(cases):
            _show_case(cases[picked[0]])
        else:
            text.note("Tick a case to see all of it.")
        if one.size > _SHOWN:
            text.note(f"These are the first {_SHOWN}. The download has all of them.")
    with st.container(horizontal=True):
        if st.button(
            "Mark as reviewed",
            f"reviewed {one.key}",
            help="You have checked that its expected results are still right.",
            disabled=locked(),
        ):
            decide(lambda ctx: casesets.mark_reviewed(ctx, one.name), "Marked as reviewed.")
        if not one.sealed:
            reader = access()

            def whole() -> bytes:
                with reader.read() as ctx:
                    return b"".join(files.as_lines(casesets.read_cases(ctx, one)))

            st.download_button("Download", whole, f"cases-v{one.version}.jsonl", "application/jsonl")


def _show_case(case: Case) -> None:
    parts: list[tuple[str, Any]] = [*conversation_of(case)] if case.is_conversation else [("Task", case.task)]
    parts += [("Or" if place else "Expected", answer) for place, answer in enumerate(case.answers)]
    parts += [("Calls", "\n".join(calls_text(case.expected_calls, case.forbidden_calls)) or None)]
    parts += [(f"In a trial, {tool} returns", as_text(stub)) for tool, stub in case.stubs.items()]
    parts += [("Input, as it was given", case.data.get(INPUT))]
    parts += [("Other data", {name: value for name, value in case.data.items() if name != INPUT} or None)]
    with st.container(border=True):
        for title, value in parts:
            if value is not None:
                text.note(title)
                text.paragraph((whole := as_text(value, indent=True))[:_LONGEST_SHOWN])
                if (rest := len(whole) - _LONGEST_SHOWN) > 0:
                    text.note(f"The download has the other {counted(rest, 'character')}.")


def _case_row(case: Case) -> dict[str, str]:
    right = expectations(case.answers, case.expected_calls, case.forbidden_calls)
    contains = "Contains " * (case.expected_match == "contains" and bool(case.answers))
    return {
        "Task": said_in_short(case.said, 300),
        "Expected": opening(contains + " · ".join(right), 200),
        "Part": PARTS[case.part],
        "Type": case.task_type or "",
        "Tenant": case.tenant or "",
    }


def _add_cases(chosen: CaseSet | None) -> None:
    source = st.segmented_control(
        "Source", [_FROM_FILE, _FROM_RUNS], default=_FROM_FILE, required=True, label_visibility="collapsed"
    )
    find = _from_file() if source == _FROM_FILE else _from_runs()
    name = st.text_input(
        "Name of the set",
        chosen.name if chosen else "",
        help="An existing name makes that set's next version.",
    ).strip()
    add = st.checkbox("Keep the cases that the set already has", value=True)
    sealed = st.checkbox(
        "Seal it, as a final set", help="Nobody can then look at its cases. This cannot be undone."
    )
    if st.button("Save the set", type="primary", disabled=locked() or find is None) and find:
        saved = attempt(lambda ctx: casesets.save(ctx, name, find(ctx), sealed=sealed, add=add), str)
        if saved:
            links.go("trials", view="Case sets", set=saved.name)


def _from_file() -> Callable[[Context], list[Case]] | None:
    text.note(
        "CSV, xlsx, JSON or JSON Lines, with the columns task and expected. "
        "A task may be text, an object or messages. For an agent that acts, add expected_calls, "
        "forbidden_calls or stubs; for a conversation, history, or turns in place of the task. "
        f"A column part may say {', '.join(PARTS)}. Expected results come from your data or from people."
    )
    upload = st.file_uploader("File", label_visibility="collapsed")
    first, second = st.columns(2)
    task = first.text_input("The task's column", placeholder="task").strip()
    expected = second.text_input("The expected result's column", placeholder="expected").strip()
    any_of = st.checkbox(
        "That column lists several right results",
        help="As a JSON list, or with | or line breaks between them.",
    )
    if upload is None:
        return None
    try:
        cases = files.read_case_file(
            upload, upload.name, task=task or None, expected=expected or None, any_of=any_of
        )
    except VetloopError as error:
        text.answer("This file cannot be used", str(error), "bad")
        return None
    for note in files.notes_on(cases):
        text.answer("", note)
    text.note(f"It starts like this, and has {len(cases):,} in all:")
    st.dataframe([*map(_case_row, cases[:3])], hide_index=True)
    return lambda _: cases


def _from_runs() -> Callable[[Context], list[Case]]:
    text.note(
        "A run that the environment or people passed gives its output as the expected result. "
        "A failed one gives its customer's correction, if any, and the calls that you name here. "
        "A conversation gives the user's turns in order, and a later turn comes with its history."
    )
    with reading() as ctx:
        types, unit = facet_values(ctx, "task_type"), unit_name(ctx)
    count, which, kind = st.columns(3)
    must, must_not = st.columns(2)
    choice = {
        "latest": count.number_input(f"The latest {unit}s", 1, MOST_RUNS, 200),
        "only": _WHICH_RUNS[which.selectbox("That", _WHICH_RUNS)],
        "task_type": kind.selectbox("Task type", types, None, placeholder="Any"),
        "expected_calls": must.text_input("Those that failed should have called", placeholder="escalate"),
        "forbidden_calls": must_not.text_input("They should not have called", placeholder="refund"),
    }
    label_fields(
        {
            "expected_calls": "Those that failed should have called",
            "forbidden_calls": "They should not have called",
        }
    )
    return lambda ctx: cases_from_runs(ctx, validated(RunChoice, choice))
