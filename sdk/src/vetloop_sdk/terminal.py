"""Printing for the SDK's command and the server's."""

from collections.abc import Iterable, Sequence

import typer


def printable(text: str) -> str:
    """Text from runs must not drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def say(*lines: str, err: bool = False) -> None:
    for line in lines:
        typer.echo(printable(line), err=err)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)
