"""Runs each C test program."""

from pathlib import Path

import pytest
from support import SANITIZED_BUILD, run


@pytest.mark.parametrize("name", sorted(p.stem for p in Path(__file__).parent.glob("*_test.c")))
def test_c_program(name):
    assert "ok " in run(SANITIZED_BUILD / "tests" / name).stdout
