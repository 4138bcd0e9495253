"""Whose key a client holds. The SDK asks before it sends records that were queued without one."""

from pydantic import BaseModel

from api.routing import Router, Sender

router = Router(tags=["runs"])


class Caller(BaseModel):
    project: str
    tenant: str | None


@router.get("/caller")
def get_caller(caller: Sender) -> Caller:
    """Read the caller's project, and its tenant if the key has one."""
    return Caller(project=caller.project, tenant=caller.rights().tenant)
