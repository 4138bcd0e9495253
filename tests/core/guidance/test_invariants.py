"""Whatever reviewers do, guidance holds exactly the approved, released, unretired revisions in scope."""

from dataclasses import dataclass
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from core.base.errors import ConflictError
from core.gate import review
from core.policies import draft, versions
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Target
from core.proposals.store import get_proposal
from tests.experiences import ORDERS, ask, release_settings, write

TENANTS = [None, "acme", "globex"]
tenants, which = st.sampled_from(TENANTS), st.integers(0, 2)


@dataclass
class Known:
    tenant: str | None
    status: str = "candidate"


class Review(RuleBasedStateMachine):
    """Beside the engine runs a plain model: statuses, a draft, and a stack of released versions."""

    def __init__(self, access):
        super().__init__()
        self.access = access
        self.revisions, self.draft, self.stack = {}, {}, [{}]
        self.numbers = count()
        release_settings(access, top_k=100, size_budget=100_000)

    def pick(self, place):
        name = list(self.revisions)[place % len(self.revisions)]
        return name, self.revisions[name]

    def current(self, known):
        for group in (["candidate"], ["approved", "suspended"], ["retired"], ["rejected"]):
            if found := [one for one in known if one.status in group]:
                return found[-1]
        raise AssertionError

    def decide(self, allowed, act):
        if allowed:
            with self.access.write() as ctx:
                act(ctx)
        else:
            with pytest.raises(ConflictError), self.access.write() as ctx:
                act(ctx)
        return allowed

    def move(self, known, **ends):
        for one in known:
            one.status = ends.get(one.status, one.status)

    @initialize(tenant=tenants)
    def begin_with_one_served(self, tenant):
        self.propose(tenant, mandatory=False)
        self.approve(0, release=True)

    @precondition(lambda self: len(self.revisions) < 3)
    @rule(tenant=tenants, mandatory=st.booleans())
    def propose(self, tenant, mandatory):
        revision = write(self.access, issue=str(next(self.numbers)), tenant=tenant, mandatory=mandatory)
        self.revisions[revision.id] = [Known(tenant)]

    @rule(place=which, tenant=tenants, approve=st.booleans())
    def edit(self, place, tenant, approve):
        name, known = self.pick(place)
        content = Experience(**ORDERS, issue=str(next(self.numbers)), tenant=tenant)
        self.decide(True, lambda ctx: lifecycle.edit(ctx, Target(name), content))
        self.move(known, candidate="rejected")
        known.append(Known(tenant))
        if approve:
            self.approve(place, release=True)

    @rule(place=which, release=st.booleans())
    def approve(self, place, release):
        name, known = self.pick(place)
        waits = known[-1].status == "candidate"
        if self.decide(waits, lambda ctx: review.approve(ctx, [Target(name)], "Yes", release=release)):
            known[-1].status, self.draft[name] = "approved", len(known)
            if release:
                self.stack.append(self.stack[-1] | {name: self.draft.pop(name)})

    @rule(place=which)
    def reject(self, place):
        name, known = self.pick(place)
        if self.decide(known[-1].status == "candidate", lambda ctx: lifecycle.reject(ctx, Target(name))):
            known[-1].status = "rejected"

    @rule(place=which)
    def retire(self, place):
        name, known = self.pick(place)
        stands = any(one.status in ("approved", "suspended") for one in known)
        if self.decide(stands, lambda ctx: lifecycle.retire(ctx, Target(name), "No")):
            self.move(known, approved="retired", suspended="retired", candidate="rejected")

    @rule(place=which)
    def suspend(self, place):
        name, known = self.pick(place)
        approved = any(one.status == "approved" for one in known)
        if self.decide(approved, lambda ctx: lifecycle.suspend(ctx, Target(name), "Check")):
            self.move(known, approved="suspended")

    @rule(place=which)
    def reinstate(self, place):
        name, known = self.pick(place)
        current = self.current(known)
        if self.decide(
            current.status == "suspended", lambda ctx: review.reinstate(ctx, Target(name), "Holds")
        ):
            current.status = "approved"
            number = next(number for number, one in enumerate(known, 1) if one is current)
            if self.stack[-1].get(name) != number:
                self.draft[name] = number

    @rule(place=which)
    def restore(self, place):
        name, known = self.pick(place)
        current = self.current(known)
        if self.decide(
            current.status in ("retired", "rejected"), lambda ctx: lifecycle.restore(ctx, Target(name))
        ):
            known.append(Known(current.tenant))

    def approved(self, held):
        return {name: n for name, n in held.items() if self.revisions[name][n - 1].status == "approved"}

    @precondition(lambda self: self.approved(self.draft))
    @rule()
    def release_draft(self):
        self.decide(True, lambda ctx: draft.release(ctx, "All"))
        self.stack.append(self.stack[-1] | self.approved(self.draft))
        self.draft = {}

    @precondition(lambda self: len(self.stack) > 1)
    @rule()
    def roll_back(self):
        self.decide(True, lambda ctx: versions.roll_back(ctx, versions.live(ctx).label, "Back"))
        self.stack.pop()
        self.draft = {name: n for name, n in self.draft.items() if self.stack[-1].get(name) != n}

    @invariant()
    def statuses_follow_the_life_cycle(self):
        with self.access.read() as ctx:
            for name, known in self.revisions.items():
                assert [one.status for one in get_proposal(ctx, name).revisions] == [
                    one.status for one in known
                ]

    @invariant()
    def guidance_is_what_was_released_and_still_stands(self):
        held = self.approved(self.stack[-1])
        for tenant in TENANTS[:2]:
            expected = {
                (name, n) for name, n in held.items() if self.revisions[name][n - 1].tenant in (None, tenant)
            }
            assert {(one.id, one.revision) for one in ask(self.access, tenant=tenant).experiences} == expected


def test_guidance_follows_the_life_cycle(workspace):
    projects = count()
    run_state_machine_as_test(
        lambda: Review(workspace.access(f"project-{next(projects)}", "reviewer-1")),
        settings=settings(max_examples=15, stateful_step_count=20),
    )
