"""A small training job, for the checks against torch.profiler. Prints its findings as JSON.

reference   times the steps bare, then under torch.profiler, and lists that tool's kernels
range       times the steps between cudaProfilerStart and cudaProfilerStop
convolution trains a small convolutional model, with no annotations
on-request  prints the time of a step, and again for each line of input
"""

from __future__ import annotations

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

STEPS = 20
EXIT_NO_GPU = 77


def make_step(torch: Any) -> Callable[[], None]:
    torch.manual_seed(0)
    layers = [torch.nn.TransformerEncoderLayer(512, 8, batch_first=True) for _ in range(4)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    batch = torch.randn(8, 128, 512, device="cuda")

    def step() -> None:
        torch.cuda.nvtx.range_push("step")
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        torch.cuda.synchronize()
        torch.cuda.nvtx.range_pop()

    return step


def best_seconds(step: Callable[[], None]) -> float:
    times = []
    for _ in range(STEPS):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return min(times)


def under_torch_profiler(torch: Any, step: Callable[[], None]) -> dict[str, Any]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        seconds = best_seconds(step)
        stopped = time.perf_counter()
    profiler.key_averages().table()
    summary_seconds = time.perf_counter() - stopped
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.json"
        profiler.export_chrome_trace(str(path))
        events = json.loads(path.read_text(errors="replace"), strict=False)["traceEvents"]
    kernels = [event for event in events if str(event.get("cat")).lower() == "kernel"]
    return {
        "profiled_seconds": seconds,
        "summary_seconds": summary_seconds,
        "kernels": len(kernels),
        "kernel_ns": sum(kernel["dur"] for kernel in kernels) * 1000,
    }


def train_convolution(torch: Any) -> None:
    layers = torch.nn.Conv2d(8, 8, 3), torch.nn.Flatten(), torch.nn.Linear(8 * 30 * 30, 16)
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    for _ in range(STEPS):
        optimizer.zero_grad()
        model(torch.ones(16, 8, 32, 32, device="cuda")).mean().backward()
        optimizer.step()
    torch.cuda.synchronize()


def main(mode: str) -> int:
    import torch

    if not torch.cuda.is_available():
        return EXIT_NO_GPU
    if mode == "convolution":
        train_convolution(torch)
        return 0
    step = make_step(torch)
    best_seconds(step)  # Warms up.
    if mode == "on-request":
        print(best_seconds(step), flush=True)
        for _ in sys.stdin:
            print(best_seconds(step), flush=True)
        return 0
    if mode == "range":
        torch.cuda.profiler.start()
        found = {"seconds": best_seconds(step)}
        torch.cuda.profiler.stop()
    else:
        found = {"seconds": best_seconds(step), **under_torch_profiler(torch, step)}
    print(json.dumps(found))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
