"""A project's settings. Each part of the engine declares a section of its own."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict
from sqlalchemy import bindparam
from sqlmodel import select

from core.base import history
from core.base.validation import validated
from core.base.workspace import Context
from db.tables.base import SettingRow

# Built once, since building a statement costs more than running this one.
_VALUE = select(SettingRow.value).where(
    SettingRow.project_key == bindparam("project"), SettingRow.section == bindparam("section")
)


class Section(BaseModel):
    """One section of a project's settings.

    Every field needs a default, which holds until someone changes it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")
    section: ClassVar[str]
    # Fields whose values the history does not show.
    private: ClassVar[frozenset[str]] = frozenset()

    @classmethod
    def load(cls, ctx: Context) -> Self:
        ctx.session.flush()
        value = ctx.session.connection().scalar(_VALUE, {"project": ctx.project_key, "section": cls.section})
        return cls.model_validate(value or {})

    @classmethod
    def change(cls, ctx: Context, **changes: Any) -> Self:
        current = cls.load(ctx)
        changed = validated(cls, dict(current) | changes)
        before, after = current.model_dump(mode="json"), changed.model_dump(mode="json")
        detail = {name: {"from": before[name], "to": to} for name, to in after.items() if to != before[name]}
        detail |= {name: {} for name in cls.private & detail.keys()}
        if detail:
            ctx.require("admin")
            changed.store(ctx)
            summary = f"Changed the {cls.section} settings: {', '.join(detail).replace('_', ' ')}"
            history.record(ctx, "settings", cls.section, "changed", summary, detail=detail)
        return changed

    def store(self, ctx: Context) -> None:
        """Write it with no check of rights and no history. Use `change` for what users would notice."""
        value = self.model_dump(mode="json")
        ctx.session.merge(SettingRow(project_key=ctx.project_key, section=self.section, value=value))


class About(Section):
    section = "project"

    # Stands on every page of the project.
    notice: str = ""
