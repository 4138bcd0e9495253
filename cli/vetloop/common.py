"""Options and output that the commands share."""

import gc
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import orjson
import typer

from vetloop_sdk.terminal import printable as printable

if TYPE_CHECKING:
    from core.base.workspace import Access

Project = Annotated[str, typer.Option("--project", envvar="VETLOOP_PROJECT", help="The project to work in.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]

# More than one request of spans makes, so that most are freed before the collector looks at them.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def open_project(project: str) -> "Access":
    from core.base.workspace import local_user, open_workspace

    return open_workspace().access(project, local_user())


def collect_garbage_seldom() -> None:
    """What the imports made lives for good, and the collector would walk it again and again during ingest."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def print_json(value: object) -> None:
    """Print plain values, dataclasses and the models that the API shares."""
    typer.echo(orjson.dumps(value, default=_model_fields, option=orjson.OPT_SERIALIZE_NUMPY))


def _model_fields(model: Any) -> object:
    return model.model_dump()


def say(*lines: str, err: bool = False) -> None:
    for line in lines:
        typer.echo(printable(line), err=err)


def report(result: object, as_json: bool) -> None:
    """For a result that says in its `str` what was done."""
    if as_json:
        print_json(result)
    else:
        say(*str(result).splitlines())


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)
