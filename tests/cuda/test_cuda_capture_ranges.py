"""Captures that the job itself opens and closes."""

import pytest
from fake_cuda import calls, kernels, profile, ranges, traces

BY_API = "--capture-range=cudaProfilerApi"
THREE_RANGES = "launch outside 50 " + "".join(
    f"profiler-start push r{n} launch k{n} {100 * n} pop profiler-stop launch outside 50 "
    for n in (1, 2, 3)
)


def check_range(trace, number):
    assert kernels(trace) == {f"k{number}": 100 * number}
    assert calls(trace)["cudaLaunchKernel"] == 100 * number
    assert ranges(trace) == {f":r{number}": 1}


@pytest.mark.parametrize("flags", [[], ["--capture-range-end=stop"]])
def test_only_the_first_range_is_recorded_and_the_job_runs_on(flags):
    profile(THREE_RANGES + "exit 3", BY_API, *flags, status=3)
    assert traces() == ["out.wpl"]
    check_range("out.wpl", 1)


@pytest.mark.parametrize(("end", "count"), [("repeat", 3), ("repeat:2", 2), ("repeat:5", 3)])
def test_each_repeated_range_is_its_own_file(end, count):
    profile(THREE_RANGES, BY_API, f"--capture-range-end={end}")
    assert traces() == [f"out.{number}.wpl" for number in range(1, count + 1)]
    for number in range(1, count + 1):
        check_range(f"out.{number}.wpl", number)


def test_a_range_that_is_never_closed_ends_with_the_job():
    profile("launch outside 5 profiler-start launch k 9", BY_API)
    assert kernels() == {"k": 9}


def test_a_stray_stop_and_a_second_start_change_nothing():
    script = "profiler-stop profiler-start launch k 2 profiler-start launch k 3 profiler-stop"
    profile(script, BY_API)
    assert kernels() == {"k": 5}


def test_work_in_flight_when_the_range_closes_belongs_to_it():
    script = "profiler-start slow first 200 profiler-stop profiler-start launch second 2 sync"
    profile(script + " profiler-stop", BY_API, "--capture-range-end=repeat")
    assert kernels("out.1.wpl") == {"first": 1}
    assert kernels("out.2.wpl") == {"second": 2}


def test_a_job_that_never_opens_its_range_is_told_so():
    assert "cudaProfilerStart" in profile("launch k 5", BY_API).stderr


def test_profiler_calls_do_nothing_without_the_flag():
    profile(THREE_RANGES)
    assert kernels() == {"outside": 200, "k1": 100, "k2": 200, "k3": 300}


def test_an_nvtx_range_switches_cuda_recording():
    profile(THREE_RANGES, "--capture-range=nvtx", "--nvtx-capture=r2")
    assert kernels() == {"k2": 200}
