"""A run without whatever could give its verdict away."""

from core.runs.model import Run, Step
from core.runs.tree import nodes

_KIND_KEYS = ("openinference.span.kind", "langfuse.observation.type", "gen_ai.operation.name")
_TELLING_KEYS = {*_KIND_KEYS, "gen_ai.evaluation.name"}
_HIDDEN = "Hidden until you have scored this run."
_STEP_FIELDS = Step.model_fields.keys() - {"attributes", "run_fields", "span_as_sent", "steps"}
_PLACE_FIELDS = {"id", "parent_id", "started_at", "duration_s"}


def blinded(run: Run) -> Run:
    """A copy of the run without its outcome or what its evaluators said.

    Every step keeps its ref. Attributes go altogether, since a verdict may stand under any name.
    """
    emptied = _evaluating(run)

    def stripped(step: Step) -> Step:
        kept = {
            name: getattr(step, name) for name in (_PLACE_FIELDS if id(step) in emptied else _STEP_FIELDS)
        }
        children = step.steps and [stripped(child) for child in step.steps]
        return Step.model_validate({"name": "evaluation", "output": _HIDDEN} | kept | {"steps": children})

    known = {name: getattr(run, name) for name in Run.model_fields}
    return Run.model_validate(known | {"outcome": None, "steps": [stripped(step) for step in run.steps]})


def is_emptied(step: Step) -> bool:
    """Whether the step is what `blinded` leaves of an evaluator's."""
    return (step.kind, step.name) == ("span", "evaluation")


def was_evaluated(run: Run) -> bool:
    """Whether some of the run's steps are an evaluator's."""
    return bool(_evaluating(run))


def own_work(steps: list[Step]) -> list[Step]:
    """A trace's spans, without its evaluators and what they called."""
    if not any(map(_is_evaluation, steps)):
        return steps
    evaluating = _evaluating(Run.model_construct(task="", steps=steps))
    return [step for step in steps if id(step) not in evaluating]


def _evaluating(run: Run) -> set[int]:
    """The identities of the evaluators' steps, and of all below them."""
    found: dict[str | None, int] = {}
    for node in nodes(run):
        if node.parent in found or _is_evaluation(node.step):
            found[node.ref] = id(node.step)
    return set(found.values())


def _is_evaluation(step: Step) -> bool:
    if not (attributes := step.attributes) or attributes.keys().isdisjoint(_TELLING_KEYS):
        return False
    named = any(str(attributes.get(key)).lower().startswith("evaluat") for key in _KIND_KEYS)
    return named or "gen_ai.evaluation.name" in attributes
