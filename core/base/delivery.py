"""Empties the webhook's outbox. Any number of processes may do so at once."""

import hashlib
import hmac
import uuid
from datetime import timedelta

import orjson
from sqlmodel import col, select

from core.base.errors import InvalidError, UnavailableError
from core.base.sending import post_json, send_to_chat
from core.base.webhook import Announcement, Webhook, checked_address
from core.base.workspace import Access, Workspace
from db.columns import now
from db.tables.base import ProjectRow

# The waits between attempts. A message is given up after the last.
RETRY_WAITS = tuple(timedelta(seconds=wait) for wait in (5, 30, 120, 600, 3600, 4 * 3600, 18 * 3600))
# For this long a message is one process's own. If that dies, another sends it.
_LEASE = timedelta(minutes=2)
_AT_ONCE = 20
# Slack and Mattermost show the JSON's `text`, and read these as links and as calls to a whole channel.
_INERT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u2060", "]": "]\u2060"})


def projects_with_mail(workspace: Workspace) -> list[str]:
    due = select(Announcement.project_key).where(col(Announcement.due_at) <= now())
    with workspace.read() as session:
        return list(session.exec(select(ProjectRow.name).where(col(ProjectRow.key).in_(due))))


def deliver_due(access: Access) -> None:
    """Send the messages that are due, oldest first.

    It stops at the first failure, so that a receiver that hangs holds up little else.
    """
    with access.read() as ctx:
        due = select(Announcement.key).where(
            Announcement.project_key == ctx.project_key, col(Announcement.due_at) <= now()
        )
        keys = ctx.session.exec(due.order_by(col(Announcement.key)).limit(_AT_ONCE)).all()
    for key in keys:
        if not _deliver(access, key):
            return


def send_test(access: Access, url: str = "", *, raw: bool = False) -> None:
    """Send a test message at once, to `url` or else the saved address. Raises with the reason if it fails."""
    with access.read() as ctx:
        ctx.require("admin")
        hook = checked_address(url, raw=raw) if url else Webhook.load(ctx)
    if not hook.url:
        raise InvalidError("Give the webhook's address first.")
    summary = f"This is a test, sent by {access.actor}."
    _send(access, hook, Announcement(project_key=0, id=uuid.uuid4().hex, event="test", summary=summary))


def _deliver(access: Access, key: int) -> bool:
    with access.write() as ctx:
        message, hook = ctx.session.get_one(Announcement, key), Webhook.load(ctx)
        if message.due_at is None or message.due_at > now():
            return True
        if not hook.url:
            message.due_at, message.error = None, "The webhook was removed."
            return True
        message.due_at, message.attempts = now() + _LEASE, message.attempts + 1
    error = ""
    try:
        _send(access, hook, message)
    except (InvalidError, UnavailableError) as failure:
        error = str(failure)
    with access.write() as ctx:
        message = ctx.session.get_one(Announcement, key)
        again = error and message.attempts <= len(RETRY_WAITS)
        message.due_at = now() + RETRY_WAITS[message.attempts - 1] if again else None
        message.error, message.delivered_at = error, None if error else now()
    return not error


def _send(access: Access, hook: Webhook, message: Announcement) -> None:
    text = f"Vetloop, {access.project}: {message.summary}"
    if hook.tool:
        send_to_chat(hook.tool, hook.url, text)
        return
    text = text.translate(_INERT)
    fields = message.model_dump(include={"id", "event", "at", "summary", "detail"})
    body, sent = orjson.dumps(fields | {"project": access.project, "text": text}), int(now().timestamp())
    headers = {"X-Vetloop-Timestamp": str(sent)}
    if secret := access.workspace.settings.webhook_secret:
        signature = hmac.new(secret.get_secret_value().encode(), b"%d.%b" % (sent, body), hashlib.sha256)
        headers["X-Vetloop-Signature"] = f"sha256={signature.hexdigest()}"
    post_json(hook.url, body, headers)
