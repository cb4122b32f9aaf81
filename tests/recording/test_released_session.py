"""Sessions that earlier releases left behind open and pack as they did."""

import json
import os
import tarfile

import pytest
from jobs import litter, ranges, traces
from support import ROOT, info, stats, warpline


def unpack(name):
    with tarfile.open(ROOT / "tests" / "data" / "session" / f"{name}.tar.xz") as archive:
        archive.extractall(os.environ["WARPLINE_DIR"], filter="data")
    return os.path.join(os.environ["WARPLINE_DIR"], "left")


@pytest.fixture
def folder():
    return unpack("version-1")


def kernels(trace):
    return {row["Name"]: row["Instances"] for row in stats(trace, "cuda_gpu_kern_sum")}


def test_it_is_a_trace(folder):
    assert kernels(folder) == {"gemm": 103, "relu": 20}
    assert ranges(folder) == {":first": 1, ":step": 1}


def test_operators_modules_collections_and_samples_are_all_there():
    unpack("version-1-pytorch")
    warpline("recover", "left", "-o", "out")
    assert ranges() == {
        ":Sequential.forward": 3,
        ":Linear.forward": 3,
        "Python:garbage collection": 1,
    }
    assert "pause" in {row["Function"] for row in stats("out.wpl", "python_sample_sum")}
    facts = info("out.wpl")
    assert [process["rank"] for process in facts["processes"]] == [3]
    assert facts["warnings"] == ["the CPU sampler had ended, so its last samples are missing"]


def test_it_is_listed_and_recovered(folder):
    (listed,) = json.loads(warpline("sessions", "list", "--json").stdout)
    assert (listed["name"], listed["state"]) == ("left", "Abandoned")
    warpline("recover", "left", "-o", "out%n")
    assert (traces(), litter()) == (["out1.wpl", "out2.wpl"], [])
    assert (kernels("out1.wpl"), kernels("out2.wpl")) == ({"gemm": 3}, {"gemm": 100, "relu": 20})
    events = info("out2.wpl")["events"]
    assert (events["memcpy"], events["nvtx_mark"], events["open_range"]) == (1, 1, 1)
