"""warpline doctor, on this machine and on broken ones made of stand-in libraries."""

import json
import os
from pathlib import Path

import pytest
from jobs import in_namespace, litter, processes_of_this_test
from standins import Nsys
from support import BUILD, WARPLINE, run, warpline

pytestmark = pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a GPU")
AMPLE = "--timeout=60"
WORKS = "int cuInit(unsigned flags) { return 0; }"


def by_check(output):
    lines = json.loads(output)
    assert all(list(line) == ["check", "status", "detail", "fix"] for line in lines)
    assert all(line["fix"] for line in lines[:-1] if line["status"] in ("warn", "fail"))
    return {line["check"]: line for line in lines}


def doctor(*flags, status=0):
    found = by_check(warpline("doctor", "--json", *flags, status=status).stdout)
    assert processes_of_this_test() == []
    assert litter() == []
    return found


@pytest.fixture
def library(monkeypatch):
    """Builds a library on the loader's path."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path.cwd()))

    def build(name, source):
        run("cc", "-shared", "-fPIC", "-w", "-x", "c", "-o", name, "-", input=source)
        return str(Path(name).absolute())

    return build


def test_a_healthy_machine_without_a_gpu_raises_no_alarm():
    found = doctor(AMPLE)
    assert found["live-nvtx"]["status"] == "ok"
    assert found["driver"]["status"] == found["live-cuda"]["status"] == "skip"
    for check in ("interposers", "other-profilers", "mps", "visible-devices", "summary"):
        assert found[check]["status"] == "ok"
    assert "-t nvtx " in found["summary"]["fix"]
    assert "works here: NVTX" in warpline("status", "-e").stdout


def test_cuda_is_tested_live(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests" / "standin"))
    found = doctor(AMPLE)
    assert found["cuda-start"]["status"] == found["cupti"]["status"] == "ok"
    assert "all 20 kernels" in found["live-cuda"]["detail"]
    assert "-t cuda,nvtx" in found["summary"]["fix"]


def test_gpu_manager_is_found_inside_libcuda(library):
    library("libcuda.so.1", f'const char *config = "/etc/vcuda/vcuda.config"; {WORKS}')
    line = doctor(AMPLE, status=1)["interposers"]
    assert line["status"] == "fail"
    assert "vcuda" in line["detail"]
    assert "Failed to probe the process" in line["detail"]
    assert "nvidia.com/gpu: 1" in line["fix"]


def test_an_unknown_layer_in_place_of_libcuda(library):
    path = library("libshare.so", WORKS)
    Path("libcuda.so.1").symlink_to(path)
    assert f"libcuda.so.1 is {path}, too small" in doctor(AMPLE)["interposers"]["detail"]


@pytest.mark.parametrize(
    ("name", "expected"), [("libvgpu.so", "HAMi"), ("libother.so", "defines cuInit")]
)
def test_a_preloaded_layer(name, expected, library, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", library(name, WORKS))
    assert expected in doctor(AMPLE)["interposers"]["detail"]


def test_a_harmless_preload_is_no_alarm(library, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", library("liballoc.so", "int f() { return getpid(); }"))
    assert doctor(AMPLE)["interposers"]["status"] == "ok"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("int cuInit() { for (;;) pause(); }", "cuInit in libcuda.so.1 hangs"),
        ("__attribute__((constructor)) void f() { for (;;) pause(); }", "loading libcuda.so.1"),
    ],
)
def test_a_driver_that_blocks_for_ever(source, expected, library):
    library("libcuda.so.1", source)
    library("libnvidia-ml.so.1", "int nvmlInit_v2() { for (;;) pause(); }")
    found = doctor(status=1)
    assert expected in found["cuda-start"]["detail"]
    assert "NVML hangs" in found["nvml"]["detail"]
    assert "-t nvtx " in found["summary"]["fix"]


def test_a_driver_that_crashes(library):
    library("libcuda.so.1", "int cuInit() { return raise(9); }")
    assert "crashed" in doctor(AMPLE, status=1)["cuda-start"]["detail"]


def test_mig(library):
    library(
        "libnvidia-ml.so.1",
        "nvmlInit_v2() { return 0; } nvmlDeviceGetHandleByIndex_v2() { return 0; }"
        "nvmlDeviceGetMigMode(void *d, int *on) { *on = 1; return 0; }"
        "nvmlDeviceGetUtilizationRates() { return 3; }",
    )
    assert "MIG is on" in doctor(AMPLE)["nvml"]["detail"]


def test_a_cupti_too_new_for_the_driver(library, monkeypatch):
    Path("libcuda.so.1").symlink_to(library("libcuda.so.550.54.15", WORKS))
    monkeypatch.setenv("WARPLINE_CUPTI", str(BUILD / "tests" / "standin" / "libcupti.so.13"))
    assert "needs driver 580" in doctor(AMPLE, status=1)["cupti"]["detail"]


@pytest.mark.parametrize(
    ("name", "value", "check"),
    [
        ("CUDA_VISIBLE_DEVICES", "", "visible-devices"),
        ("CUDA_MPS_PIPE_DIRECTORY", "/x", "mps"),
        ("CUDA_DEVICE_SM_LIMIT", "50", "interposers"),
        ("CUDA_INJECTION64_PATH", "/libparcagpucupti.so", "other-profilers"),
        ("NSYS_PROFILING_SESSION_ID", "1", "other-profilers"),
    ],
)
def test_telltale_variables(name, value, check, monkeypatch):
    monkeypatch.setenv(name, value)
    assert doctor(AMPLE)[check]["status"] == "warn"


def test_small_and_noexec_folders():
    Path("tmp").mkdir()
    script = (
        "mount -t tmpfs -o noexec,size=8m none tmp; unset WARPLINE_DIR; cd tmp\n"
        f"TMPDIR=$PWD {WARPLINE} doctor --json {AMPLE}"
    )
    found = by_check(in_namespace(script).stdout)
    assert "noexec" in found["temporary-folder"]["detail"]
    assert found["session-folder"]["status"] == found["output-folder"]["status"] == "warn"
    assert found["live-nvtx"]["status"] == "ok"


def test_no_folder_for_sessions(monkeypatch):
    monkeypatch.setenv("WARPLINE_DIR", "/proc/none")
    found = by_check(warpline("doctor", "--json", status=1).stdout)
    assert found["session-folder"]["status"] == found["summary"]["status"] == "fail"


@pytest.mark.parametrize(
    ("fault", "flags", "expected"),
    [
        ("", [AMPLE], "recorded all 20"),
        ("probe", [AMPLE], "GPU-sharing"),
        ("hang", [], "did not start the job"),
        ("hang-on-stop", [], "nsys"),
    ],
)
def test_nsys_is_tested_live(fault, flags, expected, monkeypatch, tmp_path_factory):
    Nsys(monkeypatch, tmp_path_factory.mktemp("nsys"))
    monkeypatch.setenv("FAULT", fault)
    line = doctor(*flags, status=None)["live-nsys"]
    assert expected in line["detail"]
    assert (line["status"] == "ok") == (not fault)


def test_a_bundle_holds_no_secrets(monkeypatch):
    for name in ("AWS_SECRET_ACCESS_KEY", "NSYS_PROFILING_SESSION_ID", "TLLM_TORCH_PROFILE_TRACE"):
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    warpline("doctor", "--bundle", "bug.json", AMPLE)
    text = Path("bug.json").read_text()
    assert "hunter2" not in text
    assert json.loads(text)["environment"]["CUDA_VISIBLE_DEVICES"] == "0"
    assert json.loads(text)["kernel"] == os.uname().release
    assert "exists" in warpline("doctor", "--bundle", "bug.json", AMPLE, status=1).stderr
