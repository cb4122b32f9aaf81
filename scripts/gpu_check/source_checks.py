"""Checks on the sources beyond CUDA and NVTX."""

from __future__ import annotations

import json

from .machine import Machine, require, require_equal
from .torch_checks import JOB, reference
from .torch_job import STEPS


def table(machine: Machine, name: str, report: str) -> list[dict[str, float]]:
    return json.loads(machine.run(machine.warpline, "stats", "-r", report, "-fjson", f"{name}.wpl"))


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
    peak = max((row["Peak (MB)"] for row in table(machine, "memory", "cuda_memory_sum")), default=0)
    require(12.58 <= peak < 20, f"three buffers of 4 MiB gave a peak of {peak} MB")
    return f"three buffers of 4 MiB gave a peak of {peak} MB"


def libraries(machine: Machine) -> str:
    reference(machine)
    machine.profile("libraries", ["-t", "cuda,nvtx,cublas,cudnn,osrt"], *JOB, "convolution")
    found = []
    for library in ("cublas", "cudnn"):
        count = sum(row["GPU Ops"] for row in table(machine, "libraries", f"{library}_api_sum"))
        require(count >= STEPS, f"{count} GPU operations lie in calls of {library}")
        found.append(f"{count} in {library}")
    return f"GPU operations: {', '.join(found)}"


def operators(machine: Machine) -> str:
    reference(machine)
    machine.profile("operators", ["--pytorch"], *JOB, "convolution")
    found = machine.rows("operators", "op_sum", "Operator")
    require("aten::addmm" in found, f"aten::addmm launched nothing; these did: {list(found)}")
    require_equal("steps", len(table(machine, "operators", "step_sum")), STEPS - 1)
    return f"{len(found)} operators launched GPU work"
