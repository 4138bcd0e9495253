"""What makes a run findable: its words and its tags."""

from collections.abc import Iterator, Mapping
from typing import Any

import orjson
from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from core.base.text import space_out_cjk
from core.base.workspace import Context
from core.runs.bodies import unpack
from core.runs.formats.values import unpacked
from core.runs.model import Run
from core.runs.signals import find_signals
from core.runs.system_prompts import LEFT_OUT, prompt_steps, without_prompts
from core.runs.tree import all_steps
from core.runs.units import is_joined_id
from db import fulltext
from db.bulk import insert_rows, table_of
from db.tables.runs import RunBodyRow, RunTagRow

_LONGEST_TAG = 200
_RUNS_AT_ONCE = 200


def index_runs(ctx: Context, runs: Mapping[int, Run]) -> None:
    insert_rows(ctx.session, RunTagRow, _tag_rows(ctx, runs))
    fulltext.add(ctx.session, _texts(runs))


def unindex_runs(ctx: Context, runs: Mapping[int, Run]) -> None:
    """Remove runs from the tags and the full-text index.

    It takes the runs as they were indexed, so a change to `_words` or `_tags` needs a migration.
    """
    if rows := _tag_rows(ctx, runs):
        tags = table_of(RunTagRow)
        same = [column == bindparam(column.name) for column in tags.c]
        ctx.session.connection().execute(tags.delete().where(*same), rows)
    texts = dict(_texts(runs))
    earlier = _texts({key: runs[key] for key in _with_prompts(ctx, texts)}, with_prompts=True)
    fulltext.remove(ctx.session, [*(texts | dict(earlier)).items()])


def drop_indexed_prompts(ctx: Context, runs: Mapping[int, Run]) -> None:
    """Index again those of these runs whose system prompts an earlier release made searchable."""
    due = {key: runs[key] for key in indexed_with_prompts(ctx, runs)}
    fulltext.remove(ctx.session, _texts(due, with_prompts=True))
    fulltext.add(ctx.session, _texts(due))


def indexed_with_prompts(ctx: Context, runs: Mapping[int, Run]) -> list[int]:
    return _with_prompts(ctx, dict(_texts(runs)))


def rebuild_text_index(session: Session) -> None:
    """Rebuild the full-text index from the stored runs of all projects."""
    fulltext.clear(session)
    bodies = (
        select(RunBodyRow.run_key, RunBodyRow.body).order_by(col(RunBodyRow.run_key)).limit(_RUNS_AT_ONCE)
    )
    last = 0
    while some := session.exec(bodies.where(RunBodyRow.run_key > last)).all():
        fulltext.add(session, _texts({key: unpack(body) for key, body in some}))
        last = some[-1][0]


def _tags(run: Run) -> set[tuple[str, str]]:
    steps = list(all_steps(run.steps))
    tools = {("tool", step.name[:_LONGEST_TAG]) for step in steps if step.kind == "tool"}
    names = {signal.name for signal in find_signals(run, steps)}
    # "error:permission" is found under "error" too.
    return tools | {("signal", tag) for name in names for tag in (name, name.partition(":")[0])}


def _tag_rows(ctx: Context, runs: Mapping[int, Run]) -> list[dict[str, Any]]:
    return [
        {"project_key": ctx.project_key, "kind": kind, "name": name, "run_key": key}
        for key, run in runs.items()
        for kind, name in _tags(run)
    ]


def _with_prompts(ctx: Context, texts: Mapping[int, str]) -> list[int]:
    """The keys of the runs whose text now leaves a prompt out, where the index has no sign of that."""
    keys = [key for key, text in texts.items() if LEFT_OUT in text]
    return sorted({*keys} - fulltext.holding(ctx.session, LEFT_OUT, keys))


def _texts(runs: Mapping[int, Run], *, with_prompts: bool = False) -> list[tuple[int, str]]:
    return [(key, _words(run, with_prompts=with_prompts)) for key, run in sorted(runs.items())]


def _words(run: Run, *, with_prompts: bool) -> str:
    content = [run.id, run.task_id, run.task, run.output, run.error]
    if is_joined_id(run.id):
        content.append(run.conversation_id)
    prompt: list[Any] = []
    steps = list(all_steps(run.steps))
    prompts = prompt_steps(steps)
    for place, step in enumerate(steps):
        given = step.input
        if step.kind == "llm" and isinstance(given, list):
            if orjson.dumps(given[: len(prompt)]) == orjson.dumps(prompt):
                given = given[len(prompt) :]
            prompt = step.input
        said = [given, step.output]
        if not with_prompts:
            said = [LEFT_OUT] if place in prompts else without_prompts(step, said)
        content += (step.name, said, step.reasoning, step.error)
        content += [candidate.action for candidate in step.candidates or ()]
    # Each model call repeats the messages before it, and once is enough.
    return "\n".join(map(space_out_cjk, dict.fromkeys(_strings(content))))


def _strings(values: Any) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            # JSON inside a string may spell Chinese as escapes.
            if "\\u" in value and (inner := unpacked(value)) is not value:
                yield from _strings([inner])
            elif not value.startswith("data:image/"):
                yield value
        elif isinstance(value, dict):
            yield from _strings(value.values())
        elif isinstance(value, list):
            yield from _strings(value)
        elif value is not None:
            yield str(value)
