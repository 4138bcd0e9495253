"""An adjustment: one small change that the evidence suggests."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, computed_field

from core.base.text import digest
from core.monitoring.diagnosis.model import Figure
from core.policies.model import PROMPT, Policy

Tier = Literal["context", "tool weights", "plan templates"]
TIERS: tuple[Tier, ...] = get_args(Tier)  # Smallest first.


class SetPart(BaseModel, frozen=True):
    """A change that sets one part of a policy.

    `part` is named as in `Policy.parts`. With `entry`, only that key of it is set.
    """

    how: Literal["set"] = "set"
    part: str
    entry: str | None = None
    value: Any

    def held_by(self, policy: Policy) -> bool:
        return digest(self.value_in(policy)) == digest(self.value)

    def value_in(self, policy: Policy) -> Any:
        whole = policy.parts()[self.part]
        return whole if self.entry is None else whole.get(self.entry)

    def applied_to(self, policy: Policy) -> Policy:
        whole = self.value if self.entry is None else policy.parts()[self.part] | {self.entry: self.value}
        return policy.with_parts({self.part: whole})


class AddToPrompt(BaseModel, frozen=True):
    how: Literal["add"] = "add"
    line: str

    def held_by(self, policy: Policy) -> bool:
        return self.line in policy.prompt

    def applied_to(self, policy: Policy) -> Policy:
        return policy.with_parts({PROMPT: f"{policy.prompt.rstrip()}\n\n{self.line}"})


class Advise(BaseModel, frozen=True):
    """A change that proposes an experience. Like any other, that reaches the draft only through review."""

    how: Literal["advise"] = "advise"
    advice: str
    task_type: str
    tenant: str | None


class Adjustment(BaseModel, frozen=True):
    tier: Tier
    title: str
    why: str
    figures: list[Figure]
    change: SetPart | AddToPrompt | Advise
    run_ids: list[str] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def id(self) -> str:
        """An id that is the same for the same change, whatever the figures are by then."""
        return f"adj-{digest(self.change.model_dump())[:10]}"
