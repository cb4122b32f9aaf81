"""The analyses on recorded and published traces."""

import gzip
import json
import lzma
import sqlite3
from decimal import Decimal
from pathlib import Path

from made import MS, columns, grouped
from support import BUILD, ROOT, faults, shared_data, stats, warpline

GPU_DATA = ROOT / "tests" / "data" / "gpu"
KINETO = GPU_DATA / "transformer.kineto.json.gz"


def replayed(name):
    Path("tape").write_bytes(lzma.decompress((GPU_DATA / f"{name}.tape.xz").read_bytes()))
    warpline("profile", "-o", name, "--", BUILD / "tests" / "cupti-replay", "tape")
    return f"{name}.wpl"


def test_the_planted_wait_comes_first_and_is_named():
    first = faults(replayed("slow-loader"))[0]
    assert (first["rule"], first["subject"]) == ("gpu_idle", "data")
    assert "'data'" in first["evidence"]
    assert 100 * MS <= first["cost_ns"] < 140 * MS  # Five waits of 20 ms, and the loading itself.


def test_graph_replays_keep_up_and_jax_compiles():
    assert not {"launch_bound", "gpu_idle"} & {f["rule"] for f in faults(replayed("graphs"))}
    assert faults(replayed("jax"))[0]["rule"] == "warm_up"


def test_a_published_run_that_keeps_its_gpu_busy_is_told_only_of_its_kernels():
    found = faults(shared_data("public/absolute-ns.json.gz"))
    assert columns(found, "rule") == [("fp32_without_tensor_cores",)]


def test_two_tools_traces_of_one_job_match_kernel_for_kernel():
    assert len(stats(KINETO, "step_sum")) == 5  # It has no ranges for its steps.
    found = json.loads(warpline("diff", "--json", replayed("transformer"), KINETO).stdout)
    kernels = [change for change in found["changes"] if change["kind"] == "kernel"]
    assert len(kernels) > 30
    assert all(change["old"]["count"] == change["new"]["count"] for change in kernels)
    assert abs(found["overall"][1]["change_percent"]) < 2


def test_the_breakdown_equals_holistic_trace_analysis():
    """The figures are from its version 0.5.0; bench/breakdown_bench.py runs it afresh."""
    rows = stats(shared_data("public/job128-rank0.json.gz"), "gpu_time_breakdown")
    assert columns(rows, "Span (ns)", "Compute (ns)", "Idle (ns)") == [
        (1_222_847_000, 210_320_000, 675_191_000)
    ]


def test_operators_and_collectives_agree_with_pytorchs_own_links():
    path = shared_data("public/ddp-allreduce.json.gz")
    events = json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal)["traceEvents"]
    operators = {e["args"]["External id"]: e["name"] for e in events if e.get("cat") == "cpu_op"}
    work = [e for e in events if e.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset")]
    times = grouped((operators.get(e["args"]["External id"]), e["dur"] * 1000) for e in work)
    assert dict(columns(stats(path, "op_sum"), "Operator", "Total Time (ns)")) == {
        name: sum(values) for name, values in times.items() if name
    }
    reductions = [e for e in work if e["args"].get("Collective name") == "allreduce"]
    size = 4 * sum(e["args"]["In msg nelems"] for e in reductions)
    row = stats(path, "nccl_sum")[0]
    assert (row["Instances"], row["Bytes (MB)"]) == (len(reductions), round(size / 1e6, 3))
    rate = float(size / sum(e["dur"] * 1000 for e in reductions))  # Two ranks: the factor is 1.
    assert row["Bus Bandwidth (GB/s)"] == round(rate, 3)


def test_launches_and_waits_of_two_ranks_equal_plain_sql():
    Path("t.sqlite").write_bytes(
        lzma.decompress(shared_data("public/ddp-2gpu.sqlite.xz").read_bytes())
    )
    database = sqlite3.connect("t.sqlite")
    launches = database.execute("""
        SELECT k.globalPid >> 24 & 0xffffff, count(*), sum(k.start > r.end),
            max(max(k.end, r.end) - r.start)
        FROM CUPTI_ACTIVITY_KIND_KERNEL k JOIN CUPTI_ACTIVITY_KIND_RUNTIME r
        ON r.correlationId = k.correlationId AND r.globalTid >> 24 = k.globalPid >> 24
        GROUP BY 1 ORDER BY 1""").fetchall()
    by_pid = grouped((row["PID"], row) for row in stats("t.sqlite", "cuda_kern_exec_sum"))
    assert launches == [
        (
            pid,
            *(
                f(row[c] for row in rows)
                for f, c in [(sum, "Count"), (sum, "QCount"), (max, "TMax (ns)")]
            ),
        )
        for pid, rows in sorted(by_pid.items())
    ]
    in_collectives = database.execute("""
        SELECT globalPid >> 24 & 0xffffff FROM CUPTI_ACTIVITY_KIND_KERNEL
        JOIN StringIds ON id = shortName WHERE value LIKE 'nccl%'
        GROUP BY 1 ORDER BY sum(end - start)""").fetchall()
    database.close()
    rows = sorted(stats("t.sqlite", "rank_sum"), key=lambda row: row["Waited (ns)"])
    assert columns(rows, "PID") == in_collectives
    assert not any(row["Straggler"] for row in rows), "one step cannot show that a rank is slow"
