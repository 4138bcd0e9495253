"""/v1/rubrics, /v1/dimensions and /v1/judge: say what good looks like, and have runs scored by it."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import BaseModel, Field

from api.paging import KNOWN_FILTERS, Cursor, Limit
from api.routing import Reader, Reviewer, Router
from core import jobs
from core.audits import consequences
from core.base.paging import DEFAULT_PAGE, Page
from core.jobs import JobReadout
from core.judging.batches import DEFAULT_RUNS, MOST_RUNS, Selection, plan_batch
from core.judging.job import ScoringReadout, start_scoring
from core.scoring import rubrics
from core.scoring.rescaling import edit_scale
from core.scoring.rubrics import Rubric, RubricReadout
from core.scoring.scales import Dimension, Scale, dimensions, get_dimension

router = Router(tags=["judge"])


class NewRubric(Rubric, frozen=True, extra="forbid"):
    """A rubric to save. With `after`, the version that was edited or 0, a colleague's save is noticed.

    `take_over` confirms that it is to take runs from another rubric's judge.
    """

    reason: str = ""
    after: int | None = None
    take_over: bool = False
    # Not read. They let a rubric be sent back as it was listed.
    version: int | None = None
    created_at: str | None = None
    created_by: str | None = None
    retired_at: str | None = None


class Retirement(BaseModel, extra="forbid"):
    reason: str = ""


class NewScale(Scale, frozen=True, extra="forbid"):
    """A dimension's scale. `preview` saves nothing."""

    preview: bool = False


class ScaleChange(BaseModel):
    """What a scale does to stored scores and open audits, in sentences."""

    saved: bool
    effects: list[str]


class ScoringRequest(BaseModel, extra="forbid"):
    """Which runs to score: the `last` ones, or those that people have labelled. `estimate` starts nothing."""

    labelled: bool = False
    last: Annotated[int, Field(ge=1, le=MOST_RUNS)] = DEFAULT_RUNS
    version: str | None = None
    estimate: bool = False


@router.get("/rubrics", dependencies=[KNOWN_FILTERS])
def list_rubrics(
    caller: Reader,
    name: str | None = None,
    superseded: Annotated[bool, Query(description="Earlier versions too.")] = False,
    cursor: Cursor = None,
    limit: Limit = DEFAULT_PAGE,
) -> Page[RubricReadout]:
    """List the current version of each rubric, the last saved first."""
    with caller.read() as ctx:
        return rubrics.page_of_rubrics(ctx, name, cursor, limit, superseded=superseded)


@router.post("/rubrics")
def save_rubric(caller: Reviewer, new: NewRubric) -> RubricReadout:
    """Save a rubric as its next version.

    The body has the form that `GET /rubrics` returns. With `after`, the version that you edited, it is
    refused if someone has saved another since. A rubric that would take runs from another rubric's judge
    needs `take_over`.
    """
    with caller.write() as ctx:
        return RubricReadout.of(
            rubrics.save_rubric(
                ctx, Rubric(**dict(new)), reason=new.reason, after=new.after, take_over=new.take_over
            )
        )


@router.post("/rubrics/{name:path}/retire")
def retire_rubric(caller: Reviewer, name: str, asked: Retirement) -> RubricReadout:
    """Retire a rubric. Saving it again brings it back."""
    with caller.write() as ctx:
        return RubricReadout.of(rubrics.retire_rubric(ctx, name, asked.reason))


@router.get("/dimensions")
def list_dimensions(caller: Reader) -> list[Dimension]:
    """List each dimension with its scale, and how many scores lie off it."""
    with caller.read() as ctx:
        return list(dimensions(ctx).values())


@router.post("/dimensions/{name:path}/scale")
def set_scale(caller: Reviewer, name: str, new: NewScale) -> ScaleChange:
    """Set a dimension's scale and direction.

    The reply lists the `effects` on stored scores and open audits. With `preview`, nothing is saved.
    """
    fields = new.model_dump(exclude={"preview"})
    with caller.read() as ctx:
        effects = consequences.of_scale(ctx, get_dimension(ctx, name).name, Scale(**fields))
    if not new.preview:
        with caller.write() as ctx:
            edit_scale(ctx, get_dimension(ctx, name).name, **fields)
    return ScaleChange(saved=not new.preview, effects=effects)


@router.post("/judge", responses={202: {"model": ScoringReadout, "description": "A job was queued"}})
def start_judge(caller: Reviewer, asked: ScoringRequest, response: Response) -> ScoringReadout:
    """Start a job that scores the runs that the judge has not scored yet.

    It answers 202 with the `job`. With `estimate`, or with nothing to score, it starts nothing and answers
    200.
    """
    with caller.read() as ctx:
        batch = plan_batch(ctx, Selection(asked.labelled, asked.last, asked.version))
    planned = ScoringReadout.of(batch)
    if asked.estimate or not batch.run_keys:
        return planned
    response.status_code = 202
    with caller.write() as ctx:
        return planned.after(jobs.read_job(ctx, start_scoring(ctx, batch).key))


@router.get("/jobs/{job}")
def get_job(caller: Reader, job: int) -> JobReadout:
    """Read a job's progress and its first failures."""
    with caller.read() as ctx:
        return jobs.read_job(ctx, job)
