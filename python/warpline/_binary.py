"""Finds and runs the warpline program, which does all the recording and analysis."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

CONTROL_SECONDS = 120.0
WORK_SECONDS = 3600.0


class WarplineError(RuntimeError):
    """warpline could not do what was asked. The message says why."""


class Answer(NamedTuple):
    output: str
    messages: list[str]


@functools.cache
def binary() -> str:
    """The copy that was installed or built with this package, or else the one on PATH."""
    for folder in Path(__file__).absolute().parents[1:5]:
        for candidate in (folder / "bin" / "warpline", folder / "build" / "bin" / "warpline"):
            if os.path.isfile(candidate) and os.access(candidate, os.X_OK):
                return str(candidate)
    if found := shutil.which("warpline"):
        return found
    raise WarplineError("the warpline program is missing; install the warpline wheel again")


def run(*words: "str | os.PathLike[str]", seconds: float = WORK_SECONDS) -> Answer:
    try:
        done = subprocess.run(
            [binary(), *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=seconds,
            check=False,
            start_new_session=True,  # Ctrl-C is for the job, which may still want its trace.
        )
    except subprocess.TimeoutExpired:
        raise WarplineError(f"`warpline {words[0]}` did not end in {seconds:g} s") from None
    except OSError as error:
        raise WarplineError(f"cannot run warpline: {error}") from error
    messages = [line.removeprefix("warpline: ") for line in done.stderr.splitlines() if line]
    if done.returncode != 0:
        status = f"`warpline {words[0]}` ended with status {done.returncode}"
        raise WarplineError("\n".join(messages) or status)
    return Answer(done.stdout, messages)


def say(message: str) -> None:
    # Not warnings.warn(), which a job's filters may turn into an exception.
    print(f"warpline: {message}", file=sys.stderr)
