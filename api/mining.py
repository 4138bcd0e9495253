"""Mining, its groups of failures and dropped advice, and pairs of experiences to settle."""

from pydantic import BaseModel

from api.proposals import RevisionBrief
from api.routing import Reader, Reviewer, Router
from core.gate.settling import Keep, settle
from core.mining import findings, groups
from core.mining.job import start_mining
from core.mining.library.pairs import open_pairs
from core.mining.members import trends
from core.mining.readouts import AdviceReadout, Failures, GroupInFull, GroupReadout, PairReadout
from core.mining.triage import Fault

router = Router(tags=["mining"])


class Cause(BaseModel, extra="forbid"):
    """A reviewer's word on why a group's runs fail."""

    cause: str
    fault: Fault | None = None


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
    """Queue a job that groups the latest failures and mines them into candidates."""
    with caller.write() as ctx:
        job = start_mining(ctx)
        return MiningStarted(job=job.key if job else None)


@router.get("/failures")
def list_failures(caller: Reader) -> Failures:
    """List the groups of failures that mining found."""
    with caller.read() as ctx:
        return Failures.read(ctx)


@router.get("/failures/{group}")
def get_failure_group(caller: Reader, group: int) -> GroupInFull:
    """Read a group with its runs and advice."""
    with caller.read() as ctx:
        return GroupInFull.read(ctx, group)


@router.post("/failures/{group}/cause")
def settle_cause(caller: Reviewer, group: int, given: Cause) -> GroupReadout:
    """Confirm or correct a group's cause."""
    with caller.write() as ctx:
        return GroupReadout.of(groups.settle_cause(ctx, group, given.cause, given.fault), trends(ctx)[group])


@router.get("/dropped")
def list_dropped(caller: Reader) -> list[AdviceReadout]:
    """List the mined advice that never reached the queue, with the reasons."""
    with caller.read() as ctx:
        return [*map(AdviceReadout.of, findings.dropped_findings(ctx))]


@router.post("/dropped/{finding}/propose")
def propose_dropped(caller: Reviewer, finding: int) -> RevisionBrief:
    """Propose dropped advice all the same."""
    with caller.write() as ctx:
        return RevisionBrief.of(findings.propose_anyway(ctx, finding))


@router.get("/pairs")
def list_pairs(caller: Reader) -> list[PairReadout]:
    """List the pairs of experiences that wait to be settled."""
    with caller.read() as ctx:
        return [*map(PairReadout.of, open_pairs(ctx))]


@router.post("/pairs/{pair}/settle")
def settle_pair(caller: Reviewer, pair: int, given: Settlement) -> Settled:
    """Keep one of a pair, both, or a merge of the two."""
    with caller.write() as ctx:
        settle(ctx, pair, given.keep, given.reason, seen=given.seen)
    return Settled(id=pair, keep=given.keep)
