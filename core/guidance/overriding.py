"""What the members of one version do to each other: prompt edits apply in turn, and a rule replaces rules."""

from collections.abc import Sequence

from core.guidance.matching import SCOPE, Entry

_REACH = {*SCOPE, "features", "mandatory"}


def resolve(prompt: str, held: Sequence[Entry]) -> tuple[str, dict[int, str]]:
    """The prompt with its edits, and why some members are not served, by key. `held` is oldest first."""
    by_id, unserved = {one.id: one for one in held}, {}
    for entry in held:
        if entry.edit and (why := entry.edit.misfit(prompt)):
            unserved[entry.key] = why
        elif entry.edit:
            prompt = entry.edit.applied_to(prompt)
        for other in filter(None, map(by_id.get, entry.experience.replaces)):
            # A rule that was edited after the merge says something that the merged text does not.
            if other.key < entry.key and not other.edit and _reach(other) == _reach(entry):
                unserved[other.key] = f"{entry.id} replaces it."
    return prompt, unserved


def _reach(entry: Entry) -> object:
    return entry.experience.model_dump(include=_REACH)
