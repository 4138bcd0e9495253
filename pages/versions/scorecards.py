"""Each version's figures by task type, against the project's targets, and its tools."""

from collections.abc import Sequence
from functools import partial

import streamlit as st
from markupsafe import Markup

from core.base.figures import interval, percent
from core.base.text import counted
from core.policies.measures import COST, Measured
from core.policies.performance import Performance, Scorecard, VersionPerformance, performance, tool_use
from core.policies.samples import RECENT_RUNS, has_unlabelled_runs
from core.policies.targets import Targets, TargetStatus, standing
from core.policies.versions import Listed
from core.runs.exclusions import left_out_note
from core.runs.signals import ERROR_KINDS
from pages.versions.parts import NO_TYPE, cell, choose, spread, unknown
from pages.versions.targets import COLUMNS, Column, edit_targets
from pages.widgets import links, text
from pages.widgets.session import reading

_NO_LABEL = "Unlabelled runs"
_MOST_VERSIONS, _SHOWN_AT_FIRST, _MOST_TOOLS = 6, 2, 50
_TONES: dict[TargetStatus, text.Tone] = {"met": "good", "missed": "bad", "unclear": "warn"}


def show_performance(listed: Sequence[Listed]) -> None:
    with reading() as ctx:
        names = [entry.label for entry in sorted(listed, key=lambda entry: entry.state != "live")]
        names += [_NO_LABEL] * has_unlabelled_runs(ctx)
        if not names:
            text.empty(
                "No runs yet", "Each version's success, steps, tools, latency and cost will show here."
            )
            links.link("Import runs", "import")
            return
        chosen = st.multiselect(
            "Versions",
            names,
            names[:_SHOWN_AT_FIRST],
            max_selections=_MOST_VERSIONS,
            key="of",
            bind="query-params",
        )
        if not chosen:
            text.empty("No version chosen", "Choose one or more above.")
            return
        found, targets = performance(ctx, [*map(_label, chosen)]), Targets.load(ctx)
    _lead(found.versions[0], targets, found.metric.unit)
    _table(found, targets)
    types = sorted(
        {name for each in found.versions for name in each.task_types if name} | {*targets.task_types}
    )
    with st.expander("Targets", icon=":material/flag:"):
        edit_targets(targets, types)
    _tools(chosen)


def _label(name: str) -> str | None:
    return None if name == _NO_LABEL else name


def _lead(version: VersionPerformance, targets: Targets, unit: str) -> None:
    """Show the headline: how a version stands against its targets.

    It is about the first version chosen, which at first is the live one.
    """
    name = version.label or "The agent"
    cards = [(None, version.overall), *((kind, card) for kind, card in version.task_types.items() if kind)]
    judged = [
        (f"{column.title} on {kind}" if kind else f"{column.title} overall", verdict)
        for kind, card in cards
        for column in COLUMNS
        if (
            verdict := standing(
                column.name, card.figures[column.name].estimate, targets.target(column.name, kind)
            )
        )
    ]
    success = version.overall.figures["success"]
    if missed := [what for what, verdict in judged if verdict == "missed"]:
        text.answer(f"{name} misses {counted(len(missed), 'target')}", "; ".join(missed[:8]) + ".", "bad")
    elif judged:
        close = sum(verdict != "met" for _, verdict in judged)
        detail = f"Met: {len(judged) - close}. Too close to call: {close}."
        text.answer(f"{name} has not clearly missed any target", detail, "warn" if close else "good")
    elif success.why_unknown:
        text.answer(f"{name} has no success rate yet", success.why_unknown, "muted")
    else:
        rate = success.estimate
        headline = f"{name} passes {percent(rate.value)} of {counted(rate.n, unit)} ({interval(rate)})"
        text.answer(headline, "Set targets below to see where it falls short.")


def _table(found: Performance, targets: Targets) -> None:
    rows: list[list[object]] = []
    row = partial(_row, targets, found.metric.unit)
    for version in found.versions:
        name = links.anchor(version.label, "versions", version=version.label) if version.label else _NO_LABEL
        only = next(iter(version.task_types)) if len(version.task_types) == 1 else None
        rows.append(row(Markup("<b>{}</b>").format(name), version.overall, only, only or ""))
        if len(version.task_types) > 1:
            rows += [row(kind or NO_TYPE, card, kind) for kind, card in version.task_types.items()]
    with st.container(key="scorecards"):
        text.table(["Version and task type", *(column.title for column in COLUMNS)], rows, widths=["19%"])
    text.html(
        '<ul class="vl-note vl-footnotes">{}</ul>',
        text.joined(Markup("<li>{}</li>").format(line) for line in _footnotes(found)),
    )


