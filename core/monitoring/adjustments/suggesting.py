"""The rules that turn evidence into adjustments: context, then tool weights, then plan templates.

- Advice to call a tool: in a tenant and task type that is short of its target, the runs that call it pass 15
  points more often.
- A line in the prompt on checking arguments: a tool fails mostly for its arguments.
- `top_k` up by 2: most calls fill every place, more experiences are served, and the agent is short of its
  target.
- `top_k` down by 2: most calls fill every place, and scores fell after experiences were added.
- Putting the prompt or a setting back: scores fell after the live version changed it.
- A tool weight of 0.5: the tool fails, mostly not for its arguments.
- A plan template: among the latest 300 runs, those that follow a sequence pass 15 points more often.
"""

from collections import Counter
from collections.abc import Iterator

from core.base.text import opening
from core.guidance.log import latest_calls
from core.monitoring.adjustments.model import TIERS, AddToPrompt, Adjustment, Advise, SetPart, Tier
from core.monitoring.diagnosis.differences import FEWEST_RUNS, PASSING
from core.monitoring.diagnosis.examination import Examination
from core.monitoring.diagnosis.model import Figure
from core.monitoring.diagnosis.window import Seen, Window, grouped
from core.policies import versions
from core.policies.model import PROMPT, SETTING, Policy
from core.policies.versions import Version
from core.runs.bodies import load_runs
from core.runs.summary import WORKED
from core.runs.tree import TOOL_NAME, all_steps
from core.stats.intervals import wilson

TOP_K, WEIGHTS, TEMPLATES = (SETTING + name for name in ("top_k", "tool_weights", "plan_templates"))

_UNDONE: dict[str, Tier] = {
    PROMPT: "context",
    **{SETTING + name: "context" for name in ("top_k", "similarity_threshold", "size_budget", "past_cases")},
    WEIGHTS: "tool weights",
    TEMPLATES: "plan templates",
}
_LEAST_GAIN = 0.15
_LOWER_WEIGHT = 0.5
_CALLS_READ, _FEWEST_CALLS, _TOP_K_STEP, _HIGHEST_TOP_K = 1000, 100, 2, 10
_MOST_SCOPES, _LONGEST_PLAN, _LONGEST_KEY, _RUNS_CITED = 3, 8, 200, 10
_RUNS_OPENED = 20
_ONLY_A_PATTERN = "Those {}s may also have had easier tasks, so try it first."


def suggest(seen: Examination) -> list[Adjustment]:
    """The adjustments that the evidence suggests, smallest first.

    What has been dismissed or rolled back is left out when they are read.
    """
    live = versions.live(seen.ctx)
    policy = live.policy if live else Policy()
    plans = _is_planning_agent(seen)
    found = [
        *_undo_falls(seen, policy),
        *_advise_on_a_step(seen),
        *_mind_the_tools(seen, policy, weighs=plans or bool(policy.settings.tool_weights)),
        *(_size_guidance(seen, live) if live else ()),
        *(_plan(seen) if plans or policy.settings.plan_templates else ()),
    ]
    return sorted({one.id: one for one in found}.values(), key=lambda one: TIERS.index(one.tier))


def _is_planning_agent(seen: Examination) -> bool:
    """Whether the latest runs are by the SDK's agent, which reads tool weights and plan templates.

    Any other agent shows that it reads one of these settings by having it set.
    """
    keys = [run.key for run in seen.window.runs if run.whole][-_RUNS_OPENED:]
    steps = (step for run in load_runs(seen.ctx, keys).values() for step in all_steps(run.steps))
    return any(step.kind == "decision" and step.name == "plan" for step in steps)


