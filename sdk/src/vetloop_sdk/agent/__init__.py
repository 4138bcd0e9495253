"""A small agent loop that uses all of the guidance and records its decisions. Needs the `agent` extra.

Start at `loop`.
"""

from vetloop_sdk.agent.episode import Episode
from vetloop_sdk.agent.limits import Limits, OutputFilter, forbid
from vetloop_sdk.agent.loop import Agent, Result
from vetloop_sdk.agent.memory import Action, Call, Memory, Observation, Path
from vetloop_sdk.agent.model import Model, OpenAIModel, Prompt, Reply
from vetloop_sdk.agent.planning import Planning, Propose, Value, model_value, stated_value
from vetloop_sdk.agent.reflection import Check, empty_result
from vetloop_sdk.agent.search import Beam, Greedy, Node, Planner, Tree, TreeSearch
from vetloop_sdk.agent.tools import Contract, FunctionTool, Tool, ToolError

__all__ = [
    "Action",
    "Agent",
    "Beam",
    "Call",
    "Check",
    "Contract",
    "Episode",
    "FunctionTool",
    "Greedy",
    "Limits",
    "Memory",
    "Model",
    "Node",
    "Observation",
    "OpenAIModel",
    "OutputFilter",
    "Path",
    "Planner",
    "Planning",
    "Prompt",
    "Propose",
    "Reply",
    "Result",
    "Tool",
    "ToolError",
    "Tree",
    "TreeSearch",
    "Value",
    "empty_result",
    "forbid",
    "model_value",
    "stated_value",
]
