import json

import pytest


@pytest.mark.sqlite_in_ci
def test_compare_prints_json_words_or_the_known_labels(command, vetloop, send):
    send(*({"task": f"t{n}", "version": v, "outcome": v == "old"} for n in range(8) for v in ("old", "new")))
    figures = json.loads(command("compare", "old", "new", "--json").stdout)
    assert [figures[name] for name in ("pairs", "difference", "verdict")] == [8, -1, "worse"]
    assert (figures["a"]["runs"], figures["a"]["mean"], len(figures["interval"])) == (8, 1, 2)
    assert command("compare", "new", "old").stdout.startswith("old is better than new.")
    refused = vetloop("compare", "old", "newer", "--json")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "The known versions are: new, old." in refused.stderr
