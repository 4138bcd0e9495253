"""The agent's side of Vetloop: fetch guidance, record runs and scores, read them back. Start at `client`."""

from vetloop_sdk.attempts import TrialCase, TrialError, side_effects
from vetloop_sdk.client import Vetloop
from vetloop_sdk.generators import streaming
from vetloop_sdk.guidance import Experience, Guidance, PastCase, Task
from vetloop_sdk.offline import Offline
from vetloop_sdk.reading import ReadError
from vetloop_sdk.recording import Backend, Candidate, Clock, Run, Step
from vetloop_sdk.skills import Skill, SkillError
from vetloop_sdk.trials import Trial, TrialStatus

__all__ = [
    "Backend",
    "Candidate",
    "Clock",
    "Experience",
    "Guidance",
    "Offline",
    "PastCase",
    "ReadError",
    "Run",
    "Skill",
    "SkillError",
    "Step",
    "Task",
    "Trial",
    "TrialCase",
    "TrialError",
    "TrialStatus",
    "Vetloop",
    "side_effects",
    "streaming",
]
