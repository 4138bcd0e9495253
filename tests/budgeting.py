"""A reservation without its call, as another process would hold it."""

from core.llm import budget


def reserve(ctx, stage, model, usd):
    reserved = budget.allow(budget.spent_today(ctx), stage, model, usd, 60)
    budget.commit(ctx, reserved)
    return reserved
