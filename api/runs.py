"""/v1/runs, /v1/conversations and /v1/scores: store them, and read them back."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import Body, Depends, Query, Response
from pydantic import PlainValidator

from api.errors import Refusal
from api.paging import KNOWN_FILTERS, Cursor, Limit, Since, Until
from api.routing import Reader, Router, Sender
from core.base.paging import DEFAULT_PAGE, Page
from core.base.workspace import Access
from core.intake.folding import catch_up
from core.intake.ingest import Report, receive
from core.runs.formats import read_runs, read_scores
from core.runs.model import Run, Score, Source
from core.runs.records import Rejected
from core.runs.search import RunFilter, Trials
from core.runs.signals import SIGNALS
from core.runs.units import Unit
from core.scoring.feedback import Feedback
from core.trajectories import readouts
from core.trajectories.readouts import ConversationReadout, RunPage, RunReadout, ScoreFilter, ScoreReadout

router = Router(tags=["runs"])

# They stay bytes, since the readers keep the good records of a body that also has bad ones.
Runs = Annotated[bytes, Body(), PlainValidator(bytes, json_schema_input_type=Run | list[Run])]
Scores = Annotated[bytes, Body(), PlainValidator(bytes, json_schema_input_type=Score | list[Score])]


class NothingStored(Refusal):
    """The refusal of a body whose every record was rejected, with the keys of a report."""

    runs: int
    scores: int
    duplicates: int
    rejected: list[Rejected]
    warnings: list[str] = []
    skipped: list[Rejected] = []
    incomplete: dict[str, str] = {}
    background: int = 0


_REJECTED: dict[int | str, dict[str, Any]] = {422: {"model": NothingStored, "description": "No good record"}}


@router.post("/runs", response_model=Report, responses=_REJECTED)
def store_runs(caller: Sender, body: Runs) -> Report | Response:
    """Store one run or an array of them. A chat log in OpenAI's format is read too."""
    return _reply(receive(caller, read_runs(body), len(body)))


@router.post("/scores", response_model=Report, responses=_REJECTED)
def store_scores(caller: Sender, body: Scores) -> Report | Response:
    """Store one score or an array of them. A score names a run or a conversation, and may arrive first."""
    return _reply(receive(caller, read_scores(body), len(body)))


@dataclass
class Listing:
    """The filters of Trajectories, and the page."""

    q: Annotated[str, Query(description='Words or a "phrase" in the run, or its id.')] = ""
    outcome: Literal["passed", "failed", "unscored"] | None = None
    feedback: Annotated[Feedback | None, Query(description="What a customer gave it.")] = None
    signal: Annotated[str | None, Query(pattern=f"^({'|'.join(SIGNALS)})?$")] = None
    version: Annotated[str | None, Query(description="The version of the agent.")] = None
    task_type: Annotated[str | None, Query(description="The type of its task.")] = None
    tool: Annotated[str | None, Query(description="A tool that it called.")] = None
    user: Annotated[str | None, Query(description="The id of the customer that it served.")] = None
    tenant: Annotated[str | None, Query(description="The tenant that it belongs to.")] = None
    model: Annotated[str | None, Query(description="The model that the run names.")] = None
    feature: Annotated[str | None, Query(description="A feature of its task: `name` or `name=value`.")] = None
    cause: Annotated[int | None, Query(description="The number of a group of failures.")] = None
    trials: Annotated[Trials, Query(description="Whether to list the runs of trials.")] = "include"
    since: Since = None
    until: Until = None
    steps: Annotated[bool, Query(description="Give each one's steps too.")] = False
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None
    limit: Limit = DEFAULT_PAGE

    def page(self, caller: Access, unit: Unit, *, background: bool = False) -> RunPage:
        wanted = RunFilter(
            self.q,
            version=self.version,
            task_type=self.task_type,
            tool=self.tool,
            signal=self.signal,
            since=self.since,
            until=self.until,
            background=background,
            unit=unit,
            feedback=self.feedback,
            user=self.user,
            tenant=self.tenant,
            model=self.model,
            feature=self.feature,
            cause=self.cause,
            trials=self.trials,
        )
        catch_up(caller)
        return readouts.page_of_runs(caller, wanted, self.outcome, self.cursor, self.limit, steps=self.steps)


@router.get("/runs", dependencies=[KNOWN_FILTERS])
def list_runs(
    caller: Reader,
    listing: Annotated[Listing, Depends()],
    background: Annotated[bool, Query(description="List the background traces in place of runs.")] = False,
) -> RunPage:
    """List runs, newest first, with the filters of Trajectories."""
    return listing.page(caller, "run", background=background)


@router.get("/conversations", dependencies=[KNOWN_FILTERS])
def list_conversations(caller: Reader, listing: Annotated[Listing, Depends()]) -> RunPage:
    """List the ended conversations, and the runs that are in none, in a project that counts conversations."""
    return listing.page(caller, "conversation")


@router.get("/conversations/{conversation_id:path}")
def get_conversation(caller: Reader, conversation_id: str) -> ConversationReadout:
    """Read one conversation with its turns and scores, whichever unit the project counts."""
    catch_up(caller)
    return readouts.read_conversation(caller, conversation_id)


@router.get("/runs/{run_id:path}")
def get_run(caller: Reader, run_id: str) -> RunReadout:
    """Read one run with its steps and scores."""
    catch_up(caller, run_id)
    return readouts.read_run(caller, run_id)


@router.get("/scores", dependencies=[KNOWN_FILTERS])
def list_scores(
    caller: Reader,
    run: str | None = None,
    conversation: Annotated[str | None, Query(description="Only its scores as a whole.")] = None,
    dimension: str | None = None,
    source: Source | None = None,
    rater: str | None = None,
    version: Annotated[str | None, Query(description="The version of the run that was scored.")] = None,
    audit: Annotated[int | None, Query(ge=1, lt=2**63, description="Only this audit's labels.")] = None,
    since: Since = None,
    until: Until = None,
    superseded: Annotated[bool, Query(description="Also those given again or withdrawn since.")] = False,
    cursor: Cursor = None,
    limit: Limit = DEFAULT_PAGE,
) -> Page[ScoreReadout]:
    """List each rater's latest scores, the last stored first. Those of hidden runs are left out."""
    wanted = ScoreFilter(
        run, dimension, source, rater, version, audit, since, until, superseded, conversation
    )
    return readouts.page_of_scores(caller, wanted, cursor, limit)


def _reply(report: Report) -> Report | Response:
    if report.accepted or not report.rejected:
        return report
    first = report.rejected[0]
    detail = f"Nothing was stored. {first.where}: {first.why}"
    return NothingStored(code="nothing_stored", detail=detail, **vars(report)).reply(422)
