"""Running warpline and its jobs under one deadline, and reading what they recorded."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

COMMAND_SECONDS = 90


class Failure(Exception):
    """A check found something wrong."""


class Skip(Exception):
    """A check cannot run here."""


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise Failure(problem)


def require_equal(what: str, found: object, expected: object) -> None:
    require(found == expected, f"{what}: expected {expected}, found {found}")


class Machine:
    def __init__(self, build: Path, folder: Path, seconds: float, tolerance: float) -> None:
        self.cleanup = contextlib.ExitStack()  # Ends the jobs that checks share.
        self.tolerance = tolerance  # Of times that are compared, as a fraction.
        self.warpline = build / "bin" / "warpline"
        self.workload = build / "examples" / "cuda-workload"
        self.recorder = build / "tests" / "libtape-recorder.so"
        self.folder = folder
        self.deadline = time.monotonic() + seconds
        self.environment = {**os.environ, "WARPLINE_DIR": str(folder / "sessions")}
        self.environment.pop("WARPLINE_SESSION", None)

    def seconds_allowed(self) -> float:
        left = self.deadline - time.monotonic()
        require(left > 0, "gpu-check ran out of time; raise --timeout, or name fewer checks")
        return min(left, COMMAND_SECONDS)

    @contextlib.contextmanager
    def start(self, *words: object) -> Iterator[Process]:
        """Starts a program in its own process group, which ends with the block."""
        with tempfile.TemporaryFile() as errors:
            child = subprocess.Popen(
                [str(word) for word in words],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
                cwd=self.folder,
                env=self.environment,
                start_new_session=True,
            )
            with child:
                try:
                    yield Process(self, " ".join(map(str, words)), child, errors.fileno())
                finally:
                    if child.returncode is None:
                        with contextlib.suppress(ProcessLookupError):
                            os.killpg(child.pid, signal.SIGKILL)

    def run(self, *words: object) -> str:
        """Runs a program that must succeed, and returns its output."""
        with self.start(*words) as process:
            return process.finish()

    def profile(self, name: str, flags: list[str], *job: object) -> str:
        return self.run(self.warpline, "profile", "-o", name, *flags, "--", *job)

    @contextlib.contextmanager
    def launch(self, session: str, *job: object, flags: Sequence[str] = ()) -> Iterator[Process]:
        command = (self.warpline, "launch", "--session-new", session, *flags, "--")
        with self.start(*command, *job) as process:
            yield process

    def start_capture(self, session: str) -> None:
        self.run(self.warpline, "start", "--session", session)

    def stop_capture(self, session: str, name: str) -> None:
        self.run(self.warpline, "stop", "--session", session, "-o", name)

    def json(self, *words: object) -> Any:
        return json.loads(self.run(self.warpline, *words))

    def info(self, name: str) -> dict[str, Any]:
        return self.json("info", "--json", f"{name}.wpl")

    def table(self, name: str, report: str) -> list[dict[str, Any]]:
        return self.json("stats", "-r", report, "-f", "json", f"{name}.wpl")

    def rows(self, name: str, report: str, key: str = "Name") -> dict[str, dict[str, Any]]:
        return {row[key]: row for row in self.table(name, report)}

    def events(self, name: str) -> dict[str, int]:
        """The event counts of a trace that must have kernels or graphs, and no loss."""
        info = self.info(name)
        events = info["events"]
        warnings = "".join(f"\n{warning}" for warning in info["warnings"])
        require(events["kernel"] + events["graph"] > 0, f"{name}.wpl has no kernels{warnings}")
        require(info["dropped"] == 0, f"{name}.wpl lost {info['dropped']} records{warnings}")
        return events


class Process:
    def __init__(
        self, machine: Machine, command: str, child: subprocess.Popen[bytes], errors: int
    ) -> None:
        self.machine = machine
        self.command = command
        self.child = child
        self.errors = errors

    def messages(self) -> str:
        """The end of what it has written to standard error."""
        start = max(0, os.fstat(self.errors).st_size - 2000)
        return os.pread(self.errors, 2000, start).decode(errors="replace").strip()

    def failure(self, problem: str) -> Failure:
        return Failure(f"{self.command} {problem}\n{self.messages()}".strip())

    def read_line(self) -> bytes:
        """It writes no more than one line before it is asked again."""
        assert self.child.stdout
        line = b""
        while not line.endswith(b"\n"):
            if not select.select([self.child.stdout], [], [], self.machine.seconds_allowed())[0]:
                raise self.failure("did not answer in time")
            more = self.child.stdout.read(1 << 16)
            if not more:
                raise self.failure("ended early")
            line += more
        return line

    def read_numbers(self) -> list[int]:
        return [int(word) for word in self.read_line().split()]

    def write_line(self, request: str) -> None:
        assert self.child.stdin
        with contextlib.suppress(BrokenPipeError):  # Reading the answer reports its end.
            self.child.stdin.write(f"{request}\n".encode())

    def ask(self) -> list[int]:
        self.write_line("")
        return self.read_numbers()

    def request(self, request: str) -> dict[str, Any]:
        self.write_line(request)
        return json.loads(self.read_line())

    def wait(self) -> tuple[int, str]:
        """Closes its input, and returns its status and the rest of its output."""
        try:
            output, _ = self.child.communicate(timeout=self.machine.seconds_allowed())
        except subprocess.TimeoutExpired:
            raise self.failure("did not end in time") from None
        return self.child.returncode, output.decode(errors="replace")

    def finish(self) -> str:
        status, output = self.wait()
        if status != 0:
            raise self.failure(f"ended with status {status}")
        return output
