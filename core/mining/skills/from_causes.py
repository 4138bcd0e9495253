"""Skills from approved experiences that answer one cause."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from typing import Any

from sqlmodel import col

from core.audits.verified import outcomes
from core.base.text import digest, opening
from core.base.workspace import Context
from core.guidance.given import given_to
from core.guidance.matching import SCOPE, folded
from core.mining.library.language import opposed, swaps_a_value
from core.mining.sequences import tool_sequence
from core.mining.skills.drafts import Draft, in_words
from core.proposals import lineage
from core.proposals.experiences import MOST_EXAMPLES, Experience
from core.proposals.lifecycle import MOST_EVIDENCE
from core.proposals.model import Evidence, Proposal, Revision
from core.proposals.store import evidence_of, fetch, select_revisions
from core.runs.bodies import load_runs
from core.runs.model import Run
from db.tables.proposals import ProposalRow, RevisionRow

_MOST_JOINED = 6
_RUNS_LOOKED_AT = 300
_MOST_RUNS = 10
_NAME_LENGTH = 60
# First what to believe, then what to do, then what to hand over.
_LAYERS = ("assumption", "process", "result")
_SHARED_SCOPE = (*SCOPE, "features")


def from_causes(ctx: Context, known: list[Proposal]) -> Iterator[Draft]:
    """Drafts of skills that join approved experiences with one cause.

    Experiences that some skill has joined already, even a rejected one, are not offered again.
    """
    joined = [{one.id for one in lineage.sources(ctx, proposal.current, direct=True)} for proposal in known]
    query = select_revisions(ctx).where(
        col(ProposalRow.kind) == Experience.kind, col(RevisionRow.status) == "approved"
    )
    approved = {one.id: one for one in fetch(ctx, query.order_by(col(RevisionRow.key)))}
    evidence = evidence_of(ctx, (one.key for one in approved.values()))
    verified = cache(lambda: _verified_runs(ctx))
    for group in _by_cause(list(approved.values()), evidence):
        ids = [one.id for one in group]
        if any(sources >= set(ids) for sources in joined):
            continue
        joined.append(set(ids))
        tenant = group[0].content["tenant"]
        runs = [run for run, given in verified() if given & set(ids) and run.tenant == tenant][:_MOST_RUNS]
        links = [Evidence(run_id=run.id) for run in runs] + [e for one in group for e in evidence[one.key]]
        yield Draft(_fields(group, runs), list(dict.fromkeys(links))[:MOST_EVIDENCE], ids)


def _by_cause(revisions: list[Revision], evidence: dict[int, list[Evidence]]) -> list[list[Revision]]:
    """Groups of experiences in one scope that name the same issue or cite the same step.

    The largest come first.
    """
    groups: defaultdict[tuple[str, object], list[Revision]] = defaultdict(list)
    for one in revisions:
        scope = digest([one.content[name] for name in _SHARED_SCOPE])
        for sign in filter(None, [folded(one.content["issue"]), *(e for e in evidence[one.key] if e.step)]):
            groups[scope, sign].append(one)
    found = [group[:_MOST_JOINED] for group in groups.values() if len(group) > 1]
    return sorted(filter(_can_all_be_followed, found), key=len, reverse=True)


def _can_all_be_followed(group: list[Revision]) -> bool:
    """Whether no two of these experiences conflict.

    Rules for two different answers may well have the same cause: the one that the agent gave instead.
    """
    pairs = combinations((one.content["advice"] for one in group), 2)
    return not any(swaps_a_value(*pair) or opposed(*pair) for pair in pairs)


def _verified_runs(ctx: Context) -> list[tuple[Run, set[str]]]:
    """The latest runs that passed, each with the ids of what it was given."""
    keys = [one.row.key for one in outcomes(ctx) if one.passed][:_RUNS_LOOKED_AT]
    loaded = load_runs(ctx, keys)
    runs = [loaded[key] for key in keys]
    return [(run, {one.id for one in given}) for run, given in zip(runs, given_to(ctx, runs), strict=True)]


def _fields(group: list[Revision], runs: list[Run]) -> dict[str, Any]:
    """The fields of a skill that joins these experiences.

    All that the agent will read here has been approved before, as the experiences' own words.
    """
    parts = sorted(
        (Experience.model_validate(one.content) for one in group), key=lambda e: _LAYERS.index(e.layer)
    )
    first = parts[0]
    keywords = [word for part in parts for word in part.keywords] if all(p.keywords for p in parts) else []
    return first.model_dump(include=set(_SHARED_SCOPE)) | {
        "name": in_words(first.task_type).capitalize() or opening(first.trigger_condition, _NAME_LENGTH),
        "trigger_condition": "\n".join(dict.fromkeys(part.trigger_condition for part in parts)),
        "keywords": list(dict.fromkeys(keywords)),
        "examples": list(dict.fromkeys(task for part in parts for task in part.examples))[:MOST_EXAMPLES],
        "limits": "\n".join(dict.fromkeys(part.limits for part in parts if part.limits)),
        "expires": min(filter(None, (part.expires for part in parts)), default=None),
        "mandatory": all(part.mandatory for part in parts),
        "steps": [{"instruction": part.advice} for part in parts],
        "checks": _checks(parts, runs),
    }


def _checks(parts: list[Experience], runs: list[Run]) -> list[dict[str, str]]:
    """A check that it is called, for each tool that the advice names and that every verified run called."""
    named = set(re.findall(r"\w+", " ".join(part.advice for part in parts), re.ASCII))
    always = named.intersection(*map(tool_sequence, runs)) if runs else set()
    return [{"kind": "calls", "tool": tool} for tool in sorted(always)]
