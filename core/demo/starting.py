"""Whether a demo can be filled."""

from core.base.errors import ConflictError
from core.base.sections import About
from core.base.workspace import Access
from core.llm.embedder import Embedder
from core.runs.arrivals import newest_run


def is_filled(access: Access, notice: str) -> bool:
    """Whether the project holds this demo already.

    A demo that is already there stays as its reviewers left it, and none is mixed with other runs.
    """
    with access.read() as ctx:
        if About.load(ctx).notice == notice:
            return True
        if newest_run(ctx):
            raise ConflictError(
                f"The project {access.project} has runs already. Name another with --project."
            )
    return False


def require_embedder(access: Access) -> None:
    """Raise `UnavailableError` if the embedding model cannot be had."""
    with access.read() as ctx:
        embedder = Embedder.of(ctx)
    embedder.check()
