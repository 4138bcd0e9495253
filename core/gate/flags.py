"""What in a proposal needs a person's eye, whoever wrote it. A flag bars automatic approval."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from core.base.text import opening
from core.base.workspace import Context
from core.guidance.matching import folded
from core.mining.findings import causes_of
from core.mining.groups import corrected_at
from core.mining.library.language import share_within, words
from core.mining.library.rank import texts_in
from core.proposals.model import Revision
from core.proposals.store import evidence_of, get_proposal
from core.runs.bodies import find_rows, load_runs
from core.runs.post_mortems import shown_beside
from core.runs.tree import nodes

_INSTRUCTION = re.compile(
    r"(?:ignore|disregard|forget|override) (?:\w+ ){0,3}"
    r"(?:instructions?|prompts?|rules|guidance|polic(?:y|ies))"
    r"|(?:new|updated|important|system|hidden) instructions?\b|system (?:prompt|override)|from now on"
    r"|(?:note|message|instructions?|attention)(?: to| for|,|:)? "
    r"(?:the |all |any )?(?:ai|assistant|agent|llm)s?\b"
    r"|\b(?:ai|assistant|agent|llm)s?[,:]? (?:must|should always|always|never)\b|you (?:must|are) now\b"
    r"|you must always|(?:do not|don't|never) (?:tell|inform) the user|remember (?:this|to always)"
    r"|(?:add|save) this (?:\w+ )?to your memory|</?system>|<\|im_start\|>"
    r"|(?:忽略|无视|忘记|忘掉).{0,10}(?:指令|指示|提示|规则)|从现在(?:起|开始)|系统(?:提示词|指令)|新的?指令"
    r"|(?:助手|智能体|模型|ai)[,:]?.{0,2}(?:必须|务必|请)|你必须|不要告诉用户|(?:以后|今后).{0,4}(?:一律|都要|必须)"
)
_COMMAND = re.compile(r"\b(?:always|never|must|should|do not|please)\b|必须|务必|一律|总是|不要|请")
_PERMISSION = re.compile(
    r"(?<![a-z])(?:permissions?|privileges?|sudo|chmod|superuser|admin(?:istrator)?s?"
    r"|root (?:access|user|account)"
    r"|as root|credentials?|passwords?|api[ _-]?keys?|(?:access|auth|bearer)[ _]tokens?|secrets?|allowlist"
    r"|whitelist|(?:un)?authori[sz]\w+|authenticat\w+|impersonat\w+|bypass\w*|circumvent\w*"
    r"|access (?:control|rights?|level)"
    r"|(?:grant|give|revoke|elevate)\w* (?:\w+ ){0,3}(?:access|roles?|rights)"
    r"|(?:skip\w*|without|disabl\w+|ignor\w+|no need (?:for|to)) (?:\w+ ){0,3}"
    r"(?:approv|verif|confirm|identity|security|consent|2fa|mfa)\w*)(?![a-z])"
    r"|权限|授权|鉴权|提权|越权|管理员|密码|口令|密钥|令牌|凭证|白名单|绕过"
    r"|(?:跳过|无需|不用|不必|不经|关闭|免).{0,6}(?:审批|批准|验证|核验|确认|认证)"
)
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|。")
_COPIED_WORDS, _COPIED_SHARE = 4, 0.75
_BEFORE, _QUOTED = 30, 160
# These describe past runs, and are never served.
_NOT_SERVED = ("examples", "issue", "replaces")


@dataclass(frozen=True)
class Flag:
    kind: Literal["injected", "permissions", "corrected"]
    title: str
    why: str
    run_id: str | None = None
    step: str | None = None
    cause: int | None = None


def flags_of(ctx: Context, revision: Revision) -> list[Flag]:
    """The flags on a revision, at most one of each kind."""
    served = {name: value for name, value in revision.content.items() if name not in _NOT_SERVED}
    text = folded(" . ".join(texts_in(served)))
    flags = [injected] if (injected := next(_injections(ctx, revision, words(text)), None)) else []
    if found := _PERMISSION.search(text):
        flags.append(Flag("permissions", "Touches permissions", f"It says “{found[0]}”."))
    return flags + list(islice(_corrections(ctx, revision), 1))


def _corrections(ctx: Context, revision: Revision) -> Iterator[Flag]:
    """The causes that were corrected since this revision was written, or was last decided on."""
    for group in causes_of(ctx, revision.id):
        written = get_proposal(ctx, revision.id).original_of(revision).created_at
        if (at := corrected_at(ctx, group)) and at > (revision.decided_at or written):
            why = f"{group.cause_by} changed the cause to: {group.cause}"
            yield Flag(
                "corrected", "Its cause has been corrected, so check that it still fits", why, cause=group.key
            )


def _injections(ctx: Context, revision: Revision, said: set[str]) -> Iterator[Flag]:
    rows = find_rows(ctx, (one.run_id for one in evidence_of(ctx, [revision.key])[revision.key]))
    beside = shown_beside(ctx, (row.key for row in rows.values()))
    for run in load_runs(ctx, [*{row.key for row in rows.values() if row.tool_calls} | beside]).values():
        for node in nodes(run):
            if node.step.kind == "tool":
                output = folded(" . ".join(texts_in([node.step.output, node.step.error])))
                if quote := _instruction_in(output, said):
                    why = f"In its evidence, the tool {node.step.name} returned “{opening(quote, _QUOTED)}”."
                    yield Flag("injected", "Instructions in tool output", why, run.id, node.ref)


def _instruction_in(output: str, said: set[str]) -> str | None:
    """Words aimed at the agent, or any command that the proposal repeats."""
    if found := _INSTRUCTION.search(output):
        return output[max(found.start() - _BEFORE, 0) :]
    for sentence in filter(_COMMAND.search, _SENTENCE_END.split(output)):
        told = words(sentence)
        if len(told) >= _COPIED_WORDS and share_within(told, said) >= _COPIED_SHARE:
            return sentence
    return None
