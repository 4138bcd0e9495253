from core.runs.blinding import blinded
from core.runs.bodies import export_runs, to_json
from core.runs.conversation import MOST_TURNS, conversation_rows, new_steps
from core.runs.decisions import decision_graph
from core.runs.difference import align, describe
from core.runs.model import Run
from core.runs.outline import failing_path, first_failure, steps_holding, timeline
from core.runs.tree import nodes


def run(*steps, task="t", **fields):
    return Run(task=task, steps=list(steps), **fields)


def say(role, text):
    return {"kind": "message", "role": role, "output": text}


def call(name, **arguments):
    return {"kind": "tool", "name": name, "input": arguments}


def decision(*candidates):
    names = ("state", "action", "score", "chosen")
    return {"kind": "decision", "candidates": [dict(zip(names, one, strict=True)) for one in candidates]}


def graph(*steps):
    return {branch.candidate.action: branch for branch in decision_graph(nodes(run(*steps)))}


def test_candidates_hang_from_their_state_and_the_best_path_ends_in_the_last_decision():
    found = graph(
        decision(("", "a", 0.9, True), ("", "b", 0.8, True), ("", "c", 0.75, False), ("", "d", 0.1, False)),
        decision(("a", "e", 0.2, False), ("b", "f", 0.7, True)),
    )
    assert (found["e"].parent, found["f"].parent) == (found["a"], found["b"])
    assert [action for action, branch in found.items() if branch.on_best_path] == ["b", "f"]
    assert [action for action, branch in found.items() if branch.close_call] == ["c"]


def test_decisions_without_states_follow_one_another():
    found = graph(decision(("", "a", None, True), ("", "b", None, False)), decision(("", "c", None, True)))
    assert found["c"].parent is found["a"]


def test_a_state_that_no_decision_weighed_is_filled_in_once():
    found = graph(decision(("start", "a", 1, True), ("start", "b", 0, False)))
    assert found["a"].parent is found["b"].parent is found["start"]
    assert found["start"].ref is None


def test_a_tie_among_the_hopeless_is_no_close_call():
    found = graph(decision(("", "a", 9, True), ("", "b", 0, True), ("", "c", 0, False)))
    assert not found["c"].close_call


def test_every_game_of_24_has_its_answer_on_the_best_path(shared, load, access):
    load(shared / "game24" / "runs.jsonl")
    with access.read() as ctx:
        runs = [Run.model_validate_json(line) for line in export_runs(ctx)]
    graphs = [decision_graph(nodes(one)) for one in runs]
    assert sum(map(len, graphs)) == 8412
    for one, branches in zip(runs, graphs, strict=True):
        assert "\n".join(branch.candidate.action for branch in branches if branch.on_best_path) == one.output


def test_runs_first_differ_in_what_they_do_and_then_line_up_again():
    left = run(say("user", "hi"), call("find", id=1), call("pay", id=1, sum=5), call("end"))
    right = run(say("user", "hello"), call("find", id=1), call("pay", id=1, sum=7), call("end"))
    alignment = align(left, right)
    assert [pair.same for pair in alignment.pairs] == [True, False, True]
    assert describe(alignment.pairs[1]) == "Both called pay, with different values for sum."


def test_a_run_that_stops_early_differs_where_it_stops():
    alignment = align(run(call("find")), run(call("find"), call("pay")))
    assert describe(alignment.pairs[alignment.first_difference]) == "B called pay; A did not."


def test_runs_with_the_same_actions_are_compared_by_their_words():
    left, right = (run(call("find"), say("assistant", answer)) for answer in "69")
    assert (align(left, right).by_actions, align(left, right).first_difference) == (False, 1)
    assert align(left, left).first_difference is None


def spoken(*runs):
    return [[node.step.output or node.step.name for node in tree] for tree in new_steps(list(runs))]


def test_a_conversation_says_each_thing_once():
    first = [say("system", "rules"), say("user", "q1"), say("assistant", "a1")]
    second = [say("user", "q2"), say("assistant", "a2")]
    expected = [["rules", "q1", "a1"], ["q2", "a2"]]
    assert spoken(run(*first), run(*first, *second)) == expected
    assert spoken(run(*first), run(first[0], *second)) == expected
    assert spoken(run(*second), run(*second)) == [["q2", "a2"]] * 2


def test_a_trace_gets_its_task_and_answer_as_messages():
    assert spoken(run(call("sql"), task="q", output="a")) == [["q", "sql", "a"]]


def test_a_long_conversation_is_read_around_the_run(send, access):
    send(*({"id": str(n), "task": "t", "conversation_id": "c"} for n in range(MOST_TURNS + 20)))
    with access.read() as ctx:
        assert [row.id for row in conversation_rows(ctx, "c", "3")] == [*map(str, range(MOST_TURNS))]
        assert conversation_rows(ctx, "c")[-1].id == str(MOST_TURNS + 19)


def test_the_failing_path_leads_to_where_the_error_began():
    inner = {"id": "inner", "steps": [{"id": "fine"}, {"id": "cause", "error": "no 订单"}]}
    tree = nodes(run({"id": "root", "error": "failed", "steps": [inner]}, {"id": "after"}))
    assert failing_path(tree) == {"root", "inner", "cause"}
    assert first_failure(tree).ref == "cause"
    assert steps_holding(tree, ["订单"]) == ["cause"]


def test_the_timeline_is_in_shares_of_the_run():
    steps = [{"started_at": f"2026-01-01T00:00:0{start}Z", "duration_s": 1} for start in (0, 3)]
    assert timeline(nodes(run(*steps, {}))) == {"1": (0, 0.25), "2": (0.75, 0.25)}


def test_a_blinded_run_keeps_its_steps_and_loses_every_verdict():
    judge = {"name": "SECRET", "attributes": {"openinference.span.kind": "EVALUATOR"}}
    whole = run(
        call("find") | {"attributes": {"x": "SECRET"}, "run_fields": {"outcome": 1}, "reward": "SECRET"},
        judge | {"steps": [{"kind": "llm", "output": "SECRET"}]},
        outcome=1,
        reward_info="SECRET",
    )
    text = to_json(blinded(whole)).decode()
    assert ("SECRET" in text, "outcome" in text, "find" in text) == (False, False, True)
    assert [node.ref for node in nodes(blinded(whole))] == [node.ref for node in nodes(whole)]
