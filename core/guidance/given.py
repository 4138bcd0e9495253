"""What stored runs were given, from the log of guidance."""

from collections.abc import Sequence

from sqlmodel import col, select

from core.base.workspace import Context
from core.guidance.matching import Entry
from core.guidance.overriding import resolve
from core.policies import versions
from core.proposals.model import Revision
from core.proposals.prompt_edits import PromptEdit
from core.proposals.store import load_revisions
from core.runs.model import Run
from db.bulk import chunks
from db.tables.guidance import GuidanceRow


def given_to(ctx: Context, runs: Sequence[Run]) -> list[list[Revision]]:
    """For each run, the revisions that its guidance held."""
    query = select(GuidanceRow.id, GuidanceRow.given).where(GuidanceRow.project_key == ctx.project_key)
    calls = {
        call_id: given
        for ids in chunks({call_id for run in runs for call_id in run.guidance_ids or ()})
        for call_id, given in ctx.session.exec(query.where(col(GuidanceRow.id).in_(ids)))
    }
    revisions = load_revisions(ctx, {key for given in calls.values() for key in given})
    keys = ({key for call_id in run.guidance_ids or () for key in calls.get(call_id, ())} for run in runs)
    return [[revisions[key] for key in sorted(held)] for held in keys]


def prompts_of(ctx: Context, runs: Sequence[Run]) -> list[str]:
    """For each run, its version's prompt with the edits that it was given. It is empty if none is known."""
    known = {label: versions.find(ctx, label) for label in {run.version for run in runs} if label}
    prompts = []
    for run, given in zip(runs, given_to(ctx, runs), strict=True):
        edits = [Entry.of(one) for one in given if one.kind == PromptEdit.kind]
        prompts.append(
            resolve(version.policy.prompt, edits)[0] if (version := known.get(run.version or "")) else ""
        )
    return prompts
