"""Prints what the CUPTI library named as the argument lets one tool see of another, as JSON."""

import ctypes
import json
import os
import sys

readings = []
clock = ctypes.CFUNCTYPE(ctypes.c_uint64)(lambda: readings.append(1) or 1)
ctypes.CDLL("libcuda.so.1").cuInit(0)
cupti = ctypes.CDLL(sys.argv[1])
cupti.cuptiActivityRegisterTimestampCallback(clock)
readings.clear()
cupti.cuptiGetTimestamp(ctypes.byref(ctypes.c_uint64()))
found = {
    "shows_clock": bool(readings),
    "lists_kinds": hasattr(cupti, "cuptiActivityGetEnabledKinds"),
}
print(json.dumps(found), flush=True)
os._exit(0)  # CUPTI would read the clock after Python has gone.
