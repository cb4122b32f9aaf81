"""The agent built for Linux aarch64, recording under qemu into a native warpline's session."""

import platform
from pathlib import Path

import pytest
from jobs import TRACE, ranges
from support import ROOT, info, run, stats, warpline

COMPILER = "aarch64-linux-gnu-gcc"
pytestmark = pytest.mark.skipif(platform.machine() == "aarch64", reason="the other tests show it")


def build():
    # These targets link none of the libraries, so the native ones may satisfy CMake.
    native = Path("/usr/lib", run("gcc", "-print-multiarch").stdout.strip())
    options = [
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
        f"-DCMAKE_C_COMPILER={COMPILER}",
        f"-DCMAKE_LIBRARY_PATH={native}",
        "-DWARPLINE_WERROR=ON",
    ]
    run("cmake", "-S", ROOT, "-B", "build", "-G", "Ninja", *options)
    targets = ("warpline-agent", "warpline-preload", "warpline_sample", "nvtx-job")
    run("ninja", "-C", "build", "-j2", *targets, timeout=600)


def emulate(library, script, *flags, preloaded=False):
    path = Path("build/lib", library).resolve()
    variables = ["-E", f"NVTX_INJECTION64_PATH={path}"]
    variables += ["-E", f"LD_PRELOAD={path}"] if preloaded else []
    qemu = ["env", "-u", "LD_PRELOAD", "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", *variables]
    job = ["build/tests/nvtx-job", *script.split()]
    warpline("profile", "-o", "out", "-f", "true", *flags, "--", *qemu, *job)
    assert info(TRACE)["dropped"] == 0


def test_ranges_and_os_calls_are_exact_under_qemu(monkeypatch):
    # The emulated cycle counter is not the one that the native warpline would calibrate.
    monkeypatch.setenv("WARPLINE_CLOCK", "monotonic")
    build()
    emulate("libwarpline-agent.so", "count=100000 threads=4")
    assert ranges() == {":work": 400_000}

    script = "count=1000 threads=2 push=nap sleep=200 pop"
    emulate("libwarpline-preload.so", script, "-t", "nvtx,osrt", preloaded=True)
    assert ranges() == {":work": 2000, ":nap": 1}
    nap = next(row for row in stats(TRACE, "nvtx_pushpop_sum") if row["Range"] == ":nap")
    assert 0.199e9 <= nap["Total Time (ns)"] < 30e9
    calls = {row["Name"]: row["Num Calls"] for row in stats(TRACE, "osrt_sum")}
    assert calls["usleep"] == 1
