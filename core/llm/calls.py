"""One metered call: its cost is reserved, it is retried where that can help, and its real cost is booked.

The reservation is a token for each byte sent, plus the longest answer allowed. For an endpoint that lets a
model think beyond that limit, it adds the model's mean thinking, and 16,000 tokens before any model's first
answer. A call that times out is booked at that cost, since the provider may bill it. One without a token
count is booked at its likely cost. After `kill -9`, a reservation is held for twice the timeout and 30 s
more, and then counts in full. Guidance's own calls are booked only after a long write, so `kill -9` can lose
their cost.
"""

import atexit
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Generic, TypeVar

from core.base.errors import BusyError, VetloopError
from core.base.postponing import BRIEF_WAIT_S, Work, postponed_writes
from core.base.workspace import Access, Context, Workspace
from core.llm import budget, cache
from core.llm.endpoint import Endpoint, Send
from core.llm.failures import ModelError
from core.llm.learnt import Learnt, recall, remember
from core.llm.models import DEFAULT_TIMEOUT_S, THINKING_TIMEOUT_S, Model, likely_tokens
from core.llm.patience import Retries, announce_wait, pause, write_for_call
from core.llm.prices import Price
from core.llm.replies import Reply, Usage, parse
from db.columns import now
from vetloop_sdk.agent.quirks import THINKING_ROOM

Received = TypeVar("Received", bound=Reply)

_FIRST_LOOK_S, _LAST_LOOK_S = 0.02, 0.5
_IMPATIENT_S = 5
_TIME_TO_SETTLE_S = 30
_LONG_ANSWER_TOKENS = 3000  # At 50 a second, they take all of the default timeout.
# Room to think leaves some of the budget to the small calls that guidance waits for.
_MOST_OF_THE_REST = 0.9


@dataclass(frozen=True)
class Attempt:
    """One request's reservation and limits, with the tokens that are booked if none are reported."""

    reserved: budget.Reservation
    limit: int
    timeout_s: float
    likely_read: int
    likely_written: int
    first_of_day: bool


@dataclass(frozen=True)
class Paid(Generic[Received]):
    """A reply, with the attempt that is still to be settled for it."""

    reply: Received
    attempt: Attempt


