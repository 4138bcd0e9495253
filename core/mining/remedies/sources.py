"""A source of proposals: it is handed causes, and returns remedies for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Protocol

from core.base.workspace import Access
from core.proposals.model import Content, Evidence, Revision
from core.runs.model import Run
from core.runs.post_mortems import PostMortem

ENTRY_POINTS = "vetloop.proposal_sources"


@dataclass(frozen=True)
class Failure:
    """One failed run. `grounds` say why it counts as failed. Without a model, it has no post-mortem."""

    run: Run
    post_mortem: PostMortem | None = None
    grounds: str = ""

    @property
    def evidence(self) -> Evidence:
        return Evidence(run_id=str(self.run.id), step=self.post_mortem.step if self.post_mortem else None)


@dataclass(frozen=True)
class Cause:
    """A cause that needs a remedy. `failures` are a few of its `runs`; the others are kept for trials.

    `reviewed` is what a reviewer says the cause is. `remedy` is what was proposed for it before.
    """

    id: int
    title: str
    tenant: str | None
    runs: int
    failures: list[Failure]
    reviewed: str = ""
    remedy: Revision | None = None
    task_type: str | None = None  # Set if all of its runs have the same.


@dataclass(frozen=True)
class Remedy:
    """An experience, a skill or a prompt edit for a cause. By default it cites the cause's failures."""

    cause: Cause
    content: Content
    evidence: Sequence[Evidence] = ()


class ProposalSource(Protocol):
    """Drafts remedies for some of one tenant's causes. Each is screened, and becomes a candidate.

    def ask_first(access, causes):
        for cause in causes:
            if "refund" in cause.title:
                advice = {"advice": "Ask before you refund.", "trigger_condition": "A refund."}
                yield Remedy(cause, Experience(**advice, tenant=cause.tenant))
    """

    def __call__(self, access: Access, causes: Sequence[Cause], /) -> Iterable[Remedy]: ...


def installed_sources() -> list[ProposalSource]:
    return [point.load() for point in sorted(entry_points(group=ENTRY_POINTS), key=lambda one: one.name)]
