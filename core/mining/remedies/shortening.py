"""One shorter text in place of several rules, when what is always given nears its size budget."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate

from pydantic import BaseModel

from core.base.text import digest
from core.base.workspace import Access, Context
from core.guidance.always import always_given, content_of, size_of
from core.guidance.matching import SCOPE
from core.llm.failures import ModelError
from core.mining.library.language import words
from core.mining.questions import DATA, Sentences, ask
from core.mining.remedies.drafting import told
from core.policies import versions
from core.proposals import lifecycle, lineage
from core.proposals.experiences import LONGEST_TEXT, Experience
from core.proposals.library import LibraryFilter, find_experiences
from core.proposals.model import Revision
from core.proposals.store import evidence_of, get_proposal, mandatory_among

_AIM, _WORTH_A_TRIAL = 0.6, 0.85
_LOOKED_AT = 1000
_SHARED = (*SCOPE, "features")

_QUESTION = f"""An AI agent is given the rules below on every task, and they have grown too long. Merge them \
into one text that fits the room. Keep every fact, condition, limit and example that changes what the agent \
does, and cut what repeats. Add nothing.
advice: The merged text, which the agent reads.
recheck_when: What change in the world would make it wrong.
{DATA} Write in the language of the rules."""


class Merged(BaseModel):
    advice: str
    recheck_when: Sentences


def shorten(access: Access, go_on: Callable[[], bool]) -> tuple[list[str], list[ModelError]]:
    """Propose a merged rule for each scope that needs one. Returns their ids, and why some still wait."""
    with access.read() as ctx:
        due = list(_crowded(ctx))
    try:
        return [made.id for rules in due if go_on() and (made := _merge(access, rules))], []
    except ModelError as error:
        return [], [error]


def _crowded(ctx: Context) -> Iterator[list[Revision]]:
    """Rules of one scope that reach a nearly full budget, unless a merge of them has been offered."""
    held = mandatory_among(ctx, (one.revision_key for one in versions.served(ctx, versions.live_key(ctx))))
    scopes = defaultdict[str, dict[str, Revision]](dict)
    for tenant in dict.fromkeys(one.content["tenant"] for one in held):
        given = always_given(ctx, tenant)
        for one in given.revisions if given.nearly_full else ():
            if one.kind == Experience.kind:
                scopes[digest([one.content[name] for name in _SHARED])][one.id] = one
    known = find_experiences(ctx, LibraryFilter(), limit=_LOOKED_AT) if scopes else []
    offered = [set(one.content.get("replaces", ())) for one in known]
    for scope in scopes.values():
        rules = _as_many_as_fit(list(scope.values()))
        if len(rules) > 1 and {one.id for one in rules} not in offered:
            yield rules


def _as_many_as_fit(rules: list[Revision]) -> list[Revision]:
    """The shortest rules, in their own order. One text cannot hold all of a large budget."""
    sizes = {one.id: size_of(content_of(one)) for one in rules}
    shortest = sorted(sizes, key=sizes.__getitem__)[: lineage.MOST_SOURCES]
    totals = accumulate(sizes[name] for name in shortest)
    fitting = {name for name, total in zip(shortest, totals, strict=True) if _AIM * total <= LONGEST_TEXT}
    return [one for one in rules if one.id in fitting]


def _merge(access: Access, rules: list[Revision]) -> Revision | None:
    contents = [*map(content_of, rules)]
    size = sum(map(size_of, contents))
    with access.read() as ctx:
        linked = evidence_of(ctx, [one.key for one in rules])
    evidence = list(dict.fromkeys(link for one in rules for link in linked[one.key]))[
        : lifecycle.MOST_EVIDENCE
    ]
    listed = "\n".join(f"- {told(one)}" for one in contents)
    data = f"# RULES\n{listed}\n\n# ROOM\n{int(_AIM * size):,} characters"
    merged = ask(access, _QUESTION, data, Merged, [link.run_id for link in evidence], 500 + size).value
    if not words(merged.advice) or len(merged.advice) > min(_WORTH_A_TRIAL * size, LONGEST_TEXT):
        return None
    fields = {name: rules[0].content[name] for name in _SHARED} | merged.model_dump()
    fields |= {"trigger_condition": "Every task.", "mandatory": True, "replaces": [one.id for one in rules]}
    fields["issue"] = f"These {len(rules)} rules take {size:,} characters of the size budget."
    fields["expires"] = min(filter(None, (one.content["expires"] for one in rules)), default=None)
    with access.write() as ctx:
        if not all(one in get_proposal(ctx, one.id).having("approved") for one in rules):
            return None
        made = lifecycle.propose(ctx, Experience.parse(fields), evidence)
        # Retiring one of the rules then suspends the text that repeats it.
        lineage.build_on(ctx, made.id, [one.id for one in rules])
        return made
