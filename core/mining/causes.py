"""Sorting post-mortems into causes by what went wrong, whatever the task. Tenants stay apart."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from core.base.text import digest
from core.base.workspace import Access, Context
from core.guidance.similarity import Similarity
from core.llm.failures import ModelError
from core.llm.models import likely_tokens
from core.mining import curating
from core.mining.groups import CAUSE, Group, all_groups, get_group, memberships, recount, surviving, take_out
from core.mining.looks import clear_looks
from core.mining.questions import DATA, Sentences, Title, ask
from core.mining.settings import Mining
from core.runs.erasing import ERASED
from core.runs.post_mortems import PostMortem, post_mortems_of
from core.runs.redaction import Redactor
from db.tables.mining import GroupRunRow
from db.tables.runs import RunRow

_AT_ONCE = 100
# Past this many known causes, only each failure's nearest neighbours among them are shown.
_ALL_SHOWN, _NEIGHBOURS = 20, 3
_NAMED_FROM = 20

_NAME = """title: What goes wrong, in plain words, in at most ten.
description: One or two sentences that say which failures belong here. Use no names or values of one run."""

_SORT = f"""Below are post-mortems of an AI agent's failed runs, and the causes that are already known. Sort \
every failure into exactly one cause.

A cause is one mistake that one fix would prevent. Go by what went wrong, never by what the task was about. \
Put failures together when the same instruction or repair would have prevented them all, even if their \
tasks, wording or fault differ. Keep them apart when they need different fixes: a cause such as "wrong \
answer" or "was careless" is too broad to act on. A failure like no other gets a cause of its own. \
One that shows several mistakes goes with the most specific of them.

reasoning: Think first, briefly.
causes: One entry for each cause that gets a failure, or that merges known ones.
known: The number of the known cause that this is, or none if it is new. Name several only if they are the \
same cause and should be merged.
{_NAME}
failures: The numbers of its failures.

