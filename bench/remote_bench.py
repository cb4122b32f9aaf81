"""warpline remote beside a bare ssh, through a jump host. It needs root, as the tests' sshds do."""

import os
import sys

from harness import BUILD, ROOT, WARPLINE, Result, ratios, report, scratch, seconds

sys.path.append(str(ROOT / "tests"))
import network as networks

FIRST = "A first remote profile -- true, over ssh true"
LATER = "A later one"


def results():
    archive = BUILD / "lib" / "archives" / f"linux-{os.uname().machine}.run"
    yield Result("The archive", [archive.stat().st_size / 1e6], "MB", at_most=3)
    if not networks.is_possible():
        yield from (Result(what, [], note="sshd needs root") for what in (FIRST, LATER))
        return
    network = networks.Network()
    laptop = network.on("laptop")

    def bare():
        return seconds(*laptop, "ssh", "-n", "-F", network.config, "gpu", "true")

    def later():
        return seconds(*laptop, WARPLINE, "remote", "-F", network.config, "gpu", "profile", "true")

    def first():
        network.reset()
        return later()

    try:
        yield Result(FIRST, ratios(first, bare), at_most=3)
        yield Result(LATER, ratios(later, bare), at_most=1.5)
    finally:
        network.close()


if __name__ == "__main__":
    with scratch() as folder:
        os.chdir(folder)
        report(results())
