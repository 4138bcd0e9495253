"""Holds what is stored against what was acknowledged."""

from collections import Counter
from collections.abc import Iterator

from sqlmodel import Session, col, select

from benchmarks.load.ledger import KINDS, Kind, Ledger
from benchmarks.load.projects import DIMENSION
from core.runs.bodies import unpack
from db.tables.base import HistoryRow
from db.tables.guidance import GuidanceRow
from db.tables.judging import JobRow
from db.tables.proposals import ProposalRow, RevisionRow
from db.tables.runs import RunBodyRow, RunRow
from db.tables.scoring import ScoreRow

_HISTORY_OF = {
    "candidate": ["proposed"],
    "approved": ["proposed", "approved"],
    "retired": ["proposed", "approved", "retired"],
}


def reckon(session: Session, ledger: Ledger) -> dict[Kind, dict[str, int]]:
    """Count what was acknowledged, lost and doubled of each kind, and record any problem.

    What got no reply may be stored or not, but never twice.
    """
    stored: dict[Kind, Counter[str]] = {kind: Counter() for kind in KINDS}
    for kind, mark in _marks(session):
        stored[kind][mark] += 1
    counts = {}
    for kind, acknowledged in ledger.acknowledged.items():
        lost, doubled = len(acknowledged - stored[kind].keys()), stored[kind].total() - len(stored[kind])
        counts[kind] = {"acknowledged": len(acknowledged), "lost": lost, "doubled": doubled}
        if lost or doubled:
            ledger.problem(f"{kind} were lost or doubled")
    _check_history(session, ledger)
    for job in session.exec(select(JobRow)):
        if (job.status, job.done, job.failed) != ("done", job.total, 0):
            ledger.problem(f"a job is {job.status}: {job.done} of {job.total} done. {job.error}".strip())
    return counts


def _marks(session: Session) -> Iterator[tuple[Kind, str]]:
    for run in map(unpack, session.exec(select(RunBodyRow.body).join(RunRow).where(RunRow.origin == "live"))):
        if run.conversation_id:  # Only the traces have one.
            yield from (("spans", str(step.id)) for step in run.steps)
        else:
            yield "runs", str(run.output)
    run_keys = dict(session.exec(select(RunRow.id, RunRow.key)).all())
    for score in session.exec(select(ScoreRow)):
        if score.source == "human":
            yield "labels", f"{score.rater} {score.reason}"
        elif score.source == "judge" and score.dimension == DIMENSION:
            yield "verdicts", str(run_keys[score.run_id])
        elif score.source == "environment" and score.reason:
            yield "scores", score.reason
    yield from (("guidance", call) for call in session.exec(select(GuidanceRow.id)))
    decided = (col(HistoryRow.subject) == "experience") & (col(HistoryRow.action) != "proposed")
    for row in session.exec(select(HistoryRow).where(decided)):
        yield "decisions", f"{row.actor} {row.action} {row.reason}"


def _check_history(session: Session, ledger: Ledger) -> None:
    """Check that a decision and its history row are there together, or not at all."""
    revisions = select(ProposalRow.project_key, ProposalRow.id, RevisionRow.status).join(RevisionRow)
    for project_key, proposal_id, status in session.exec(revisions).all():
        actions = select(HistoryRow.action).where(
            HistoryRow.project_key == project_key, HistoryRow.subject_id == proposal_id
        )
        if (told := list(session.exec(actions.order_by(col(HistoryRow.key))))) != _HISTORY_OF[status]:
            ledger.problem(f"an experience is {status}, but its history says {told}")