{DATA} Write in the language of the post-mortems."""

_RENAME = (
    f"These failed runs of an AI agent share one cause. Name it.\n{_NAME}\n{DATA} Write in its language."
)


class Named(BaseModel):
    title: Title
    description: Sentences


class Sorted(Named):
    known: list[int]
    failures: list[int]


class Sorting(BaseModel):
    reasoning: str
    causes: list[Sorted]


@dataclass(frozen=True)
class _Read:
    row: RunRow
    post_mortem: PostMortem

    @property
    def basis(self) -> str:
        return digest([self.post_mortem.mistake, self.post_mortem.cause])

    def __str__(self) -> str:
        said = self.post_mortem
        particulars = f" In this run: {said.cause}" * (said.cause != said.mistake)
        return f"(fault: {said.fault}) {said.mistake}{particulars}"


def described(group: Group) -> str:
    return f"{group.title}: {group.cause}"


def find_causes(access: Access, failed: Sequence[RunRow], go_on: Callable[[], bool]) -> list[ModelError]:
    """Place each post-mortem that has no cause yet, or that a person has corrected since it was placed."""
    with access.read() as ctx:
        found, tokens = post_mortems_of(ctx, (row.key for row in failed)), Mining.load(ctx).record_tokens
        placed = {one.run_key: one for one in memberships(ctx, GroupRunRow.placed_by != "")}
        nameless = [one for one in all_groups(ctx) if one.signature == CAUSE and one.title == ERASED]
    # A mixed first batch gives names that the later ones can use.
    in_order = sorted(failed, key=lambda row: digest(row.id))
    waiting, members = defaultdict(list), defaultdict(list)
    for one in (_Read(row, found[row.key]) for row in in_order if row.key in found):
        place = placed.get(one.row.key)
        if place and (place.placed_by == "person" or place.basis == one.basis):
            members[place.group_key].append(one)
        else:
            waiting[one.row.tenant].append(one)
    try:
        for group in nameless:
            if members[group.key] and go_on():
                _name_again(access, group.key, members[group.key][:_NAMED_FROM])
        for tenant, own in waiting.items():
            for batch in _batches(own, tokens):
                if go_on():
                    _sort(access, tenant, batch)
    except ModelError as error:
        return [error]
    return []


def _batches(read: list[_Read], tokens: int) -> Iterator[list[_Read]]:
    batch, size = list[_Read](), 0
    for one in read:
        size += (own := likely_tokens(str(one)))
        if batch and (len(batch) == _AT_ONCE or size > tokens):
            yield batch
            batch, size = [], own
        batch.append(one)
    yield batch


def _sort(access: Access, tenant: str | None, batch: list[_Read]) -> None:
    known = _known(access, tenant, batch)
    listed = "\n".join(f"Known cause {number}. {described(one)}" for number, one in enumerate(known, 1))
    failures = "\n".join(f"Failure {number}. {one}" for number, one in enumerate(batch, 1))
    data = f"# KNOWN CAUSES\n{listed or 'None yet.'}\n\n# FAILURES\n{failures}"
    most = 1000 + 70 * len(batch)
    answer = ask(access, _SORT, data, Sorting, [one.row.id for one in batch], most).value
    with access.write() as ctx:
        # Meanwhile a customer may have been forgotten, or a person or another pass may have placed some.
        if len(post_mortems_of(ctx, (one.row.key for one in batch))) < len(batch):
            return
        clear_looks(ctx)
        placed = {one.run_key: one for one in memberships(ctx)}
        left = {
            number: one
            for number, one in enumerate(batch, 1)
            if not (at := placed.get(one.row.key)) or (at.placed_by == "model" and at.basis != one.basis)
        }
        for cause in answer.causes:
            same = [known[number - 1].key for number in cause.known if 0 < number <= len(known)]
            own = [left.pop(number) for number in dict.fromkeys(cause.failures) if number in left]
            if same or own:
                _place(ctx, _joined(ctx, same) if same else _new(ctx, tenant, cause), own)
        recount(ctx)


def _known(access: Access, tenant: str | None, batch: list[_Read]) -> list[Group]:
    """The causes that these may join. A group by looks is one once a person has had a say in it."""
    with access.read() as ctx:
        similarity = Similarity.of(ctx)
        known = [
            one
            for one in all_groups(ctx)
            if (one.tenant, one.merged_into) == (tenant, None) and one.title != ERASED
            if one.signature == CAUSE or _has_a_persons_word(one)
        ]
    if len(known) <= _ALL_SHOWN:
        return known
    texts = {digest(text): text for text in map(described, known)}
    near = {key for one in batch for key in similarity.nearest(one.post_mortem.mistake, texts, _NEIGHBOURS)}
    return [one for one in known if digest(described(one)) in near]


def _has_a_persons_word(group: Group) -> bool:
    return bool(group.named_by or group.cause_by or group.state != "open")


def _joined(ctx: Context, keys: list[int]) -> Group:
    """The one of these that is kept. A model merges away no cause that a person has had a say in."""
    groups = {group.key: group for group in (surviving(ctx, get_group(ctx, key)) for key in keys)}
    kept, *others = sorted(groups.values(), key=lambda one: (not _has_a_persons_word(one), one.key))
    for other in others:
        if not _has_a_persons_word(other):
            curating.absorb(ctx, kept, other)
    return kept


def _new(ctx: Context, tenant: str | None, named: Named) -> Group:
    group = Group(project_key=ctx.project_key, tenant=tenant, signature=CAUSE, fault="agent")
    _give_name(ctx, group, named)
    ctx.session.add(group)
    ctx.session.flush()
    return group


def _give_name(ctx: Context, group: Group, named: Named) -> None:
    group.title, group.cause = map(Redactor.of(ctx).text, (named.title or "No title", named.description))


def _place(ctx: Context, group: Group, read: list[_Read]) -> None:
    group.signature, group.task_type, group.answer = CAUSE, None, ""
    take_out(ctx, (one.row.key for one in read))
    ctx.session.add_all(
        GroupRunRow(
            group_key=group.key,
            run_key=one.row.key,
            started_at=one.row.started_at,
            placed_by="model",
            basis=one.basis,
        )
        for one in read
    )
    ctx.session.flush()


def _name_again(access: Access, key: int, read: list[_Read]) -> None:
    data = "\n".join(f"- {one}" for one in read)
    named = ask(access, _RENAME, data, Named, [one.row.id for one in read], 400).value
    with access.write() as ctx:
        whole = len(post_mortems_of(ctx, (one.row.key for one in read))) == len(read)
        if whole and (group := get_group(ctx, key)).title == ERASED and not group.cause_by:
            _give_name(ctx, group, named)
