"""The agent's side of the spool and the control protocol, under ThreadSanitizer."""

from pathlib import Path

import pytest
from support import BUILD, ROOT, info, run, warpline

FOLDER = BUILD / "thread-sanitizer"
# The sanitizer needs addresses that are not too random.
JOB = ["setarch", "-R", "env", "TSAN_OPTIONS=log_path=races"] + [
    f"{kind}_INJECTION64_PATH={FOLDER}/lib/libwarpline-agent.so" for kind in ("CUDA", "NVTX")
]


def test_no_race_while_captures_come_and_go(spawn):
    run("cmake", "-S", ROOT, "-B", FOLDER, "-G", "Ninja", "-DWARPLINE_SANITIZE=thread")
    run("cmake", "--build", FOLDER, "-j2", "-t", "warpline-agent", "cuda-sim", timeout=600)
    assert "__tsan_write8" in run("nm", "-D", FOLDER / "lib" / "libwarpline-agent.so").stdout
    if run("setarch", "-R", "true", status=None).returncode:
        pytest.skip("address randomisation cannot be turned off here")
    job = spawn("launch", program=[*JOB, FOLDER / "tests" / "cuda-sim"])

    def do(*commands):
        for command in commands:
            job.process.stdin.write(f"{command}\n".encode())
            assert job.read_line().startswith("ok")

    do("pace 50", "threads 4 k forever")
    for number in range(12):
        warpline("start", *(["--keep-last=50ms", "--max-size=1M"] if number == 11 else []))
        do("push step", "await 2000", "profiler-start", "pop")
        warpline("snapshot")
        warpline("stop", "-o", f"capture{number}")
        assert info(f"capture{number}.wpl")["events"]["kernel"] > 0
    warpline("start")
    do("join")
    job.finish()
    assert "".join(path.read_text() for path in Path().glob("races*")) == ""
    assert job.process.returncode == 0
