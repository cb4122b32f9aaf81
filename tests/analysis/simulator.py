"""Runs made-up GPU programs by CUDA's rules, and writes what torch.profiler would.

It knows nothing of warpline's replay: it starts from the program, and not from a trace.
"""

import itertools
import json
import statistics
from pathlib import Path

STEPS, CALL, LATENCY, WAKE = 5, 4, 3, 2  # Times are in microseconds.


def make_program(rng):
    """One step, as a list of instructions. Durations are lists, with one for each rank."""
    ranks, streams = rng.randint(1, 3), rng.randint(1, 3)

    def times(low, high):
        return [rng.randint(low, high) for _ in range(ranks)]

    program = [("host", "data", times(100, 3000))]
    for _ in range(rng.randint(10, 30)):
        stream, other, roll = rng.randrange(streams), rng.randrange(streams), rng.random()
        if roll < 0.55:
            program.append(("kernel", rng.choice(["gemm", "norm"]), stream, times(20, 900)))
        elif roll < 0.7:
            program.append(("host", rng.choice(["python", "log"]), times(10, 600)))
        elif roll < 0.85 and stream != other:
            program.append(("wait", stream, other))
        elif roll < 0.92:
            program.append(("sync", stream))
        elif ranks > 1:
            program.append(("collective", stream, rng.randint(100, 600)))
    return ranks, [*program, ("kernel", "gemm", 0, times(200, 900)), ("sync", None)]


class Rank:
    def __init__(self, number):
        self.number, self.now, self.events, self.steps = number, 1000, [], []
        self.free = dict.fromkeys(range(3), 0)  # When each stream may begin more work.
        self.ids = itertools.count(1)

    def emit(self, category, name, start, end, stream=None, **args):
        on_gpu = {} if stream is None else {"stream": stream + 7, "device": 0}
        self.events.append(
            {"ph": "X", "cat": category, "name": name, "ts": start, "dur": end - start}
            | {"pid": 0 if on_gpu else 100 + self.number, "tid": on_gpu.get("stream", 1)}
            | {"args": on_gpu | args}
        )

    def call(self, name, until=0):
        start, self.now, correlation = self.now, max(self.now + CALL, until), next(self.ids)
        self.emit("cuda_runtime", name, start, self.now, correlation=correlation)
        return correlation

    def launch(self, stream):
        return self.call("cudaLaunchKernel"), max(self.now + LATENCY, self.free[stream])

    def run(self, factors, what, *operands):
        start = self.now
        if what == "host":
            self.now += round(operands[1][self.number] * factors.get(operands[0], 1))
            self.emit("user_annotation", operands[0], start, self.now)
        elif what == "kernel":
            name, stream, durations = operands
            correlation, begin = self.launch(stream)
            self.free[stream] = begin + round(durations[self.number] * factors.get(name, 1))
            self.emit("kernel", name, begin, self.free[stream], stream, correlation=correlation)
        elif what == "wait":
            stream, other = operands
            record, wait = self.call("cudaEventRecord"), self.call("cudaStreamWaitEvent")
            self.free[stream] = max(self.free[stream], self.free[other])
            args = {"wait_on_stream": other + 7, "wait_on_cuda_event_record_corr_id": record}
            self.sync("Stream Wait Event", self.now - CALL, stream, wait, **args)
        elif operands[0] is None:
            done = max(self.free.values()) + WAKE
            self.sync("Context Sync", start, -8, self.call("cudaDeviceSynchronize", done))
        else:
            done = self.free[operands[0]] + WAKE
            self.sync("Stream Sync", start, operands[0], self.call("cudaStreamSynchronize", done))

    def sync(self, kind, start, stream, correlation, **args):
        args |= {"cuda_sync_kind": kind, "correlation": correlation}
        self.emit("cuda_sync", kind, start, self.now, stream, **args)


def all_reduce(ranks, stream, duration):
    launches = [rank.launch(stream) for rank in ranks]
    end = max(begin for _, begin in launches) + duration
    # NCCL keeps one communicator's collectives in order, so each stream has its own.
    group = {
        "Process Group Name": str(stream),
        "Group size": len(ranks),
        "Collective name": "allreduce",
    }
    for rank, (correlation, begin) in zip(ranks, launches, strict=True):
        rank.free[stream] = end
        name = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
        rank.emit("kernel", name, begin, end, stream, correlation=correlation, **group)


def simulate(count, program, factors):
    ranks = [Rank(number) for number in range(count)]
    for step in range(STEPS):
        starts = [rank.now for rank in ranks]
        for instruction in program:
            if instruction[0] == "collective":
                all_reduce(ranks, *instruction[1:])
                continue
            for rank in ranks:
                rank.run(factors, *instruction)
        for rank, start in zip(ranks, starts, strict=True):
            rank.emit("user_annotation", f"ProfilerStep#{step}", start, rank.now)
            rank.steps.append(rank.now - start)
    return ranks


def median_step_ns(ranks):
    return statistics.median(step for rank in ranks for step in rank.steps) * 1000


def mean_step_ns(ranks):
    return statistics.mean(step for rank in ranks for step in rank.steps) * 1000


def save(ranks, folder):
    Path(folder).mkdir()
    for rank in ranks:
        about = {"rank": rank.number, "world_size": len(ranks)}
        trace = {"schemaVersion": 1, "distributedInfo": about, "traceEvents": rank.events}
        Path(folder, f"rank{rank.number}.json").write_text(json.dumps(trace))
    return folder
