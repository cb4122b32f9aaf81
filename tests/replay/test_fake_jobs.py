"""The stand-ins must catch what they claim to catch, or the tests built on them prove nothing."""

import os
import sys

import pytest
from support import BUILD, ROOT, run

STANDINS = BUILD / "tests" / "standin"
PRELUDE = f"""
import ctypes as c
cupti = c.CDLL("{STANDINS}/libcupti.so.13")
clock = c.CFUNCTYPE(c.c_uint64)(lambda: 1)
refuse = c.CFUNCTYPE(None)(lambda: None)
def set_up():
    cupti.cuptiSetThreadIdType(1)
    cupti.cuptiActivityRegisterTimestampCallback(clock)
    cupti.cuptiActivityRegisterCallbacks(refuse, refuse)
def start_cuda():
    cuda = c.CDLL("{STANDINS}/libcuda.so.1")
    cuda.cuInit(0)
    return cuda
"""


@pytest.mark.parametrize(
    ("acts", "complaint"),
    [
        ("cupti.cuptiFinalize()", "cuptiFinalize"),
        ("cupti.cuptiActivityEnable(10)", "cuptiSetThreadIdType"),
        ("cupti.cuptiSetThreadIdType(1); cupti.cuptiActivityEnable(10)", "TimestampCallback"),
        ("set_up(); cupti.cuptiActivityEnable(3)", "serialises"),
        ("start_cuda(); set_up(); cupti.cuptiActivityEnable(51)", "GRAPH_TRACE enabled after"),
        ("set_up(); cupti.cuptiActivityEnable(51); cupti.cuptiActivityDisable(51)", "switched"),
        ("start_cuda(); set_up(); cupti.cuptiActivityEnableAndDump(8)", "refused"),
        (f"c.CDLL('{STANDINS}/libcupti.so.12')", "second CUPTI"),
        (
            "import os; start_cuda()\n"
            "if os.fork(): os._exit(os.wait()[1] >> 8)\n"
            "cupti.cuptiActivityFlushAll(0)",
            "forked child",
        ),
    ],
)
def test_forbidden_act_fails_the_job(acts, complaint):
    assert complaint in run(sys.executable, "-c", PRELUDE + acts, status=86).stderr


def test_only_enabled_kinds_are_delivered():
    script = "launch before 5 tool-start launch during 1000 graph g 7 tool-stop launch after 3"
    assert "tool-stop kernels=1007\n" in run(BUILD / "tests/cuda-sim", *script.split()).stdout


def test_second_subscriber_gets_error_39():
    output = run(BUILD / "tests/cuda-sim", input="tool-subscribe\ntool-subscribe\n").stdout
    assert output == "ok tool-subscribe result=0\nok tool-subscribe result=39\n"


def test_replay_refuses_what_is_not_a_tape():
    tape = ROOT / "tests/data/gpu/basic.tape.xz"
    assert "unpacked" in run(BUILD / "tests/cupti-replay", tape, status=2).stderr


def test_example_computes_its_known_result():
    environment = {**os.environ, "LD_LIBRARY_PATH": str(STANDINS), "CUDA_VISIBLE_DEVICES": "0"}
    assert run(BUILD / "examples/cuda-workload", env=environment).stdout == "2121\n"


def test_gpu_check_says_when_there_is_no_gpu():
    environment = {**os.environ, "LD_LIBRARY_PATH": str(STANDINS), "CUDA_VISIBLE_DEVICES": ""}
    result = run(sys.executable, ROOT / "scripts/gpu-check", env=environment, status=2)
    assert "no usable GPU" in result.stderr
    assert "CUDA_ERROR_NO_DEVICE" in result.stderr
