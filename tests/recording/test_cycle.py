"""--every on live jobs."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from jobs import processes_of_this_test
from support import DEADLINE, WARPLINE, info, wait_until, warpline

LOOP = """
import nvtx, os, sys, time
while not os.path.exists("end"):
    with nvtx.annotate("step"):
        with nvtx.annotate("load"):
            time.sleep(0.03 if os.path.exists("slow") else 0.005)
        with nvtx.annotate("fit"):
            time.sleep(0.005)
print("done")
sys.exit(3)
"""
CYCLE = "--every", "0.5", "--duration", "0.25", "-o", "history"


def shelf(name):
    return sorted(Path("history", name).glob("*.wpl"))


def await_captures(more):
    count = len(shelf("summaries")) + more
    wait_until(lambda: len(shelf("summaries")) >= count, "the captures", DEADLINE)


def begin(*words):
    job = subprocess.Popen([WARPLINE, *words, sys.executable, "-c", LOOP], stdout=subprocess.PIPE)
    wait_until(lambda: "job" in warpline("sessions", "list").stdout, "the session")
    return job


def end(job):
    Path("end").touch()
    assert (job.communicate(timeout=DEADLINE)[0], job.returncode) == (b"done\n", 3)
    wait_until(lambda: not processes_of_this_test(), "the cycle's end")
    Path("end").unlink()


def test_a_change_is_found_and_a_restarted_job_continues_the_history():
    job = begin("profile", "--session-new=job", *CYCLE, "--metrics-file", "job.prom")
    await_captures(8)
    end(job)
    before = len(shelf("summaries"))
    metrics = Path("job.prom").read_text()
    assert 0.01 < float(re.search(r'^warpline_step_seconds{rank="0"} (.*)', metrics, re.M)[1]) < 0.2
    assert f'warpline_captures_total{{outcome="taken"}} {before}\n' in metrics

    Path("slow").touch()
    job = begin("launch", "--session-new=job", *CYCLE)
    await_captures(7)
    end(job)
    trend = json.loads(warpline("trend", "--json", "history").stdout)
    change = max(trend["changes"], key=lambda it: it["after_ns"] - it["before_ns"])
    assert change["capture"] >= before and change["where"] == "'load'"
    assert all(it["unix_ms"] % 500 == 0 for it in trend["captures"])
    assert shelf("kept")[0].name.startswith(str(trend["captures"][0]["unix_ms"]))


def test_a_manual_start_wins_and_a_lost_folder_costs_only_its_captures():
    job = begin("launch", "--session-new=job")
    warpline("start", "--every", "0.5", "--duration", "0.45", "-o", "history")
    await_captures(1)
    warpline("start", "-o", "mine")
    wait_until(lambda: len(shelf("summaries")) == len(shelf("recent") + shelf("kept")), "the last")
    subprocess.run(["sleep", "1.2"], check=True)
    warpline("stop")
    assert info("mine.wpl")["duration_ns"] > 1.2e9

    Path("history/recent").rename("elsewhere")
    Path("history/recent").touch()
    wait_until(lambda: "history/recent" in Path("history/log").read_text(), "the failure")
    Path("history/recent").unlink()
    await_captures(2)
    end(job)


def test_the_history_stays_under_its_cap_and_keeps_its_beginning():
    cap = 40_000
    cycle = "--every", "0.1", "--duration", "0.05", "-o", "history", "--history-size", str(cap)
    job = begin("profile", "--session-new=job", *cycle, "--metrics-file", "job.prom")
    await_captures(1)
    first = shelf("summaries")[0]
    many = re.compile(r'"taken"} [2-9]\d')
    wait_until(
        lambda: Path("job.prom").exists() and many.search(Path("job.prom").read_text()), "20"
    )
    end(job)
    assert shelf("summaries")[0] == first
    # The capture that the job's end cut off comes on top.
    files = shelf("summaries") + shelf("kept") + shelf("recent")[:-1]
    assert sum(path.stat().st_blocks * 512 for path in files) <= cap


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--every", "1m"], "needs --duration and -o"),
        (["--every", "1", "--duration", "2", "-o", "x"], "shorter than --every"),
        ([*CYCLE, "--keep-last", "5"], "does not go with --keep-last"),
        (["--metrics-file", "x"], "--metrics-file needs --every"),
    ],
)
def test_wrong_flags_are_named(flags, words):
    assert words in warpline("profile", *flags, "true", status=2).stderr


def test_a_folder_that_cannot_be_made_does_not_stop_the_job():
    Path("history").touch()
    done = warpline("profile", *CYCLE, "sh", "-c", "echo ran; exit 3", status=3)
    assert done.stdout == "ran\n" and "no history is kept" in done.stderr
