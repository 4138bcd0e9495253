"""/v1/lineage and /v1/facts: what a proposal rests on, and word that an outside fact has changed."""

from typing import Annotated

from fastapi import Depends
from pydantic import BaseModel

from api.proposals import RevisionBrief
from api.routing import Needs, Reader, Router
from core.base.workspace import Access
from core.gate.provenance import provenance_of
from core.proposals import facts
from core.proposals.facts import Fact, FactChangeReadout, FactReadout
from core.proposals.store import get_proposal

router = Router(tags=["lineage"])


class FactChange(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    """Word that an outside fact has changed. The same `version` again changes nothing."""

    name: str
    version: str | None = None
    reason: str = ""


class Lineage(BaseModel):
    """What a proposal rests on, what is built on it, and the versions that hold either."""

    runs: list[str]
    built_on: list[RevisionBrief]
    built_into: list[RevisionBrief]
    versions: list[str]
    live: str | None
    facts: list[Fact]
    inherited_facts: list[Fact]
    doubts: list[str]


@router.get("/lineage/{proposal_id}")
def get_lineage(caller: Reader, proposal_id: str) -> Lineage:
    """Trace a proposal from its runs to the versions that hold it."""
    with caller.read() as ctx:
        found = provenance_of(ctx, get_proposal(ctx, proposal_id))
    built = {name: [*map(RevisionBrief.of, getattr(found, name))] for name in ("built_on", "built_into")}
    return Lineage.model_validate(vars(found) | built)


@router.get("/facts")
def list_facts(caller: Reader) -> list[FactReadout]:
    """List the outside facts that proposals depend on."""
    with caller.read() as ctx:
        return facts.fact_readouts(ctx)


@router.post("/facts")
def report_fact_change(
    caller: Annotated[Access, Depends(Needs("facts"))], change: FactChange
) -> FactChangeReadout:
    """Report that an outside fact has changed, and suspend whatever depends on it.

    If nothing is sent for a recheck, check the fact's spelling. Case and spacing do not matter. A report
    without a version always counts as a change.
    """
    with caller.write() as ctx:
        return facts.report_change(ctx, change.name, change.version, change.reason).to_json()
