"""A project's settings for mining."""

from typing import Annotated

from pydantic import Field, FiniteFloat

from core.base.sections import Section
from core.llm.models import Tier
from core.runs.model import Name

FEWEST_TOKENS, MOST_TOKENS = 200, 1_000_000


class Mining(Section):
    section = "mining"

    dimension: Name | None = None  # None stands for the primary one.
    # On that dimension's scale. None stands for its pass mark.
    below: FiniteFloat | None = None
    latest: Annotated[int, Field(ge=2, le=5000)] = 1000  # Failed runs, and as many successful ones.
    # The most that one question holds of runs and post-mortems.
    record_tokens: Annotated[int, Field(ge=FEWEST_TOKENS, le=MOST_TOKENS)] = 60_000
    tier: Tier = "strong"
    every_hours: Annotated[int, Field(ge=0, le=24 * 31)] = 0  # 0 is off.