def _undo_falls(seen: Examination, policy: Policy) -> Iterator[Adjustment]:
    for fall in seen.falls:
        for edit in fall.learned.edits if fall.learned else ():
            # To put back a part that a later version has changed again would undo that change too.
            if (tier := _UNDONE.get(edit.id)) and SetPart(part=edit.id, value=edit.after).held_by(policy):
                yield Adjustment(
                    tier=tier,
                    title=f"Put {edit.name} back to what {fall.before} had",
                    why=f"Scores fell after {fall.after}, which changed {fall.learned}.",
                    figures=fall.figures,
                    change=SetPart(part=edit.id, value=edit.before),
                )


def _size_guidance(seen: Examination, live: Version) -> Iterator[Adjustment]:
    """Suggest a higher or lower `top_k`, which matters only where calls fill all its places."""
    ctx, top_k, recent, unit = seen.ctx, live.policy.settings.top_k, seen.window.recent, seen.window.unit
    calls = latest_calls(ctx, _CALLS_READ)
    sizes = [len(call.given) - len(call.kept) for call in calls if call.version_key == live.key]
    full = wilson(sum(size >= top_k for size in sizes), len(sizes))
    if not top_k or len(sizes) < _FEWEST_CALLS or (full.low or 0) < 0.5:
        return
    filled = Figure.of("Guidance calls that reach top_k", full, of="call")
    if fall := next(iter(seen.falls), None):
        if fall.learned and fall.learned.swaps and top_k > _TOP_K_STEP:
            yield Adjustment(
                tier="context",
                title=f"Give fewer experiences at once: top_k from {top_k} to {top_k - _TOP_K_STEP}",
                why=f"Scores fell after {fall.after} changed {fall.learned}. It may be too much advice.",
                figures=[*fall.figures, filled],
                change=SetPart(part=TOP_K, value=top_k - _TOP_K_STEP),
            )
    elif top_k < min(_HIGHEST_TOP_K, len(versions.served(ctx, live.key))) and _short(seen.window, recent):
        yield Adjustment(
            tier="context",
            title=f"Give more experiences at once: top_k from {top_k} to {top_k + _TOP_K_STEP}",
            why="Most calls reach the limit, so advice that matches may be left out.",
            figures=[filled, Figure.of(f"{unit.title()}s that pass", PASSING.estimate(recent), of=unit)],
            change=SetPart(part=TOP_K, value=top_k + _TOP_K_STEP),
        )


def _mind_the_tools(seen: Examination, policy: Policy, *, weighs: bool) -> Iterator[Adjustment]:
    # A tool's name comes from runs, so only a plain one may reach the agent.
    for tool in (tool for tool in seen.tools if TOOL_NAME.fullmatch(tool.name)):
        if tool.commonest_error != "arguments":
            if weighs and policy.settings.tool_weights.get(tool.name, 1) > _LOWER_WEIGHT:
                yield Adjustment(
                    tier="tool weights",
                    title=f"Lower the weight of {tool.name} to {_LOWER_WEIGHT}",
                    why="It fails often, and not because of its arguments. With a lower weight, the agent "
                    "prefers plans that avoid it.",
                    figures=tool.figures,
                    change=SetPart(part=WEIGHTS, entry=tool.name, value=_LOWER_WEIGHT),
                )
        # An agent without a prompt from Vetloop uses its own, which this one line would replace.
        elif policy.prompt.strip():
            line = (
                f"Before you call {tool.name}, check each argument against the tool's description. "
                "If it refuses them, read its error and change them before you call it again."
            )
            yield Adjustment(
                tier="context",
                title=f"Tell the agent to check its arguments to {tool.name}",
                why="The tool often rejects the arguments that the agent gives it.",
                figures=tool.figures,
                change=AddToPrompt(line=line),
            )


