"""GPU work for test programs, on the stand-in CUPTI."""

import subprocess
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent.parent.parent / "build" / "tests"


def simulate(*commands):
    subprocess.run([PROGRAMS / "cuda-sim", *commands], check=True, stdout=subprocess.DEVNULL)


def launch(name, count=1):
    simulate("launch", name, str(count))


def replay(tape):
    subprocess.run([PROGRAMS / "cupti-replay", tape], check=True, stdout=subprocess.DEVNULL)
