"""Reads each kernel's origin from torch.profiler's own trace, with none of warpline's code."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

Event = dict[str, Any]
USER_FILE = "torch_work.py"
BACKWARD = "autograd::engine::evaluate_function"


def around(events: list[Event], instant: float) -> list[Event]:
    """Those that hold the instant, the innermost first."""
    found = [event for event in events if event["ts"] <= instant < event["ts"] + event["dur"]]
    return sorted(found, key=lambda event: (event["dur"], -event["ts"]))


def first_line(functions: list[Event], instant: float) -> int | None:
    """Of the innermost function of the user's."""
    for function in around(functions, instant):
        place = re.match(r"(.*)\((\d+)\): ", function["name"])
        if place and Path(place[1]).name == USER_FILE:
            return int(place[2])
    return None


def of_kernels(events: list[Event]) -> list[dict[str, Any]]:
    """In the order of their launches. A backward kernel has the line of its forward operator."""
    operators, functions, launches, forward = defaultdict(list), defaultdict(list), {}, {}
    for event in sorted((e for e in events if e.get("ph") == "X"), key=lambda e: e["ts"]):
        if event["cat"] == "cpu_op":
            operators[event["tid"]].append(event)
            if "Sequence number" in event["args"] and not event["args"].get("Fwd thread id"):
                forward[event["args"]["Sequence number"]] = event
        elif event["cat"] == "python_function" and USER_FILE in event["name"]:
            functions[event["tid"]].append(event)
        elif event["cat"] in ("cuda_runtime", "cuda_driver"):
            launches.setdefault(event["args"]["correlation"], event)

    origins = []
    kernels = [event for event in events if event.get("cat") == "kernel"]
    for kernel in sorted(kernels, key=lambda event: event["args"]["correlation"]):
        launch = launches[kernel["args"]["correlation"]]
        open_operators = around(operators[launch["tid"]], launch["ts"])
        innermost = open_operators[0] if open_operators else {"name": None, "args": {}}
        source = launch
        for operator in open_operators:
            if operator["name"].startswith(BACKWARD):
                source = forward.get(operator["args"].get("Sequence number"), launch)
        origins.append(
            {
                "name": kernel["name"],
                "operator": innermost["name"],
                "shapes": innermost["args"].get("Input Dims"),
                "first_line": first_line(functions[source["tid"]], source["ts"]),
            }
        )
    return origins
