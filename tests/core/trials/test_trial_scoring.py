import pytest

from core import jobs
from core.base.errors import ConflictError, InvalidError
from core.gate import trials
from core.judging.judges import JudgeSettings, current_panel
from core.trials import blind, opening, store
from core.trials.cases import Case
from tests import judged as judging
from tests.tried import advise, read, route, save, start, tickets


def test_people_score_blind_and_like_answers_once(access):
    save(access, tickets(6, 2))
    trial = start(access, advise(access), scoring="people")
    trial.run(route, arm="baseline")
    with access.read() as ctx:
        assert blind.next_answer(ctx, read(access, trial)) is None
    status, asked = trial.run(route), 0
    assert status.verdict is None
    while (current := read(access, trial)).state == "open":
        with access.write() as ctx:
            answer = blind.next_answer(ctx, current)
            assert not {"baseline", "candidate"} & set(answer.id.split("-"))
            trials.label(ctx, trial.id, answer.id, answer.output == answer.case.expected)
        asked += 1
    assert (asked, current.verdict) == (14, "passed")
    with pytest.raises(ConflictError), access.write() as ctx:
        trials.label(ctx, trial.id, answer.id, False)


def test_only_a_trusted_judge_scores_a_trial(access, endpoint, send):
    judging.set_up(access, endpoint)
    endpoint.default = lambda request: judging.verdict(int("billing" in request.text))
    save(access, [Case(task=case.task) for case in tickets(7, 0)])
    good = advise(access)
    with pytest.raises(ConflictError, match="not trusted"):
        start(access, good, scoring="judge")
    with access.read() as ctx:
        agreeing = {"source": "judge", "rater": current_panel(ctx).for_task_type(None).name}
    labelled = judging.labelled_runs(60)
    send(*labelled, *(label | agreeing for label in labelled if "run_id" in label))
    assert start(access, good, scoring="judge").run(route).verdict == "passed"
    by_job, overtaken = start(access, good, scoring="judge"), start(access, good, scoring="judge")

    def stop_at_the_last(status):
        if not status.body["progress"]["waiting"]:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        by_job.run(route, progress=stop_at_the_last)
    with access.read() as ctx:
        [job] = [job for job in jobs.list_jobs(ctx) if job.arguments == {"trial": by_job.id}]
    judging.finish(access, job.key)
    assert read(access, by_job).verdict == "passed"
    cancelled = start(access, good, scoring="judge")

    def cancel_meanwhile(_request):
        with access.write() as ctx:
            opening.cancel(ctx, cancelled.id)
        return judging.verdict(1)

    endpoint.script.append(cancel_meanwhile)
    assert cancelled.run(lambda case: "Not asked before").state == "cancelled"
    with access.read() as ctx:
        assert store.attempts_of(ctx, cancelled.id, "scored") == []
    with access.write() as ctx:
        JudgeSettings.change(ctx, advice="Be strict.")
    with pytest.raises(ConflictError, match="judge has changed"):
        overtaken.run(route)


def test_a_check_decides_and_a_run_without_one_is_refused(access):
    save(access, tickets(6, 0))
    trial = start(access, advise(access), scoring="check")
    with pytest.raises(InvalidError, match="no outcome"):
        trial.run(route)
    assert trial.run(route, check=lambda case, output: output == case.expected).verdict == "passed"
