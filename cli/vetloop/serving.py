"""`vetloop serve` and `vetloop demo`."""

import gc
import os
import socket
import sys
import threading
import webbrowser
from typing import Annotated
from urllib.parse import urlencode

import typer

from vetloop.common import Project, open_project

commands = typer.Typer()

Port = Annotated[int, typer.Option(min=1, max=65535, help="The port for the dashboard and the API.")]
_LOOPBACK = "127.0.0.1"
# More than one request of spans makes, so that most are freed before the collector looks at them.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


@commands.command()
def serve(port: Port = 8501) -> None:
    """Serve the dashboard and the API on this machine."""
    _run(port)


@commands.command()
def demo(port: Port = 8501, project: Project = "demo") -> None:
    """Fill a project with weeks of a simulated agent's runs, and open the dashboard on it."""
    from core.demo import fill_demo

    fill_demo(open_project(project), announce=typer.echo)
    _run(port, f"/?{urlencode({'project': project})}", open_browser=sys.stdout.isatty())


def _run(port: int, path: str = "", *, open_browser: bool = False) -> None:
    # Streamlit reads its settings while the app is being imported.
    os.environ["STREAMLIT_SERVER_PORT"] = str(port)
    import uvicorn

    from app import app
    from core.base.workspace import open_workspace

    home, url = open_workspace().home, f"http://{_LOOPBACK}:{port}{path}"
    try:
        # Listening already, so a browser that opens before the app has started just waits.
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        sys.exit(f"Error: cannot listen on port {port} ({os.strerror(error.errno or 0)}). Use --port.")
    # Accepted sockets inherit it. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    typer.echo(f"Vetloop is at {url}\nIts data is in {home}")
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    # What the imports made lives for good, and the collector would walk it again and again during ingest.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5)).run([listener])
