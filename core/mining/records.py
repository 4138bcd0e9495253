"""What a reflection is shown of a group, and what its advice is then held against."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from core.base.errors import NotFoundError
from core.base.text import as_text
from core.base.workspace import Context
from core.guidance.log import get_call
from core.judging.transcript import clipped, transcript
from core.llm.models import likely_tokens
from core.mining.grouping import Cluster
from core.mining.selection import MinedRun
from core.policies import versions
from core.proposals.store import get_proposal
from core.runs.bodies import load_runs
from core.runs.model import Run
from core.runs.tree import all_steps

_SAMPLE = 8
_OTHERS_SHOWN = 4
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_INSTRUCTING = ("system", "developer")


@dataclass(frozen=True)
class Records:
    """The runs, prompt and guidance that a reflection on one cluster draws on.

    `failed` holds the cluster's most typical runs. `prompt` and `given` hold what half of them had.
    """

    cluster: Cluster
    failed: list[Run]
    contrast: Run | None
    prompt: list[str]
    given: list[str]

    @property
    def has_actions(self) -> bool:
        return any(case.row.tool_calls for case in self.cluster.cases)

    @property
    def shown(self) -> list[MinedRun]:
        return [*self.cluster.cases[: 1 + _OTHERS_SHOWN], *self.cluster.successes[:1]]

    def text(self, tokens: int) -> str:
        """The most typical failure whole, a success for contrast, and a line for each of the next few."""
        first, *others = self.cluster.cases[: 1 + _OTHERS_SHOWN]
        parts = ["FAILED RUN\n" + _failure_text(self.failed[0], first, tokens // 2)]
        if others:
            room = tokens // 4 // len(others)
            parts.append("OTHER FAILED RUNS\n" + "\n".join(_line(case, room) for case in others))
        if self.contrast:
            parts.append("A SUCCESSFUL RUN\n" + transcript(self.contrast, tokens // 4))
        return "\n\n".join(parts)


def records_of(ctx: Context, cluster: Cluster) -> Records:
    sample, contrasts = cluster.cases[:_SAMPLE], cluster.successes[:1]
    runs = load_runs(ctx, [case.row.key for case in sample + contrasts])
    failed = [runs[case.row.key] for case in sample]
    return Records(
        cluster,
        failed,
        runs[contrasts[0].row.key] if contrasts else None,
        _in_half([set(_prompt(ctx, run)) for run in failed]),
        _in_half([set(_guidance(ctx, run)) for run in failed]),
    )


def _failure_text(run: Run, case: MinedRun, tokens: int) -> str:
    words = {"The user's correction": case.correction, "The user rated it bad, and wrote": case.comment}
    said = "".join(f"\n\n{title}:\n{clipped(text, tokens // 4)}" for title, text in words.items() if text)
    return transcript(run, tokens - likely_tokens(said)) + said


def _line(case: MinedRun, tokens: int) -> str:
    parts = {"Task": case.task, "Answer": case.output, "Correction": case.correction}
    parts |= {} if case.correction else {"Complaint": case.comment}
    return "- " + " ".join(f"{name}: {clipped(text, tokens // 3)}" for name, text in parts.items() if text)


def _prompt(ctx: Context, run: Run) -> Iterator[str]:
    """The sentences of its version's prompt, and of the system messages in its record."""
    version = versions.find(ctx, run.version) if run.version else None
    texts = {version.policy.prompt} if version else set()
    for step in all_steps(run.steps):
        if step.role in _INSTRUCTING:
            texts.add(as_text(step.output or step.input))
        elif step.kind == "llm":
            messages = step.input.get("messages") if isinstance(step.input, dict) else step.input
            for message in messages if isinstance(messages, list) else ():
                if isinstance(message, dict) and message.get("role") in _INSTRUCTING:
                    texts.add(as_text(message.get("content")))
    for text in texts:
        yield from filter(None, map(str.strip, _SENTENCE_END.split(text)))


def _guidance(ctx: Context, run: Run) -> Iterator[str]:
    for call_id in run.guidance_ids or ():
        # An imported run may name calls that another installation answered.
        with suppress(NotFoundError):
            for given in get_call(ctx, call_id).given:
                if advice := get_proposal(ctx, given.id).revisions[given.revision - 1].content.get("advice"):
                    yield advice


def _in_half(texts_by_run: Sequence[set[str]]) -> list[str]:
    counts = Counter(text for texts in texts_by_run for text in texts)
    return sorted(text for text, count in counts.items() if 2 * count >= len(texts_by_run))
