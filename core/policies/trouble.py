"""A quick look at whether the current version does worse than the one before it."""

from collections.abc import Sequence
from dataclasses import dataclass

from core.base.workspace import Context
from core.policies import report, versions
from core.policies.comparison import compare
from core.policies.versions import Listed

RUNS_CHECKED = 2000


@dataclass(frozen=True)
class Trouble:
    version: str
    before: str
    headline: str
    detail: str


def current_pair(listed: Sequence[Listed]) -> tuple[str, str] | None:
    """The labels of the version before the live (else the newest) one, and of that one."""
    standing = [entry for entry in listed if entry.state != "rolled back"]
    current = next((entry for entry in standing if entry.state == "live"), standing[0] if standing else None)
    if current is None:
        return None
    earlier = standing[standing.index(current) + 1 :]
    before = current.parent or (earlier[0].label if earlier else None)
    return (before, current.label) if before else None


def version_in_trouble(ctx: Context) -> Trouble | None:
    """On the primary dimension and each one's latest runs. An untrusted judge never raises it."""
    labels = current_pair(versions.listing(ctx))
    if labels is None:
        return None
    found = compare(ctx, *labels, latest=RUNS_CHECKED)
    if found.result.verdict != "worse":
        return None
    detail = f"{report.finding(found)} {report.warning(found)}".strip()
    return Trouble(found.b.label, found.a.label, report.headline(found), detail)
