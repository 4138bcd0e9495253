"""The people of a project, and their roles."""

from sqlmodel import col, select

from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.base.rights import KEY_PREFIX, ROLES
from core.base.workspace import Access, Context, Workspace, checked_name
from db.tables.base import ProjectRow
from db.tables.team import PersonRow

Person = PersonRow  # For pages, which may not import the tables.


def person_named(name: str) -> str:
    """A person's name, checked and in lower case.

    Providers differ in the case that they give an address in.
    """
    person = checked_name(name, "person").lower()
    if person.startswith(KEY_PREFIX):
        raise InvalidError(f"A person's name cannot start with “{KEY_PREFIX}”, which marks a key.")
    return person


def access_as(workspace: Workspace, project: str, name: str) -> Access:
    """Access for someone who has signed in. It can do what their role allows at the time."""
    return Access(workspace, checked_name(project, "project"), person_named(name), given=None)


def projects_of(workspace: Workspace, name: str) -> list[str]:
    query = select(ProjectRow.name).join(PersonRow).where(PersonRow.person == person_named(name))
    with workspace.read() as session:
        return list(session.exec(query.order_by(ProjectRow.name)))


def list_people(ctx: Context) -> list[Person]:
    query = select(PersonRow).where(PersonRow.project_key == ctx.project_key)
    return list(ctx.session.exec(query.order_by(col(PersonRow.person))))


def set_role(ctx: Context, name: str, role: str) -> Person:
    """Add a person, or change their role."""
    ctx.require("admin")
    if role not in ROLES:
        raise InvalidError(f"A role is one of {', '.join(ROLES)}.")
    person = person_named(name)
    row = ctx.session.get(PersonRow, (ctx.project_key, person))
    if row is None:
        row = PersonRow(project_key=ctx.project_key, person=person, role=role, added_by=ctx.actor)
        ctx.session.add(row)
        history.record(ctx, "person", person, "added", f"Added {person} as {role}")
    elif row.role != role:
        _keep_an_admin(ctx, row)
        history.record(ctx, "person", person, "changed", f"Changed {person} from {row.role} to {role}")
        row.role = role
    return row


def remove(ctx: Context, name: str) -> None:
    """Remove a person from the project.

    Their scores and decisions stay, and so do the keys that they made.
    """
    ctx.require("admin")
    row = ctx.session.get(PersonRow, (ctx.project_key, person_named(name)))
    if row is None:
        raise NotFoundError(f"{name} has no role in this project.")
    _keep_an_admin(ctx, row)
    ctx.session.delete(row)
    history.record(ctx, "person", row.person, "removed", f"Removed {row.person}, who was {row.role}")


def _keep_an_admin(ctx: Context, leaving: Person) -> None:
    if [one.person for one in list_people(ctx) if one.role == "admin"] == [leaving.person]:
        raise ConflictError(f"{leaving.person} is the only admin. Make someone else an admin first.")
