import json

import pytest
from made import MS, US, Trace, columns
from support import warpline


def loop(path, steps, gemm, gpu="H100", setup=0):
    trace = Trace().add("process").add("device", name=gpu)
    trace.add("property", key="driver_version", value=f"for {gpu}")
    trace.launch("init", 0, 5 * US, setup)
    for step in range(steps):
        start = 100 * MS + step * (gemm + 2 * MS)
        trace.range(f"ProfilerStep#{step + steps}", start, gemm + 2 * MS)
        trace.launch("gemm", start, start + 5 * US, gemm)
        trace.launch("relu", start + 5 * US, start + gemm + MS, 500 * US)
    return trace.save(path)


def diff(*words, status=0):
    return json.loads(warpline("diff", "--json", *words, status=status).stdout)


def test_changes_are_per_step_and_leave_out_setup():
    found = diff(loop("a.wpl", 4, 8 * MS, setup=50 * MS), loop("b.wpl", 9, 10 * MS, "B200"))
    assert (found["old_steps"], found["new_steps"]) == (4, 9)
    assert columns(found["overall"], "name", "change_ns", "change_percent") == [
        ("Median step", 2 * MS, 20),
        ("GPU time", 2 * MS, 23.53),
    ]
    changes = {change["name"]: change for change in found["changes"]}
    assert {name: change["change_percent"] for name, change in changes.items()} == {
        ":ProfilerStep": 20,
        "gemm": 25,
        "relu": 0,
        "cudaLaunchKernel": 0,
    }
    assert list(changes["gemm"]["new"].values()) == [10 * MS, 1, 10 * MS, 10 * MS]
    assert columns(found["environment"], "what", "old", "new") == [
        ("gpu", "H100", "B200"),
        ("driver_version", "for H100", "for B200"),
    ]


def test_threshold():
    old, new = loop("a.wpl", 4, 8 * MS), loop("b.wpl", 4, 10 * MS)
    warpline("diff", "--fail-above", "26", old, new)
    warpline("diff", "--fail-above", "0", new, old)
    result = warpline("diff", "--fail-above", "24%", old, new, status=1)
    assert "gemm is 25.0% slower" in result.stderr
    assert "Median step" in result.stdout
    assert "percentage" in warpline("diff", "--fail-above", "x", old, new, status=2).stderr
    warpline("diff", old, status=2)


def test_an_empty_recording_does_not_pass_for_a_fast_one():
    words = "diff", "--fail-above", "5", loop("a.wpl", 4, MS), Trace().save()
    assert "t.wpl has no GPU work" in warpline(*words, status=1).stderr


def test_without_steps_totals_are_compared_with_the_99th_percentile():
    old, new = Trace().kernel("gone", 0, 7), Trace().kernel("fresh", 0, 9)
    for number in range(1, 201):
        old.kernel("k", number, number)
        new.kernel("k", number, 2 * number)
    found = diff(old.save("a.wpl"), new.save("b.wpl"))
    assert not found["per_step"]
    assert columns(found["changes"], "name", "change_percent") == [
        ("k", 100),
        ("fresh", None),
        ("gone", -100),
    ]
    assert list(found["changes"][0]["old"].values()) == [20100, 200, 100.5, 198]


@pytest.mark.parametrize(
    ("old", "new", "rows"),
    [
        ("_ZN4demo4fillIfLi32EEEvPT_", "void demo::fill<float, (int)32>(T1 *)", 1),
        (
            "void a::(anonymous namespace)::k<true, 3ul, f()::{lambda()#2}>(int)",
            "void a::<unnamed>::k<(bool)1, (unsigned long)3, f()::[lambda() (instance 2)]>(int)",
            1,
        ),
        ("k(float const*)", "k(const float *)", 1),
        ("void k<(int)3>()", "void k<4>()", 2),
        ("k(float*)", "k(double*)", 2),
    ],
)
def test_kernels_match_across_tools_spellings(old, new, rows):
    paths = Trace().kernel(old, 0, 1).save("a.wpl"), Trace().kernel(new, 0, 2).save("b.wpl")
    assert len(diff(*paths)["changes"]) == rows


def test_summaries_are_compared():
    for name, gemm in ("a", 8 * MS), ("b", 10 * MS):
        warpline("export", "--type", "summary", loop(f"{name}.wpl", 4, gemm))
    assert diff("a.summary.wpl", "b.summary.wpl")["overall"][0]["change_percent"] == 20
