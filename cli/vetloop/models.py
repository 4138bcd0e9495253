"""`vetloop models`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from vetloop.common import AsJson, Project, open_project, print_json, print_table, say

if TYPE_CHECKING:
    from core.base.workspace import Context
    from core.llm.models import Model

commands = typer.Typer()

Prices = Annotated[
    tuple[float, float] | None, typer.Option(help="Dollars for a million tokens, in and out. 0 0 is free.")
]
_LISTED = "Use the list prices instead of yours."
Effort = Annotated[
    str | None,
    typer.Option(help='Reasoning effort: none, minimal, low, medium, high, xhigh, max, or "" for its own.'),
]
Reasons = Annotated[bool | None, typer.Option(help="Send no temperature, and allow 4,000 tokens to think.")]


@commands.command()
def models(
    endpoint: Annotated[str | None, typer.Option(help="The base URL of an OpenAI-compatible API.")] = None,
    cheap: Annotated[str | None, typer.Option(help="The model that reads every run.")] = None,
    cheap_prices: Prices = None,
    cheap_list_prices: Annotated[bool, typer.Option("--cheap-list-prices", help=_LISTED)] = False,
    cheap_effort: Effort = None,
    cheap_reasons: Reasons = None,
    strong: Annotated[str | None, typer.Option(help='The model for doubtful runs, or "" for none.')] = None,
    strong_prices: Prices = None,
    strong_list_prices: Annotated[bool, typer.Option("--strong-list-prices", help=_LISTED)] = False,
    strong_effort: Effort = None,
    strong_reasons: Reasons = None,
    enforces_schema: Annotated[
        bool | None, typer.Option(help="Send a JSON schema, or use JSON mode.")
    ] = None,
    timeout: Annotated[float | None, typer.Option(help="The seconds to wait for an answer.")] = None,
    parallel_calls: Annotated[int | None, typer.Option(help="The calls at once in each job.")] = None,
    advice: Annotated[str | None, typer.Option(help="Advice for the judge, beside the rubric.")] = None,
    run_tokens: Annotated[int | None, typer.Option(help="The most tokens of a run to read.")] = None,
    reason_words: Annotated[int | None, typer.Option(help="The most words of a reason.")] = None,
    daily_calls: Annotated[int | None, typer.Option(help="The most calls in a day.")] = None,
    daily_usd: Annotated[float | None, typer.Option(help="The most dollars in a day.")] = None,
    forget_learnt: Annotated[
        bool, typer.Option("--forget-learnt", help="Clear the adaptations to each model's quirks.")
    ] = False,
    test: Annotated[
        bool, typer.Option("--test", help="Call each model, and exit with 1 if one fails.")
    ] = False,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Show or set the model endpoint, the models and the daily budget.

    It also shows how requests were adapted to each model. The key is read from VETLOOP_MODEL_API_KEY.
    """
    from core.base.errors import InvalidError
    from core.judging.judges import JudgeSettings
    from core.llm import learnt
    from core.llm.budget import Budget
    from core.llm.checking import check_model
    from core.llm.gateway import NO_ENDPOINT
    from core.llm.models import Models

    tiers = {
        "cheap": _model_fields(cheap, cheap_prices, cheap_list_prices, cheap_effort, cheap_reasons),
        "strong": _model_fields(strong, strong_prices, strong_list_prices, strong_effort, strong_reasons),
    }
    changes = _given(
        base_url=endpoint, enforces_schema=enforces_schema, timeout_s=timeout, parallel_calls=parallel_calls
    )
    reading = _given(advice=advice, run_tokens=run_tokens, reason_words=reason_words)
    limits = _given(daily_calls=daily_calls, daily_usd=daily_usd)
    access = open_project(project)
    with (
        access.write()
        if any([*tiers.values(), changes, reading, limits, forget_learnt])
        else access.read() as ctx
    ):
        known = Models.load(ctx)
        changes |= {tier: _changed(tier, getattr(known, tier), new) for tier, new in tiers.items() if new}
        settings = Models.change(ctx, **changes)
        JudgeSettings.change(ctx, **reading)
        Budget.change(ctx, **limits)
        if forget_learnt:
            learnt.forget_learnt(ctx)
    if test and not settings.ready:
        raise InvalidError(NO_ENDPOINT)
    tested = {model.label: check_model(access, model) for model in settings.in_use} if test else {}
    with access.read() as ctx:
        (_print_json if as_json else _print_table)(ctx)
    for label, error in tested.items():
        say(f"{label} did not answer as asked. {error}" if error else f"{label} answers.", err=as_json)
    raise typer.Exit(1 if any(tested.values()) else 0)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _model_fields(
    name: str | None,
    prices: tuple[float, float] | None,
    listed: bool,
    effort: str | None,
    reasons: bool | None,
) -> dict[str, Any]:
    from core.llm.models import price_fields

    if prices and listed:
        raise typer.BadParameter("Give a model either prices or list prices, and not both.")
    fields = _given(name=name, reasons=reasons) | (price_fields(*prices or ()) if prices or listed else {})
    return fields if effort is None else fields | {"reasoning_effort": effort or None}


