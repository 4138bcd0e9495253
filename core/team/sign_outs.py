"""Ended sign-ins. A cookie cannot be taken back from a browser, so the server remembers to refuse it."""

from collections.abc import Mapping

from core.base.storage import reported
from core.base.text import digest
from core.base.workspace import Workspace
from db.database import Turn
from db.tables.team import SignOutRow


def sign_out(workspace: Workspace, claims: Mapping[str, object]) -> None:
    """End the sign-in that came with these claims. Their time and nonce differ from one to the next."""
    # No project has the empty name, so this waits for none of them.
    with reported(), workspace.database.write(Turn("")) as session:
        session.merge(SignOutRow(id=digest(claims)))


def has_signed_out(workspace: Workspace, claims: Mapping[str, object]) -> bool:
    with workspace.read() as session:
        return session.get(SignOutRow, digest(claims)) is not None
