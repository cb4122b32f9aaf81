"""How soon `warpline view` draws 10 million events, and how quickly it answers a zoom."""

import contextlib
import http.client
import random
import shutil
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

from harness import BUILD, WARPLINE, Result, ratios, report, run, scratch, seconds
from playwright.sync_api import sync_playwright

NS_AN_EVENT = 8_000_000 // 403  # In make-trace's loop.
PIXELS = 1600
DRAWN = """new Promise((resolve) => {
    const look = () => document.querySelector("canvas[data-end]") ? resolve() : setTimeout(look, 2);
    look();
})"""


@contextlib.contextmanager
def serving(trace):
    command = [WARPLINE, "view", trace]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield server.stdout.readline().decode().strip()
        finally:
            server.terminate()


def first_picture(page, trace):
    """From starting the server until a browser that is already open has drawn the timeline."""
    page.goto("about:blank")
    start = time.perf_counter()
    with serving(trace) as url:
        page.goto(url, wait_until="commit")
        page.evaluate(DRAWN)
        return time.perf_counter() - start


def zoom(url, events, sizes):
    """The time of 200 replies, each for a window from the whole trace down to a hundredth."""
    address, rng = urlsplit(url), random.Random(0)
    connection = http.client.HTTPConnection(address.netloc, timeout=60)
    began = time.perf_counter()
    for _ in range(200):
        length = int(events * NS_AN_EVENT / 100 ** rng.random())
        start = rng.randrange(events * NS_AN_EVENT - length + 1)
        query = f"start={start}&end={start + length}&resolution={2 * length // PIXELS}&rows=0,1,2"
        connection.request("GET", f"{address.path}window?{query}")
        reply = connection.getresponse()
        sizes.append(len(reply.read()) / 1e6)
        assert reply.status == 200
    return time.perf_counter() - began


def measure():
    with scratch() as folder, sync_playwright() as playwright:
        small, large = Path(folder) / "small.wpl", Path(folder) / "large.wpl"
        run(BUILD / "tests" / "make-trace", small, 10**5)
        run(BUILD / "tests" / "make-trace", large, 10**7)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        first_picture(page, small)
        values = ratios(
            lambda: first_picture(page, large), lambda: seconds(WARPLINE, "stats", large)
        )
        yield Result("first picture of 10 million events, against stats", values, at_most=3)
        page.goto("about:blank")
        sizes = []
        with serving(small) as few, serving(large) as many:
            values = ratios(lambda: zoom(many, 10**7, sizes), lambda: zoom(few, 10**5, []))
        yield Result("a zoom's reply on 10 million events, against 100,000", values, at_most=2)
        yield Result("the largest such reply", [max(sizes)], "MB", at_most=1)
        took = seconds(WARPLINE, "report", large)
        size = large.with_suffix(".html").stat().st_size / 1e6
        yield Result("their one-file report", [size], "MB", at_most=10, note=f"in {took:.1f} s")


if __name__ == "__main__":
    report(measure())
