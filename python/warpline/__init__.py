"""Record and read GPU traces from Python.

Import this before CUDA starts: that is when the driver decides whether a profiler may watch.
"""

from . import _session
from ._binary import WarplineError
from ._capture import Capture, capture
from ._ranges import mark, range
from ._trace import Row, Trace, load

__all__ = ["Capture", "Row", "Trace", "WarplineError", "capture", "load", "mark", "range"]

_session.arm_at_import()
