"""The webhook: its address, a test, and what became of the latest messages."""

import streamlit as st
from markupsafe import Markup

from core.base import webhook
from core.base.delivery import send_test
from core.base.errors import VetloopError
from core.base.figures import moment
from core.base.webhook import Announcement, Webhook
from pages.widgets import text
from pages.widgets.session import access, decide, locked, reading

_EVENTS = (
    "rollouts and rollbacks, a sustained fall, a due audit, a judge that loses trust, and a spent budget"
)


def show_webhook() -> None:
    with reading() as ctx:
        hook, sent = Webhook.load(ctx), webhook.recent(ctx)
    if hook.url:
        text.answer(f"Messages go to {hook.host}", f"They announce {_EVENTS}.", "good")
    else:
        text.answer("No webhook is set", f"Give one to hear of {_EVENTS}.")
    with st.form("webhook", border=False, clear_on_submit=True):
        url = st.text_input(
            "New address" if hook.url else "Address",
            placeholder="https://hooks.example.com/…",
            help="Such as an incoming webhook of Slack or Mattermost. It is not shown again.",
        )
        barred = locked("admin")
        with st.container(horizontal=True):
            save = st.form_submit_button("Save the address", type="primary", disabled=barred)
            test = st.form_submit_button("Send a test", disabled=barred or not hook.url)
            remove = st.form_submit_button("Remove", disabled=barred or not hook.url)
    if save and not url.strip():
        text.answer("Nothing was changed", "Type the address first.", "warn")
    elif save or remove:
        done = "Saved the webhook." if save else "Removed the webhook."
        decide(lambda ctx: Webhook.change(ctx, url=url if save else ""), done)
    elif test:
        _test()
    if access().workspace.settings.webhook_secret:
        text.note("Each message is signed with VETLOOP_WEBHOOK_SECRET, in the header X-Vetloop-Signature.")
    else:
        text.note("To have each message signed, start the server with VETLOOP_WEBHOOK_SECRET set.")
    if sent:
        text.heading("Latest messages")
        rows = ([moment(one.at), one.summary, _fate(one)] for one in sent)
        text.table(["When (UTC)", "Message", "Delivery"], rows, widths=["9rem", "auto", "30%"])


def _test() -> None:
    try:
        with st.spinner("Sending"):
            send_test(access())
    except VetloopError as error:
        text.answer("The test did not arrive", str(error), "bad")
    else:
        text.answer("The receiver took the test", "", "good")


def _fate(message: Announcement) -> Markup:
    if message.delivered_at:
        return text.badge("delivered", "good")
    badge = text.badge("waiting", "warn") if message.due_at else text.badge("given up", "bad")
    return text.joined([badge, message.error], " ")
