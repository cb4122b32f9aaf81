"""Made-up traces, written by build/tests/make-trace, and statistics worked out apart from the C."""

import itertools
import statistics
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from urllib.parse import quote

from support import BUILD, run

MAKE_TRACE = BUILD / "tests" / "make-trace"
US, MS = 1000, 1_000_000
PAGEABLE, PINNED, DEVICE = 1, 2, 3
TO_DEVICE, TO_HOST = 1, 2


class Trace:
    """Collects lines for make-trace, and remembers the events for the tests' own arithmetic."""

    def __init__(self):
        self.lines = []
        self.events = []
        self.correlations = itertools.count(1)

    def add(self, word, /, **fields):
        pairs = (f"{k}={v if isinstance(v, int) else quote(v, safe='')}" for k, v in fields.items())
        self.lines.append(" ".join([word, *pairs]))
        self.events.append({"kind": word, "process": 0, "thread": 0, "device": 0, **fields})
        return self

    def kernel(self, name, start, duration, **fields):
        return self.add("kernel", name=name, start=start, duration=duration, **fields)

    def call(self, name, start, duration, thread=1, **fields):
        return self.add(
            "cuda_call", name=name, start=start, duration=duration, thread=thread, **fields
        )

    def range(self, name, start, duration, thread=1, kind="nvtx_pushpop", **fields):
        return self.add(kind, name=name, start=start, duration=duration, thread=thread, **fields)

    def launch(self, name, called, start, duration, thread=1, call_time=2 * US, **fields):
        """A kernel and its call; or, with `copy_kind`, a copy and its call."""
        shared = {"correlation": next(self.correlations), "process": fields.pop("process", 0)}
        if "copy_kind" in fields:
            self.call(name, called, call_time, thread, **shared)
            return self.add("memcpy", start=start, duration=duration, **shared, **fields)
        self.call("cudaLaunchKernel", called, call_time, thread, **shared)
        return self.kernel(name, start, duration, **shared, **fields)

    def of(self, *kinds):
        return [event for event in self.events if event["kind"] in kinds]

    def save(self, path="t.wpl"):
        run(MAKE_TRACE, path, input="\n".join(self.lines) + "\n")
        return Path(path)


def synthetic(path, events, rank=0):
    run(MAKE_TRACE, path, events, rank)
    return Path(path)


def rounded(value, decimals=1):
    """As nsys rounds: the double's exact value, with ties going up."""
    return float(Decimal(value).quantize(Decimal(10) ** -decimals, ROUND_HALF_UP))


def figures(values, prefix=""):
    names = [f"{prefix}{name} (ns)" for name in ("Avg", "Med", "Min", "Max", "StdDev")]
    if not values:
        return dict.fromkeys(names)
    deviation = statistics.stdev(values) if len(values) > 1 else 0
    middle = statistics.median(values)
    numbers = rounded(sum(values) / len(values)), middle, min(values), max(values)
    return dict(zip(names, (*numbers, rounded(deviation)), strict=True))


def grouped(pairs):
    groups = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def end(event):
    return event["start"] + event["duration"]


def columns(rows, *titles):
    return [tuple(row[title] for title in titles) for row in rows]
