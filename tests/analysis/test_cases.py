"""Traces that invite a false answer: the made-up ones in tests/data/cases, and published ones."""

import json
import shutil

import pytest
from made import MS, columns
from support import ROOT, faults, info, shared_data, stats, warpline

CASES = ROOT / "tests" / "data" / "cases"


def rules(path):
    return [finding["rule"] for finding in faults(path)]


def kernels(path):
    rows = stats(path, "cuda_gpu_kern_sum")
    return {row["Name"]: (row["Instances"], row["Total Time (ns)"]) for row in rows}


def totals(path):
    return tuple(map(sum, zip(*kernels(path).values(), strict=True)))


@pytest.mark.parametrize(
    "name", ["control", "merged-labels.json", "merged-beside-ranks", "comm-deepep"]
)
def test_one_job_saved_in_several_ways_has_one_straggler(name):
    first = faults(CASES / name)[0]
    assert (first["rule"], first["rank"], first["cost_ns"]) == ("straggler", 1, 20 * MS)
    assert first["cost_percent"] == 50
    assert kernels(CASES / name)["gemm"] == (8, 52 * MS)


def test_a_capture_that_is_found_twice_counts_once():
    assert "repeats" in warpline("stats", CASES / "merged-beside-ranks").stderr
    shutil.copytree(CASES / "control", "job")
    warpline("export", "-o", "job/all.wpl", CASES / "control")
    assert kernels("job")["gemm"] == (8, 52 * MS)


@pytest.mark.parametrize("name", ["windows-balanced", "nested"])
def test_several_windows_of_a_rank_are_one_rank(name):
    assert columns(stats(CASES / name, "rank_sum"), "Rank") == [(0,), (1,)]
    assert "gpu_idle" not in rules(CASES / name)
    assert all(row["Span (ns)"] < 100 * MS for row in stats(CASES / name, "gpu_time_breakdown"))


@pytest.mark.parametrize("name", ["windows-balanced", "two-groups"])
def test_ranks_that_keep_step_with_their_group_have_no_straggler(name):
    assert "straggler" not in rules(CASES / name)


@pytest.mark.parametrize(("name", "lost"), [("lost-middle.json", 15), ("lost-all.json", 40)])
@pytest.mark.parametrize("command", ["analyze", "stats", "info"])
def test_lost_kernels_are_counted_and_are_not_idle_time(name, lost, command):
    assert f"{lost} of 40 launches have no kernel" in warpline(command, CASES / name).stderr
    assert rules(CASES / name) == []


def test_a_kernel_without_times_is_left_out_and_counted():
    path = CASES / "zero-time.json"
    assert kernels(path)["k2"][0] == 3
    assert columns(stats(path, "gpu_time_breakdown"), "Span (ns)") == [(39_950_000,)]
    assert "1 event was left out" in warpline("stats", path).stderr


def test_an_impossible_duration_gives_a_warning_and_no_finding():
    assert rules(CASES / "impossible-duration.json") == []
    assert "impossible duration" in info(CASES / "impossible-duration.json")["warnings"][0]


def test_costs_outside_the_loop_are_listed_apart():
    found = faults(CASES / "copies-around-loop.json")
    assert columns(found, "rule", "scope") == [("pageable_copy", "set_up")]
    assert found[0]["cost_ns"] // MS == 120
    assert round(found[0]["cost_percent"]) == 33


def test_a_servers_steps_are_not_its_layers():
    rows = stats(CASES / "decode-steps.json", "step_sum")
    assert columns(rows, "Duration (ns)", "Phase") == [(8_050_000, "decode")] * 2
    assert "step[DECODE bs=4]" in rows[0]["Name"]
    assert len(stats(CASES / "decode-steps.json", "layer_sum")) == 8


def test_the_step_is_the_range_that_covers_the_time():
    rows = stats(CASES / "nested-step-names.json", "step_sum")
    assert set(columns(rows, "Name", "Duration (ns)")) == {(":global_step", 9_900_000)}
    rows = stats(CASES / "nested-step-names.json", "step_sum", "--step-range", "data_*")
    assert set(columns(rows, "Duration (ns)")) == {(100_000,)}


def test_an_operators_numbers_are_not_part_of_its_name():
    done = warpline("diff", "--json", CASES / "numbered-a.json", CASES / "numbered-b.json")
    rows = [row for row in json.loads(done.stdout)["changes"] if "aten::stack" in row["name"]]
    assert columns(rows, "change_ns") == [(0,)]


