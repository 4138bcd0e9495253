"""Tell from a JSON value's keys which format it is in, and read its records."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from pydantic import BaseModel

from core.base.errors import InvalidError, VetloopError
from core.runs.formats.atif import is_atif, read_atif
from core.runs.formats.chat import chat_answer, chat_steps, chat_task, ends_at_work, read_messages
from core.runs.formats.inspect_logs import is_inspect, read_inspect
from core.runs.formats.jaeger import is_jaeger, read_jaeger
from core.runs.formats.langfuse import is_langfuse, read_langfuse
from core.runs.formats.messages import is_message
from core.runs.formats.otlp import SPAN_GROUPS, read_otlp_json
from core.runs.formats.otlp_logs import LOG_GROUPS, read_logs_json
from core.runs.formats.reading import (
    Read,
    attempt,
    in_format,
    read_object,
    rejection,
    storable_object,
    within,
)
from core.runs.formats.scores import column, read_score
from core.runs.formats.sharegpt import as_chat_log, is_sharegpt
from core.runs.formats.tau import read_tau2_run, read_tau_run, tau2_tasks
from core.runs.formats.values import Json, NotFinite, as_list, as_object, parse_records
from core.runs.model import Candidate, Run, Score, Step
from core.runs.records import Rejected

# In any other field, NaN is how a data frame writes "unknown".
_CONTENT = ("task", "input", "output", "action")
# An empty label or figure is unknown too, and no reason to lose the run.
_NEVER_EMPTY = Run.model_fields.keys() - {*_CONTENT, "error"}

_WRAPPERS = ("runs", "scores", "data")

_CHAT, LANGFUSE, INSPECT, SCORE_TABLE = "chat messages", "Langfuse", "Inspect", "score table"
FORMATS_READ = (
    "Vetloop reads its own runs, chat messages, ShareGPT, OTLP JSON, Tempo, Jaeger, Langfuse, ATIF, Inspect,"
    " tau-bench, tau2-bench and score tables."
)


def read_runs(body: bytes) -> Iterator[Read]:
    """The runs in a request's body. Raises InvalidError, at once, if it is not JSON."""
    records = parse_records(body, _is_chat)
    return (_read_run(record, f"record {number}") for number, record in enumerate(records, 1))


def read_scores(body: bytes) -> Iterator[Read]:
    """The scores in a request's body. Raises InvalidError, at once, if it is not JSON."""
    records = parse_records(body)
    return (read_object(f"record {number}", read_score, record) for number, record in enumerate(records, 1))


def read_document(value: Any, where: str) -> Iterator[Read]:
    if isinstance(value, list) and not _is_chat(value):
        yield from _read_array(value, where)
    else:
        yield from _read_record(value, where)


def _read_array(records: list[Any], where: str) -> Iterator[Read]:
    for number, record in enumerate(records, 1):
        yield from _read_record(record, within(where, f"record {number}"))


def _read_record(record: Any, where: str) -> Iterator[Read]:
    if not isinstance(record, dict) or "task" in record:
        yield from in_format(
            _CHAT if isinstance(record, list) else "Vetloop runs", [_read_run(record, where)]
        )
    elif is_atif(record):
        yield from in_format("ATIF", [read_object(where, read_atif, record)])
    elif "messages" in record and not {"simulations", "traj"} & record.keys():
        yield from in_format(_CHAT, [_read_run(record, where)])
    elif found := next(((name, read) for name, recognises, read in _FORMATS if recognises(record)), None):
        name, read = found
        try:
            yield from in_format(name, read(record, where))
        except VetloopError as error:
            yield rejection(where, error)
    else:
        yield Rejected(where, f"a run needs a task or messages. {FORMATS_READ}")


def _read_wrapped(record: Json, where: str) -> Iterator[Read]:
    for key in _WRAPPERS:
        yield from _read_array(as_list(record.get(key)), within(where, key))


def _has_any(*keys: str) -> Callable[[Json], bool]:
    return lambda record: any(isinstance(record.get(key), list) for key in keys)


def _inner_export(record: Json) -> Json:
    """The OTLP export inside a reply of Tempo's or Jaeger's API."""
    inner = as_object(record.get("trace") or record.get("result"))
    return inner if _has_any(*SPAN_GROUPS)(inner) else {}


def _as_one(read: Callable[[Json], Run | Score]) -> Callable[[Json, str], Iterable[Read]]:
    return lambda record, where: [read_object(where, read, record)]


def _read_run(record: Any, where: str) -> Read:
    return read_object(where, _native_run, {"messages": record} if _is_chat(record) else record)


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) and any(
        is_message(item) and not item.keys() & {"task", "messages", "run_id"} for item in value[:1]
    )


def _read_tau2(results: Json, where: str) -> Iterator[Read]:
    tasks = tau2_tasks(results)

    def read(simulation: Any) -> Run:
        task = tasks.get(str(as_object(simulation).get("task_id")), {})
        return read_tau2_run(*map(storable_object, (simulation, as_object(results.get("info")), task)))

    for number, simulation in enumerate(as_list(results["simulations"]), 1):
        yield attempt(within(where, f"simulation {number}"), partial(read, simulation))


def _native_run(record: Json) -> Run:
    run = {key: value for key, value in _known(record, Run).items() if value != "" or key not in _NEVER_EMPTY}
    if run.get("messages") is not None and not run.get("steps"):
        messages = read_messages(run.pop("messages"))
        run["steps"] = chat_steps(messages)
        if messages:
            run.setdefault("task", chat_task(messages))
            run.setdefault("output", None if ends_at_work(messages) else chat_answer(messages))
    elif run.get("messages") and "task" not in run:
        run["task"] = chat_task(read_messages(run["messages"]))
    if "task" not in run:
        raise InvalidError("a run needs a task or messages")
    return Run.model_validate(run)


def _known(record: Any, model: type[BaseModel]) -> Any:
    """Drop the model's fields whose value is unknown. Other keys stay as they are."""
    if not isinstance(record, dict):
        return record
    fields = model.model_fields
    known = {key: value for key, value in record.items() if key not in fields or _is_known(key, value)}
    for key, inner in (("steps", Step), ("candidates", Candidate)):
        if key in fields and isinstance(known.get(key), list):
            known[key] = [_known(item, inner) for item in known[key]]
    return known


def _is_known(key: str, value: Any) -> bool:
    return value is not None and (key in _CONTENT or not isinstance(value, NotFinite))


# Each format's name, how to tell it, and its reader. The first that fits reads the record.
_FORMATS: list[tuple[str, Callable[[Json], object], Callable[[Json, str], Iterable[Read]]]] = [
    ("OTLP traces", lambda record: record.keys() & SPAN_GROUPS, read_otlp_json),
    ("OTLP logs", lambda record: record.keys() & LOG_GROUPS, read_logs_json),
    ("OTLP traces", _inner_export, lambda record, where: read_otlp_json(_inner_export(record), where)),
    ("Jaeger", is_jaeger, read_jaeger),
    (LANGFUSE, is_langfuse, read_langfuse),
    (INSPECT, is_inspect, read_inspect),
    ("ShareGPT", is_sharegpt, _as_one(lambda record: _native_run(as_chat_log(record)))),
    ("tau2-bench", lambda record: "simulations" in record, _read_tau2),
    ("tau-bench", lambda record: "traj" in record, _as_one(read_tau_run)),
    (SCORE_TABLE, lambda record: {"run_id", "dimension"} & set(map(column, record)), _as_one(read_score)),
    ("", _has_any(*_WRAPPERS), _read_wrapped),
]
