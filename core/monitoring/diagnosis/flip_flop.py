"""Flip-flopping versions: release after release is taken back, or undoes an earlier one."""

from collections.abc import Iterator
from datetime import timedelta

from core.base.text import counted, digest
from core.base.workspace import Context
from core.monitoring.diagnosis.model import Figure, Finding, Link
from core.policies import versions
from core.policies.changes import edits_between
from core.policies.model import Policy
from db.columns import now

_WEEKS, _FEWEST_REVERSALS, _MOST_READ = 4, 3, 30


def flip_flopping(ctx: Context) -> Iterator[Finding]:
    since = now() - timedelta(weeks=_WEEKS)
    listed = [one for one in versions.listing(ctx) if one.state != "imported" and one.since >= since]
    releases = listed[:_MOST_READ][::-1]
    undoing = _undoing(ctx, releases) if len(releases) >= _FEWEST_REVERSALS else {}
    rolled_back = [one.label for one in releases if one.state == "rolled back"]
    reversals = len({*rolled_back, *undoing})
    # Three rollbacks among many good releases are a gate that works.
    if reversals < max(_FEWEST_REVERSALS, len(releases) / 3):
        return
    parts = sorted({name for names in undoing.values() for name in names})
    sentences = [
        f"Rolled back: {', '.join(rolled_back)}." if rolled_back else "",
        f"Changed back and forth: {', '.join(parts)}." if parts else "",
    ]
    yield Finding(
        kind="flip-flop",
        headline="Releases keep undoing each other",
        detail=" ".join(filter(None, sentences)),
        figures=[
            Figure.count("Reversals", reversals, f"of {counted(len(releases), 'release')} in {_WEEKS} weeks")
        ],
        next_step="Try each change before its release, release one at a time to a share of traffic, "
        "and wait for the verdict.",
        link=Link(label="See the history", page="history"),
    )


def _undoing(ctx: Context, releases: list[versions.Listed]) -> dict[str, list[str]]:
    """For each release that does so, the parts that it sets to a value that an earlier one moved off."""
    left: set[tuple[str, str]] = set()
    found = {}
    for listed in releases:
        version = versions.released(ctx, listed.label)
        parent = versions.parent(ctx, version)
        edits = edits_between(parent.policy if parent else Policy(), version.policy)
        if names := [edit.name for edit in edits if (edit.id, digest(edit.after)) in left]:
            found[version.label] = names
        left |= {(edit.id, digest(edit.before)) for edit in edits}
    return found
