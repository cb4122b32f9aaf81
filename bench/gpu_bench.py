"""Recording on a GPU, beside a bare CUPTI subscriber and torch.profiler.

The PyTorch rows use the Python in WARPLINE_BENCH_TORCH_PYTHON, or else this one. They need
Transformers. bench/standin_bench.py runs the same rows on the simulated GPU.
"""

import json
import os
import statistics
import subprocess
import sys
import time

from harness import BUILD, QUICK, ROOT, WARPLINE, Result, ratios, report, run, scratch

WORKLOAD = BUILD / "examples" / "cuda-workload"
TORCH_JOB = ROOT / "scripts" / "gpu_check" / "torch_job.py"
LAUNCH = "GPU: a kernel launch, over that under a bare CUPTI subscriber"
IDLE = "a launch-bound Llama step under launch --pytorch, not recording, over bare"
DEFAULT = "the time that recording adds to it, over that of torch.profiler with CUDA only"
PYTORCH = "the time that --pytorch adds, over that of torch.profiler with shapes and stacks"
SUMMARY = "from the last step to a table: key_averages(), over stop and stats"
ROUNDS = 3 if QUICK else 7
TURNS = 3


def launch_cost():
    bare = {**os.environ, "CUDA_INJECTION64_PATH": str(BUILD / "bench" / "libbare-cupti.so")}
    return ratios(
        lambda: float(run(WARPLINE, "profile", "-f", "true", "-o", "out", WORKLOAD, "launches")),
        lambda: float(run(WORKLOAD, "launches", env=bare)),
    )


class Job:
    """A Llama that trains on request. With a session's name, it runs under warpline."""

    def __init__(self, python, session=None, *flags):
        self.session = session
        around = [WARPLINE, "launch", "--session-new", session, *flags, "--"] if session else []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        words = [*python[:-1], *around, python[-1], TORCH_JOB]
        self.process = subprocess.Popen([str(word) for word in words], bufsize=0, **pipes)

    def ask(self, request):
        self.process.stdin.write(f"{request}\n".encode())
        return json.loads(self.process.stdout.readline()).get("seconds")

    def step(self):
        return self.ask("run llama")

    def under_torch_profiler(self, detail, ending="only"):
        """The best step, and the time from the last to the ending."""
        self.ask(f"on {detail}")
        return self.step(), self.ask(f"off {ending}")

    def under_warpline(self):
        """The best step, and the time from the last to a table."""
        run(WARPLINE, "start", "--session", self.session)
        step = self.step()
        began = time.perf_counter()
        trace = run(WARPLINE, "stop", "--session", self.session, "-f", "true", "-o", "out").strip()
        run(WARPLINE, "stats", "-r", "op_sum,cuda_gpu_kern_sum", trace)
        return step, time.perf_counter() - began


def torch_results(python, where):
    """Processes differ by more than the smallest target, so each is its own baseline: the step
    before it is first recorded, scaled by how the bare job's has drifted since."""
    jobs = [Job(python) for _ in range(3)]
    jobs += [Job(python, "default"), Job(python, "pytorch", "--pytorch")]
    jobs += [Job(python, "idle", "--pytorch")]
    bare, cuda_only, with_stacks, default, pytorch, _ = jobs
    try:
        turns = [[job.step() for job in jobs] for _ in range(1 + ROUNDS * TURNS)][1:]
        relative = {
            job: statistics.median(turn[i] / turn[0] for turn in turns)
            for i, job in enumerate(jobs)
        }
        yield Result(f"{where}: {IDLE}", [t[-1] / t[0] for t in turns], at_most=1.01)

        def added(job, measure):
            before = bare.step()
            step = measure()[0]
            return step - min(before, bare.step()) * relative[job]

        shares = ratios(
            lambda: added(default, default.under_warpline),
            lambda: added(cuda_only, lambda: cuda_only.under_torch_profiler("")),
        )
        yield Result(f"{where}: {DEFAULT}", shares, at_most=1 / 2)
        shares = ratios(
            lambda: added(pytorch, pytorch.under_warpline),
            lambda: added(with_stacks, lambda: with_stacks.under_torch_profiler("origins")),
        )
        yield Result(f"{where}: {PYTORCH}", shares, at_most=1 / 5)
        speeds = ratios(
            lambda: with_stacks.under_torch_profiler("origins", "table")[1],
            lambda: pytorch.under_warpline()[1],
            rounds=3,
        )
        yield Result(f"{where}: {SUMMARY}", speeds, at_least=50)
    finally:
        for job in jobs:
            job.process.communicate(timeout=60)


def results():
    if subprocess.run([WORKLOAD, "device"], capture_output=True, check=False).returncode:
        yield Result("GPU", [], note="there is no GPU")
        return
    yield Result(LAUNCH, launch_cost(), at_most=1.03)
    python = os.environ.get("WARPLINE_BENCH_TORCH_PYTHON", sys.executable)
    if subprocess.run([python, "-c", "import torch, transformers"], check=False).returncode:
        yield Result("GPU: PyTorch", [], note=f"{python} lacks PyTorch or Transformers")
        return
    yield from torch_results([python], "GPU")


if __name__ == "__main__":
    with scratch() as folder:
        os.chdir(folder)
        report(results())
