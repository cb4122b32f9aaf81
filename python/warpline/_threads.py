"""Runs blocking work away from an event loop, and sees it through cancellation."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def in_thread(work: Callable[[], T]) -> "Future[T]":
    """A daemon thread, so that work which overran its deadline cannot hold up the job's exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def finish() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(finish,), name="warpline", daemon=True).start()
    return future


async def off_loop(work: Callable[[], object], undo: Callable[[], object] | None = None) -> None:
    """If cancelled meanwhile, it lets `work` end, runs `undo`, and only then passes that on."""
    import asyncio  # Slow to import, and a caller has it already.

    future = asyncio.wrap_future(in_thread(work))
    cancellation = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        if undo:
            await off_loop(undo)
        raise cancellation
    future.result()
