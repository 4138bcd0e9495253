"""The current span of a run that is in a generator.

What a generator makes current stays so for its reader after each `yield`. So it makes a stand-in current,
which is the run's span to the generator, and to the reader the span that was there before.
"""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, cast
from weakref import WeakValueDictionary

from opentelemetry import context, trace

from vetloop_sdk.tracing.providers import Place, as_current

_IN_A_RUN = context.create_key("vetloop-run")
# The innermost open run of each generator, by the id of its frame.
_open: WeakValueDictionary[int, "_Stream"] = WeakValueDictionary()


@trace.Span.register
class _Stream:
    def __init__(self, span: trace.Span, frame: FrameType) -> None:
        self.span, self.place = span, Place()
        self.frame: FrameType | None = frame
        before: Any = trace.get_current_span()
        follows = isinstance(before, _Stream)
        self.outside: trace.Span = before.outside if follows else before
        self.earlier: list[_Stream] = before.open_streams() if follows else []
        self.within: _Stream | None = before.speaking() if follows else None
        marker = context.get_value(_IN_A_RUN)
        self.outside_is_a_run: bool = (
            marker.outside_is_a_run or (not follows and marker.speaking() is not None)
            if isinstance(marker, _Stream)
            else bool(marker)
        )

    def open_streams(self) -> list["_Stream"]:
        return [one for one in (*self.earlier, self) if one.frame]

    def speaking(self) -> "_Stream | None":
        """The stream that the calling code works for, if that can be told."""
        frame = inspect.currentframe()
        while frame:
            if stream := _open.get(id(frame)):
                return stream
            frame = frame.f_back
        # The context that a run began in is its reader's. A copy is that of a task or thread that it started.
        starters = [one for one in self.open_streams() if not one.place.is_here()]
        innermost = [one for one in starters if all(other.within is not one for other in starters)]
        return innermost[0] if len(innermost) == 1 else None

    def meant(self) -> trace.Span:
        return stream.span if (stream := self.speaking()) else self.outside

    def __getattr__(self, name: str) -> Any:
        return getattr(self.meant(), name)


def current_span() -> trace.Span:
    """The current span itself, and never a stand-in."""
    span: Any = trace.get_current_span()
    return span.meant() if isinstance(span, _Stream) else cast(trace.Span, span)


def in_a_run() -> bool:
    marker = context.get_value(_IN_A_RUN)
    if isinstance(marker, _Stream):
        return marker.outside_is_a_run or marker.speaking() is not None
    return bool(marker)


@contextmanager
def as_the_runs(span: trace.Span, generator: FrameType | None) -> Iterator[None]:
    """Make a run's span current. `generator` is the frame that holds the run's block, if that can yield."""
    if generator is None:
        with as_current(span, context.set_value(_IN_A_RUN, True)):
            yield
        return
    stream, key = _Stream(span, generator), id(generator)
    before, around = context.get_current(), _open.get(key)
    own = trace.set_span_in_context(cast(trace.Span, stream), context.set_value(_IN_A_RUN, stream))
    _open[key] = stream
    context.attach(own)
    try:
        yield
    finally:
        stream.frame, stream.earlier, stream.within = None, stream.open_streams()[:-1], None
        _open.pop(key, None)
        if around and around.frame:
            _open[key] = around
        if context.get_current() is own:  # Else it is another stream's turn, or another context.
            context.attach(before)
