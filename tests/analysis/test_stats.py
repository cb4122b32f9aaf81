"""The sums by name, in every output format."""

import csv
import io
import json
import random
import re
from pathlib import Path

import pytest
from made import TO_DEVICE, TO_HOST, Trace, columns, figures, grouped, rounded
from support import stats, warpline

KERNELS = "cuda_gpu_kern_sum"
TITLES = "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name"
CELLS = [
    TITLES.split(","),
    ["60.0", "6000", "3", "2000.0", "2000.0", "1000", "3000", "1000.0", "gemm"],
    ["40.0", "4000", "1", "4000.0", "4000.0", "4000", "4000", "0.0", "scan"],
]
FORMATS = ["column", "table", "csv", "tsv", "json", "markdown", "hdoc", "htable"]


@pytest.fixture
def small():
    trace = Trace().kernel("scan", 10_000, 4000)
    for start, duration in (20_000, 1000), (30_000, 3000), (40_000, 2000):
        trace.kernel("gemm", start, duration)
    return trace.save()


def printed(trace, form, report=KERNELS):
    return warpline("stats", "-r", report, "-f", form, trace).stdout


def named(name):
    return Trace().kernel(name, 0, 1).save()


@pytest.mark.parametrize(("form", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_delimited_formats_hold_the_rows_and_nothing_else(small, form, delimiter):
    assert printed(small, form) == "".join(delimiter.join(cells) + "\n" for cells in CELLS)


@pytest.mark.parametrize("form", ["column", "table", "markdown", "hdoc", "htable"])
def test_laid_out_formats_hold_the_same_cells(small, form):
    text = printed(small, form)
    for mark in "|", "</td><td>", "</th><th>", "<tr><td>", "<tr><th>", "</td></tr>", "</th></tr>":
        text = text.replace(mark, " ")
    lines = [line.split() for line in text.splitlines()]
    assert all(" ".join(cells).split() in lines for cells in CELLS)


def test_json_is_an_array_for_one_report_and_an_object_for_several(small):
    rows = json.loads(printed(small, "json"))
    assert [list(row) for row in rows] == [CELLS[0]] * 2
    assert list(rows[0].values()) == [60.0, 6000, 3, 2000.0, 2000.0, 1000, 3000, 1000.0, "gemm"]
    assert json.loads(printed(small, "json", f"{KERNELS},nvtx_sum")) == {
        KERNELS: rows,
        "nvtx_sum": [],
    }


@pytest.mark.parametrize("seed", range(4))
def test_figures_equal_pythons(seed):
    rng = random.Random(seed)
    trace = Trace()
    for start in range(6000):
        name = int(rng.expovariate(0.3))
        trace.kernel(f"k{name}", start, rng.randrange(10 ** (1 + name % 10)))
    groups = grouped((e["name"], e["duration"]) for e in trace.events)
    whole = sum(map(sum, groups.values()))
    assert stats(trace.save(), KERNELS) == [
        {
            "Time (%)": rounded(sum(values) * 100 / whole),
            "Total Time (ns)": sum(values),
            "Instances": len(values),
            **figures(values),
            "Name": name,
        }
        for name, values in sorted(groups.items(), key=lambda g: (-sum(g[1]), g[0]))
    ]


def test_an_exact_tie_rounds_up():
    trace = Trace()
    for duration in 86953, 86953, 86953, 86954:
        trace.kernel("k", 0, duration)
    assert stats(trace.save(), KERNELS)[0]["Avg (ns)"] == 86953.3


def test_copies_by_time_and_by_size():
    trace = Trace().add("memset", start=0, duration=5, bytes=512)
    trace.add("memcpy", start=0, duration=10, bytes=4_194_304, copy_kind=TO_DEVICE)
    trace.add("memcpy", start=0, duration=30, bytes=1_000_000, copy_kind=TO_HOST)
    trace.kernel("k", 0, 20, grid_x=2, grid_y=1, grid_z=1, block_x=32, block_y=1, block_z=1)
    path = trace.save()
    up, down = "[CUDA memcpy Host-to-Device]", "[CUDA memcpy Device-to-Host]"
    by_time = columns(stats(path, "cuda_gpu_mem_time_sum"), "Operation", "Total Time (ns)", "Count")
    assert by_time == [(down, 30, 1), (up, 10, 1), ("[CUDA memset]", 5, 1)]
    by_size = columns(stats(path, "cuda_gpu_mem_size_sum"), "Operation", "Total (MB)")
    assert by_size == [(up, 4.194), (down, 1.0), ("[CUDA memset]", 0.001)]
    assert columns(stats(path, "cuda_gpu_sum"), "Category", "Operation")[:2] == [
        ("MEMORY_OPER", down),
        ("CUDA_KERNEL", "k"),
    ]
    (shaped,) = stats(path, "cuda_gpu_kern_gb_sum")
    assert (shaped["GridXYZ"].split(), shaped["BlockXYZ"].split()) == (
        ["2", "1", "1"],
        ["32", "1", "1"],
    )


def test_calls_lose_a_four_digit_version_only():
    trace = Trace().call("cudaMalloc_v3020", 0, 5).call("cudaMalloc", 9, 5)
    trace.call("cudaGraphLaunch_v10000", 20, 3).add("os_call", name="poll", start=0, duration=7)
    path = trace.save()
    assert columns(stats(path, "cuda_api_sum"), "Name", "Num Calls") == [
        ("cudaMalloc", 2),
        ("cudaGraphLaunch_v10000", 1),
    ]
    assert columns(stats(path, "osrt_sum"), "Name", "Total Time (ns)") == [("poll", 7)]


def test_ranges_show_domain_and_style_and_open_ones_stay_out():
    trace = Trace().range("a", 0, 30).range("a", 5, 20, domain="lib")
    trace.range("a", 0, 10, kind="nvtx_startend").range("hung", 0, 99, kind="open_range")
    path = trace.save()
    assert columns(stats(path, "nvtx_sum"), "Style", "Range") == [
        ("PushPop", ":a"),
        ("PushPop", "lib:a"),
        ("StartEnd", ":a"),
    ]
    assert len(stats(path, "nvtx_pushpop_sum")) == 2
    assert len(stats(path, "nvtx_startend_sum")) == 1
    assert "ranges still open at the end of the capture are left out: 1" in printed(
        path, "column", "nvtx_sum"
    )


def test_kernel_names_in_three_forms():
    path = named("_ZN4demo4fillIfLi32EEEvPT_")
    names = [stats(path, KERNELS + form)[0]["Name"] for form in ("", ":base", ":mangled")]
    assert names == ["void demo::fill<float, 32>(float*)", "fill", "_ZN4demo4fillIfLi32EEEvPT_"]


def test_time_in_whole_graphs_is_pointed_out():
    path = Trace().kernel("k", 0, 1).add("graph", start=0, duration=700).save()
    assert "700 ns of GPU time in 1 whole CUDA graph is" in printed(path, "column")


def test_every_report_of_an_empty_trace_says_why_it_is_empty():
    listing = re.findall(r"^  (\w+) ", warpline("stats", "--help-reports").stdout, re.M)
    reports = ",".join(listing)
    assert printed(Trace().save(), "column", reports).count("SKIPPED: ") == len(listing) > 20
    path = Trace().add("property", key="trace", value="nvtx").save()
    result = warpline("stats", "-r", KERNELS, "-f", "csv", path)
    assert result.stdout == TITLES + "\n"
    assert "recorded with --trace=nvtx; add cuda" in result.stderr


def test_files_are_written_and_not_overwritten(small):
    words = "stats", "-r", KERNELS, "-o", "out/x", small
    warpline(*words)
    assert Path(f"out/x_{KERNELS}.csv").read_text() == printed(small, "csv")
    assert "--force-overwrite" in warpline(*words, status=1).stderr
    warpline(*words, "--force-overwrite")


def test_time_unit(small):
    assert stats(small, KERNELS, "--timeunit", "us")[0]["Total Time (us)"] == 6.0


@pytest.mark.parametrize(
    ("words", "hint"),
    [(["-r", "cuda_gpu_kern_sun"], KERNELS), (["-f", "cvs"], "csv"), (["--reprot", "x"], "report")],
)
def test_a_misspelling_gets_the_nearest_word(small, words, hint):
    assert hint in warpline("stats", *words, small, status=2).stderr


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", '=HYPERLINK("a","b")'])
@pytest.mark.parametrize(("form", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_a_name_is_never_a_formula(name, form, delimiter):
    rows = list(csv.reader(io.StringIO(printed(named(name), form)), delimiter=delimiter))
    assert rows[1][-1] == "'" + name


def test_csv_keeps_commas_quotes_and_line_breaks():
    name = 'a,"b"\nc;é'
    assert list(csv.reader(io.StringIO(printed(named(name), "csv"))))[1][-1] == name


@pytest.mark.parametrize("form", FORMATS)
def test_no_format_passes_on_escape_codes_or_invalid_utf8(form):
    path = named(b"\x1b[2J\x07\r\xc2\x9b\xff\x00end")
    text = warpline("stats", "-r", KERNELS, "-f", form, path, text=False).stdout.decode()
    assert "end" in text
    assert not set(text) & set("\x1b\x07\r\x9b\x00")
    if form == "json":
        assert json.loads(text)[0]["Name"] == "\x1b[2J\x07\r\x9b\ufffd\x00end"


def test_names_are_never_markup():
    path = named("a|b <img src=x> [l](u) *c*")
    assert r"| a\|b \<img src=x\> \[l\](u) \*c\* |" in printed(path, "markdown")
    assert "<img" not in printed(path, "hdoc") + printed(path, "htable")
