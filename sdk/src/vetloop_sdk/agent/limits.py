"""Hard limits. They are set in code, and nothing that a run reads can widen them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

OutputRule = Callable[[str], str | None]


class StoppedError(Exception):
    """An error that ends the run. `output` is what the user is told, if anything."""

    def __init__(self, why: str, output: str | None = None) -> None:
        super().__init__(why)
        self.output = output


@dataclass(frozen=True)
class Limits:
    """The hard limits of one run.

    `tools` is the allow-list; None allows every tool that the agent was given.
    `max_options` is how many plans or moves the model is asked for at a time.
    """

    tools: frozenset[str] | None = None
    max_steps: int = 20
    max_seconds: float = 300.0
    max_cost_usd: float | None = None
    max_options: int = 3
    result_chars: int = 2000


@dataclass(frozen=True)
class OutputFilter:
    """The checks that an answer must pass before it goes out.

    A rule returns why a text must not go out, or None. `policy` is for the model to check, afterwards.
    With `choices`, the answer must be one of them.
    """

    rules: Sequence[OutputRule] = ()
    policy: str | None = None
    choices: Sequence[str] = ()
    replacement: str = "I can't give that answer."


def forbid(pattern: str, why: str) -> OutputRule:
    """A rule against any match of a regular expression."""
    expression = re.compile(pattern)
    return lambda text: why if expression.search(text) else None