@dataclass(frozen=True)
class Line:
    """The way from one stage to one model."""

    access: Access
    endpoint: Endpoint
    stage: str
    model: Model
    patient: bool
    timeout_s: float

    @cached_property
    def price(self) -> Price:
        return Price.of(self.endpoint.base_url, self.model)

    def learnt(self) -> Learnt:
        with self.access.read() as ctx:
            return recall(ctx, self.endpoint.base_url, self.model)

    def write(self, work: Work) -> None:
        write_for_call(self.access, work, patient=self.patient)

    def learn(self, ctx: Context, change: Callable[[Learnt], Learnt]) -> None:
        address = self.endpoint.base_url
        remember(ctx, address, self.model, change(recall(ctx, address, self.model)))

    def call(
        self, text: str, send: Callable[[int], Send], shape: type[Received], *, most: int = 0, least: int = 0
    ) -> Paid[Received]:
        """Send `text` with an output limit of `most`, or down to `least` if the budget allows no more.

        Each attempt has a reservation of its own. The caller settles the last.
        """
        answers, name = self.access.workspace.service(_answers), (self.endpoint.base_url, self.model.name)
        retries, seen = Retries(self.patient), answers[name]
        while True:
            attempt = self._reserve(text, most, min(least or most, most))
            self._unsettled[attempt] = self
            try:
                reply = parse(self.endpoint.request(send(attempt.limit), attempt.timeout_s), shape)
            except ModelError as error:
                # The provider may bill for an answer that never arrived whole.
                billed = error.kind in ("timeout", "bad JSON", "wrong shape")
                usd = self.price.cost(len(text.encode()), attempt.limit) * billed
                self.write(partial(self._book, attempt=attempt, usd=usd))
                wait = retries.wait_after(error, others_got_through=answers[name] > seen)
                if wait is None:
                    raise
                if self.patient and error.kind == "rate limit":
                    announce_wait("rate limit")
            else:
                answers[name] += 1
                return Paid(reply, attempt)
            seen = answers[name]
            pause(wait)

    def settle(self, ctx: Context, attempt: Attempt, reply: Reply) -> None:
        """Book the call's cost, once. What the endpoint does not report is not taken to be free."""
        usage = reply.usage or Usage()
        read, written = usage.read or attempt.likely_read, usage.written
        if written is None:
            written = attempt.limit if reply.cut_off else attempt.likely_written
        self._book(ctx, attempt, self.price.cost(read, written, usage.cached), read + written)

    @property
    def _unsettled(self) -> "_Unsettled":
        return self.access.workspace.service(_Unsettled)

    def _book(self, ctx: Context, attempt: Attempt, usd: float, tokens: int = 0) -> None:
        if self._unsettled.pop(attempt, None):
            budget.settle(ctx, attempt.reserved, usd, tokens)

    def _reserve(self, text: str, most: int, least: int) -> Attempt:
        look_s, started, announced = _FIRST_LOOK_S, time.monotonic(), False
        while True:
            try:
                return self._reserve_now(text, most, least)
            except budget.ReservedError:
                if not announced and time.monotonic() - started > _IMPATIENT_S:
                    if not self.patient:
                        raise
                    announce_wait("reserved")
                    announced = True
            except ModelError:
                self.write(budget.announce_spent)
                raise
            pause(look_s)
            look_s = min(look_s * 2, _LAST_LOOK_S)

    def _reserve_now(self, text: str, most: int, least: int) -> Attempt:
        """A call that guidance waits for goes ahead beside a long write, and is booked after it."""
        if self.patient or not postponed_writes(self.access):
            try:
                with self.access.write(wait_s=None if self.patient else BRIEF_WAIT_S) as ctx:
                    _commit(ctx, attempt := self._attempt(ctx, text, most, least))
            except BusyError:
                if self.patient:
                    raise
            else:
                return attempt
        with self.access.read() as ctx:
            # Each call that is not booked yet has left two writes.
            attempt = self._attempt(ctx, text, most, least, unbooked=(postponed_writes(self.access) + 1) // 2)
        self.write(partial(_commit, attempt=attempt))
        return attempt

    def _attempt(self, ctx: Context, text: str, most: int, least: int, unbooked: int = 0) -> Attempt:
        spent, learnt = budget.spent_today(ctx), recall(ctx, self.endpoint.base_url, self.model)
        # Some endpoints let a model think beyond the output limit, and only its answers can show that.
        seen = learnt.thinking_of(self.model).get(self.stage)
        beyond = round(seen.tokens) if seen and seen.tokens > most else 0
        in_case = THINKING_ROOM if most and self.patient and not seen else 0
        # No token is shorter than a byte.
        read = len(text.encode())
        lowest, highest, wanted = (
            self.price.cost(read, written + beyond) for written in (least, most, most + in_case)
        )
        usd = max(lowest, min(wanted, _MOST_OF_THE_REST * spent.usd_left))
        share = (usd - lowest) / (highest - lowest) if usd < highest else 1
        lengthy = most > _LONG_ANSWER_TOKENS or learnt.thinks(self.model)
        slow = self.patient and self.timeout_s == DEFAULT_TIMEOUT_S and lengthy
        timeout_s = THINKING_TIMEOUT_S if slow else self.timeout_s
        spent = replace(spent, calls=spent.calls + unbooked, usd=spent.usd + unbooked * lowest)
        # The timeout applies to the reply's start and again to its body.
        reserved = budget.allow(spent, self.stage, self.model.name, usd, 2 * timeout_s + _TIME_TO_SETTLE_S)
        limit = least + int((most - least) * share)
        return Attempt(reserved, limit, timeout_s, likely_tokens(text), least + beyond, not spent.calls)


def _commit(ctx: Context, attempt: Attempt) -> None:
    if attempt.first_of_day:  # Once a day, since it reads the whole cache.
        cache.drop_unused(ctx, now() - cache.KEPT_UNUSED)
    budget.commit(ctx, attempt.reserved)


class _Unsettled(dict[Attempt, Line]):
    """This process's calls under way. When it ends they are booked at their likely cost."""

    def __init__(self, _workspace: Workspace) -> None:
        atexit.register(self.close)  # A command never closes its workspace.

    def close(self) -> None:
        atexit.unregister(self.close)
        for attempt, line in list(self.items()):
            with suppress(VetloopError), line.access.write() as ctx:
                line.settle(ctx, attempt, Reply())


def _answers(_workspace: Workspace) -> Counter[tuple[str, str]]:
    """How many answers this process has had from each model, by address and name."""
    return Counter()
