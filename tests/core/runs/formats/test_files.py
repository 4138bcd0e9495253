import gzip
import io
import json

import openpyxl
import pytest

from core.base.errors import InvalidError
from core.runs.formats import files, read_file, read_runs, read_scores
from core.runs.formats.documents import FORMATS_READ
from core.runs.limits import MAX_NESTING, MAX_STEPS

RUNS = [{"id": "1", "task": "今天有多少有效订单？", "outcome": 1}, {"id": "2", "task": "Refund $5 *now*"}]
LINES = [json.dumps(run, ensure_ascii=False) for run in RUNS]
TEXT = "\n".join(LINES) + "\n"


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "gbk")),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        "\n\n" + "\n \n".join(LINES),
        "".join(f"\ufeff{line}\n" for line in LINES),
        json.dumps(RUNS),
        json.dumps(RUNS, indent=2),
        "[\n" + ",\n".join(LINES) + "\n]",
        "\n".join(json.dumps(run, indent=2) for run in RUNS),
        json.dumps({"runs": RUNS}, indent=2),
    ],
)
def test_a_run_file_reads_alike_however_it_was_saved(clean, content):
    assert [run.model_dump(exclude_defaults=True) for run in clean(content)] == RUNS


def test_an_encoding_is_found_after_many_english_lines(clean):
    runs = clean((f"{LINES[1]}\n" * 3000 + LINES[0]).encode("gbk"))
    assert runs[-1].task == RUNS[0]["task"]


def test_a_bad_line_is_named_and_the_others_are_kept(read):
    lines = ['{"task": "cut', LINES[0], '{"task": "x", "outcome": 7}', "7", '{"id": "3"}', LINES[1]]
    runs, rejected = read("\n".join(lines))
    assert [run.id for run in runs] == ["1", "2"]
    assert rejected == [
        "f, line 1: not valid JSON: Unterminated string starting at column 10",
        "f, line 3: outcome: Input should be less than or equal to 1",
        "f, line 4: a record should be a JSON object",
        f"f, line 5: a run needs a task or messages. {FORMATS_READ}",
    ]


def test_a_character_cut_in_half_costs_only_its_line(read):
    runs, rejected = read(TEXT.encode() + '{"task": "订'.encode()[:-1])
    assert [run.task for run in runs] == [run["task"] for run in RUNS]
    assert rejected[0].startswith("f, line 3: some bytes are not in the encoding")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (TEXT.encode("utf-16-le"), "without a byte order mark"),
        (b"Dear team,\nhello", "neither JSON nor a score table"),
        (gzip.compress(TEXT.encode()), "gzip"),
        (b"\xd0\xcf\x11\xe0....", "save it as xlsx"),
        (b"PK\x03\x04....", "not a readable xlsx"),
        (json.dumps(RUNS, indent=1)[:-20], "not valid JSON"),
        (TEXT.encode("utf-16")[:-1], "cut short"),
    ],
)
def test_an_unreadable_file_is_one_rejection_with_its_cause(read, content, cause):
    (rejection,) = read(content)[1]
    assert cause in rejection


def test_json_lines_are_read_as_they_are_needed_and_the_stream_stays_open():
    stream = io.BytesIO(TEXT.encode() * 20_000)
    records = read_file(stream, "f")
    assert next(records).where == "f, line 1"
    assert stream.tell() < 100_000
    records.close()
    assert not stream.closed


@pytest.mark.parametrize("depth", [MAX_NESTING, 100_000])
def test_deep_nesting_is_refused(read, depth):
    runs, rejected = read('{"task": "x", "output": ' + "[" * depth + "]" * depth + "}\n" + LINES[0])
    assert (len(runs), rejected) == (1, [f"f, line 1: nested more than {MAX_NESTING} levels deep"])


def test_the_deepest_run_allowed_can_be_written_and_read_back(clean):
    step = {"name": "leaf"}
    for _ in range(MAX_NESTING // 2 - 2):
        step = {"steps": [step]}
    (run,) = clean({"task": "x", "steps": [step]})
    assert clean(run.model_dump_json(exclude_none=True)) == [run]


def test_too_many_steps_are_refused_at_any_depth(read):
    assert "at most 20,000 steps" in read({"task": "x", "steps": [{"steps": [{}] * MAX_STEPS}]})[1][0]


def test_an_overlong_line_costs_only_itself(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_DOCUMENT_BYTES", 200)
    runs, (rejection,) = read(f"{LINES[0]}\n{json.dumps({'task': 'x' * 900})}\n{LINES[1]}")
    assert len(runs) == 2
    assert rejection.startswith("f, line 2: larger than")


def test_a_body_holds_one_record_or_an_array():
    assert [record.where for record in read_runs(LINES[0].encode())] == ["record 1"]
    good, bad = read_runs(json.dumps([RUNS[0], {"outcome": 1}]).encode())
    assert (good.item.id, bad.where) == ("1", "record 2")
    (score,) = read_scores(b'{"run_id": 7, "dimension": "success", "source": "human", "value": true}')
    assert (score.item.run_id, score.item.value) == ("7", 1)


@pytest.mark.parametrize("body", [b"", b"{", b'"\xff"', b"[" * 100_000, b"1" * 5000])
@pytest.mark.parametrize("reader", [read_runs, read_scores])
def test_a_body_that_is_not_json_is_refused_at_once(reader, body):
    with pytest.raises(InvalidError):
        reader(body)


def test_a_line_of_several_megabytes_is_read_whole_or_refused_by_itself(monkeypatch):
    monkeypatch.setattr(files, "MAX_DOCUMENT_BYTES", 3_000_000)
    lines = [json.dumps({"task": "订" * size}, ensure_ascii=False) for size in (1, 2_500_000, 3_500_000, 2)]
    records = [*files.read_file(io.BytesIO("\r\n".join(lines).encode()), "runs.jsonl")]
    assert [len(records[place].item.task) for place in (0, 1, 3)] == [1, 2_500_000, 2]
    assert records[2].where == "runs.jsonl, line 3"


def test_styled_empty_cells_in_a_workbooks_last_column_change_nothing():
    book = openpyxl.Workbook()
    book.active.append(["run_id", "dimension", "source", "value"])
    for number in range(120):
        book.active.append([f"r{number}", "success", "human", 0])
        book.active.cell(number + 2, 16_384).font = openpyxl.styles.Font(bold=True)
    book.active.cell(121, 9000, "stray")
    book.save(saved := io.BytesIO())
    *good, last = files.read_file(saved, "scores.xlsx")
    assert [(record.item.run_id, record.item.value) for record in good] == [
        (f"r{at}", 0) for at in range(119)
    ]
    assert (last.where, "more cells" in last.why) == ("scores.xlsx, sheet Sheet, row 121", True)
