"""Runs the commands of docs/walkthrough.md as they are written."""

import json
import os
import re
import shutil

import pytest
from support import ROOT, TORCH_PYTHON, WARPLINE, run, warpline


def test_the_walkthrough_finds_the_line_and_its_fix_helps():
    if not TORCH_PYTHON.exists():
        pytest.skip(f"{TORCH_PYTHON} is absent; scripts/test installs it")
    shutil.copy(ROOT / "examples" / "pytorch" / "train.py", ".")
    page = (ROOT / "docs" / "walkthrough.md").read_text()
    path = os.pathsep.join([str(WARPLINE.parent), str(TORCH_PYTHON.parent), os.environ["PATH"]])
    outputs = [
        run("sh", "-ec", commands, env=os.environ | {"PATH": path}, timeout=300).stdout
        for commands in re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    ]
    assert re.search(r"^1\. .*\(data_loader\)", outputs[1], re.MULTILINE)
    assert re.search(r"Where: .*train\.py:(17|32)", outputs[1])
    assert "step would take" in outputs[1]
    found = json.loads(warpline("diff", "--json", "slow.wpl", "fast.wpl").stdout)
    assert found["overall"][0]["change_percent"] < 0
