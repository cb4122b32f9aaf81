"""Every finding in every shared trace is checked against the raw events, by separate code.

Only the steps' boundaries are taken from warpline.
"""

import gc
import json
import re
from pathlib import Path

import pytest
from finding_checks import check_finding, is_checked
from raw_events import read_json, read_nsys, read_tape, unpacked
from raw_gpu import Gpu
from support import BUILD, ROOT, WARPLINE, run, shared_data

DATA = ROOT.parent / "shared" / "data"
PATTERNS = "public/*.[gx]z", "gpu/*.tape.xz", "gpu/*.kineto.*", "cases/*.json", "cases/*/"
NOT_READ = "public/rpd-matmul.rpd.xz"  # Refused by name. Its JSON is here.
TRACES = sorted(
    {str(path.relative_to(DATA)) for pattern in PATTERNS for path in DATA.glob(pattern)}
    - {NOT_READ, "cases/README.md"}
)
WITHOUT_KERNELS = "public/cpu-only.json.gz", "cases/autograd-legacy.json"
HAND_WRITTEN = re.compile("cases/|gpu/basic|public/(gaussian|graph-launch|saxpy|unified-memory)")


def answer(*words):
    """From the plain build, since the sanitizers would double the time that these traces take."""
    return json.loads(run(WARPLINE, *words).stdout)


def stats(trace, reports):
    return answer("stats", "-r", reports, "-f", "json", trace)


def raw_captures(path, trace):
    if path.name.endswith(".tape.xz"):
        rows = stats(trace, "cuda_gpu_trace")
        return read_tape(path, min(row["Start (ns)"] for row in rows if row["GrdX"]))
    if path.suffix == ".sqlite":
        return read_nsys(path)
    if path.is_dir():
        return read_json(*(it for it in sorted(path.rglob("*")) if it.is_file()))
    # xprof's own conversion stands for its protocol buffer.
    return read_json(path.with_name(path.name.replace("xplane.pb.xz", "trace.json.gz")))


def is_of(capture, rank, pid):
    return capture.rank == rank if rank is not None else capture.pid in (pid, None)


def gpu_of(capture, device, step_rows):
    first, last = capture.events[0].start, max(event.end for event in capture.events)
    steps = [
        (row["Start (ns)"], row["Start (ns)"] + row["Duration (ns)"])
        for row in step_rows
        if is_of(capture, row["Rank"], row["PID"]) and first <= row["Start (ns)"] <= last
        if row["GPU Ops"]
    ]
    return Gpu(capture, device, steps, all(row["Name"] != "[kernel sequence]" for row in step_rows))


def false_findings(findings, captures, step_rows):
    known = {}

    def gpu(capture, device):
        if (id(capture), device) not in known:
            known[id(capture), device] = gpu_of(capture, device, step_rows)
        return known[id(capture), device]

    for finding in findings:
        own = [it for it in captures if is_of(it, finding["rank"], finding["pid"])]
        others = [it for it in captures if not is_of(it, finding["rank"], finding["pid"])]
        peers = [gpu(it, kernels[0].lane) for it in others if (kernels := it.of("kernel"))]
        try:
            check_finding(finding, [gpu(it, finding["device"]) for it in own], peers)
        except AssertionError as error:
            keys = "rule", "scope", "subject", "cost_ns", "start_ns", "duration_ns"
            yield f"{[finding[key] for key in keys]}: {error}"


@pytest.fixture
def no_collection():
    """It would go through a large trace's objects again and again."""
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collection")
@pytest.mark.parametrize("name", TRACES or ["public"])
def test_findings_are_true_and_kernels_have_kinds(name):
    path = trace = shared_data(name)
    if name.endswith(".tape.xz"):
        Path("tape").write_bytes(unpacked(path))
        run(WARPLINE, "profile", "-o", "t", "--", BUILD / "tests" / "cupti-replay", "tape")
        trace = "t.wpl"
    elif name.endswith((".json.xz", ".sqlite.xz")):  # Slow to unpack.
        trace = Path(path.stem)
        trace.write_bytes(unpacked(path))
        path = trace
    findings = list(filter(is_checked, answer("analyze", "--json", trace)))
    reports = stats(trace, "step_sum,kernel_kind_sum,cuda_gpu_kern_sum")
    if findings and name not in WITHOUT_KERNELS:
        has_loop = all(finding["scope"] != "run" for finding in findings)
        steps = reports["step_sum"] if has_loop else []
        false = list(false_findings(findings, raw_captures(path, trace), steps))
        assert not false, "\n".join(false)
    other = sum(row["Time (%)"] for row in reports["kernel_kind_sum"] if row["Kind"] == "other")
    # XLA's autotuner holds its stream up with a kernel that only spins, which is rightly `other`.
    spinning = sum(
        row["Time (%)"] for row in reports["cuda_gpu_kern_sum"] if "::DelayKernel(" in row["Name"]
    )
    assert other - spinning < 5 or HAND_WRITTEN.match(name)


@pytest.mark.parametrize(
    ("rule", "key", "factor"),
    [
        ("straggler", "cost_ns", 1.03),
        ("straggler", "cost_ns", 0.97),
        ("straggler", "start_ns", 1.1),
        ("exposed_communication", "cost_ns", 10),
    ],
)
def test_the_checks_refuse_a_changed_figure(rule, key, factor):
    job = ROOT / "tests" / "data" / "cases" / "control"
    (finding,) = (it for it in answer("analyze", "--json", job) if it["rule"] == rule)
    findings = [finding, finding | {key: finding[key] * factor}, finding | {"rule": "hang"}]
    false = list(false_findings(findings, raw_captures(job, job), stats(job, "step_sum")))
    assert len(false) == 2
