"""The command's help is whole, and the manual's command lines parse and, where they can, run."""

import json
import re
from pathlib import Path

import pytest
from typer.main import get_command

from core.policies import draft
from tests.manual import PAGES, prose_of, shell_lines
from vetloop.main import PANELS, cli

VETLOOP = get_command(cli)
# They never return, or need a model, an agent, a repository or an empty database.
ONLY_PARSED = {"serve", "demo", "worker", "judge", "learn", "doctor", "trial", "improve", "restore"}


def find(words):
    """The command that the first words name, and the rest."""
    found = VETLOOP
    while words and hasattr(found, "commands") and words[0][0] != "-":
        assert words[0] in found.commands, f"There is no command {words[0]} in {found.name or 'vetloop'}"
        found, words = found.commands[words[0]], words[1:]
    return found, words


def check_options(words):
    found, rest = find(words)
    known = {name for one in found.params for name in [*one.opts, *one.secondary_opts]} | {"--help"}
    assert set(re.findall(r"(?<![^\s[])--[\w-]+", " ".join(rest))) <= known, words


def leaves(group=VETLOOP, above="vetloop"):
    for name, one in group.commands.items():
        yield from leaves(one, f"{above} {name}") if hasattr(one, "commands") else [(f"{above} {name}", one)]


def test_every_command_has_a_panel():
    assert list(VETLOOP.commands) == [name for names in PANELS.values() for name in names]


def test_every_command_and_parameter_has_help():
    lacking = [(name, one.name) for name, found in leaves() for one in [found, *found.params] if not one.help]
    assert lacking == []


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_parse(page):
    for span in re.findall(r"`vetloop ([^`]+)`", prose_of(page)):
        check_options(span.split())
    for words in shell_lines(page):
        if "vetloop" in words[:-1]:
            check_options(arguments := words[words.index("vetloop") + 1 :])
            if not is_synopsis(arguments):
                found, rest = find(arguments)
                found.make_context(found.name, rest)


def is_synopsis(words):
    return any(word.startswith(("[", "--help")) for word in words)


def runnable(page):
    """Nothing that names a place outside the test's own folder."""
    return [
        words[1:]
        for words in shell_lines(page)
        if words[0] == "vetloop" and words[1] not in ONLY_PARSED and not is_synopsis(words)
        if not any(word.startswith(("/", "~", "..")) for word in words)
    ]


@pytest.fixture
def examples(access, send, tmp_path, monkeypatch):
    """The files, runs and draft that the examples take for granted."""
    monkeypatch.chdir(tmp_path)
    for name in ("runs", "old", "new"):
        runs = ({"task": f"{name} {number}", "outcome": number % 2} for number in range(4))
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, runs)))
    Path("labels.csv").write_text("run_id,dimension,source,rater,value\nRUN_ID,success,human,reviewer-2,fail")
    Path("tickets.csv").write_text("task,expected\n" + "".join(f"Refund {n},billing\n" for n in range(20)))
    send({"id": "RUN_ID", "task": "Refund order 7", "user": "customer-7", "outcome": 0})
    for prompt, release in (("Be exact.", True), ("Be brief.", False)):
        with access.write() as ctx:
            draft.edit(ctx, draft.PolicyEdit(prompt=prompt))
            if release:
                draft.release(ctx, "The first prompt")


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize("page", [*filter(runnable, PAGES)])
def test_the_commands_run(page, command, examples, endpoint):
    for words in runnable(page):
        done = command(*(endpoint.url if "://" in word else word for word in words), typed="y\n")
        assert done.exit_code == 0, (words, done.output)
