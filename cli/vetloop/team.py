"""`vetloop people` and `vetloop keys`."""

from typing import Annotated

import typer

from vetloop.common import AsJson, Project, open_project, print_json, print_table, say

commands = typer.Typer()
people_commands = typer.Typer(help="Give people a role in a project.", no_args_is_help=True)
key_commands = typer.Typer(help="Create and revoke API keys.", no_args_is_help=True)
commands.add_typer(people_commands, name="people")
commands.add_typer(key_commands, name="keys")

Person = Annotated[str, typer.Argument(help="As sign-in names them: usually an email address.")]
KeyName = Annotated[str, typer.Argument(help="What the key is for, such as production.")]


@people_commands.command("add")
def add_person(
    person: Person,
    role: Annotated[str, typer.Option(help="viewer, reviewer or admin.")] = "reviewer",
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Add a person, or change their role. This creates the project if it is new."""
    from core.team import people

    with open_project(project).write() as ctx:
        added = people.set_role(ctx, person, role)
    if as_json:
        print_json({"person": added.person, "role": added.role})
    else:
        say(f"{added.person} is now {added.role} in {project}.")


@people_commands.command("remove")
def remove_person(person: Person, project: Project = "default", as_json: AsJson = False) -> None:
    """Remove a person from the project. The last admin cannot be removed."""
    from core.team import people

    with open_project(project).write() as ctx:
        people.remove(ctx, person)
    if as_json:
        print_json({"person": person, "role": None})
    else:
        say(f"Removed {person} from {project}.")


@people_commands.command("list")
def list_people(project: Project = "default", as_json: AsJson = False) -> None:
    """List the people and their roles."""
    from core.team import people

    with open_project(project).read() as ctx:
        found = people.list_people(ctx)
    if as_json:
        print_json([one.model_dump(exclude={"project_key"}) for one in found])
    else:
        print_table(["Person", "Role", "Added by"], ([one.person, one.role, one.added_by] for one in found))


@key_commands.command("create")
def create_key(
    name: KeyName,
    scope: Annotated[
        list[str] | None,
        typer.Option(
            help="send, guidance, trials, facts, metrics, read, review or admin. Repeat it for several.",
            show_default="send and guidance",
        ),
    ] = None,
    tenant: Annotated[str | None, typer.Option(help="Limit the key to this tenant's data.")] = None,
    project: Project = "default",
    as_json: AsJson = False,
) -> None:
    """Create an API key, and print it. It cannot be shown again."""
    from core.team import keys

    with open_project(project).write() as ctx:
        secret = keys.create(ctx, name, scope or keys.AGENT_SCOPES, tenant)
    if as_json:
        print_json({"name": name, "key": secret})
    else:
        typer.echo(secret)


@key_commands.command("revoke")
def revoke_key(name: KeyName, project: Project = "default", as_json: AsJson = False) -> None:
    """Revoke a key, with immediate effect."""
    from core.team import keys

    with open_project(project).write() as ctx:
        keys.revoke(ctx, name)
    if as_json:
        print_json({"name": name, "revoked": True})
    else:
        say(f"Revoked {name}.")


@key_commands.command("list")
def list_keys(project: Project = "default", as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    from core.team import keys

    with open_project(project).read() as ctx:
        found = keys.list_keys(ctx)
    if as_json:
        print_json([one.model_dump(exclude={"key", "project_key", "secret_hash"}) for one in found])
        return
    rows = (
        [
            one.name,
            one.ending,
            ", ".join(one.scopes),
            one.tenant or "",
            "revoked" if one.revoked_at else "works",
        ]
        for one in found
    )
    print_table(["Name", "Ends in", "Scopes", "Tenant", "State"], rows)
