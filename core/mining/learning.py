"""One pass of mining: read the new failures, sort them into causes, and draft a remedy for each cause."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from core.base import history
from core.base.text import digest
from core.base.workspace import Access, Context
from core.guidance.similarity import Similarity
from core.llm.failures import ModelError
from core.llm.models import Models
from core.mining.causes import find_causes
from core.mining.findings import MinedAdvice
from core.mining.groups import awaits_reflection, list_groups, memberships, recount, set_current
from core.mining.library.pairs import find_pairs
from core.mining.post_mortems.estimating import estimate_reading
from core.mining.post_mortems.reading import read_failures, unread
from core.mining.questions import can_ask
from core.mining.remedies.drafting import draft_remedies
from core.mining.remedies.proposing import propose_remedies
from core.mining.remedies.shortening import shorten
from core.mining.remedies.sources import ProposalSource, installed_sources
from core.mining.selection import Selected, select_runs
from core.mining.settings import Mining
from core.mining.skills import propose_skills
from core.mining.traffic import Traffic
from core.mining.without_a_model import group_by_looks
from core.scoring.scales import get_dimension
from db.columns import now
from db.tables.mining import GroupRunRow, MiningRow


@dataclass(frozen=True)
class Report:
    """What one pass of mining did.

    `proposed`, `merged` and `skills` are ids of proposals. `errors` are why some of the work still waits.
    """

    groups: int
    counts: dict[str, int]
    proposed: list[str]
    merged: list[str]
    skills: list[str]
    dropped: list[MinedAdvice]
    errors: list[ModelError]


def learn(
    access: Access,
    go_on: Callable[[], bool] = lambda: True,
    *,
    dimension: str | None = None,
    sources: Sequence[ProposalSource] = (),
) -> Report:
    """Run one pass of mining, on the failures of `dimension` if that is not the usual one.

    `sources` draft remedies beside the model and the installed ones. Each answer commits as it comes, so a
    pass that is cut short loses only the calls under way.
    """
    with access.read() as ctx:
        settings, has_model = settings_for(ctx, dimension), can_ask(ctx)
        selected = select_runs(ctx, settings)
    found, errors = list[MinedAdvice](), list[ModelError]()
    if has_model:
        errors += _read_and_sort(access, settings, selected, go_on)
    elif fingerprint := _if_changed(access, selected):
        found += group_by_looks(access, selected)
    counts = _take_stock(access, settings, selected, None if has_model else fingerprint)
    # A remedy is drafted once, so it waits until the failures that were read have all been sorted.
    if has_model and _unsorted(counts):
        errors = errors or [
            ModelError("wrong shape", "Some failures have no cause yet, so the remedies wait.")
        ]
    elif not any(error.stops_batch for error in errors):
        every_source = [draft_remedies, *installed_sources(), *sources]
        drafted, failures = propose_remedies(access, every_source, go_on, read=has_model)
        found, errors = found + drafted, errors + failures
    stopped = any(error.stops_batch for error in errors)
    shorter, failures = shorten(access, go_on) if has_model and not stopped else ([], [])
    find_pairs(access)
    skills = [revision.id for revision in propose_skills(access)]
    report = _report(access, counts, found, skills, errors + failures)
    return replace(report, proposed=report.proposed + shorter)


def settings_for(ctx: Context, dimension: str | None) -> Mining:
    """The project's settings, for a pass on this dimension. Another one has its own pass mark."""
    settings = Mining.load(ctx)
    if dimension is None or get_dimension(ctx, dimension).name == get_dimension(ctx, settings.dimension).name:
        return settings
    return settings.model_copy(update={"dimension": dimension, "below": None})


def last_pass(ctx: Context) -> MiningRow | None:
    return ctx.session.get(MiningRow, ctx.project_key)


def _read_and_sort(
    access: Access, settings: Mining, selected: Selected, go_on: Callable[[], bool]
) -> list[ModelError]:
    with access.read() as ctx:
        waiting = unread(ctx, selected.failed)
        estimate = estimate_reading(ctx, settings, selected, waiting)
        affordable = estimate.affordable if Models.load(ctx).ready else len(waiting)
    if waiting and not affordable:
        return [ModelError("budget spent", f"{estimate} Raise it on the Judge page.")]
    errors = read_failures(access, waiting[:affordable], selected.passed, go_on)
    if any(error.stops_batch for error in errors):
        return errors
    return errors + find_causes(access, selected.failed, go_on)


def _if_changed(access: Access, selected: Selected) -> str:
    """A fingerprint of the runs, or nothing if the last pass grouped the same and left no rule to propose."""
    failed = [
        (row.key, row.step_count, row.task_type, selected.corrections.get(row.id)) for row in selected.failed
    ]
    with access.read() as ctx:
        space, last = Similarity.of(ctx).embedder.space, last_pass(ctx)
        due = any(group.answer and awaits_reflection(group) for group in list_groups(ctx))
    found = digest([space, failed, [row.key for row in selected.passed], selected.comments])
    return "" if last and last.digest == found and not due else found


def _take_stock(
    access: Access, settings: Mining, selected: Selected, fingerprint: str | None
) -> dict[str, int]:
    """Store and return what the pass has covered. With a model, there is no `fingerprint`."""
    failed = {row.key for row in selected.failed}
    with access.write() as ctx:
        set_current(ctx, failed)
        recount(ctx)
        members = memberships(ctx, GroupRunRow.current)
    with access.read() as ctx:
        waiting = set() if fingerprint is not None else {row.key for row in unread(ctx, selected.failed)}
        waiting -= {one.run_key for one in members}
        traffic = Traffic.count(ctx, selected, failed - waiting, whole=len(failed) < settings.latest)
    grouped = sum(not one.left_out for one in members)
    counts = {"failed": len(failed), "grouped": grouped, "doubtful": len(members) - grouped}
    left = len(failed) - len(members) - len(waiting)
    counts |= {"unread": len(waiting), "alone": 0, "unsorted": 0}
    counts["unsorted" if fingerprint is None else "alone"] = left
    counts |= {name: selected.left_out.get(name, 0) for name in ("excluded", "untrusted", "scored_well")}
    with access.write() as ctx:
        row = last_pass(ctx) or MiningRow(project_key=ctx.project_key)
        row.at, row.counts, row.traffic = now(), counts, traffic.model_dump(mode="json")
        row.digest = "" if fingerprint is None else fingerprint or row.digest
        ctx.session.add(row)
    return counts


def _unsorted(counts: dict[str, int]) -> bool:
    """Whether over a tenth of the post-mortems have no cause. A model may pass over a few."""
    return 10 * counts["unsorted"] > max(counts["unsorted"] + counts["grouped"], 10)


def _report(
    access: Access,
    counts: dict[str, int],
    found: list[MinedAdvice],
    skills: list[str],
    errors: list[ModelError],
) -> Report:
    proposed, merged = (
        [str(one.proposal_id) for one in found if one.fate == fate] for fate in ("proposed", "merged")
    )
    dropped = [one for one in found if one.fate == "dropped"]
    with access.write() as ctx:
        if found:
            summary = f"Mining proposed {len(proposed)}, merged {len(merged)} and dropped {len(dropped)}"
            history.record(ctx, "failures", "", "mined", summary)
        groups = sum(group.fault == "agent" for group in list_groups(ctx))
    return Report(groups, counts, proposed, merged, skills, dropped, errors)
