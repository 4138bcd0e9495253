"""Grouping failures by their looks, where no model reads them. Tenants and task types stay apart."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar, get_args

import numpy as np

from core.base.text import counted, digest, opening
from core.llm.embedding_ngrams import Vectors
from core.mining import answers
from core.mining.library.language import words
from core.mining.selection import MinedRun
from core.mining.triage import Fault, Symptom, without_values
from core.runs.summary import WORKED

Embed = Callable[[Sequence[str]], Vectors]
Key = TypeVar("Key", bound=Hashable)

FEWEST_RUNS = 2
_ALIKE = 0.6
_SAME_CORRECTION = 0.8
_TELLING_WORDS = 3
_TOOLS_WEIGHT = 0.25
_FAILURES_OF_A_BROKEN_TOOL = 5
_TASK_READ, _TITLE = 500, 120


@dataclass(frozen=True)
class Cluster:
    """Runs that failed alike, before they are stored as a group.

    `cases` has the most typical first. With an `answer`, `successes` are runs that rightly gave it.
    """

    signature: str
    title: str
    cases: list[MinedRun]
    fault: Fault = "agent"
    answer: str = ""
    cause: str = ""
    successes: list[MinedRun] = field(default_factory=list)
    left_out: list[tuple[MinedRun, str]] = field(default_factory=list)

    @property
    def told_by_signature(self) -> bool:
        """Whether its signature tells it from other groups of its scope. Otherwise only its runs do."""
        return bool(self.answer or self.fault != "agent" or self.cases[0].symptom.tool)


def cluster(failed: list[MinedRun], passed: list[MinedRun], embed: Embed) -> list[Cluster]:
    """Clusters of like failures, the largest first.

    Faults outside the agent are kept even if they happened once. A group to learn from needs two runs.
    """
    clusters = list(
        _outside_faults([case for case in failed if case.symptom.fault != "agent"], failed + passed)
    )
    successes = _by(passed, lambda case: case.scope)
    for scope, cases in _by(
        (one for one in failed if one.symptom.fault == "agent"), lambda one: one.scope
    ).items():
        clusters += _in_scope(cases, successes[scope], embed)
    return sorted(clusters, key=lambda one: -len(one.cases))


def names_a_symptom(title: str, signature: str) -> bool:
    """Whether a cluster's title is the symptom that its signature was made from, and so is not a task."""
    tools = "", title.partition(" failed: ")[0], title.removesuffix(" returns stale data")
    signs = [Symptom(title=title, tool=tool).sign for tool in tools]
    return signature in map(digest, [*signs, *([fault, sign] for fault in get_args(Fault) for sign in signs)])


def _outside_faults(cases: list[MinedRun], seen: list[MinedRun]) -> Iterator[Cluster]:
    worked = {tool for case in seen for tool, endings in case.row.tool_use.items() if WORKED in endings}
    for alike in _by(cases, lambda case: (case.scope, case.symptom.fault, case.symptom.sign)).values():
        symptom = alike[0].symptom
        signature = digest([symptom.fault, symptom.sign])
        never_works = symptom.tool and symptom.tool not in worked and len(alike) >= _FAILURES_OF_A_BROKEN_TOOL
        if symptom.fault == "transient" and never_works:
            cause = (
                f"The error looks transient, but the tool worked in none of the {alike[0].unit}s looked at."
            )
            yield Cluster(signature, symptom.title, alike, "tool", cause=cause)
        else:
            yield Cluster(signature, symptom.title, alike, symptom.fault)


def _in_scope(failed: list[MinedRun], passed: list[MinedRun], embed: Embed) -> Iterator[Cluster]:
    tasks = [without_values(case.task, _TASK_READ) for case in failed + passed]
    vectors = dict(zip((case.row.key for case in failed + passed), embed(tasks), strict=True))

    def stacked(cases: list[MinedRun]) -> Vectors:
        return np.array([vectors[case.row.key] for case in cases])

    given = {answers.label(case.output) for case in failed + passed} - {""}
    labels = {case.row.key: answers.corrected_label(case, given) for case in failed}
    if any(labels.values()):
        yield from _by_answer(failed, passed, labels, stacked)
    for sign, cases in _by(
        (one for one in failed if not labels[one.row.key]), lambda one: one.symptom.sign
    ).items():
        # One tool refusing in one way is likeness enough, whatever the task.
        for alike in [cases] if cases[0].symptom.tool else _alike(cases, stacked(cases), embed):
            if len(alike) >= FEWEST_RUNS:
                alike = _nearest(alike, stacked(alike), stacked(alike).mean(axis=0))
                title = (
                    alike[0].symptom.title
                    if cases[0].symptom.tool
                    else opening(alike[0].task, _TITLE) or sign
                )
                yield Cluster(digest(sign), title, alike)


