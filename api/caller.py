"""Whose key a client holds. The SDK asks before it sends records that were queued without one."""

from pydantic import BaseModel

from api.routing import Router, Sender

router = Router(tags=["runs"])


class Caller(BaseModel):
    project: str
    tenant: str | None


@router.get("/caller")
def get_caller(caller: Sender) -> Caller:
    """The project that this caller's runs go to, and the tenant if its key is for only one."""
    return Caller(project=caller.project, tenant=caller.rights().tenant)
