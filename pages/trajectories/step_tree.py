"""The step tree: one row for each step, with the path to a failure in red and a bar for its time."""

from collections.abc import Collection
from urllib.parse import quote

from markupsafe import Markup, escape

from core.runs.outline import failing_path, timeline
from core.runs.signals import SIGNALS
from core.runs.tree import Node
from core.trajectories.run_review import OpenRun
from pages.trajectories.badges import signal_tone
from pages.trajectories.surface import url
from pages.widgets.text import badge
from pages.widgets.trajectory import steps
from pages.widgets.trajectory.values import glance

_DEEPEST_INDENT = 10


def step_tree(opened: OpenRun, matches: Collection[str]) -> Markup:
    """A run's step tree as HTML.

    Thousands of rows may be drawn, so they are plain strings, with each value escaped by hand.
    """
    red, bars = failing_path(opened.tree), timeline(opened.tree)
    parents = {node.parent for node in opened.tree}
    marked, scored = {*opened.marks.values(), opened.blamed}, {score.step for score in opened.scores}
    address = escape(url(run=opened.id))
    rows = []
    for node in opened.tree:
        ref, step = node.ref, node.step
        labels = [badge("Went wrong here", "bad")] if ref in marked else []
        labels += [badge("Match", "info")] if ref in matches else []
        labels += [badge("Scored")] if ref in scored else []
        labels += [
            badge(SIGNALS[signal.name], signal_tone(signal.name))
            for signal in opened.signals.get(ref, ())
            if not signal.name.startswith("error")
        ]
        state = "tj-failed" if step.error else "tj-failing" if ref in red else ""
        folding = ' aria-expanded="true"><i class="tj-toggle"></i>' if ref in parents else ">"
        rows.append(
            f'<a role="treeitem" tabindex="-1" class="{state}" '
            f'href="{address}&amp;step={quote(ref, safe="")}" '
            f'data-step="{escape(ref)}" aria-level="{node.depth + 1}" '
            f'style="--depth:{min(node.depth, _DEEPEST_INDENT)}"{folding}{steps.icon(step)}'
            f"<b>{escape(steps.title(step))}{''.join(labels)}</b>"
            f"<span>{escape(glance(step.error) or steps.gist(step, 90))}</span>{_timing(node, bars)}</a>"
        )
    nested = "tj-nested" if len(parents) > 1 else ""
    return Markup(
        f'<div class="tj-tree {nested}" role="tree" aria-label="Steps" tabindex="0">{"".join(rows)}</div>'
    )


def _timing(node: Node, bars: dict[str, tuple[float, float]]) -> str:
    took = f"<time>{steps.took(node.step)}</time>"
    if node.ref not in bars:
        return took
    start, length = bars[node.ref]
    return f'{took}<u class="tj-time" style="--start:{start:.1%};--length:{length:.1%}"></u>'
