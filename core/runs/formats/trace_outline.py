"""What a trace was asked, what it answered and whether it crashed. What its spans do not say stays empty."""

from collections import defaultdict
from functools import cached_property
from typing import Any

from core.base.text import as_text
from core.runs.blinding import own_work
from core.runs.formats.payloads import answer_in, is_state, question_in
from core.runs.formats.spans import GUARDRAIL, is_agent, may_be_root, span_kind
from core.runs.formats.values import as_object
from core.runs.model import Step
from core.runs.tree import end_of, lies_within

# The id of the span that stands for a Langfuse trace's own input and output.
WHOLE_TRACE = "whole-trace"


class Outline:
    """The agent's own work in a trace, given with the outermost span first.

    Evaluators and guardrails are left out, and so is what happened inside a tool: they talk to models too.
    """

    def __init__(self, ordered: list[Step]) -> None:
        self._by_id = {step.id: step for step in ordered}
        own = own_work(ordered)
        checks = {step.id for step in own if step.role == GUARDRAIL}
        # An agent that is served as a tool has all its work inside one.
        tools = {step.id for step in own[1:] if step.kind == "tool"}
        aside = checks | _below(own, checks | tools)
        self._steps = [step for step in own if step.id not in aside]
        roots = [step for step in self._steps if self._is_root(step)]
        self._roots = roots[: 2 if roots and is_whole_trace(roots[0]) else 1]
        self.calls = [step for step in self._steps if step.kind == "llm"]

    @cached_property
    def _last(self) -> Step | None:
        """The last reply."""
        replies = [step for step in self._steps if step.kind == "llm" or step.role == "assistant"]
        return max(reversed(replies), key=end_of, default=None)

    @cached_property
    def _last_success(self) -> float:
        return max((end_of(call) for call in self.calls if not call.error), default=0)

    def task(self) -> str:
        """What the user asked last; failing that, the outermost input as it is."""
        beside = ""
        for step in self._steps:
            if step.kind == "message" and step.role == "user" and step.output:
                return as_text(step.output)
            question = question_in(step.input) if step.kind != "tool" else None
            if question and step.kind == "llm":
                # A prompt may wrap the question in a template, which an earlier search had bare.
                return beside if beside and beside in question else question
            if question and (self._is_outermost(step) or is_agent(step) or is_state(step.input)):
                return question
            # Any other span's input may as well be a query that the agent wrote.
            beside = beside or question or ""
            # Later prompts may end with something that the agent wrote to itself.
            if step.kind == "llm" and step.reading_gap and step.input is None:
                return ""
        if beside:
            return beside
        given = (step.input for step in self._roots or self._steps[:1])
        return next((as_text(value) for value in given if value and not is_state(value)), "")

    def answer(self) -> Any:
        """The root's answer; failing that, that of the last reply, or of a span around it."""
        paused = any(step.awaits_approval and not self._went_on_after(step) for step in self._by_id.values())
        for root in self._roots:
            if root.kind != "tool" and (answer := self._returned(root.output, paused)) is not None:
                return answer
        last = self._last
        # A span that does not hold the last reply returns something else, such as a prompt or a route.
        around = [
            step
            for step in sorted(self._steps, key=end_of, reverse=True)
            if step.kind == "span" and (last is None or lies_within(last, step))
        ]
        return next(filter(None, (answer_in(step.output) for step in [*around, last] if step)), None)

    def crash(self) -> str | None:
        """The error that ended the run.

        Some frameworks leave the root span OK, and some roots never come. Then it is the error of an agent or
        of the last model call, unless the run went on after it or the root has an answer.
        """
        if failed := next((root for root in self._roots if root.error), None):
            return failed.error
        if any(root.output is not None and not is_state(root.output) for root in self._roots):
            return None
        around = self._around_last_reply()
        if not self._roots and self._last:  # Without the root, a retry may still be on its way.
            around.remove(self._last.id)
        # The flag for a remote parent is new, and Jaeger's files lack it.
        if (top := self._steps[:1]) and self._is_outermost(top[0]) and top[0].input is not None:
            around.add(top[0].id)
        ending = (step for step in self._steps if step.error and (is_agent(step) or step.id in around))
        return next((step.error for step in ending if not self._went_on_after(step)), None)

    def _is_root(self, step: Step) -> bool:
        return may_be_root(step) and (step.parent_id is None or step.parent_id not in self._by_id)

    def _is_outermost(self, step: Step) -> bool:
        """Whether the step is a root or, while there is none, the first span of all and no search."""
        searches = span_kind(step.attributes) in ("embedding", "embeddings", "retriever", "reranker")
        return self._is_root(step) or (step is self._steps[0] and step.kind == "span" and not searches)

    def _returned(self, output: Any, paused: bool) -> Any:
        state = as_object(output)
        if state.get("structured_response") is not None:
            return state["structured_response"]
        if (answer := answer_in(output)) or is_state(output) or paused:
            return answer
        # A graph without messages returns its whole state, of which the model's last reply is one value.
        reply = self._last and answer_in(self._last.output)
        return reply if len(state) > 1 and reply and reply in state.values() else output

    def _around_last_reply(self) -> set[str | None]:
        """The ids of the last reply, and of the spans above it."""
        path: set[str | None] = set()
        step = self._last
        while step and step.id not in path:
            path.add(step.id)
            step = self._by_id.get(step.parent_id) if step.parent_id else None
        return path

    def _went_on_after(self, step: Step) -> bool:
        return self._last_success > end_of(step)


def is_whole_trace(step: Step) -> bool:
    return step.id == WHOLE_TRACE and step.parent_id is None


def _below(steps: list[Step], holders: set[str | None]) -> set[str | None]:
    """The ids of the steps at any depth below these."""
    children = defaultdict(list)
    for step in steps if holders else ():
        children[step.parent_id].append(step.id)
    found: set[str | None] = set()
    pending = [*holders - {None}]
    while pending:
        below = children.pop(pending.pop(), [])
        found.update(below)
        pending += below
    return found
