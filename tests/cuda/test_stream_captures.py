"""A launch into a captured stream runs nothing, and becomes a node of a graph."""

import sys
import time

import jobs
import pytest
from fake_cuda import SIM, STANDINS, TRACE, calls, events, kernels, profile, start, stop, warnings
from support import table, warpline

STACKS = "--python-backtrace=cuda"


@pytest.mark.parametrize("flags", [[], ["--cuda-capture-trace"]])
def test_other_threads_launches_are_no_nodes(flags):
    profile("init capture-begin launch own 2 threads 1 other 5 join capture-end", STACKS, *flags)
    assert [node["name"] for node in table(TRACE, "graph_node")] == ["own", "own"]
    assert (kernels(), warnings()) == ({"other": 5}, "")


def test_a_lost_kernel_is_noticed_though_a_capture_is_open_elsewhere():
    profile("launch k 1 capture-begin launch captured 4 capture-end lost-launch k 2")
    assert "2 of its 3 launches have no kernel" in warnings()


def test_a_capture_that_began_before_the_recording_loses_nothing(job):
    job.do("capture-begin")
    start()
    job.do("launch captured 3", "capture-end", "launch k 1")
    stop()
    assert (kernels(), warnings()) == ({"k": 1}, "")


def test_the_end_of_a_capture_for_graphics_has_other_parameters():
    profile("capture-begin launch k 1 capture-end-to-cig launch k 2", STACKS)
    assert kernels() == {"k": 2}


def test_a_threads_first_launch_has_no_symbol_yet():
    profile("threads 1 k 2 join")
    assert [call.get("symbol") for call in table(TRACE, "cuda_call")] == [None, "k"]


@pytest.mark.parametrize("function", ["cuptiEnableCallback", "cuptiActivityFlushAll"])
def test_the_job_goes_on_while_cupti_hangs_in_the_agent(function):
    captures = "capture-begin launch k 1 capture-end " * 50
    script = f"init fail {function} hang sleep 300 {captures} profiler-start profiler-stop exit 3"
    began = time.monotonic()
    flags = ["-c", "cudaProfilerApi"] if function == "cuptiActivityFlushAll" else []
    warpline("launch", STACKS, *flags, SIM, *script.split(), status=3)
    assert time.monotonic() - began < 50  # One deadline, and not one for each capture.


UPDATING = f"""
import ctypes as c, sys
driver = c.CDLL("{STANDINS}/libcuda.so.1")
def launch():
    driver.cuLaunchKernel(b"k", 1, 1, 1, 1, 1, 1, 0, None, None, None)
def first():
    launch()
def second():
    launch()
def capture(work):
    graph = c.c_void_p()
    driver.cuStreamBeginCapture_v2(None, 1)
    work()
    driver.cuStreamEndCapture(None, c.byref(graph))
    return graph
instance = c.c_void_p()
driver.cuGraphInstantiateWithFlags(c.byref(instance), capture(first), 0)
for line in sys.stdin:
    if "update" in line:
        driver.cuGraphExecUpdate_v2(instance, capture(second), None)
    driver.cuGraphLaunch(instance, None)
    print(flush=True)
"""


def test_an_updated_graph_never_keeps_its_old_origins():
    job = jobs.Job("launch", STACKS, program=[sys.executable, "-c", UPDATING])

    def record(*requests):
        warpline("start")
        for request in requests:
            job.process.stdin.write(request)
            job.read_line()
        warpline("stop", "-f", "true", "-o", "out")
        return [node["stack"][1][0] for node in table(TRACE, "graph_node")]

    with job.process:
        job.process.stdin.write(b"\n")
        job.read_line()
        assert record(b"\n") == ["first"]
        assert record(b"\n", b"update\n") == []
        assert record(b"\n") == ["second"]
        assert (events()["kernel"], calls()) == (1, {"cuGraphLaunch": 1})
