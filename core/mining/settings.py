"""A project's settings for mining."""

from typing import Annotated

from pydantic import Field, FiniteFloat

from core.base.sections import Section
from core.llm.models import Tier


class Mining(Section):
    section = "mining"

    # On the primary dimension's scale. None stands for its pass mark.
    below: FiniteFloat | None = None
    latest: Annotated[int, Field(ge=2, le=5000)] = 1000  # Failed runs, and as many successful ones.
    record_tokens: Annotated[int, Field(ge=200, le=100_000)] = 3000
    tier: Tier = "strong"
    every_hours: Annotated[int, Field(ge=0, le=24 * 31)] = 0  # 0 is off.
