"""What the raw events say of a finding.

The cost of slow kernels or of a straggler follows from the events alone, so it is recomputed. Other
costs are time on the critical path, of which the events give a limit.
"""

import math
import re
from dataclasses import dataclass

from raw_gpu import Spans, is_collective, times

TOLERANCE = 0.01
STOPS = "hang", "missing_collective", "collective_mismatch", "crash"
IDLE = re.compile(r"GPU was idle for (\d+)% of that")
SIZES = {"BFloat16": 2, "Float": 4, "Long": 8}
PRODUCT = re.compile("gemm|nvjet|Cijk|cutlass|scudnn|xmma|_engine", re.IGNORECASE)


@dataclass
class Instance:
    start: int
    end: int
    cost: float
    is_sure: bool = True  # If not, it fits the rule, but another finding may have it instead.
    name: str = ""


def kernels_of(gpu, finding):
    ((start, end),) = gpu.parts(finding["scope"])
    return [k for k in gpu.kernels if start <= k.start < end and not is_collective(k)]


def whole(kernel, is_sure=True):
    return Instance(kernel.start, kernel.end, kernel.duration, is_sure, kernel.name)


def fp32_without_tensor_cores(gpu, finding):
    assert gpu.capture.generation == 0 or gpu.capture.generation >= 7, "it has no tensor cores"
    for kernel in kernels_of(gpu, finding):
        if re.search("sgemm|scudnn|f32f32_f32f32|_engine(<float|If)", kernel.name):
            types = {kind for kind, _ in gpu.inputs(kernel) or []}
            if types <= {"float"} and not re.search("tf32|tensorop|884|1688", kernel.name):
                yield whole(kernel)


def misaligned_gemm(gpu, finding):
    """Not every size matters, but a library that took an unaligned kernel has met one that does."""
    for kernel in kernels_of(gpu, finding):
        if PRODUCT.search(kernel.name) and any(
            re.search("Half|BFloat16", kind) and (shape[-1] % 8 or shape[-2] % 8)
            for kind, shape in gpu.inputs(kernel) or []
        ):
            yield whole(kernel, is_sure=bool(re.search(r"align[124]\b", kernel.name)))


def layout_conversion(gpu, finding):
    converts = re.compile("nchwToNhwc|nhwcToNchw|batched_transpose")
    return [whole(kernel) for kernel in kernels_of(gpu, finding) if converts.search(kernel.name)]


def unfused_attention(gpu, finding):
    between = []
    for kernel in kernels_of(gpu, finding):
        if not PRODUCT.search(kernel.name):
            between.append(kernel)
            continue
        others = [it.name for it in between if "elementwise" not in it.name]
        if len(others) == 1 and "softmax" in others[0].lower():
            yield from map(whole, between)
        between = []


def small_grid(gpu, finding):
    """Kernels under 20 us are too short to gain from more blocks."""
    kernels = kernels_of(gpu, finding)
    all_starts = [work.start for work in gpu.work]
    for kernel in kernels:
        blocks = math.prod(kernel.details.get("grid", [0]))
        if kernel.duration >= 20_000 and 0 < blocks * 2 <= gpu.capture.multiprocessors:
            place = all_starts.index(kernel.start)
            near = gpu.work[max(place - 8, 0) : place + 2]
            if sum(it.start < kernel.end and it.end > kernel.start for it in near) == 1:
                yield whole(kernel, is_sure=not PRODUCT.search(kernel.name))


def straggler(finding, gpu, peer):
    """Of two ranks on one clock, without pairing their collectives as warpline does.

    A rank waits while it is in a collective that no kernel hides, and the other is in none. The
    straggler's own waiting counts against the cost.
    """
    for waiting, other, sign in (peer, gpu, 1), (gpu, peer, -1):
        theirs = Spans(times(filter(is_collective, other.kernels)))
        excused = Spans(theirs.pairs + waiting.computing.pairs)
        for kernel in filter(is_collective, waiting.kernels):
            if (kernel.launch.start < waiting.steps[0][0]) == (finding["scope"] == "set_up"):
                waited = kernel.duration - excused.within(kernel.start, kernel.end)
                alone = kernel.duration - theirs.within(kernel.start, kernel.end)
                yield Instance(kernel.start, kernel.start + alone, sign * waited)


