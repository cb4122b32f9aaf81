"""Puts stand-ins for other people's programs in a test's way."""

import json
import sys
from pathlib import Path

from support import ROOT, WARPLINE


class Nsys:
    """The stand-in nsys, named in WARPLINE_NSYS. Set FAULT to make it fail."""

    def __init__(self, monkeypatch, home):
        self.home = Path(home)
        self.path = self.home / "nsys"
        script = ROOT / "tests" / "nsys_engine" / "standin_nsys.py"
        self.path.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{script}" "$@"\n')
        self.path.chmod(0o755)
        monkeypatch.setenv("STANDIN", str(self.home))
        monkeypatch.setenv("STANDIN_WARPLINE", str(WARPLINE))
        monkeypatch.setenv("WARPLINE_NSYS", str(self.path))

    def calls(self):
        return [json.loads(line) for line in (self.home / "calls").read_text().splitlines()]
