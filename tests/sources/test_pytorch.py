"""--pytorch, with the newest PyTorch."""

import json
import sys
from collections import Counter
from pathlib import Path

import pytest
from jobs import ranges
from planted import DRIVER, SIM, python_of
from support import TORCH_PYTHON, info, run, stats, table, warpline

TRAINING = """
import sys, torch, warnings
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1))
optimizer, second = (torch.optim.SGD(model[n].parameters(), lr=0.1) for n in (0, 2))
def train(forward=model):
    for _ in range(6):
        model.zero_grad()
        loss = forward(torch.ones(4, 8)).square().mean()
        loss.backward()
        optimizer.step()
        second.step()
    print(loss.item(), flush=True)
"""
ON_STANDIN = DRIVER.parents[1] / "on-standin"
LAUNCHING = "from launching import capture, driver, launch\n"  # Before torch loads its CUPTI.
COMPILING = """
import traceback
x = torch.ones(2, 8)
print(torch.export.export(model, (x,), strict=True).graph_module.code)
print(torch._dynamo.export(model)(x).graph_module.code)
torch.compile(lambda x: x + 1, backend="eager")(x)
warnings.simplefilter("error", UserWarning)
train(torch.compile(model, backend="aot_eager", fullgraph=True))
print(torch._dynamo.utils.counters["stats"])
with torch.profiler.profile(acc_events=True) as profiler:
    train()
print(sorted((event.key, event.count) for event in profiler.key_averages()))
print(torch.autograd._profiler_enabled())
try:
    model(torch.ones(3))
except RuntimeError:
    traceback.print_exc(file=sys.stdout)
"""


def profile(script, *flags):
    return warpline("profile", "--pytorch", "-o", "out", *flags, TORCH_PYTHON, "-c", script)


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setenv("DRIVER", str(DRIVER))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))


def operators():
    return Counter(event["name"] for event in table("out.wpl", "operator"))


def test_a_program_without_annotations_gets_operators_modules_and_steps():
    result = profile(
        TRAINING + "train()\nimport gc; gc.disable(); gc.collect()", "--stats=true", "--strict"
    )
    assert [line for line in result.stderr.splitlines() if not line.startswith("warpline:")] == []
    found = ranges()
    assert (found[":Sequential.forward"], found[":Linear.forward"]) == (6, 12)
    assert found[":Optimizer.step#SGD.step"] == 12
    assert ranges(report="nvtx_startend_sum") == {":pytorch step": 5}
    assert operators()["aten::linear"] == operators()["AddmmBackward0"] == 12
    assert found["Python:garbage collection"] > 0
    modules = Counter(event["name"] for event in table("out.wpl", "module"))
    assert modules == {"Sequential": 6, "0": 6, "1": 6, "2": 6}

    events = table("out.wpl", "operator")
    linear, addmm = (
        next(e for e in events if e["name"] == f"aten::{n}") for n in ("linear", "addmm")
    )
    assert (addmm["shapes"], addmm["arguments"]) == ("[[8],[4,8],[8,8],[],[]]", "[,,,1,1]")
    assert ["train", "<string>", 9] in linear["stack"]
    backward = [e for e in events if e["name"] == "AddmmBackward0"][1]
    assert (backward["sequence"], backward["is_backward"]) == (addmm["sequence"], 1)


def test_the_job_exports_compiles_and_profiles_itself_as_in_a_plain_run():
    def own_messages(result):
        # PyTorch's log lines hold times and process ids.
        return [
            "".join(c for c in line if not c.isdigit()).split()
            for line in result.stderr.splitlines()
            if not line.startswith("warpline:")
        ]

    plain = run(TORCH_PYTHON, "-c", TRAINING + COMPILING)
    recorded = profile(TRAINING + COMPILING, "--strict")
    assert recorded.stdout == plain.stdout
    assert own_messages(recorded) == own_messages(plain)
    assert len(stats("out.wpl", "step_sum")) == 11


