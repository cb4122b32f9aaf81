"""What all the tests share: where things are, and how to run warpline."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
WARPLINE = BUILD / "bin" / "warpline"
# scripts/test names a build with ASan and UBSan here. The C tests, warpline() and Job use it.
SANITIZED_BUILD = Path(os.environ.get("WARPLINE_TEST_SANITIZED_BUILD", BUILD))
SANITIZED_WARPLINE = SANITIZED_BUILD / "bin" / "warpline"
DEADLINE = 120
# A Python with the newest PyTorch, NumPy and Transformers, which scripts/test installs.
TORCH_PYTHON = Path(os.environ.get("WARPLINE_TEST_TORCH_PYTHON", ROOT / ".venv/torch/bin/python"))


def shared_data(relative):
    """A file of other people's data, which only some checkouts have beside them."""
    path = ROOT.parent / "shared" / "data" / relative
    if not path.exists():
        pytest.skip(f"../shared/data/{relative} is absent")
    return path


def run(*words, status=0, **options):
    """Runs a program to its end. Checks its exit status, unless `status` is None."""
    options = {"timeout": DEADLINE, "text": True, "errors": "backslashreplace", **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    if not options["text"]:
        del options["errors"]
    result = subprocess.run([str(w) for w in words], capture_output=True, check=False, **options)
    assert "Sanitizer" not in str(result.stderr), result.stderr
    assert ": runtime error: " not in str(result.stderr), result.stderr
    if status is not None:
        assert result.returncode == status, f"{words}\n{result.stderr}"
    return result


def warpline(command, *words, **options):
    # `doctor` loads drivers and is run behind preloaded libraries, which ASan does not bear.
    return run(WARPLINE if command == "doctor" else SANITIZED_WARPLINE, command, *words, **options)


def info(trace):
    return json.loads(warpline("info", "--json", trace).stdout)


def faults(*words):
    """The findings of `analyze`, less `not_recorded`, which kernels without shapes always get."""
    found = json.loads(warpline("analyze", "--json", *words).stdout)
    return [finding for finding in found if finding["rule"] != "not_recorded"]


def stats(trace, report, *flags):
    """The rows of one report, as dictionaries."""
    return json.loads(warpline("stats", "-r", report, "-f", "json", *flags, trace).stdout)


def table(trace, name):
    """The events of one of a trace's tables, in order of time, without their zero values."""
    lines = run(BUILD / "tests" / "dump-events", trace, name).stdout.splitlines()
    return sorted(map(json.loads, lines), key=lambda event: event.get("start", 0))


def wait_until(condition, what, seconds=30):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.005)
    return value
