"""--pytorch on the oldest and the newest release, or under scripts/releases on all of them."""

import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest
from arm import EMULATOR, build_for_arm
from jobs import ranges
from support import ROOT, TORCH_PYTHON, info, run, stats, table, warpline

JOB = Path(__file__).with_name("release_job.py")
LINES = (ROOT / "scripts/needs/releases.txt").read_text().splitlines()
RELEASES = [line.split() for line in LINES if not line.startswith("#")]
RUNS_ALL = "WARPLINE_TEST_ALL_RELEASES" in os.environ
NEWEST = ["newest", "", "pypi"]
FREE_THREADED_LACKS = [
    "Python stacks were not",
    "modules are not",
    "any optimiser counts as a step",
]


def command_for(torch, python, origin):
    path = ROOT / ".venv/releases" / f"{torch}-{python}" / "bin/python"
    if torch == "newest":
        return [TORCH_PYTHON, "-B", JOB]
    if not path.exists() and not RUNS_ALL:
        pytest.skip(f"{path} is absent: scripts/test installs it with micromamba")
    if origin != "arm":
        return [path, JOB]
    build_for_arm("warpline-agent")
    agent = Path("build/lib/libwarpline-agent.so").resolve()
    return [*EMULATOR, "-E", f"NVTX_INJECTION64_PATH={agent}", path, JOB]


def own_messages(result):
    """Without numbers, or the leaks that Triton lists by address on a free-threaded Python."""
    return re.sub(r"(warpline: | - leaked ).*\n| *(0x[0-9a-f]+|\d+)", "", result.stderr)


def flatten(shapes):
    """Releases differ in whether PyTorch's events give the shapes in a list of tensors."""
    return str([[] if any(isinstance(size, list) for size in shape) else shape for shape in shapes])


def check_operators(expected):
    (compared,) = (e for e in table("out.wpl", "nvtx_pushpop") if e["name"] == "compared")
    events = table("out.wpl", "operator")
    ours = [
        (e["name"], flatten(json.loads(e.get("shapes", "[]"))))
        for e in events
        if 0 <= e["start"] - compared["start"] <= compared["duration"] and "aten::" in e["name"]
    ]
    theirs = [(name, flatten(dims)) for name, dims in expected["operators"] if "aten::" in name]
    assert len(theirs) > 50
    assert Counter(ours) == Counter(theirs)
    shapes = {(e["name"], e.get("shapes")) for e in events}
    assert {("aten::cat", "[[[3,4],[3,4]],[]]"), ("triton_kernel", "[[5,6],[]]")} <= shapes


def check_python(expected):
    squares = [e for e in table("out.wpl", "operator") if e["name"] == "aten::square"]
    assert len(squares) == 4
    assert all(["train", str(JOB), expected["line"]] in e["stack"] for e in squares)
    assert Counter(e["name"] for e in table("out.wpl", "module")) == {"layers.0": 5, "layers.1": 4}


@pytest.mark.parametrize(
    "release", [*(RELEASES if RUNS_ALL else RELEASES[:1]), NEWEST], ids="-".join
)
def test_the_job_is_as_in_a_plain_run_and_all_is_recorded_or_named(release, monkeypatch):
    is_free_threaded, is_emulated = release[1].endswith("t"), release[2] == "arm"
    job = command_for(*release)
    launchers = [[]]
    if is_emulated:  # Its cycle counter is not the one that the native warpline would calibrate.
        monkeypatch.setenv("WARPLINE_CLOCK", "monotonic")
    elif RUNS_ALL:
        launchers.append(["-t", "nvtx", "env", "PYTHONPATH=", "LOADS_AGENT=1"])
    plain = run(*job, status=1, timeout=900)
    assert "cannot be multiplied" in plain.stderr
    for launcher in launchers:
        flags = ["--pytorch", "-f", "true", "-o", "out"]
        recorded = warpline("profile", *flags, *launcher, *job, status=1, timeout=900)
        assert recorded.stdout == plain.stdout
        assert own_messages(recorded) == own_messages(plain)
        expected = json.loads(Path("expected.json").read_text())
        check_operators(expected)
        assert ranges()["Python:garbage collection"] > 0
        steps = ranges(report="nvtx_startend_sum")[":pytorch step"]
        warnings = info("out.wpl")["warnings"]
        if is_free_threaded:
            assert steps == 7
            assert all(a in b for a, b in zip(FREE_THREADED_LACKS, warnings, strict=True))
            continue
        assert (steps, warnings) == (3, [])
        check_python(expected)
        if not is_emulated:
            assert "pause" in {row["Function"] for row in stats("out.wpl", "python_sample_sum")}
