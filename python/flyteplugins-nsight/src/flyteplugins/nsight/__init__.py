"""warpline's Flyte plugin, under the import path that existing programs use.

Only the default engine differs from warpline.flyte's: these programs expect a .nsys-rep.
"""

from warpline.flyte import (
    DEFAULT_REPORTS,
    capture_report_file,
    capture_report_file_sync,
    make_decorator,
    nsys_available,
    session_name,
    under_nsys,
)

from . import nsys, nvtx

nsys_profile = make_decorator(default_engine="auto")

__all__ = [
    "DEFAULT_REPORTS",
    "capture_report_file",
    "capture_report_file_sync",
    "nsys",
    "nsys_available",
    "nsys_profile",
    "nvtx",
    "session_name",
    "under_nsys",
]
