"""Regions of a task that are recorded by themselves, under capture="manual"."""

from collections.abc import Iterable

from .._threads import off_loop
from ._options import DEFAULT_REPORTS, checked_reports
from ._profile import Region, current_profile

__all__ = ["profile", "range"]


class range:
    """Records a `with` or `async with` block, which gets its own summary and trace.

    It does nothing in a task that is not being profiled. In an async task, use `async with`:
    a plain `with` holds up the event loop while the trace is written and uploaded.
    """

    def __init__(
        self, name: str, *, reports: Iterable[str] = DEFAULT_REPORTS, attach: bool = True
    ) -> None:
        self._name = str(name)
        self._reports = checked_reports(reports)
        self._attach = attach
        self._entered: list[Region | None] = []

    def _next_region(self) -> Region | None:
        task = current_profile.get()
        self._entered.append(task.region(self._name, self._reports, self._attach) if task else None)
        return self._entered[-1]

    def __enter__(self) -> None:
        if region := self._next_region():
            region.begin()

    def __exit__(self, *_: object) -> None:
        if region := self._entered.pop():
            region.end()

    async def __aenter__(self) -> None:
        if region := self._next_region():
            await off_loop(region.begin, undo=region.end)

    async def __aexit__(self, *_: object) -> None:
        if region := self._entered.pop():
            await off_loop(region.end)


profile = range
