"""PyTorch's real CUDA build on the simulated GPU, beside torch.profiler and the GPU's own log."""

import json
from collections import Counter
from pathlib import Path

import jobs
import pytest
from fake_cuda import ON_STANDIN, STANDINS
from support import ROOT, TORCH_PYTHON, WARPLINE, info, run, stats, table, warpline

JOB = ROOT / "scripts" / "gpu_check" / "torch_job.py"


def logged_kernels(prefix="gpu"):
    """For each process that ran any, its kernels' names and durations."""
    found = []
    for log in Path().glob(f"{prefix}.[0-9]*"):
        rows = [line.split("\t") for line in log.read_text().splitlines()]
        found.append(Counter((r[5], int(r[2]) - int(r[1])) for r in rows if r[0] == "kernel"))
    return [kernels for kernels in found if kernels]


def recorded_kernels(trace):
    by_process = {}
    for kernel in table(trace, "kernel"):
        by_process.setdefault(kernel["pid"], Counter())[kernel["name"], kernel["duration"]] += 1
    return list(by_process.values())


def query(statement, trace="out.wpl"):
    return json.loads(warpline("query", "-f", "json", statement, trace).stdout)


def test_the_main_job(monkeypatch):
    monkeypatch.setenv("STANDIN_KERNEL_NS", "*gemm*=7000,*reduce_kernel*=3000")
    words = [TORCH_PYTHON, JOB, "run:short-llama", "on:origins", "run:short-llama", "off"]
    theirs = json.loads(run(ON_STANDIN, *words).stdout.splitlines()[-1])["origins"]

    monkeypatch.setenv("STANDIN_LOG", "gpu")
    words = [TORCH_PYTHON, JOB, "run:short-llama", "run:short-llama"]
    run(ON_STANDIN, WARPLINE, "profile", "--pytorch", "--strict", "-o", "out", *words)
    (logged,) = logged_kernels()
    assert recorded_kernels("out.wpl") == [logged]
    assert {ns for name, ns in logged if "gemm" in name} == {7000}
    calls = stats("out.wpl", "cuda_api_sum")
    assert sum(row["Num Calls"] for row in calls if "Launch" in row["Name"]) == logged.total()

    ours = query("SELECT operator, shapes, module, file FROM kernels ORDER BY correlation")
    last_run = ours[-len(theirs) :]
    assert [kernel["operator"] for kernel in last_run] == [k["operator"] for k in theirs]
    assert [json.loads(k["shapes"]) for k in last_run] == [k["shapes"] for k in theirs]
    in_norm = [k for k in last_run if k["module"] == "model.layers.3.input_layernorm"]
    assert {Path(kernel["file"]).name for kernel in in_norm} == {"modeling_llama.py"}
    assert "aten::rsqrt" in {kernel["operator"] for kernel in in_norm}
    # Kernels of a few microseconds, each launched from Python.
    findings = json.loads(warpline("analyze", "--json", "out.wpl").stdout)
    assert "launch_bound" in [finding["rule"] for finding in findings]


def test_two_ranks_of_ddp(monkeypatch):
    Path("ddp.py").write_text("""
import os, sys, torch, torch.distributed as dist
rank = int(os.environ["RANK"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl", store=dist.FileStore("store", 2), rank=rank, world_size=2)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64).cuda())
optimizer = torch.optim.SGD(model.parameters())
for _ in range(6):
    model(torch.ones(8, 64, device="cuda")).sum().backward()
    optimizer.step()
torch.cuda.synchronize()
dist.destroy_process_group()
""")
    monkeypatch.setenv("STANDIN_LOG", "gpu")
    both = f"RANK=1 {TORCH_PYTHON} ddp.py & RANK=0 {TORCH_PYTHON} ddp.py && wait $!"
    run(ON_STANDIN, WARPLINE, "profile", "--pytorch", "--strict", "-o", "out", "sh", "-c", both)
    recorded, logged = recorded_kernels("out.wpl"), logged_kernels()
    assert len(logged) == 2
    assert recorded in (logged, logged[::-1])
    reductions = "SELECT rank, device, count(*) AS n FROM kernels WHERE name LIKE '%AllReduce%'"
    assert query(f"{reductions} GROUP BY 1, 2 ORDER BY 1") == [
        {"rank": rank, "device": rank, "n": 6} for rank in (0, 1)
    ]


class Job(jobs.Job):
    def ask(self):
        self.process.stdin.write(b"\n")
        return self.read_line().strip()


@pytest.fixture
def job_class():
    return Job


@pytest.mark.parametrize("flag", ["--pytorch", "--python-backtrace=cuda"])
def test_between_captures_cupti_is_the_jobs_and_graphs_keep_their_origins(spawn, flag):
    """torch.profiler up to 2.11 subscribes, and so does torch.cuda.graph when it wants stacks."""
    script = f"""
import ctypes, sys, torch
cupti = ctypes.CDLL("{STANDINS}/libcupti.so.13")
def subscribe():
    handle = ctypes.c_void_p()
    return cupti.cuptiSubscribe(ctypes.byref(handle), 1, None) or cupti.cuptiUnsubscribe(handle)
def captured(x):
    return x.sin().cos()
x = torch.ones(2, 3, device="cuda")
results = [subscribe()]
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    captured(x)
results.append(subscribe())
for _ in sys.stdin:
    graph.replay()
    print(results, flush=True)
"""
    job = spawn("launch", flag, program=[ON_STANDIN, TORCH_PYTHON, "-c", script])
    assert job.ask() == "[0, 0]"
    warpline("start")
    job.ask()
    warpline("stop", "-o", "out")
    assert job.finish() == 0
    assert info("out.wpl")["warnings"] == []
    in_graph = query("SELECT operator, line FROM kernels ORDER BY start_ns")[-2:]
    operators = ["aten::sin", "aten::cos"] if flag == "--pytorch" else [None, None]
    assert in_graph == [{"operator": operator, "line": 8} for operator in operators]
