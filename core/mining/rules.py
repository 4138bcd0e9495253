"""Advice that needs no model: corrections that agree on a category say what the right answer is."""

import re
from collections import Counter

from core.guidance.matching import folded
from core.mining.grouping import Cluster
from core.mining.groups import Group
from core.mining.library.language import is_cjk, words
from core.mining.remedies.sources import Cause, Remedy
from core.mining.screening import Drop
from core.mining.selection import MinedRun
from core.mining.triage import without_values
from core.proposals.experiences import MOST_EXAMPLES, Experience, as_example
from core.proposals.model import Evidence

# An experience must have a trigger, and a rule without one is kept only to show why it was dropped.
_NO_TRIGGER = "(none given)"
_MOST_CITED = 100
_FAILURES_FIRST = 12
_TOPIC_WORDS = 3
_PLAIN_WORD = re.compile(r"\b[^\W\d_]{3,}\b(?!['’]t)")
_CHATTER = words(
    "help know want tell like still getting got out much many going think hello thanks trying tried"
)


def rule_advice(answer: str, task: str) -> str:
    """Advice that states the right answer, in the task's language."""
    return f"正确答案是“{answer}”。" if is_cjk(task) else f'The right answer is "{answer}".'


def rule_for(group: Group, cluster: Cluster) -> Remedy:
    taught = [*cluster.cases[:_FAILURES_FIRST], *cluster.successes, *cluster.cases[_FAILURES_FIRST:]]
    examples = tuple(dict.fromkeys(as_example(case.task) for case in taught if words(case.task)))[
        :MOST_EXAMPLES
    ]
    experience = Experience(
        advice=rule_advice(cluster.answer, cluster.cases[0].task),
        trigger_condition=_trigger([*cluster.cases, *cluster.successes]) or _NO_TRIGGER,
        layer="result",
        issue=group.cause,
        tenant=group.tenant,
        task_type=group.task_type,
        examples=examples,
    )
    # A run whose task is an example went into the experience, so no trial may count it as held out.
    supporting = [one for one in cluster.successes if as_example(one.task) in examples][:MOST_EXAMPLES]
    cited = [Evidence(run_id=one.row.id, step=one.symptom.step) for one in cluster.cases[:_MOST_CITED]]
    cause = Cause(group.key, group.title, group.tenant, group.runs, [])
    return Remedy(cause, experience, cited + [Evidence(run_id=one.row.id) for one in supporting])


def flaw_of(cluster: Cluster) -> Drop | None:
    """Why the cluster's rule should be dropped, if it should."""
    cases = [*cluster.cases, *cluster.successes]
    if len({folded(without_values(case.task, 500)) for case in cases}) == 1:
        return Drop("memorised", f"“{cluster.answer}” was the answer to one question, not to a kind of task.")
    return None if _trigger(cases) else Drop("no_trigger", "Its tasks have no word in common.")


def _trigger(cases: list[MinedRun]) -> str:
    tasks = list(dict.fromkeys(case.task for case in cases))
    *others, last = [f"“{word}”" for word in _shared_words(tasks)] or [""]
    if is_cjk(tasks[0]):
        return last and f"任务提到{'或'.join([*others, last])}等内容。"
    return last and f"The task mentions words such as {', '.join(others)}{' or ' * bool(others)}{last}."


def _shared_words(tasks: list[str]) -> list[str]:
    """The words that the tasks share, the commonest first and in one form each."""
    counts, spelling = Counter[str](), dict[str, str]()
    for task in tasks:
        found = sorted(words(task)) if is_cjk(task) else _PLAIN_WORD.findall(task.casefold())
        stems = {stem: word for word in found for stem in words(word) - _CHATTER}
        counts.update(list(stems))
        spelling = stems | spelling
    commonest = counts.most_common(_TOPIC_WORDS)
    return [spelling[stem] for stem, count in commonest if count > 1 or commonest[0][1] == 1]
