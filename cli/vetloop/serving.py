"""`vetloop serve` and `vetloop demo`."""

import os
from typing import Annotated

import typer

commands = typer.Typer()

Port = Annotated[int, typer.Option(min=1, max=65535, help="The port for the dashboard and the API.")]
_LOOPBACK = "127.0.0.1"


@commands.command()
def serve(port: Port = 8501) -> None:
    """Serve the dashboard and the API on this machine."""
    _run(port)


def _run(port: int) -> None:
    # Streamlit reads its settings while the app is being imported.
    os.environ["STREAMLIT_SERVER_PORT"] = str(port)
    import uvicorn

    from app import app
    from core.base.workspace import open_workspace

    typer.echo(f"Vetloop is at http://{_LOOPBACK}:{port}, with its data in {open_workspace().home}")
    uvicorn.run(app, host=_LOOPBACK, port=port, log_level="warning", timeout_graceful_shutdown=5)
