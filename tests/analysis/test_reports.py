"""The reports that relate events, against slow and plain Python on random traces."""

import random

import pytest
from made import (
    DEVICE,
    MS,
    PAGEABLE,
    TO_DEVICE,
    Trace,
    columns,
    end,
    figures,
    grouped,
    rounded,
)
from support import stats, warpline

PIDS = [100, 200]
NCCL = "ncclDevKernel_AllReduce_Sum"


def fill(trace, rng, time, depth, **place):
    """Adds nested ranges, operators and launches from `time` on, and returns where they end."""
    for _ in range(rng.randrange(1, 5)):
        time += rng.randrange(1, 9)
        if depth < 4 and rng.random() < 0.6:
            stop = fill(trace, rng, time, depth + 1, **place) + rng.randrange(1, 9)
            kind = rng.choice(["nvtx_pushpop", "nvtx_pushpop", "operator"])
            trace.range(rng.choice("abc"), time, stop - time, kind=kind, **place)
            time = stop
        else:
            name, device = rng.choice(["x", "y", NCCL]), rng.randrange(2)
            call, start, length = rng.randrange(1, 9), rng.randrange(1, 30), rng.randrange(1, 40)
            trace.launch(name, time, time + start, length, call_time=call, device=device, **place)
            time += call
    return time


@pytest.fixture(params=range(3))
def trace(request):
    rng = random.Random(request.param)
    made = Trace()
    for process, pid in enumerate(PIDS):
        made.add("process", pid=pid)
        # Ids repeat across processes, and lie close together or far apart.
        made.correlations = iter(range(1, 10**12, 1000**request.param))
        for thread in 1, 2:
            time = 0
            for _ in range(2):
                time = fill(made, rng, time, 0, process=process, thread=thread)
    made.save()
    return made


def launches(trace):
    calls = {(c["process"], c["correlation"]): c for c in trace.of("cuda_call")}
    return [(calls[k["process"], k["correlation"]], k) for k in trace.of("kernel")]


def holds(outer, inner):
    same = (outer["process"], outer["thread"]) == (inner["process"], inner["thread"])
    return (
        same and outer is not inner and outer["start"] <= inner["start"] <= end(inner) <= end(outer)
    )


def innermost(candidates, event):
    around = [c for c in candidates if holds(c, event)]
    return min(around, key=lambda c: c["duration"], default=None)


def same_rows(found, expected):
    assert expected
    assert sorted(map(comparable, found)) == sorted(map(comparable, expected))


def comparable(row):
    return sorted((k, str(float(v) if isinstance(v, int) else v)) for k, v in row.items())


def test_cuda_kern_exec_sum(trace):
    groups = grouped(
        ((PIDS[c["process"]], c["thread"], k["device"], k["name"]), (c, k))
        for c, k in launches(trace)
    )
    expected = []
    for (pid, tid, device, name), pairs in groups.items():
        queued = [k["start"] - end(c) for c, k in pairs if k["start"] > end(c)]
        row = {"PID": pid, "TID": tid, "DevId": device, "Count": len(pairs), "QCount": len(queued)}
        row |= figures([max(end(c), end(k)) - c["start"] for c, k in pairs], "T")
        row |= figures([c["duration"] for c, _ in pairs], "A") | figures(queued, "Q")
        row |= figures([k["duration"] for _, k in pairs], "K")
        expected.append(row | {"API Name": "cudaLaunchKernel", "Kernel Name": name})
    same_rows(stats("t.wpl", "cuda_kern_exec_sum"), expected)


def test_nvtx_gpu_proj_sum(trace):
    ranges, pairs = trace.of("nvtx_pushpop"), launches(trace)
    held = [(r, [k for c, k in pairs if holds(r, c)]) for r in ranges]
    expected = []
    for name, group in grouped((r["name"], (r, ks)) for r, ks in held if ks).items():
        spans = [max(map(end, ks)) - min(k["start"] for k in ks) for _, ks in group]
        operations = sum(len(ks) for _, ks in group)
        levels = sum(holds(outer, r) for r, _ in group for outer in ranges)
        parents = [innermost(ranges, r) for r in ranges]
        children = sum(parent is r for r, _ in group for parent in parents)
        row = {"Range": ":" + name, "Style": "PushPop", "Total Proj Time (ns)": sum(spans)}
        row["Total Range Time (ns)"] = sum(r["duration"] for r, _ in group)
        row |= {"Range Instances": len(group), "Total GPU Ops": operations}
        sums = {"GPU Ops": operations, "Range Lvl": levels, "Num Child": children}
        row |= {f"Avg {title}": rounded(n / len(group)) for title, n in sums.items()}
        expected.append(row | figures(spans, "Proj "))
    same_rows(stats("t.wpl", "nvtx_gpu_proj_sum"), expected)


