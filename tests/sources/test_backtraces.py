"""--python-backtrace=cuda, in each CPython, against the frames that Python itself gives."""

import json
import re
import sys
from pathlib import Path

import pytest
from planted import DRIVER, SIM, VERSIONS, python_of
from support import ROOT, info, run, table, warpline

HERE = Path(__file__).parent
FLAGS = ["--python-backtrace=cuda", "-o", "out"]
JOB = """
import asyncio, gc, os, sys, threading
from launching import launch

child = os.fork()  # CUDA cannot start before a fork.
if not child:
    launch("forked")
    sys.exit()
os.waitpid(child, 0)

def generator():
    for number in range(3):
        yield launch(f"generator {number}")

def delegate():
    yield from generator()

async def coroutine(name):
    await asyncio.sleep(0)
    launch(name)

async def both():
    await asyncio.gather(coroutine("task a"), coroutine("task b"))

def recurse(depth):
    return recurse(depth - 1) if depth else launch("deep")

class Größe:
    def __init__(self):
        [launch(f"comprehension {n}") for n in range(2)]

    def 日本語(self):
        sorted([1], key=lambda _: launch("called from C"))

    def __del__(self, launch=launch):
        launch("shutdown")

def warm(number):
    launch(
        f"warm {number}",
    )

for _ in delegate():
    pass
asyncio.run(both())
sys.setrecursionlimit(5000)
recurse(3000)
kept = Größe()
kept.日本語()
for number in range(300):  # The interpreter specialises these.
    warm(number)
for number in range(300):  # Each is freed, and the next takes its addresses.
    scope = {"launch": launch}
    source = "\\n" * (number % 7) + f"def made{number}(): launch('made {number}')"
    exec(compile(source, f"made{number}.py", "exec"), scope)
    scope.pop(f"made{number}")()

def in_thread(name):
    for number in range(200):
        launch(f"{name} {number}")

threads = [threading.Thread(target=in_thread, args=[f"thread {n}"]) for n in range(4)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
"""


@pytest.fixture(autouse=True)
def driver(monkeypatch):
    monkeypatch.setenv("DRIVER", str(DRIVER))
    monkeypatch.setenv("PYTHONPATH", str(HERE))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def expected():
    return dict(map(json.loads, Path("expected").read_text().splitlines()))


@pytest.mark.parametrize("version", [*VERSIONS, "system"])
def test_each_launch_has_the_stack_that_python_gives(version):
    Path("job.py").write_text(JOB)
    warpline("profile", *FLAGS, "--strict", python_of(version), "job.py")
    found = {call["symbol"]: call["stack"] for call in table("out.wpl", "cuda_call")}
    assert {"forked", "shutdown", "deep", "made 299", "thread 3 199"} <= found.keys()
    assert found == expected()


@pytest.mark.parametrize("version", VERSIONS)
def test_threads_may_launch_while_python_shuts_down(version):
    script = """
import threading, time
from launching import driver
name = b"k"
def forever(depth):
    while not depth:
        driver.cuLaunchKernel(name, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    forever(depth - 1)
for _ in range(4):
    threading.Thread(target=forever, args=[500], daemon=True).start()
time.sleep(0.02)
"""
    for _ in range(3):
        warpline("profile", *FLAGS, "-f", "true", python_of(version), "-c", script)


def test_a_stack_past_the_limit_keeps_its_inner_end():
    script = """
import sys
from launching import launch
sys.setrecursionlimit(6000)
def recurse(depth):
    return recurse(depth - 1) if depth else launch("deep")
recurse(5000)
"""
    warpline("profile", *FLAGS, sys.executable, "-c", script)
    (call,) = table("out.wpl", "cuda_call")
    assert call["stack"] == [*expected()["deep"][:4096], ["(outer frames left out)", "", 0]]


def test_a_graph_captured_long_before_start_has_its_origins(spawn):
    script = """
from launching import capture, launch
def model():
    launch("first")
    launch("second")
capture(lambda: launch("other graph"))
replay = capture(model)
print(flush=True), input()
replay()
print(flush=True), input()
"""
    job = spawn("launch", "--python-backtrace=cuda", program=[sys.executable, "-c", script])
    job.read_line()
    warpline("start")
    job.process.stdin.write(b"\n")
    job.read_line()
    warpline("stop", "-o", "out")
    nodes = {node["name"]: node for node in table("out.wpl", "graph_node")}
    assert {name: node["stack"] for name, node in nodes.items()} == expected()
    assert (nodes["first"].get("position", 0), nodes["second"]["position"]) == (0, 1)
    kernels = table("out.wpl", "kernel")
    assert [k["graph"] for k in kernels] == [nodes["first"]["graph"], nodes["second"]["graph"]]
    assert nodes["other graph"]["graph"] != nodes["first"]["graph"]


def test_launches_between_captures_have_no_callback():
    script = ["state", "capture-begin", "launch", "k", "1", "capture-end", "sleep", "1000", "state"]
    output = warpline("launch", "--python-backtrace=cuda", SIM, "init", *script).stdout
    before, after = re.findall(r"callbacks=(\d+)", output)
    assert before == after == "10"  # The profiler's two, and those that concern graphs.


def test_an_unknown_version_gets_a_message_and_no_guess():
    source = """
const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[2048], PyCode_Type[512];
const char *Py_GetVersion(void) { return "3.99.0"; }
void *PyGILState_GetThisThreadState(void) { return (void *)8; }
"""
    run("cc", "-shared", "-fPIC", "-x", "c", "-o", "future.so", "-", input=source)
    job = ["env", f"LD_PRELOAD={Path('future.so').absolute()}", SIM, "launch", "k", "2"]
    warpline("profile", *FLAGS, *job)
    assert "this Python (3.99) is not one of CPython 3.8 to" in info("out.wpl")["warnings"][0]
    assert ["stack" in call for call in table("out.wpl", "cuda_call")] == [False, False]


@pytest.mark.parametrize("version", VERSIONS)
def test_the_layout_is_that_of_the_versions_own_headers(version):
    headers = python_of(version).parent.parent / "include" / f"python{version}"
    folders = [f"-I{headers}", f"-I{headers}/internal"]
    run("cc", "-w", *folders, HERE / "cpython_offsets.c", "-o", "offsets")
    checks = ""
    for name, value in map(str.split, run("./offsets").stdout.splitlines()):
        ours = name if name.isupper() else f"layouts[{int(version[2:]) - 8}].{name}"
        checks += f'if ({ours} != {value}) puts("{name}");\n'
    source = f'#include <stdio.h>\n#include "cpython/layout.c"\nint main() {{ {checks} }}'
    run("cc", f"-I{ROOT}/src", "-x", "c", "-", "-o", "check", input=source)
    assert checks.count("\n") > 30
    assert run("./check").stdout == ""
