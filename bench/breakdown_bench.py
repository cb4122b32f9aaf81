"""Whether gpu_time_breakdown agrees with HolisticTraceAnalysis on published traces."""

import json
import logging
import os
import warnings

from harness import ROOT, WARPLINE, Result, report, run

PUBLIC = ROOT.parent / "shared" / "data" / "public"
TRACES = ["job128-rank0", "job128-rank1", "ddp-allreduce", "absolute-ns", "bert-h100"]


def compare(path):
    # By default it shrinks every event to whole microseconds.
    os.environ["HTA_DISABLE_NS_ROUNDING"] = "1"
    from hta.trace_analysis import TraceAnalysis

    peer = TraceAnalysis({0: str(path)}, str(path.parent), include_last_profiler_step=True)
    theirs = peer.get_temporal_breakdown(visualize=False).iloc[0]
    (ours,) = json.loads(run(WARPLINE, "stats", "-r", "gpu_time_breakdown", "-f", "json", path))
    pairs = ("idle_time(us)", "Idle (ns)"), ("compute_time(us)", "Compute (ns)")
    return max(abs(theirs[a] * 1000 - ours[b]) for a, b in pairs) * 100 / ours["Span (ns)"]


def measure():
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    for name in TRACES:
        what, path = f"{name}: idle and compute time differ by", PUBLIC / f"{name}.json.gz"
        if path.exists():
            yield Result(what, [compare(path)], "% of the span", at_most=0.001)
        else:
            yield Result(what, [], note="../shared/data/public is absent")


if __name__ == "__main__":
    report(measure())
