"""How fast `stats` reads .wpl files, and how fast summaries merge."""

import lzma
from pathlib import Path

from harness import BUILD, ROOT, WARPLINE, Result, ratios, report, run, scratch, seconds

MAKE_TRACE = BUILD / "tests" / "make-trace"
BIG_JSON = ROOT.parent / "shared" / "data" / "gpu" / "transformer-100-steps.kineto.json.xz"
EVENTS = 10_000_000
RANKS = 1024


def stats_on_wpl(folder):
    small, large = folder / "small.wpl", folder / "large.wpl"
    run(MAKE_TRACE, small, EVENTS // 10)
    run(MAKE_TRACE, large, EVENTS)

    def time_of(path):
        return lambda: seconds(WARPLINE, "stats", path)

    rates = ratios(lambda: EVENTS / 1e6, time_of(large))
    yield Result("stats on 10 million events", rates, "million events/s", at_least=20)
    growth = ratios(time_of(large), time_of(small))
    yield Result("stats on 10 times the events", growth, at_most=12)
    analysis = ratios(lambda: seconds(WARPLINE, "analyze", large), time_of(large), rounds=3)
    yield Result("analyze on 10 million events, against stats", analysis)


def merging(folder):
    what = f"{RANKS} summaries merged, against reading the 119 MB trace once"
    if not BIG_JSON.exists():
        yield Result(what, [], note="../shared/data/gpu is absent")
        return
    trace, summaries = folder / "trace.json", folder / "summaries"
    trace.write_bytes(lzma.decompress(BIG_JSON.read_bytes()))
    # Each rank is a summary of that same trace, so it is as large as a real one.
    run(WARPLINE, "export", "-o", summaries / "0.summary.wpl", trace)
    one = (summaries / "0.summary.wpl").read_bytes()
    for rank in range(1, RANKS):
        (summaries / f"{rank}.summary.wpl").write_bytes(one)
    values = ratios(
        lambda: seconds(WARPLINE, "stats", summaries),
        lambda: seconds(WARPLINE, "stats", "-r", "cuda_gpu_kern_sum", trace),
    )
    yield Result(what, values, at_most=10, note=f"{len(one):,} bytes each")


def measure():
    with scratch() as folder:
        yield from stats_on_wpl(Path(folder))
        yield from merging(Path(folder))


if __name__ == "__main__":
    report(measure())
