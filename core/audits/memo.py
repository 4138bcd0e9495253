"""Results that are kept until what they rest on changes."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from cachetools import LRUCache

from core.base.workspace import Context, Workspace
from core.runs.arrivals import last_rewrite

Result = TypeVar("Result")

_MOST_KEPT = 4096


class _Memo:
    def __init__(self, _workspace: Workspace) -> None:
        self.entries: LRUCache[Hashable, tuple[object, Any]] = LRUCache(_MOST_KEPT)
        self.lock = threading.Lock()


def remembered(ctx: Context, name: Hashable, stamp: object, compute: Callable[[], Result]) -> Result:
    """What `compute` gave for `name` in this project, as long as `stamp` stays equal."""
    memo, key = ctx.workspace.service(_Memo), (ctx.project_key, name)
    stamp = stamp, last_rewrite(ctx)  # Callers' stamps count on runs and scores only being added.
    with memo.lock:
        kept = memo.entries.get(key)
    result: Result = kept[1] if kept and kept[0] == stamp else compute()
    with memo.lock:
        memo.entries[key] = stamp, result
    return result
