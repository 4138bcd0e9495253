"""Chooses the stages, then the moves within a stage, and records what was weighed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from vetloop_sdk.agent import prompts
from vetloop_sdk.agent.episode import Episode
from vetloop_sdk.agent.limits import StoppedError
from vetloop_sdk.agent.memory import ANSWER, Action, Call, Path
from vetloop_sdk.agent.search import Greedy, Node, Planner, Tree
from vetloop_sdk.recording import Candidate
from vetloop_sdk.values import number

Propose = Callable[[Episode, Path], Sequence[Action]]
Value = Callable[[Episode, Path], float]

CASE_WEIGHT = 0.2


def model_proposals(episode: Episode, imagined: Path) -> list[Action]:
    if episode.choices and not episode.tools:
        return [_chosen_answer(episode)]
    schema = prompts.options_schema(episode.contracts, episode.choices, episode.limits.max_options)
    reply = episode.ask("decide", prompts.Options, episode.situation(imagined), schema)
    return [option.to_action() for option in reply.options]


def _chosen_answer(episode: Episode) -> Action:
    """The final answer, which the model picks from the allowed choices.

    The question is narrow, which is quicker and which small models answer better.
    """
    task, advice = episode.memory.task.text, episode.advice
    facts = {"task": task, "guidance": advice} if advice else {"task": task}
    reply = episode.ask("choose", prompts.Choice, facts, prompts.choice_schema(episode.choices))
    return Action((Call(ANSWER, {"text": reply.answer}),), score=1.0)


def stated_value(_episode: Episode, path: Path) -> float:
    """The mean of the scores that came with the moves. It costs no model call."""
    return fmean(action.score for action in path)


def model_value(episode: Episode, path: Path) -> float:
    """The model's score for a path. Each evaluation costs one model call."""
    return episode.ask("value", prompts.Estimate, episode.situation(path)).score


@dataclass(frozen=True)
class Planning:
    """How an agent chooses its stages and moves.

    `depth` moves are simulated with at most `budget` evaluations for each decision.
    With `commit`, the whole path is followed while its calls succeed. Otherwise only its first move is.
    `stages` fixes the coarse plan in code; a version's plan template still comes first.
    """

    planner: Planner = field(default_factory=Greedy)
    propose: Propose = model_proposals
    value: Value = stated_value
    depth: int = 1
    budget: int = 30
    commit: bool = False
    stages: tuple[str, ...] | None = None

    def choose_stages(self, episode: Episode, *, anew: bool = False) -> list[str]:
        """The coarse plan. A new plan ignores the template, which has just failed."""
        template = episode.setting("plan_templates").get(episode.memory.task.task_type or "")
        fixed = template if isinstance(template, list) and not anew else self.stages
        plans = [] if fixed is None else [(list(map(str, fixed)), 1.0, "template")]
        if fixed is None or (episode.must_explore and self.stages is None):
            cases = [vars(c) for c in episode.memory.guidance.cases if set(c.tools) <= episode.tools.keys()]
            facts = episode.situation() | ({"similar_cases": cases} if cases else {})
            facts.pop("stage")
            schema = prompts.plans_schema(episode.limits.max_options)
            proposed = episode.ask("plan", prompts.Plans, facts, schema).plans
            plans += [(plan.stages, plan.score, "") for plan in sorted(proposed, key=lambda p: -p.score)]
        ranked: dict[str, tuple[list[str], float, str]] = {}
        for plan in plans:
            ranked.setdefault("plan: " + " → ".join(plan[0] or [ANSWER]), plan)
        best, *others = ranked
        chosen = _explore(episode, others) or best
        candidates = [
            Candidate(label, score, reason=why or None) for label, (_, score, why) in ranked.items()
        ]
        if self.stages is None or fixed is template:
            episode.run.decision("new plan" if anew else "plan", candidates, chosen)
        return [stage for stage in ranked[chosen][0] if stage != ANSWER]

    def choose_moves(self, episode: Episode) -> Path:
        tree = Tree(
            lambda path: self.propose(episode, path),
            lambda path: self._guided_value(episode, path),
            depth=1 if episode.simple else self.depth,
            budget=self.budget,
        )
        chosen = (Greedy() if episode.simple else self.planner).search(tree)
        if not chosen.path:
            raise StoppedError("There is no move left to make")
        # Trying an answer, a question or a side effect "to see" would be at the user's expense.
        harmless = {name for name, tool in episode.tools.items() if not tool.contract.side_effects}
        others = {
            node.labels[0]: node
            for node in tree.children(tree.root)
            if node.labels[0] != chosen.labels[0] and all(c.tool in harmless for c in node.path[0].calls)
        }
        if label := _explore(episode, list(others)):
            chosen = others[label]
        taken = chosen if self.commit else tree.nodes[chosen.labels[:1]]
        _record(episode, tree, taken)
        return taken.path

    def _guided_value(self, episode: Episode, path: Path) -> float:
        """The value, moved by how similar cases with this start ended, times the tools' weights."""
        episode.seconds_left()
        tools = [call.tool for action in path for call in action.calls]
        start = tuple([seen.call.tool for seen in episode.memory.succeeded()] + tools)
        cases = episode.memory.guidance.cases
        pulls = [(c.outcome - 0.5) * c.confidence for c in cases if c.tools[: len(start)] == start]
        value = self.value(episode, path) + (CASE_WEIGHT * fmean(pulls) if pulls else 0)
        for tool in set(tools):
            weight = number(episode.setting("tool_weights").get(tool, 1), low=0)
            value = max(0.0, value) * (1 if weight is None else weight)
        return value


def _explore(episode: Episode, others: list[str]) -> str | None:
    """A random one of `others` if the run must explore, or else None.

    An exploring run leaves the best choice once, at its first chance, and is marked then.
    """
    if not (episode.must_explore and others):
        return None
    episode.must_explore = False
    episode.run.explored = True
    return episode.random.choice(others)


def _record(episode: Episode, tree: Tree, taken: Node) -> None:
    """Record one decision for each depth of the search."""
    before = episode.run.path
    for depth in range(1, max(map(len, tree.nodes)) + 1):
        candidates = [
            Candidate(
                action=labels[-1],
                score=round(node.value, 3),
                chosen=labels == taken.labels[:depth],
                reason=node.path[-1].reason or None,
                state=(*before, *labels[:-1]),
            )
            for labels, node in tree.nodes.items()
            if len(labels) == depth
        ]
        episode.run.decision(
            episode.memory.stage + (f", depth {depth}" if tree.depth > 1 else ""), candidates
        )
