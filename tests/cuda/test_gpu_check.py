"""scripts/gpu-check, on the stand-in driver."""

import lzma
import platform
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from fake_cuda import ON_STANDIN, REPLAY, STANDINS, TRACE, events, kernels
from support import BUILD, ROOT, TORCH_PYTHON, run, table, warpline

GPU_CHECK = ROOT / "scripts" / "gpu-check"


@pytest.fixture(autouse=True)
def standin_driver(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{STANDINS}:{STANDINS}-libraries")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")


def gpu_check(*words, **options):
    return run(sys.executable, GPU_CHECK, *words, **options)


def test_every_check_passes(monkeypatch):
    # The GPU's time then decides each step that is predicted, however busy this machine is.
    monkeypatch.setenv("STANDIN_KERNEL_NS", "*gemm_32x32=60000,*elementwise*=2000")
    monkeypatch.setenv("WARPLINE_CUPTI", f"{STANDINS}/libcupti.so.13")
    words = [ON_STANDIN, TORCH_PYTHON, GPU_CHECK, "--timeout", "900", "--tolerance", "60"]
    result = run(*words, status=None, timeout=1000)
    assert result.stdout.endswith(" passed, 0 failed, 0 skipped\n"), result.stdout
    assert (result.returncode, result.stdout.count("\nPASS  origins-")) == (0, 3)


@pytest.mark.xdist_group("toolchain")
def test_the_bundle_is_small_and_runs_by_itself_on_glibc_2_28():
    if not shutil.which("micromamba"):
        pytest.skip("the bundle's compiler needs micromamba")
    gpu_check("--bundle", "bundle", timeout=1500)
    assert Path("bundle").stat().st_size < 30e6
    assert "exists" in gpu_check("--bundle", "bundle", status=2).stderr
    result = run(sys.executable, "-S", "bundle", "counts", "graphs", "--tapes", "tapes")
    assert result.stdout.endswith("4 passed, 0 failed, 2 skipped\n"), result.stdout
    result = run(sys.executable, "-S", "bundle", "bench", "--quick", status=None)
    assert "GPU: a kernel launch, over" in result.stdout, result.stderr

    zipfile.ZipFile("bundle").extractall("files")
    sysroot = ROOT / f"build/toolchain/{platform.machine()}-conda-linux-gnu/sysroot/lib64"
    (loader,) = sysroot.glob("ld-linux-*.so.?")
    old = [loader, "--library-path", sysroot, "files/build/bin/warpline"]
    assert run(*old, "--version").stdout == warpline("--version").stdout


def replay(tape, *flags):
    warpline("profile", "-o", "out", "-f", "true", *flags, REPLAY, tape)


def test_new_tapes_replay_with_their_events_and_graph_captures():
    assert gpu_check("--tapes", "new").stdout.endswith("2 passed, 0 failed, 2 skipped\n")
    for name in ("counts", "waits"):
        Path(name).write_bytes(lzma.decompress(Path(f"new/{name}.tape.xz").read_bytes()))
    decoded = lzma.decompress(Path("new/counts.decoded.tsv.xz").read_bytes()).decode()
    assert decoded.count("\tsaxpy\n") == 1060

    replay("counts", "--python-backtrace=cuda")
    assert kernels() == {"saxpy": 1060, "spin": 10, "empty": 1}
    (graph,) = {kernel["graph"] for kernel in table(TRACE, "kernel") if "graph" in kernel}
    assert [(n["name"], n["graph"]) for n in table(TRACE, "graph_node")] == [("saxpy", graph)] * 20
    replay("waits", "--cuda-event-trace=true")
    assert (events()["event_record"], events()["sync"]) == (10, 20)


def test_the_recorder_tapes_payloads():
    recorder = f"NVTX_INJECTION64_PATH={BUILD}/tests/libtape-recorder.so"
    run("env", "TAPE_PREFIX=new", recorder, BUILD / "tests" / "payload-job")
    (tape,) = Path().glob("new.*.tape")
    lines = [line for line in tape.read_text().splitlines() if not line.startswith("nvtx")]
    (nccl,) = (line.split()[1] for line in lines if line.endswith(" NCCL"))
    lines += [
        line for line in tape.read_text().splitlines() if line.split()[:5:4] == ["nvtx", nccl]
    ]
    tape.write_text("\n".join([*lines, "cupti 130001"]))
    replay(tape)
    send = table(TRACE, "nvtx_pushpop")[1]
    assert (send["name"], send["bytes"], send["group_size"]) == ("ncclSend", 5 << 30, 8)
