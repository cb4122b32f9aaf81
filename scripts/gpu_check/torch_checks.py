"""Checks on a PyTorch job, which also cover the runtime API and NVTX."""

from __future__ import annotations

import functools
import importlib.util
import json
import sys
from typing import Any

from . import torch_job
from .machine import Machine, Skip, require, require_equal

JOB = (sys.executable, torch_job.__file__)
TIME_TOLERANCE = 0.10


def findings(output: str) -> dict[str, Any]:
    return json.loads(output.splitlines()[-1])


@functools.cache
def reference(machine: Machine) -> dict[str, Any]:
    """What the job reports without warpline."""
    if not importlib.util.find_spec("torch"):
        raise Skip(f"{sys.executable} has no PyTorch")
    with machine.start(*JOB, "reference") as job:
        status, output = job.wait()
        if status == torch_job.EXIT_NO_GPU:
            raise Skip("this PyTorch cannot use the GPU")
        if status != 0:
            raise job.failure(f"ended with status {status}, without warpline")
    return findings(output)


def torch(machine: Machine) -> str:
    theirs = reference(machine)
    if not theirs["kernels"]:
        raise Skip("torch.profiler itself records no kernels here")
    flags = ["--capture-range=cudaProfilerApi", "--capture-range-end=stop"]
    ours = findings(machine.profile("torch", flags, *JOB, "range"))
    kernels = machine.events("torch")["kernel"]
    require_equal("kernels, beside torch.profiler", kernels, theirs["kernels"])

    rows = machine.rows("torch", "cuda_gpu_kern_sum").values()
    ratio = sum(row["Total Time (ns)"] for row in rows) / theirs["kernel_ns"]
    require(abs(ratio - 1) <= TIME_TOLERANCE, f"kernel time is x{ratio:.3f} torch.profiler's")

    steps = machine.rows("torch", "nvtx_pushpop_sum", "Range").get(":step", {}).get("Instances")
    require_equal("NVTX ranges named step", steps, torch_job.STEPS)
    calls = machine.rows("torch", "cuda_api_sum")
    require("cudaLaunchKernel" in calls, "no cudaLaunchKernel call was recorded")
    launches = sum(row["Num Calls"] for name, row in calls.items() if "Launch" in name)
    require_equal("launch calls", launches, kernels)

    base = theirs["seconds"]
    return (
        f"{kernels:,} kernels, as torch.profiler has, with x{ratio:.3f} its kernel time\n"
        f"a step takes {base * 1000:.1f} ms; x{ours['seconds'] / base:.2f} under warpline, "
        f"x{theirs['profiled_seconds'] / base:.2f} under torch.profiler"
    )


def two_profilers(machine: Machine) -> str:
    per_run = reference(machine)["kernels"]
    theirs = findings(machine.profile("both", [], *JOB, "reference"))["kernels"]
    ours = machine.events("both")["kernel"]
    # The job runs its steps three times: to warm up, bare, and under torch.profiler.
    require(ours >= 3 * per_run, f"expected {3 * per_run} kernels or more, found {ours}")
    return f"a job that uses torch.profiler ran; warpline got {ours:,} kernels, and it {theirs:,}"