@pytest.mark.usefixtures("driver")
def test_each_capture_has_exactly_its_own_operators_and_graphs_their_origins(spawn):
    script = """
import ctypes
torch.library.define("own::scale", "(Tensor x) -> Tensor")
@torch.library.impl("own::scale", "cuda")
def scale(x):
    launch("scale_kernel", stream=ctypes.c_void_p(torch.cuda.current_stream().cuda_stream))
    return x
class Scaler(torch.nn.Module):
    def forward(self, x):
        return torch.ops.own.scale(x)
outer = torch.nn.Sequential(torch.nn.Sequential(Scaler()))
graph, x = torch.cuda.CUDAGraph(), torch.empty(2, 3, device="cuda")
with torch.cuda.graph(graph):
    outer(x)
for _ in sys.stdin:
    graph.replay()
    train()
"""
    program = [ON_STANDIN, TORCH_PYTHON, "-Bc", LAUNCHING + TRAINING + script]
    job = spawn("launch", "--pytorch", program=program)
    for _ in range(2):
        job.process.stdin.write(b"\n")
        job.read_line()
        warpline("start")
        job.process.stdin.write(b"\n")
        job.read_line()
        warpline("stop", "-o", "out", "-f", "true")
        assert operators()["aten::linear"] == 12
        assert ranges()[":Linear.forward"] == 12
        (node,) = table("out.wpl", "graph_node")
        assert (node["operator"], node["shapes"], node["module"]) == (
            "own::scale",
            "[[2,3]]",
            "0.0",
        )
        assert node["graph"] == table("out.wpl", "kernel")[-1]["graph"]
    assert job.finish() == 0


@pytest.mark.usefixtures("driver")
def test_nothing_is_written_once_two_overlapping_stream_captures_have_ended(spawn):
    script = """
import ctypes, sys, torch
streams = ctypes.c_void_p(), ctypes.c_void_p()
for stream in streams:
    driver.cuStreamCreate(ctypes.byref(stream), 0)
    driver.cuStreamBeginCapture_v2(stream, 1)
for stream in reversed(streams):
    driver.cuStreamEndCapture(stream, ctypes.byref(ctypes.c_void_p()))
for _ in sys.stdin:
    print(flush=True)
    sys.stdin.readline()
    print(sum(torch.empty(n).view(1, n).numel() for n in range(1, 5000)), flush=True)
"""
    job = spawn("launch", "--pytorch", program=[TORCH_PYTHON, "-Bc", LAUNCHING + script])
    sizes = []
    for _ in range(2):
        job.process.stdin.write(b"\n")
        job.read_line()
        sizes.append(json.loads(warpline("status", "--json").stdout)["size_bytes"])
    assert (job.finish(), sizes[1]) == (0, sizes[0])


def test_a_hugging_face_model_has_the_modules_and_shapes_of_torch_profiler():
    script = """
import json, torch, transformers
config = transformers.LlamaConfig(vocab_size=99, hidden_size=32, intermediate_size=48,
                                  num_hidden_layers=3, num_attention_heads=4)
model = transformers.LlamaForCausalLM(config)
tokens = torch.randint(99, (2, 7))
with torch.profiler.profile(record_shapes=True, with_stack=True) as profiler:
    with torch.profiler.record_function("compared"):
        model(tokens, labels=tokens).loss.backward()
profiler.export_chrome_trace("theirs.json")
classes = {n or "LlamaForCausalLM": type(m).__name__ for n, m in model.named_modules()}
json.dump(classes, open("classes", "w"))
"""

    def flat(value):
        return json.dumps(value, separators=(",", ":")).replace('"', "")

    profile(script)
    theirs = json.loads(Path("theirs.json").read_text())["traceEvents"]
    theirs = sorted((e for e in theirs if e["ph"] == "X"), key=lambda e: e["ts"])
    (compared,) = (e for e in table("out.wpl", "nvtx_pushpop") if e["name"] == "compared")
    ours = [
        e
        for e in table("out.wpl", "operator")
        if 0 <= e["start"] - compared["start"] <= compared["duration"]
        and e["thread"] == compared["thread"]
    ]
    assert len(ours) > 1000
    assert Counter(
        (e["name"], e.get("shapes", "[]"), e.get("types", "[]"), e.get("sequence")) for e in ours
    ) == Counter(
        (
            e["name"],
            flat(e["args"].get("Input Dims", [])),
            flat(e["args"].get("Input type", [])),
            None if "evaluate_function" in e["name"] else e["args"].get("Sequence number"),
        )
        for e in theirs
        if e["cat"] == "cpu_op"
    )
    classes = json.loads(Path("classes").read_text())
    paths = [e["name"] for e in table("out.wpl", "module")]
    called = [
        e["name"][len("nn.Module: ") :].rpartition("_")[0]
        for e in theirs
        if e["name"].startswith("nn.Module: ")
    ]
    # One that the model calls but does not own goes by its class.
    assert [classes.get(path, path.rpartition(".")[2]) for path in paths] == called
    assert "model.layers.2.mlp.down_proj" in paths
    layers = [int(path.split(".")[2]) for path in paths if path.startswith("model.layers.")]
    assert layers == sorted(layers)


