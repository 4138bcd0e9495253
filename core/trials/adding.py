"""Adding one reviewed case to a set, without replacing a colleague's unseen."""

from core.base.errors import ConflictError
from core.base.workspace import Context
from core.trials import casesets
from core.trials.cases import Case
from core.trials.casesets import CaseSet


def add_case(ctx: Context, name: str, case: Case, *, replace: bool = False) -> CaseSet:
    """Add the case to the set of this name, which is started if need be. Adding it twice changes nothing.

    If the set has another case for the same question, that takes `replace`.
    """
    before = next((one for one in casesets.list_sets(ctx) if one.name == name.strip()), None)
    saved = casesets.save(ctx, name, [case], add=True)
    if before and saved.version > before.version and saved.size <= before.size and not replace:
        raise ConflictError(
            f"{before.label} already has a case for this question. Choose another set, or confirm that"
            " yours should replace it.",
            code="confirmation_required",
        )
    return saved
