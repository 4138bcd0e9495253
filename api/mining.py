"""Mining, its post-mortems, causes and dropped advice, and pairs of experiences to settle."""

from pydantic import BaseModel

from api.proposals import RevisionBrief
from api.routing import Reader, Reviewer, Router
from core.gate.settling import Keep, settle
from core.mining import curating, findings, groups
from core.mining.job import start_mining
from core.mining.library.pairs import open_pairs
from core.mining.post_mortems.estimating import PassEstimate, estimate_pass
from core.mining.readouts import AdviceReadout, Failures, GroupInFull, GroupReadout, PairReadout
from core.mining.triage import Fault
from core.runs.post_mortems import Blame, PostMortem
from core.trajectories.run_review import review_post_mortem

router = Router(tags=["mining"])


class Cause(BaseModel, extra="forbid"):
    """A reviewer's word on why a group's runs fail."""

    cause: str
    fault: Fault | None = None


class PostMortemReview(BaseModel, extra="forbid"):
    """A reviewer's word on a run's post-mortem. What is left out is confirmed as it stands."""

    run_id: str
    step: str | None = None
    cause: str | None = None
    fault: Blame | None = None
    seen: str | None = None


class CauseTitle(BaseModel, extra="forbid"):
    """`seen` is the title as you last read it."""

    title: str
    seen: str | None = None


class CauseMerge(BaseModel, extra="forbid"):
    into: int


class CauseMove(CauseMerge):
    run_ids: list[str]


class CauseSplit(BaseModel, extra="forbid"):
    run_ids: list[str]
    title: str


class CauseState(BaseModel, extra="forbid"):
    state: curating.State
    reason: str = ""


class Settlement(BaseModel, extra="forbid"):
    """Which of a pair to keep, and why. Send the pair's `stamp` as `seen`, to notice a colleague's change."""

    keep: Keep
    reason: str
    seen: str | None = None


class Settled(BaseModel):
    id: int
    keep: Keep


class MiningStarted(BaseModel):
    """The id of the job, or null if no run has a score or a correction to go by."""

    job: int | None


@router.post("/learn", status_code=202)
def learn(caller: Reviewer) -> MiningStarted:
    """Start a mining pass.

    The `job` is the one under way if there is one, and null if no run has a score or feedback.
    """
    with caller.write() as ctx:
        job = start_mining(ctx)
        return MiningStarted(job=job.key if job else None)


@router.get("/learn/estimate")
def estimate_learning(caller: Reader) -> PassEstimate | None:
    """Estimate the cost of the next mining pass. It is null if no model is set."""
    with caller.read() as ctx:
        return estimate_pass(ctx)


@router.post("/post-mortems")
def review_a_post_mortem(caller: Reviewer, given: PostMortemReview) -> PostMortem:
    """Confirm or correct a run's post-mortem.

    The step, cause and fault that are given replace the model's. Send its `stamp` as `seen`, to be refused if
    a colleague has changed it.
    """
    with caller.write() as ctx:
        return review_post_mortem(ctx, **dict(given))


@router.get("/failures")
def list_failures(caller: Reader) -> Failures:
    """List the causes of failure that mining found."""
    with caller.read() as ctx:
        return Failures.read(ctx)


@router.get("/failures/{group}")
def get_failure_group(caller: Reader, group: int) -> GroupInFull:
    """Read a cause with its runs and remedies."""
    with caller.read() as ctx:
        return GroupInFull.read(ctx, group)


@router.post("/failures/{group}/cause")
def settle_cause(caller: Reviewer, group: int, given: Cause) -> GroupReadout:
    """Confirm or correct a cause."""
    with caller.write() as ctx:
        return GroupReadout.of(ctx, groups.settle_cause(ctx, group, given.cause, given.fault))


@router.post("/failures/{group}/rename")
def rename_cause(caller: Reviewer, group: int, given: CauseTitle) -> GroupReadout:
    """Rename a cause."""
    with caller.write() as ctx:
        return GroupReadout.of(ctx, curating.rename(ctx, group, given.title, seen=given.seen))


@router.post("/failures/{group}/merge")
def merge_cause(caller: Reviewer, group: int, given: CauseMerge) -> GroupReadout:
    """Merge a cause into another, and return the result."""
    with caller.write() as ctx:
        return GroupReadout.of(ctx, curating.merge(ctx, group, given.into))


@router.post("/failures/{group}/split")
def split_cause(caller: Reviewer, group: int, given: CauseSplit) -> GroupReadout:
    """Move some of a cause's runs to a new cause, and return that."""
    with caller.write() as ctx:
        return GroupReadout.of(ctx, curating.split(ctx, group, given.run_ids, given.title))


@router.post("/failures/{group}/move")
def move_to_cause(caller: Reviewer, group: int, given: CauseMove) -> GroupReadout:
    """Move some of a cause's runs to another, and return that one."""
    with caller.write() as ctx:
        return GroupReadout.of(ctx, curating.move(ctx, group, given.run_ids, given.into))


@router.post("/failures/{group}/state")
def set_cause_state(caller: Reviewer, group: int, given: CauseState) -> GroupReadout:
    """Ignore a cause, mark it as fixed, or open it again."""
    with caller.write() as ctx:
        return GroupReadout.of(ctx, curating.set_state(ctx, group, given.state, given.reason))


@router.get("/dropped")
def list_dropped(caller: Reader) -> list[AdviceReadout]:
    """List the drafts that mining dropped, with the reasons."""
    with caller.read() as ctx:
        return [*map(AdviceReadout.of, findings.dropped_findings(ctx))]


@router.post("/dropped/{finding}/propose")
def propose_dropped(caller: Reviewer, finding: int) -> RevisionBrief:
    """Propose a dropped draft anyway."""
    with caller.write() as ctx:
        return RevisionBrief.of(findings.propose_anyway(ctx, finding))


@router.get("/pairs")
def list_pairs(caller: Reader) -> list[PairReadout]:
    """List the duplicate or contradictory pairs of experiences."""
    with caller.read() as ctx:
        return [*map(PairReadout.of, open_pairs(ctx))]


@router.post("/pairs/{pair}/settle")
def settle_pair(caller: Reviewer, pair: int, given: Settlement) -> Settled:
    """Keep one of a pair, both, or a merge of the two.

    Send the pair's `stamp` as `seen`. That is required to retire a side that was approved after the pair was
    found. A merge keeps an approved mandatory experience, or else the one that is served. Whatever more the
    other one covered becomes a candidate edit.
    """
    with caller.write() as ctx:
        settle(ctx, pair, given.keep, given.reason, seen=given.seen)
    return Settled(id=pair, keep=given.keep)
