"""Checks on the sources beyond CUDA and NVTX."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from .machine import Machine, Skip, require
from .torch_session import JOB, require_torch


def clock(machine: Machine) -> str:
    """No document promises the first of these, and before CUPTI 13.2 there is no other sign."""
    library = machine.environment.get("WARPLINE_CUPTI")
    if not library:
        raise Skip("name the CUPTI library in WARPLINE_CUPTI")
    probe = Path(__file__).with_name("clock_probe.py")
    found = json.loads(machine.run(sys.executable, probe, library))
    require(any(found.values()), "this CUPTI gives no sign that the job's own profiler has started")
    return (
        f"cuptiGetTimestamp calls the registered clock: {found['shows_clock']}; "
        f"enabled kinds can be listed: {found['lists_kinds']}"
    )


def metrics(machine: Machine) -> str:
    flags = ["--gpu-metrics-devices=all", "--gpu-metrics-frequency=50"]
    machine.profile("metrics", flags, machine.workload, "launches")
    found = machine.rows("metrics", "gpu_metrics_sum")
    warnings = "".join(f"\n{warning}" for warning in machine.info("metrics")["warnings"])
    for name in ("Power (W)", "SM clock (MHz)", "Temperature (C)", "Memory used (MiB)"):
        require(found.get(name, {}).get("Max", 0) > 0, f"there is no {name}{warnings}")
    ids = [device["id"] for device in machine.info("metrics")["devices"]]
    require(0 in ids and 100 not in ids, "NVML's and CUPTI's UUIDs of GPU 0 do not match")
    return f"{len(found)} metrics; activity counters: {'SM activity (%)' in found}"


def memory(machine: Machine) -> str:
    machine.profile("memory", ["--cuda-memory-usage=true"], machine.workload)
    peak = max((row["Peak (MB)"] for row in machine.table("memory", "cuda_memory_sum")), default=0)
    require(12.58 <= peak < 20, f"three buffers of 4 MiB gave a peak of {peak} MB")
    return f"three buffers of 4 MiB gave a peak of {peak} MB"


def libraries(machine: Machine) -> str:
    require_torch(machine)
    flags = ["-t", "cuda,nvtx,cublas,cudnn,osrt"]
    steps = json.loads(machine.profile("libraries", flags, *JOB, "run:convolution"))["steps"]
    found = []
    for library in ("cublas", "cudnn"):
        count = sum(row["GPU Ops"] for row in machine.table("libraries", f"{library}_api_sum"))
        require(count >= steps, f"{count} GPU operations lie in calls of {library}")
        found.append(f"{count} in {library}")
    return f"GPU operations: {', '.join(found)}"
