"""Launches on the stand-in driver from Python, and notes the stack that Python itself sees."""

import ctypes
import json
import os
import sys

driver = ctypes.CDLL(os.environ["DRIVER"])
output = os.open("expected", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
keep = ctypes.CDLL(None).strdup  # The driver borrows a name until the process has ended.
keep.restype = ctypes.POINTER(ctypes.c_char)


def launch(
    name,
    call=driver.cuLaunchKernel,
    write=os.write,
    dumps=json.dumps,
    here=sys._getframe,
    keep=keep,
    stream=None,
):
    frame, stack = here(), []
    _, line = call(keep(name.encode()), 1, 1, 1, 1, 1, 1, 0, stream, None, None), frame.f_lineno
    while frame:
        function = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)
        stack.append([function, frame.f_code.co_filename, line or frame.f_lineno])
        frame, line = frame.f_back, None
    write(output, dumps([name, stack]).encode() + b"\n")


def capture(work):
    """Captures what `work` launches, and returns a function that replays it."""
    graph, instance = ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuStreamBeginCapture_v2(None, 1)
    work()
    driver.cuStreamEndCapture(None, ctypes.byref(graph))
    driver.cuGraphInstantiateWithFlags(ctypes.byref(instance), graph, 0)
    return lambda: driver.cuGraphLaunch(instance, None)
