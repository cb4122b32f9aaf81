"""GPU libraries, metrics and memory, against stand-ins and a recording."""

import lzma
import os
import sys
from collections import Counter
from pathlib import Path

import pytest
from jobs import litter, processes_of_this_test, ranges
from planted import LIBRARIES, REPLAY, SIM, findings, rows
from support import ROOT, info, stats, warpline

METRICS = ["-o", "out", "--gpu-metrics-frequency=50", "--gpu-metrics-devices"]


@pytest.fixture
def nvml(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(LIBRARIES))


def metrics():
    return {(row["Device"], row["Name"]): row for row in stats("out.wpl", "gpu_metrics_sum")}


def test_the_ddp_tape_gives_the_cublas_and_nccl_tables():
    tape = lzma.decompress((ROOT / "tests/data/gpu/ddp.tape.xz").read_bytes()).decode()
    lines = [line.split(" ") for line in tape.splitlines()]
    texts = {line[1]: " ".join(line[2:]) for line in lines if line[0] == "string"}
    pushes = Counter(
        (texts.get(line[4]), texts[line[5]]) for line in lines if line[::3][:2] == ["nvtx", "push"]
    )
    # NCCL ends these two through the payload extension, which this tape's recorder lacked.
    for line in lines:
        if line[0] == "nvtx" and texts.get(line[5]) in ("ncclCommAbort", "ncclCommInitRankConfig"):
            tape += f"nvtx {int(line[1]) + 1} {line[2]} pop {line[4]} 0 0 1 00\n"
    Path("tape").write_text(tape)
    warpline("profile", "-o", "out", "-t", "cublas,nccl", REPLAY, "tape")
    assert info("out.wpl")["events"]["open_range"] == 0
    for domain, report in (("cuBLAS", "cublas_api_sum"), ("NCCL", "nccl_api_sum")):
        expected = {name: count for (owner, name), count in pushes.items() if owner == domain}
        assert {name: row["Instances"] for name, row in rows(report).items()} == expected != {}
    assert all(name.startswith(("cuBLAS:", "NCCL:")) for name in ranges())

    gemm = rows("cublas_api_sum")["cublasGemmEx"]
    inside = [r for r in stats("out.wpl", "nvtx_gpu_proj_sum") if r["Range"].endswith("GemmEx")]
    assert gemm["GPU Ops"] == inside[0]["Total GPU Ops"] >= gemm["Instances"]
    assert gemm["GPU Time (ns)"] > 0


def test_cublas_is_asked_for_its_ranges():
    assert (
        warpline("profile", "-t", "cublas", "sh", "-c", "echo $CUBLAS_NVTX_LEVEL").stdout == "2\n"
    )


def test_cudnn_calls_of_a_locally_loaded_library():
    script = (
        f"import ctypes; user = ctypes.CDLL('{LIBRARIES}/libcudnn-user.so')\n"
        "print(user.convolve(), user.convolve(), user.normalise())"
    )
    result = warpline("profile", "-o", "out", "-t", "cudnn", sys.executable, "-c", script)
    assert result.stdout == "321 321 513078\n"
    found = rows("cudnn_api_sum")
    assert found["cudnnBackendExecute"]["Instances"] == 2
    assert found["cudnnBatchNormalizationForwardInference"]["Min (ns)"] >= 1_000_000
    assert "os_call" not in {kind for kind, count in info("out.wpl")["events"].items() if count}


@pytest.mark.usefixtures("nvml")
def test_metrics_are_matched_to_the_jobs_devices_by_uuid():
    warpline("profile", *METRICS, "all", SIM, "launch", "k", "1", "sleep", "500")
    found = metrics()
    assert len(info("out.wpl")["devices"]) == 2
    for name, of_cuda_0, of_cuda_1 in [
        ("Utilisation (%)", 89, 90),
        ("Memory used (MiB)", 2048, 1024),
        ("Power (W)", 351.5, 350.5),
        ("SM clock (MHz)", 1980, 1980),
        ("Memory clock (MHz)", 2619, 2619),
        ("Temperature (C)", 60, 60),
    ]:
        assert (found[0, name]["Avg"], found[1, name]["Avg"]) == (of_cuda_0, of_cuda_1)
    assert [found[1, f"{unit} activity (%)"]["Max"] for unit in ("SM", "Tensor", "DRAM")] == [
        10,
        25,
        50,
    ]
    assert (0, "SM activity (%)") not in found
    assert "throttling" not in [finding["rule"] for finding in findings()]
    assert litter() == processes_of_this_test() == []


@pytest.mark.usefixtures("nvml")
@pytest.mark.parametrize("choice", ["1", "GPU-01000000", "cuda-visible"])
def test_one_gpu_can_be_chosen_for_a_job_without_cuda(choice, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    warpline("profile", *METRICS, choice, "sleep", "0.1")
    assert {device for device, _ in metrics()} == {1}
    assert [device["name"] for device in info("out.wpl")["devices"]] == ["Stand-in GPU 1"]


@pytest.mark.usefixtures("nvml")
def test_throttling_is_a_finding(monkeypatch):
    monkeypatch.setenv("NVML_FAULT", "hot")
    warpline("profile", *METRICS, "all", "sleep", "1")
    (finding,) = findings()
    assert (finding["rule"], finding["device"]) == ("throttling", 0)
    assert "temperature" in finding["evidence"]
    assert "990 MHz, against 1980" in finding["evidence"]
    assert 0.25 < finding["cost_ns"] / finding["examined_ns"] <= 0.5


@pytest.mark.usefixtures("nvml")
@pytest.mark.parametrize(
    ("fault", "message"),
    [("mig", "not available"), ("hang", "did not answer"), ("crash", "GPU sampler had ended")],
)
def test_a_failing_nvml_harms_nothing_else(fault, message, monkeypatch):
    monkeypatch.setenv("NVML_FAULT", fault)
    job = [SIM, *["launch", "k", "3", "sleep", "100", "exit", "7"]]
    assert message in warpline("profile", *METRICS, "all", "--timeout=1", *job, status=7).stderr
    assert info("out.wpl")["events"]["kernel"] == 3
    assert (0, "Utilisation (%)") not in metrics()
    assert litter() == processes_of_this_test() == []


@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="this machine has a GPU")
def test_without_nvml_it_says_so():
    assert "no libnvidia-ml" in warpline("profile", *METRICS, "all", "true").stderr


def test_device_memory_over_time_and_its_peak():
    script = [
        "free",
        "7",
        "alloc",
        "1",
        "3000000",
        "alloc",
        "2",
        "5000000",
        "free",
        "1",
        "alloc",
        "1",
        "1000000",
        "free",
        "2",
    ]
    warpline("profile", "-o", "out", "--cuda-memory-usage", "true", SIM, *script)
    (row,) = stats("out.wpl", "cuda_memory_sum")
    assert (row["Changes"], row["Peak (MB)"], row["Last (MB)"]) == (5, 8, 1)
    assert "cuda_memory_sum" in warpline("stats", "out.wpl").stdout
    warpline("profile", "-o", "plain", SIM, *script)
    assert "cuda_memory_sum" not in warpline("stats", "plain.wpl").stdout
