"""Versioned sets of cases, and how far each can still be relied on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from sqlmodel import col, func, select

from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError, TooLargeError
from core.base.text import counted, digest, opening
from core.base.workspace import Context, checked_name
from core.runs.redaction import Redactor
from core.trials.cases import GUARDING, PARTS, Case
from core.trials.repeats import Repeats, one_part_each, repeats_in
from db.bulk import chunks, insert_rows
from db.columns import now
from db.tables.trials import CaseRow, CaseSetRow

MOST_CASES = 10_000
ENOUGH_CASES = 50
# Each verdict that guides the next change fits the agent a little more to these very cases.
WORN_AFTER, SEALED_WORN_AFTER = 20, 3
_REVIEW_EVERY = timedelta(days=30)
_LONGEST_NAME = 100


@dataclass(frozen=True)
class CaseSet:
    key: int
    name: str
    version: int
    sealed: bool
    size: int
    parts: dict[str, int]
    with_expected: int
    uses: int
    created_at: datetime
    reviewed_at: datetime
    warnings: list[str]
    tasks: int | None = None  # How many independent tasks its cases are, if that is known.

    @classmethod
    def of(cls, row: CaseSetRow) -> Self:
        return cls(
            row.key,
            row.name,
            row.version,
            row.sealed,
            sum(row.parts.values()),
            row.parts,
            row.with_expected,
            row.uses,
            row.created_at,
            row.reviewed_at,
            _warnings(row),
            row.repeats.get("tasks"),
        )

    @property
    def label(self) -> str:
        return f"{self.name} v{self.version}"

    def __str__(self) -> str:
        return (
            f"{self.label} has {counted(self.size, 'case')}, {self.with_expected:,} with an expected result."
        )

    @property
    def worn(self) -> bool:
        return _worn(self.uses, self.sealed)

    @property
    def small(self) -> bool:
        return (self.tasks or self.size) < ENOUGH_CASES

    @property
    def unreviewed(self) -> bool:
        return now() - self.reviewed_at > _REVIEW_EVERY


def save(
    ctx: Context, name: str, cases: Sequence[Case], *, sealed: bool = False, add: bool = False
) -> CaseSet:
    """Save the cases as the set's next version, unless nothing changes. A set that is sealed stays so.

    With `add` it keeps the cases that these do not replace.
    """
    if "/" in (name := checked_name(name, "case set", _LONGEST_NAME)):
        raise InvalidError("A case set's name takes no slash.")
    check_count(len(cases))
    last = _find(ctx, name)
    before = list(load_cases(ctx, last.key).values()) if last else []
    redactor = Redactor.of(ctx)
    given = _distinct(case.redacted(redactor) for case in cases)
    if add:
        ids, questions = {case.id for case in given}, {case.question for case in given}
        given = [case for case in before if case.id not in ids and case.question not in questions] + given
    check_count(len(given))
    # A file says its parts itself. Runs do not, and one conversation may have turns that passed and failed.
    made = {place: case for place, case in enumerate(given) if case.run_id}
    for place, part in one_part_each(made, {place: case.part for place, case in made.items()}).items():
        given[place] = given[place].model_copy(update={"part": part})
    contents = [case.model_dump(mode="json", exclude_defaults=True) for case in given]
    sealed = sealed or bool(last and last.sealed)
    if last and (last.digest, last.sealed) == (digest(contents), sealed):
        return CaseSet.of(last)
    kept = len({case.question for case in before} & {case.question for case in given})
    parts = Counter(case.part for case in given)
    row = CaseSetRow(
        project_key=ctx.project_key,
        name=name,
        version=last.version + 1 if last else 1,
        sealed=sealed,
        digest=digest(contents),
        parts={part: parts[part] for part in PARTS if parts[part]},
        with_expected=sum(case.has_expectation for case in given),
        repeats=repeats_in(given, sealed=sealed).model_dump(exclude_defaults=True),
        uses=last.uses if last and 2 * kept > len(given) else _uses_of_copies(ctx, digest(contents)),
        created_by=ctx.actor,
        # Adding cases checks none of the earlier ones.
        reviewed_at=last.reviewed_at if last and add else now(),
    )
    ctx.session.add(row)
    ctx.session.flush()
    rows = [
        {"set_key": row.key, "content": content, "run_id": case.run_id, "user": case.user, "erased": False}
        for case, content in zip(given, contents, strict=True)
    ]
    insert_rows(ctx.session, CaseRow, rows)
    saved = CaseSet.of(row)
    summary = f"Saved {saved.label}, with {counted(saved.size, 'case')}" + ", sealed" * sealed
    history.record(ctx, "case set", name, "saved", summary)
    return saved


def check_count(cases: int) -> None:
    if not cases:
        raise InvalidError("A set needs at least one case.")
    if cases > MOST_CASES:
        raise TooLargeError(f"A set holds at most {MOST_CASES:,} cases.")


def get_set(ctx: Context, name: str, version: int | None = None) -> CaseSet:
    """The case set of this name: its latest version, unless one is named."""
    if row := _find(ctx, name, version):
        return CaseSet.of(row)
    known = ", ".join(one.label for one in list_sets(ctx))
    advice = f"The sets are: {known}." if known else "Import one with `vetloop cases import`."
    which = "" if version is None else f" with a version {version}"
    raise NotFoundError(f'There is no case set "{opening(name, _LONGEST_NAME)}"{which}. {advice}')


def list_sets(ctx: Context) -> list[CaseSet]:
    """The latest version of each case set, newest first."""
    latest = select(func.max(CaseSetRow.key)).where(CaseSetRow.project_key == ctx.project_key)
    query = select(CaseSetRow).where(col(CaseSetRow.key).in_(latest.group_by(col(CaseSetRow.name))))
    return [CaseSet.of(row) for row in ctx.session.exec(query.order_by(col(CaseSetRow.key).desc()))]


def read_cases(ctx: Context, case_set: CaseSet, limit: int | None = None) -> list[Case]:
    """A set's cases for people, who may not look into a sealed set."""
    if case_set.sealed:
        raise ConflictError(
            f"{case_set.name} is sealed, so its cases go only to the runner of a trial.", code="concealed"
        )
    return list(load_cases(ctx, case_set.key, limit).values())


