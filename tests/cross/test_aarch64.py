"""The agent built for Linux aarch64, recording under qemu into a native warpline's session."""

import platform
from pathlib import Path

import pytest
from arm import EMULATOR, build_for_arm
from jobs import TRACE, ranges
from support import info, stats, warpline

pytestmark = pytest.mark.skipif(platform.machine() == "aarch64", reason="the other tests show it")


def emulate(library, script, *flags, preloaded=False):
    path = Path("build/lib", library).resolve()
    variables = ["-E", f"NVTX_INJECTION64_PATH={path}"]
    variables += ["-E", f"LD_PRELOAD={path}"] if preloaded else []
    qemu = ["env", "-u", "LD_PRELOAD", *EMULATOR, *variables]
    job = ["build/tests/nvtx-job", *script.split()]
    warpline("profile", "-o", "out", "-f", "true", *flags, "--", *qemu, *job)
    assert info(TRACE)["dropped"] == 0


def test_ranges_and_os_calls_are_exact_under_qemu(monkeypatch):
    # The emulated cycle counter is not the one that the native warpline would calibrate.
    monkeypatch.setenv("WARPLINE_CLOCK", "monotonic")
    build_for_arm("warpline-agent", "warpline-preload", "warpline_sample", "nvtx-job")
    emulate("libwarpline-agent.so", "count=100000 threads=4")
    assert ranges() == {":work": 400_000}

    script = "count=1000 threads=2 push=nap sleep=200 pop"
    emulate("libwarpline-preload.so", script, "-t", "nvtx,osrt", preloaded=True)
    assert ranges() == {":work": 2000, ":nap": 1}
    nap = next(row for row in stats(TRACE, "nvtx_pushpop_sum") if row["Range"] == ":nap")
    assert 0.199e9 <= nap["Total Time (ns)"] < 30e9
    calls = {row["Name"]: row["Num Calls"] for row in stats(TRACE, "osrt_sum")}
    assert calls["usleep"] == 1