EXACT = {
    check.__name__: check
    for check in (
        *(fp32_without_tensor_cores, misaligned_gemm, layout_conversion),
        *(unfused_attention, small_grid),
    )
}
WORK = {
    **dict.fromkeys(("exposed_communication", "slow_collective"), is_collective),
    **dict.fromkeys(("exposed_copy", "slow_copy"), lambda work: work.kind == "copy"),
    **dict.fromkeys(
        (*EXACT, "device_copy", "unfused_operators", "elementwise_chain", "far_from_peak"),
        lambda work: not is_collective(work),
    ),
}


def check_instances(finding, found):
    sure = [it for it in found if it.is_sure]
    least, most = (sum(it.cost for it in some) for some in (sure, found))
    cost, start, duration = finding["cost_ns"], finding["start_ns"], finding["duration_ns"]
    assert least * (1 - TOLERANCE) <= cost <= most * (1 + TOLERANCE), f"it costs {least} to {most}"

    slack = duration * TOLERANCE
    worst = [it for it in found if abs(it.start - start) + abs(it.end - start - duration) <= slack]
    assert worst, f"the worst instance is none, unlike {max(found, key=lambda it: it.cost)}"
    greatest = max((it.cost for it in sure), default=0)
    assert max(it.cost for it in worst) >= greatest * (1 - TOLERANCE), f"another costs {greatest}"

    if named := re.search(r"^(\d+) kernels? .* The longest is (\w+)", finding["evidence"]):
        assert len(sure) <= int(named[1]) <= len(found), f"there are {len(found)} such kernels"
        assert named[2] in worst[0].name, f"the longest is {worst[0].name}"


def check_work(finding, gpus, processes):
    """No more of some work is on the path than ran, and the worst instance is such work."""
    fits = WORK[finding["rule"]]
    ran = [sum(it.duration for gpu in own for it in gpu.work if fits(it)) for own in processes]
    assert finding["cost_ns"] <= max(ran) * (1 + TOLERANCE), f"at most {max(ran)} ran"
    middle = finding["start_ns"] + finding["duration_ns"] // 2
    assert any(it.start <= middle <= it.end for gpu in gpus for it in gpu.work if fits(it))


def check_idle_time(finding, percent, processes):
    def idle(gpu):
        start, end = gpu.capture.events[0].start, max(it.end for it in gpu.capture.events)
        return end - start - gpu.busy.within(start, end)

    limit = max(sum(map(idle, own)) for own in processes)
    assert finding["cost_ns"] * (percent - 1) / 100 <= limit, f"the GPU was idle for {limit}"


def check_bandwidth(finding, gpus):
    rates = []
    for kernel in (it for gpu in gpus for it in gpu.kernels if is_collective(it)):
        details = kernel.details
        size = details.get("In msg nelems", 0) * SIZES[details.get("dtype", "Float")]
        if size >= 8 << 20:
            assert details["Collective name"] == "allreduce"
            rates.append(size / kernel.duration * 2 * (1 - 1 / details["Group size"]))
    assert max(rates) < 8 and f"above {max(rates):.3g} GB/s" in finding["evidence"]


def is_checked(finding):
    """The events say nothing of what was not recorded, or of a host whose GPU they do not show."""
    is_known = finding["rule"] in (*WORK, *STOPS, "straggler")
    return is_known or bool(IDLE.search(finding["evidence"]))


def check_finding(finding, gpus, peers):
    """`gpus` has the finding's GPU in each capture, and `peers` the other processes' GPUs."""
    rule, processes = finding["rule"], [gpus, *([peer] for peer in peers)]
    assert rule not in STOPS, "all these jobs ended well"
    lacks_grids = rule == "small_grid" and not gpus[0].capture.multiprocessors
    if rule == "straggler":
        pairs = zip(gpus, peers, strict=True)
        check_instances(finding, [it for pair in pairs for it in straggler(finding, *pair)])
    elif rule in EXACT and not peers and not lacks_grids:
        check_instances(finding, [it for gpu in gpus for it in EXACT[rule](gpu, finding)])
    elif rule in WORK:
        check_work(finding, gpus, processes)
    elif idle := IDLE.search(finding["evidence"]):
        check_idle_time(finding, int(idle[1]), processes)
    if rule == "slow_collective":
        check_bandwidth(finding, [gpu for own in processes for gpu in own])
