"""All that a model is shown of one failure: what the agent was told, what it did, and why that failed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from core.base.text import as_text
from core.base.workspace import Context
from core.guidance.given import given_to, prompts_of
from core.judging.transcript import INSTRUCTING, account, clipped, messages_sent, numbered_steps
from core.llm.models import likely_tokens
from core.runs.blinding import blinded, is_emptied
from core.runs.bodies import find_rows, load_runs
from core.runs.formats.values import as_object
from core.runs.marks import marks
from core.runs.model import Run
from core.runs.tree import all_steps, nodes
from core.runs.turns import turn_ids
from core.scoring.counting import latest, scores_of
from core.scoring.feedback import corrected_text
from core.scoring.scales import CORRECTION, dimensions

_TOOL_SCHEMAS = re.compile(
    r"(?:llm\.tools|llm\.request\.functions|gen_ai\.tool\.definitions|ai\.prompt\.tools)\b"
)
_WHO = {
    "environment": "The environment",
    "human": "A reviewer",
    "judge": "A judge",
    "customer": "The customer",
}
LIKE_SUCCESS = "A LIKE RUN THAT SUCCEEDED, for contrast"
_LONGEST_SUCCESS = 6000
_WHOLE = 10**9


@dataclass(frozen=True)
class Briefing:
    """`cut` says that some of the failed run, or of what is known about it, did not fit."""

    text: str
    cut: bool


def briefing(ctx: Context, run: Run, success: Run | None, tokens: int) -> Briefing:
    """The failure within about `tokens`. The like success only gets room that is left over."""
    told = [] if system_messages(run) else [*prompts_of(ctx, [run]), *advice_given(ctx, run)]
    whole = {
        "THE AGENT'S INSTRUCTIONS": "\n\n".join(filter(None, told)),
        "ITS TOOLS": tool_schemas(ctx, run),
        "THE FAILED RUN": account(run, _WHOLE),
        "WHY IT COUNTS AS FAILED (the agent did not see this)": "\n".join(grounds(ctx, run)),
    }
    parts = whole
    if (spare := tokens - sum(map(likely_tokens, whole.values()))) < 0:
        parts = {title: clipped(text, tokens // 6) for title, text in whole.items()} | {"THE FAILED RUN": ""}
        parts["THE FAILED RUN"] = account(run, tokens - sum(map(likely_tokens, parts.values())))
    elif success and spare > tokens // 10:
        same_orders = system_messages(success) == system_messages(run)
        shown = account(success, min(spare, _LONGEST_SUCCESS), instructions=not same_orders)
        parts = whole | {LIKE_SUCCESS: shown.replace("[Step ", "[Other step ")}
    return Briefing("\n\n".join(f"# {title}\n{text}" for title, text in parts.items() if text), spare < 0)


def grounds(ctx: Context, run: Run) -> Iterator[str]:
    """Everything stored that says why a run counts as failed, a line for each."""
    number_of = {ref: number for number, ref in numbered_steps(run).items()}
    if run.outcome is not None:
        yield f"The environment's outcome, from 0 to 1: {run.outcome:g}"
    yield from dict.fromkeys(line for one in as_recorded(ctx, run) for line in _details(one))
    yield from sorted(_scores(ctx, run, number_of))
    for ref in dict.fromkeys(marks(ctx, str(run.id)).values()):
        if ref in number_of:
            yield f"A reviewer marked step {number_of[ref]} as where it went wrong."


def as_recorded(ctx: Context, run: Run) -> list[Run]:
    """The run, or a conversation's turns, since joining them leaves out their extras and evaluators."""
    rows = sorted(
        find_rows(ctx, turn_ids(ctx, [str(run.id)])).values(), key=lambda row: (row.started_at, row.key)
    )
    turns = load_runs(ctx, [row.key for row in rows])
    return [turns[row.key] for row in rows] or [run]


def _details(run: Run) -> Iterator[str]:
    for name, value in (run.model_extra or {}).items():
        if name != "tools" and (text := as_text(value)) not in ("", "{}", "[]"):
            yield f"{'The expected result' if name == 'expected' else f'Recorded as {name}'}: {text}"
    for node, hidden in zip(nodes(run), nodes(blinded(run)), strict=True):
        if is_emptied(hidden.step) and node.step.output is not None:
            yield f"The evaluator {node.step.name} said: {as_text(node.step.output)}"


def _scores(ctx: Context, run: Run, number_of: dict[str, int]) -> Iterator[str]:
    known, run_id = dimensions(ctx), str(run.id)
    for score in latest(scores_of(ctx, [run_id, *turn_ids(ctx, [run_id])])):
        where = f" at step {number_of[score.step]}" if score.step in number_of else ""
        where = where if score.run_id == run_id else " on one turn"
        if score.dimension == CORRECTION:
            yield f"{_WHO[score.source]} corrected it{where}: {corrected_text(score.reason)}"
        elif score.reason or (score.source, score.value) != ("environment", run.outcome):
            scale = f" ({about.scale})" if (about := known.get(score.dimension)) else ""
            said = f", and wrote: {score.reason}" if score.reason else ""
            yield f"{_WHO[score.source]} gave {score.dimension} {score.value:g}{scale}{where}{said}"


def system_messages(run: Run) -> list[str]:
    """The instructions that the run's own record holds, once each."""
    texts = []
    for step in all_steps(run.steps):
        if step.role in INSTRUCTING:
            texts.append(as_text(step.output or step.input))
        elif step.kind == "llm":
            messages = map(as_object, messages_sent(step))
            texts += [as_text(one.get("content")) for one in messages if one.get("role") in INSTRUCTING]
    return [*dict.fromkeys(filter(None, texts))]


def advice_given(ctx: Context, run: Run) -> list[str]:
    return [one.content["advice"] for one in given_to(ctx, [run])[0] if "advice" in one.content]


def tool_schemas(ctx: Context, run: Run) -> str:
    """The tools that the model was offered, as its calls or the run recorded them."""
    recorded = as_recorded(ctx, run)
    found: list[Any] = [(one.model_extra or {}).get("tools") for one in recorded]
    for step in (step for one in recorded for step in all_steps(one.steps)):
        attributes = step.attributes or {}
        found += [value for name, value in attributes.items() if _TOOL_SCHEMAS.match(name)]
        found.append(as_object(attributes.get("model_request_parameters")).get("function_tools"))
    return "\n".join(dict.fromkeys(map(as_text, filter(None, found))))
