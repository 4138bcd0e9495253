"""Which steps tell a run's story, and which are only a framework's bookkeeping around them."""

import re
from dataclasses import replace
from typing import Any

from core.base.text import as_text
from core.runs.formats.messages import is_message
from core.runs.formats.payloads import find_messages, is_state
from core.runs.formats.values import as_list, as_object
from core.runs.model import Run, Step
from core.runs.outline import failing_path
from core.runs.tree import Node, nodes

# LangChain's and LangGraph's own steps, which only hand values on.
_PLUMBING = re.compile(
    r"Runnable[A-Z]|Channel(?:Write|Read)|Branch<|__start__$|\w*(?:PromptTemplate|OutputParser)$"
)


def told_and_folded(run: Run) -> tuple[list[Node], list[Node]]:
    """A run's steps for a transcript, and the bookkeeping spans that it leaves out.

    Only a trace has such spans: steps that an agent logged itself are all meant to be read.
    """
    tree = nodes(run)
    if not run.made_from_spans:
        return tree, []
    quiet = _bookkeeping(run, tree)
    told, folded = [], []
    depths: dict[str | None, int] = {None: 0}
    for node in tree:
        depth = depths.get(node.parent, 0)
        if node.ref in quiet:
            folded.append(node)
        else:
            told.append(replace(node, depth=depth))
        depths[node.ref] = depth + (node.ref not in quiet)
    return told, folded


def _bookkeeping(run: Run, tree: list[Node]) -> set[str]:
    wrappers, failing = _wrappers(tree), failing_path(tree)
    passed_on = {node.parent for node in tree if node.ref in failing or node.step.awaits_approval}
    seen = {run.task.strip(), as_text(run.output).strip()}
    for step in (node.step for node in tree if node.step.kind != "span"):
        seen |= _texts(step.output) | (_texts(step.input) if step.kind == "llm" else set())
    quiet = set()
    for node in reversed(tree):  # Inner spans first, since the outer ones repeat what these found.
        step = node.step
        stopped_here = (step.error or step.awaits_approval) and node.ref not in passed_on
        if step.kind != "span" or stopped_here or step.steps or step.candidates or step.role:
            continue
        if step.by_hand and "kind" not in (step.span_as_sent or ()):  # Unless a span is the same call.
            continue
        news = _own_values(step) - seen
        if _PLUMBING.match(step.name) or (not news if node.ref in wrappers else _repeats(step, seen)):
            quiet.add(node.ref)
        else:
            seen |= news
    return quiet


def _own_values(step: Step) -> set[str]:
    """The plain values that a graph's node put into the state, such as a verdict."""
    written = {} if is_message(step.output) else as_object(step.output)
    own = (value for key, value in written.items() if value != _given(step, key))
    return {as_text(value).strip() for value in own if isinstance(value, str | int | float)} - {""}


def _wrappers(tree: list[Node]) -> set[str | None]:
    """The refs of the steps that hold a model call, a tool call or a search, which say what happened."""
    holders: set[str | None] = set()
    for node in reversed(tree):
        if node.step.kind != "span" or node.ref in holders or _finds_documents(node.step):
            holders.add(node.parent)
    return holders


def _finds_documents(step: Step) -> bool:
    found = as_list(step.output)[:1]
    return any(as_object(item).keys() & {"content", "page_content"} and "role" not in item for item in found)


def _repeats(step: Step, seen: set[str]) -> bool:
    """Whether a span gives nothing new: no output, messages that other steps have, or the name of a route."""
    if step.output is None:
        return step.input is None or is_state(step.input) or _texts(step.input) <= seen
    if is_state(step.input) and isinstance(step.output, str) and step.output.isidentifier():
        return True
    messages, rest = find_messages(step.output)
    if messages:  # What stands beside them is new unless the span was given it.
        return _texts(step.output) <= seen and all(_given(step, key) == value for key, value in rest.items())
    return is_state(step.output) or step.output == step.input or _texts(step.output) <= seen


def _given(step: Step, key: str) -> Any:
    return step.input.get(key) if isinstance(step.input, dict) else None


def _texts(value: Any) -> set[str]:
    if not isinstance(value, str) and (messages := find_messages(value)[0]):
        return {message.text.strip() for message in messages} - {""}
    return {as_text(value).strip()} - {""}
