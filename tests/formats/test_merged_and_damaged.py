"""Chrome JSON as scripts merge it and as profilers damage it. The answers follow from `rank()`."""

import gzip
import json
from pathlib import Path

import pytest
from made import MS, columns
from support import info, stats, warpline

EPOCH = 1_750_000_000_000_000
HOUR = 3_600_000_000


def span(category, name, pid, start, duration, **args):
    times = {"ts": start, "dur": duration}
    return {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": 7, **times, "args": args}


def rank(number, origin=EPOCH, step_name="ProfilerStep#{}"):
    """Four steps of 10 ms. Rank 2 computes for 9 ms of each, and the others for 4."""
    pid, compute = 500 + number, 9000 if number == 2 else 4000
    work = [("gemm", 10, compute), ("ncclDevKernel_AllReduce", 10 + compute, 9980 - compute)]
    events = []
    for step in range(4):
        start = origin + step * 10_000
        events.append(span("user_annotation", step_name.format(step), pid, start, 9999))
        for i, (name, offset, duration) in enumerate(work):
            launch = {"correlation": 2 * step + i + 1}
            events += [
                span("cuda_runtime", "cudaLaunchKernel", pid, start + 1 + 4 * i, 3, **launch),
                span("kernel", name, 0, start + offset, duration, device=0, stream=7, **launch),
            ]
    return events


def save(events, path="t.json", number=0):
    Path(path).parent.mkdir(exist_ok=True)
    header = {"distributedInfo": {"rank": number, "world_size": 3}}
    Path(path).write_text(json.dumps({**header, "traceEvents": events}))
    return path


def findings(path):
    found = json.loads(warpline("analyze", "--json", path).stdout)
    return columns(found, "rule", "rank", "cost_ns")


def merged(form):
    return [{**e, "pid": form.format(rank=r, pid=e["pid"])} for r in (2, 0, 1) for e in rank(r)]


@pytest.mark.parametrize("form", ["rank {rank}: {pid}", "{pid}_rank{rank}", "[Rank {rank}]{pid}"])
def test_labels_tell_the_ranks_in_any_order(form):
    path = save(sorted(merged(form), key=lambda event: event["ts"]))
    assert findings(path)[0] == ("straggler", 2, 20 * MS)
    assert info(path)["warnings"] == []


@pytest.mark.parametrize("form", ["{pid}", "{rank}_{pid}"])
def test_files_that_were_simply_joined_are_split_again(form):
    path = save(merged(form))
    assert findings(path)[0] == ("straggler", 2, 20 * MS)
    (warning,) = info(path)["warnings"]
    assert "order of their pids" in warning


def test_joined_files_beside_their_ranks_count_once():
    for number in range(3):
        save(rank(number), f"job/{number}.json", number)
    save(merged("{pid}"), "job/all.json")
    rows = stats("job", "cuda_gpu_kern_sum")
    assert columns(rows, "Name", "Instances", "Total Time (ns)")[0] == ("gemm", 12, 68 * MS)


def test_work_whose_owner_the_order_does_not_tell_is_said_to_be_so():
    path = save(sorted(merged("{pid}"), key=lambda event: event["ts"]))
    assert "does not say whose" in info(path)["warnings"][0]


def test_a_jobs_other_json_does_not_stop_the_reading():
    save(rank(0), "job/0.json")
    Path("job/losses.json").write_text("[[0, 2.5], [1, 2.25]]")
    Path("job/data.jsonl.gz").write_bytes(gzip.compress(b'{"text": "a sample"}\n' * 5000))
    found = info("job")
    assert found["events"]["kernel"] == 8
    assert found["warnings"][0] == "left out, as not a trace: job/data.jsonl.gz and others"


def test_info_takes_the_graph_capture_as_other_reading_commands_do():
    path = save(rank(0))
    done = warpline("info", "--graph-capture", path, path, status=1)
    assert "no launch that was captured" in done.stderr


@pytest.mark.parametrize("origin", [0, 5_000_000])
def test_windows_without_a_wall_clock_are_one_rank(origin):
    for number in range(3):
        for name, delay in ("a", 60_000_000), ("b", 0):
            save(rank(number, origin + delay), f"job/{name}{number}.json", number)
    warpline("export", "-o", "all.wpl", "job")
    warpline("export", "-o", "job/copy.wpl", "job/a1.json")
    for path in "job", "all.wpl":
        assert columns(stats(path, "rank_sum"), "Rank", "Steps") == [(0, 8), (1, 8), (2, 8)]
        assert findings(path)[0] == ("straggler", 2, 40 * MS)
        assert "gpu_idle" not in [rule for rule, _, _ in findings(path)]


def test_nvshmems_barrier_is_communication():
    events = [span("kernel", "void barrier_on_stream_kernel_threadgroup<1>(int)", 0, 100, 5)]
    assert columns(stats(save(events), "kernel_kind_sum"), "Kind") == [("communication",)]


@pytest.mark.parametrize(("step_name", "is_idle"), [("ProfilerStep#5{}", False), ("next", True)])
def test_a_pause_in_one_file_is_unrecorded_only_if_step_numbers_skip(step_name, is_idle):
    later = rank(0, EPOCH + 60_000_000, step_name)
    for number, event in enumerate(event for event in later if event["name"] == "next"):
        event["name"] = f"ProfilerStep#{4 + number}"
    for event in later:
        event["args"] = {**event["args"], "correlation": event["args"].get("correlation", 0) + 100}
    warpline("export", "-o", "t.wpl", save(rank(0) + later))
    for path in "t.json", "t.wpl":
        assert ("gpu_idle" in [rule for rule, _, _ in findings(path)]) == is_idle
        (row,) = stats(path, "gpu_time_breakdown")
        assert (row["Span (ns)"] > 100 * MS) == is_idle


def test_query_refuses_a_step_range_that_the_trace_lacks():
    words = "--step-range", "epoch*", "SELECT step FROM kernels", save(rank(0))
    assert "no range 'epoch*'" in warpline("query", *words, status=1).stderr


def test_absent_ranks_are_named_as_not_examined():
    for number in range(2):
        save(rank(number), f"job/{number}.json", number)
    assert "only 2 of the job's 3" in " ".join(warpline("analyze", "job").stdout.split())


@pytest.mark.parametrize(
    ("origin", "category", "times"),
    [
        (5_000_000, "kernel", {"ts": 0, "dur": 0}),
        (EPOCH, "kernel", {"ts": 1}),
        (EPOCH, "kernel", {"ts": EPOCH + 24 * HOUR}),
        (EPOCH, "cuda_runtime", {"ts": 0, "dur": 0}),
    ],
)
def test_an_event_far_from_all_others_is_left_out_and_counted(origin, category, times):
    events = rank(0, origin)
    [event for event in events if event["cat"] == category][3].update(times)
    found = info(save(events))
    assert found["duration_ns"] == 39_999_000
    assert "1 event was left out" in found["warnings"][0]


def test_a_duration_is_impossible_though_the_launch_is_not_in_the_trace():
    copy = span("gpu_memcpy", "Memcpy HtoD", 0, EPOCH + 9995, 3_000_000, stream=7, correlation=99)
    path = save([*rank(0), copy])
    assert "impossible duration" in info(path)["warnings"][0]
    assert all(cost < 40 * MS for _, _, cost in findings(path))


@pytest.mark.parametrize(
    ("name", "phase"),
    [
        ("execute_new_0_cached_1{}", "decode"),
        ("execute_new_1{}_cached_0", "prefill"),
        ("Step {}/100", None),
    ],
)
def test_steps_with_two_numbers_in_their_names(name, phase):
    rows = stats(save(rank(0, step_name=name)), "step_sum")
    assert columns(rows, "Duration (ns)", "Phase") == [(9_999_000, phase)] * 4


@pytest.mark.parametrize(
    ("process", "kernels"),
    [("gpu1", 1), ("CUDA GPU 1", 1), ("NVIDIA H100 (GPU 1)", 1), ("GPU Process", 0)],
)
def test_gpu_tracks_by_other_names(process, kernels):
    events = [
        {"ph": "M", "name": "process_name", "pid": 9, "args": {"name": process}},
        {"ph": "M", "name": "thread_name", "pid": 9, "tid": 7, "args": {"name": "Stream 13"}},
        span("work", "axpy", 9, 100, 5),
    ]
    rows = warpline("query", "-f", "json", "SELECT device, stream FROM kernels", save(events))
    assert json.loads(rows.stdout) == [{"device": 1, "stream": 13}] * kernels


def test_a_replay_says_that_it_saw_no_wait_for_the_gpu():
    done = warpline("whatif", "--json", "--scale", "gpu:*=0.5", save(rank(0)))
    assert "no call waits" in json.loads(done.stdout)["assumptions"][-1]