def test_many_long_ranges_over_many_launches():
    rng, trace = random.Random(0), Trace()
    for number in range(2000):
        called = number * 10
        trace.launch("k", called, called + rng.randrange(999), 5, call_time=rng.randrange(30))
    for _ in range(1500):
        trace.range("r", rng.randrange(3000), rng.randrange(15000, 17000), kind="nvtx_startend")
    calls = [(c["start"], end(c), k["start"]) for c, k in launches(trace)]
    held = [
        [k for began, ended, k in calls if start <= began and ended <= stop]
        for start, stop in ((r["start"], end(r)) for r in trace.of("nvtx_startend"))
    ]
    (row,) = stats(trace.save(), "nvtx_gpu_proj_sum")
    assert row["Total GPU Ops"] == sum(map(len, held))
    assert row["Total Proj Time (ns)"] == sum(max(ks) + 5 - min(ks) for ks in held)
    assert "over 1000 ranges" in warpline("stats", "-r", "nvtx_kern_sum", "t.wpl", status=1).stderr


def test_nvtx_kern_sum(trace):
    pairs = launches(trace)
    groups = grouped(
        ((r["name"], PIDS[r["process"]], r["thread"], k["name"]), (id(r), k["duration"]))
        for r in trace.of("nvtx_pushpop")
        for c, k in pairs
        if holds(r, c)
    )
    expected = []
    for (name, pid, tid, kernel), group in groups.items():
        instances, times = zip(*group, strict=True)
        row = {"NVTX Range": ":" + name, "Style": "PushPop", "PID": pid, "TID": tid}
        row |= {"NVTX Inst": len(set(instances)), "Kern Inst": len(times), "Kernel Name": kernel}
        expected.append(row | {"Total Time (ns)": sum(times)} | figures(times))
    same_rows(stats("t.wpl", "nvtx_kern_sum"), expected)


def test_op_sum(trace):
    owned = [(innermost(trace.of("operator"), c), k) for c, k in launches(trace)]
    groups = grouped((op["name"], (id(op), k["duration"])) for op, k in owned if op)
    titles = "Operator", "Total Time (ns)", "Instances", "GPU Ops"
    assert sorted(columns(stats("t.wpl", "op_sum"), *titles)) == sorted(
        (name, sum(time for _, time in group), len(dict(group)), len(group))
        for name, group in groups.items()
    )
    unowned = sum(k["duration"] for op, k in owned if not op)
    assert f"{unowned} ns of GPU time is not" in warpline("stats", "-r", "op_sum", "t.wpl").stdout


def test_gpu_time_breakdown(trace):
    expected = []
    by_gpu = grouped(((PIDS[k["process"]], k["device"]), k) for k in trace.of("kernel"))
    for gpu, kernels in sorted(by_gpu.items()):
        compute, talk = (
            {t for k in kernels if (k["name"] == NCCL) == nccl for t in range(k["start"], end(k))}
            for nccl in (False, True)
        )
        span = max(compute | talk) + 1 - min(compute | talk)
        idle = span - len(compute | talk)
        expected.append((*gpu, span, len(compute), len(talk), len(compute & talk), idle))
    titles = [f"{t} (ns)" for t in ("Span", "Compute", "Communication", "Overlap", "Idle")]
    assert columns(stats("t.wpl", "gpu_time_breakdown"), "PID", "Device", *titles) == expected


def test_nvtx_pushpop_trace():
    trace = Trace().range("a", 0, 100).range("b", 10, 30).range("c", 15, 5).range("d", 50, 10)
    path = trace.range("e", 12, 1, thread=2).save()
    assert warpline("stats", "-r", "nvtx_pushpop_trace", "-f", "csv", path).stdout == (
        "Start (ns),End (ns),Duration (ns),DurChild (ns),DurNonChild (ns),Name,PID,TID,Lvl,"
        "NumChild,RangeId,ParentId,RangeStack,NameTree\n"
        "0,100,100,40,60,:a,1,1,0,2,1,,:1,:a\n"
        "10,40,30,5,25,:b,1,1,1,1,2,1,:1:2,'--:b\n"
        "12,13,1,0,1,:e,1,2,0,0,3,,:3,:e\n"
        "15,20,5,0,5,:c,1,1,2,0,4,2,:1:2:4,'----:c\n"
        "50,60,10,0,10,:d,1,1,1,0,5,1,:1:5,'--:d\n"
    )


def test_gpu_and_api_traces():
    trace = Trace().add("process", pid=9).add("device", name="H100").add("thread", id=1, name="t")
    trace.launch("k", 0, 3000, 5, grid_x=2, block_x=64, registers=32, static_shared=2000, stream=7)
    copy = {"copy_kind": TO_DEVICE, "source_memory": PAGEABLE, "target_memory": DEVICE}
    path = trace.launch("cudaMemcpy_v3020", 2000, 4000, MS, bytes=4_000_000, **copy).save()
    gpu, api = (
        warpline("stats", "-r", report, "-f", "csv", path).stdout.splitlines()[1:]
        for report in ("cuda_gpu_trace", "cuda_api_trace")
    )
    assert gpu == [
        "3000,5,1,2,0,0,64,0,0,32,0.002,0.000,,,,,H100 (0),0,,7,k",
        "4000,1000000,2,,,,,,,,,,4.000,4000.000,Pageable,Device,H100 (0),0,,0,"
        "[CUDA memcpy Host-to-Device]",
    ]
    assert api == ["0,2000,cudaLaunchKernel,0,1,9,1,,t", "2000,2000,cudaMemcpy,0,2,9,1,,t"]


