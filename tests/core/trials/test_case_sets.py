import io
import json
from datetime import timedelta

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.admin.forgetting import forget
from core.base.errors import ConflictError, InvalidError, TooLargeError
from core.monitoring.agenda import agenda
from core.runs.bodies import export_runs
from core.runs.redaction import Privacy
from core.trials import casesets, details, files
from core.trials.cases import Case
from core.trials.from_runs import RunChoice, cases_from_runs
from core.trials.matching import matches
from db.columns import clock_set_to, now
from tests.tried import advise, read, route, save, start, tickets, try_out

ROWS = [
    ["退款还没到账，请问什么时候能到", "billing", "Ｎｅｗ cases"],
    ['Where is "it", now?', "delivery", "look-alike"],
]
CLEAN = [(ROWS[0][0], "billing", "new"), (ROWS[1][0], "delivery", "lookalike")]


def table(separator, header="task,expected,part"):
    quoted = (separator.join('"' + cell.replace('"', '""') + '"' for cell in row) for row in ROWS)
    return "\r\n".join([header.replace(",", separator), *quoted, ""])


def workbook():
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in [["Routing cases"], [], ["Question", "Expected Output", "Part"], *ROWS]:
        book.active.append(row)
    book.save(stream)
    return stream.getvalue()


def cases_in(content, **columns):
    return files.read_case_file(io.BytesIO(content), "cases", **columns)


RECORDS = [dict(zip(("input", "answer", "part"), row, strict=True)) for row in ROWS]


@pytest.mark.parametrize(
    "content",
    [
        table(",").encode("utf-8-sig"),
        table(";").encode(),
        f"```csv\n{table(',')}```".encode(),
        table("\t").encode("utf-16"),
        table(",", "问题,答案,部分").encode("gb18030"),
        workbook(),
        json.dumps({"cases": RECORDS}, indent=2).encode(),
        "\n\n".join(map(json.dumps, RECORDS)).encode(),
    ],
    ids=["csv", "semicolons", "fenced", "utf-16", "gb18030", "xlsx", "json", "jsonl"],
)
def test_a_file_as_people_save_it_gives_the_clean_cases(content):
    assert [(case.task, case.expected, case.part) for case in cases_in(content)] == CLEAN


def test_columns_can_be_named_and_the_rest_is_kept_as_data():
    [case] = cases_in(b"text,category,label\nLost card,cards,x\n", expected="Category")
    assert (case.task, case.expected, case.data) == ("Lost card", "cards", {"label": "x"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"task,expected\nfine,1\n,2\n", "line 3: the task is empty"),
        (b"task,part\nfine,other\n", "is none of original"),
        (b'{"input": {"question": ""}}', "the task is empty"),
        (b"a,b\n1,2\n", "needs a header with task"),
        (b'{"task": "fine"}\n{"task": \n', "line 2: not valid JSON"),
        (b"task,expected\n", "at least one case"),
    ],
)
def test_a_faulty_file_is_refused_whole(content, message):
    with pytest.raises(InvalidError, match=message):
        cases_in(content)


def test_too_many_cases_are_refused():
    with pytest.raises(TooLargeError):
        cases_in(b"task\n" + b"a\n" * (casesets.MOST_CASES + 1))


WORDS = st.text("ab 退,\"'{}", min_size=1).filter(str.strip)


@given(
    st.lists(
        st.builds(Case, task=WORDS, expected=st.none() | st.integers(-9, 9) | WORDS), min_size=1, max_size=4
    )
)
def test_an_export_reads_back(cases):
    assert cases_in(b"".join(files.as_lines(cases))) == cases


@pytest.mark.parametrize(
    ("output", "expected", "exact", "contains"),
    [
        (" Billing\n", "billing", True, True),
        ("1,200.0", 1200, True, True),
        ("It comes to 1,250.", 1250, False, True),
        ("Total: $1250.50", "total: $1,250.50", False, True),
        ("Python 3.1", "Python 3.10", False, False),
        ([1, 250], 1250, False, False),
        ({"total": [7, 1250]}, 7, False, True),
        ("It is -4 days", "4 days", False, False),
        ("共1，250元", "1250", False, True),
        ("11,250 or 1,2500", 1250, False, False),
        ("It fell to -5, or −5, or -$5", 5, False, False),
        ("温度是负5度", -5, False, True),
        ("−5", "-5", True, True),
        ("3-5 days", 5, False, True),
        ("3-5 days", -5, False, False),
        ("about .5", 5, False, False),
        ("about .50", 0.5, False, True),
        ("On 2026-01-05", "2026-01-05", False, True),
        ("100 of them", 10, False, False),
        ("７", "7", True, True),
        ("7", "007", False, False),
        ('{"b": 1, "a": [2]}', {"a": [2.0], "b": 1}, True, False),
        ("It is 4.", 4, False, True),
        ("14, or 4.5", 4, False, False),
        ("转到退款组", "退款", False, True),
        (None, "0", False, False),
        ("1250.5", "1.250,5", True, True),
        ("It is 1,250.50", "1.2505E+03", False, True),
        ("It is 1 250,5", "1 250,5", False, True),
        ("-5.25", "(5.25)", True, True),
        ("-5", "(5)", False, False),
        ("Müller's", "Müller’s", True, True),
        ("1.13.20", "01.13.20", False, False),
    ],
)
def test_matching(output, expected, exact, contains):
    assert (matches(output, expected, "exact"), matches(output, expected, "contains")) == (exact, contains)


