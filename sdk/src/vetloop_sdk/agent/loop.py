"""The agent loop: guidance, plan, decide, act, reflect, answer.

A run makes a coarse plan, decides move by move within each stage, and ends with an answer. It skips planning
and search if the agent has no tools, or if the task's features hold `"simple": true`. Five protocols can be
replaced: `Model`, `Tool`, `Planner`, `Backend` (`Vetloop`, or `Offline` without a server) and `Clock`.

See `tools` for contracts, `planning` for search, `reflection` for what follows a failure, `limits` for hard
limits, and `model` for the endpoint.
"""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from vetloop_sdk.agent import prompts, reflection, skills
from vetloop_sdk.agent.calls import execute
from vetloop_sdk.agent.episode import Episode
from vetloop_sdk.agent.limits import Limits, OutputFilter, StoppedError
from vetloop_sdk.agent.memory import ANSWER, ASK_USER, Action, Call, Memory, Observation
from vetloop_sdk.agent.model import Model
from vetloop_sdk.agent.planning import Planning
from vetloop_sdk.agent.reflection import Check, Reflection
from vetloop_sdk.agent.replay import declare_setup
from vetloop_sdk.agent.tools import Tool
from vetloop_sdk.guidance import Task
from vetloop_sdk.recording import Backend, Clock, Run
from vetloop_sdk.values import number

DEFAULT_EXPLORATION = 0.1


@dataclass(frozen=True)
class Result:
    """How a run ended. `error` says why the run stopped short of an answer."""

    run_id: str
    output: str | None
    error: str | None
    outcome: float | None


