"""The pages and the API, on one port."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import Mount

from api import api
from api.guard import Guard
from core.base.workspace import open_workspace
from core.service.serving import serving
from core.team.sign_in import configured_sign_in
from pages.middleware import KeepDeepLink, OfferedFilesOnly
from pages.shell import show_dashboard, show_refusal
from pages.widgets.links import load_pages
from pages.widgets.visitor import login_secrets


def main() -> None:
    """Show the dashboard.

    It is a callable, since a script beside `pages/` would let a deep link skip the shell.
    """
    show_dashboard()


@asynccontextmanager
async def lifespan(_app: st.App) -> AsyncIterator[None]:
    api.state.workspace = open_workspace()
    with serving(api.state.workspace, load_pages):
        yield


sign_in = configured_sign_in()
signed_in_only = (
    [Middleware(OfferedFilesOnly, sign_in), Middleware(KeepDeepLink, sign_in)] if sign_in.method else []
)
app = st.App(
    main,
    routes=[Mount("/v1", api)],
    middleware=[Middleware(Guard, sign_in), *signed_in_only],
    secrets=login_secrets(sign_in),
    lifespan=lifespan,
    on_script_error=show_refusal,
)
