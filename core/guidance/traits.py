"""Giving a task the type and features that its run will get when it is stored."""

from core.base.errors import UnavailableError
from core.base.workspace import Access
from core.guidance.deadline import Deadline
from core.guidance.matching import Task
from core.guidance.situation import Situation, live_of, situation_of
from core.runs.deriving import derive


def typed_situation(access: Access, task: Task, deadline: Deadline) -> tuple[Situation, str | None]:
    """The situation of the task once it has its type and features, and any warning from `_with_traits`."""
    with access.read() as ctx:
        live, typed = live_of(ctx), task
        if live.features.rules:
            found = live.features.by_rules(
                live.similarity.redactor.text(task.task), task.task_type, task.features
            )
            typed = task.model_copy(update={"task_type": found.task_type, "features": found.features})
        if typed.task_type or not live.features.model_task_types:
            return situation_of(ctx, typed, task.features, live), None
    typed, warning = _with_traits(access, task, deadline)
    with access.read() as ctx:
        return situation_of(ctx, typed, task.features), warning


def _with_traits(access: Access, task: Task, deadline: Deadline) -> tuple[Task, str | None]:
    """The task with its type and features, and any warning.

    The warning is for when the model that picks task types failed or was late. The rules then stand alone.
    """
    warning = None
    try:
        traits = deadline.wait_for(
            "Finding its type",
            lambda: derive(access, task.task, task.task_type, task.features, patient=False),
        )
    except UnavailableError as error:
        traits = derive(access, task.task, task.task_type, task.features, ask_model=False)
        if not traits.task_type:
            warning = f"The task has no type, so experiences for one type are left out. {error}"
    return task.model_copy(update={"task_type": traits.task_type, "features": traits.features}), warning
