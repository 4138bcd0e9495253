"""The agent's side of Vetloop: fetch guidance, record runs, add scores."""

from vetloop_sdk.client import Vetloop
from vetloop_sdk.guidance import Case, Experience, Guidance, Task
from vetloop_sdk.offline import Offline
from vetloop_sdk.recording import Backend, Candidate, Clock, Run, Step

__all__ = [
    "Backend",
    "Candidate",
    "Case",
    "Clock",
    "Experience",
    "Guidance",
    "Offline",
    "Run",
    "Step",
    "Task",
    "Vetloop",
]
