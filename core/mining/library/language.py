"""What the words of a piece of advice say, in English and Chinese, without a model."""

import re

from core.base.text import CJK, CJK_STRETCH
from core.guidance.matching import folded

_COMMON = """a about after all also always an and any anything are as ask asks at be been before being but by
can case cases could customer did do does each every first for from get had has have how i if in into is it
its just make me more must my need needed needs no not of on once one only or our please request requests
should so some such sure task tasks than that the their them then there these they this time times to us user
users was we were what when whenever where which while who why will with would you your agent"""
_STOP_WORDS = frozenset(_COMMON.split())
_FILLERS = re.compile(
    "任务|用户|客户|任何|所有|总是|时候|需要|应该|必须|如果|情况|[的了吗呢是在和与或请把被都就要先再当时]"
)
_WORD = re.compile(rf"[^\W_{CJK}]{{2,}}")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|(?<!s)s)$")
_CLAUSE_END = re.compile(r"[,;:.!?。]+(?:\s|$)|[,;:!?。](?=[^\x00-\x7f])|\bbut\b|而是")
_NEGATION = re.compile(
    r"\b(?:not|never|\w+n['’]t|dont|cannot|no longer"
    r"|avoid|exclud\w+|ignore|omit|skip|without|instead of|rather than"
    r"|leave out|refuse|deny)\b"
    r"|不要|不得|不能|不应|不该|不许|不准|不用|不可|不必|无需|禁止|切勿|避免|排除|剔除|拒绝"
    r"|不(?=[计算含包用])"
)
_QUOTED = re.compile(r"[\"“`「]([^\"”`」]{1,60})[\"”`」]|(?<!\w)'([^']{1,60})'(?!\w)")
_NAME_OR_NUMBER = re.compile(r"[a-z0-9]+(?:_[a-z0-9]+)+|\d+(?:\.\d+)?")
_MOSTLY = 0.6
# An embedding takes each for nearly the same as its opposite.
_OPPOSITES = [
    (re.compile(rf"\b(?:{one})\b|{in_chinese}"), re.compile(rf"\b(?:{other})\b|{other_in_chinese}"))
    for one, other, in_chinese, other_in_chinese in (
        ("before", "after", "前", "后"),
        ("first", "last", "最先|第一", "最后"),
        (
            "more|above|over|higher|greater",
            "less|fewer|below|under|lower",
            "高于|大于|多于|超过",
            "低于|小于|少于",
        ),
        ("ascending|oldest|earliest", "descending|newest|latest", "升序|最早", "降序|最新"),
        ("enable|allow|approve|accept", "disable|forbid|reject|decline", "启用|允许|批准", "禁用|驳回"),
    )
]


def words(text: str) -> set[str]:
    """Stems that carry meaning. Chinese has no spaces, so there they are pairs of characters."""
    text = folded(text)
    stems = {_ENDING.sub("", word) for word in _WORD.findall(text) if word not in _STOP_WORDS}
    stretches = CJK_STRETCH.findall(_FILLERS.sub(" ", text))
    return stems | {part[at : at + 2] for part in stretches for at in range(len(part) - 1)}


def share_within(some: set[str], others: set[str]) -> float:
    return len(some & others) / len(some) if some else 0


def particulars(text: str) -> set[str]:
    """Quoted values, identifiers and numbers. An embedding barely sees them, and they are the point."""
    text = folded(text)
    quoted = {double or single for double, single in _QUOTED.findall(text)}
    return quoted | set(_NAME_OR_NUMBER.findall(_QUOTED.sub(" ", text)))


def differ_in_particulars(first: str, second: str) -> bool:
    """Whether each text names something that the other does not."""
    ours, theirs = particulars(first), particulars(second)
    return bool(ours - theirs and theirs - ours)


def swaps_a_value(first: str, second: str) -> bool:
    """Whether they are much the same sentence, with another name or number in it."""
    ours, theirs = (words(_NAME_OR_NUMBER.sub(" ", _QUOTED.sub(" ", folded(one)))) for one in (first, second))
    return differ_in_particulars(first, second) and share_within(ours | theirs, ours & theirs) >= _MOSTLY


def opposed(first: str, second: str) -> bool:
    """Whether one text rules out what the other asks for."""
    (asked, barred), (other_asked, other_barred) = _stance(first), _stance(second)
    return (
        share_within(barred - other_barred, other_asked) >= _MOSTLY
        or share_within(other_barred - barred, asked) >= _MOSTLY
    )


def swaps_an_opposite(first: str, second: str) -> bool:
    """Whether one text has a word, such as "before", just where the other has its opposite."""
    texts = folded(first), folded(second)
    return any(
        {(bool(one.search(text)), bool(other.search(text))) for text in texts}
        == {(True, False), (False, True)}
        for one, other in _OPPOSITES
    )


def is_cjk(text: str) -> bool:
    return 3 * sum(map(len, CJK_STRETCH.findall(text))) > len(text)


def _stance(text: str) -> tuple[set[str], set[str]]:
    """The words that it asks for, and those that it only names to rule them out."""
    asked: set[str] = set()
    barred: set[str] = set()
    for clause in _CLAUSE_END.split(folded(text)):
        # A second negation undoes the first: "never refund without a receipt" asks for a receipt.
        for place, part in enumerate(_NEGATION.split(clause)):
            (barred if place % 2 else asked).update(words(part))
    return asked, barred - asked
