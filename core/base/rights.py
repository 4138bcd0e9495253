"""What an actor may do in a project. A role is a set of needs that it meets, and so are a key's scopes."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

from core.base.errors import ForbiddenError

Need = Literal["send", "guidance", "trials", "facts", "metrics", "read", "review", "admin"]
Role = Literal["viewer", "reviewer", "admin"]

NEEDS: dict[Need, str] = {
    "send": "Send runs, traces and scores, but no human scores",
    "guidance": "Ask for guidance",
    "trials": "Run trials, with the guidance for them",
    "facts": "Report that an outside fact has changed",
    "metrics": "Read the Prometheus metrics",
    "read": "Read everything in the project",
    "review": "Score, propose, approve and release",
    "admin": "Change settings, people and keys, and forget a customer",
}
# Each covers one kind of call and nothing else, although that call reads and writes.
NARROW_NEEDS: frozenset[Need] = frozenset({"send", "guidance", "trials", "facts", "metrics"})
# What comes with a need.
_INCLUDED: dict[Need, frozenset[Need]] = {
    "trials": frozenset({"trials", "guidance"}),
    "read": frozenset({"read", "metrics"}),
    "review": NARROW_NEEDS | {"read", "review"},
    "admin": frozenset(NEEDS),
}
ROLES: dict[Role, Need] = {"viewer": "read", "reviewer": "review", "admin": "admin"}
KEY_PREFIX = "key:"
# The actor of jobs and periodic work.
OWN_NAME = "Vetloop"


@dataclass(frozen=True)
class Rights:
    needs: frozenset[Need]
    # The only tenant whose data it may touch.
    tenant: str | None = None
    is_key: bool = False

    @classmethod
    def of_role(cls, role: str | None) -> Self:
        return cls(next((_INCLUDED[need] for name, need in ROLES.items() if name == role), frozenset()))

    @classmethod
    def of_key(cls, scopes: list[str], tenant: str | None) -> Self:
        given = [_INCLUDED.get(need, {need}) for need in get_args(Need) if need in scopes]
        return cls(frozenset().union(*given), tenant, is_key=True)

    @property
    def role(self) -> Role | None:
        return next((role for role, need in reversed(ROLES.items()) if need in self.needs), None)

    def require(self, need: Need) -> None:
        if need in self.needs:
            return
        if self.is_key:
            raise ForbiddenError(f"This key lacks the scope “{need}” ({NEEDS[need].lower()}).")
        if self.role is None:
            # The same whether or not the project exists.
            raise ForbiddenError("You have no role in this project. Ask one of its admins to add you.")
        wanted = "an admin" if need == "admin" else "a reviewer"
        raise ForbiddenError(f"This takes {wanted}, and you are a {self.role} in this project.")

    def own_tenant(self, named: str | None) -> str | None:
        """The tenant that a task or run belongs to, given the one that it names."""
        if self.tenant and named not in (None, self.tenant):
            raise ForbiddenError(f"This key is only for the tenant {self.tenant}, not for {named}.")
        return self.tenant or named


EVERYTHING = Rights.of_role("admin")
