"""Packs the checks, the GPU benchmark and a build for glibc 2.28 into one file for Python."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
import zipapp
from pathlib import Path

from .machine import Failure

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ["scripts/gpu-check", "bench/gpu_bench.py", "bench/harness.py"]
BUILD_SECONDS = 1800


def write(path: Path) -> None:
    if path.exists():
        raise Failure(f"{path} exists: remove it, or name another file")
    with tempfile.TemporaryDirectory(prefix=".bundle-", dir=path.parent) as scratch:
        tree = Path(scratch, "tree").resolve()
        build = [ROOT / "scripts" / "portable-build", tree / "build"]
        if subprocess.run(build, timeout=BUILD_SECONDS, check=False).returncode:
            raise Failure("scripts/portable-build failed")
        package = Path(__file__).parent
        junk = shutil.ignore_patterns("__pycache__")
        shutil.copytree(package, tree / "scripts" / package.name, ignore=junk)
        (tree / "bench").mkdir()
        for name in SOURCES:
            shutil.copy(ROOT / name, tree / name)
        shutil.copy(package / "bundle_main.py", tree / "__main__.py")
        draft = Path(scratch, "bundle")
        zipapp.create_archive(tree, draft, interpreter="/usr/bin/env python3", compressed=True)
        os.replace(draft, path)
