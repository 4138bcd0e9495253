"""Cases that are not independent evidence: those of one task, one conversation or one question."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pydantic import BaseModel

from core.base.text import as_text, counted, opening
from core.guidance.matching import folded
from core.stats.arrays import connected
from core.trials.cases import PARTS, Case, Part

_QUOTED = 80


class Repeats(BaseModel, frozen=True):
    """How a set's cases repeat each other."""

    tasks: int | None = None
    questions: int = 0  # Those that are put more than once. The rest is about the worst of them.
    named: str = ""
    times: int = 0
    conflicting: bool = False

    @property
    def warning(self) -> str | None:
        if not self.questions:
            return None
        answers = ", with different expected results" * self.conflicting
        others = f" {counted(self.questions - 1, 'other repeats', 'others repeat')} too." * (
            self.questions > 1
        )
        return (
            f"The question {self.named} is there {self.times:,} times{answers}.{others} "
            "Repeats count as one task. "
            "Remove them, or give each its own task_id if they are different tasks."
        )


def tasks_of(cases: Sequence[Case]) -> list[int]:
    """A number for each case, which it shares with the cases of its task and of its conversation.

    A case with no `task_id` is of one task with those that have the same words.
    """
    return connected([case.task_id or _words(case), case.conversation_id] for case in cases)


def one_part_each(cases: Mapping[int, Case], parts: Mapping[int, Part]) -> dict[int, Part]:
    """These parts, with all the cases of a conversation in the first part that any of them is in."""
    shared: defaultdict[str | None, set[Part]] = defaultdict(set)
    for key, case in cases.items():
        shared[case.conversation_id].add(parts[key])
    return {
        key: min(shared[case.conversation_id], key=list(PARTS).index) if case.conversation_id else parts[key]
        for key, case in cases.items()
    }


def repeats_in(cases: Sequence[Case], *, sealed: bool) -> Repeats:
    by_words: defaultdict[tuple[str, ...], list[Case]] = defaultdict(list)
    for case in cases:
        if not (case.task_id or case.conversation_id):
            by_words[_words(case)].append(case)
    repeated = [same for same in by_words.values() if len(same) > 1]
    named = max(repeated, key=lambda same: (_conflict(same), len(same)), default=[])
    return Repeats(
        tasks=len(set(tasks_of(cases))),
        questions=len(repeated),
        named=_name(named, sealed=sealed) if named else "",
        times=len(named),
        conflicting=_conflict(named),
    )


def _words(case: Case) -> tuple[str, ...]:
    """All that the user says, since many a conversation ends in the same "yes"."""
    return tuple(map(folded, case.said))


def _name(cases: Sequence[Case], *, sealed: bool) -> str:
    """Their question, or else an id if the words are sealed or a customer's, who may ask to be forgotten."""
    private = sealed or any(case.user or case.run_id for case in cases)
    return f"of the case {cases[0].id}" if private else f"“{opening(cases[0].task, _QUOTED)}”"


def _conflict(cases: Iterable[Case]) -> bool:
    return len({as_text([case.answers, case.expected_calls, case.forbidden_calls]) for case in cases}) > 1
