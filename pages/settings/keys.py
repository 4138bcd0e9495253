"""API keys: making one, seeing it once, and revoking it."""

import streamlit as st

from core.base.figures import moment
from core.base.rights import NEEDS
from core.base.text import counted
from core.base.workspace import Context
from core.team import keys
from core.team.sign_in import configured_sign_in
from pages.widgets import text
from pages.widgets.session import decide, locked, reading

_JUST_MADE = "key just made"


def show_keys() -> None:
    if locked("admin"):
        text.empty(
            "Keys are for admins", "Ask an admin of this project for a key. The People view lists them."
        )
        return
    with reading() as ctx:
        found = keys.list_keys(ctx)
    working = [key.name for key in found if not key.revoked_at]
    made: dict[str, str] = st.session_state.setdefault(_JUST_MADE, {})
    if uncopied := {name: made[name] for name in working if name in made}:
        text.answer("Copy the key now", "Only its hash is stored, so it cannot be shown again.", "warn")
        for name, secret in uncopied.items():
            text.note(name)
            st.code(f"export VETLOOP_API_KEY={secret}", "bash")
        st.button("I have copied it", on_click=made.clear)
    elif configured_sign_in().method:
        headline = (
            f"{counted(len(working), 'key works', 'keys work')}" if working else "No agent can connect yet"
        )
        text.answer(
            headline,
            "Every agent needs a key, which also selects this project.",
            "good" if working else "warn",
        )
    else:
        detail = "Sign-in is off. If an agent sends a key anyway, its scopes and tenant still apply."
        text.answer("Agents on this machine need no key", detail)
    listing, changing = st.columns([3, 2], gap="large")
    with listing:
        if found:
            text.table(["Name", "Ends in", "Scopes", "Tenant", "Made (UTC)"], map(_row, found))
        else:
            text.empty("No keys yet", "Make one for each agent, so that you can revoke it alone.")
        if working:
            _offer_revoking(working)
    with changing:
        _offer_key(made)


def _row(key: keys.Key) -> list[object]:
    scopes = [text.badge("revoked", "bad")] if key.revoked_at else map(text.badge, key.scopes)
    made = f"{moment(key.created_at)} by {key.created_by}"
    return [key.name, f"…{key.ending}", text.joined(scopes, " "), key.tenant or "All", made]


def _offer_key(made: dict[str, str]) -> None:
    with st.form("key"):
        text.heading("Make a key")
        name = st.text_input("Name", placeholder="production", max_chars=60).strip()
        scopes = [
            scope
            for scope, meaning in NEEDS.items()
            if st.checkbox(f"**{scope}** · {meaning}", scope in keys.AGENT_SCOPES)
        ]
        tenant = (
            st.text_input("Only for this tenant", placeholder="All tenants", max_chars=100).strip() or None
        )
        asked = st.form_submit_button("Make the key", type="primary")

    def make(ctx: Context) -> None:
        # Noted at once, since any click can stop this run before the secret is drawn.
        made[name] = keys.create(ctx, name, scopes, tenant)

    if asked:
        decide(make, "")


def _offer_revoking(working: list[str]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Revoke a key", working, index=None, key="_revoking")
        if st.button("Revoke for good", disabled=name is None) and name:
            decide(lambda ctx: keys.revoke(ctx, name), f"Revoked {name}.")
