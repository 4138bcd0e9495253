"""The life cycle under any order of edits, trials, releases, rollouts, pairs and stale screens."""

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

from core.base.errors import ConflictError, InvalidError
from core.gate import review
from core.gate.settling import settle
from core.guidance.log import get_call
from core.mining.library.pairs import find_pairs, open_pairs
from core.policies import draft, versions
from core.policies.rollouts import steering, store
from core.policies.rollouts.plan import Plan
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Target
from core.proposals.store import get_proposal
from core.trials.cases import Case
from tests.experiences import ORDERS, ORDERS_TASK, ask, release_settings, write
from tests.tried import save, try_out
from vetloop_sdk import Offline, Run

TENANTS = [None, "acme", "globex"]
tenants, which = st.sampled_from([None, None, *TENANTS]), st.integers(0, 2)
STANDING = ("approved", "suspended")
CASES = [Case(task=f"{ORDERS_TASK} {n}", expected="right") for n in range(6)]


@dataclass
class Known:
    tenant: str | None
    mandatory: bool = False
    status: str = "candidate"
    passed: bool = False  # In the latest trial that served it.
    failed: bool = False  # In any.
    untested: bool = False


class Review(RuleBasedStateMachine):
    """Beside the engine runs a plain model: statuses, a draft, a stack of released versions and a rollout."""

    def __init__(self, access):
        super().__init__()
        self.access, self.colleague = access, access.workspace.access(access.project, "reviewer-2")
        self.revisions, self.draft, self.stack = {}, {}, [{}]
        self.rolling, self.rolled_back, self.screen, self.pair_screen = None, set(), None, None
        self.numbers = count()
        release_settings(access, top_k=100, size_budget=100_000)

    def pick(self, place, *statuses):
        """A proposal with one of these statuses, if there is any, so that not most steps are refusals."""
        fitting = [
            name for name, known in self.revisions.items() if {one.status for one in known} & {*statuses}
        ]
        names = fitting or list(self.revisions)
        return names[place % len(names)], self.revisions[names[place % len(names)]]

    def current(self, known):
        for group in (["candidate"], STANDING, ["retired"], ["rejected"]):
            if found := [(number, one) for number, one in enumerate(known, 1) if one.status in group]:
                return found[-1]
        raise AssertionError

    def statuses(self, *names):
        return [[one.status for one in self.revisions[name]] for name in names]

    def decide(self, allowed, act, by=None, refusal=ConflictError):
        if allowed:
            with (by or self.access).write() as ctx:
                act(ctx)
        else:
            with pytest.raises(refusal), (by or self.access).write() as ctx:
                act(ctx)
        return allowed

    def move(self, known, **ends):
        for one in known:
            one.status = ends.get(one.status, one.status)

    def approved(self, held):
        return {name: n for name, n in held.items() if self.revisions[name][n - 1].status == "approved"}

    def go_live(self, held):
        self.stack.append(held)
        self.drop_what_is_live()

    def drop_what_is_live(self):
        self.draft = {name: n for name, n in self.draft.items() if self.stack[-1].get(name) != n}

    @initialize(tenant=tenants, helps=st.sampled_from([None, True, False]), steps=st.integers(0, 2))
    def begin_with_one_served_and_its_twin_under_way(self, tenant, helps, steps):
        self.propose(tenant, mandatory=False)
        self.approve(0, release=True)
        self.propose(tenant, mandatory=False)
        if helps is not None:
            self.try_it(1, helps)
        self.colleague_opens_a_card_and_the_pairs(1)
        if steps:
            self.approve(1, release=False)
        if steps > 1:
            self.release_draft(in_stages=True)

    @precondition(lambda self: len(self.revisions) < 4)
    @rule(tenant=tenants, mandatory=st.booleans())
    def propose(self, tenant, mandatory):
        revision = write(self.access, issue=str(next(self.numbers)), tenant=tenant, mandatory=mandatory)
        self.revisions[revision.id] = [Known(tenant, mandatory)]

    @rule(place=which, tenant=tenants, approve=st.booleans())
    def edit(self, place, tenant, approve):
        name, known = self.pick(place)
        content = Experience(**ORDERS, issue=str(next(self.numbers)), tenant=tenant)
        self.decide(True, lambda ctx: lifecycle.edit(ctx, Target(name), content))
        self.move(known, candidate="rejected")
        known.append(Known(tenant))
        if approve:
            self.approve(place, release=True)

    @rule(place=which, helps=st.booleans())
    def try_it(self, place, helps):
        """On cases of no tenant, with an agent that the candidate alone helps or harms."""
        name, known = self.pick(place, "candidate")
        if known[-1].status != "candidate":
            return
        with self.access.read() as ctx:
            revision = get_proposal(ctx, name).current

        def agent(case):
            with Run(Offline(), case.task) as run:
                given = self.given_in_trial(run.guidance().id)
                run.output = "right" if ((name, revision.number) in given) == helps else "wrong"

        cases = f"set {next(self.numbers)}"
        save(self.access, [case.model_copy(update={"data": {"set": cases}}) for case in CASES], cases)
        verdict, served = (
            try_out(self.access, revision, agent=agent, cases=cases).verdict,
            not known[-1].tenant,
        )
        assert verdict == ("unclear" if not served else "passed" if helps else "failed")
        if served:
            known[-1].passed, known[-1].failed = helps, known[-1].failed or not helps

    def given_in_trial(self, call_id):
        with self.access.read() as ctx:
            return {(one.id, one.revision) for one in get_call(ctx, call_id).given}

    @rule(place=which, release=st.booleans())
    def approve(self, place, release):
        name, known = self.pick(place, "candidate")
        one = known[-1]
        # Only the notes differ between revisions of one scope and kind.
        alike = [other for other in known if (other.tenant, other.mandatory) == (one.tenant, one.mandatory)]
        tested = one.passed and not any(other.failed for other in alike)
        if not self.decide_on_approval(name, one.status == "candidate", tested, release):
            return
        one.status, one.untested, self.draft[name] = "approved", not tested, len(known)
        if release:
            self.go_live(self.stack[-1] | {name: len(known)})

    def decide_on_approval(self, name, waits, tested, release):
        def approving(reason):
            return lambda ctx: review.approve(ctx, [Target(name)], reason, release=release)

        if waits and not tested:
            self.decide(False, approving(""), refusal=InvalidError)
        return self.decide(waits and not (release and self.rolling), approving("" if tested else "Yes"))

    @rule(place=which)
    def reject(self, place):
        name, known = self.pick(place, "candidate")
        if self.decide(known[-1].status == "candidate", lambda ctx: lifecycle.reject(ctx, Target(name))):
            known[-1].status = "rejected"

    @precondition(lambda self: self.approved(self.stack[-1]))
    @rule(place=which)
    def retire(self, place):
        name, known = self.pick(place)
        stands = any(one.status in STANDING for one in known)
        if self.decide(stands, lambda ctx: lifecycle.retire(ctx, Target(name), "No")):
            self.move(known, approved="retired", suspended="retired", candidate="rejected")

    @rule(place=which)
    def suspend(self, place):
        name, known = self.pick(place, "approved")
        approved = any(one.status == "approved" for one in known)
        if self.decide(approved, lambda ctx: lifecycle.suspend(ctx, Target(name), "Check")):
            self.move(known, approved="suspended")

    @rule(place=which)
    def reinstate(self, place):
        name, known = self.pick(place, "suspended")
        number, current = self.current(known)
        if self.decide(
            current.status == "suspended", lambda ctx: review.reinstate(ctx, Target(name), "Holds")
        ):
            current.status = "approved"
            serving = [held.get(name) for held in (self.stack[-1], self.rolling or {})]
            if number not in serving and (name, number) not in self.rolled_back:
                self.draft[name] = number

    @rule(place=which)
    def restore(self, place):
        name, known = self.pick(place, "retired", "rejected")
        _, current = self.current(known)
        ended = current.status in ("retired", "rejected")
        if self.decide(ended, lambda ctx: lifecycle.restore(ctx, Target(name))):
            known.append(Known(current.tenant, current.mandatory))

    @precondition(lambda self: self.approved(self.draft))
    @rule(in_stages=st.booleans())
    def release_draft(self, in_stages):
        def release(ctx):
            return (
                steering.start(ctx, "Some", Plan(shares=(0.5,))) if in_stages else draft.release(ctx, "All")
            )

        if not self.decide(not self.rolling, release):
            return
        coming = self.approved(self.draft)
        self.draft = {name: n for name, n in self.draft.items() if name not in coming}
        if in_stages:
            self.rolling = self.stack[-1] | coming
        else:
            self.go_live(self.stack[-1] | coming)

    @precondition(lambda self: self.rolling)
    @rule(ending=st.sampled_from([steering.promote, steering.stop, versions.roll_back]))
    def end_rollout(self, ending):
        self.decide(True, lambda ctx: ending(ctx, store.running(ctx).label, "Enough"))
        held, self.rolling = self.rolling, None
        changes = dict(held.items() - self.stack[-1].items())
        if ending is steering.promote:
            self.go_live(held)
        elif ending is steering.stop:
            newer = self.approved(self.draft)
            self.draft |= {name: n for name, n in self.approved(changes).items() if name not in newer}
        else:
            self.rolled_back |= changes.items()

    @precondition(lambda self: len(self.stack) > 1)
    @rule()
    def roll_back(self):
        self.decide(True, lambda ctx: versions.roll_back(ctx, versions.live(ctx).label, "Back"))
        self.rolled_back |= self.stack.pop().items() - self.stack[-1].items()
        self.rolling = None
        self.drop_what_is_live()

    @rule(place=which)
    def colleague_opens_a_card_and_the_pairs(self, place):
        name, known = self.pick(place)
        number, current = self.current(known)
        self.screen = Target(name, number, current.status)
        find_pairs(self.colleague)
        with self.colleague.read() as ctx:
            pair = next(iter(open_pairs(ctx)), None)
        self.pair_screen = pair and (pair, self.statuses(pair.first.id, pair.second.id))

    @precondition(lambda self: self.screen and self.screen.status in ("candidate", *STANDING))
    @rule()
    def colleague_ends_what_their_card_shows(self):
        seen, self.screen = self.screen, None
        known = self.revisions[seen.id]
        number, current = self.current(known)
        end = lifecycle.reject if seen.status == "candidate" else lifecycle.retire
        fresh = (number, current.status) == (seen.revision, seen.status)
        if self.decide(fresh, lambda ctx: end(ctx, seen, "No"), by=self.colleague):
            self.move(known, candidate="rejected")
            if end is lifecycle.retire:
                self.move(known, approved="retired", suspended="retired")

    @rule(keep=st.sampled_from(["first", "second"]), reload=st.booleans())
    def colleague_settles_the_pair_on_their_screen(self, keep, reload):
        if reload:
            self.colleague_opens_a_card_and_the_pairs(0)
        if not self.pair_screen:
            return
        (pair, then), self.pair_screen = self.pair_screen, None
        fresh = then == self.statuses(pair.first.id, pair.second.id)
        if self.decide(
            fresh, lambda ctx: settle(ctx, pair.key, keep, "One", seen=pair.stamp), by=self.colleague
        ):
            side = pair.second if keep == "first" else pair.first
            loser = self.revisions[side.id]
            # Every revision here gives the same advice, so only another tenant sets an edit apart.
            standing = [one.tenant for one in loser if one.status in STANDING][-1:]
            if side.status in STANDING or standing == [side.content["tenant"]]:
                self.move(loser, approved="retired", suspended="retired")
            self.move(loser, candidate="rejected")

    @invariant()
    def statuses_marks_and_the_draft_follow_the_model(self):
        with self.access.read() as ctx:
            for name, known in self.revisions.items():
                stored = get_proposal(ctx, name).revisions
                assert [(one.status, one.untested) for one in stored] == [
                    (one.status, one.untested) for one in known
                ]
            pending = {swap.member.proposal_id: swap.member.number for swap in draft.read(ctx).changes.swaps}
            assert pending == self.approved(self.draft)

    @invariant()
    def guidance_is_what_was_released_and_still_stands(self):
        with self.access.read() as ctx:
            live = versions.live_label(ctx)
        for tenant in TENANTS[:2]:
            reply = ask(self.access, tenant=tenant, user=str(next(self.numbers)))
            held = self.approved(self.stack[-1] if reply.version == live else self.rolling)
            expected = {
                (name, n) for name, n in held.items() if self.revisions[name][n - 1].tenant in (None, tenant)
            }
            assert {(one.id, one.revision) for one in reply.experiences} == expected


@pytest.mark.sqlite_in_ci
def test_guidance_follows_the_life_cycle(workspace):
    projects = count()
    run_state_machine_as_test(
        lambda: Review(workspace.access(f"project-{next(projects)}", "reviewer-1")),
        settings=settings(max_examples=30, stateful_step_count=15),
    )
