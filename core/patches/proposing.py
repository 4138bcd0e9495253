"""From a model's offers, through the checks and the sandbox, to candidates for review."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from core.base.errors import InvalidError
from core.base.figures import moment
from core.base.text import opening
from core.base.workspace import Access, Context
from core.llm.gateway import ask
from core.patches import ledger
from core.patches.briefing import Briefing
from core.patches.checks import Checked, Checks
from core.patches.offers import MOST_PATCHES, Offer, Offers, Reason, RefusedError
from core.patches.repository import Repository
from core.patches.sandbox import Outcome, Sandbox
from core.patches.settings import FILE, ImproveSettings
from core.patches.sources import Sources
from core.proposals import lifecycle
from core.proposals.model import Evidence
from core.proposals.patches import Patch
from core.runs.redaction import Redactor
from db.tables.patches import PatchAttemptRow

_MOST_TOKENS = 8000


@dataclass(frozen=True)
class Proposed:
    id: str
    summary: str


@dataclass(frozen=True)
class Refused:
    summary: str
    reason: Reason
    why: str
    test_output: str = ""


@dataclass(frozen=True)
class Round:
    """The result of one request for patches.

    `errors` counts the failed runs that the model was shown. With none, it was not asked.
    """

    version: str | None
    errors: int
    proposed: list[Proposed]
    refused: list[Refused]


@dataclass(frozen=True)
class _Tested:
    checked: Checked
    outcome: Outcome
    fails_without: bool


def propose_patches(
    access: Access, repository: Repository, settings: ImproveSettings, version: str | None = None
) -> Round:
    sandbox, sources = Sandbox(repository.folder, settings), Sources.of(repository, settings)
    with access.read() as ctx:
        briefing, redactor = Briefing.of(ctx, version), Redactor.of(ctx)
    if not briefing.errors:
        return Round(briefing.version, 0, [], [])
    _require_passing_tests(repository, sandbox)
    answer = ask(
        access,
        "patches",
        "strong",
        briefing.messages(sources, settings),
        Offers,
        redact=redactor.text,
        run_ids=list(briefing.errors),
        max_tokens=_MOST_TOKENS,
    )
    fit, refused = _check_offers(
        access, Checks(repository, sources, settings, redactor), answer.value.patches
    )
    with ThreadPoolExecutor(MOST_PATCHES) as pool:
        tested = list(pool.map(lambda checked: _test(repository, sandbox, checked), fit))
    proposed = []
    with access.write() as ctx:
        for one in tested:
            offer = one.checked.offer
            try:
                _require_passed(one.outcome, settings)
                # Another run of the command may have got there while the tests ran.
                _require_new(ctx, one.checked)
            except RefusedError as error:
                refused.append(_refuse(ctx, offer, error, one))
                continue
            patch = _as_patch(one, briefing, answer.model, repository, settings)
            evidence = [Evidence(run_id=run_id) for run_id in offer.run_ids if run_id in briefing.errors]
            revision = lifecycle.propose(ctx, patch, evidence)
            _note(ctx, offer, fingerprint=one.checked.fingerprint, proposal_id=revision.id)
            proposed.append(Proposed(revision.id, revision.title))
    return Round(briefing.version, len(briefing.errors), proposed, refused)


def _require_passing_tests(repository: Repository, sandbox: Sandbox) -> None:
    """Refuse to go on unless the tests pass without any patch.

    Otherwise every patch would be paid for, fail, and count as tried.
    """
    with repository.worktree(repository.tree_with({})) as folder:
        outcome = sandbox.test(folder)
    if not outcome.passed:
        raise InvalidError(
            f"The tests {'run out of time' if outcome.timed_out else 'fail'} in the sandbox without any "
            "patch, so none was asked for. They see only committed files, and no network. "
            f"Check `test`, `python`, `expose` and `timeout_s` in {FILE}.\n\n{outcome.output}"
        )


def _check_offers(access: Access, checks: Checks, offers: list[Offer]) -> tuple[list[Checked], list[Refused]]:
    fit: dict[str, Checked] = {}
    refused = []
    for place, offer in enumerate(offers):
        try:
            if place >= MOST_PATCHES:
                raise RefusedError("too many", f"Only the first {MOST_PATCHES} patches are considered.")
            checked = checks.check(offer)
            if checked.fingerprint in fit:
                raise RefusedError("tried before", "Another patch of this answer makes the same change.")
            with access.read() as ctx:
                _require_new(ctx, checked)
            fit[checked.fingerprint] = checked
        except RefusedError as error:
            with access.write() as ctx:
                refused.append(_refuse(ctx, offer, error))
    return list(fit.values()), refused


def _require_new(ctx: Context, checked: Checked) -> None:
    if earlier := ledger.earlier_attempt(ctx, checked.fingerprint):
        end = f"as {earlier.proposal_id}" if earlier.proposal_id else "and failed the tests"
        raise RefusedError("tried before", f"The same change was tried at {moment(earlier.at)} UTC, {end}.")


def _require_passed(outcome: Outcome, settings: ImproveSettings) -> None:
    if not outcome.passed:
        how = f"ran past {settings.timeout_s:g} seconds" if outcome.timed_out else "failed"
        raise RefusedError("tests failed", f"The tests {how} with it.")


def _test(repository: Repository, sandbox: Sandbox, checked: Checked) -> _Tested:
    with repository.worktree(checked.tree) as folder:
        outcome = sandbox.test(folder)
    if not outcome.passed:
        return _Tested(checked, outcome, fails_without=False)
    with repository.worktree(
        repository.tree_with({checked.offer.test_path: checked.offer.test_code})
    ) as folder:
        return _Tested(checked, outcome, fails_without=not sandbox.test(folder).passed)


def _as_patch(
    tested: _Tested, briefing: Briefing, model: str, repository: Repository, settings: ImproveSettings
) -> Patch:
    offer = tested.checked.offer
    return Patch(
        summary=offer.summary,
        rationale=offer.rationale,
        confidence=offer.confidence,
        model=model,
        baseline=briefing.version,
        analysis=briefing.analysis,
        repository=repository.folder.name,
        base=repository.head,
        diff=tested.checked.diff,
        tree=tested.checked.tree,
        test_path=offer.test_path,
        test_command=settings.test,
        test_output=tested.outcome.output,
        test_fails_without=tested.fails_without,
    )


def _refuse(ctx: Context, offer: Offer, error: RefusedError, tested: _Tested | None = None) -> Refused:
    why = Redactor.of(ctx).text(error.why)
    _note(
        ctx, offer, refusal=error.reason, why=why, fingerprint=tested.checked.fingerprint if tested else None
    )
    return Refused(opening(offer.summary, 72), error.reason, why, tested.outcome.output if tested else "")


def _note(ctx: Context, offer: Offer, **fields: Any) -> None:
    files = Redactor.of(ctx).text(", ".join(sorted({edit.path for edit in offer.edits})))
    ctx.session.add(
        PatchAttemptRow(project_key=ctx.project_key, files=opening(files, 200) or "no file", **fields)
    )
