"""`vetloop webhook`: where a project's announcements go."""

from typing import Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json, print_table, say

commands = typer.Typer()
webhook = typer.Typer(help="Announce decisions in a chat tool, or as signed JSON.", no_args_is_help=True)
commands.add_typer(webhook, name="webhook")


@webhook.command("set")
def set_webhook(
    raw: Annotated[bool, typer.Option("--raw", help="Send the JSON even to a chat tool's address.")] = False,
    project: Project = "default",
) -> None:
    """Set the webhook's address.

    It is asked for, or read from standard input, to keep it out of the shell's history.
    """
    import sys

    from core.base.webhook import set_address

    url = typer.prompt("Address", hide_input=True) if sys.stdin.isatty() else sys.stdin.readline()
    with open_project(project).write() as ctx:
        saved = set_address(ctx, url, raw=raw)
    say(f"Messages go to {saved.receiver}. Try it with `vetloop webhook test`.")


@webhook.command("test")
def try_webhook(project: Project = "default") -> None:
    """Send a test message, and say whether it was accepted."""
    from core.base.delivery import send_test

    send_test(open_project(project))
    say("The receiver took the test.")


@webhook.command()
def show(project: Project = "default", as_json: AsJson = False) -> None:
    """Show where messages go, and whether the latest were delivered."""
    from core.base.figures import moment
    from core.base.webhook import Webhook, fate_of, recent

    with open_project(project).read() as ctx:
        hook, sent = Webhook.load(ctx), recent(ctx)
    if as_json:
        shown = {"id", "event", "at", "summary", "error"}
        messages = [one.model_dump(include=shown) | {"delivery": fate_of(one)} for one in sent]
        print_json({"receiver": hook.receiver or None, "messages": messages})
        return
    say(f"Messages go to {hook.receiver}." if hook.url else "No webhook is set.")
    if sent:
        rows = ([moment(one.at), one.summary, fate_of(one), one.error] for one in sent)
        print_table(["When (UTC)", "Message", "Delivery", "Why"], rows)


@webhook.command()
def remove(project: Project = "default") -> None:
    """Remove the webhook."""
    from core.base.webhook import Webhook

    with open_project(project).write() as ctx:
        Webhook.change(ctx, url="")
    say("Removed the webhook.")