def _by_answer(
    failed: list[MinedRun],
    passed: list[MinedRun],
    corrected: dict[int, str],
    stacked: Callable[[list[MinedRun]], Vectors],
) -> Iterator[Cluster]:
    labels = corrected | {case.row.key: answers.label(case.output) for case in passed}
    known = [case for case in failed + passed if labels[case.row.key]]
    reasons = answers.doubts([labels[case.row.key] for case in known], stacked(known), failed[0].unit)
    doubt = {case.row.key: reason for case, reason in zip(known, reasons, strict=True)}
    for name, cases in _by(known, lambda case: labels[case.row.key]).items():
        wrong = [case for case in cases if case.row.key in corrected]
        doubt |= {one.row.key: answers.UNCHANGED for one in wrong if answers.label(one.output) == name}
        kept = [case for case in wrong if not doubt[case.row.key]]
        if len(kept) >= FEWEST_RUNS:
            right = [case for case in cases if case.row.key not in corrected and not doubt[case.row.key]]
            centre = stacked(kept + right).mean(axis=0)
            answer = _spelling(name, right, kept, failed)
            yield Cluster(
                digest(["answer", name]),
                f"Should have been {answer}",
                _nearest(kept, stacked(kept), centre),
                answer=answer,
                cause=_confusion(kept),
                successes=_nearest(right, stacked(right), centre),
                left_out=[(case, doubt[case.row.key]) for case in wrong if doubt[case.row.key]],
            )


def _spelling(name: str, right: list[MinedRun], corrected: list[MinedRun], failed: list[MinedRun]) -> str:
    """How to spell an answer: as the agent does, if it has ever given it, and else as the corrections do."""
    own = [case.output for case in right + failed if answers.label(case.output) == name]
    return Counter(own or [case.correction for case in corrected]).most_common(1)[0][0].strip("\"'`“”.。")


def _confusion(cases: list[MinedRun]) -> str:
    given = Counter(opening(case.output, 60) or "nothing" for case in cases).most_common(3)
    listed = ", ".join(f"{output} ({counted(count, cases[0].unit)})" for output, count in given)
    return f"The agent answered {listed} instead."


def _alike(cases: list[MinedRun], tasks: Vectors, embed: Embed) -> Iterable[list[MinedRun]]:
    """Sets of like failures, by average linkage over the tasks and the tools used.

    Corrections that agree overrule both.
    """
    if len(cases) < FEWEST_RUNS:
        return []
    from scipy.cluster.hierarchy import fcluster, linkage

    closeness = tasks @ tasks.T
    if tools := sorted({tool for case in cases for tool in case.row.tool_use}):
        used = np.array([[tool in case.row.tool_use for tool in tools] for case in cases], dtype=np.float32)
        shared, each = used @ used.T, used.sum(axis=1)
        either = each[:, None] + each - shared
        closeness -= _TOOLS_WEIGHT * (either - shared) / np.maximum(either, 1)
    if telling := [
        place for place, case in enumerate(cases) if len(words(case.correction)) >= _TELLING_WORDS
    ]:
        said = embed([without_values(cases[place].correction, _TASK_READ) for place in telling])
        agreement, among = said @ said.T, np.ix_(telling, telling)
        closeness[among] = np.where(agreement >= _SAME_CORRECTION, agreement, closeness[among])
    distances = np.maximum(1 - closeness[np.triu_indices(len(cases), 1)], 0)
    numbers = fcluster(linkage(distances, "average"), 1 - _ALIKE, "distance")
    number_of = {case.row.key: int(number) for case, number in zip(cases, numbers, strict=True)}
    return _by(cases, lambda case: number_of[case.row.key]).values()


def _nearest(cases: list[MinedRun], vectors: Vectors, centre: Vectors) -> list[MinedRun]:
    return [cases[place] for place in np.argsort(-(vectors @ centre), kind="stable")] if cases else []


def _by(cases: Iterable[MinedRun], key: Callable[[MinedRun], Key]) -> defaultdict[Key, list[MinedRun]]:
    found = defaultdict(list)
    for case in cases:
        found[key(case)].append(case)
    return found
