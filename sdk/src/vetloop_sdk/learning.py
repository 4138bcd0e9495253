"""Running every trial that a set of remedies asks for, until the set waits for a reviewer."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from vetloop_sdk.attempts import TrialError
from vetloop_sdk.trial_server import LearningServer
from vetloop_sdk.trials import Subject, Trial

_ENDED = ("done", "cancelled")
_ASK_EVERY_S = 1.0


def run_set(
    server: LearningServer,
    agent: Subject,
    plan: Mapping[str, Any],
    *,
    wait: float = 3600,
    announce: Callable[[str], object] = lambda line: None,
    **running: Any,
) -> Mapping[str, Any]:
    """Start a set, or take up the one under way, and return it as it ended. `running` goes to `Trial.run`."""
    state: Mapping[str, Any] = server.start_set(plan)
    said, since = None, time.monotonic()
    while state["stage"] not in _ENDED:
        if state["error"]:
            raise TrialError(f"{state['error']} Run this again to go on from there.")
        if said != (state["stage"], state["trial"]):
            said, since = (state["stage"], state["trial"]), time.monotonic()
            announce(f"{state['headline']}. {state['detail']}".strip())
            if state["trial"]:
                Trial(server, state["trial"]).run(agent, **running)
                since = time.monotonic()
        elif time.monotonic() - since > wait:
            raise TrialError(f"Remedy set {state['id']} still waits. {state['detail']}".strip())
        else:
            time.sleep(_ASK_EVERY_S)
        state = server.advance_set(state["id"])
    return state
