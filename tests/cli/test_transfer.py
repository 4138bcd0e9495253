import json
import os
import threading

import pytest

from tests.importing import chats, labels, lines, score


@pytest.mark.sqlite_in_ci
def test_import_reports_bad_records_and_missing_files_and_keeps_the_rest(vetloop, tmp_path):
    runs = tmp_path / "runs.jsonl"
    runs.write_text('{"id": "r", "task": "多少订单？", "outcome": true}\n{"task": \n', "utf-8")
    done = vetloop("import", runs, tmp_path / "gone.csv", "--version", "v1", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["runs"]) == (1, 1)
    assert [one["where"] for one in report["rejected"]] == ["runs.jsonl, line 2", str(tmp_path / "gone.csv")]
    [run] = json.loads(vetloop("export", "runs", "--json").stdout)
    assert (run["task"], run["version"]) == ("多少订单？", "v1")


def test_exported_scores_import_as_duplicates(command, send, tmp_path):
    send({"run_id": "r", "dimension": "tone", "source": "human", "rater": "a", "value": 3, "reason": "好"})
    scores = tmp_path / "scores.jsonl"
    scores.write_text(command("export", "scores").stdout, "utf-8")
    done = command("import", scores)
    assert (done.exit_code, done.stdout) == (0, "Stored 0 runs and 0 scores. Skipped 1 duplicate.\n")


def test_import_reads_a_pipe(command, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=['{"task": "t"}'], daemon=True).start()
    assert command("import", pipe).stdout == "Stored 1 run and 0 scores.\n"


def test_a_forgotten_label_is_held_back_given_and_taken_back(command, access, tmp_path):
    (file := tmp_path / "chats.jsonl").write_bytes(lines(*chats(3)).read())
    assert "Outcomes: 1 passed, 2 failed, 0 with no outcome." in command("import", file).stderr
    held = command("import", file, "--version", "v1")
    assert (held.exit_code, "vetloop imports label 2" in held.stderr) == (1, True)
    assert "Labelled 3 earlier runs" in command("imports", "label", 2).stdout
    assert (labels(access), "chat messages" in command("imports", "show", 2).stdout) == (["v1"] * 3, True)
    for number in (2, 1):
        done = command("imports", "take-back", number, "--reason", "Wrong file")
        assert done.stdout == f"Import {number} is taken back.\n"
    assert (labels(access), command("imports", "list").stdout.count("taken back")) == ([], 2)


def test_files_that_correct_each_other_are_stored_once(command, tmp_path):
    passed, failed = tmp_path / "passed.jsonl", tmp_path / "failed.jsonl"
    for file, value in ((passed, 1), (failed, 0)):
        file.write_bytes(lines(score(value)).read())

    def stored(*files):
        return [one["scores"] for one in json.loads(command("import", "--json", *files).stdout)["imports"]]

    assert [stored(passed, failed) for _ in range(2)] == [[1, 1], [0, 0]]
    assert [stored(failed, passed) for _ in range(2)] == [[0, 1], [0, 0]]
