"""What one GPU did in one capture, worked out from raw events by the definitions in the docs."""

import bisect
import itertools
import re
import statistics
from functools import cached_property

COLLECTIVE = re.compile("nccl|rccl|all_reduce|deep_ep", re.IGNORECASE)


class Spans:
    """The time that some (start, end) pairs cover."""

    def __init__(self, pairs):
        self.pairs = []
        for start, end in sorted(pairs):
            if self.pairs and start <= self.pairs[-1][1]:
                self.pairs[-1][1] = max(self.pairs[-1][1], end)
            else:
                self.pairs.append([start, end])
        self.sums = [0, *itertools.accumulate(end - start for start, end in self.pairs)]

    def before(self, time):
        begun = bisect.bisect(self.pairs, [time])
        return self.sums[begun] - (max(self.pairs[begun - 1][1] - time, 0) if begun else 0)

    def within(self, start, end):
        return self.before(end) - self.before(start)


def times(events):
    return [(event.start, event.end) for event in events]


def is_collective(work):
    return work.kind == "kernel" and bool(COLLECTIVE.search(work.name.partition("(")[0]))


class Gpu:
    def __init__(self, capture, device, steps, are_steps_ranges):
        """`steps` are warpline's own, as (start, end): tests of their own cover those."""
        self.capture, self.steps, self.are_steps_ranges = capture, steps, are_steps_ranges
        self.work = capture.of("kernel", "copy", "memset")
        if len({work.lane for work in self.work}) > 1:  # Tools number a single GPU in many ways.
            self.work = [work for work in self.work if work.lane == device]
        self.kernels = [work for work in self.work if work.kind == "kernel"]
        self.busy = Spans(times(self.work))
        self.computing = Spans(times(k for k in self.kernels if not is_collective(k)))
        self.span = self.work[0].start, self.busy.pairs[-1][1]

    @cached_property
    def slow_first_steps(self):
        """Each with its time above the median."""
        median = statistics.median([end - start for start, end in self.steps] or [0])
        slow = itertools.takewhile(lambda step: step[1] - step[0] > 2 * median, self.steps)
        slow = [(start, end, end - start - median) for start, end in slow]
        return slow if len(slow) <= 10 else []

    def parts(self, scope):
        if not self.steps:
            return [] if scope == "set_up" else [self.span]
        end = self.steps[-1][1]
        if self.are_steps_ranges:
            end = max([end, *(w.end for w in self.work if w.launch and w.launch.start < end)])
        if scope == "set_up":
            return [(self.span[0], self.steps[0][0]), (end, self.span[1])]
        return [(self.steps[len(self.slow_first_steps)][0], end)]

    @cached_property
    def operators(self):
        return {it.details.get("External id"): it for it in self.capture.of("operator")}

    def inputs(self, kernel):
        """The types and shapes of its operator's tensors, or None."""
        operator = self.operators.get(kernel.details.get("External id", ()))
        if not operator or "Input Dims" not in operator.details:
            return None
        pairs = zip(operator.details["Input type"], operator.details["Input Dims"], strict=True)
        return [(kind, shape) for kind, shape in pairs if len(shape) > 1]
