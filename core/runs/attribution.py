"""What a run takes from the guidance that it names: its version, or that it is a trial's.

A rollout finds the run's arm through the same guidance, and counts it only if the version agrees.
"""

from collections.abc import Collection, Iterable

from sqlmodel import col, select

from core.base.workspace import Context
from core.runs.model import Run
from core.runs.trial_traces import attempt_of
from db.bulk import chunks
from db.tables.guidance import GuidanceRow
from db.tables.policies import VersionRow
from db.tables.trials import TrialGuidanceRow

# No version served it, and it is no turn of a customer's conversation.
_OF_A_TRIAL = {"origin": "trial", "version": None, "conversation_id": None}


class Attribution:
    """The guidance that some runs name, looked up for all of them at once."""

    def __init__(self, ctx: Context, runs: Iterable[Run]) -> None:
        named = {name for run in runs for name in run.guidance_ids or ()}
        query = select(GuidanceRow.id, VersionRow.label).outerjoin(VersionRow)
        query = query.where(GuidanceRow.project_key == ctx.project_key)
        self._versions: dict[str, str | None] = {
            name: label
            for some in chunks(named)
            for name, label in ctx.session.exec(query.where(col(GuidanceRow.id).in_(some)))
        }
        self._in_trials = given_in_trials(ctx, named - self._versions.keys())

    def of(self, run: Run, *, relabelled: bool) -> Run:
        """The run with what its guidance says. A version that it was given by name stands."""
        named = run.guidance_ids or ()
        if attempt_of(run.id) is not None or not self._in_trials.isdisjoint(named):
            # The first is the one by which the run is found, and concealed.
            in_order = sorted(named, key=lambda name: name not in self._in_trials)
            return run.model_copy(update=_OF_A_TRIAL | {"guidance_ids": in_order or None})
        version = next(filter(None, map(self._versions.get, named)), None)
        if version in (None, run.version) or relabelled or _names_its_version(run):
            return run
        return run.model_copy(update={"version": version})


def given_in_trials(ctx: Context, guidance_ids: Collection[str]) -> set[str]:
    query = select(TrialGuidanceRow.id).where(TrialGuidanceRow.project_key == ctx.project_key)
    return {
        name
        for some in chunks(guidance_ids)
        for name in ctx.session.exec(query.where(col(TrialGuidanceRow.id).in_(some)))
    }


def _names_its_version(run: Run) -> bool:
    """False for a trace that has only its service's version, which says nothing of the policy."""
    recorded = not run.made_from_spans or (run.from_spans is not None and "version" not in run.from_spans)
    if recorded:
        return run.version is not None
    return any("version" in (step.run_fields or ()) for step in run.steps)
