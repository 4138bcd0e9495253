"""Who is at the browser when sign-in is on, and what they see until they are let in."""

from functools import cache
from typing import Any
from urllib.parse import urlsplit

import streamlit as st

from core.base.errors import UnknownCallerError
from core.base.workspace import open_workspace
from core.team.people import person_named
from core.team.sign_in import SignIn, configured_sign_in
from core.team.sign_outs import has_signed_out, sign_out
from pages.widgets.text import answer, empty

_NOT_SIGNED_IN = "Sign in to see this page. You will come back to it."
FAILURE_COOKIE = "vetloop_sign_in_failure"
_FAILURES = {
    "refused": "Your identity provider refused it, or you cancelled it.",
    "failed": "The reply of your identity provider had expired or could not be verified.",
    "unreachable": "Vetloop could not reach your identity provider.",
}
# Finding it reads the whole environment, and a page asks dozens of times.
workspace = cache(open_workspace)


def login_secrets(sign_in: SignIn) -> dict[str, Any] | None:
    """What `st.login` would otherwise read from a secrets file."""
    if not (sign_in.oidc_client_secret and sign_in.cookie_secret):
        return None
    auth = {
        "redirect_uri": f"{sign_in.origin}/oauth2callback",
        "cookie_secret": sign_in.cookie_secret.get_secret_value(),
        "client_id": sign_in.oidc_client_id,
        "client_secret": sign_in.oidc_client_secret.get_secret_value(),
        "server_metadata_url": f"{str(sign_in.oidc_issuer).rstrip('/')}/.well-known/openid-configuration",
    }
    return {"auth": auth}


def signed_in() -> str | None:
    """The name of the person who is signed in, or None if sign-in is off.

    It comes from the connection each time, never from the session's state.
    """
    sign_in = configured_sign_in()
    if sign_in.proxy_header:
        # The guard has dropped this header unless the proxy sent it.
        if not (name := st.context.headers.get(sign_in.proxy_header, "")):
            raise UnknownCallerError(f"Open Vetloop through its sign-in proxy, at {sign_in.origin}.")
        return person_named(name.encode("latin-1").decode(errors="replace"))
    return person_named(_claimed(sign_in.oidc_claim)) if sign_in.method else None


def _has_session() -> bool:
    return bool(st.user.get("is_logged_in")) and not has_signed_out(workspace(), st.user.to_dict())


def _claimed(claim: str) -> str:
    if not _has_session():
        raise UnknownCallerError(_NOT_SIGNED_IN)
    if not st.user.get(claim):
        raise UnknownCallerError(f"Your identity provider did not send the claim “{claim}”.")
    if claim == "email" and st.user.get("email_verified") in (False, "false"):
        raise UnknownCallerError("Your identity provider has not verified your email address.")
    return str(st.user[claim])


def show_entrance(headline: str, detail: str) -> None:
    with st.container(key="entrance", horizontal_alignment="center"):
        empty(headline, detail)
        if _has_session():
            offer_sign_out()
        elif configured_sign_in().method == "oidc":
            if why := _FAILURES.get(st.context.cookies.get(FAILURE_COOKIE, "")):
                advice = "Try again. If it keeps failing, an admin can find the cause in the server's log."
                answer("The sign-in did not work", f"{why} {advice}", "bad")
            st.button("Sign in", type="primary", icon=":material/login:", on_click=st.login)


def offer_sign_out() -> None:
    if configured_sign_in().method == "oidc":
        st.button("Sign out", icon=":material/logout:", on_click=_sign_out)


def _sign_out() -> None:
    sign_out(workspace(), st.user.to_dict())
    st.logout()


def server_url() -> str:
    """This server's address as the visitor reaches it, for commands that they are to copy."""
    here = urlsplit(st.context.url or "http://127.0.0.1:8501")
    return f"{here.scheme}://{here.netloc}"
