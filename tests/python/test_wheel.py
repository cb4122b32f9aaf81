"""The wheel that users get needs only glibc 2.28, and runs the main job outside the checkout."""

import json
import os
import platform
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import BUILD, ROOT, TORCH_PYTHON, run

TRAIN = f"""
import subprocess, torch
model = torch.nn.Linear(8, 8)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(5):
    model(torch.ones(4, 8)).sum().backward()
    optimizer.step()
subprocess.run(["{BUILD}/tests/cuda-sim", "launch", "gemm", "7"], capture_output=True, check=True)
"""


@pytest.mark.xdist_group("toolchain")
def test_the_wheel_runs_the_main_job(tmp_path):
    if not shutil.which("micromamba"):
        pytest.skip("scripts/wheel needs micromamba")
    run(ROOT / "scripts/wheel", "--this-machine", tmp_path / "dist", timeout=1500)
    machine = platform.machine()
    (wheel,) = Path("dist").glob(f"warpline-*-manylinux_2_28_{machine}.whl")
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    run(sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-deps", wheel)

    Path("train.py").write_text(TRAIN)
    environment = {
        "PATH": f"{tmp_path}/env/bin:/usr/bin:/bin",
        "WARPLINE_DIR": os.environ["WARPLINE_DIR"],
    }
    words = ["profile", "--stats=true", "--strict", "--pytorch", "--", TORCH_PYTHON, "train.py"]
    assert re.search(r" 7 .* gemm\n", run("warpline", *words, env=environment).stdout)

    sysroot = ROOT / f"build/toolchain/{machine}-conda-linux-gnu/sysroot/lib64"
    (loader,) = sysroot.glob("ld-linux-*.so.?")
    old = [loader, "--library-path", sysroot, "env/bin/warpline"]
    assert json.loads(run(*old, "info", "--json", "report1.wpl").stdout)["events"]["operator"] > 0
    assert (
        "kind: MutatingWebhookConfiguration" in run("env/bin/warpline", "kube", "manifest").stdout
    )
