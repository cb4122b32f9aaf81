"""A PyTorch job that obeys lines of input, and answers each with a line of JSON.

run WORK       runs that work once more, having built it the first time. Gives its best step time
range WORK     the same, between cudaProfilerStart and cudaProfilerStop
on, off        switch torch.profiler. `off` gives what it found, and with a word after it, its time:
               `off table` to a printed table, and `off only` to stop
on origins     the same, with shapes and stacks
hold, release  begin and end a stream capture, on another thread. Its graph is the WORK `held`
beside         launches a few kernels on another stream

Words among the arguments are obeyed first, as `run:training`. torch_work.py has the kinds of WORK.
"""

from __future__ import annotations

import itertools
import json
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import profiler_origins
import torch
import torch_work

EXIT_NO_GPU = 77


class Job:
    def __init__(self) -> None:
        self.work: dict[str, Any] = {}
        self.released = threading.Event()

    def run(self, name: str) -> dict[str, Any]:
        if name not in self.work:
            self.work[name] = torch_work.KINDS[name]()
            torch.cuda.synchronize()
        step, count = self.work[name]
        times = []
        for _ in range(count):
            start = time.perf_counter()
            torch.cuda.nvtx.range_push("step")
            step()
            torch.cuda.synchronize()
            torch.cuda.nvtx.range_pop()
            times.append(time.perf_counter() - start)
        return {"seconds": min(times), "steps": count}

    def range(self, name: str) -> dict[str, Any]:
        torch.cuda.profiler.start()
        answer = self.run(name)
        torch.cuda.profiler.stop()
        return answer

    def on(self, detail: str = "") -> dict[str, Any]:
        self.wants_origins = bool(detail)
        kinds = torch.profiler.ProfilerActivity
        self.profiler = torch.profiler.profile(
            activities=[kinds.CUDA, kinds.CPU] if detail else [kinds.CUDA],
            record_shapes=self.wants_origins,
            with_stack=self.wants_origins,
        )
        self.profiler.start()
        return {}

    def off(self, wants: str = "") -> dict[str, Any]:
        began = time.perf_counter()
        self.profiler.stop()
        if wants == "table":
            self.profiler.key_averages().table()
        if wants:
            return {"seconds": time.perf_counter() - began}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "trace.json"
            self.profiler.export_chrome_trace(str(path))
            events = json.loads(path.read_text(errors="replace"), strict=False)["traceEvents"]
        kernels = [event for event in events if event.get("cat") == "kernel"]
        answer = {"kernels": len(kernels), "kernel_ns": sum(k["dur"] for k in kernels) * 1000}
        if self.wants_origins:
            answer["origins"] = profiler_origins.of_kernels(events)
        return answer

    def hold(self) -> dict[str, Any]:
        is_open = threading.Event()
        self.spare = torch.cuda.Stream(), torch.ones(8, device="cuda")
        self.beside()  # A kernel is loaded at its first launch, which must not be in the capture.
        self.released.clear()
        self.holder = threading.Thread(target=self.capture, args=(is_open,), daemon=True)
        self.holder.start()
        return {"is_open": is_open.wait(60)}

    def capture(self, is_open: threading.Event) -> None:
        tensor = torch.ones(8, device="cuda")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            torch_work.before_the_wait(tensor)
            is_open.set()
            self.released.wait()
            torch_work.after_the_wait(tensor)
        self.work["held"] = lambda owner=tensor: graph.replay(), 1

    def beside(self) -> dict[str, Any]:
        """Launches without waiting for the GPU, which a stream capture would not survive."""
        stream, tensor = self.spare
        with torch.cuda.stream(stream):
            return {"launches": torch_work.launch_beside(tensor)}

    def release(self) -> dict[str, Any]:
        self.released.set()
        self.holder.join(60)
        return {"has_graph": "held" in self.work}


def main(first_requests: list[str]) -> int:
    if not torch.cuda.is_available():
        return EXIT_NO_GPU
    job = Job()
    for words in itertools.chain((r.split(":") for r in first_requests), map(str.split, sys.stdin)):
        print(json.dumps(getattr(job, words[0])(*words[1:])), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
