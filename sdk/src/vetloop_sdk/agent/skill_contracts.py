"""The contract of a fixed sequence, made from the contracts of its tools."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, create_model

from vetloop_sdk.agent.tools import Contract, Tool
from vetloop_sdk.skills import Skill


def contract_of(skill: Skill, tools: Mapping[str, Tool]) -> Contract | None:
    """A skill's contract as a tool.

    None unless the skill is a fixed sequence, and its steps fit tools that this run may call.
    """
    if skill.tool_name is None or skill.tool_name in tools or not tools.keys() >= set(skill.tools):
        return None
    contracts = [tools[name].contract for name in skill.tools]
    inputs: dict[str, Any] = {}
    for step, contract in zip(skill.steps, contracts, strict=True):
        fields = {field.alias or name: field for name, field in contract.arguments.model_fields.items()}
        required = {name for name, field in fields.items() if field.is_required()}
        if not required <= (step.arguments or {}).keys() <= fields.keys():
            return None
        for argument, (name, *path) in step.slots().items():
            if not path:
                inputs.setdefault(name, fields[argument])
    # Behind aliases, since an input may have a name that pydantic keeps for itself.
    declared: dict[str, Any] = {
        f"input_{place}": (field.rebuild_annotation(), Field(alias=name, description=field.description))
        for place, (name, field) in enumerate(inputs.items())
    }
    outside = (
        name
        for place, one in enumerate(contracts)
        for name in one.requires
        if name not in skill.tools[:place]
    )
    return Contract(
        skill.tool_name,
        create_model(skill.tool_name, **declared),
        returns=f"the results of {', then '.join(skill.tools)}",
        use_when=skill.trigger_condition,
        avoid_when=skill.limits,
        requires=tuple(dict.fromkeys(outside)),
        side_effects=any(one.side_effects for one in contracts),
    )
