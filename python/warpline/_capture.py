"""Recording a block of code."""

import os
from pathlib import Path

from ._binary import WarplineError, say
from ._recording import Recording
from ._threads import off_loop
from ._trace import Trace


class Capture(Trace):
    """Records inside `with` or `async with`, and is the trace afterwards. See capture()."""

    def __init__(self, name: "str | os.PathLike[str]", *, overwrite: bool = False) -> None:
        self._output = Path(name)
        self._overwrite = overwrite
        self._recording = Recording(self._output)

    @property
    def paths(self) -> tuple[Path, ...]:
        if self._recording.path is None:
            raise WarplineError("\n".join(self.messages) or "the capture has not ended yet")
        return (self._recording.path,)

    @property
    def messages(self) -> list[str]:
        """What was not recorded, and why."""
        return list(self._recording.messages)

    def _start(self) -> None:
        self._recording = Recording(self._output, overwrite=self._overwrite)
        self._recording.start()
        for message in self.messages:
            say(message)

    def _stop(self) -> None:
        said = len(self.messages)
        self._recording.stop()
        for message in self.messages[said:]:
            say(message)

    def __enter__(self) -> "Capture":
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    async def __aenter__(self) -> "Capture":
        await off_loop(self._start, undo=self._stop)
        return self

    async def __aexit__(self, *_: object) -> None:
        await off_loop(self._stop)

    def __repr__(self) -> str:
        return f"warpline.capture({str(self._recording.path or self._output)!r})"


def capture(name: "str | os.PathLike[str]" = "capture", *, overwrite: bool = False) -> Capture:
    """Records the block, in this process and its children, into `name`.wpl.

    If that file exists, the trace takes the next free name, unless `overwrite` is set. If
    recording fails, the block runs all the same, and standard error says why.
    """
    return Capture(name, overwrite=overwrite)
