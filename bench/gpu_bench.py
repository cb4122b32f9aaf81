"""Recording on a GPU, beside a bare CUPTI subscriber and torch.profiler.

The PyTorch rows use the Python in WARPLINE_BENCH_TORCH_PYTHON.
"""

import json
import os
import subprocess
import time

from harness import BUILD, ROOT, WARPLINE, Result, ratios, report, run, scratch
from recording_bench import PROFILE, ROUNDS

WORKLOAD = BUILD / "examples" / "cuda-workload"
TORCH_PYTHON = os.environ.get("WARPLINE_BENCH_TORCH_PYTHON")
TORCH_JOB = (TORCH_PYTHON, ROOT / "scripts" / "gpu_check" / "torch_job.py")
LAUNCH = "GPU: a kernel launch, over that under a bare CUPTI subscriber"
SLOWDOWN = "GPU: slowdown of a launch-bound step, over torch.profiler's"
SUMMARY = "GPU: torch.profiler's key_averages, over stop and stats"


def launch_cost():
    bare = {**os.environ, "CUDA_INJECTION64_PATH": str(BUILD / "bench" / "libbare-cupti.so")}
    return ratios(
        lambda: float(run(*PROFILE, WORKLOAD, "launches")),
        lambda: float(run(WORKLOAD, "launches", env=bare)),
    )


def torch_round():
    theirs = json.loads(run(*TORCH_JOB, "reference").splitlines()[-1])
    words = [WARPLINE, "launch", *TORCH_JOB, "on-request"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        plain = float(job.stdout.readline())
        run(WARPLINE, "start")
        print(file=job.stdin, flush=True)
        recorded = float(job.stdout.readline())
        began = time.perf_counter()
        run(WARPLINE, "stats", run(WARPLINE, "stop").strip())
        summary = time.perf_counter() - began
    slowdown = (recorded / plain - 1) / (theirs["profiled_seconds"] / theirs["seconds"] - 1)
    return slowdown, theirs["summary_seconds"] / summary


def results():
    if subprocess.run([WORKLOAD, "device"], capture_output=True, check=False).returncode:
        for what in (LAUNCH, SLOWDOWN, SUMMARY):
            yield Result(what, [], note="there is no GPU")
        return
    yield Result(LAUNCH, launch_cost(), at_most=1.03)
    rounds = [torch_round() for _ in ROUNDS] if TORCH_PYTHON else []
    note = "" if rounds else "WARPLINE_BENCH_TORCH_PYTHON is not set"
    yield Result(SLOWDOWN, [slowdown for slowdown, _ in rounds], at_most=2 / 3, note=note)
    yield Result(SUMMARY, [speed for _, speed in rounds], at_least=20, note=note)


if __name__ == "__main__":
    with scratch() as folder:
        os.chdir(folder)
        report(results())
