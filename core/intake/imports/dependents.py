"""What rests on an import, and so keeps it from being taken back."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sqlalchemy import CompoundSelect, union
from sqlalchemy.orm import aliased
from sqlmodel import col, func, or_, select

from core.base.errors import ConflictError
from core.base.text import counted
from core.base.workspace import Context
from core.intake.imports.links import of_import
from core.jobs import ACTIVE, FILE, unit_of_job
from db.tables.audits import AuditItemRow, AuditRow
from db.tables.base import HistoryRow
from db.tables.calibration import TrainingRunRow
from db.tables.guidance import CaseUseRow, GuidanceRow, PastCaseRow
from db.tables.imports import ImportedRunRow, ImportRow
from db.tables.judging import HeldOutRow, JobItemRow, JobRow, JudgeDraftRow
from db.tables.mining import FindingRow, GroupRunRow, PostMortemRow
from db.tables.policies import VersionRow
from db.tables.proposals import EvidenceRow, ProposalRow, RevisionRow
from db.tables.rollouts import RolloutRow, StageRow
from db.tables.runs import OpenTraceRow, RunRow
from db.tables.scoring import ScoreRow
from db.tables.trials import AttemptRow, CaseRow, CaseSetRow, TrialRow

_NAMED = 5
_TURN, _WHOLE, _RUN, _LINK, _SCORE = (
    *(aliased(RunRow) for _ in range(3)),
    aliased(ImportedRunRow),
    aliased(ScoreRow),
)


def refuse_if_needed(ctx: Context, row: ImportRow, among: Collection[int] | None = None) -> None:
    if found := dependents(ctx, row, among):
        raise ConflictError(
            f"Import {row.key} cannot be taken back, because other work rests on it. {' '.join(found)}"
        )


def dependents(ctx: Context, row: ImportRow, among: Collection[int] | None = None) -> list[str]:
    """One sentence for each kind of work that rests on the import, or on its new runs `among` these keys."""
    own: Any = select(ImportedRunRow.run_key).where(of_import(row.key, "stored")).correlate(None)
    own = own if among is None else own.where(col(ImportedRunRow.run_key).in_(among))
    keys = union(own, conversations_of(ctx, own))
    found = [*_on_runs(ctx, keys), *_added_since(ctx, row, own, keys)]
    if among is None:
        found += [*_on_scores(ctx, row, keys), *_in_lists(ctx, keys)]
    return [sentence for sentence in found if sentence]


def conversations_of(ctx: Context, run_keys: Any) -> Any:
    """A query for the keys of the joined conversations that these runs are turns of."""
    names = select(_TURN.conversation_id).where(col(_TURN.key).in_(run_keys))
    joined = _WHOLE.project_key == ctx.project_key, col(_WHOLE.turns).is_not(None)
    return select(_WHOLE.key).where(*joined, col(_WHOLE.conversation_id).in_(names))


def _on_runs(ctx: Context, keys: CompoundSelect[Any]) -> Iterator[str]:
    project, ids = ctx.project_key, _ids(keys)
    audits = select(AuditRow.key).join(AuditItemRow).where(AuditRow.project_key == project)
    yield _naming(ctx, "Its runs were drawn for", "audit", audits.where(col(AuditItemRow.run_id).in_(ids)))
    citing = (
        select(ProposalRow.id).join(RevisionRow).join(EvidenceRow).where(ProposalRow.project_key == project)
    )
    yield _naming(
        ctx, "Its runs are evidence for", "proposal", citing.where(col(EvidenceRow.run_id).in_(ids))
    )
    sets = select(CaseSetRow.name).join(CaseRow).where(CaseSetRow.project_key == project)
    yield _naming(ctx, "Its runs are cases in", "the case set", sets.where(col(CaseRow.run_id).in_(ids)))
    read = or_(col(PostMortemRow.run_key).in_(keys), col(PostMortemRow.success_key).in_(keys))
    yield _counting(
        ctx, "Its runs were read for {}.", "post-mortem", PostMortemRow.project_key == project, read
    )
    placed = GroupRunRow.placed_by == "person", col(GroupRunRow.run_key).in_(keys)
    yield _counting(ctx, "A reviewer put {} of it under a cause of failure.", "run", *placed)
    marks = (
        HistoryRow.project_key == project,
        HistoryRow.subject == "run",
        col(HistoryRow.subject_id).in_(ids),
    )
    yield _naming(ctx, "A reviewer marked", "run", select(HistoryRow.subject_id).where(*marks))
    given = col(CaseUseRow.case_key).in_(keys)
    yield _counting(ctx, "The agent was given its runs as past cases {}.", "time", given)
    struck = PastCaseRow.project_key == project, col(PastCaseRow.struck), col(PastCaseRow.run_key).in_(keys)
    yield _counting(ctx, "A reviewer struck off {} of it as a past case.", "run", *struck)


def _added_since(ctx: Context, row: ImportRow, own: Any, keys: CompoundSelect[Any]) -> Iterator[str]:
    """Scores of Vetloop's own judge are not among these. They go with their runs."""
    scores = (
        ScoreRow.project_key == ctx.project_key,
        col(ScoreRow.filed_under).in_(keys),
        col(ScoreRow.import_key).is_distinct_from(row.key),
    )
    sent = *scores, col(ScoreRow.import_key).is_(None)
    # Adding nothing to the source keeps the planner off its index, which would walk every score of it.
    yield _counting(ctx, "People have given its runs {}.", "label", *sent, ScoreRow.source + "" == "human")
    others = ScoreRow.source + "" != "human", ScoreRow.channel != "judged"
    yield _counting(ctx, "Requests have sent {} for its runs.", "score", *sent, *others)
    changing = col(_LINK.role).in_(("extended", "labelled")), col(_LINK.run_key).in_(own)
    later = or_(
        col(ImportRow.key).in_(select(_LINK.import_key).where(*changing)),
        col(ImportRow.key).in_(select(ScoreRow.import_key).where(*scores)),
    )
    imports = select(ImportRow.key).where(ImportRow.project_key == ctx.project_key, later)
    if sentence := _naming(ctx, "Its runs were scored, labelled or extended by", "import", imports):
        yield f"{sentence} Take that back first."
    live = or_(col(_LINK.extended_live), col(_LINK.run_key).in_(select(OpenTraceRow.run_key)))
    extended = _LINK.import_key == row.key, col(_LINK.run_key).in_(own), live
    yield _counting(ctx, "The agent has sent more steps for {} of it.", "run", *extended)
    names = select(_TURN.conversation_id).where(col(_TURN.key).in_(own))
    turns = RunRow.project_key == ctx.project_key, col(RunRow.conversation_id).in_(names), RunRow.sent()
    since = RunRow.key + 0 > row.before.get("last_key", 0), RunRow.origin == "live"
    imported = select(_LINK.run_key).where(_LINK.run_key == RunRow.key, _LINK.role == "stored").exists()
    yield _counting(ctx, "The agent has added {} to its conversations.", "turn", *turns, *since, ~imported)


