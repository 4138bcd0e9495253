"""What a version may serve right now. It is kept in memory, and catches up with SQL by what has changed."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import product

from cachetools import LRUCache
from sqlmodel import col, select

from core.base.text import as_text
from core.base.workspace import Context, Workspace
from core.guidance.matching import SCOPE, Entry, Task
from core.guidance.overriding import resolve
from core.guidance.pools import Pool, Pools
from core.policies.versions import Version
from core.proposals.skills import SERVED_KINDS
from core.proposals.store import fetch, last_change, select_revisions
from db.tables.policies import VersionMemberRow, VersionRow
from db.tables.proposals import ProposalRow, RevisionRow

# Conversations keep older versions in use for a while.
_VERSIONS_KEPT = 8


class Served:
    """The approved members of one version, grouped by scope so that a call never looks at the others."""

    def __init__(self, version: Version, weights: Mapping[int, float], approved: Mapping[int, Entry]) -> None:
        self.version = version
        self.weights = weights
        self.approved = approved
        held = [approved[key] for key in sorted(weights) if key in approved]
        self.prompt, self.unserved = resolve(version.policy.prompt, held)
        # A skill is of no use to an agent that may not call its tools.
        self.entries = [
            one
            for one in held
            if one.key not in self.unserved
            and not (one.skill and one.skill.tools_beyond(version.policy.tools))
        ]
        self._by_id = {entry.id: entry for entry in self.entries}
        self._groups: defaultdict[tuple[str | None, ...], _Group] = defaultdict(_Group)
        self._by_digest: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            self._groups[tuple(getattr(entry.experience, name) for name in SCOPE)].add(entry)
            for key in entry.texts:
                self._by_digest[key].append(entry)

    def holding(self, revision_key: int) -> Entry | None:
        """This version's revision of the same proposal. None if either is retired or suspended."""
        named = self.approved.get(revision_key)
        return self._by_id.get(named.id) if named else None

    def mandatory(self, task: Task) -> list[Entry]:
        found = (entry for group in self._groups_of(task) for entry in group.mandatory)
        return sorted((entry for entry in found if _applies(entry, task)), key=lambda entry: entry.key)

    def texts(self, task: Task) -> Pools:
        """The texts of the experiences that pass every filter and are left to rank, by fingerprint."""
        conditions = (each for group in self._groups_of(task) for each in group.by_condition.values())
        return Pools(*(pool for first, pool in conditions if _applies(first, task)))

    def having(self, text_digest: str, task: Task) -> list[Entry]:
        """The entries left to rank that have this text and apply to the task.

        Experiences of different scopes may share a text, so each is checked again.
        """
        alike = self._by_digest[text_digest]
        return [entry for entry in alike if not entry.experience.mandatory and _applies(entry, task)]

    def _groups_of(self, task: Task) -> list["_Group"]:
        scopes = product(*({None, getattr(task, name)} for name in SCOPE))
        return [self._groups[scope] for scope in scopes if scope in self._groups]


class _Group:
    def __init__(self) -> None:
        self.mandatory: list[Entry] = []
        # Those with the same keywords and features pass or fail together, so the first stands for all.
        self.by_condition: dict[object, tuple[Entry, Pool]] = {}

    def add(self, entry: Entry) -> None:
        if entry.experience.mandatory:
            self.mandatory.append(entry)
        else:
            condition = entry.keywords, as_text(entry.experience.features)
            self.by_condition.setdefault(condition, (entry, Pool()))[1].update(entry.texts)


def _applies(entry: Entry, task: Task) -> bool:
    return entry.triggered_by(task) and not entry.out_of_scope(task)


class _Cache:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.change = 0
        self.approved: Mapping[int, Entry] = {}
        self.versions: LRUCache[int, Served] = LRUCache(_VERSIONS_KEPT)


def approved_entries(ctx: Context) -> Mapping[int, Entry]:
    """The approved proposals of the served kinds by revision key: the same object until one changes.

    `ctx` must be a read: what a write has not committed must never get into the cache.
    """
    cache = ctx.workspace.service(_caches)[ctx.project_key]
    change = last_change(ctx)
    with cache.lock:
        if change > cache.change:
            cache.approved, cache.change = _caught_up(ctx, cache.approved, cache.change), change
        return cache.approved


def served_by(ctx: Context, version_key: int) -> Served:
    cache = ctx.workspace.service(_caches)[ctx.project_key]
    with cache.lock:
        approved = approved_entries(ctx)
        served = cache.versions.get(version_key)
        if served is None:
            version = Version.of(ctx.session.get_one(VersionRow, version_key))
            members = select(VersionMemberRow.revision_key, VersionMemberRow.weight)
            weights = dict(ctx.session.exec(members.where(VersionMemberRow.version_key == version_key)).all())
            served = Served(version, weights, approved)
        elif served.approved is not approved:
            served = Served(served.version, served.weights, approved)
        cache.versions[version_key] = served
        return served


def texts_of(entries: Iterable[Entry]) -> dict[str, str]:
    return {key: text for entry in entries for key, text in entry.texts.items()}


def _caught_up(ctx: Context, approved: Mapping[int, Entry], since: int) -> Mapping[int, Entry]:
    query = select_revisions(ctx).where(
        col(ProposalRow.change) > since, col(ProposalRow.kind).in_(SERVED_KINDS)
    )
    changed = fetch(ctx, query.where(col(RevisionRow.decided_at).is_not(None)))
    coming = {one.key: Entry.of(one) for one in changed if one.status == "approved"}
    going = {one.key for one in changed if one.status != "approved" and one.key in approved}
    if not (coming or going):
        return approved
    return {key: entry for key, entry in approved.items() if key not in going} | coming


def _caches(_workspace: Workspace) -> defaultdict[int, _Cache]:
    return defaultdict(_Cache)
