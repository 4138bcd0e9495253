"""API keys. Only a hash is stored, and every request looks it up, so a revocation holds at once."""

import hashlib
import secrets
from collections.abc import Sequence

from sqlalchemy import bindparam
from sqlmodel import col, select

from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError, UnknownCallerError
from core.base.rights import KEY_PREFIX, NEEDS, Need, Rights
from core.base.text import digest
from core.base.workspace import Access, Context, Workspace, checked_name
from db.columns import now
from db.tables.base import ProjectRow
from db.tables.team import ApiKeyRow

Key = ApiKeyRow  # For pages, which may not import the tables.

AGENT_SCOPES: tuple[Need, ...] = ("send", "guidance")
_START = "vl_"
_LONGEST_NAME = 60
_BY_HASH = (
    select(ProjectRow.name, ApiKeyRow.name, ApiKeyRow.scopes, ApiKeyRow.tenant)
    .join(ProjectRow)
    .where(ApiKeyRow.secret_hash == bindparam("hash"), col(ApiKeyRow.revoked_at).is_(None))
)


def create(ctx: Context, name: str, scopes: Sequence[str] = AGENT_SCOPES, tenant: str | None = None) -> str:
    """Create an API key and return the key itself, which cannot be shown again."""
    ctx.require("admin")
    name = checked_name(name, "key", _LONGEST_NAME)
    tenant = None if tenant is None else checked_name(tenant, "tenant")
    if not scopes or not set(scopes) <= set(NEEDS):
        raise InvalidError(f"Give the key one or more of the scopes {', '.join(NEEDS)}.")
    if tenant and not set(scopes) <= set(AGENT_SCOPES):
        raise InvalidError("A tenant's key can have only send and guidance. The other scopes span tenants.")
    if find(ctx, name):
        raise ConflictError(f"The name {name} is taken. A revoked key keeps its name, for the history.")
    # The middle part lets the SDK keep apart the records that wait for different projects and tenants.
    secret = f"{_START}{digest([ctx.access.project, tenant])[:8]}_{secrets.token_hex(24)}"
    ordered: list[str] = [scope for scope in NEEDS if scope in scopes]
    ctx.session.add(
        ApiKeyRow(
            project_key=ctx.project_key,
            name=name,
            secret_hash=_hashed(secret),
            ending=secret[-4:],
            scopes=ordered,
            tenant=tenant,
            created_by=ctx.actor,
        )
    )
    summary = f"Created the key {name} ({', '.join(ordered)})" + (
        f" for the tenant {tenant}" if tenant else ""
    )
    history.record(ctx, "key", name, "created", summary)
    return secret


def revoke(ctx: Context, name: str) -> None:
    ctx.require("admin")
    row = find(ctx, name.strip())
    if row is None:
        raise NotFoundError(f"This project has no key named {name}.")
    if row.revoked_at is None:
        row.revoked_at = now()
        history.record(ctx, "key", row.name, "revoked", f"Revoked the key {row.name}")


def list_keys(ctx: Context) -> list[Key]:
    """The project's keys: those that work first, then the newest."""
    ctx.require("admin")
    query = select(ApiKeyRow).where(ApiKeyRow.project_key == ctx.project_key)
    return sorted(ctx.session.exec(query), key=lambda row: (row.revoked_at is not None, -row.key))


def find(ctx: Context, name: str) -> Key | None:
    query = select(ApiKeyRow).where(ApiKeyRow.project_key == ctx.project_key, ApiKeyRow.name == name)
    return ctx.session.exec(query).first()


def looks_like_key(secret: str) -> bool:
    return secret.startswith(_START)


def access_with(workspace: Workspace, secret: str) -> Access:
    """The access that a key gives: to its own project, within its scopes."""
    with workspace.read() as session:
        found = session.connection().execute(_BY_HASH, {"hash": _hashed(secret)}).first()
    if found is None:
        raise UnknownCallerError("This key is unknown, or has been revoked.")
    project, name, scopes, tenant = found
    return Access(workspace, project, KEY_PREFIX + name, Rights.of_key(scopes, tenant))


def _hashed(secret: str) -> str:
    """The key's SHA-256 hash.

    192 random bits cannot be guessed, so a slow hash would only slow the requests.
    """
    return hashlib.sha256(secret.encode()).hexdigest()
