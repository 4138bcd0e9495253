"""API keys: making one, seeing it once, and revoking it."""

import streamlit as st

from core.base.figures import moment
from core.base.rights import NEEDS
from core.base.text import counted
from core.team import keys
from core.team.sign_in import configured_sign_in
from pages.widgets import text
from pages.widgets.session import attempt, decide, locked, reading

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
    if secret := st.session_state.pop(_JUST_MADE, None):
        text.answer("Copy the key now", "Only its hash is stored, so it cannot be shown again.", "warn")
        st.code(f"export VETLOOP_API_KEY={secret}", "bash")
    elif configured_sign_in().method:
        headline = (
            f"{counted(len(working), 'key works', 'keys work')}" if working else "No agent can connect yet"
        )
        text.answer(
            headline, "Every agent needs one. It names the project by itself.", "good" if working else "warn"
        )
    else:
        detail = "Sign-in is off. A key that is sent is still held to its scopes and its tenant."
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
        _offer_key()


def _row(key: keys.Key) -> list[object]:
    scopes = [text.badge("revoked", "bad")] if key.revoked_at else map(text.badge, key.scopes)
    made = f"{moment(key.created_at)} by {key.created_by}"
    return [key.name, f"…{key.ending}", text.joined(scopes, " "), key.tenant or "All", made]


def _offer_key() -> None:
    with st.form("key"):
        text.heading("Make a key")
        name = st.text_input("Name", placeholder="production", max_chars=60)
        scopes = [
            scope
            for scope, meaning in NEEDS.items()
            if st.checkbox(f"**{scope}** · {meaning}", scope in keys.AGENT_SCOPES)
        ]
        tenant = (
            st.text_input("Only for this tenant", placeholder="All tenants", max_chars=100).strip() or None
        )
        asked = st.form_submit_button("Make the key", type="primary")
    if asked and (secret := attempt(lambda ctx: keys.create(ctx, name, scopes, tenant))):
        st.session_state[_JUST_MADE] = secret
        st.rerun()


def _offer_revoking(working: list[str]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Revoke a key", working, index=None)
        if st.button("Revoke for good", disabled=name is None) and name:
            decide(lambda ctx: keys.revoke(ctx, name), f"Revoked {name}.")
