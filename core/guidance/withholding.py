"""Keeping an experience from a random share of the runs that retrieved it, so that its effect shows."""

import hashlib
from dataclasses import replace

from core.guidance.selection import Ranked, Selection
from core.guidance.situation import Situation

_WITHHELD = "It is withheld from this run, so that its effect can be measured."


def withhold(situation: Situation, selection: Selection) -> Selection:
    """Withhold each selected experience that the draw picks, unless it is mandatory.

    This comes after every cut. If the next in line took the freed place, the comparison would be with that
    one. What lasts in a conversation is drawn again, with the same result.
    """
    share = situation.withheld_share
    if not share or situation.task.trial is not None:
        return selection
    project, unit = situation.similarity.access.project, situation.task.draw_unit

    def drawn(one: Ranked) -> Ranked:
        stays = one.left_out or one.entry.experience.mandatory or draw(project, unit, one.entry.id) >= share
        return one if stays else replace(one, left_out=_WITHHELD, withheld=True)

    return replace(selection, ranked=[*map(drawn, selection.ranked)])


def draw(project: str, unit: str, proposal_id: str) -> float:
    """A pseudo-random number from 0 to 1 for one unit and proposal.

    It is the same in every call and process, and unrelated between proposals and to rollouts.
    """
    hashed = hashlib.blake2b(
        f"{project}\n{proposal_id}\n{unit}".encode(), digest_size=6, person=b"withholding"
    )
    return int.from_bytes(hashed.digest()) / 2**48