def test_loaders_collectives_and_the_jobs_own_emit_nvtx():
    script = """
import torch, torch.distributed as dist
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
for batch in torch.utils.data.DataLoader(torch.ones(6, 2), batch_size=2, num_workers=2):
    dist.all_reduce(batch)
dist.destroy_process_group()
inner = torch._C._profiler
config = inner.ProfilerConfig(inner.ProfilerState.NVTX, *[False] * 5, inner._ExperimentalConfig())
torch.autograd._enable_profiler(config, set())
torch.ones(2).sin()
torch.autograd._disable_profiler()
"""
    profile(script)
    assert ranges(report="nvtx_startend_sum") == {":gloo:all_reduce": 3}
    assert (operators()["aten::stack"], operators()["aten::sin"]) == (3, 1)
    assert info("out.wpl")["events"]["open_range"] == 0


def test_the_flight_recorder_keeps_the_path_of_a_module_that_began_long_ago():
    script = """
import torch
class Long(torch.nn.Module):
    def forward(self, x):
        for _ in range(100_000):
            x.neg_()
torch.nn.Sequential(Long())(torch.ones(5))
"""
    profile(script, "--keep-last=1h", "--max-size=1M")
    assert [event["name"] for event in table("out.wpl", "module")] == ["Sequential", "0"]
    assert 1000 < operators()["aten::neg_"] < 50_000


def test_operators_as_pytorch_names_them_feed_op_sum():
    script = []
    for number in range(5):
        script += ["push", f"aten::mm, seq = {number}, op_id = {number}", "launch", "k", "2", "pop"]
        script += ["push", f"my block, op_id = {number}", "pop"]
    warpline("profile", "-o", "out", "--pytorch", SIM, *script)
    (row,) = stats("out.wpl", "op_sum")
    assert (row["Operator"], row["Instances"], row["GPU Ops"]) == ("aten::mm", 5, 10)
    assert ranges() == {":my block": 5}


def test_the_jobs_own_sitecustomize_and_path_are_kept(monkeypatch):
    Path("sitecustomize.py").write_text("print('own')")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    job = [
        sys.executable,
        "-B",
        "-c",
        "import sys, sitecustomize as s; print(sys.path, s.__file__)",
    ]
    assert warpline("profile", "--pytorch", *job).stdout == run(*job).stdout


def test_a_torch_that_cannot_be_annotated_still_runs():
    Path("torch.py").write_text("answer = 42")
    result = warpline(
        "profile", "--pytorch", sys.executable, "-c", "import torch; print(torch.answer)"
    )
    assert result.stdout == "42\n"
    assert "--pytorch: modules are not recorded" in result.stderr


def test_an_old_python_keeps_its_output_and_its_own_sitecustomize(monkeypatch):
    Path("sitecustomize.py").write_text("print('own')")
    job = [python_of("2.7"), "-B", "-c", "import sys; print(sys.path)"]
    for path in Path.cwd(), "/absent":
        monkeypatch.setenv("PYTHONPATH", str(path))
        result = warpline("profile", "--pytorch", "sh", "-c", '"$@" 2>&1', "sh", *job)
        assert result.stdout == run(*job).stdout


