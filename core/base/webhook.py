"""The project's webhook, and the outbox that decisions write to. `delivery` empties it."""

import uuid
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, HttpUrl, field_validator
from sqlmodel import col, select

from core.base.chat_tools import SLACK, TEAMS, TOOLS, WEBEX, ChatTool, is_web_address, tool_of
from core.base.errors import InvalidError
from core.base.sections import Section
from core.base.sending import chat_service
from core.base.text import digest
from core.base.validation import validated
from core.base.workspace import Context
from db.columns import now
from db.tables.rollouts import AnnouncementRow

Announcement = AnnouncementRow  # For pages, which may not import the tables.

Event = Literal[
    "rollout.started",
    "rollout.widened",
    "rollout.waiting",
    "rollout.promoted",
    "rollout.stopped",
    "version.rolled_back",
    "version.fell",
    "proposal.harmful",
    "patch.revert_prepared",
    "audit.due",
    "trust.earned",
    "trust.lost",
    "budget.spent",
    "test",
]


class Webhook(Section):
    section = "webhook"
    # A chat tool's address is its password.
    private = frozenset({"url"})

    url: str = Field(default="", max_length=2000)
    # Whether a chat tool's own address gets the JSON. None for an address saved before there was a choice.
    raw: bool | None = None

    @field_validator("url")
    @classmethod
    def _is_address(cls, url: str) -> str:
        url = url.strip()
        try:
            if url and not is_web_address(url) and tool_of(url):
                urlsplit(url)
                return url
            return url and str(HttpUrl(url))
        except ValueError:
            schemes = ", ".join(f"{tool.schemes[0]}://" for tool in TOOLS)
            raise ValueError(
                f"must be a whole address that starts with https:// or http://, or with one of {schemes}"
            ) from None

    @property
    def host(self) -> str:
        """Empty for an address in Apprise's form, whose host may be its token."""
        return (urlsplit(self.url).hostname or "") if is_web_address(self.url) else ""

    @property
    def tool(self) -> ChatTool | None:
        """The chat tool that gets the messages as text. None if they are sent as JSON."""
        tool = tool_of(self.url)
        # These take the JSON, and a workflow that was built on it must go on getting it.
        raw = tool in (SLACK, TEAMS, WEBEX) if self.raw is None else self.raw
        return None if raw and is_web_address(self.url) else tool

    @property
    def receiver(self) -> str:
        """Where messages go, in words that anyone may see."""
        return self.tool.name if self.tool else self.host and f"{self.host}, as JSON"


def set_address(ctx: Context, url: str, *, raw: bool = False) -> Webhook:
    """Save the webhook's address, unless it is a chat tool's and cannot work."""
    ctx.require("admin")
    checked_address(url, raw=raw)
    return Webhook.change(ctx, url=url, raw=raw)


def checked_address(url: str, *, raw: bool) -> Webhook:
    if not url.strip():
        raise InvalidError("Give the webhook's address.")
    hook = validated(Webhook, {"url": url, "raw": raw})
    if raw and not hook.host:
        raise InvalidError("JSON needs an address that starts with https:// or http://.")
    if hook.tool:
        chat_service(hook.tool, hook.url)
    return hook


def announce(
    ctx: Context, event: Event, summary: str, detail: dict[str, Any] | None = None, *, key: str | None = None
) -> None:
    """Queue a message, if the project has a webhook. An `event` is queued only once with the same `key`."""
    key = key or uuid.uuid4().hex
    if awaits(ctx, event, key):
        row = AnnouncementRow(
            project_key=ctx.project_key,
            id=_id(ctx, event, key),
            event=event,
            summary=summary,
            detail=detail or {},
            due_at=now(),
        )
        ctx.session.add(row)


def fate_of(message: Announcement) -> Literal["delivered", "waiting", "given up"]:
    return "delivered" if message.delivered_at else "waiting" if message.due_at else "given up"


def awaits(ctx: Context, event: Event, key: str) -> bool:
    """Whether `announce` would queue it, for callers that would rather not open a write to find out."""
    queued = select(AnnouncementRow.key).where(
        AnnouncementRow.project_key == ctx.project_key, AnnouncementRow.id == _id(ctx, event, key)
    )
    return bool(Webhook.load(ctx).url) and ctx.session.exec(queued).first() is None


def recent(ctx: Context, limit: int = 20) -> list[Announcement]:
    query = select(AnnouncementRow).where(AnnouncementRow.project_key == ctx.project_key)
    return list(ctx.session.exec(query.order_by(col(AnnouncementRow.key).desc()).limit(limit)))


def _id(ctx: Context, event: Event, key: str) -> str:
    return digest([ctx.access.project, event, key])
