"""The lists of commands and routes are those of the code."""

import pytest

from tests.docs.write_reference import GENERATED, commands_page, routes_page
from tests.manual import text_of


@pytest.mark.parametrize("page", GENERATED)
def test_the_page_is_up_to_date(page):
    assert text_of(page) == GENERATED[page](), "Run `make reference`."


def test_a_synopsis_tells_arguments_flags_and_required_options_apart():
    page = commands_page()
    assert "`vetloop rollout widen LABEL --reason=TEXT [--percent=N]`" in page
    assert "`vetloop restore PATH [--replace]`" in page


def test_a_route_names_its_scope_only_if_it_is_not_the_usual_one():
    rows = {line.split("`")[1]: line for line in routes_page().splitlines() if line.startswith("| `")}
    assert rows["POST /guidance"].endswith("Scope: `guidance`. |")
    assert rows["GET /health"].endswith("Scope: none. |")
    assert "Scope" not in rows["GET /draft"] + rows["PATCH /draft"]
