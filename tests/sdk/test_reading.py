from datetime import UTC, datetime

import pandas as pd
import pytest

from benchmarks.server import free_port
from vetloop_sdk import ReadError, reading


def test_runs_and_scores_become_data_frames(connect, server, project, monkeypatch):
    monkeypatch.setattr(reading, "PAGE_SIZE", 2)
    vetloop = connect(server.url, project)
    for number in range(5):
        with vetloop.run(f"订单 {number}", id=f"r{number}", task_type="a&b=c") as run:
            run.tool("look_up")
            run.outcome = number % 2
    vetloop.score("r0", 4, dimension="tone", source="human", rater="reviewer-1")
    assert vetloop.flush(60)

    runs = pd.DataFrame(vetloop.runs(task_type="a&b=c", until=datetime.now(UTC)))
    assert (runs.id.tolist(), runs.outcome.sum()) == (["r4", "r3", "r2", "r1", "r0"], 2)
    assert [run["steps"][0]["name"] for run in vetloop.runs(outcome="passed", steps=True)] == ["look_up"] * 2
    assert pd.DataFrame(vetloop.scores()).groupby("dimension").value.sum().to_dict() == {
        "success": 2,
        "tone": 4,
    }
    assert [one["run_id"] for one in vetloop.scores(source="human", since=datetime.now(UTC).date())] == ["r0"]


def test_a_refusal_or_an_outage_is_raised(connect, server, project):
    with pytest.raises(ReadError) as refused:
        list(connect(server.url, project, api_key="vl_0_unknown").runs())
    with pytest.raises(ReadError) as away:
        list(connect(f"http://127.0.0.1:{free_port()}", project).scores())
    assert (refused.value.code, away.value.code) == ("unauthenticated", None)
