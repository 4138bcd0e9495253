"""How much slower and dearer a change may make the agent. Trials and rollouts share these limits."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from core.base.figures import percent

Expense = Literal["latency", "cost"]
EXPENSES: tuple[Expense, Expense] = ("latency", "cost")

_Rise = Annotated[float, Field(ge=0, le=1000)]
_UNNOTICED_DELAY_S = 0.1


class RiseLimits(BaseModel):
    """The allowed rises, as shares of the baseline's mean. None turns a limit off."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    latency_rise: _Rise | None = 0.25
    cost_rise: _Rise | None = 0.25

    def rise(self, expense: Expense) -> float | None:
        return self.latency_rise if expense == "latency" else self.cost_rise

    def rises_in_words(self) -> str:
        """The limits that are on, such as "latency by 25% and cost by 25%"."""
        rises = ((expense, self.rise(expense)) for expense in EXPENSES)
        return " and ".join(f"{expense} by {percent(rise)}" for expense, rise in rises if rise is not None)

    def allowed(self, expense: Expense, baseline: float) -> float | None:
        """The largest allowed rise over the baseline's mean, in its unit, or None if there is no limit."""
        rise = self.rise(expense)
        # A baseline of zero is a missing clock or price, and no limit can be taken from it.
        if rise is None or baseline <= 0:
            return None
        return max(rise * baseline, _UNNOTICED_DELAY_S if expense == "latency" else 0)