def test_strict_fails_if_pytorch_was_out_of_reach():
    Path("torch.py").write_text("")
    job = ["env", "PYTHONPATH=.", sys.executable, "-B", "-c", "import torch"]
    assert (
        "PYTHONPATH was replaced"
        in warpline("profile", "--pytorch", "--strict", *job, status=1).stderr
    )


MODELS = """
import json, sys, torch
from torch import nn
torch.library.define("own::kernel", "(Tensor x, str name) -> Tensor")
@torch.library.impl("own::kernel", "cpu")
def kernel(x, name):
    launch(name)
    return x.clone()
class Leaf(nn.Module):  # Its kernel is named after the path that it should get.
    def __init__(self, name):
        super().__init__()
        self.name = name
    def forward(self, x):
        return torch.ops.own.kernel(x, self.name)
class Net(nn.Module):
    def __init__(self, prefix):
        super().__init__()
        self.main = nn.Sequential(Leaf(prefix + "main.0"), Leaf(prefix + "main.1"))
    def forward(self, x):
        return self.main[1:](self.main[0](x))
class Critic(Net):
    pass
class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Net(f"layers.{n}.") for n in range(2))
    def generate(self, x):
        return [layer(x) for layer in (lambda: self.layers)()]
x = torch.ones(2, 3)
Net("")(x)
critic, second = Critic("Critic."), Critic("Critic_1.")
second(critic(x))
Decoder().generate(x)
for _ in range(3):
    Leaf("Leaf")(x)
"""
# With no GPU there is no compiled kernel, so a launcher of ours takes its place in a real tuner.
INDUCTOR = """
from torch._inductor.runtime.triton_heuristics import CachingAutotuner
def triton_poi_fused_add_0(*arguments, stream):
    launch("compiled")
    return len(arguments) + stream
tuner = object.__new__(CachingAutotuner)
tuner.fn = tuner._cached_launcher = triton_poi_fused_add_0
tuner.inductor_meta = {"kernel_name": "triton_poi_fused_add_0"}
tuner._cached_profiler_kwargs = {}
arguments = x, nn.Parameter(torch.ones(7, dtype=torch.float64)), 6
assert tuner.run(*arguments, stream=10) == 13
with torch.profiler.profile(record_shapes=True) as profiler:
    tuner.run(*arguments, stream=0)
print(json.dumps([[event.name, event.input_shapes] for event in profiler.events()]))
"""


@pytest.mark.usefixtures("driver")
def test_modules_and_compiled_kernels_behind_a_launcher_that_replaces_pythonpath():
    job = [TORCH_PYTHON, "-Bc", LAUNCHING + "launch('first')" + MODELS + INDUCTOR]
    launcher = ["env", f"PYTHONPATH={Path(__file__).parent}"]
    result = warpline("profile", "--pytorch", "-o", "out", *launcher, *job)
    query = "SELECT name, module, operator, shapes FROM kernels ORDER BY start_ns"
    _, *kernels, ours, theirs = json.loads(warpline("query", "-f", "json", query, "out.wpl").stdout)
    assert len(kernels) == 13
    assert [kernel["module"] for kernel in kernels] == [kernel["name"] for kernel in kernels]
    assert ours == theirs
    assert [[ours["operator"], json.loads(ours["shapes"])]] == json.loads(result.stdout)
    assert operators()[ours["operator"]] == 2


def test_spawned_workers_get_the_rank_that_they_give_to_pytorch(monkeypatch):
    script = """
import os, torch, torch.distributed as dist
rank = 1 if os.fork() else 0
dist.init_process_group("gloo", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=2)
dist.all_reduce(torch.ones(2))
dist.destroy_process_group()
if rank:
    os.wait()
"""
    monkeypatch.setenv("SLURM_PROCID", "0")
    profile(script)
    assert sorted(process["rank"] for process in info("out.wpl")["processes"]) == [0, 1]
