"""Records what CUPTI and NVTX deliver, as tapes that the tests can replay without a GPU."""

from __future__ import annotations

import lzma
from pathlib import Path

from .machine import Machine, require
from .torch_session import JOB, require_torch

EXAMPLE_MODES = ["counts", "waits"]
TORCH_MODES = {"torch-graph": "run:graph-of-blocks", "collectives": "run:collectives"}


def record(machine: Machine, name: str, folder: Path) -> str:
    require(
        machine.recorder.exists(), f"{machine.recorder} is missing: run scripts/test to build it"
    )
    if name in TORCH_MODES:
        require_torch(machine)
    job = (*JOB, TORCH_MODES[name]) if name in TORCH_MODES else (machine.workload, name)
    variables = [f"{kind}_INJECTION64_PATH={machine.recorder}" for kind in ("CUDA", "NVTX")]
    machine.run("env", f"TAPE_PREFIX=taped-{name}", *variables, *job)
    tapes = list(machine.folder.glob(f"taped-{name}.*.tape"))
    require(bool(tapes), "the recorder was not loaded")
    tape = max(tapes, key=lambda path: path.stat().st_size)
    kernels = tape.read_text(errors="replace").count("\nrecord 10 ")
    require(kernels > 0, "the tape has no kernels")
    folder.mkdir(parents=True, exist_ok=True)
    for ending in (".tape", ".decoded.tsv"):
        (folder / f"{name}{ending}.xz").write_bytes(
            lzma.compress(tape.with_suffix(ending).read_bytes())
        )
    return f"{folder / name}.tape.xz has {kernels:,} kernels"
