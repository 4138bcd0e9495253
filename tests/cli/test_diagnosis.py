import json
from dataclasses import replace

from benchmarks.diagnosis import simulate
from tests.mining import planned


def test_diagnose_gives_figures_the_next_step_and_adjustments(command, send):
    send(*planned(simulate(1, lambda run: replace(run, tools=("search",), tool_failures=0.7), runs=70)))
    told = command("diagnose").stdout
    assert all(part in told for part in ("search fails often", "% to ", "Next:", "Lower the weight"))
    assert json.loads(command("diagnose", "--json").stdout)["findings"][0]["kind"] == "failing tool"
