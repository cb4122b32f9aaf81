"""Checks on examples/cuda, whose counts are known. Each returns what it found."""

from __future__ import annotations

import os
import signal
import time

from .machine import Machine, require, require_equal

RESULT = "2121"
CAPTURES = 100


def counts(machine: Machine) -> str:
    require_equal("output without warpline", machine.run(machine.workload).strip(), RESULT)
    require_equal("output", machine.profile("counts", [], machine.workload).strip(), RESULT)
    machine.events("counts")

    kernels = machine.rows("counts", "cuda_gpu_kern_sum")
    found = {name: row["Instances"] for name, row in kernels.items()}
    require_equal("kernels", found, {"saxpy": 1060, "spin": 10, "empty": 1})
    spin_ms = kernels["spin"]["Med (ns)"] / 1e6
    require(1.9 <= spin_ms <= 2.3, f"a 2 ms kernel was timed at {spin_ms:.3f} ms")

    copies = machine.rows("counts", "cuda_gpu_mem_size_sum", "Operation")
    require_equal(
        "copies and their megabytes",
        {name: (row["Count"], row["Total (MB)"]) for name, row in copies.items()},
        {
            "[CUDA memcpy Host-to-Device]": (2, 8.389),
            "[CUDA memcpy Device-to-Device]": (1, 4.194),
            "[CUDA memcpy Device-to-Host]": (1, 1.0),
            "[CUDA memset]": (1, 4.194),
        },
    )
    calls = machine.rows("counts", "cuda_api_sum")
    for call, expected in (("cuLaunchKernel", 1031), ("cuGraphLaunch", 3)):
        require_equal(f"calls of {call}", calls.get(call, {}).get("Num Calls"), expected)
    require(bool(machine.info("counts")["devices"]), "the trace names no device")
    return f"1,071 kernels, 4 copies and a memset; a 2 ms kernel took {spin_ms:.3f} ms"


def graphs(machine: Machine) -> str:
    output = machine.profile("graphs", ["--cuda-graph-trace=graph"], machine.workload)
    require_equal("output", output.strip(), RESULT)
    events = machine.events("graphs")
    require_equal("whole graphs", events["graph"], 3)
    require_equal("kernels outside graphs", events["kernel"], 1011)
    machine.profile("nodes", ["--cuda-capture-trace", "--python-backtrace=cuda"], machine.workload)
    require_equal("captured launches", machine.events("nodes")["graph_node"], 20)
    return "3 whole graphs and 1,011 other kernels; CUPTI names the 20 captured launches"


def ranges(machine: Machine) -> str:
    flags = ["--capture-range=cudaProfilerApi", "--capture-range-end=repeat"]
    machine.profile("range", flags, machine.workload, "ranges")
    found = [machine.events(f"range.{number}")["kernel"] for number in (1, 2, 3)]
    require_equal("kernels in each range", found, [100, 200, 300])
    return "100, 200 and 300 kernels in three cuProfilerStart ranges"


def in_flight(machine: Machine) -> str:
    with machine.launch("queue", machine.workload, "queue") as job:
        job.read_numbers()
        machine.start_capture("queue")
        job.ask()
        machine.stop_capture("queue", "queue")
        job.finish()
    events = machine.events("queue")
    require_equal("kernels", events["kernel"], 10)
    require_equal("unfinished kernels", events["unfinished_gpu"], 0)
    return "stop waited for 10 queued kernels of 50 ms"


def captures(machine: Machine) -> str:
    bounds = []
    with machine.launch("threads", machine.workload, "threads") as job:
        job.read_numbers()
        _, returned_before = job.ask()
        started = time.monotonic()
        for number in range(CAPTURES):
            machine.start_capture("threads")
            begun_inside, _ = job.ask()
            _, returned_inside = job.ask()
            machine.stop_capture("threads", f"capture{number}")
            begun_after, returned_after = job.ask()
            bounds.append((returned_inside - begun_inside, begun_after - returned_before))
            returned_before = returned_after
        round_ms = (time.monotonic() - started) / CAPTURES * 1000
        job.finish()
    total = 0
    for number, (least, most) in enumerate(bounds):
        found = machine.events(f"capture{number}")["kernel"]
        problem = f"capture{number}.wpl has {found} kernels, not {least} to {most}"
        require(least <= found <= most, problem)
        total += found
    return f"{CAPTURES} captures under 4 threads, {total:,} kernels, {round_ms:.0f} ms a round"


