import pytest

from core.runs.model import Run
from core.runs.redaction import KINDS, Privacy, Redactor

redactor = Redactor(Privacy(kinds=KINDS, rules=[{"name": r"order\1", "pattern": r"ORD-\d+"}]))


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("Write to a.b+c@example.co.uk.", "Write to [email]."),
        ("邮箱是user@example.com，电话13800138000。", "邮箱是[email]，电话[phone]。"),
        ("Call +44 20 7946 0958 or (212) 555-0123.", "Call [phone] or [phone]."),
        ("卡号4111 1111 1111 1111谢谢", "卡号[card]谢谢"),
        ("身份证11010519491231002X", "身份证[national id]"),
        ("key sk-abcdefghijklmnop1234", "key [secret]"),
        (r'{"text": "Call:\n13800138000"}', r'{"text": "Call:\n[phone]"}'),
        ("About ORD-17", r"About [order\1]"),
    ],
)
def test_matches_become_the_name_of_their_rule(text, redacted):
    assert redactor.text(text) == redacted
    assert redactor.text(redacted) == redacted


@pytest.mark.parametrize(
    "text",
    ["2026-12-01T09:30:00Z", "1764581400000", "0.4111111111111111", "$1,234.50", "task-management-system-v2"],
)
def test_ordinary_figures_and_words_stay(text):
    assert redactor.text(text) == text


def test_every_free_field_of_a_run_is_redacted_and_the_user_stays_findable():
    mail = "x@example.com"
    inner = {
        "input": {mail: 1, "y@example.com": 2, "phone": 13800138000.0},
        "error": mail,
        mail: None,
        "note": [mail],
    }
    step = {"reasoning": mail, "candidates": [{"action": mail, "state": mail, "score": 1}], "steps": [inner]}
    run = redactor.run(Run(task=mail, output=mail, features={"a": mail}, extra=mail, user=mail, steps=[step]))
    assert run.user == mail
    assert "@" not in run.model_dump_json(exclude={"user"})
    assert list(run.steps[0].steps[0].input.values()) == [1, 2, "[phone]"]
