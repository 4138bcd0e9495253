"""Cases from a table, JSON or JSON Lines, and back out."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO

from pydantic import ValidationError

from core.base.errors import InvalidError, VetloopError
from core.base.text import as_text, counted, opening
from core.runs.formats.files import read_items
from core.runs.formats.reading import rejection, storable_object, within
from core.runs.formats.tables import Table
from core.runs.formats.values import unpacked
from core.runs.records import Rejected
from core.trials.answers import LISTED, LISTING_HEADINGS, answer_notes, is_assertion, with_answers, with_dates
from core.trials.cases import LONGEST_TASK, Case, plain_name
from core.trials.casesets import MOST_CASES, check_count
from core.trials.inputs import TURNS, asked_in, input_notes, with_conversation, with_input

# Where a file has two of a field's headings, the earlier one here wins, and the other is kept as data.
_HEADINGS = {
    "task": (
        "task",
        "question",
        "input",
        "prompt",
        "query",
        "text",
        "任务",
        "问题",
        "输入",
        "inputs",
        "messages",
    ),
    "expected": (
        *("expected", "expectedoutput", "expectedresult", "expectedanswer", "groundtruth", "reference"),
        *("answer", "target", "label", "期望", "期望结果", "预期结果", "答案"),
    ),
    "id": ("id", "caseid", "编号"),
    "part": ("part", "部分"),
    "task_type": ("tasktype", "任务类型"),
    "tenant": ("tenant", "租户"),
    "user": ("user", "用户"),
    **{
        name: (plain_name(name),)
        for name in (
            "task_id",
            "conversation_id",
            "run_id",
            "features",
            "record",
            "data",
            "also_accepted",
            "expected_match",
            "expected_calls",
            "forbidden_calls",
            "stubs",
        )
    },
}
_HOLD_JSON = ("features", "record", "data", "stubs")
_STAND_INS = {TURNS: "task"}
_FAULTS_NAMED = 5


@dataclass(frozen=True)
class _Reader:
    headings: Mapping[str, Sequence[str]]
    required: Sequence[str]
    any_of: bool

    def columns(self, header: Iterable[Any]) -> list[str | None]:
        written = ["" if heading is None else str(heading).strip() for heading in header]
        plain = [text if is_assertion(text) else plain_name(text) for text in written]
        fields: dict[str, str] = {}
        for field, names in self.headings.items():
            if found := next((name for name in names if name in plain and name not in fields), None):
                fields[found] = _field(field, found)
        if "task" not in fields.values():
            fields.setdefault(TURNS, TURNS)
        # The mark keeps a column of data apart from a field of the same name.
        return [
            fields.get(name, f".{text}") if text else None for text, name in zip(written, plain, strict=True)
        ]

    def row(self, _where: str, cells: dict[str, Any], decimal_comma: bool) -> Case:
        for name in ("expected", LISTED):
            if isinstance(expected := cells.get(name), str):
                if decimal_comma and re.fullmatch(r"-?\d+,\d+", expected.strip()):
                    expected = expected.replace(",", ".")
                # A workbook holds a date as its midnight.
                cells[name] = re.sub(r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1", expected.strip())
        # A cell can hold an object or messages only as JSON. Other JSON is the task's own text.
        if asked_in(given := unpacked(cells.get("task"))):
            cells["task"] = given
        return _case(cells, any_of=self.any_of)

    def document(self, value: Any, where: str) -> Iterator[Case | Rejected]:
        if isinstance(value, dict) and isinstance(value.get("cases"), list):
            value = value["cases"]
        for number, record in enumerate(value if isinstance(value, list) else [value], 1):
            try:
                fields = storable_object(record)
                names = self.columns(fields)
                named = [_STAND_INS.get(name, name) for name in names if name]
                if missing := [name for name in self.required if name not in named]:
                    raise InvalidError(f"no key for the {missing[0]}")
                cells = {name: item for name, item in zip(names, fields.values(), strict=True) if name}
                yield _case(cells, any_of=self.any_of)
            except (ValidationError, VetloopError) as error:
                yield rejection(
                    within(where, f"record {number}") if isinstance(value, list) else where, error
                )


def read_case_file(
    stream: BinaryIO, name: str, *, task: str | None = None, expected: str | None = None, any_of: bool = False
) -> list[Case]:
    """Read the cases in a file.

    It takes all or none, since a set with gaps measures something else. `task` and `expected` name columns.
    With `any_of`, an expected result lists several, each of which is right.
    """
    chosen = {
        field: (plain_name(column),)
        for field, column in {"task": task, "expected": expected}.items()
        if column and not is_assertion(column)
    }
    headings = chosen | {field: names for field, names in _HEADINGS.items() if field not in chosen}
    required = ["task", *(_field("expected", heading) for heading in chosen.get("expected", ()))]
    reader = _Reader(headings, required, any_of)
    table = Table("case", reader.required, reader.columns, reader.row, stand_ins=_STAND_INS)
    read = list(islice(read_items(stream, name, table, reader.document), MOST_CASES + 1))
    if faults := [f"{one.where}: {one.why}." for one in read if isinstance(one, Rejected)]:
        more = [f"And {counted(len(rest), 'more fault')}."] if (rest := faults[_FAULTS_NAMED:]) else []
        named = [
            f"The {field} was to be in “{opening(column, 60)}”."
            for field, column in (("task", task), ("expected result", expected))
            if column
        ]
        raise InvalidError(" ".join(["No case was saved.", *faults[:_FAULTS_NAMED], *more, *named]))
    check_count(len(read))
    return with_dates([one for one in read if isinstance(one, Case)])


def notes_on(cases: Sequence[Case]) -> list[str]:
    """What the person who imports these cases should know of how they were read."""
    return [*input_notes(cases), *answer_notes(cases)]


def as_lines(cases: Iterable[Case]) -> Iterator[bytes]:
    """JSON Lines that `read_case_file` reads back."""
    return (case.model_dump_json(exclude_defaults=True).encode() + b"\n" for case in cases)


def _case(cells: dict[str, Any], *, any_of: bool) -> Case:
    filled = {name: value for name, value in cells.items() if value is not None and str(value).strip()}
    filled = with_conversation(filled)
    fields = {
        name: unpacked(value) if name in _HOLD_JSON else value
        for name, value in filled.items()
        if not name.startswith(".")
    }
    given = fields.get("task")
    if given in (None, []) or (isinstance(given, dict) and not any(map(as_text, given.values()))):
        raise InvalidError("the task is empty")
    data = fields.get("data", {})
    others = {name[1:]: value for name, value in filled.items() if name.startswith(".")}
    fields["data"] = (data if isinstance(data, dict) else {"data": data}) | others
    fields = with_input(with_answers(fields, any_of=any_of))
    if len(task := str(fields["task"])) > LONGEST_TASK:
        raise InvalidError(f"the task has {len(task):,} characters, and the most is {LONGEST_TASK:,}")
    return Case.model_validate(fields)


def _field(field: str, heading: str) -> str:
    return LISTED if field == "expected" and heading in LISTING_HEADINGS else field
