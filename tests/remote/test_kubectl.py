"""warpline remote for pods, with a stand-in kubectl, and for a far side that misbehaves."""

import os
import sys
import time
from pathlib import Path

import pytest
from jobs import JOB, ranges, traces
from support import WARPLINE, info, run, wait_until, warpline

# Each pod has its own home and sessions, and hardly any tools: no tar, no gzip.
KUBECTL = """#!/bin/sh
echo "$*" >>"$PODS/calls"
while [ "$2" != -- ]; do shift; done
pod=$1; shift 2
if [ ! -d "$PODS/$pod" ]; then
    echo "Error from server (NotFound): pods \\"$pod\\" not found" >&2
    exit 1
fi
cd "$PODS/$pod"
export HOME=$PWD WARPLINE_DIR=$PWD/sessions WARPLINE_CACHE=$PWD/cache PATH=$PWD/bin
[ ! -f environment ] || . ./environment
command -v "$1" >/dev/null ||
    { echo "exec: \\"$1\\": executable file not found in \\$PATH: unknown" >&2; exit 126; }
exec "$@"
"""
AN_HOUR_AHEAD = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = NEXT(clock_gettime)(clock, now);
    now->tv_sec += clock == CLOCK_REALTIME ? 3600 : 0;
    return result;
}
int clock_nanosleep(clockid_t clock, int flags, const struct timespec *at, struct timespec *left) {
    struct timespec truly = {at->tv_sec - (flags && clock == CLOCK_REALTIME) * 3600, at->tv_nsec};
    return NEXT(clock_nanosleep)(clock, flags, &truly, left);
}
"""
OFFERING = """
import struct, sys
def send(kind, body=b""): sys.stdout.buffer.write(struct.pack("<IHH", len(body), kind, 0) + body)
print("warpline-far-side ready 1", flush=True)
send(13, bytes(8))
send(14, bytes(16) + sys.argv[1].encode())
sys.stdout.buffer.write(struct.pack("<IHH", 0, 2, 3))
send(15)
sys.stdout.flush()
sys.stdin.buffer.read()
"""


@pytest.fixture
def pod(monkeypatch, tmp_path_factory):
    pods = tmp_path_factory.mktemp("pods")
    (pods / "kubectl").write_text(KUBECTL)
    (pods / "kubectl").chmod(0o755)
    monkeypatch.setenv("PODS", str(pods))
    monkeypatch.setenv("PATH", f"{pods}:{os.environ['PATH']}")

    def make(name, tools="sh uname id mkdir head chmod rm"):
        (pods / name / "bin").mkdir(parents=True)
        for tool in tools.split():
            (pods / name / "bin" / tool).symlink_to(f"/bin/{tool}")
        return pods / name

    return make


def test_profile_in_a_pod(pod):
    home = pod("trainer")
    flags = ["-n", "ml", "pod/trainer", "-c", "main", "--context", "prod"]
    warpline("remote", *flags, "profile", "-o", "out", JOB, "ranges=a", "exit=7", status=7)
    assert ranges() == {":a": 1}
    assert (
        home.parent / "calls"
    ).read_text() == "--context prod exec -i -n ml -c main trainer -- sh\n"
    assert "NotFound" in warpline("remote", "pod/none", "sessions", "list", status=255).stderr


def test_a_pod_without_a_shell_needs_its_own_warpline(pod):
    home = pod("distroless", tools="")
    assert "has no sh" in warpline("remote", "pod/distroless", "profile", JOB, status=255).stderr
    (home / "bin" / "warpline").symlink_to(WARPLINE)
    warpline("remote", "pod/distroless", "profile", "-o", "out", JOB, "ranges=a")
    assert ranges() == {":a": 1}


def test_a_damaged_archive_is_not_used(pod):
    home = pod("p")
    (home / "bin" / "head").unlink()
    damage = "data = bytearray(sys.stdin.buffer.read(int(sys.argv[2]))); data[-99] ^= 1"
    script = f"import sys\nif len(sys.argv) == 3: {damage}; sys.stdout.buffer.write(data)"
    (home / "bin" / "head").write_text(f"#!{sys.executable}\n{script}\n")
    (home / "bin" / "head").chmod(0o755)
    assert "damaged" in warpline("remote", "pod/p", "sessions", "list", status=255).stderr
    assert os.listdir(home / "cache") == []


def test_several_hosts_start_together_and_are_aligned(pod):
    pod("a")
    ahead = pod("b")
    run("cc", "-shared", "-fPIC", "-x", "c", "-o", ahead / "ahead.so", "-", input=AN_HOUR_AHEAD)
    (ahead / "environment").write_text(f"export LD_PRELOAD={ahead}/ahead.so")
    both = ["remote", "pod/a,pod/b"]
    warpline(*both, "launch", "--detach", JOB, *["ranges=a", "sleep=20"] * 3000)
    try:
        wait_until(lambda: warpline(*both, "status").stdout.count("Launched") == 2, "the jobs")
        began = time.time_ns()
        warpline(*both, "start")
        assert sorted(warpline(*both, "stop", "-o", "out").stdout.split()) == traces()
    finally:
        warpline(*both, "shutdown", "--kill=sigkill")
    assert traces() == ["out.pod-a.wpl", "out.pod-b.wpl"]
    a, b = (info(trace)["origin_unix_ns"] for trace in traces())
    assert began < min(a, b) <= max(a, b) < time.time_ns()


def test_one_host_of_several_that_fails_does_not_stop_the_rest(pod):
    pod("a")
    warpline("remote", "pod/a,pod/none", "profile", "-o", "out", JOB, "ranges=a", status=255)
    assert ranges("out.pod-a.wpl") == {":a": 1}


@pytest.mark.parametrize("name", ["../escaped", "/tmp/escaped", ".bashrc", "a/../../b", "x\x1b[2J"])
def test_a_name_from_the_far_side_cannot_leave_the_folder(name, pod, monkeypatch):
    home = pod("p", tools="")
    (home / "offer.py").write_text(OFFERING)
    (home / "bin" / "sh").write_text(f"#!/bin/sh\nexec {sys.executable} offer.py '{name}'")
    (home / "bin" / "sh").chmod(0o755)
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    assert "no plain name" in warpline("remote", "pod/p", "stop", status=1).stderr
    assert os.listdir() == []
    assert os.listdir("..") == ["inner"]


@pytest.mark.parametrize(
    "words",
    [
        "-oProxyCommand=x",
        "-- -oProxyCommand=x stop",
        "a,-b stop",
        "pod/-x stop",
        "pod/p",
        "pod/p stpo",
        "pod/p profile --trase=cuda true",
        "pod/p forward 0",
        "pod/p,pod/q view x",
    ],
)
def test_wrong_usage_is_refused_before_connecting(words, pod):
    home = pod("p")
    warpline("remote", *words.split(), status=2)
    assert not (home.parent / "calls").exists()
