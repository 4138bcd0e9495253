"""The agent in a trial: tools with side effects answer from the case's record."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel

from vetloop_sdk import attempts
from vetloop_sdk.agent.limits import Limits, StoppedError
from vetloop_sdk.agent.tools import Tool, ToolError


def call_or_replay(tool: Tool, arguments: BaseModel) -> Any:
    attempt = attempts.replaying() if tool.contract.side_effects else None
    if attempt is None:
        return tool(arguments)

    def same(recorded: Any) -> bool:
        try:
            return tool.contract.validate(recorded or {}) == arguments
        except ToolError:
            return False

    try:
        return attempt.replay(tool.contract.name, same, arguments.model_dump())
    except attempts.LeftRecordError as error:
        raise StoppedError(str(error)) from error


def declare_setup(tools: Iterable[str], limits: Limits) -> None:
    """Note the tools and budget on the attempt, so that a trial can tell whether both arms had the same."""
    if attempt := attempts.current():
        budget = ", ".join(
            f"{name} {value}" for name, value in asdict(limits).items() if name.startswith("max_")
        )
        allowed = [name for name in sorted(tools) if limits.tools is None or name in limits.tools]
        attempt.setup = {"tools": ", ".join(allowed), "budget": budget}
