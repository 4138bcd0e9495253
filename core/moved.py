"""Released import paths whose modules have moved. Importing an old path gives the module in its new place."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

# A package's entry also holds for the modules inside it, unless they have one of their own.
MOVED = {
    "core.learning": "core",
    "core.learning.adjustments": "core.monitoring.adjustments",
    "core.learning.diagnosis": "core.monitoring.diagnosis",
    "core.learning.effects": "core.monitoring.effects",
    "core.learning.library": "core.mining.library",
    "core.learning.library.flags": "core.gate.flags",
    "core.learning.mining.reflection": "core.mining.rules",
    "core.learning.patching": "core.patches",
    "core.learning.provenance": "core.gate.provenance",
    "core.learning.sequences": "core.mining.sequences",
    "core.learning.skills": "core.mining.skills",
    "core.learning.skills.folders": "core.exports.folders",
    "core.learning.training": "core.exports.training",
    "core.learning.trials.standing": "core.gate.tested",
    "core.learning.verified": "core.audits.verified",
    "core.policies.rollouts.look": "core.policies.rollouts.analysis",
    "core.policies.rollouts.looking": "core.policies.rollouts.analysing",
    "core.proposals.second_person": "core.gate.second_person",
    "core.workflows": "core.service",
    "core.workflows.agenda": "core.monitoring.agenda",
    "core.workflows.auto_approval": "core.gate.auto_approval",
    "core.workflows.backfilling": "core.intake.backfilling",
    "core.workflows.backups": "core.admin.backups",
    "core.workflows.diagnosing": "core.monitoring.diagnosing",
    "core.workflows.doctor": "core.admin.doctor",
    "core.workflows.forgetting": "core.admin.forgetting",
    "core.workflows.ingest": "core.intake.ingest",
    "core.workflows.jobs": "core.jobs.records",
    "core.workflows.judging": "core.judging.job",
    "core.workflows.local_trials": "core.gate.local_trials",
    "core.workflows.mining": "core.mining.job",
    "core.workflows.notices": "core.monitoring.notices",
    "core.workflows.retention": "core.admin.retention",
    "core.workflows.review": "core.gate.review",
    "core.workflows.run_list": "core.trajectories.run_list",
    "core.workflows.run_review": "core.trajectories.run_review",
    "core.workflows.settling": "core.gate.settling",
    "core.workflows.trend": "core.monitoring.trend",
    "core.workflows.trials": "core.gate.trials",
    "core.workflows.vitals": "core.monitoring.vitals",
}


def new_path(old: str) -> str | None:
    """Where a module lives today, or None if it has not moved."""
    known = max((path for path in MOVED if f"{old}.".startswith(f"{path}.")), key=len, default=None)
    return known and MOVED[known] + old.removeprefix(known)


class MovedModules(MetaPathFinder, Loader):
    """The import hook that answers for the old paths."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        moved = new_path(name) if name.startswith("core.") else None
        if not (moved and (found := find_spec(moved))):
            return None
        return ModuleSpec(name, self, origin=moved, is_package=found.submodule_search_locations is not None)

    def exec_module(self, module: ModuleType) -> None:
        moved = import_module(str(new_path(module.__name__)))
        if hasattr(moved, "__path__"):
            # A package stays a module of its own, since what was inside it may have gone to other places.
            vars(module).update({name: getattr(moved, name) for name in getattr(moved, "__all__", ())})
        else:
            sys.modules[module.__name__] = moved