def test_nccl_sum_gives_bus_bandwidth_where_sizes_are_known():
    trace = Trace().kernel(NCCL, 0, 4 * MS, collective="allreduce", bytes=8 * 10**6, group_size=4)
    trace.kernel("nccl", 0, 2 * MS, collective="_allgather_base", bytes=8 * 10**6, group_size=4)
    path = trace.kernel("ncclKernel_SendRecv_RING", 0, MS).kernel("gemm", 0, 9 * MS).save()
    rows = columns(stats(path, "nccl_sum"), "Collective", "Bytes (MB)", "Bus Bandwidth (GB/s)")
    assert rows == [("AllReduce", 8.0, 3.0), ("AllGather", 8.0, 3.0), ("SendRecv", None, None)]


def test_steps_from_ranges_with_an_outlier():
    trace, time = Trace(), 0
    for number, length in enumerate([10, 11, 10, 30, 10]):
        trace.range(f"ProfilerStep#{number}", time, length * MS).range("Optimizer.step", time, MS)
        trace.launch("k", time + 1, time + 9 * MS, 2 * MS)
        time += length * MS
    path = trace.save()
    rows = columns(stats(path, "step_sum"), "Duration (ns)", "GPU Busy (ns)", "Outlier")
    assert rows == [(n * MS, 2 * MS, "slow" if n == 30 else None) for n in (10, 11, 10, 30, 10)]
    chosen = stats(path, "step_sum", "--step-range", "Optimizer.step")
    assert columns(chosen, "Duration (ns)") == [(MS,)] * 5
    words = "stats", "-r", "step_sum", "--step-range", "nope", path
    assert "no range 'nope'" in warpline(*words, status=1).stderr


def test_steps_from_the_kernel_sequence_are_steps_and_not_layers():
    names = ["init", "init2"] + ["embed", *["attention", "mlp"] * 6, "loss", "adam"] * 7
    trace = Trace()
    for place, name in enumerate(names):
        trace.kernel(name, place * 100, 100)
    rows = columns(stats(trace.save(), "step_sum"), "Start (ns)", "Duration (ns)", "GPU Ops")
    assert rows == [(200 + 1500 * step, 1500, 15) for step in range(7)]


def test_kernels_that_do_not_repeat_have_no_steps():
    rng, trace = random.Random(0), Trace()
    for place in range(500):
        trace.kernel(f"k{rng.randrange(30)}", place * 100, 100)
    assert stats(trace.save(), "step_sum") == []


def kernel_count(*flags):
    return sum(row["Instances"] for row in stats("t.wpl", "cuda_gpu_kern_sum", *flags))


def test_filters(trace):
    kernels = trace.of("kernel")
    assert kernel_count("--pid", 200) == sum(k["process"] == 1 for k in kernels)
    assert kernel_count("--device", "1") == sum(k["device"] == 1 for k in kernels)
    in_time = sum(k["start"] < 300 and end(k) > 100 for k in kernels)
    assert kernel_count("--filter-time", "100/0.3us") == in_time
    ranges = [r for r in trace.of("nvtx_pushpop") if r["name"] == "a"]
    launched = sum(
        any(r["process"] == c["process"] and r["start"] <= c["start"] < end(r) for r in ranges)
        for c, _ in launches(trace)
    )
    assert kernel_count("--filter-nvtx", "a") == launched
    warpline("export", "--filter-nvtx", "a", "-o", "part.wpl", "t.wpl")
    assert len(stats("part.wpl", "cuda_gpu_trace")) == launched


def test_one_instance_of_a_range_in_a_domain():
    trace = Trace()
    for step in range(3):
        trace.range("s", step * MS, MS, domain="d").launch(f"k{step}", step * MS, 9 * MS, 1)
    rows = stats(trace.save(), "cuda_gpu_kern_sum", "--filter-nvtx", "s@d/1")
    assert columns(rows, "Name") == [("k1",)]


@pytest.mark.parametrize(
    ("flag", "value", "status", "cause"),
    [
        ("--filter-time", "5", 2, "START/END"),
        ("--filter-time", "5/1", 2, "does not end after"),
        ("--rank", "x", 2, "--rank"),
        ("--rank", "3", 1, "no process has that rank"),
        ("--filter-nvtx", "nope", 1, "no range 'nope'"),
    ],
)
def test_bad_filters(flag, value, status, cause):
    path = Trace().kernel("k", 0, 1).save()
    assert cause in warpline("stats", flag, value, path, status=status).stderr
