"""What trials say of a revision, and whether that counts as tested."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from sqlmodel import col, select

from core.base.workspace import Context
from core.proposals.model import Revision
from core.proposals.store import load_revisions
from core.trials.model import Design, Result, Verdict
from core.trials.records import unserved_in
from db.bulk import chunks
from db.tables.proposals import RevisionRow
from db.tables.trials import TrialRevisionRow, TrialRow

# To whom a trial's gain can be credited: the revision, all the changes together, or nothing that is known.
Credit = Literal["own", "joint", "none"]
_NOTES = {"examples", "issue", "layer", "recheck_when"}


@dataclass(frozen=True)
class TrialEvidence:
    """What one trial says of one revision.

    `batch` is how many revisions were tried together. `broke` counts cases, in all parts.
    `plain` means that it was tried as it would be released: nothing else changed, and both arms ran alike.
    `unserved` says why the revision never reached the agent, if it did not. The verdict is then unclear.
    """

    trial: int
    verdict: Verdict
    reason: str
    broke: int
    batch: int
    plain: bool
    credit: Credit
    harmful: bool  # It failed, or showed signs of harm.
    lasting: bool  # It failed on its results, which no later trial undoes.
    pooled: list[int]  # The earlier trials that it took in whole.
    dear: bool  # Its mean cost is over the limit, even if that could be chance.
    at: datetime | None
    unserved: str | None = None
    tries: int = 1
    # Its other trials that were harmful, unless a later one has pooled them and they are not lasting.
    setbacks: tuple["TrialEvidence", ...] = ()

    @property
    def tested(self) -> bool:
        """Whether it earns the revision the mark "tested", whatever ships with it."""
        return self.verdict == "passed" and self.credit == "own" and not self.setbacks

    @property
    def tested_jointly(self) -> bool:
        """Whether it earns the mark only if all the changes of its trial ship together."""
        return self.verdict == "passed" and self.credit == "joint" and not self.setbacks

    @property
    def as_setback(self) -> str:
        """The harm in this trial, seen from a later one, as the rest of a sentence about the revision."""
        return f"{'failed' if self.verdict == 'failed' else 'showed signs of harm in'} an earlier trial"

    @property
    def shortfall(self) -> str | None:
        """Why it is not `tested`, as the rest of a sentence about the revision."""
        if self.unserved:
            return f"never reached the agent in trial {self.trial}"
        if self.verdict != "passed":
            return "has not passed a trial"
        if self.setbacks:
            earlier = self.setbacks[-1]
            return f"{earlier.as_setback}, number {earlier.trial}"
        return {
            "joint": f"passed trial {self.trial} only in a batch with other changes",
            "none": f"passed trial {self.trial}, but that gain may come from other code or another setup",
        }.get(self.credit)


def standing_of(ctx: Context, revision_key: int) -> TrialEvidence | None:
    return standings(ctx, [revision_key]).get(revision_key)


def standings(ctx: Context, revision_keys: Iterable[int]) -> dict[int, TrialEvidence]:
    """The trial that speaks for each revision. One without any concluded trial is absent.

    A pass belongs to one revision. Harm also counts against a later one that says the same.
    """
    wanted: defaultdict[int, list[Revision]] = defaultdict(list)
    for revision in load_revisions(ctx, revision_keys).values():
        wanted[revision.proposal_key].append(revision)
    covering = select(RevisionRow, TrialRow).select_from(TrialRevisionRow).join(RevisionRow).join(TrialRow)
    covering = covering.where(TrialRow.state == "concluded").order_by(
        col(TrialRow.closed_at), col(TrialRow.key)
    )
    read: dict[int, dict[int, TrialEvidence]] = {}
    found: defaultdict[int, list[TrialEvidence]] = defaultdict(list)
    for keys in chunks(wanted):
        for tried, row in ctx.session.exec(covering.where(col(RevisionRow.proposal_key).in_(keys))):
            if row.design.get("screening"):
                continue
            read[row.key] = read.get(row.key) or _evidence(ctx, row)
            evidence = read[row.key][tried.key]
            for one in wanted[tried.proposal_key]:
                same = one.number > tried.number and same_but_for_notes(one.content, tried.content)
                if one.key == tried.key or (evidence.harmful and same):
                    found[one.key].append(evidence)
    return {key: _standing(trials) for key, trials in found.items()}


def same_but_for_notes(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether two revisions' contents tell the agent the same, for the same scope."""
    return all(first.get(name) == second.get(name) for name in {*first, *second} - _NOTES)


def _standing(trials: Sequence[TrialEvidence]) -> TrialEvidence:
    """The latest trial that served it, unless that says less than an earlier pass.

    An unclear trial undoes only a pass of its own kind: that a member's share is too small to show does
    not undo the verdict on its batch. Nor does a batch, unless it does harm, undo a member's own pass.
    """
    served = [one for one in trials if not one.unserved] or trials
    latest = {one.credit: one for one in served}
    passed = [one for one in (latest.get("own"), latest.get("joint")) if one and one.verdict == "passed"]
    speaking = passed[0] if passed and not served[-1].harmful else served[-1]
    pooled = {trial for one in served for trial in one.pooled}
    setbacks = [
        one
        for one in served
        if one is not speaking and one.harmful and (one.lasting or one.trial not in pooled)
    ]
    return replace(speaking, tries=len(trials), setbacks=tuple(setbacks))


def _evidence(ctx: Context, row: TrialRow) -> dict[int, TrialEvidence]:
    """What a trial says of each revision that it tried, by the revision's key."""
    design, result = Design.model_validate(row.design), Result.model_validate(row.result)
    other_changes = design.changes or design.shared or design.removed or design.beside or design.code
    whole = TrialEvidence(
        trial=row.key,
        verdict=result.verdict,
        reason=result.reason,
        broke=result.broke,
        batch=len(design.tried),
        plain=design.from_live and not (other_changes or result.differences),
        credit=_credit(design, result),
        harmful=result.verdict == "failed" or bool(result.harms),
        lasting=result.verdict == "failed" and not result.over_limit,
        pooled=result.pooled_whole,
        dear=_is_dear(design, result),
        at=row.closed_at,
    )
    unserved = unserved_in(ctx, row.key, design) if result.unserved is None else result.unserved
    return {one.key: whole for one in design.tried} | {
        key: replace(whole, verdict="unclear", harmful=False, unserved=why) for key, why in unserved.items()
    }


def _is_dear(design: Design, result: Result) -> bool:
    cost = result.costs["cost"]
    allowed = design.limits.allowed("cost", cost.baseline.value or 0)
    return allowed is not None and (cost.gain or 0) > allowed


def _credit(design: Design, result: Result) -> Credit:
    alone = len(design.tried) == 1 and not (design.changes or design.removed)
    # No version holds code, so nothing can show that it ships with what it was tried with.
    if result.differences or (design.code and not (alone and design.tried[0].kind == "patch")):
        return "none"
    return "own" if alone else "joint"