def _changed(tier: str, known: "Model | None", fields: dict[str, Any]) -> dict[str, Any] | None:
    """A model with these changes. Another name is another model, which inherits no setting."""
    from core.base.errors import InvalidError

    if fields.get("name") == "":
        return None
    if known and fields.get("name", known.name) == known.name:
        return known.model_dump() | fields
    if "name" not in fields:
        raise InvalidError(f"No {tier} model is set. Name one with --{tier}.")
    return fields


def _print_json(ctx: "Context") -> None:
    from core.judging.judges import JudgeSettings
    from core.llm.budget import spent_today
    from core.llm.models import Models
    from core.llm.profiles import profiles

    spent, found = spent_today(ctx), profiles(ctx)
    prices = {
        role: dict(zip(("input", "output"), one.price.per_million, strict=True), source=one.price.source)
        for role, one in found.items()
        if one.price.source
    }
    settings = (
        Models.load(ctx).model_dump() | JudgeSettings.load(ctx).model_dump() | spent.budget.model_dump()
    )
    learnt = {role: one.learnt for role, one in found.items()}
    print_json(settings | {"calls": spent.calls, "usd": spent.usd, "prices": prices, "learnt": learnt})


def _print_table(ctx: "Context") -> None:
    from core.base.figures import dollars
    from core.base.text import opening
    from core.judging.judges import JudgeSettings
    from core.llm.budget import spent_today
    from core.llm.models import DEFAULT_TIMEOUT_S, THINKING_TIMEOUT_S, Models
    from core.llm.profiles import profiles

    settings, judge, spent, found = Models.load(ctx), JudgeSettings.load(ctx), spent_today(ctx), profiles(ctx)
    rows = [["Endpoint", settings.base_url or "not set"]]
    for role in dict.fromkeys(["cheap", "strong", *found]):
        title = "Embedder" if role == "embedder" else f"{role.title()} model"
        if one := found.get(role):
            rows.append([title, one.model.label + ", a reasoning model" * one.model.reasons])
            rows.append(["  Price", str(one.price)])
            rows += [["" if place else "  Learnt", sentence] for place, sentence in enumerate(one.learnt)]
        else:
            rows.append([title, "not set"])
    longer = f", or {THINKING_TIMEOUT_S} s for a model that thinks"
    rows += [
        ["Answers in", "a JSON schema" if settings.enforces_schema else "JSON mode"],
        ["Timeout", f"{settings.timeout_s:g} s{longer if settings.timeout_s == DEFAULT_TIMEOUT_S else ''}"],
        ["Calls at once", str(settings.parallel_calls)],
        ["Most tokens of a run", f"{judge.run_tokens:,}"],
        ["Most words of a reason", str(judge.reason_words)],
        ["Advice", opening(judge.advice, 200) or "none"],
        ["Calls today", f"{spent.calls:,} of {spent.budget.daily_calls:,}"],
        ["Spent today", f"{dollars(spent.usd)} of {dollars(spent.budget.daily_usd)}, estimated from tokens"],
    ]
    print_table(["Setting", "Value"], rows)
