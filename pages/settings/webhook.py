"""The webhook: its address, a test, and what became of the latest messages."""

from functools import partial

import streamlit as st
from markupsafe import Markup

from core.base import webhook
from core.base.delivery import send_test
from core.base.errors import VetloopError
from core.base.figures import moment
from core.base.webhook import Announcement, Webhook
from pages.widgets import text
from pages.widgets.clicks import once
from pages.widgets.refusals import label_fields, refusal
from pages.widgets.session import access, attempt, decide, locked, reading

_SAVES = "_webhook saves"
_EVENTS = (
    "rollouts and rollbacks, a sustained fall, a due audit, a judge that loses trust, and a spent budget"
)


def show_webhook() -> None:
    with reading() as ctx:
        hook, sent = Webhook.load(ctx), webhook.recent(ctx)
    if hook.url:
        text.answer(f"Messages go to {hook.receiver}", f"They announce {_EVENTS}.", "good")
    else:
        text.answer("No webhook is set", f"Add one to be notified of {_EVENTS}.")
    label_fields({"url": "Address"})
    with st.form("webhook", border=False):
        url = st.text_input(
            "New address" if hook.url else "Address",
            key=(typed := f"_webhook {st.session_state.get(_SAVES, 0)}"),
            placeholder="https://hooks.example.com/…",
            help="It is not shown again.",
        ).strip()
        text.note(
            "Paste the address that Slack, Teams, Feishu, Lark, DingTalk, WeCom, Discord, Google Chat "
            "or Webex gave you. Any other https:// address gets JSON, which Mattermost shows too."
        )
        raw = st.checkbox(
            "Send the JSON even to a chat tool's address",
            key=f"{typed} raw",
            help="For a workflow of your own.",
        )
        barred = locked("admin")
        with st.container(horizontal=True):
            save = st.form_submit_button("Save the address", type="primary", disabled=barred)
            test = st.form_submit_button("Send a test", disabled=barred)
            remove = st.form_submit_button("Remove", disabled=barred or not hook.url)
    saved = attempt(partial(webhook.set_address, url=url, raw=raw), "Saved the webhook.") if save else None
    if saved:
        # A new field, so that the address leaves the screen.
        st.session_state[_SAVES] = st.session_state.get(_SAVES, 0) + 1
        st.rerun()
    elif remove:
        decide(lambda ctx: Webhook.change(ctx, url=""), "Removed the webhook.")
    elif test:
        _test(url, raw=raw)
    if hook.tool:
        text.note("Each message starts with Vetloop, which can be the bot's keyword.")
    elif access().workspace.settings.webhook_secret:
        text.note("Each message is signed with VETLOOP_WEBHOOK_SECRET, in the header X-Vetloop-Signature.")
    else:
        text.note("To have the JSON signed, start the server with VETLOOP_WEBHOOK_SECRET set.")
    if sent:
        text.heading("Latest messages")
        rows = ([moment(one.at), one.summary, _fate(one)] for one in sent)
        text.table(["When (UTC)", "Message", "Delivery"], rows, widths=["9rem", "auto", "30%"])


def _test(url: str, *, raw: bool) -> None:
    which = "the address that you typed" if url else "the saved address"
    try:
        with st.spinner("Sending"):
            once(partial(send_test, access(), url, raw=raw))
    except VetloopError as error:
        text.answer(f"The test did not reach {which}", refusal(error), "bad")
    else:
        text.answer(f"The test reached {which}", "That address is not saved yet." * bool(url), "good")


def _fate(message: Announcement) -> Markup:
    fate = webhook.fate_of(message)
    badge = text.badge(fate, "good" if message.delivered_at else "warn" if message.due_at else "bad")
    return text.joined([badge, message.error], " ")
