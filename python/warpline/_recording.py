"""One capture in this process's session. It never raises: the job comes first."""

import os
from collections.abc import Sequence
from pathlib import Path

from . import _session
from ._binary import CONTROL_SECONDS, WarplineError, run

ALREADY_ON = "is a flight recorder, and is already recording"  # Which is as it should be.


class Recording:
    def __init__(self, output: Path, *, overwrite: bool = False, flags: Sequence[str] = ()) -> None:
        self.path: Path | None = None
        self.messages: list[str] = []  # What was not recorded, and why.
        self._output = output
        self._overwrite = overwrite
        self._flags = flags
        self._session: str | None = None
        self._pid = os.getpid()

    def start(self) -> None:
        try:
            session, self.messages = _session.ensure(self._flags)
            # With the output named now, the trace is written even if this process is killed.
            output = str(self._output.absolute()).replace("%", "%%")
            words = ["start", "--session", session, "-o", output, *["-f"] * self._overwrite]
            said = run(*words, seconds=CONTROL_SECONDS).messages
            self.messages += [line for line in said if not line.endswith(ALREADY_ON)]
            self._session = session
        except Exception as error:
            self.messages.append(f"nothing was recorded: {error}")

    def stop(self) -> None:
        session, self._session = self._session, None
        if not session or os.getpid() != self._pid:  # A forked child leaves it to its parent.
            return
        try:
            answer = run("stop", "--session", session)
            if not answer.output:
                raise WarplineError("\n".join(answer.messages))
            self.path = Path(answer.output.splitlines()[-1])
        except Exception as error:
            self.messages.append(f"the trace was not written: {error}")
            return
        routine = (f"wrote {self.path} (", *self.messages)
        self.messages += [line for line in answer.messages if not line.startswith(routine)]

    def snapshot(self, output: Path) -> Path:
        """Writes the trace so far, and records on. Unlike the others, it raises if it fails."""
        if not self._session:
            raise WarplineError("nothing is being recorded")
        name = str(output.absolute()).replace("%", "%%")
        answer = run("snapshot", "--session", self._session, "-o", name, "-f")
        if not answer.output:
            raise WarplineError("\n".join(answer.messages))
        return Path(answer.output.splitlines()[-1])