@dataclass(frozen=True)
class Agent:
    """An agent: a model with its tools, planning and limits.

    `instructions` is the prompt until a version has one. `ask_user` returns the user's reply.
    """

    model: Model
    backend: Backend
    tools: Sequence[Tool] = ()
    instructions: str = ""
    planning: Planning = field(default_factory=Planning)
    limits: Limits = field(default_factory=Limits)
    output_filter: OutputFilter = field(default_factory=OutputFilter)
    checks: Sequence[Check] = ()
    reflect: bool = True
    ask_user: Callable[[str], str] | None = None
    clock: Clock = time
    # Leaves out the conditions and limits of experiences, and skills' text: a far shorter prompt.
    bare_advice: bool = False

    def __post_init__(self) -> None:
        names = [ANSWER, ASK_USER, *(tool.contract.name for tool in self.tools)]
        for tool in self.tools:
            contract = tool.contract
            if names.count(contract.name) > 1:
                raise ValueError(f"The tool name {contract.name} is taken")
            if unknown := {contract.fallback or contract.name, *contract.requires} - set(names):
                raise ValueError(f"{contract.name} names a tool that is not there: {min(unknown)}")

    def run(
        self,
        task: Task | str,
        *,
        grade: Callable[[str], float | bool] | None = None,
        id: str | None = None,
    ) -> Result:
        """Do the task and record the run. `grade` gives the outcome; `id` also seeds exploration."""
        task = task if isinstance(task, Task) else Task(task)
        with Run(self.backend, task, id=id, clock=self.clock) as run:
            run.model = self.model.name
            try:
                run.output = self._work(self._begin(run))
            except StoppedError as stop:
                run.output, run.error = stop.output, str(stop)
            if grade:
                run.outcome = 0.0 if run.error else float(grade(run.output))
        return Result(run.id, run.output, run.error, run.outcome)

    def _begin(self, run: Run) -> Episode:
        deadline = self.clock.time() + self.limits.max_seconds
        tools = {tool.contract.name: tool for tool in self.tools}
        declare_setup(tools, self.limits)
        simple = bool((run.task.features or {}).get("simple", not tools))
        memory = Memory(run.task, run.guidance(ANSWER if simple else "plan"))
        chance = random.Random(run.id)
        share = number(memory.guidance.settings.get("exploration", DEFAULT_EXPLORATION), 0, 1) or 0.0
        episode = Episode(run, memory, self.model, self.instructions, tools, self.limits, deadline, chance)
        episode.simple, episode.must_explore = simple, chance.random() < share
        episode.choices, episode.bare_advice = self.output_filter.choices, self.bare_advice
        episode.narrow_tools()
        return episode

    def _work(self, episode: Episode) -> str:
        memory = episode.memory
        guided_stage = ANSWER if episode.simple else None
        if not episode.simple:
            memory.stages = self.planning.choose_stages(episode)
        while True:
            if memory.stage != guided_stage:
                guided_stage = memory.stage
                episode.refresh_guidance(guided_stage)
            for action in self.planning.choose_moves(episode):
                first = action.calls[0]
                if first.tool == ANSWER and "text" in first.arguments:
                    text = str(first.arguments["text"])
                    if objection := skills.on_answer(episode, text):
                        self._apply(episode, objection)
                        break
                    return self._answer(episode, text)
                if not self._act(episode, action):
                    break

    def _act(self, episode: Episode, action: Action) -> bool:
        """Make one move. False if it did not go as planned."""
        memory, first = episode.memory, action.calls[0]
        if first.tool in (ANSWER, ASK_USER):
            episode.count_step()
            if "text" in first.arguments:
                self._ask_user(episode, str(first.arguments["text"]))
            else:
                memory.observations.append(Observation(first, None, "text: Field required", "arguments"))
            return False
        # An answer given beside other calls has not seen their results, so it is left out.
        calls = list({c.key: c for c in action.calls if c.tool not in (ANSWER, ASK_USER)}.values())
        if self.reflect and (repeated := [call for call in calls if call.key in memory.calls_made]):
            episode.count_step()
            return self._apply(episode, reflection.on_repeat(repeated[0]))
        failures = [seen for seen in skills.execute_move(episode, calls) if seen.error is not None]
        if self.reflect:
            failures = [seen for seen in failures if not self._recover(episode, seen)]
        if failures:
            return False
        ends_stage = action.ends_stage and bool(memory.stages)
        thought = reflection.on_results(episode, self.checks, ends_stage=ends_stage) if self.reflect else None
        if thought and not self._apply(episode, thought):
            return False
        if ends_stage:
            memory.stages.pop(0)
        return True

    def _recover(self, episode: Episode, failed: Observation) -> bool:
        """Reflect on a failed call. True if a fallback did its work."""
        tried = [failed.call.tool]
        while True:
            thought = reflection.on_failure(episode, failed, tried)
            self._apply(episode, thought)
            if thought.fallback is None:
                return False
            tried.append(thought.fallback.tool)
            [failed] = execute(episode, [thought.fallback])
            if failed.error is None:
                return True

    def _apply(self, episode: Episode, thought: Reflection) -> bool:
        """Record a reflection and act on it. True if the plan goes on unchanged."""
        name = thought.trigger.replace("_", " ")
        step = episode.run.step("reflection", name, thought.findings, thought.note or "The stage is done.")
        step.attributes = {"trigger": thought.trigger, "action": thought.action}
        if thought.action == "ask_user":
            self._ask_user(episode, thought.note)
        elif thought.note and thought.note not in episode.memory.notes:
            episode.memory.notes.append(thought.note)
        if thought.action == "replan":
            episode.memory.stages = self.planning.choose_stages(episode, anew=True)
        return thought.action == "continue"

    def _ask_user(self, episode: Episode, question: str) -> None:
        question, ask = self._filtered(episode, question), self.ask_user
        episode.run.step("message", "question", output=question).role = "assistant"
        if ask is None:
            raise StoppedError("Stopped to ask the user", question)
        reply = episode.within_limits(lambda: ask(question))
        episode.run.step("message", "reply", output=reply).role = "user"
        episode.memory.observations.append(Observation(Call(ASK_USER, {"text": question}), reply))
        episode.memory.calls_made.clear()  # The user may have mended the tool.

    def _answer(self, episode: Episode, text: str) -> str:
        if episode.choices and text not in episode.choices:
            raise StoppedError("The answer is none of the choices", self.output_filter.replacement)
        return self._filtered(episode, text)

    def _filtered(self, episode: Episode, text: str) -> str:
        guard = self.output_filter
        why = next(filter(None, (rule(text) for rule in guard.rules)), None)
        if why is None and guard.policy:
            verdict = episode.ask("check", prompts.Verdict, {"policy": guard.policy, "text": text})
            why = None if verdict.allowed else verdict.reason
        if why is not None:
            raise StoppedError(f"The output filter blocked the text: {why}", guard.replacement)
        return text
