import hmac
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from typing import get_args

import pytest
from pydantic import SecretStr

from core.base import history, webhook
from core.base.delivery import RETRY_WAITS, deliver_due, projects_with_mail, send_test
from core.base.errors import InvalidError, UnavailableError
from core.base.webhook import Webhook, announce
from db.columns import clock_set_to, now
from tests.rolling import Receiver


@pytest.fixture
def receiver(access):
    with Receiver(access) as started:
        yield started


def test_a_message_is_sent_once_signed_and_only_if_its_decision_commits(access, workspace, receiver):
    workspace.settings = workspace.settings.model_copy(update={"webhook_secret": SecretStr("s3cret")})
    with pytest.raises(ZeroDivisionError), access.write() as ctx:  # noqa: PT012
        announce(ctx, "never", "Undone")
        raise ZeroDivisionError
    for _ in range(2):
        with access.write() as ctx:
            announce(ctx, "rolled back", "退款 <!channel> @all", {"version": "v2"}, key="v2")
    assert projects_with_mail(workspace) == ["default"]
    with ThreadPoolExecutor(3) as servers:
        list(servers.map(deliver_due, [access] * 3))
    [(headers, body)], [message] = receiver.requests, receiver.messages
    signed = hmac.new(b"s3cret", f"{headers['X-Vetloop-Timestamp']}.".encode() + body, "sha256")
    assert headers["X-Vetloop-Signature"] == f"sha256={signed.hexdigest()}"
    assert (message["summary"], message["detail"]) == ("退款 <!channel> @all", {"version": "v2"})
    assert message["text"] == "Vetloop, default: 退款 &lt;!channel&gt; @\u2060all"
    assert projects_with_mail(workspace) == []


@pytest.mark.parametrize(
    ("failures", "attempts", "delivered"), [(2, 3, True), (20, len(RETRY_WAITS) + 1, False)]
)
def test_it_tries_again_later_and_not_for_ever(access, receiver, failures, attempts, delivered):
    receiver.statuses = [503] * failures
    with access.write() as ctx:
        announce(ctx, "rolled back", "v2")
    for day in range(10):
        with clock_set_to(now() + timedelta(days=day)):
            deliver_due(access)
            deliver_due(access)
    assert len(receiver.messages) == attempts
    assert len({message["id"] for message in receiver.messages}) == 1
    with access.read() as ctx:
        [message] = webhook.recent(ctx)
    assert (bool(message.delivered_at), message.due_at, "503" in message.error) == (
        delivered,
        None,
        not delivered,
    )


def test_the_test_says_what_went_wrong_and_follows_no_redirect(access, receiver):
    receiver.statuses = [307]
    with pytest.raises(UnavailableError, match="status 307"):
        send_test(access)
    send_test(access)
    assert receiver.events == ["test", "test"]


def test_the_address_is_checked_and_stays_out_of_the_history(access, receiver):
    with access.write() as ctx:
        with pytest.raises(InvalidError, match="starts with https://"):
            Webhook.change(ctx, url="hooks.example.com/x")
        Webhook.change(ctx, url="")
        announce(ctx, "rolled back", "Nobody listens")
        assert webhook.recent(ctx) == []
        assert "token-1" not in str([row.detail for row in history.entries(ctx, history.HistoryFilter())])


def test_the_manual_lists_each_event():
    manual = (Path(__file__).parents[3] / "docs/reference/webhook.md").read_text().partition("## Events")[2]
    first_cells = re.findall(r"^\| (.+?) \|", manual, re.MULTILINE)[1:]
    assert set(re.findall(r"`(.+?)`", " ".join(first_cells))) == set(get_args(webhook.Event))
