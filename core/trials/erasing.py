"""Erasing a customer's cases. Verdicts that were reached with them stand."""

from sqlmodel import col, select

from core.base.workspace import Context
from core.intake.attempts import traces_of
from core.runs.bodies import find_rows
from core.runs.erasing import tenants_by_conversation
from db.bulk import chunks
from db.tables.runs import RunRow
from db.tables.trials import AttemptRow, CaseRow, CaseSetRow


def forget_cases(ctx: Context, user: str, runs: list[RunRow]) -> list[RunRow]:
    """Erase the cases that name the user or were made from these runs or their conversations.

    Returns the other runs that repeat them.
    """
    in_project = select(CaseRow).join(CaseSetRow).where(CaseSetRow.project_key == ctx.project_key)
    cases = {row.key: row for row in ctx.session.exec(in_project.where(CaseRow.user == user))}
    for ids in chunks(run.id for run in runs):
        cases |= {row.key: row for row in ctx.session.exec(in_project.where(col(CaseRow.run_id).in_(ids)))}
    # The history of a later turn quotes the earlier ones.
    conversation = col(CaseRow.content)["conversation_id"].as_string()
    tenants = tenants_by_conversation(runs)
    for ids in chunks(tenants):
        for row in ctx.session.exec(in_project.where(conversation.in_(ids))):
            if (row.content.get("tenant") or "") in tenants[row.content["conversation_id"]]:
                cases[row.key] = row
    for case in cases.values():
        case.content, case.user, case.erased = {}, None, True
    attempts = [
        attempt
        for keys in chunks(cases)
        for attempt in ctx.session.exec(select(AttemptRow).where(col(AttemptRow.case_key).in_(keys)))
    ]
    for attempt in attempts:
        if attempt.value is None:
            attempt.state, attempt.why_inconclusive = "inconclusive", "Its customer was forgotten."
    known = {run.id for run in runs}
    repeats = [*find_rows(ctx, (one.run_id for one in attempts)).values(), *traces_of(ctx, attempts)]
    return [row for row in repeats if row.id not in known]
