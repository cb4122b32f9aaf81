"""--pytorch. Most need a real PyTorch: name its Python in WARPLINE_TEST_TORCH_PYTHON."""

import os
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from jobs import ranges
from planted import SIM
from support import run, stats, warpline

TORCH_PYTHON = os.environ.get("WARPLINE_TEST_TORCH_PYTHON")
needs_torch = pytest.mark.skipif(not TORCH_PYTHON, reason="WARPLINE_TEST_TORCH_PYTHON is not set")
TRAINING = """
import sys, torch
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
def train(forward):
    for _ in range(6):
        optimizer.zero_grad()
        loss = forward(torch.ones(4, 8)).square().mean()
        loss.backward()
        optimizer.step()
    print(loss.item())
if "profiler" in sys.argv:
    with torch.profiler.profile() as profiler:
        train(model)
    print(sum(event.name == "aten::linear" for event in profiler.events()))
else:
    train(torch.compile(model, backend="eager", fullgraph=True) if "compile" in sys.argv else model)
"""


@needs_torch
def test_a_program_without_annotations_gets_operators_modules_and_steps():
    plain = run(TORCH_PYTHON, "-c", TRAINING).stdout
    flags = ["--pytorch", "-o", "out", "--export=sqlite"]
    assert warpline("profile", *flags, TORCH_PYTHON, "-c", TRAINING).stdout == plain
    found = ranges()
    assert (found[":Sequential.forward"], found[":Linear.forward"]) == (6, 12)
    assert found[":Optimizer.step#SGD.step"] == 6
    assert len(stats("out.wpl", "step_sum")) == 5
    with closing(sqlite3.connect("out.sqlite")) as database:
        query = "SELECT value FROM WARPLINE_OPERATORS JOIN StringIds ON nameId = id"
        operators = Counter(name for (name,) in database.execute(query))
    assert operators["aten::linear"] == operators["AddmmBackward0"] == 12


@needs_torch
@pytest.mark.parametrize("variant", ["profiler", "compile"])
def test_the_job_can_still_profile_or_compile_itself(variant):
    plain = run(TORCH_PYTHON, "-c", TRAINING, variant).stdout
    flags = ["--pytorch", "autograd-nvtx", "-o", "out"]
    assert warpline("profile", *flags, TORCH_PYTHON, "-c", TRAINING, variant).stdout == plain
    assert len(stats("out.wpl", "step_sum")) == 5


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
