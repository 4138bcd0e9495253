"""Which runs a batch would score, and what it would cost."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from sqlmodel import col, select

from core.audits.ledger import load_ledger
from core.base.errors import InvalidError
from core.base.figures import dollars
from core.base.text import counted
from core.base.workspace import Context
from core.judging.judges import Judge, Panel, current_panel
from core.judging.prompt import answer_tokens
from core.judging.verdicts import SCREENING, SECOND_LOOK, prepare, scored_by
from core.llm.budget import spent_today
from core.llm.estimates import CallEstimate, estimate_call
from core.llm.models import likely_tokens
from core.runs.units import unit_name
from core.scoring.rubrics import OVERALL
from db.bulk import chunks
from db.tables.runs import RunRow
from db.tables.scoring import ScoreRow

DEFAULT_RUNS, MOST_RUNS = 1000, 100_000
_RUNS_MEASURED = 20
_SCORES_LOOKED_AT = 200
_FEWEST_FOR_A_SHARE = 20
_ASSUMED_DOUBTFUL = 0.25
_SNAPSHOT_SUFFIX = re.compile(r"(-\d{4}-\d\d-\d\d|[-@]\d{8}|-\d{4}|[-:]latest)$")


@dataclass(frozen=True)
class Selection:
    """The runs for a batch: either those that people have labelled, or the latest. Each stops at `last`."""

    labelled: bool = False
    last: int = 200
    version: str | None = None

    def __str__(self) -> str:
        return self.worded("run")

    def worded(self, unit: str) -> str:
        runs = f"labelled {unit}s" if self.labelled else f"the latest {unit}s"
        return f"{runs} of version {self.version}" if self.version else runs


@dataclass(frozen=True)
class Cost:
    """A batch's likely calls and dollars, and those if every run went on to the strong model.

    Retries are extra. `thinking_usd` is part of `usd`. Until `thinking_measured`, that part is a guess.
    """

    calls: int = 0
    usd: float = 0
    most_calls: int = 0
    most_usd: float = 0
    thinking_usd: float = 0
    thinking_measured: bool = True
    list_prices: bool = False
    priced: bool = False
    unpriced: bool = False  # With two models, both may hold.

    @classmethod
    def of(cls, call: CallEstimate, calls: float, most_calls: int) -> "Cost":
        usd, most_usd, thinking_usd = calls * call.usd, most_calls * call.usd, calls * call.thinking_usd
        flags = (call.thinking_measured or not call.usd, call.price_source == "list", bool(call.price_source))
        return cls(round(calls), usd, most_calls, most_usd, thinking_usd, *flags, not call.price_source)

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.calls + other.calls,
            self.usd + other.usd,
            self.most_calls + other.most_calls,
            self.most_usd + other.most_usd,
            self.thinking_usd + other.thinking_usd,
            self.thinking_measured and other.thinking_measured,
            self.list_prices or other.list_prices,
            self.priced or other.priced,
            self.unpriced or other.unpriced,
        )

    def __str__(self) -> str:
        return self.worded("run")

    def worded(self, unit: str) -> str:
        price = f" and {dollars(self.usd)}" if self.priced else ", with no price set"
        likely = f"About {counted(self.calls, 'call')}{price}{', using list prices' * self.list_prices}"
        most = f"{self.most_calls:,} calls" + (f" and {dollars(self.most_usd)}" if self.most_usd else "")
        likely += f"; {most} if every {unit} is doubtful." if self.most_calls > self.calls else "."
        likely += " One model has no price, and is left out." * (self.priced and self.unpriced)
        if self.thinking_usd:
            guessed = "" if self.thinking_measured else ", a guess until each model has scored"
            return f"{likely} The estimate allows {dollars(self.thinking_usd)} for thinking{guessed}."
        return (
            likely if self.thinking_measured else f"{likely} If the model turns out to think, that is extra."
        )


@dataclass(frozen=True)
class Batch:
    selection: Selection
    run_keys: list[int]
    already_scored: int
    without_rubric: int
    judges: list[str]
    cost: Cost
    warnings: list[str]
    unit: str = "run"

    @property
    def skipped(self) -> str:
        reasons = {"already scored": self.already_scored, "that no rubric covers": self.without_rubric}
        parts = [f"{counted(count, self.unit)} {why}" for why, count in reasons.items() if count]
        return f"Skips {' and '.join(parts)}." if parts else ""


def plan_batch(ctx: Context, selection: Selection) -> Batch:
    """Work out which runs a batch would score, and its cost. It calls no model and writes nothing."""
    unit = unit_name(ctx)
    if not 1 <= selection.last <= MOST_RUNS:
        raise InvalidError(f"A batch takes 1 to {MOST_RUNS:,} {unit}s.")
    panel = current_panel(ctx)
    rows = _labelled(ctx, panel, selection) if selection.labelled else _latest(ctx, selection)
    covering = {task_type: panel.for_task_type(task_type) for task_type in {row.task_type for row in rows}}
    by_rubric = defaultdict(list)
    for row in rows:
        if judge := covering[row.task_type]:
            by_rubric[judge.rubric.rubric.name].append(row.key)
    waiting: set[int] = set()
    cost, judges = Cost(), []
    for name, keys in by_rubric.items():
        judge = panel.judges[name]
        unscored = sorted(set(keys) - scored_by(ctx, judge, keys))
        waiting.update(unscored)
        cost += estimate(ctx, judge, unscored)
        judges.append(judge.name)
    covered = sum(map(len, by_rubric.values()))
    warnings = [*_own_model(panel, {row.model for row in rows if row.model}), *over_budget(ctx, cost)]
    in_order = [row.key for row in rows if row.key in waiting]
    return Batch(
        selection, in_order, covered - len(waiting), len(rows) - covered, judges, cost, warnings, unit
    )


def estimate(ctx: Context, judge: Judge, run_keys: Sequence[int]) -> Cost:
    """The cost of scoring these runs, estimated from the real requests for a few of them."""
    if not run_keys:
        return Cost()
    runs = len(run_keys)
    rows = [ctx.session.get_one(RunRow, key) for key in run_keys[:: -(-runs // _RUNS_MEASURED)]]
    read = fmean(sum(likely_tokens(one.content) for one in prepare(ctx, judge, row).messages) for row in rows)
    written = answer_tokens(judge.rubric.rubric, judge.settings.reason_words)
    first = Cost.of(estimate_call(ctx, judge.screener, SCREENING, read, written), runs, runs)
    if judge.strong is None:
        return first
    second = estimate_call(ctx, judge.strong, SECOND_LOOK, read, written)
    return first + Cost.of(second, runs * _doubtful_share(ctx, judge), runs)


def over_budget(ctx: Context, cost: Cost) -> list[str]:
    spent = spent_today(ctx)
    if cost.calls <= spent.calls_left and cost.usd <= spent.usd_left:
        return []
    left = f"{counted(spent.calls_left, 'call')} and {dollars(spent.usd_left)}"
    return [
        f"Today's budget has only {left} left. The job will stop there, and a server resumes it tomorrow."
    ]


def _doubtful_share(ctx: Context, judge: Judge) -> float:
    if len({model.name for model in judge.models}) == 1:  # Scores do not say at which effort they were given.
        return _ASSUMED_DOUBTFUL
    query = select(ScoreRow.rater, ScoreRow.model).where(ScoreRow.project_key == ctx.project_key)
    query = query.where(ScoreRow.source == "judge", ScoreRow.dimension == OVERALL)
    latest = ctx.session.exec(query.order_by(col(ScoreRow.key).desc()).limit(_SCORES_LOOKED_AT))
    doubtful = [model != judge.screener.name for rater, model in latest if rater == judge.name]
    return fmean(doubtful) if len(doubtful) >= _FEWEST_FOR_A_SHARE else _ASSUMED_DOUBTFUL


def _candidates(ctx: Context, selection: Selection) -> Any:
    query = select(RunRow.key, RunRow.id, RunRow.task_type, RunRow.model)
    query = query.where(RunRow.project_key == ctx.project_key, RunRow.counted(), RunRow.whole())
    return query.where(RunRow.version == selection.version) if selection.version else query


def _latest(ctx: Context, selection: Selection) -> list[Any]:
    query = _candidates(ctx, selection).order_by(col(RunRow.started_at).desc())
    return list(ctx.session.exec(query.limit(selection.last)))


def _labelled(ctx: Context, panel: Panel, selection: Selection) -> list[Any]:
    """The labelled runs, the most lately labelled first, since only recent labels earn trust."""
    newest: dict[str, int] = {}
    for name in {one.name for judge in panel.judges.values() for one in judge.rubric.rubric.dimensions}:
        for label in load_ledger(ctx, name).labels:
            if label.step is None:
                newest[label.run_id] = max(label.key, newest.get(label.run_id, 0))
    rows: list[Any] = []
    for ids in chunks(sorted(newest, key=newest.__getitem__, reverse=True), min(selection.last * 2, 5000)):
        rows += ctx.session.exec(_candidates(ctx, selection).where(col(RunRow.id).in_(ids)))
        if len(rows) >= selection.last:
            break
    return sorted(rows, key=lambda row: -newest[row.id])[: selection.last]


def _own_model(panel: Panel, agent_models: Iterable[str]) -> list[str]:
    agents = set(map(_family, agent_models))
    names = {model.name for judge in panel.judges.values() for model in judge.models}
    return [
        f"{name} is also the agent's model. Models favour their own answers, so pick another if you can."
        for name in sorted(names)
        if _family(name) in agents
    ]


def _family(model: str) -> str:
    """A model's name without a provider's prefix or a snapshot's date.

    A fine-tune counts as the model it came from.
    """
    name = model.lower().rpartition("/")[2]
    return _SNAPSHOT_SUFFIX.sub("", name.split(":")[1] if name.startswith("ft:") else name)
