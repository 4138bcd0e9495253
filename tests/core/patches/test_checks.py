import ast

import pytest

from core.base.errors import InvalidError
from core.patches.checks import Checks
from core.patches.danger import added_dangers
from core.patches.offers import Offer, RefusedError
from core.patches.repository import Repository
from core.patches.settings import ImproveSettings
from core.patches.sources import Sources
from core.runs.redaction import Privacy, Redactor
from tests.patching import NEW_TEST, offer, scratch_repository


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    repository = Repository(scratch_repository(tmp_path_factory.mktemp("shop")))
    settings = ImproveSettings.read(repository.folder)
    return Checks(repository, Sources.of(repository, settings), settings, Redactor(Privacy(kinds=["email"])))


REFUSED = [
    ("outside the allow-list", offer("2", "1", "deploy.py")),
    ("outside the allow-list", offer("2", "1", "agent/../deploy.py")),
    ("outside the allow-list", offer("2", "1", "agent/link.py")),
    ("outside the allow-list", offer(test_path="tests/../test_up.py")),
    ("outside the allow-list", offer(test_path="tests/conftest.py")),
    ("protected file", offer("2", "1", "agent/billing.py")),
    ("protected file", offer("[tool]", "[project]", "pyproject.toml")),
    ("existing test", offer("1)", "0)", "tests/test_orders.py")),
    ("existing test", offer(test_path="tests/test_ORDERS.py")),
    ("no test", offer(test_code=" ")),
    ("too large", offer("0" + "\nx = 1" * 60)),
    ("too large", offer(repr("x" * 20_000))),
    ("too large", offer(test_code=NEW_TEST + "\n" * 80)),
    ("does not apply", offer(find="sum(orders)")),
    ("does not apply", offer(find="orders")),
    ("does not apply", offer("len(orders)")),
    ("does not parse", offer("len(orders")),
    ("does not parse", offer("0\nreturn 1")),
    ("does not parse", offer("five", "5", "agent/limits.json")),
    ("does not parse", offer(test_code="def test(:")),
    ("dangerous", offer("eval(orders)")),
    ("dangerous", offer(test_code="import subprocess\n" + NEW_TEST)),
    ("dangerous", offer("0  # \u202e")),
    ("private text", offer('len("customer@example.com")')),
    ("low confidence", offer(confidence=0.69)),
    ("low confidence", offer(confidence=90)),
    ("low confidence", offer(rationale=" ")),
]


@pytest.mark.parametrize(("reason", "offered"), REFUSED)
def test_each_refusal(checks, reason, offered):
    with pytest.raises(RefusedError) as refused:
        checks.check(Offer(**offered))
    assert refused.value.reason == reason


def test_the_model_reads_no_test_link_or_protected_file(checks):
    assert set(checks.sources.editable) == {"agent/orders.py", "agent/limits.json", "agent/提示.txt"}


def test_chinese_text_and_windows_line_ends_survive_the_diff(checks):
    checked = checks.check(Offer(**offer("客服。\n只算已付款的订单。\n", "客服。\n", "agent/提示.txt")))
    assert "+只算已付款的订单。\r\n" in checked.diff
    assert checks.repository.applied(checks.repository.head, checked.diff) == checked.tree


def test_tests_may_lie_at_the_top_of_the_repository(checks):
    settings = checks.settings.model_copy(update={"test_folder": "."})
    flat = Checks(checks.repository, Sources.of(checks.repository, settings), settings, checks.redactor)
    assert "+++ b/test_paid.py" in flat.check(Offer(**offer(test_path="test_paid.py"))).diff


def test_new_wording_does_not_make_a_new_change(checks):
    reworded = offer("orders.count( 'paid' )  # Paid only.", summary="Other", test_path="tests/test_other.py")
    first, same, other = (checks.check(Offer(**one)).fingerprint for one in (offer(), reworded, offer("1")))
    assert first == same != other


@pytest.mark.parametrize(
    "code",
    [
        "import socket",
        "from os import system as run",
        "from os import *",
        "import os as tools\ntools.remove(name)",
        "import os\nkeep = os",
        "import os.path\nos.environ['KEY']",
        "from urllib import request",
        "run = exec",
        "getattr(thing, name)",
        "thing.__class__.__subclasses__()",
        "open(name, 'w')",
        "Path(name).open(mode='a')",
        "Path(name).unlink()",
        "import sys\nsys.exit(0)",
    ],
)
def test_dangerous_code_is_found(code):
    assert added_dangers(ast.parse(""), ast.parse(code))


@pytest.mark.parametrize(
    "code",
    [
        "import os\nos.path.join(a, b)",
        "import re\nre.compile('a')",
        "from urllib.parse import quote\nquote(a)",
        "import urllib.parse\nurllib.parse.quote(a)",
        "code = requests = 1\nprint(code, requests)",
        "open(name).read()",
        "getattr(thing, 'name', None)",
        "messages = [prompts.system]",
    ],
)
def test_everyday_code_is_let_through(code):
    assert added_dangers(ast.parse(""), ast.parse(code)) == []


def test_a_dangerous_call_may_stay_but_not_change():
    before = "import subprocess\nsubprocess.run(['ls'])\n"
    assert added_dangers(ast.parse(before), ast.parse(f"x = 1\n{before}")) == []
    assert added_dangers(ast.parse(before), ast.parse(before.replace("ls", "pwd"))) == ["subprocess.run"]


@pytest.mark.parametrize(
    "text", ["[improve", "improve = 1", "[improve]\nalow = []", '[improve]\nallow = ["../*"]']
)
def test_wrong_settings_are_named(tmp_path, text):
    (tmp_path / "vetloop.toml").write_text(text)
    with pytest.raises(InvalidError):
        ImproveSettings.read(tmp_path)
