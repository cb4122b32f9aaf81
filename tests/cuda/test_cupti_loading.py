"""How the agent finds and starts CUPTI, and what happens when it cannot."""

import pytest
from fake_cuda import (
    SIM,
    STANDINS,
    TRACE,
    calls,
    events,
    kernels,
    last_results,
    profile,
    ranges,
    start,
    stop,
    warnings,
)
from support import info, run, warpline

WORK = "push step launch k 5 pop exit 3"


def check_job_was_unharmed(script):
    """The job's output and status are a plain run's, and its NVTX is still recorded."""
    result = profile(script, status=3)
    assert result.stdout == run(SIM, *script.split(), status=3).stdout
    assert ranges() == {":step": 1}
    return result


@pytest.mark.parametrize(("loaded", "other"), [(12, 13), (13, 12)])
def test_the_jobs_own_cupti_is_used_and_no_second_is_loaded(loaded, other, monkeypatch):
    monkeypatch.setenv("WARPLINE_CUPTI", str(STANDINS / f"libcupti.so.{other}"))
    profile(f"cupti {loaded} launch a 400 copy htod 8 launch b 3")
    assert kernels() == {"a": 400, "b": 3}


@pytest.mark.parametrize("version", [12, 13])
def test_warpline_cupti_names_the_library(version, monkeypatch):
    monkeypatch.setenv("WARPLINE_CUPTI", str(STANDINS / f"libcupti.so.{version}"))
    profile("cupti none launch k 5")
    assert kernels() == {"k": 5}


def test_cupti_is_found_on_the_loaders_path(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(STANDINS))
    profile("cupti none launch k 5")
    assert kernels() == {"k": 5}


@pytest.mark.parametrize("script", ["push r launch k 2 pop", "launch k 2 push r pop"])
def test_nvtx_may_come_before_or_after_cuda(script):
    profile(script)
    assert (kernels(), ranges()) == ({"k": 2}, {":r": 1})


def test_an_idle_agent_leaves_cupti_untouched(job):
    assert job.do("launch k 10", "state")["calls"] == 0


def test_tracing_nvtx_alone_leaves_cupti_untouched():
    assert last_results(profile("push r launch k 3 pop state", "-t", "nvtx"))["calls"] == 0
    assert ranges() == {":r": 1}


def test_a_late_start_records_existing_devices_and_graphs(job):
    job.do("launch before 5", "graph node 4")
    start()
    job.do("graph node 4")
    stop()
    assert kernels() == {"node": 4}
    assert len(info(TRACE)["devices"]) == 2
    assert job.finish() == 0


def test_a_start_during_a_stream_capture(job):
    job.do("capture-begin", "launch node 3")
    start()
    job.do("launch node 3", "capture-end", "graph node 6")
    stop()
    assert kernels() == {"node": 6}
    assert job.finish() == 0


def test_a_start_before_cuda_starts(spawn):
    job = spawn("launch", "--session-new", "job")
    job.do("pid")
    start()
    job.do("launch k 7")
    stop()
    assert kernels() == {"k": 7}


@pytest.mark.parametrize("library", [None, "/no/such/libcupti.so.13", "libm.so.6"])
def test_missing_cupti_is_named_and_the_job_runs(library, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # A toolkit's real CUPTI must not work either.
    if library:
        monkeypatch.setenv("WARPLINE_CUPTI", library)
    assert "CUPTI" in check_job_was_unharmed(f"cupti none {WORK}").stderr
    assert "CUPTI" in warnings()


@pytest.mark.parametrize(
    "function",
    [
        "cuptiSubscribe",
        "cuptiEnableCallback",
        "cuptiSetThreadIdType",
        "cuptiActivityRegisterTimestampCallback",
        "cuptiActivityRegisterCallbacks",
        "cuptiActivityEnable",
        "cuptiActivityFlushAll",
        "cuptiActivityGetNextRecord",
    ],
)
def test_failing_cupti_is_named_and_the_job_runs(function):
    messages = check_job_was_unharmed(f"fail {function} 35 {WORK}").stderr
    assert "CUPTI" in messages
    assert "35" in messages or "INSUFFICIENT_PRIVILEGES" in messages
    assert "CUPTI" in warnings()


def test_a_failure_that_cupti_cannot_name_is_given_by_number():
    assert "777" in check_job_was_unharmed(f"fail cuptiSubscribe 777 {WORK}").stderr


def test_a_hung_flush_does_not_keep_the_job_from_ending():
    profile("push step launch k 5 pop fail cuptiActivityFlushAll hang exit 3", status=3)
    assert ranges() == {":step": 1}
    assert calls() == {"cudaLaunchKernel": 5}


def test_strict_fails_when_cuda_was_not_recorded():
    profile("launch k 1", "--strict")
    result = profile("fail cuptiSubscribe 35 launch k 1", "--strict", "-f", "true", status=None)
    assert result.returncode not in (0, 86)
    assert "CUPTI" in result.stderr


def test_each_process_of_a_job_is_recorded_with_its_rank():
    script = f"RANK=0 {SIM} launch a 3 & RANK=1 {SIM} cupti 12 launch b 4; wait"
    warpline("profile", "-o", "out", "--", "sh", "-c", script)
    assert kernels() == {"a": 3, "b": 4}
    assert events()["cuda_call"] == 7
    assert {0, 1} <= {process["rank"] for process in info(TRACE)["processes"]}
