"""Finding what a customer said in proposals: in their example tasks, and in their text."""

from collections.abc import Callable, Collection

from sqlmodel import col, update

from core.base.text import as_text
from core.base.workspace import Context
from core.guidance.matching import folded
from core.guidance.similarity import forget_vectors
from core.proposals.model import Revision
from core.proposals.skills import SERVED_KINDS
from core.proposals.store import fetch, last_change, select_revisions
from core.runs.bodies import load_runs
from core.runs.redaction import Redactor
from core.runs.tree import nodes
from db.bulk import chunks
from db.tables.proposals import ProposalRow, RevisionRow
from db.tables.runs import RunRow

_BODIES_AT_ONCE = 200
# In UTF-8: about four English words, or seven Chinese characters. Anyone might say less.
_SHORTEST_QUOTE_BYTES = 20


def said_in(ctx: Context, rows: list[RunRow]) -> set[str]:
    """The tasks and the user's turns, folded. Call it before the runs are erased."""
    texts = {row.task for row in rows}
    for some in chunks(rows, _BODIES_AT_ONCE):
        for run in load_runs(ctx, [row.key for row in some]).values():
            turns = (node.step for node in nodes(run) if node.step.role == "user")
            texts |= {run.task, *(as_text(step.output or step.input) for step in turns)}
    # A rule that was added after the run came in has changed the example, but not the run.
    redactor = Redactor.of(ctx)
    return {folded(form.removesuffix("…")) for text in texts for form in (text, redactor.text(text))}


def forget_examples(ctx: Context, said: Collection[str], citing: Collection[str]) -> None:
    """Erase the examples that repeat what the customer said, whole or cut short.

    In the proposals that are `citing` the runs, any excerpt counts. Elsewhere a few common words would.
    """

    def is_theirs(revision: Revision, example: str) -> bool:
        words = folded(example.removesuffix("…"))
        if revision.id in citing:
            return any(words in text for text in said)
        return words in said or (example.endswith("…") and any(text.startswith(words) for text in said))

    forget_vectors(ctx, _erase_examples(ctx, is_theirs))


def quoting(ctx: Context, said: Collection[str]) -> set[str]:
    """The ids of the proposals whose text quotes what the customer said.

    A model reads more runs than it cites, and may copy a task into advice or into a patch's test.
    """
    quotes = [text for text in said if len(text.encode()) >= _SHORTEST_QUOTE_BYTES]
    return {
        revision.id
        for revision in fetch(ctx, select_revisions(ctx))
        for written in [folded(" ".join(map(as_text, revision.content.values())))]
        if any(quote in written for quote in quotes)
    }


def _erase_examples(ctx: Context, is_theirs: Callable[[Revision, str], bool]) -> set[str]:
    """Erase the customer's examples from every revision, whatever its status. Returns the texts that went."""
    erased: set[str] = set()
    for revision in fetch(ctx, select_revisions(ctx).where(col(ProposalRow.kind).in_(SERVED_KINDS))):
        examples = revision.content["examples"]
        if theirs := {example for example in examples if is_theirs(revision, example)}:
            content = revision.content | {"examples": [one for one in examples if one not in theirs]}
            ctx.session.exec(
                update(RevisionRow).where(col(RevisionRow.key) == revision.key).values(content=content)
            )
            proposal = update(ProposalRow).where(col(ProposalRow.key) == revision.proposal_key)
            ctx.session.exec(proposal.values(change=last_change(ctx) + 1))
            erased |= theirs
    return erased
