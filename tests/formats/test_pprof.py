"""The export as Go's own pprof reads it."""

import re

from made import MS, Trace, columns
from support import run, stats, warpline


def top(path, *options):
    """Each entry's flat and cumulative nanoseconds."""
    words = "-top", "-unit=ns", "-nodefraction=0", "-nodecount=100000", *options, path
    rows = re.findall(
        r"^ *(\d+)(?:ns)? +\S+ +\S+ +(\d+)(?:ns)? +\S+ +(.*)$",
        run("go", "tool", "pprof", *words).stdout,
        re.M,
    )
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


def test_lines_and_kernels_have_the_totals_of_the_reports():
    trace = Trace()
    for rank in range(2):
        trace.add("process", pid=10 + rank, rank=rank)
        for at, (kernel, line) in enumerate([("gemm", 3), ("gemm", 4), ("norm", 4)] * 5):
            shared = {"correlation": at + 1, "process": rank}
            stack = f"train.py:9:main;model.py:{line}:forward"
            trace.call("cudaLaunchKernel", at * MS, 1000, stack=stack, **shared)
            trace.kernel(kernel, at * MS + 2000, 1000 * (at + 1 + rank), **shared)
    warpline("export", "-o", "t.pprof", trace.save())
    lines = top("t.pprof", "-lines")
    expected = columns(stats("t.wpl", "line_sum"), "Line", "Total Time (ns)")
    assert len(expected) == 2
    for line, time in expected:
        assert lines[f"forward model.py:{line}"] == (0, time)
    own = [it for it in trace.of("kernel") if it["name"] == "gemm" and it["process"] == 1]
    assert top("t.pprof", "-tagfocus=rank=^1$")["gemm"][0] == sum(it["duration"] for it in own)


def test_samples_are_types_of_their_own():
    trace = Trace()
    for at in range(3):
        trace.add("python_sample", start=at * MS, thread=1, stack="a.py:1:main;a.py:5:f", value=MS)
    trace.add("cpu_sample", start=0, thread=1, frames="main\nmemcpy", value=2 * MS)
    warpline("export", "--type", "pprof", "-o", "out", trace.save())
    assert top("out", "-sample_index=python") == {"f": (3 * MS, 3 * MS), "main": (0, 3 * MS)}
    assert top("out") == {"memcpy": (2 * MS, 2 * MS), "main": (0, 2 * MS)}


def test_an_empty_profile_is_refused():
    done = warpline("export", "-o", "t.pprof", Trace().range("step", 0, MS).save(), status=1)
    assert "no GPU work and no samples" in done.stderr
