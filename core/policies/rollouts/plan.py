"""How a rollout proceeds. It is fixed at the start, so that no limit is chosen after seeing the results."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from core.base.errors import InvalidError
from core.policies.limits import RiseLimits

LEAST_RUNS = 200
LEAST_SHARE, MOST_SHARE = 0.01, 0.99

Runs = Annotated[int, Field(le=10**6)]


class Plan(RiseLimits):
    """A rollout's stages and guardrails."""

    # The new version's share of traffic in each stage. All traffic comes after the last.
    shares: tuple[float, ...] = (0.1, 0.25, 0.5)
    unit: Literal["user", "task"] = "user"
    # Whether it widens and is promoted without a person. It is rolled back without one either way.
    automatic: bool = True
    wait_hours: Annotated[float, Field(ge=0, le=24 * 90)] = 0
    least_runs: Annotated[Runs, Field(ge=LEAST_RUNS)] = LEAST_RUNS
    stage_runs: Annotated[Runs, Field(ge=1)] = 100
    # The loss, as a share of the scale, that must be ruled out before promotion.
    tolerance: Annotated[float, Field(ge=0, le=0.2)] = 0.03
    # The same for each task type, which has fewer runs to do it with.
    type_tolerance: Annotated[float, Field(gt=0, le=1)] = 0.15
    error_limit: Annotated[float, Field(ge=0, le=1)] = 0.1
    # The size of each blind audit, half from each side, if a judge gives the score.
    audit_runs: Annotated[int, Field(ge=20, le=2000)] = 60
    # Whether customers' ratings are a guardrail. They can hold it up or roll it back, and never promote it.
    ratings: bool = False
    # With that guardrail, it is not promoted by itself until each side has this many.
    least_ratings: Annotated[Runs, Field(ge=0)] = 30

    @field_validator("shares")
    @classmethod
    def _widening(cls, shares: tuple[float, ...]) -> tuple[float, ...]:
        if not 1 <= len(shares) <= 10 or [*shares] != sorted(set(shares)):
            raise ValueError("give 1 to 10 stages, each larger than the one before")
        if shares[0] < LEAST_SHARE or shares[-1] > MOST_SHARE:
            raise ValueError(
                "each stage must be from 1% to 99% of traffic, since all traffic comes after the last"
            )
        return shares

    def split_by(self, counted: str) -> str:
        """The name of what is assigned as one, in a project that counts runs or conversations."""
        return counted if self.unit == "task" and counted != "run" else self.unit

    def share_after(self, share: float) -> float | None:
        return next((wider for wider in self.shares if wider > share), None)


def read_shares(text: str) -> list[float]:
    """Read shares from percentages as people type them, such as "10, 25, 50" or "5% 50%"."""
    try:
        return [
            float(part) / 100 for part in text.translate(dict.fromkeys(map(ord, ",，、;；%％"), " ")).split()
        ]
    except ValueError as error:
        raise InvalidError("Give the stages as percentages, such as 10, 25, 50.") from error
