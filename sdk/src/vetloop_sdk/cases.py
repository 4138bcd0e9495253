"""A trial's case as the agent is given it, one turn at a time."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from vetloop_sdk.guidance import Task
from vetloop_sdk.values import encode, plain

Message = dict[str, Any]


def _fresh_id() -> str:
    return f"trial-{uuid.uuid4().hex}"


@dataclass(frozen=True)
class TrialCase:
    """One case of a trial, as your agent is given it. Of a conversation, it is one turn.

    An agent that keeps no state takes `messages`. One that does, such as a graph with a checkpointer, takes
    `new_messages` and `conversation_id`, which no other attempt has.
    `expected` and `also_accepted` are given only when the trial is scored by your own check.
    `data` is your own.
    """

    id: str
    task: Task
    expected: Any = None
    data: Mapping[str, Any] = field(default_factory=dict)
    also_accepted: Sequence[Any] = ()
    # The messages before this turn: the case's own history, then the turns that this attempt has had.
    history: Sequence[Message] = ()
    conversation_id: str = field(default_factory=_fresh_id)
    turn: int = 1

    @classmethod
    def from_json(cls, case: Mapping[str, Any]) -> Self:
        scope = {name: case[name] for name in ("task_id", "task_type", "tenant", "user", "features")}
        history, fresh = case.get("history", []), _fresh_id()
        task = Task(case["task"], conversation_id=fresh if history or case.get("turns") else None, **scope)
        others = tuple(case.get("also_accepted", ()))
        return cls(case["id"], task, case["expected"], case["data"], others, history, fresh)

    @property
    def text(self) -> str:
        """The task, or what the user says in this turn."""
        return self.task.text

    @property
    def input(self) -> Any:
        """The object or the messages that the case was imported with, or else its text."""
        return self.data.get("input", self.text)

    @property
    def messages(self) -> list[Message]:
        """The whole conversation so far, ending with what the user says now."""
        given = self.input if self.turn == 1 else None
        if not (isinstance(given, list) and given and all(isinstance(one, dict) for one in given)):
            given = [{"role": "user", "content": self.text}]
        copied: list[Message] = plain([*self.history, *given])  # Frameworks add to what they are given.
        return copied

    @property
    def new_messages(self) -> list[Message]:
        """The messages that the agent has not had yet: all of them at first, and then the user's latest."""
        return self.messages if self.turn == 1 else self.messages[-1:]

    @property
    def text_with_history(self) -> str:
        """The turn and all before it as one text, for an agent or a judge that takes no messages."""
        lines = [f"{one.get('role', 'tool')}: {_as_text(one.get('content') or one)}" for one in self.history]
        return "\n".join([self.text, "", "The conversation so far:", *lines]) if lines else self.text

    def followed_by(self, answer: Any, text: str) -> Self:
        """The next turn, in which the user says `text` to this answer."""
        reply = [{"role": "assistant", "content": _as_text(answer)}] if answer not in (None, "") else []
        task = replace(self.task, text=text)
        return replace(self, task=task, history=[*self.messages, *reply], turn=self.turn + 1)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else encode(plain(value)).decode()