def _row(
    targets: Targets, unit: str, name: object, card: Scorecard, task_type: str | None, about: str = ""
) -> list[object]:
    figures = (
        _figure(each, card.figures[each.name], targets.target(each.name, task_type), unit) for each in COLUMNS
    )
    return [cell(name, " · ".join(filter(None, [about, counted(card.runs, unit)]))), *figures]


def _figure(column: Column, found: Measured, target: float | None, unit: str) -> Markup:
    if found.why_unknown:
        return unknown(found.why_unknown)
    estimate, show = found.estimate, column.show
    shown = cell(show(estimate.value), spread(estimate, show, counted(estimate.n, column.counts or unit)))
    if verdict := standing(column.name, estimate, target):
        return shown + text.badge(f"target {show(target)}: {verdict}", _TONES[verdict])
    return shown


def _footnotes(found: Performance) -> list[str]:
    metric = found.metric
    passing = "pass" if metric.scale.binary else f"score {metric.scale.pass_rule}"
    success = f"Success is the share of {metric.unit}s that {passing} on “{metric.dimension}”"
    caution = f"{metric.caveat} {metric.assumption}".strip()
    lines = [f"{success}, scored by {metric.series}. {caution}".strip()] if metric.series else []
    lines.append(
        "Tool-call accuracy is the share of calls without a logged error. A reflection recovers when the "
        "next tool call works and the run does not crash. "
        f"Steps, latency and cost are means for a {metric.unit}. "
        "Each range is a 95% confidence interval."
    )
    reasons: dict[str, list[str]] = {}
    for version in found.versions:
        name = version.label or _NO_LABEL
        for column in COLUMNS:
            if why := version.overall.figures[column.name].why_unknown:
                reasons.setdefault(f"{column.title}: {why}", []).append(name)
        if listed := version.overall.figures[COST.name].from_list_prices:
            lines.append(
                f"{name}: the cost of {counted(listed, metric.unit)} is an estimate, "
                "from tokens and list prices."
            )
        if version.reliability:
            chances = (
                f"{k}: {percent(each.value)} ({interval(each)})"
                for k, each in enumerate(version.reliability, 1)
            )
            tasks = counted(version.reliability[0].n, "task")
            lines.append(
                f"Chance that k attempts at a task all pass (pass^k) for {name}, from {tasks}. "
                f"{'; '.join(chances)}."
            )
        if version.more_task_types:
            lines.append(
                f"{name} has {counted(version.more_task_types, 'rarer task type')}, counted in its total."
            )
    lines += [
        why if len(names) == len(found.versions) else f"{why.removesuffix('.')} ({', '.join(names)})."
        for why, names in reasons.items()
    ]
    if excluded := sum(version.excluded for version in found.versions):
        lines.append(left_out_note(excluded, unit=metric.unit))
    capped = any(version.capped for version in found.versions)
    return lines + [f"Only each version's latest {RECENT_RUNS:,} {metric.unit}s are used."] * capped


def _tools(names: list[str]) -> None:
    text.heading("Tools")
    with st.container(width=420):
        name = choose("Of version", "tools", names, names[0]) if len(names) > 1 else names[0]
    with reading() as ctx:
        tools = tool_use(ctx, _label(name))
    if not tools:
        text.note("No run of this version logs a tool call.")
        return
    rows = (
        [
            links.anchor(tool.name or "(no name)", "trajectories", version=_label(name), tool=tool.name),
            f"{tool.failure_rate.n:,}",
            Markup('{} <span class="vl-note">{}</span>').format(
                percent(tool.failure_rate.value), interval(tool.failure_rate)
            ),
            *(
                links.anchor(
                    f"{calls:,}", "trajectories", version=_label(name), tool=tool.name, signal=f"error:{kind}"
                )
                if (calls := tool.failures[kind])
                else Markup('<span class="vl-note">0</span>')
                for kind in ERROR_KINDS
            ),
        ]
        for tool in tools[:_MOST_TOOLS]
    )
    text.table(["Tool", "Calls", "Failed", *map(str.title, ERROR_KINDS)], rows)
    if more := tools[_MOST_TOOLS:]:
        text.note(f"Not listed: {counted(len(more), 'tool')} with fewer failures.")
