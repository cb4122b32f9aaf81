"""Starting torch_job.py, and what it reports without warpline."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .machine import Failure, Machine, Process, Skip

JOB = (sys.executable, Path(__file__).with_name("torch_job.py"))
EXIT_NO_GPU = 77


def require_torch(machine: Machine) -> None:
    outcome = start_plain_job(machine)
    if isinstance(outcome, Exception):
        raise outcome


@functools.cache
def start_plain_job(machine: Machine) -> Process | Failure | Skip:
    """One job serves all the checks. A failure is kept too, so that each does not wait for it."""
    if not importlib.util.find_spec("torch"):
        return Skip(f"{sys.executable} has no PyTorch")
    job = machine.cleanup.enter_context(machine.start(*JOB))
    try:
        job.request("run training")
    except Failure as failure:
        if job.wait()[0] == EXIT_NO_GPU:
            return Skip("this PyTorch cannot use the GPU")
        return failure
    return job


def plain_job(machine: Machine) -> Process:
    require_torch(machine)
    job = start_plain_job(machine)
    assert isinstance(job, Process)
    return job


@functools.cache
def reference(machine: Machine, work: str, detail: str = "") -> dict[str, Any]:
    """What torch.profiler finds in that work, with the step's time before and under it."""
    job = plain_job(machine)
    bare = job.request(f"run {work}")
    job.request(f"on {detail}")
    profiled = job.request(f"run {work}")
    found = {**job.request("off"), **bare, "profiled_seconds": profiled["seconds"]}
    if not found["kernels"]:
        raise Skip("torch.profiler itself records no kernels here")
    return found


@contextlib.contextmanager
def launch(machine: Machine, session: str, *flags: str) -> Iterator[Process]:
    require_torch(machine)
    with machine.launch(session, *JOB, flags=flags) as job:
        yield job
        job.finish()


@functools.cache
def shared_job(machine: Machine, session: str, *flags: str) -> Process:
    """A launched job that serves several checks, since PyTorch is slow to start."""
    require_torch(machine)
    return machine.cleanup.enter_context(machine.launch(session, *JOB, flags=flags))


def capture(machine: Machine, session: str, job: Process, work: str) -> dict[str, Any]:
    """Builds the work, and then records one run of it into WORK.wpl."""
    job.request(f"run {work}")
    machine.start_capture(session)
    answer = job.request(f"run {work}")
    machine.stop_capture(session, work)
    return answer
