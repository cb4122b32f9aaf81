"""NVTX annotations, which any profiler sees. They go through NVIDIA's `nvtx` package."""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


@functools.cache
def _nvtx() -> Any:
    return importlib.import_module("nvtx")  # It imports NumPy, so it waits until it is needed.


def _printable(message: object) -> str:
    return str(message).encode(errors="backslashreplace").decode().replace("\0", "\\0")


class range:
    """Names a stretch of time: as `with`, as `async with`, or as a decorator.

    `with` makes a push/pop range, which owns the GPU work that its thread launches. Coroutines
    take turns on one thread and do not nest, so the async forms make a start/end range.
    """

    def __init__(self, message: str, *, domain: str | None = None) -> None:
        self._message = _printable(message)
        self._domain = domain
        self._started: list[object] = []

    def __enter__(self) -> None:
        _nvtx().push_range(self._message, domain=self._domain)

    def __exit__(self, *_: object) -> None:
        _nvtx().pop_range(self._domain)

    async def __aenter__(self) -> None:
        self._started.append(_nvtx().start_range(self._message, domain=self._domain))

    async def __aexit__(self, *_: object) -> None:
        _nvtx().end_range(self._started.pop())

    def __call__(self, function: F) -> F:
        @functools.wraps(function)
        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        @functools.wraps(function)
        async def awaited(*args: Any, **kwargs: Any) -> Any:
            async with range(self._message, domain=self._domain):
                return await function(*args, **kwargs)

        return cast(F, awaited if inspect.iscoroutinefunction(function) else plain)


def mark(message: str, *, domain: str | None = None) -> None:
    """Names a moment."""
    _nvtx().mark(_printable(message), domain=domain)