def load_cases(ctx: Context, set_key: int, limit: int | None = None) -> dict[int, Case]:
    query = select(CaseRow.key, CaseRow.content).where(CaseRow.set_key == set_key, ~col(CaseRow.erased))
    rows = ctx.session.exec(query.order_by(col(CaseRow.key)).limit(limit))
    return {key: Case.model_validate(content) for key, content in rows}


def cases_by_key(ctx: Context, keys: Iterable[int]) -> dict[int, Case]:
    """The cases with these keys. An erased case is absent."""
    query = select(CaseRow.key, CaseRow.content).where(~col(CaseRow.erased))
    return {
        key: Case.model_validate(content)
        for some in chunks(set(keys))
        for key, content in ctx.session.exec(query.where(col(CaseRow.key).in_(some)))
    }


def mark_reviewed(ctx: Context, name: str) -> CaseSet:
    """Record a person's word that the set's expected results still hold."""
    row = ctx.session.get_one(CaseSetRow, get_set(ctx, name).key)
    row.reviewed_at = now()
    history.record(ctx, "case set", row.name, "reviewed", f"Reviewed {row.name} v{row.version}")
    return CaseSet.of(row)


def count_use(ctx: Context, case_set: CaseSet) -> CaseSet:
    """Count one more use of a case set.

    Later versions wear with it, since they are likely to hold the same cases.
    """
    query = select(CaseSetRow).where(
        CaseSetRow.project_key == ctx.project_key,
        CaseSetRow.name == case_set.name,
        CaseSetRow.version >= case_set.version,
    )
    for row in ctx.session.exec(query):
        row.uses += 1
    return CaseSet.of(ctx.session.get_one(CaseSetRow, case_set.key))


def _find(ctx: Context, name: str, version: int | None = None) -> CaseSetRow | None:
    query = select(CaseSetRow).where(CaseSetRow.project_key == ctx.project_key)
    rows = ctx.session.exec(query.where(CaseSetRow.name == name.strip()).order_by(col(CaseSetRow.key).desc()))
    return next((row for row in rows if version in (None, row.version)), None)


def _uses_of_copies(ctx: Context, content: str) -> int:
    """How often the same cases were used under any name, since a new name does not make them fresh."""
    query = select(func.max(CaseSetRow.uses)).where(CaseSetRow.project_key == ctx.project_key)
    return ctx.session.exec(query.where(CaseSetRow.digest == content)).one() or 0


def _distinct(cases: Iterable[Case]) -> list[Case]:
    """The cases without repeats, each with an id.

    A question that is put twice would count as two pieces of evidence.
    """
    by_question: dict[str, Case] = {}
    for case in cases:
        named = case.model_copy(update={"id": case.id or case.question[:10]})
        if _right(by_question.setdefault(case.question, named)) != _right(case):
            raise InvalidError(f"“{opening(case.task, 80)}” is there twice, with different expected results.")
    if doubled := [name for name, n in Counter(case.id for case in by_question.values()).items() if n > 1]:
        raise InvalidError(f"Two different cases have the id {doubled[0]}.")
    return list(by_question.values())


def _right(case: Case) -> tuple[object, ...]:
    return case.answers, case.expected_calls, case.forbidden_calls


def _worn(uses: int, sealed: bool) -> bool:
    return uses > (SEALED_WORN_AFTER if sealed else WORN_AFTER)


def _warnings(row: CaseSetRow) -> list[str]:
    size, age = sum(row.parts.values()), now() - row.reviewed_at
    warnings = []
    if _worn(row.uses, row.sealed):
        warnings.append(
            f"The set is overused: after {row.uses} trials, "
            "a gain may be overfitted to these cases. Add new ones."
        )
    repeats = Repeats.model_validate(row.repeats)
    if (tasks := repeats.tasks or size) < ENOUGH_CASES:
        held = counted(size, "case") if tasks == size else f"{counted(tasks, 'task')}, in {size:,} cases"
        warnings.append(
            f"The set has only {held}. Under {ENOUGH_CASES}, only a large change can be detected."
        )
    if repeats.warning:
        warnings.append(repeats.warning)
    if not any(part in row.parts for part in GUARDING):
        warnings.append(
            "The set has no look-alikes or earlier successes, so a trial may not show what a change breaks."
        )
    if age > _REVIEW_EVERY:
        warnings.append(f"Nobody has reviewed the set for {age.days} days. Its answers may be out of date.")
    return warnings
