"""Several traces as one job, and summaries in their place."""

import json
import random
from pathlib import Path

import pytest
from made import MS, Trace, columns, synthetic
from support import faults, info, stats, warpline

KERNELS = "cuda_gpu_kern_sum"


@pytest.fixture
def job():
    """Four ranks in job/, of which rank 3 is slow, and their summaries in small/."""
    Path("job").mkdir()
    for rank in range(4):
        path = synthetic(f"job/{rank}.wpl", 8000, rank)
        warpline("export", "--type", "summary", "-o", f"small/{rank}.summary.wpl", path)


def test_the_straggler_is_named_and_equal_ranks_are_not(job):
    assert columns(faults("job"), "rule", "rank") == [("straggler", 3)]
    marks = columns(stats("job", "rank_sum"), "Rank", "Straggler", "Came Last")
    assert marks == [(0, None, 0), (1, None, 0), (2, None, 0), (3, "yes", 20)]
    assert "straggler" not in [found["rule"] for found in faults("--rank", "0-2", "job")]


def test_the_straggler_is_found_despite_clocks_and_late_starts():
    rng, moment, ends = random.Random(0), 0, []
    for _ in range(40):
        moment += rng.randrange(8 * MS, 12 * MS)
        ends.append(moment)
    for rank, (clock, first) in enumerate([(0, 0), (-(10**12), 3), (7 * MS, 1)]):
        trace = Trace().add("process", pid=1, rank=rank)
        for moment in ends[first:]:
            waits = MS if rank == 2 else 4 * MS
            trace.kernel("ncclDevKernel_AllReduce", clock + moment - waits, waits)
        trace.save(f"{rank}.wpl")
    found = columns(faults("0.wpl", "1.wpl", "2.wpl"), "rule", "rank", "cost_ns")
    assert ("straggler", 2, 37 * 3 * MS) in found


def test_tables_by_rank_equal_each_ranks_own(job):
    rows = stats("job", KERNELS, "--by-rank")
    own = [row for row in rows if row.pop("Rank") == 2 and row.pop("PID") == 1002]
    assert own == stats("job/2.wpl", KERNELS) == stats("job", KERNELS, "--rank", "2")


def test_summaries_give_what_the_traces_give(job):
    for report in "gpu_time_breakdown", "step_sum", "nccl_sum", "rank_sum":
        assert stats("small", report) == stats("job", report)
    for report in KERNELS, "cuda_api_sum", "nvtx_sum":
        assert stats("small", report, "--by-rank") == stats("job", report, "--by-rank")
    assert faults("small") == faults("job")
    assert info("small")["events"] == info("job")["events"]


def test_a_merged_median_is_marked_and_within_its_bound(job):
    exact = {row["Name"]: row for row in stats("job", KERNELS)}
    for row in stats("small", KERNELS):
        truth, bound = exact.pop(row["Name"]), row.pop("Med Error (ns)")
        median = truth.pop("Med (ns)")
        assert abs(row.pop("Med (ns)") - median) <= bound <= median * 0.004 + 1
        assert row == truth
    assert not exact


def test_summaries_merge_in_stages_and_with_traces(job):
    warpline("export", "-o", "half.summary.wpl", "small/0.summary.wpl", "job/1.wpl")
    words = "stats", "-r", f"{KERNELS},rank_sum", "-f", "json"
    staged = warpline(*words, "half.summary.wpl", "small/2.summary.wpl", "job/3.wpl")
    assert staged.stdout == warpline(*words, "small").stdout


def test_what_a_summary_cannot_do_is_said(job):
    assert "needs the full traces" in warpline("stats", "-r", "cuda_gpu_trace", "small").stdout
    assert "full traces" in warpline("stats", "--filter-time", "0/1", "small", status=1).stderr
    for kind in "sqlite", "perfetto":
        words = "export", "--type", kind, "-o", "out", "small"
        assert "give the full traces" in warpline(*words, status=1).stderr
        assert not Path("out").exists()


def test_the_rank_that_hangs_where_no_other_does_comes_first():
    trace = Trace().add("property", key="keep_last", value="10s")
    for rank, place in enumerate(["a.py:5:wait", "a.py:5:wait", "a.py:9:save"]):
        trace.add("process", pid=10 + rank, rank=rank).range(
            "step", 0, (1 + rank) * MS, process=rank
        )
        trace.range("step", 5 * MS, 3000 * MS, kind="open_range", process=rank)
        trace.add("python_sample", start=2900 * MS, thread=1, process=rank, stack=place, value=MS)
    found = json.loads(warpline("analyze", "--json", trace.save()).stdout)
    assert columns(found, "rank", "where")[0] == (2, "save (a.py:9)")
    assert columns(found, "rule")[:3] == [("hang",)] * 3
    words = " ".join(warpline("analyze", "t.wpl").stdout.split())
    assert words.count("(hang)") == 2
    assert "no range or call of rank 0 finished" in words
    assert words.count("Stuck at the same line") == words.count("the same line: rank 1.") == 1
