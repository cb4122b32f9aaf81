"""What the tests of the further sources share."""

import json

import pytest
from support import BUILD, stats, warpline

PLANTED = BUILD / "tests" / "planted-job"
SIM = BUILD / "tests" / "cuda-sim"
REPLAY = BUILD / "tests" / "cupti-replay"
LIBRARIES = BUILD / "tests" / "standin-libraries"


def rows(report, trace="out.wpl"):
    return {row["Name"]: row for row in stats(trace, report)}


def os_calls(trace="out.wpl"):
    return {name: row["Num Calls"] for name, row in rows("osrt_sum", trace).items()}


def findings(*traces):
    return json.loads(warpline("analyze", "--json", *(traces or ["out.wpl"])).stdout)


def skip_without_stacks(result):
    if "no CPU stacks" in result.stderr:
        pytest.skip("this kernel refuses perf_event_open")