def _advise_on_a_step(seen: Examination) -> Iterator[Adjustment]:
    """Suggest advice to call a tool, where the runs that call it pass more often.

    It works within a tenant, since an experience inherits the tenant of its evidence.
    """
    window, unit, failing = seen.window, seen.window.unit, {tool.name for tool in seen.tools}
    scopes = _weak_scopes(window, [*grouped(window.recent, lambda run: (run.tenant, run.task_type)).values()])
    for runs in scopes:
        called = {run.key: {name for name, ends in run.tool_use.items() if WORKED in ends} for run in runs}
        tools = sorted(filter(TOOL_NAME.fullmatch, set().union(*called.values()) - failing))
        best = _best([(name, {run.key for run in runs if name in called[run.key]}) for name in tools], runs)
        if best:
            tool, with_it, without = best
            task_type = str(runs[0].task_type)
            yield Adjustment(
                tier="context",
                title=f"Advise calling {tool} for tasks of the type {opening(task_type, 60)}",
                why=f"{unit.title()}s that call it pass more often. {_ONLY_A_PATTERN.format(unit)}",
                figures=_sides("with it", with_it, without, unit),
                change=Advise(
                    advice=f"Call {tool} before you answer.", task_type=task_type, tenant=runs[0].tenant
                ),
                run_ids=[run.id for run in with_it if run.passed and run.whole][-_RUNS_CITED:],
            )


def _plan(seen: Examination) -> Iterator[Adjustment]:
    unit = seen.window.unit
    for runs in _weak_scopes(seen.window, [*grouped(seen.window.recent, lambda run: run.task_type).values()]):
        if sum(len(run.tool_use) > 1 for run in runs) < FEWEST_RUNS:
            continue
        paths = seen.paths.of(runs)
        counts = Counter(tools for _, tools in paths if 1 < len(tools) <= _LONGEST_PLAN)
        plans = {" → ".join(tools): tools for tools, count in counts.items() if count >= FEWEST_RUNS}
        ways = [(name, {run.key for run, tools in paths if tools == plan}) for name, plan in plans.items()]
        if best := _best(ways, [run for run, _ in paths]):
            name, following, others = best
            task_type = str(runs[0].task_type)
            yield Adjustment(
                tier="plan templates",
                title=f"Plan tasks of the type {opening(task_type, 60)} as {name}",
                why=f"{unit.title()}s that take these steps in this order pass more often. "
                + _ONLY_A_PATTERN.format(unit),
                figures=_sides("in this order", following, others, unit),
                change=SetPart(part=TEMPLATES, entry=task_type, value=list(plans[name])),
            )


def _short(window: Window, runs: list[Seen], task_type: str | None = None) -> bool:
    return len(runs) >= 2 * FEWEST_RUNS and (PASSING.estimate(runs).high or 1) < window.goal(task_type)


def _weak_scopes(window: Window, scopes: list[list[Seen]]) -> list[list[Seen]]:
    """The scopes with a task type that fall short of their goal, the most failures first."""
    named = [runs for runs in scopes if (name := runs[0].task_type) and name == name.strip()[:_LONGEST_KEY]]
    weak = [runs for runs in named if _short(window, runs, runs[0].task_type)]
    return sorted(weak, key=lambda runs: -sum(not run.passed for run in runs))[:_MOST_SCOPES]


def _best(ways: list[tuple[str, set[int]]], runs: list[Seen]) -> tuple[str, list[Seen], list[Seen]] | None:
    """Of some ways to go about a task, each with its runs, the one that most clearly beats the rest."""
    found = []
    for name, keys in ways:
        own, others = [run for run in runs if run.key in keys], [run for run in runs if run.key not in keys]
        p_value = PASSING.rise(others, own, least=_LEAST_GAIN, comparisons=len(ways) * _MOST_SCOPES)
        if p_value is not None:
            found.append((p_value, name, own, others))
    return min(found)[1:] if found else None


def _sides(label: str, own: list[Seen], others: list[Seen], unit: str) -> list[Figure]:
    return [
        Figure.of(f"Pass rate {label}", PASSING.estimate(own), of=unit),
        Figure.of("Pass rate otherwise", PASSING.estimate(others), of=unit),
    ]
