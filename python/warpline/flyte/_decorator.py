"""@nsys_profile."""

import types
from collections.abc import Callable, Iterable
from typing import Any, Literal, Protocol, TypeVar, overload

from flyte.extend import TaskTemplate

from . import _options
from ._options import DEFAULT_DOMAINS, DEFAULT_REPORTS, Options, checked
from ._profile import run_profiled
from ._runtime import wrapper_variables

Task = TypeVar("Task")
Engine = Literal["auto", "native", "nsys"]


class Decorator(Protocol):
    @overload
    def __call__(self, task: Task, /) -> Task: ...

    @overload
    def __call__(
        self,
        *,
        trace: Iterable[str] = ...,
        sample: str | None = ...,
        capture: Literal["task", "manual"] = ...,
        reports: Iterable[str] = ...,
        attach_report: bool = ...,
        enabled: bool = ...,
        engine: Engine = ...,
        local: bool = ...,
        ranks: int | Iterable[int] | Literal["all"] = ...,
    ) -> Callable[[Task], Task]: ...


def _profile_in_place(task: Any, options: Options) -> None:
    """The task's environment holds this very object, and deploys it, so a copy would not do."""
    base = type(task)

    async def execute(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await run_profiled(
            options, self.short_name, lambda: base.execute(self, *args, **kwargs)
        )

    # In the class, unlike in the object, `execute` outlives task.override().
    members = {"execute": execute, "__module__": __name__}
    task.__class__ = types.new_class(
        base.__name__, (base,), exec_body=lambda ns: ns.update(members)
    )
    task.report = True
    # Tasks share reusable containers only while their variables are equal.
    if task.reusable is None or options.engine == "nsys":
        task.env_vars = {**(task.env_vars or {}), **wrapper_variables(options)}


def make_decorator(default_engine: Engine) -> Decorator:
    def nsys_profile(
        task: Any = None,
        /,
        *,
        trace: Iterable[str] = DEFAULT_DOMAINS,
        sample: str | None = None,
        capture: Literal["task", "manual"] = "task",
        reports: Iterable[str] = DEFAULT_REPORTS,
        attach_report: bool = True,
        enabled: bool = True,
        engine: Engine = default_engine,
        local: bool = False,
        ranks: int | Iterable[int] | Literal["all"] = 0,
    ) -> Any:
        """Profiles a Flyte task. It goes above @env.task, with or without arguments.

        Args:
            trace: What to record, such as "cuda", "nvtx" and "osrt".
            sample: The scope of CPU sampling, as in `--sample`.
            capture: "task" records the whole body; "manual" only `nsys.range` blocks.
            reports: The tables in the task's report.
            attach_report: Whether to upload the trace.
            enabled: False returns the task untouched.
            engine: "native" makes a .wpl. "nsys" and "auto" make a .nsys-rep where nsys works.
            local: Whether to profile local runs too.
            ranks: The ranks of a clustered task to profile, or "all".
        """
        if isinstance(task, str | list | tuple):  # The domains, given without their keyword.
            task, trace = None, task
        options = Options(
            trace=_options.checked_domains(trace),
            sample=None if sample is None else checked("sample", sample, _options.SAMPLE_SCOPES),
            capture=checked("capture", capture, ("task", "manual")),
            reports=_options.checked_reports(reports),
            attach_report=attach_report,
            engine=checked("engine", engine, ("auto", "native", "nsys")),
            local=local,
            ranks=_options.checked_ranks(ranks),
        )

        def decorate(target: Task) -> Task:
            if not isinstance(target, TaskTemplate):
                raise TypeError(
                    f"@nsys_profile needs a Flyte task, but got {target!r}. "
                    "Put @nsys_profile above @env.task, as the outermost decorator"
                )
            if enabled:
                _profile_in_place(target, options)
            return target

        return decorate if task is None else decorate(task)

    return nsys_profile
