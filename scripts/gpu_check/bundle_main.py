"""A bundle's entry: unpacks it, and runs gpu-check, or with `bench` first, the benchmark."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

with tempfile.TemporaryDirectory(prefix="gpu-check-bundle-") as folder:
    with zipfile.ZipFile(sys.argv[0]) as bundle:
        for member in bundle.infolist():
            Path(bundle.extract(member, folder)).chmod(member.external_attr >> 16 & 0o755)
    is_bench = sys.argv[1:2] == ["bench"]
    script = Path(folder, "bench/gpu_bench.py" if is_bench else "scripts/gpu-check")
    status = subprocess.call([sys.executable, str(script), *sys.argv[1 + is_bench :]])
sys.exit(status)
