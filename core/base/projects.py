"""Which projects are worth a visit, and how many there may be. Any request can name a new one."""

from datetime import datetime

from sqlmodel import Session, col, func, or_, select

from core.base.errors import TooLargeError
from core.base.text import opening
from db.tables.base import HistoryRow, ProjectRow
from db.tables.runs import LastArrivalRow

# Only those with runs or scores cost anything while nobody calls.
MOST_PROJECTS, MOST_WITH_DATA = 10_000, 1000


def check_room_for_project(session: Session, name: str) -> None:
    limits = {ProjectRow: (MOST_PROJECTS, "projects"), LastArrivalRow: (MOST_WITH_DATA, "projects with data")}
    for table, (most, what) in limits.items():
        if session.exec(select(func.count()).select_from(table)).one() >= most:
            raise TooLargeError(
                f"There are already {most:,} {what}, so {opening(name, 40)} was not created. A project is one"
                " agent: if this name stands for a customer or a run, send it as a tenant, user or run id."
            )


def latest_projects(session: Session, count: int) -> list[str]:
    """The projects that runs or scores last arrived in, and then the oldest of the others."""
    query = select(ProjectRow.name).outerjoin(LastArrivalRow)
    latest_first = col(LastArrivalRow.at).desc().nulls_last(), col(ProjectRow.key)
    return list(session.exec(query.order_by(*latest_first).limit(count)))


def count_projects(session: Session) -> int:
    return session.exec(select(func.count()).select_from(ProjectRow)).one()


def projects_in_use(session: Session, since: datetime) -> list[str]:
    """The projects in which anything was ever set or decided, or has arrived since then."""
    decided = select(HistoryRow.key).where(HistoryRow.project_key == ProjectRow.key).exists()
    query = select(ProjectRow.name).outerjoin(LastArrivalRow).order_by(ProjectRow.name)
    return list(session.exec(query.where(or_(decided, col(LastArrivalRow.at) >= since))))