def _on_scores(ctx: Context, row: ImportRow, keys: CompoundSelect[Any]) -> Iterator[str]:
    """What rests on its runs, or on the scores and labels that it gave to earlier ones."""
    project = ctx.project_key
    if row.audit_key and row.counts.get("scores"):
        yield f"Its scores are labels of audit {row.audit_key}."
    scored = select(_SCORE.run_id).where(_SCORE.import_key == row.key)
    changed = select(_LINK.run_key).where(_LINK.import_key == row.key, _LINK.role != "held")
    ids = union(scored, _ids(changed), _ids(keys))
    rollouts = (
        select(VersionRow.label)
        .join(RolloutRow, col(RolloutRow.version_key) == VersionRow.key)
        .join(StageRow)
        .join(GuidanceRow, col(GuidanceRow.rollout_stage_key) == StageRow.key)
        .where(GuidanceRow.project_key == project)
    )
    calls = select(RunRow.guidance_id).where(RunRow.project_key == project, col(RunRow.id).in_(ids))
    counting = rollouts.where(col(GuidanceRow.id).in_(calls))
    yield _naming(ctx, "Its runs or scores count in the rollout of", "version", counting)
    trials = select(TrialRow.key).join(AttemptRow).where(TrialRow.project_key == project)
    yield _naming(ctx, "Its runs or scores count in", "trial", trials.where(col(AttemptRow.run_id).in_(ids)))
    labels = union(scored.where(_SCORE.source + "" == "human"), _ids(keys))
    checks = select(JudgeDraftRow.key).join(HeldOutRow).join(RunRow, col(RunRow.key) == HeldOutRow.run_key)
    checks = checks.where(JudgeDraftRow.project_key == project, JudgeDraftRow.created_at >= row.created_at)
    yield _naming(ctx, "Its labels were used for", "judge draft", checks.where(col(RunRow.id).in_(labels)))
    shaped = TrainingRunRow.project_key == project, col(TrainingRunRow.run_id).in_(labels)
    yield _naming(ctx, "Its labelled runs shaped", "the judge", select(TrainingRunRow.judge).where(*shaped))


def _in_lists(ctx: Context, keys: CompoundSelect[Any]) -> Iterator[str]:
    """What names its runs inside JSON."""
    runs = dict(ctx.session.exec(select(RunRow.id, RunRow.key).where(col(RunRow.key).in_(keys))).all())
    findings = ctx.session.exec(select(FindingRow.evidence).where(FindingRow.project_key == ctx.project_key))
    if drafted := sum(any(link["run_id"] in runs for link in evidence) for evidence in findings):
        yield f"Mining drafted {counted(drafted, 'remedy', 'remedies')} from its runs."
    drafts = ctx.session.exec(select(JudgeDraftRow).where(JudgeDraftRow.project_key == ctx.project_key))
    learning = [one.key for one in drafts if not runs.keys().isdisjoint(one.shaping)]
    yield _listing("Its runs were studied for", "judge draft", learning)
    own = set(runs.values())
    jobs = select(JobRow).where(JobRow.project_key == ctx.project_key, col(JobRow.status).in_(ACTIVE))
    for job in ctx.session.exec(jobs).all():
        items = select(JobItemRow.run_keys).where(JobItemRow.job_key == job.key)
        if unit_of_job(job) != FILE and not all(map(own.isdisjoint, ctx.session.exec(items).all())):
            yield f"Job {job.key} is working on its runs. Wait for it to end, or cancel it."


def _ids(keys: Any) -> Any:
    return select(_RUN.id).where(col(_RUN.key).in_(keys))


def _naming(ctx: Context, start: str, noun: str, query: Any) -> str:
    return _listing(start, noun, ctx.session.exec(query.distinct()))


def _listing(start: str, noun: str, found: Iterable[Any]) -> str:
    if not (names := sorted(found)):
        return ""
    more = f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
    return f"{start} {noun}{'s' * (len(names) > 1)} {', '.join(map(str, names[:_NAMED]))}{more}."


def _counting(ctx: Context, sentence: str, noun: str, *conditions: Any) -> str:
    count = ctx.session.exec(select(func.count()).where(*conditions)).one()
    return sentence.format(counted(count, noun)) if count else ""