def test_versions_are_kept_and_a_question_counts_once(access):
    first = save(access, tickets(2, 0) * 2)
    assert (first.size, save(access, tickets(2, 0)).version) == (2, 1)
    second = save(access, [Case(task="refund 0 退款", expected="cards"), Case(task="Other")], add=True)
    with access.read() as ctx:
        assert [case.expected for case in casesets.read_cases(ctx, second)] == ["billing", "cards", None]
        assert casesets.get_set(ctx, "tickets", 1).size == 2
    with pytest.raises(InvalidError, match="different expected results"):
        save(access, [Case(task="Same", expected=1), Case(task="same", expected=2)])


def sheet(heading, *rows):
    lines = [f"{heading},question,answer", *(",".join(map(str, row)) for row in rows)]
    return files.read_case_file(io.BytesIO("\n".join(lines).encode()), "cases.csv")


@pytest.mark.parametrize("heading", ["#", "No.", "Row", "序号"])
def test_row_numbers_make_no_new_question_and_a_corrected_sheet_replaces_the_answer(access, heading):
    assert save(access, sheet(heading, *((n, "Refund it", "cards") for n in range(60)))).size == 1
    corrected = save(access, sheet(heading, (1, "Parcel", "delivery"), (2, "Refund it", "billing")), add=True)
    with access.read() as ctx:
        assert [case.expected for case in casesets.read_cases(ctx, corrected)] == ["delivery", "billing"]


def test_a_column_of_words_is_no_row_number(access):
    assert save(access, sheet("row", ("Front", "Its price?", 9), ("Back", "Its price?", 5))).size == 2


def test_a_question_that_repeats_with_other_data_is_kept_and_named(access):
    save(access, sheet("notes", ("old", "Refund it", "cards")))
    both = save(access, sheet("notes", ("corrected", "Refund it", "billing")), add=True)
    assert (both.size, both.tasks) == (2, 1)
    assert "“Refund it” is there 2 times, with different expected results" in both.warnings[1]


def test_a_sealed_set_counts_its_uses_and_shows_no_case(access):
    sealed, good = save(access, tickets(3, 0), sealed=True), advise(access)
    trial = try_out(access, good)
    for _ in range(3):
        last = start(access, good)
    assert (read(access, last).design.use, "overused" in read(access, last).design.warnings[0]) == (4, True)
    with access.read() as ctx:
        assert (trial.result.held_out.fixed, details.case_results(ctx, trial, "fixed")) == (3, [])
        assert "The case set tickets is overused" in [item.headline for item in agenda(ctx)]
        with pytest.raises(ConflictError, match="sealed"):
            casesets.read_cases(ctx, sealed)
    topped_up, renewed = save(access, tickets(3, 1)), save(access, tickets(0, 9))
    assert (topped_up.sealed, topped_up.worn, renewed.worn) == (True, True, False)


def test_a_small_or_unreviewed_set_says_so(access):
    assert "only 49 cases" in save(access, tickets(49, 0)).warnings[0]
    assert "no look-alikes or earlier successes" in save(access, tickets(50, 0)).warnings[0]
    assert save(access, tickets(40, 10)).warnings == []
    with clock_set_to(now() + timedelta(days=31)), access.write() as ctx:
        assert "31 days" in casesets.get_set(ctx, "tickets").warnings[0]
        assert casesets.mark_reviewed(ctx, "tickets").warnings == []


def test_only_a_verified_run_gives_its_output_as_expected(access, send):
    refund = {"kind": "tool", "name": "refund", "input": {"order": 7}, "output": "paid"}
    send(
        {"id": "good", "task": "Refund 7", "output": "Done", "outcome": 1, "steps": [refund]},
        {"id": "bad", "task": "Refund 8", "output": "No", "outcome": 0},
        {"id": "unscored", "task": "Refund 9", "output": "Maybe"},
    )
    with access.read() as ctx:
        made = {case.run_id: case for case in cases_from_runs(ctx, RunChoice())}
        [named] = cases_from_runs(ctx, RunChoice(run_ids=["unscored"]))
    assert {name: (case.part, case.expected) for name, case in made.items()} == {
        "good": ("success", "Done"),
        "bad": ("new", None),
    }
    assert (made["good"].record[0].output, named.expected) == ("paid", None)


def test_cases_are_redacted_and_forgotten(access):
    with access.write() as ctx:
        Privacy.change(ctx, kinds=["email"])
    saved = save(
        access, [Case(task="Refund zebra, a@example.com", expected="billing", user="u-1"), *tickets(1, 0)]
    )
    with access.read() as ctx:
        assert casesets.read_cases(ctx, saved)[0].task == "Refund zebra, [email]"
    done, waiting = try_out(access, advise(access)), start(access, advise(access))
    forget(access, "u-1")
    assert waiting.run(route).body["result"]["held_out"]["inconclusive"] == 1
    with access.read() as ctx:
        left = [casesets.read_cases(ctx, saved), details.case_results(ctx, done, "fixed"), *export_runs(ctx)]
    assert "zebra" not in str(left)
