"""Skills on the agent's side. Steps and checks arrive as data, and only the agent's own tools ever run."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self

from vetloop_sdk.values import plain

_SLOT = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")
_MISSING = object()

# The tool and the result of each call that worked, in order.
Calls = Sequence[tuple[str, Any]]


class Recorder(Protocol):
    """What a skill needs of the run that it is part of. `Run` is one."""

    def step(self, kind: Literal["span"], name: str, input: Any, /) -> Any: ...

    def tool(self, name: str, input: Any, /) -> Any: ...

    def to_json(self) -> dict[str, Any]: ...


class SkillError(Exception):
    """A fixed sequence cannot start, or cannot go on."""


@dataclass(frozen=True)
class SkillStep:
    instruction: str = ""
    tool: str | None = None
    arguments: Mapping[str, Any] | None = None

    def slots(self) -> dict[str, list[str]]:
        """The slot of each argument that has one.

        A slot is an input's name, or "steps", a step's number and the path into its result.
        """
        texts = ((name, value) for name, value in (self.arguments or {}).items() if isinstance(value, str))
        return {name: slot[1].split(".") for name, value in texts if (slot := _SLOT.fullmatch(value))}

    def filled(self, inputs: Mapping[str, Any], results: Sequence[Any]) -> dict[str, Any]:
        """The step's arguments, with their slots filled.

        Only the skill's own slots are filled, so a slot inside an input or a result stays text.
        """
        arguments = dict(self.arguments or {})
        for name, (first, *rest) in self.slots().items():
            arguments[name] = _at(results[int(rest[0]) - 1], rest[1:]) if rest else inputs[first]
            if arguments[name] is _MISSING:
                raise SkillError(f"The result of step {rest[0]} has no {'.'.join(rest[1:])}")
        return arguments


@dataclass(frozen=True)
class SkillCheck:
    """A skill's check on a run's calls or answer.

    A kind that this SDK does not know passes, so that a newer server cannot stop an agent.
    """

    kind: str
    tool: str | None = None
    value: str = ""

    def objection(self, calls: Calls, answer: str) -> str | None:
        """Why a run fails this check, or None.

        It is judged on the last call to a tool, so that a mended mistake passes. It never quotes a result.
        """
        tools = [tool for tool, _ in calls]
        last = {tool: place for place, tool in enumerate(tools)}
        match self.kind:
            case "calls" if self.tool not in tools:
                return f"{self.tool} was not called"
            case "calls_before" if self.value in last and self.tool not in tools[: last[self.value]]:
                return f"{self.tool} was not called before {self.value}"
            case "answer_has" if self.value.casefold() not in answer.casefold():
                return f"The answer does not contain {self.value!r}"
            case "answer_lacks" if self.value.casefold() in answer.casefold():
                return f"The answer contains {self.value!r}"
        return self.objection_to(self.tool, calls[last[self.tool]][1]) if self.tool in last else None

    def objection_to(self, tool: str, result: Any) -> str | None:
        """Why one result of a tool fails this check, or None."""
        if tool == self.tool and self.kind == "not_empty" and _parsed(result) in (None, "", [], {}):
            return f"{tool} returned nothing"
        if tool == self.tool and self.kind == "has_field" and _at(result, self.value.split(".")) is _MISSING:
            return f"The result of {tool} has no {self.value}"
        return None


@dataclass(frozen=True)
class Skill:
    """A procedure that guidance gives, with its steps and checks.

    `tool_name` is set if the steps are a fixed sequence, which `run` carries out from `inputs`.
    """

    id: str
    name: str
    trigger_condition: str = ""
    steps: tuple[SkillStep, ...] = ()
    checks: tuple[SkillCheck, ...] = ()
    tool_name: str | None = None
    inputs: tuple[str, ...] = ()
    limits: str = ""

    @classmethod
    def from_json(cls, body: Mapping[str, Any]) -> Self:
        return cls(
            id=body["id"],
            name=body["name"],
            trigger_condition=body["trigger_condition"],
            steps=tuple(SkillStep(s["instruction"], s["tool"], s["arguments"]) for s in body["steps"]),
            checks=tuple(SkillCheck(c["kind"], c["tool"], c["value"]) for c in body["checks"]),
            tool_name=body["tool_name"],
            inputs=tuple(body["inputs"]),
            limits=body["limits"],
        )

    @property
    def tools(self) -> list[str]:
        return [step.tool for step in self.steps if step.tool]

    @property
    def openai_tool(self) -> dict[str, Any]:
        """A fixed sequence as an entry for `tools` in a chat completion."""
        self._require_fixed()
        inputs = {
            "type": "object",
            "properties": {name: {} for name in self.inputs},
            "required": [*self.inputs],
        }
        description = f"{self.name}. Use when: {self.trigger_condition}"
        function = {"name": self.tool_name, "description": description, "parameters": inputs}
        return {"type": "function", "function": function}

    def run(self, run: Recorder, tools: Mapping[str, Callable[..., Any]], /, **inputs: Any) -> list[Any]:
        """Call the tools in order, by keyword, and record each on `run`. Returns their results.

        Nothing is called unless every tool and input is there. A tool's exception ends it, and is raised.
        """
        if absent := [tool for tool in self.tools if tool not in tools]:
            raise SkillError(f"{self.name} needs the tool {absent[0]}")

        def call(tool: str, arguments: dict[str, Any]) -> Any:
            with run.tool(tool, arguments) as step:
                step.output = result = tools[tool](**arguments)
            return result

        with run.step("span", self.name, inputs) as span:
            span.attributes["skill"] = self.id
            return self.follow(call, inputs)

    def follow(self, call: Callable[[str, dict[str, Any]], Any], inputs: Mapping[str, Any]) -> list[Any]:
        """Make each call through `call`. A result that fails a check stops it before the next one."""
        self._require_fixed()
        if inputs.keys() != set(self.inputs):
            raise SkillError(f"{self.name} takes these inputs: {', '.join(self.inputs) or 'none'}")
        results: list[Any] = []
        for tool, step in zip(self.tools, self.steps, strict=True):
            results.append(call(tool, step.filled(inputs, results)))
            if why := next(filter(None, (one.objection_to(tool, results[-1]) for one in self.checks)), None):
                raise SkillError(why)
        return results

    def failed_checks(self, run: Recorder, answer: str | None = None) -> list[str]:
        """What the run has not done, in words. `answer` is the run's output unless it is given."""
        return objections(self.checks, run, answer)

    def _require_fixed(self) -> None:
        if self.tool_name is None:
            raise SkillError(f"{self.name} is not a fixed sequence: a model must choose its steps' arguments")


def objections(checks: Iterable[SkillCheck], run: Recorder, answer: str | None = None) -> list[str]:
    record = run.to_json()
    worked = (step for step in record["steps"] if step["kind"] == "tool" and "error" not in step)
    calls = [(step["name"], step.get("output")) for step in worked]
    said = str(record.get("output", "")) if answer is None else answer
    return [*dict.fromkeys(why for check in checks if (why := check.objection(calls, said)))]


def _at(result: Any, path: Sequence[str]) -> Any:
    for key in path:
        holder = _parsed(result)
        if isinstance(holder, list):
            holder = {str(place): item for place, item in enumerate(holder)}
        if not (isinstance(holder, dict) and key in holder):
            return _MISSING
        result = holder[key]
    return result


def _parsed(result: Any) -> Any:
    """A tool's result as JSON values, parsed if need be. Many tools return their JSON as text."""
    if isinstance(result, str) and result.lstrip().startswith(("{", "[")):
        try:
            return json.loads(result)
        except ValueError:
            return result
    return plain(result)
