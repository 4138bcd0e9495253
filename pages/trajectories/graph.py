"""The decision graph: one column for each depth, the best path along the top."""

from collections import defaultdict

from markupsafe import Markup

from core.base.text import counted, opening
from core.runs.decisions import Branch, decision_graph
from core.trajectories.run_review import OpenRun
from pages.trajectories.surface import surface, url
from pages.widgets.text import joined

_MOST_DRAWN = 3000
# In hundredths of a column: how much a candidate takes, leaving the rest to the edges.
_WIDTH = 86
_GAP_ROWS = 0.4
_LEGEND = {
    "tj-best": "Best-scoring path",
    "tj-kept": "Chosen",
    "tj-pruned": "Pruned",
    "tj-close": "Close call",
}


def show_graph(opened: OpenRun) -> None:
    branches = decision_graph(opened.tree)
    rows = _rows(branches[:_MOST_DRAWN])
    columns, height = max(branch.depth for branch in rows) + 1, max(rows.values()) + 1
    best_last = sorted(rows, key=lambda branch: (branch.on_best_path, branch.candidate.chosen))
    graph = Markup(
        '<div class="tj-graph"><div style="--columns:{0};--rows:{1:g}">'
        '<svg viewBox="0 0 {2} {1:g}" preserveAspectRatio="none" aria-hidden="true">{3}</svg>{4}</div></div>'
    ).format(
        columns,
        height,
        columns * 100,
        joined(_edge(branch, branch.parent, rows) for branch in best_last if branch.parent),
        joined(_box(branch, row, opened.id) for branch, row in rows.items()),
    )
    surface(_summary(branches) + graph, "graph")


def _rows(branches: list[Branch]) -> dict[Branch, float]:
    """The row of each branch in the graph.

    Siblings stay together, best first, as near to their parent's row as the column allows.
    """
    columns: defaultdict[int, defaultdict[Branch | None, list[Branch]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for branch in branches:
        columns[branch.depth][branch.parent].append(branch)
    rows: dict[Branch, float] = {}
    for _, families in sorted(columns.items()):
        free = 0.0
        for parent in sorted(families, key=lambda parent: rows[parent] if parent else 0):
            free = max(free, rows[parent] if parent else 0)
            for branch in sorted(families[parent], key=_rank, reverse=True):
                rows[branch] = free
                free += 1
            free += _GAP_ROWS
    return rows


def _rank(branch: Branch) -> tuple[bool, bool, float]:
    return branch.on_best_path, branch.candidate.chosen, branch.candidate.score or 0


def _style(branch: Branch) -> str:
    if branch.on_best_path:
        return "tj-best"
    return "tj-kept" if branch.candidate.chosen else "tj-close" if branch.close_call else "tj-pruned"


def _edge(branch: Branch, parent: Branch, rows: dict[Branch, float]) -> Markup:
    start, end = parent.depth * 100 + _WIDTH, branch.depth * 100
    bend, above, below = (start + end) / 2, rows[parent] + 0.5, rows[branch] + 0.5
    path = f"M{start} {above:g}C{bend} {above:g} {bend} {below:g} {end} {below:g}"
    return Markup('<path class="{}" d="{}"/>').format(_style(branch), path)


def _box(branch: Branch, row: float, run_id: str) -> Markup:
    candidate, style = branch.candidate, _style(branch)
    tip = [opening(candidate.action, 500), _LEGEND[style], opening(candidate.reason or "", 500)]
    return Markup(
        '<a class="tj-branch {}" href="{}" title="{}" style="--column:{};--row:{:g}">'
        "<span>{}</span><b>{}</b></a>"
    ).format(
        style,
        url(run=run_id, view="steps", step=branch.ref),
        "\n".join(filter(None, tip)),
        branch.depth,
        row,
        opening(candidate.action, 100),
        "" if candidate.score is None else f"{candidate.score:.4g}",
    )


def _summary(branches: list[Branch]) -> Markup:
    weighed = [branch for branch in branches if branch.ref]
    words = (
        f"{counted(len(weighed), 'candidate')} in {counted(len({one.ref for one in weighed}), 'decision')}: "
        f"{sum(one.candidate.chosen for one in weighed):,} chosen, "
        f"{counted(sum(one.close_call for one in weighed), 'close call')}"
    )
    if len(branches) > _MOST_DRAWN:
        words += f". The first {_MOST_DRAWN:,} are drawn"
    keys = joined(Markup('<span class="tj-branch {}">{}</span>').format(*key) for key in _LEGEND.items())
    return Markup('<div class="tj-bar"><b>{}</b><span class="tj-legend">{}</span></div>').format(words, keys)
