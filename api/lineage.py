"""/v1/lineage and /v1/facts: what a proposal rests on, and word that an outside fact has changed."""

from dataclasses import asdict

from fastapi import APIRouter
from pydantic import BaseModel

from api.proposals import Reply, brief
from api.requests import Body, Caller, parsed
from core.gate.provenance import provenance_of
from core.proposals import facts
from core.proposals.store import get_proposal

router = APIRouter()


class Reported(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    name: str
    version: str | None = None
    reason: str = ""


@router.get("/lineage/{proposal_id}")
def get_lineage(caller: Caller, proposal_id: str) -> Reply:
    with caller.read() as ctx:
        found = provenance_of(ctx, get_proposal(ctx, proposal_id))
    return vars(found) | {
        "built_on": [*map(brief, found.built_on)],
        "built_into": [*map(brief, found.built_into)],
    }


@router.get("/facts")
def list_facts(caller: Caller) -> list[Reply]:
    with caller.read() as ctx:
        return [
            asdict(fact) | {"used_by": [one.id for one in users]}
            for fact, users in facts.list_facts(ctx).items()
        ]


@router.post("/facts")
def report_change(caller: Caller, body: Body) -> Reply:
    reported = parsed(body, Reported)
    with caller.write() as ctx:
        return facts.report_change(ctx, reported.name, reported.version, reported.reason).to_json()
