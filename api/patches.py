"""/v1/patches: read and decide. Only `vetloop improve` makes one, since only it can run the tests."""

from api.proposals import add_decisions
from api.routing import Reader, Router
from core.patches.readouts import PatchReadout, patch_readouts
from core.proposals.patches import Patch

router = Router(prefix="/patches", tags=["patches"])
add_decisions(router, Patch.kind)


@router.get("")
def list_patches(caller: Reader) -> list[PatchReadout]:
    """List the latest code patches and their stages."""
    with caller.read() as ctx:
        return patch_readouts(ctx)
