"""Building for Linux aarch64, and running the result here."""

from pathlib import Path

from support import ROOT, run

EMULATOR = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


def build_for_arm(*targets):
    """Builds in ./build. The targets link no library, so the native ones may satisfy CMake."""
    native = Path("/usr/lib", run("gcc", "-print-multiarch").stdout.strip())
    options = [
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
        "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc",
        f"-DCMAKE_LIBRARY_PATH={native}",
        "-DWARPLINE_WERROR=ON",
    ]
    run("cmake", "-S", ROOT, "-B", "build", "-G", "Ninja", *options)
    run("ninja", "-C", "build", "-j2", *targets, timeout=600)