def idle_gaps(machine: Machine) -> str:
    """A clock that is registered anew spoils more kernels in each capture."""
    with machine.launch("gaps", machine.workload, "requests") as job:
        job.read_numbers()
        for number in range(5):
            time.sleep(1)
            machine.start_capture("gaps")
            job.ask()
            machine.stop_capture("gaps", f"gap{number}")
        job.finish()
    for number in range(5):
        require_equal(f"kernels in gap{number}.wpl", machine.events(f"gap{number}")["kernel"], 100)
        longest = machine.rows(f"gap{number}", "cuda_gpu_kern_sum")["empty"]["Max (ns)"]
        require(0 < longest < 1e6, f"an empty kernel in gap{number}.wpl took {longest} ns")
    return "5 captures, a second apart, of 100 kernels each with sound times"


def late_exit(machine: Machine) -> str:
    """CUPTI is loaded after the agent, so its exit handlers would run first."""
    with machine.launch("late", machine.workload, "requests") as job:
        job.read_numbers()
        machine.start_capture("late")
        job.finish()
    machine.stop_capture("late", "late")
    require_equal("kernels", machine.events("late")["kernel"], 100)
    require_equal("warnings", machine.info("late")["warnings"], [])
    return "a job that exits during a late capture keeps its last 100 kernels"


def buffers(machine: Machine) -> str:
    with machine.launch("buffers", machine.workload, "threads") as job:
        job.read_numbers()
        machine.start_capture("buffers")
        job.ask()
        time.sleep(0.5)
        started = time.monotonic()
        machine.stop_capture("buffers", "buffers")
        seconds = time.monotonic() - started
        job.finish()
    machine.events("buffers")
    info = machine.info("buffers")
    counts = info["properties"]["cupti_buffers"]
    require_equal("warnings", [w for w in info["warnings"] if "buffers back" in w], [])
    require(seconds < 3, f"stop took {seconds:.1f} s; buffers: {counts}")
    return f"under 4 threads, {counts}; stop took {seconds * 1000:.0f} ms"


def waits(machine: Machine) -> str:
    machine.profile("waits", ["--cuda-event-trace=true"], machine.workload, "waits")
    events = machine.events("waits")
    require_equal("recordings of events", events["event_record"], 10)
    require_equal("waits", events["sync"], 20)
    return "10 recordings of an event, and 20 waits"


def kill(machine: Machine) -> str:
    command = (machine.warpline, "profile", "-o", "killed", "--", machine.workload, "threads")
    with machine.start(*command) as job:
        (pid,) = job.read_numbers()
        _, long_before = job.ask()
        time.sleep(1)
        _, just_before = job.ask()
        os.kill(pid, signal.SIGKILL)
        status, _ = job.wait()
    require(status in (-signal.SIGKILL, 128 + signal.SIGKILL), f"the status was {status}")
    calls = machine.rows("killed", "cuda_api_sum").get("cuLaunchKernel", {}).get("Num Calls", 0)
    require(calls >= just_before, f"{just_before} launches had returned, but {calls} were kept")
    kernels = machine.info("killed")["events"]["kernel"]
    problem = f"{long_before} kernels were launched a second earlier, but {kernels} were kept"
    require(kernels >= long_before, problem)
    return f"after SIGKILL the trace has {calls:,} launches and {kernels:,} of their kernels"


def overhead(machine: Machine) -> str:
    job = (machine.workload, "launches")
    plain, idle, recording = [], [], []
    for number in range(3):
        plain.append(float(machine.run(*job)))
        with machine.launch(f"idle{number}", *job) as process:
            idle.append(float(process.finish()))
        recording.append(float(machine.profile(f"launches{number}", [], *job)))
        require_equal("kernels", machine.events(f"launches{number}")["kernel"], 25000)
    base = min(plain)
    return (
        f"an empty kernel's launch takes {base:.0f} ns; "
        f"x{min(idle) / base:.2f} launched but idle, x{min(recording) / base:.2f} recording"
    )
