"""Profile a Flyte task: put @nsys_profile above @env.task."""

try:
    import flyte  # noqa: F401
except ModuleNotFoundError as error:
    error.msg += "; install warpline with its extra, as warpline[flyte]"
    raise

from . import nsys, nvtx
from ._decorator import make_decorator
from ._options import DEFAULT_REPORTS
from ._runtime import nsys_available, session_name, under_nsys
from ._uploads import capture_report_file, capture_report_file_sync

nsys_profile = make_decorator(default_engine="native")

__all__ = [
    "DEFAULT_REPORTS",
    "capture_report_file",
    "capture_report_file_sync",
    "make_decorator",
    "nsys",
    "nsys_available",
    "nsys_profile",
    "nvtx",
    "session_name",
    "under_nsys",
]
