"""A case's right results as files give them: several at once, as promptfoo's assertions, or as dates."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from core.base.errors import InvalidError
from core.base.text import as_text, counted, opening
from core.runs.formats.dates import AmbiguousDateError, DateColumn, as_date
from core.runs.formats.values import Json, unpacked
from core.trials.cases import Case
from core.trials.inputs import INPUT

# Under these headings, as in Inspect and OpenAI's evals, a list of texts means any one of them.
LISTING_HEADINGS = ("target", "targets", "ideal", "answers", "acceptedanswers")
LISTED = "expected results"

_ASSERTION = re.compile(r"(?P<kind>[a-z-]+)(?:\([\d.]+\))?(?::(?P<value>.*))?", re.DOTALL)
_MATCHES = {"equals": "exact"} | dict.fromkeys(
    ("contains", "icontains", "contains-any", "icontains-any"), "contains"
)
_OTHER_ASSERTIONS = re.compile(
    r"(not|is|i?contains|context|model-graded|llm|rouge|trace|perplexity|similar)-.+"
    r"|answer-relevance|bleu|classifier|cost|eval|factuality|file|finish-reason|fn|g-eval|gleu|grade"
    r"|javascript|latency|levenshtein|meteor|moderation|perplexity|python|regex|ruby|similar|starts-with"
    r"|webhook|word-count"
)
_NO_VALUE = re.compile(r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)|NaN")
_YEAR_LAST = re.compile(r"\s*\d\d?[-/.] ?\d\d?[-/.] ?\d{4}")


def is_assertion(heading: str) -> bool:
    return re.fullmatch(r"__expected\d*", heading) is not None


def with_answers(fields: Json, *, any_of: bool) -> Json:
    """A case's fields, with the first right result as `expected` and the others as `also_accepted`."""
    fields = dict(fields)
    listed = fields.pop(LISTED, None)
    given = fields.pop("expected", listed)
    if given is None:
        answers, fields = _asserted(fields)
    else:
        answers = _several(given) if any_of or _are_texts(unpacked(listed)) else [given]
    answers += _several(fields.pop("also_accepted", []))
    return fields | ({"expected": answers[0], "also_accepted": answers[1:]} if answers else {})


def with_dates(cases: list[Case]) -> list[Case]:
    """Let each date such as 01/02/2026 be accepted in any form, if the others show which day it is."""
    column = _date_column(cases)
    if not (column.day_first or column.month_first):
        return cases
    return [
        case.model_copy(update={"also_accepted": [*case.also_accepted, *days]})
        if (days := [day for day in _settled(case, column) if day not in case.answers])
        else case
        for case in cases
    ]


def answer_notes(cases: Sequence[Case]) -> Iterator[str]:
    if several := sum(bool(case.also_accepted) for case in cases):
        yield f"{counted(several, 'case accepts', 'cases accept')} any of several results."
    if lists := sum(_are_texts(unpacked(case.expected)) for case in cases):
        yield (
            f"{counted(lists, 'case expects', 'cases expect')} a whole list as the answer. If any one item "
            "is right, say that the column lists several right results (--any-of)."
        )
    if unread := [cell for case in cases if (cell := " and ".join(_assertions(case.data).values()))]:
        yield (
            f"{counted(len(unread), 'case has', 'cases have')} a check that Vetloop does not run, such as "
            f"“{opening(unread[0], 80)}”. Your own check finds it in case.data."
        )
    elif not any(case.has_expectation for case in cases):
        others = dict.fromkeys(name for case in cases for name in case.data if name != INPUT)
        if names := opening(", ".join(others), 200):
            yield f"No column was read as the expected result. If one is, name it (--expected): {names}."
    if failed := [text for case in cases if _NO_VALUE.fullmatch(text := as_text(case.expected))]:
        count = counted(len(failed), "case expects", "cases expect")
        yield f"{count} a spreadsheet's error, such as {failed[0]}."
    if doubts := _ambiguous_dates(cases):
        yield f"{counted(len(doubts), 'date is', 'dates are')} compared as text: {doubts[0]}."


def _are_texts(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, str) for item in value)


def _several(value: Any) -> list[Any]:
    if isinstance(found := unpacked(value), list):
        return [item for item in found if as_text(item).strip()]
    if isinstance(found, str):
        return [part.strip() for part in re.split(r"[|\n]", found) if part.strip()]
    return [found]


def _assertions(data: Json) -> dict[str, str]:
    return {name: as_text(cell).strip() for name, cell in data.items() if is_assertion(name)}


def _asserted(fields: Json) -> tuple[list[Any], Json]:
    """The right results that a promptfoo assertion names. One that says anything else stays in the data."""
    assertions = _assertions(fields["data"])
    if len(assertions) != 1:
        return [], fields
    [(heading, cell)] = assertions.items()
    without = fields | {"data": {name: value for name, value in fields["data"].items() if name != heading}}
    found = _ASSERTION.fullmatch(cell)
    kind, value = (found["kind"], (found["value"] or "").strip()) if found else ("", "")
    if kind in _MATCHES and value:
        answers = value.split(",") if kind.endswith("-any") else [value]
        return [*filter(None, map(str.strip, answers))], without | {"expected_match": _MATCHES[kind]}
    return ([], fields) if _OTHER_ASSERTIONS.fullmatch(kind) and (value or "-" in kind) else ([cell], without)


def _year_last(case: Case) -> list[str]:
    return [answer for answer in case.answers if isinstance(answer, str) and _YEAR_LAST.match(answer)]


def _date_column(cases: Sequence[Case]) -> DateColumn:
    return DateColumn.of(answer for case in cases for answer in _year_last(case))


def _doubtful(case: Case) -> list[str]:
    return [answer for answer in _year_last(case) if not as_date(answer)]


def _settled(case: Case, column: DateColumn) -> Iterator[str]:
    for answer in _doubtful(case):
        with suppress(InvalidError):
            yield column.read(answer).isoformat(" ").removesuffix(" 00:00:00")


def _ambiguous_dates(cases: Sequence[Case]) -> list[str]:
    column, causes = _date_column(cases), []
    for answer in (answer for case in cases for answer in _doubtful(case)):
        try:
            column.read(answer)
        except AmbiguousDateError as error:
            causes.append(str(error))
        except InvalidError:
            continue
    return causes
