"""The lines of the two files: one chat that passed, or one turn of it against that of a run that failed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import orjson

from core.audits.verified import Outcome, outcomes
from core.base.errors import InvalidError
from core.base.text import digest
from core.base.workspace import Context
from core.exports.training.chat import chat_of, tools_of
from core.guidance.given import prompts_of
from core.runs.bodies import load_runs
from core.runs.conversation import MOST_TURNS
from core.runs.formats.values import Json
from core.runs.redaction import Redactor
from db.bulk import chunks

DEFAULT_RUNS, MOST_RUNS = 10_000, 100_000
_LOADED_AT_ONCE = 100
# Of each side of one task, so that a task that is asked all day does not fill the file.
_PAIRED = 3

Chats = Callable[[list[Outcome]], list[list[Json]]]


@dataclass(frozen=True)
class Wanted:
    """Which runs to export: those among the `latest` of this tenant and task type."""

    tenant: str | None = None
    task_type: str | None = None
    latest: int = DEFAULT_RUNS

    def __post_init__(self) -> None:
        if not 1 <= self.latest <= MOST_RUNS:
            raise InvalidError(f"Export from 1 to {MOST_RUNS:,} of the latest runs.")


def fine_tuning_lines(ctx: Context, wanted: Wanted) -> Iterator[bytes]:
    read = _reader(ctx)
    passed = (one for one in _ended(ctx, wanted) if one.passed)
    chats = (chat for some in chunks(passed, _LOADED_AT_ONCE) for chat in read(some))
    return _once_each(_request(chat, chat) for chat in chats if any(map(_teaches, chat)))


def preference_lines(ctx: Context, wanted: Wanted) -> Iterator[bytes]:
    by_task: defaultdict[tuple[object, ...], list[Outcome]] = defaultdict(list)
    for one in _ended(ctx, wanted):
        by_task[one.row.tenant, one.row.task_id, one.row.task_digest].append(one)
    read = _reader(ctx)
    return _once_each(pair for attempts in by_task.values() for pair in _pairs(attempts, read))


def _ended(ctx: Context, wanted: Wanted) -> list[Outcome]:
    """The scored runs that did not crash. A crash says nothing of what the model should have written.

    A conversation too long for its record is left out, since its chat would jump over the missing turns.
    """
    found = outcomes(ctx, wanted.latest, tenant=wanted.tenant, task_type=wanted.task_type)
    return [one for one in found if not one.row.crashed and (one.row.turns or 0) <= MOST_TURNS]


def _reader(ctx: Context) -> Chats:
    """A function that loads runs as chats. It redacts again, since a rule may be newer than the run."""
    redactor = Redactor.of(ctx)

    def read(some: list[Outcome]) -> list[list[Json]]:
        loaded = load_runs(ctx, (one.row.key for one in some))
        runs = [loaded[one.row.key] for one in some]
        return [*map(chat_of, map(redactor.run, runs), prompts_of(ctx, runs))]

    return read


def _pairs(attempts: list[Outcome], read: Chats) -> Iterator[Json]:
    good, bad = ([one for one in attempts if one.passed == side][:_PAIRED] for side in (True, False))
    if good and bad:
        failures = read(bad)
        yield from filter(None, (_fork(chat, failure) for chat in read(good) for failure in failures))


def _fork(good: list[Json], bad: list[Json]) -> Json | None:
    """A preference pair from two chats, if the agent made them part.

    The format holds one turn, so this is the first at which they part.
    """
    instructions = [message for message in good if message["role"] == "system"]
    good, bad = ([message for message in chat if message["role"] != "system"] for chat in (good, bad))
    for place, (preferred, other) in enumerate(zip(good, bad, strict=False)):
        if _substance(preferred) != _substance(other):
            if not (place and _teaches(preferred) and other["role"] == "assistant"):
                return None
            # Midway through a chat, two replies always differ in their wording, which decides nothing.
            if "content" in preferred and "content" in other and max(len(good), len(bad)) > place + 1:
                return None
            before = [*instructions, *map(_unweighted, good[:place])]
            return {
                "input": _request(before, [*good, other]),
                "preferred_output": [preferred],
                "non_preferred_output": [_unweighted(other)],
            }
    return None


def _substance(message: Json) -> object:
    return (
        message["role"],
        message.get("content"),
        [call["function"] for call in message.get("tool_calls", ())],
    )


def _teaches(message: Json) -> bool:
    return message["role"] == "assistant" and "weight" not in message


def _unweighted(message: Json) -> Json:
    return {name: value for name, value in message.items() if name != "weight"}


def _request(messages: list[Json], calling: list[Json]) -> Json:
    tools = tools_of(calling)
    return {"messages": messages} | ({"tools": tools, "parallel_tool_calls": False} if tools else {})


def _once_each(examples: Iterable[Json]) -> Iterator[bytes]:
    seen: set[str] = set()
    for example in examples:
        if (fingerprint := digest(example)) not in seen:
            seen.add(fingerprint)
            yield orjson.dumps(example, option=orjson.OPT_APPEND_NEWLINE)
