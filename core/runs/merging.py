"""A run that is sent again may add to the stored one, but never contradict it."""

from core.base.errors import ConflictError, TooLargeError
from core.runs.limits import MAX_STEPS
from core.runs.model import Run, Step

# These grow while a run goes on, so the larger figure is the later one.
_RUNNING_TOTALS = ("duration_s", "cost_usd")


def merge_runs(stored: Run, sent: Run) -> Run:
    fields = stored.model_dump(exclude_none=True, exclude={"steps"})
    for name, value in sent.model_dump(exclude_none=True, exclude={"steps", "origin"}).items():
        known = fields.setdefault(name, value)
        if name in _RUNNING_TOTALS:
            fields[name] = max(known, value)
        elif name == "guidance_ids":
            fields[name] = list(dict.fromkeys(known + value))
        elif known != value:
            raise ConflictError(f"run {stored.id} is already stored with a different {name}")
    return Run.model_validate(fields | {"steps": merge_steps(str(stored.id), stored.steps, sent.steps)})


def merge_steps(run_id: str, stored: list[Step], sent: list[Step]) -> list[Step]:
    """Steps with ids are matched by id. Others are matched by place, so they come with all before them."""
    merged = list(stored)
    places = {step.id: place for place, step in enumerate(stored) if step.id}
    for sent_place, step in enumerate(sent):
        # Sources reuse ids, so a step that stands where its twin is stored needs no look-up.
        in_place = not step.id or (sent_place < len(stored) and stored[sent_place].id == step.id)
        place = sent_place if in_place else places.get(step.id or "", len(stored))
        if place >= len(stored):
            merged.append(step)
        else:
            merged[place] = _merge_step(run_id, stored[place], step, step.id or str(place + 1))
    if len(merged) > MAX_STEPS:
        raise TooLargeError(f"run {run_id} would have more than {MAX_STEPS:,} steps")
    return merged


def _merge_step(run_id: str, stored: Step, sent: Step, ref: str) -> Step:
    own = [step.model_dump(mode="json", exclude_none=True, exclude={"steps"}) for step in (stored, sent)]
    if own[0] != own[1]:
        raise ConflictError(f"run {run_id} is already stored with a different step {ref}")
    if not sent.steps:
        return stored
    return stored.model_copy(update={"steps": merge_steps(run_id, stored.steps or [], sent.steps)})
