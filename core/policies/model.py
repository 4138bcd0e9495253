"""What a version tells the agent, apart from its experiences and skills."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import orjson
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    field_validator,
    model_validator,
)

from core.base.validation import validated

PROMPT, TOOLS, SETTING = "prompt", "tools", "setting:"
MAX_PROMPT_CHARACTERS = 200_000
MAX_SETTINGS_BYTES = 200_000

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Share = Annotated[float, Field(ge=0, le=1)]


class PolicySettings(BaseModel):
    """The settings that Vetloop and its SDK read. Other keys are the user's own, and are passed on."""

    model_config = ConfigDict(frozen=True, extra="allow", strict=True, allow_inf_nan=False)
    __pydantic_extra__: dict[str, JsonValue]

    top_k: Annotated[int, Field(ge=0, le=100)] = 5
    similarity_threshold: Share = 0.3
    size_budget: Annotated[int, Field(ge=0, le=200_000)] = 16_000  # In characters.
    past_cases: Annotated[int, Field(ge=0, le=20)] = 0
    past_case_days: Annotated[int, Field(ge=1, le=3650)] = 90
    withheld_share: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    exploration: Share = 0.1
    tool_weights: dict[Name, Annotated[float, Field(ge=0)]] = {}
    plan_templates: dict[Name, Annotated[list[Name], Field(min_length=1)]] = {}

    @model_validator(mode="after")
    def _storable(self) -> Self:
        try:
            stored = orjson.dumps(self.model_dump())
        except orjson.JSONEncodeError as error:
            raise ValueError(str(error)) from error
        if orjson.loads(stored) != self.model_dump():
            raise ValueError("numbers must be finite")
        if len(stored) > MAX_SETTINGS_BYTES:
            raise ValueError(f"they may take at most {MAX_SETTINGS_BYTES:,} bytes as JSON")
        return self


class Policy(BaseModel):
    """A version's prompt, settings and allowed tools.

    `tools` is None when the version does not restrict them. An empty list allows none.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    prompt: Annotated[str, Field(max_length=MAX_PROMPT_CHARACTERS)] = ""
    settings: PolicySettings = PolicySettings()
    tools: Annotated[list[Name], Field(max_length=2000)] | None = None

    @field_validator("tools")
    @classmethod
    def _once_each(cls, tools: list[str] | None) -> list[str] | None:
        return tools and sorted(set(tools))

    def parts(self) -> dict[str, Any]:
        """What can be changed alone: "prompt", "tools", and "setting:NAME" for each setting."""
        settings = {SETTING + name: value for name, value in self.settings.model_dump().items()}
        return {PROMPT: self.prompt, TOOLS: self.tools, **settings}

    def with_parts(self, changed: Mapping[str, Any]) -> "Policy":
        """A copy with these parts changed.

        None puts a setting back to its default, and removes one of the user's own.
        """
        parts = self.parts() | dict(changed)
        prompt, tools = parts.pop(PROMPT), parts.pop(TOOLS)
        settings = {part.removeprefix(SETTING): value for part, value in parts.items() if value is not None}
        return validated(Policy, {"prompt": prompt, "settings": settings, "tools": tools})
