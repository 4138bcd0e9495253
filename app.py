"""The pages and the API, on one port."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import Mount

from api import api
from api.guard import LoopbackOnly
from core.base.workspace import open_workspace
from core.workflows.serving import serving
from pages.shell import show_dashboard


def main() -> None:
    """A callable, since a script beside `pages/` would let a deep link skip the shell."""
    show_dashboard()


@asynccontextmanager
async def lifespan(_app: st.App) -> AsyncIterator[None]:
    api.state.workspace = open_workspace()
    with serving(api.state.workspace):
        yield


app = st.App(main, routes=[Mount("/v1", api)], middleware=[Middleware(LoopbackOnly)], lifespan=lifespan)
