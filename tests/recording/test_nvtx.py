"""NVTX as real programs emit it: C with NVIDIA's headers, and Python with PyPI's package."""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from jobs import JOB, TRACE, litter, profile, ranges
from support import BUILD, info, stats, warpline

PYTHON_THREADS = """
import nvtx, threading
def work(name):
    domain = nvtx.get_domain("py")
    attributes = domain.get_event_attributes(message=name)
    for _ in range(1_000_000):
        domain.push_range(attributes)
        domain.pop_range()
threads = [threading.Thread(target=work, args=(f"t{n}",)) for n in range(8)]
for thread in threads: thread.start()
for thread in threads: thread.join()
"""

PYTHON_WORKERS = """
import multiprocessing, nvtx, sys
def work(number):
    for _ in range(100):
        with nvtx.annotate("work", domain="pool"):
            pass
if __name__ == "__main__":
    work(0)
    with nvtx.annotate("parent"):
        context = multiprocessing.get_context(sys.argv[1])
        workers = [context.Process(target=work, args=(n,)) for n in range(3)]
        for worker in workers: worker.start()
        for worker in workers: worker.join()
"""


def test_eight_threads_of_a_million_ranges_in_c():
    profile("count=1000000 threads=8")
    assert ranges() == {":work": 8_000_000}
    assert info(TRACE)["dropped"] == 0
    assert litter() == []


def test_eight_threads_of_a_million_ranges_in_python():
    warpline("profile", "-o", "out", sys.executable, "-c", PYTHON_THREADS)
    assert ranges() == {f"py:t{n}": 1_000_000 for n in range(8)}
    assert info(TRACE)["dropped"] == 0


def test_domains_wide_and_registered_strings_and_reused_buffers():
    profile("features")
    assert ranges() == {":wide 日😀": 1, "lib:registered é": 1, ":n0": 3, ":n1": 3}
    assert ranges(report="nvtx_startend_sum") == {"lib:registered é": 1, ":handed over": 1}
    longest = stats(TRACE, "nvtx_pushpop_sum")[0]
    assert longest["Range"] == "lib:registered é"
    assert longest["Min (ns)"] >= 20_000_000
    assert info(TRACE)["events"]["nvtx_mark"] == 1


def test_categories_colours_payloads_and_thread_names_are_kept():
    profile("features", "--export=sqlite")
    with closing(sqlite3.connect("out.sqlite")) as database:
        rich = "SELECT DISTINCT category, color & 0xffffffff, int64Value FROM NVTX_EVENTS"
        assert database.execute(rich + " WHERE color").fetchall() == [(7, 0xFF112233, -42)]
        names = "SELECT value FROM ThreadNames JOIN StringIds ON nameId = id"
        assert sorted(database.execute(names)) == [("ender",), ("nvtx-job",)]


@pytest.mark.parametrize("clock", ["", "monotonic"])
def test_a_range_lasts_as_long_as_the_job_measured(clock, monkeypatch):
    monkeypatch.setenv("WARPLINE_CLOCK", clock)
    script = (
        "import nvtx, time; now = time.monotonic_ns\n"
        "a = now(); nvtx.push_range('r'); b = now(); time.sleep(0.3)\n"
        "c = now(); nvtx.pop_range(); d = now(); print(c - b, d - a)"
    )
    output = warpline("profile", "-o", "out", sys.executable, "-c", script).stdout
    inner, outer = map(int, output.split())
    assert inner - 5000 <= stats(TRACE, "nvtx_pushpop_sum")[0]["Total Time (ns)"] <= outer + 5000


def test_many_copies_of_nvtx_in_one_process():
    for number in range(5):
        shutil.copy(BUILD / "tests" / "libnvtx-copy.so", f"{number}.so")
    profile(" ".join(f"copy=./{number}.so" for number in range(5)) + " ranges=own")
    assert ranges() == {":copy": 5, ":own": 1}


def test_threads_that_come_and_go_by_the_thousand_share_little_room():
    profile("count=3 threads=8000", "--max-size=4M")
    assert ranges() == {":work": 24_000}


def test_a_forked_child_has_its_own_records():
    profile("count=50 push=outer fork=child ranges=parent pop")
    assert ranges() == {":outer": 1, ":child": 50, ":parent": 50}
    parent, child = info(TRACE)["processes"]
    assert child["parent_pid"] == parent["pid"]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(method):
    Path("pool.py").write_text(PYTHON_WORKERS)
    warpline("profile", "-o", "out", sys.executable, "pool.py", method)
    assert ranges() == {"pool:work": 400, ":parent": 1}
    assert len(info(TRACE)["processes"]) == 4


@pytest.mark.parametrize("variable", ["RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK"])
def test_ranks_are_noted_and_can_be_chosen(variable):
    script = f"for r in 0 1 2 3 4; do {variable}=$r {JOB} ranges=r$r & done; wait"
    warpline("profile", "-o", "out", "--ranks", "0,2-3", "sh", "-c", script)
    assert ranges() == {":r0": 1, ":r2": 1, ":r3": 1}
    assert sorted(process["rank"] for process in info(TRACE)["processes"]) == [0, 2, 3]


def test_marks_from_a_signal_handler_are_recorded_or_counted():
    made = int(profile("count=2000000 alarms").stdout)
    facts = info(TRACE)
    assert made > 10
    assert facts["events"]["nvtx_mark"] + facts["dropped"] == made
    assert ranges() == {":work": 2_000_000}


def test_a_huge_name_is_cut_with_a_warning():
    assert "too long" in profile(f"ranges={'x' * 100_000}").stderr
    assert ranges() == {":" + "x" * 65_535: 1}


def test_open_ranges_and_stray_pops_stay_out_of_the_statistics():
    profile("pop push=a pop push=a push=b")
    assert ranges() == {":a": 1}
    assert info(TRACE)["events"]["open_range"] == 2


def test_a_trace_holds_no_secrets(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hunter2")
    words = ["--api-key", "hunter2", "--hf-token=hunter2", "https://me:hunter2@host/x?sig=hunter2"]
    script = f"WANDB=hunter2 {JOB} say=https://me:hunter2@host ranges=a"
    warpline(
        "profile", "-o", "out", "-e", "A=hunter2", "sh", "-c", script, *words, "--max-tokens=5"
    )
    shown = warpline("info", "--json", TRACE).stdout
    assert "hunter2" not in shown
    assert "--max-tokens=5" in shown
