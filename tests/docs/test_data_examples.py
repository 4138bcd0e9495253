"""The manual's JSON, CSV and TOML go through the readers that they are written for."""

import io
import json
import tomllib

import pytest

from core.base.webhook import Announcement
from core.patches.settings import ImproveSettings
from core.proposals.skills import Skill
from core.runs.formats import read_file
from core.runs.records import Record
from core.trials.files import read_case_file
from tests.manual import blocks, pages_with


def read_import(example, _folder):
    assert {type(one) for one in read_file(io.BytesIO(example.encode()), "example")} == {Record}


def read_cases(example, _folder):
    cases = read_case_file(io.BytesIO(example.encode()), "example")
    assert all(case.also_accepted or case.checks_calls or "input" in case.data for case in cases)


def read_skill(example, _folder):
    assert Skill.parse(json.loads(example)).steps


def read_message(example, _folder):
    assert json.loads(example).keys() <= {*Announcement.model_fields, "project", "text"}


def read_improve_settings(example, folder):
    whole = example if "improve" in tomllib.loads(example) else f"[improve]\n{example}"
    (folder / "vetloop.toml").write_text(whole, "utf-8")
    assert ImproveSettings.read(folder) != ImproveSettings()


READERS = {
    "docs/reference/cases.md": read_cases,
    "docs/reference/skills.md": read_skill,
    "docs/reference/webhook.md": read_message,
    "docs/reference/patches.md": read_improve_settings,
}
LANGUAGES = ("json", "jsonl", "csv", "toml")


@pytest.mark.parametrize("page", pages_with(*LANGUAGES))
def test_the_examples_are_accepted(page, tmp_path):
    """A page whose examples are not for `vetloop import` needs a line in READERS."""
    for example in blocks(page, *LANGUAGES):
        READERS.get(page, read_import)(example, tmp_path)
