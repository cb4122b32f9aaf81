"""Predictions, held against a second run of the same program with the change made."""

import json
import random

import pytest
import simulator
from made import MS, Trace, columns
from support import faults, shared_data, stats, warpline

SELECTORS = {"data": "cpu", "python": "cpu", "gemm": "gpu", "norm": "gpu"}


def whatif(path, *scales):
    return json.loads(warpline("whatif", "--json", *(f"--scale={s}" for s in scales), path).stdout)


@pytest.mark.parametrize("seeds", [range(first, first + 50) for first in range(0, 200, 50)])
def test_a_prediction_is_within_3_percent_of_a_second_run(seeds):
    misses = {}
    for seed in seeds:
        rng = random.Random(seed)
        count, program = simulator.make_program(rng)
        name = rng.choice(list(SELECTORS))
        factor = rng.choice([0.1, 0.5, 2, 3])
        before = simulator.simulate(count, program, {})
        after = simulator.median_step_ns(simulator.simulate(count, program, {name: factor}))
        found = whatif(simulator.save(before, str(seed)), f"{SELECTORS[name]}:{name}={factor}")
        assert found["measured_ns"] == pytest.approx(simulator.median_step_ns(before), rel=0.001)
        if found["predicted_ns"] != pytest.approx(after, rel=0.03):
            misses[seed] = name, factor, found["predicted_ns"], after
    assert misses == {}


@pytest.mark.parametrize("seeds", [range(first, first + 50) for first in range(0, 200, 50)])
def test_a_findings_gain_is_within_3_percent_of_a_second_run_and_equals_whatifs(seeds):
    misses, compared = {}, 0
    for seed in seeds:
        count, program = simulator.make_program(random.Random(seed))
        job = simulator.save(simulator.simulate(count, program, {}), str(seed))
        for found in faults(job):
            factor = {"gpu_idle": 0, "host_code": 0.5}.get(found["rule"])
            if factor is None or not found["subject"]:
                continue
            after = simulator.simulate(count, program, {found["subject"]: factor})
            predicted = found["step_ns"] - found["gain_ns"]
            words = "whatif", "--json", "--fix", found["fix"], job
            assert json.loads(warpline(*words).stdout)["predicted_mean_ns"] == predicted
            compared += 1
            if predicted != pytest.approx(simulator.mean_step_ns(after), rel=0.03):
                misses[seed] = found["fix"], predicted, simulator.mean_step_ns(after)
    assert misses == {}
    assert compared >= len(seeds)


def test_every_published_trace_replays_as_it_was_measured():
    for path in sorted(shared_data("public").glob("*.json.gz")):
        found = whatif(path)
        assert found["replayed_ns"] == pytest.approx(found["measured_ns"], rel=0.02), path.name


@pytest.fixture
def loop():
    """Each step loads for 3 ms, and waits for a 5 ms kernel that a 1 ms kernel runs beside."""
    trace = Trace()
    for at in range(0, 32 * MS, 8 * MS):
        trace.range("step", at, 8 * MS).range("data", at, 3 * MS - 9000)
        trace.launch("gemm", at + 3 * MS - 8000, at + 3 * MS - 4000, 5 * MS, stream=1)
        trace.launch("side", at + 3 * MS - 5000, at + 3 * MS, MS, stream=2)
        trace.call("cudaDeviceSynchronize", at + 3 * MS, 5 * MS - 1000)
    return trace.save()


def test_work_off_the_critical_path_gains_nothing(loop):
    assert whatif(loop, "gpu:side=0")["predicted_ns"] == 8 * MS
    assert whatif(loop, "gpu:gemm=0")["predicted_ns"] == pytest.approx(4 * MS, rel=0.01)
    assert whatif(loop, "kind:gemm=0.5", "cpu:data=0")["predicted_ns"] < 2.52 * MS
    rows = stats(loop, "critical_path_sum")
    assert columns(rows, "Kind", "Name")[:2] == [("kernel", "gemm"), ("range", "data")]
    assert sum(row["Total Time (ns)"] for row in rows) == 32 * MS


def test_a_finding_says_what_its_fix_would_gain(loop):
    (found,) = faults(loop)
    assert found["gain_ns"] == pytest.approx(3 * MS, rel=0.01)
    assert "the mean step would take 5.01 ms, not 8.00 ms" in found["prediction"]


def test_a_bad_or_idle_scale_is_named(loop):
    for scale in "gemm=2", "gpu:gemm", "gpu:gemm=-1", "kind:gem=1":
        assert "--scale" in warpline("whatif", "--scale", scale, loop, status=2).stderr
    assert "matches nothing" in warpline("whatif", "--scale", "gpu:absent=0", loop).stderr


def test_a_selector_names_what_it_matched(loop):
    assert whatif(loop, "gpu:*e*=1")["scales"][0]["names"] == ["gemm", "side"]
    assert "matches 4 times: data" in warpline("whatif", "--scale", "cpu:d*=0", loop).stdout


def test_a_fix_mixes_with_a_scale_and_a_bad_one_is_named(loop):
    words = "whatif", "--json", "--fix", "gpu_idle", "--scale", "kind:gemm=0.5", loop
    assert json.loads(warpline(*words).stdout)["predicted_ns"] == pytest.approx(2.5 * MS, rel=0.01)
    assert "gpu_idle" in warpline("whatif", "--fix", "gpu_idel", loop, status=2).stderr
    assert "no such finding" in warpline("whatif", "--fix", "straggler", loop).stderr


def test_a_summary_takes_a_fix_but_no_scale_and_no_other_steps(loop):
    warpline("export", "-o", "s.summary.wpl", loop)
    fixed = json.loads(warpline("whatif", "--json", "--fix", "gpu_idle", "s.summary.wpl").stdout)
    assert fixed["predicted_mean_ns"] == pytest.approx(5 * MS, rel=0.01)
    scaled = warpline("whatif", "--scale", "gpu:gemm=0", "s.summary.wpl", status=1)
    assert "full traces" in scaled.stderr
    warpline("analyze", "--step-range", "step", "s.summary.wpl")
    assert "'data'" in warpline("analyze", "--step-range", "data", "s.summary.wpl", status=1).stderr
