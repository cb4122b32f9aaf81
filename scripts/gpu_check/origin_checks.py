"""Checks that --pytorch gives each kernel the origin that torch.profiler gives it."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

from .machine import Machine, Process, require, require_equal
from .profiler_origins import USER_FILE
from .torch_session import capture, reference, shared_job

KERNELS = (
    "SELECT name, operator, shapes, module, file, line FROM kernels ORDER BY correlation, start_ns"
)


def annotated_job(machine: Machine) -> Process:
    return shared_job(machine, "annotated", "--pytorch")


def kernels_of(machine: Machine, work: str) -> list[dict[str, Any]]:
    machine.events(work)
    rows = machine.json("query", "-f", "json", KERNELS, f"{work}.wpl")
    # In a graph, the driver may do a copy or a memset with a kernel of its own.
    return [row for row in rows if not row["name"].startswith(("memcpy", "memset"))]


def compare(machine: Machine, work: str, their_work: str) -> str:
    theirs = reference(machine, their_work, "origins")["origins"]
    capture(machine, "annotated", annotated_job(machine), work)
    ours = kernels_of(machine, work)
    require_equal("kernels", len(ours), len(theirs))
    for number, (kernel, expected) in enumerate(zip(ours, theirs)):  # noqa: B905 (Python 3.9)
        what = f"kernel {number}, {expected['name'][:80]}"
        require_equal(f"the operator of {what}", kernel["operator"], expected["operator"])
        shapes = json.loads(kernel["shapes"] or "null")
        require_equal(f"the shapes of {what}", shapes, expected["shapes"])
        if expected["first_line"]:
            place = (Path(kernel["file"] or "").name, kernel["line"])
            require_equal(f"the line of {what}", place, (USER_FILE, expected["first_line"] + 1))
    lines = sum(bool(kernel["first_line"]) for kernel in theirs)
    require(2 * lines > len(theirs), f"torch.profiler gave only {lines} kernels a line")
    return f"{len(ours)} kernels have torch.profiler's operator and shapes, and {lines} its line"


def eager(machine: Machine) -> str:
    return compare(machine, "eager-blocks", "eager-blocks")


def graph(machine: Machine) -> str:
    """torch.profiler knows nothing of a graph's kernels, so it sees the same code run eagerly."""
    found = compare(machine, "graph-of-blocks", "inferring-blocks")
    modules = {kernel["module"] for kernel in kernels_of(machine, "graph-of-blocks")}
    has_last = any(str(module).endswith("1.down") for module in modules)
    require(has_last, f"the last layer is not among {modules}")
    return found


def compiled(machine: Machine) -> str:
    return compare(machine, "compiled-blocks", "compiled-blocks")


def operators(machine: Machine) -> str:
    steps = capture(machine, "annotated", annotated_job(machine), "convolution")["steps"]
    found = machine.rows("convolution", "op_sum", "Operator")
    require("aten::addmm" in found, f"aten::addmm launched nothing; these did: {list(found)}")
    # The first has no optimiser's update before it.
    whole_steps = len(machine.table("convolution", "step_sum"))
    require(steps - 1 <= whole_steps <= steps, f"of {steps} steps, {whole_steps} were found")
    return f"{len(found)} operators launched GPU work"


def open_capture(machine: Machine) -> str:
    """`start` and `stop` come while one thread captures a stream and another launches."""
    job = annotated_job(machine)
    require(job.request("hold")["is_open"], "the stream capture did not begin")
    began = time.monotonic()
    machine.start_capture("annotated")
    launches = job.request("beside")["launches"]
    machine.stop_capture("annotated", "beside")
    seconds = time.monotonic() - began
    job.request("beside")
    require(job.request("release")["has_graph"], "the stream capture did not survive")
    require_equal("warnings", machine.info("beside")["warnings"], [])
    require_equal("kernels beside the capture", machine.events("beside")["kernel"], launches)

    capture(machine, "annotated", job, "held")
    found = [kernel["operator"] for kernel in kernels_of(machine, "held")]
    require_equal("the graph's operators", found, ["aten::mul_", "aten::sin_"])
    return f"the graph has only its own 2 kernels; start and stop took {seconds * 1000:.0f} ms"
