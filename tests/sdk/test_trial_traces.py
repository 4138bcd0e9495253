"""What is traced in a trial is the trial's, whichever arrives first."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from sqlmodel import select

from core.admin.forgetting import forget
from core.runs.bodies import export_runs, get_run, load_runs
from core.trials.cases import Case
from core.trials.store import attempts_of
from db.tables.runs import RunRow
from tests.team import bearer, new_key
from tests.traced import Traced, export, list_ids
from tests.tried import advise, save, start, tickets
from vetloop_sdk import Offline, Run, TrialError
from vetloop_sdk.tracing import trials


def assert_none_shows(access):
    with access.read() as ctx:
        assert ctx.session.exec(select(RunRow.id).where(RunRow.counted())).all() == []
        assert [*export_runs(ctx), *list_ids(ctx)] == []


def own_runs(access, trial):
    with access.read() as ctx:
        return [get_run(ctx, one.run_id) for one in attempts_of(ctx, trial.id)]


def tools(run):
    return [(step.name, step.input) for step in run.steps if step.kind == "tool"]


def opened(access, cases=None, **plan):
    save(access, cases or tickets(2, 0), sealed=True)
    return start(access, advise(access), **plan)


@pytest.mark.parametrize("exported", ["at once", "afterwards", "elsewhere"])
@pytest.mark.parametrize("is_global", [True, False])
def test_the_run_has_its_steps_and_no_span_is_ever_live(access, monkeypatch, exported, is_global):
    traced, trial = Traced(monkeypatch if is_global else None), opened(access)

    def send():
        for span in traced.ended():
            assert export(access, span).rejected == []
            assert_none_shows(access)

    def agent(case):
        with Run(Offline(), case.task) as run:
            run.guidance()
            traced.agent(case.text, "billing")
        if exported == "at once":
            send()

    trial.run(agent, workers=1 if exported == "at once" else 2)
    runs = own_runs(access, trial)
    for run in runs:
        assert (tools(run), run.outcome, run.model) == ([("refund", {"order": 7})], 1, "gpt-4o-mini")
        assert (len(run.steps), run.conversation_id, run.steps[0].input) == (4, None, run.task)
    if exported == "afterwards":
        send()
        assert own_runs(access, trial) == runs


def test_spans_that_only_an_exporter_has_join_before_or_after_and_change_no_ending(access, monkeypatch):
    monkeypatch.setattr(trials._collector, "on_end", lambda span: None)  # As if of another process.
    traced, trial, late = Traced(monkeypatch), opened(access), []

    def agent(case):
        traced.agent(case.text)
        with suppress(KeyError), traced.span("graph", attributes={"vetloop.outcome": 0, "input.value": "x"}):
            raise KeyError
        first, *rest = traced.ended()
        export(access, first)
        late.extend(rest)
        return "billing"

    trial.run(agent)
    assert [len(run.steps) for run in own_runs(access, trial)] == [1] * 4
    export(access, *late)
    assert [(len(run.steps), run.outcome, run.error) for run in own_runs(access, trial)] == [(5, 1, None)] * 4
    assert_none_shows(access)


def test_tries_that_crashed_and_were_run_again_stay_hidden_and_out_of_the_run(access, monkeypatch):
    traced, trial = Traced(monkeypatch), opened(access)

    def broken(case):
        with traced.span("graph", attributes={"input.value": case.text}):
            raise ConnectionError("The model is down")

    with pytest.raises(TrialError, match="in a row"):
        trial.run(broken)
    crashes = traced.ended()
    export(access, *crashes[:2])
    trial.run(lambda case: traced.agent(case.text, "billing"))
    export(access, *crashes[2:], *traced.ended())
    assert [(len(run.steps), run.error) for run in own_runs(access, trial)] == [(4, None)] * 4
    assert_none_shows(access)


def test_threads_and_checks_are_the_trials_too_and_what_follows_is_live(access):
    traced, trial = Traced(), opened(access, scoring="check")

    def agent(case):
        with ThreadPoolExecutor() as pool:
            return pool.submit(traced.agent, case.text).result()

    with traced.span("nightly job"):
        trial.run(agent, check=lambda case, output: bool(traced.agent(f"Grade {case.text}")))
    *inside, _job = traced.ended()
    export(access, *inside)
    assert [len(run.steps) for run in own_runs(access, trial)] == [4] * 4
    assert_none_shows(access)
    traced.agent("A customer")
    export(access, *traced.ended())
    with access.read() as ctx:
        assert len(list_ids(ctx)) == 1


@pytest.mark.parametrize("trace_first", [True, False])
def test_a_trace_that_names_a_trials_guidance_is_the_trials(access, client, trace_first):
    traced, trial = Traced(), opened(access)
    one = client.get(f"/trials/{trial.id}/assignments").json()[0]
    given = client.post("/guidance", json={"task": "Refund", "trial": trial.id, "arm": one["arm"]}).json()[
        "id"
    ]
    with traced.span("turn", attributes={"vetloop.guidance_ids": given}):
        traced.agent("Refund")
    run = {"task": "Refund", "output": "billing", "guidance_ids": [given]}
    sendings = [
        lambda: [export(access, span) for span in traced.ended()],
        lambda: client.post(f"/trials/{trial.id}/runs", json={"attempt": one["attempt"], "run": run}),
    ]
    for send in sendings if trace_first else sendings[::-1]:
        send()
        assert_none_shows(access)
    with access.read() as ctx:
        [attempt] = attempts_of(ctx, trial.id, "scored")
        assert tools(get_run(ctx, attempt.run_id)) == [("refund", {"order": 7})]


def test_a_tenants_key_stores_no_trace_of_a_trial(access, client, monkeypatch):
    traced, trial = Traced(monkeypatch), opened(access)
    trial.run(lambda case: traced.agent(case.text))
    headers = bearer(new_key(access, tenant="acme")) | {"content-type": "application/x-protobuf"}
    reply = client.post("/traces", content=encode_spans(traced.ended()).SerializeToString(), headers=headers)
    assert b"cannot store a run of a trial" in reply.content
    assert_none_shows(access)


def test_forgetting_a_customer_erases_the_traces_of_their_cases(access, monkeypatch):
    cases = [Case(task=f"Refund for {user}", expected="billing", user=user) for user in ("ann", "bob")]
    traced, trial = Traced(monkeypatch), opened(access, cases)
    trial.run(lambda case: traced.agent(case.text))
    export(access, *traced.ended())
    forget(access, "ann")
    with access.read() as ctx:
        kept = [
            run.model_dump_json() for run in load_runs(ctx, ctx.session.exec(select(RunRow.key))).values()
        ]
    assert [sum(f"Refund for {user}" in run for run in kept) for user in ("ann", "bob")] == [0, 4]