@pytest.mark.parametrize("name", ["quote-pair.json", "quote-dict.json"])
def test_unescaped_quotes_are_read_with_a_warning(name):
    assert totals(CASES / name) == (20, 39_800_000)
    assert "raw quotes" in warpline("stats", CASES / name).stderr


def test_other_tools_json():
    assert totals(CASES / "xprof.trace.json") == (4, 4 * MS)
    assert totals(CASES / "rpd.json") == (1, 5000)
    events = info(CASES / "autograd-legacy.json")["events"]
    assert (events["operator"], events["kernel"]) == (3, 3)
    rows = stats(CASES / "onnxruntime.json", "cuda_gpu_trace")
    assert sorted(columns(rows, "GrdX", "BlkX"), key=str) == [(8, 128)] * 4 + [(None, None)] * 4
    (device,) = set(columns(stats(CASES / "amd-device.json", "cuda_gpu_trace"), "Device"))
    assert not device[0].startswith("GPU (")


def public(name):
    return shared_data(f"public/{name}")


@pytest.mark.parametrize("name", ["llm-b200", "sglang-prefill-decode", "vllm-graph-amd"])
def test_a_published_server_trace_has_one_step(name):
    assert len(stats(public(f"{name}.json.gz"), "step_sum")) == 1


def test_a_published_prefill_has_its_layers_and_its_communication():
    path = public("llm-b200.json.gz")
    assert len(stats(path, "layer_sum")) == 36
    assert columns(stats(path, "phase_sum"), "Phase") == [("prefill",)]
    assert dict(columns(stats(path, "kernel_kind_sum"), "Kind", "Time (%)"))["communication"] > 19.4
    found = faults(path)
    assert "warm_up" not in [finding["rule"] for finding in found]
    assert "Python stacks" in found[0]["evidence"]


def test_work_that_was_launched_long_before_it_ran_did_not_wait_for_the_cpu():
    assert "gpu_idle" not in rules(public("sglang-prefill-decode.json.gz"))
    assert "gpu_idle" not in rules(public("vllm-graph-amd.json.gz"))


def test_start_up_is_set_apart_in_published_traces():
    late = [f for f in faults(public("ddp-2gpu.sqlite.xz")) if f["rule"] == "straggler"]
    assert {f["scope"]: f["cost_ns"] // MS for f in late}["set_up"] == 132
    assert "of 118 matched" in late[-1]["evidence"]  # All, though the sender runs one ahead.
    found = faults(public("transformer-load.sqlite.xz"))
    first_of = {finding["scope"]: finding["rule"] for finding in reversed(found)}
    assert first_of == {"loop": "fp32_without_tensor_cores", "set_up": "pageable_copy"}


def test_where_the_cpu_runs_ahead_a_step_has_the_gpus_time():
    rows = stats(public("resnet-train-mi300.json.gz"), "step_sum")
    assert all(row["Duration (ns)"] >= 18 * MS for row in rows if row["GPU Ops"])


def test_backward_belongs_to_the_range_that_waits_for_it():
    path = public("absolute-ns.json.gz")
    phases = dict(columns(stats(path, "phase_sum"), "Phase", "Total Time (ns)"))
    assert phases["backward"] > phases["forward"] > 150 * MS
    assert "phase_sum" in warpline("stats", "-r", "nvtx_gpu_proj_sum", path).stdout


def test_advice_fits_the_cause_and_promises_no_more_than_the_trace_allows():
    copies = faults(public("h100-2gpu.sqlite.xz"))[0]
    assert copies["gain_ns"] * 27 <= 22.5 * MS  # Its kernels ran for 22 ms, in 27 steps.
    assert "GB/s" in copies["evidence"]
    for name in "ddp-allreduce.json.gz", "unified-memory.sqlite.xz":
        assert not any("worker" in finding["advice"] for finding in faults(public(name)))


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("bert-h100.json.gz", "misaligned_gemm"),
        ("timesformer-h100.json.gz", "unfused_attention"),
        ("resnet-train-mi300.json.gz", "layout_conversion"),
    ],
)
def test_slow_kernels_are_found_with_their_line(name, rule):
    (found,) = [finding for finding in faults(public(name)) if finding["rule"] == rule]
    assert ".py:" in found["where"]
