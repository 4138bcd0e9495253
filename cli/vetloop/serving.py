"""`vetloop serve` and `vetloop demo`."""

import os
import socket
import sys
import threading
import webbrowser
from typing import Annotated
from urllib.parse import urlencode

import typer

from vetloop.common import Project, collect_garbage_seldom, open_project

commands = typer.Typer()

Port = Annotated[int, typer.Option(min=1, max=65535, help="The port for the dashboard and the API.")]
Host = Annotated[str, typer.Option(help="The IP address to listen on. Any but loopback needs sign-in.")]
_LOOPBACK = "127.0.0.1"
# A guidance call needs the interpreter back dozens of times. By default, each wait for it can take 5 ms.
_SWITCH_THREADS_S = 0.0005


@commands.command()
def serve(port: Port = 8501, host: Host = _LOOPBACK) -> None:
    """Serve the dashboard and the API."""
    _run(port, host=_LOOPBACK if host == "localhost" else host)


@commands.command()
def demo(port: Port = 8501, project: Project = "demo") -> None:
    """Fill three demo projects, and serve the dashboard.

    They are named PROJECT-support, PROJECT and PROJECT-tickets.
    """
    from core.base.errors import UnavailableError
    from core.demo import fill_orders, fill_support, fill_tickets

    fill_orders(open_project(project), typer.echo)
    opened = project
    try:
        fill_support(open_project(f"{project}-support"), typer.echo)
        opened = f"{project}-support"
        fill_tickets(open_project(f"{project}-tickets"), typer.echo)
    except UnavailableError as error:
        typer.echo(f"The other demo projects are left for the next start. {error}", err=True)
    page = "" if opened == project else "failures"
    _run(port, f"/{page}?{urlencode({'project': opened})}", open_browser=sys.stdout.isatty())


def _run(port: int, path: str = "", *, host: str = _LOOPBACK, open_browser: bool = False) -> None:
    from core.team.sign_in import configured_sign_in

    sign_in = configured_sign_in()
    sign_in.check_may_listen_on(host)
    # Streamlit reads its settings while the app is being imported.
    os.environ["STREAMLIT_SERVER_PORT"] = str(port)
    if sign_in.public_url:
        # Or it would look up this machine's public IP, to judge the origin of a proxied page.
        os.environ["STREAMLIT_BROWSER_SERVER_ADDRESS"] = str(sign_in.public_url.host)
    if sign_in.cookie_secret:
        # So that a sign-in which one process began can end at another.
        os.environ["STREAMLIT_SERVER_COOKIE_SECRET"] = sign_in.cookie_secret.get_secret_value()
    import uvicorn

    from app import app
    from core.base.workspace import open_workspace

    is_v6 = ":" in host
    home, url = (
        open_workspace().home,
        (sign_in.origin or f"http://{f'[{host}]' if is_v6 else host}:{port}") + path,
    )
    try:
        # Listening already, so a browser that opens before the app has started just waits.
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except OSError as error:
        sys.exit(f"Error: cannot listen on port {port} ({os.strerror(error.errno or 0)}). Use --port.")
    # Accepted sockets inherit it. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    typer.echo(f"Vetloop is at {url}\nIts data is in {home}")
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    collect_garbage_seldom()
    sys.setswitchinterval(_SWITCH_THREADS_S)
    # A proxy is known by the address that it connects from, so no header may replace that address.
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5, proxy_headers=False)
    uvicorn.Server(config).run([listener])
