"""What an agent asks about, and what it is handed before it decides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from vetloop_sdk.skills import Skill
from vetloop_sdk.values import plain


@dataclass(frozen=True)
class Task:
    """The task, with what scopes its guidance."""

    text: str
    task_id: str | None = None
    task_type: str | None = None
    tenant: str | None = None
    user: str | None = None
    conversation_id: str | None = None
    features: Mapping[str, Any] | None = None
    # A `Run` sets it when it asks, so that all its calls are withheld the same experiences.
    run_id: str | None = None

    def to_json(self) -> dict[str, Any]:
        """The keys that a run and a request for guidance share."""
        fields = {key: value for key, value in plain(self).items() if value not in (None, "")}
        fields = {key: value if key == "features" else str(value) for key, value in fields.items()}
        return {"task": fields.pop("text", ""), **fields}


@dataclass(frozen=True)
class Experience:
    id: str
    advice: str


@dataclass(frozen=True)
class PastCase:
    """A similar past run: the tools it called, and how it ended, from 0 to 1."""

    tools: tuple[str, ...]
    outcome: float
    confidence: float = 1.0


@dataclass(frozen=True)
class Guidance:
    """What an agent is handed before it decides.

    `tools` is None when the version allows all. `stale` means that the server did not answer.
    """

    id: str | None = None
    version: str | None = None
    prompt: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    tools: tuple[str, ...] | None = None
    experiences: tuple[Experience, ...] = ()
    skills: tuple[Skill, ...] = ()
    cases: tuple[PastCase, ...] = ()
    text: str = ""
    stale: bool = False

    @classmethod
    def from_json(cls, body: Mapping[str, Any]) -> Self:
        """Read an answer of POST /v1/guidance."""
        tools = body.get("tools")
        return cls(
            id=body.get("id"),
            version=body["version"],
            prompt=body.get("prompt") or "",
            settings=dict(body.get("settings") or {}),
            tools=None if tools is None else tuple(tools),
            experiences=tuple(Experience(e["id"], e["advice"]) for e in body.get("experiences") or ()),
            skills=tuple(map(Skill.from_json, body.get("skills") or ())),
            cases=tuple(
                PastCase(tuple(c["tools"]), c["outcome"], c.get("confidence", 1.0))
                for c in body.get("cases") or ()
            ),
            text=body.get("text") or "",
        )

    def system_prompt(self, default: str = "") -> str:
        """The version's prompt, or `default` if it has none, followed by the experiences."""
        return "\n\n".join(part for part in (self.prompt or default, self.text) if part)
