"""Like vLLM, it leaves the work to a child that renames itself. Run it as `python -m vllm…`."""

import os
import sys

WORKER = """
import nvtx, os, setproctitle, sys
setproctitle.setproctitle("VLLM::Worker_TP0")
os.umask(0o077)
for _ in range(5):
    nvtx.push_range("step")
    nvtx.pop_range()
print("served", flush=True)
sys.stdin.read()
"""

os.spawnv(os.P_WAIT, sys.executable, [sys.executable, "-c", WORKER])
