"""Checks on a PyTorch job, which also cover the runtime API, NVTX and the job's own profiler."""

from __future__ import annotations

import json
import time

from .machine import Machine, require, require_equal
from .torch_session import JOB, capture, launch, reference, shared_job


def torch(machine: Machine) -> str:
    theirs = reference(machine, "training")
    flags = ["--capture-range=cudaProfilerApi", "--capture-range-end=stop"]
    output = machine.profile("torch", flags, *JOB, "run:training", "range:training")
    ours = json.loads(output.splitlines()[-1])
    kernels = machine.events("torch")["kernel"]
    require_equal("kernels, beside torch.profiler", kernels, theirs["kernels"])

    rows = machine.rows("torch", "cuda_gpu_kern_sum").values()
    ratio = sum(row["Total Time (ns)"] for row in rows) / theirs["kernel_ns"]
    require(abs(ratio - 1) <= machine.tolerance, f"kernel time is x{ratio:.3f} torch.profiler's")

    steps = machine.rows("torch", "nvtx_pushpop_sum", "Range").get(":step", {}).get("Instances")
    require_equal("NVTX ranges named step", steps, ours["steps"])
    calls = machine.rows("torch", "cuda_api_sum")
    require("cudaLaunchKernel" in calls, f"cudaLaunchKernel is not among {list(calls)}")
    launches = sum(row["Num Calls"] for name, row in calls.items() if "Launch" in name)
    require_equal("launch calls", launches, kernels)

    base = theirs["seconds"]
    return (
        f"{kernels:,} kernels, as torch.profiler has, with x{ratio:.3f} its kernel time\n"
        f"a step takes {base * 1000:.1f} ms; x{ours['seconds'] / base:.2f} under warpline, "
        f"x{theirs['profiled_seconds'] / base:.2f} under torch.profiler"
    )


def torch_first(machine: Machine) -> str:
    """torch.profiler starts under --pytorch, after a graph was made. Then warpline starts."""
    per_run = reference(machine, "training")["kernels"]
    with launch(machine, "torch-first", "--pytorch") as job:
        for request in ("run training", "run graph-of-blocks", "on", "run training"):
            job.request(request)
        machine.start_capture("torch-first")
        job.request("run training")
        machine.stop_capture("torch-first", "torch-first")
        job.request("run training")
        theirs = job.request("off")["kernels"]
    require_equal("torch.profiler's kernels", theirs, 3 * per_run)
    warnings = machine.info("torch-first")["warnings"]
    require(any("torch.profiler" in text for text in warnings), f"warpline said only {warnings}")
    return f"torch.profiler kept its {theirs:,} kernels, and warpline said that it gave way"


def torch_second(machine: Machine) -> str:
    """torch.profiler starts and stops while warpline records."""
    per_run = reference(machine, "training")["kernels"]
    with launch(machine, "torch-second") as job:
        job.request("run training")
        machine.start_capture("torch-second")
        job.request("run training")
        time.sleep(0.5)
        job.request("on")
        job.request("run training")
        theirs = job.request("off")["kernels"]
        time.sleep(1.5)
        job.request("run training")
        machine.stop_capture("torch-second", "torch-second")
    info = machine.info("torch-second")
    ours, warnings = info["events"]["kernel"], " ".join(info["warnings"])
    if not theirs and "gave way" not in warnings:
        require_equal("kernels", ours, 3 * per_run)
        return "this torch.profiler subscribes, so it got nothing, and warpline kept all kernels"
    require_equal("torch.profiler's kernels", theirs, per_run)
    resumes = "until it stopped" in warnings
    require_equal("kernels, with those lost", ours + info["dropped"], (1 + resumes) * per_run)
    return f"torch.profiler got its {theirs:,} kernels, and warpline {ours:,}; resumed: {resumes}"


def compare_prediction(machine: Machine, before: str, after: str, scale: str) -> str:
    job = shared_job(machine, "whatif", "--cuda-event-trace=true")
    times = []
    for work, change in ((before, [f"--scale={scale}"]), (after, [])):
        capture(machine, "whatif", job, work)
        times.append(machine.json("whatif", "--json", *change, f"{work}.wpl"))
    was, predicted = times[0]["measured_ns"], times[0]["predicted_ns"]
    measured = times[1]["measured_ns"]
    found = f"a step of {was / 1e6:.2f} ms was to take {predicted / 1e6:.2f} ms"
    found += f", and took {measured / 1e6:.2f} ms"
    require(abs(predicted / measured - 1) <= machine.tolerance, found)
    return found


def whatif_loader(machine: Machine) -> str:
    return compare_prediction(machine, "slow-loader", "quick-loader", "cpu:data=0")


def whatif_graph(machine: Machine) -> str:
    return compare_prediction(machine, "many-layers", "graph-of-layers", "launches=0")
