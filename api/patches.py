"""/v1/patches: read and decide. Only `vetloop improve` makes one, since only it can run the tests."""

from fastapi import APIRouter

from api.proposals import add_decisions
from api.requests import Caller
from core.patches.readouts import PatchReadout, patch_readouts
from core.proposals.patches import Patch

router = APIRouter(prefix="/patches")
add_decisions(router, Patch.kind)


@router.get("")
def list_patches(caller: Caller) -> list[PatchReadout]:
    with caller.read() as ctx:
        return patch_readouts(ctx)
