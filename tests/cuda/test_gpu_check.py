"""scripts/gpu-check, on the stand-in driver."""

import sys

import pytest
from fake_cuda import STANDINS
from support import ROOT, run

CHECKS = [
    "counts",
    "graphs",
    "ranges",
    "in-flight",
    "kill",
    "overhead",
    "captures",
    "metrics",
    "memory",
]


@pytest.fixture(autouse=True)
def standin_driver(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{STANDINS}:{STANDINS}-libraries")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")


def gpu_check(*words, **options):
    return run(sys.executable, ROOT / "scripts" / "gpu-check", *words, **options)


def test_the_cuda_checks_pass():
    result = gpu_check(*CHECKS, status=None)
    assert result.stdout.endswith(f"{len(CHECKS)} passed, 0 failed, 0 skipped\n"), result.stdout
    assert result.returncode == 0
