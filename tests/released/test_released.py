"""What each release offered still works. Each JSON file here lists one release's names."""

import inspect
import json
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from typer.main import get_command

from api import api
from core.moved import MOVED
from tests.manual import ROOT
from vetloop.main import cli

RELEASES = {file.stem: json.loads(file.read_text()) for file in Path(__file__).parent.glob("*.json")}


@pytest.fixture(params=sorted(RELEASES))
def released(request):
    return RELEASES[request.param]


def flags_of(name):
    command = get_command(cli)
    for word in name.split():
        command = command.commands[word]
    return {flag for option in command.params for flag in [*option.opts, *option.secondary_opts]}


def test_commands_keep_their_flags(released):
    lost = {name: set(flags) - flags_of(name) for name, flags in released["commands"].items()}
    assert {name: flags for name, flags in lost.items() if flags} == {}


def test_routes_are_still_served(released):
    served = {f"{method.upper()} {path}" for path, item in api.openapi()["paths"].items() for method in item}
    assert set(released["routes"]) - served == set()


def imported(name):
    module, _, attribute = name.partition(":")
    return getattr(__import__(module, fromlist=[attribute]), attribute)


def still_takes(thing, arguments):
    """Names that begin with an underscore are a library's own."""
    now = inspect.signature(thing).parameters
    ours = [name for name in arguments if not name.startswith("_")]
    positional = [name for name, one in now.items() if one.kind <= one.POSITIONAL_OR_KEYWORD]
    in_order = [name for name in ours if name in positional]
    added = [one for name, one in now.items() if name not in arguments and one.kind != one.VAR_KEYWORD]
    return (
        set(ours) <= now.keys()
        and [name for name in positional if not name.startswith("_")][: len(in_order)] == in_order
        and all(one.default is not one.empty for one in added)
    )


def test_python_names_take_the_same_arguments(released):
    things = {name: imported(name) for name in released["python"]}
    called = {name: arguments for name, arguments in released["python"].items() if arguments}
    assert [name for name, arguments in called.items() if not still_takes(things[name], arguments)] == []


def test_a_lost_moved_or_required_argument_would_be_noticed():
    changed = [lambda a: 0, lambda b, a: 0, lambda a, c=0, b=0: 0, lambda a, b, c: 0]
    assert not any(still_takes(function, ["a", "b"]) for function in changed)
    assert still_takes(lambda a, b, c=0: 0, ["a", "b"])


@pytest.mark.parametrize("old", sorted(MOVED))
def test_an_old_path_gives_the_module_itself(old):
    """A copy would have caches, locks and classes of its own."""
    before, now = import_module(old), import_module(MOVED[old])
    if hasattr(now, "__path__"):
        assert all(getattr(before, name) is getattr(now, name) for name in getattr(now, "__all__", ()))
    else:
        assert before is now
        assert now.__spec__.name == MOVED[old]


def test_an_old_path_works_as_a_programs_first_import():
    program = (
        "import core.workflows.review; from core.learning.trials import store, standing; "
        "print(core.workflows.review.approve.__module__, store.__name__, standing.__name__)"
    )
    printed = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert printed.stdout.split() == ["core.gate.review", "core.trials.store", "core.gate.tested"]


def test_a_module_that_never_was_is_not_found():
    with pytest.raises(ModuleNotFoundError):
        import_module("core.workflows.nothing")


def test_nothing_of_ours_uses_an_old_path():
    old = re.compile("|".join(path.replace(".", r"(?:[./]| import )") + r"\b" for path in MOVED))
    folders = ("api", "benchmarks", "cli", "core", "db", "docs", "pages", "sdk", "tests")
    files = {
        file for folder in folders for kind in ("py", "md") for file in ROOT.glob(f"{folder}/**/*.{kind}")
    }
    files -= {ROOT / "core/moved.py", Path(__file__)}
    assert [file.name for file in [*files, ROOT / "app.py"] if old.search(file.read_text("utf-8"))] == []
