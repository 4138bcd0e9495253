"""One run, opened for review: what this reviewer may see of it, and the score that they add."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from core.audits.blindness import hidden_runs
from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.base.workspace import Context
from core.guidance.log import Given, get_call
from core.runs.blinding import blinded
from core.runs.bodies import get_row, load_runs
from core.runs.concealment import refuse_concealed
from core.runs.conversation import conversation_rows
from core.runs.marks import mark_step, marks, step_number
from core.runs.model import Run, Score
from core.runs.post_mortems import PostMortem, post_mortems_of, review
from core.runs.search import same_task
from core.runs.signals import Signal, find_signals
from core.runs.tree import Node, all_steps, nodes
from core.runs.units import named, unit_of
from core.scoring.counting import latest, on_scale, scores_of
from core.scoring.scales import Dimension, dimensions, primary_dimension
from core.scoring.scores import Provenance, add_scores
from core.trajectories.run_list import Listed, Yardstick, describe_runs
from db.tables.scoring import ScoreRow

StoredScore = ScoreRow  # For pages, which may not import the tables.

_MOST_GUIDANCE = 20


@dataclass(frozen=True)
class OpenRun:
    """One run, with all that its reviewer may see.

    While the run waits for this reviewer's audit, nothing here gives its verdict away.
    """

    listed: Listed
    run: Run
    tree: list[Node]
    # By the ref of their step; those of the whole run are under None.
    signals: dict[str | None, list[Signal]]
    scores: list[ScoreRow]
    marks: dict[str, str]
    same_task: list[Listed]
    guidance: dict[str, list[Given]]
    yardstick: Yardstick
    dimensions: dict[str, Dimension]
    post_mortem: PostMortem | None = None

    @property
    def blamed(self) -> str | None:
        """The step that its post-mortem names."""
        return self.post_mortem.step if self.post_mortem else None

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The number that the page gives each step, by its ref."""
        return {node.ref: number for number, node in enumerate(self.tree, 1)}

    @property
    def id(self) -> str:
        return self.listed.row.id

    @property
    def hidden(self) -> bool:
        return self.listed.verdict == "hidden"


def open_run(ctx: Context, run_id: str) -> OpenRun:
    row, yardstick = get_row(ctx, run_id), Yardstick.of(ctx, unit_of(run_id))
    refuse_concealed(ctx, row)
    listed, *others = describe_runs(ctx, [row, *same_task(ctx, row)], yardstick)
    hidden = listed.verdict == "hidden"
    [run] = visible_runs(ctx, [listed])
    tree = nodes(run)
    refs = {id(node.step): node.ref for node in tree}
    signals: dict[str | None, list[Signal]] = {}
    for signal in find_signals(run, list(all_steps(run.steps))) + yardstick.norms.signals(row, tree):
        if signal.name != "thin" or "thin" in listed.signals:
            signals.setdefault(refs.get(id(signal.step)), []).append(signal)
    guidance, known = _guidance(ctx, run), scorable(ctx)
    scores, marked = ([], {}) if hidden else (shown_scores(ctx, run_id, known), marks(ctx, run_id))
    read = None if hidden else post_mortems_of(ctx, [row.key]).get(row.key)
    return OpenRun(listed, run, tree, signals, scores, marked, others, guidance, yardstick, known, read)


def open_conversation(
    ctx: Context, conversation_id: str, around: str | None = None
) -> tuple[Yardstick, list[tuple[Listed, Run]]]:
    rows, yardstick = conversation_rows(ctx, conversation_id, around), Yardstick.of(ctx)
    described = describe_runs(ctx, rows, yardstick)
    return yardstick, list(zip(described, visible_runs(ctx, described), strict=True))


def score_run(
    ctx: Context,
    run_id: str,
    dimension: str,
    value: float,
    *,
    submission: str,
    reason: str = "",
    step: str | None = None,
) -> None:
    """Store a person's score of a hand-picked run, which never counts towards trust.

    One `submission` is stored once.
    """
    get_row(ctx, run_id)
    if hidden_runs(ctx, [run_id]):
        raise ConflictError("It waits for your score in an audit. Score it there, or reveal it first.")
    scored = named(run_id) if step is None else f"step {step_number(ctx, run_id, step)} of {named(run_id)}"
    known = scorable(ctx).get(dimension)
    if known is None:
        raise InvalidError(f"This project has no dimension {dimension}.")
    if not known.scale.holds(value):
        raise InvalidError(f"{value:g} is off the scale of {dimension}, which is {known.scale}.")
    score = Score(
        id=submission,
        run_id=run_id,
        step=step,
        dimension=dimension,
        source="human",
        rater=ctx.actor,
        value=value,
        reason=reason.strip() or None,
    )
    if add_scores(ctx, [score], Provenance("picked", blind=False)):
        # Without the value, since other reviewers may still have to score this run blind.
        history.record(ctx, "run", run_id, "scored", f"Scored {scored} on {dimension}", detail={"step": step})


def review_post_mortem(
    ctx: Context, run_id: str, step: str | None, cause: str | None, fault: str | None, seen: str | None
) -> PostMortem:
    """Confirm a run's post-mortem, or change its step, cause or fault. `seen` is its stamp."""
    if hidden_runs(ctx, [run_id]):
        raise ConflictError("It waits for your score in an audit. Score it there, or reveal it first.")
    reviewed = review(ctx, run_id, cause, fault, seen=seen)
    if step in (None, reviewed.step):
        return reviewed
    if marks(ctx, run_id).get(ctx.actor) == step:  # A colleague has moved it since, so this is said again.
        mark_step(ctx, run_id, None)
    mark_step(ctx, run_id, step)
    return review(ctx, run_id)


def visible_runs(ctx: Context, described: list[Listed]) -> list[Run]:
    """The runs themselves, blinded where an audit hides their verdict."""
    runs = load_runs(ctx, [one.row.key for one in described])
    return [blinded(runs[one.row.key]) if one.verdict == "hidden" else runs[one.row.key] for one in described]


def shown_scores(ctx: Context, run_id: str, known: dict[str, Dimension]) -> list[ScoreRow]:
    """Each rater's latest score and, if that is off the scale, the earlier one that counts."""
    stored = scores_of(ctx, [run_id])
    both = latest(stored) + latest(on_scale(stored, known))
    return list({score.key: score for score in both}.values())


def scorable(ctx: Context) -> dict[str, Dimension]:
    """The dimensions that a person may score. The primary one comes first, even before it has a score."""
    primary = primary_dimension(ctx)
    return {primary.name: primary} | dimensions(ctx)


def _guidance(ctx: Context, run: Run) -> dict[str, list[Given]]:
    """What the run was given, by guidance id.

    An imported run may carry ids that this project never gave out.
    """
    given: dict[str, list[Given]] = {call_id: [] for call_id in (run.guidance_ids or [])[:_MOST_GUIDANCE]}
    for call_id in given:
        with suppress(NotFoundError):
            given[call_id] = get_call(ctx, call_id).given
    return given
