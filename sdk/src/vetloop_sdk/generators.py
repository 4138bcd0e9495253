"""Agents that stream. Python runs a generator in the context of whoever reads it, and not in its own."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextvars import Context, copy_context
from types import FrameType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_YIELDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_ENTERS = ("__enter__", "__aenter__")


def streaming(function: Function) -> Function:
    """Give a generator, sync or async, a context of its own, as a task has.

    Its run and its open spans then last over each `yield`, in whichever thread or task it is resumed.
    """

    @functools.wraps(function)
    def stream(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _Within(copy_context(), function(*args, **kwargs)))

    @functools.wraps(function)
    async def stream_async(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        own, inner = copy_context(), function(*args, **kwargs)
        step = inner.asend(None)
        while True:
            try:
                item = await _Within(own, step)
            except StopAsyncIteration:
                return
            try:
                step = inner.asend((yield item))
            except BaseException as error:
                step = inner.athrow(error)

    if inspect.isasyncgenfunction(function):
        return cast(Function, stream_async)
    if inspect.isgeneratorfunction(function):
        return cast(Function, stream)
    raise TypeError("@streaming is for a function that yields. Put it under any other decorator.")


def generator_entering(frame: FrameType | None) -> FrameType | None:
    """The frame of the generator whose `with` called `frame`, or None if that is an ordinary function's.

    A context manager's own frames are passed over, since the block is its caller's.
    """
    while frame and (_in_contextlib(frame) or frame.f_code.co_name in _ENTERS or _is_manager(frame)):
        frame = frame.f_back
    return frame if frame and frame.f_code.co_flags & _YIELDS else None


def _in_contextlib(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") == "contextlib"


def _is_manager(frame: FrameType) -> bool:
    caller = frame.f_back
    return caller is not None and _in_contextlib(caller) and caller.f_code.co_name in _ENTERS


class _Within:
    """A generator or an awaitable, each step of which is run in one context."""

    def __init__(self, context: Context, inner: Any) -> None:
        self._context, self._inner = context, inner

    def __iter__(self) -> Generator[Any, Any, Any]:
        resume, value = self._inner.send, None
        while True:
            try:
                item = self._context.run(resume, value)
            except StopIteration as end:
                return end.value
            try:
                resume, value = self._inner.send, (yield item)
            except BaseException as error:
                resume, value = self._inner.throw, error

    __await__ = __iter__
