"""What --every costs beside a job, and how `trend` grows with its history."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from harness import BUILD, WARPLINE, Result, ratios, report, run, scratch, seconds

CAPTURES = 8
LOOP = """
import nvtx, time
while True:
    with nvtx.annotate("step"):
        for _ in range(100):
            with nvtx.annotate("layer"):
                time.sleep(1e-4)
"""


def processor_seconds_of_cycle():
    """With the workers that it has reaped."""
    pid = run("pgrep", "-f", f"^warpline cycle bench{os.getpid()} ").split()[0]
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def own_cost():
    """A capture costs the same in any period, so a short one stands for a minute."""
    flags = f"--session-new=bench{os.getpid()}", "--every", "2", "--duration", "1", "-o", "live"
    with subprocess.Popen([WARPLINE, "launch", *flags, sys.executable, "-c", LOOP]) as job:
        time.sleep(2 * CAPTURES + 2)
        spent, summaries = processor_seconds_of_cycle(), list(Path("live/summaries").glob("*.wpl"))
        job.kill()
    share = spent / len(summaries) / 60 * 100
    yield Result("the cycle's processor time, at a capture a minute", [share], "%", at_most=0.5)
    sizes = [path.stat().st_size / 1000 for path in summaries]
    yield Result("history for each rank and capture", sizes, "kB", at_most=20)


def history(count):
    folder = Path(f"history{count}/summaries")
    folder.mkdir(parents=True)
    for capture in range(count):
        shutil.copy("one.summary.wpl", folder / f"{capture + 1}-host.summary.wpl")
    return folder.parent


def ten_times_the_history():
    run(BUILD / "tests" / "make-trace", "one.wpl", 2000)
    run(WARPLINE, "export", "-o", "one.summary.wpl", "one.wpl")
    short, long = history(1000), history(10_000)
    growth = ratios(
        lambda: seconds(WARPLINE, "trend", long), lambda: seconds(WARPLINE, "trend", short), 3
    )
    yield Result("trend on 10,000 captures, over 1,000", growth, at_most=12)


if __name__ == "__main__":
    with scratch() as scratch_folder:
        os.chdir(scratch_folder)
        report(result for part in (own_cost, ten_times_the_history) for result in part())
