"""Input, descriptors, signals and the terminal behave as without warpline."""

import os
import pty
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from jobs import (
    JOB,
    OWN_PIDS,
    children,
    in_namespace,
    is_running,
    litter,
    processes_of_this_test,
    ranges,
)
from support import DEADLINE, WARPLINE, run, wait_until, warpline

BOTH = pytest.mark.parametrize("command", ["profile", "launch"])
# Real-time signals queue, so one that arrived twice is printed twice.
SIGNAL_LOG = """
import os, signal
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGRTMIN, signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(os.getpid(), flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGRTMAX:
    print(int(number), flush=True)
"""


@BOTH
def test_input_output_and_status_pass_through(command):
    data = bytes(range(256)) * 4000
    result = warpline(command, "sh", "-c", "cat; exit 42", input=data, text=False, status=42)
    assert result.stdout == data


@BOTH
def test_the_job_inherits_exactly_what_warpline_did(command):
    def set_up():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
        os.close(0)

    for probe in (["grep", "^Sig[BIC]\\|^Umask", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        plain = run(*probe, preexec_fn=set_up).stdout
        assert warpline(command, *probe, preexec_fn=set_up).stdout == plain


def test_a_launched_job_has_no_child_that_it_did_not_make():
    script = "import os\ntry: os.wait()\nexcept ChildProcessError: print('none')"
    assert warpline("launch", sys.executable, "-c", script).stdout == "none\n"
    Path("wait.py").write_text(script)
    as_pid_1 = f"exec {WARPLINE} launch {sys.executable} wait.py"
    assert in_namespace(as_pid_1, *OWN_PIDS).stdout == "none\n"


@BOTH
def test_a_pipe_ends_when_the_job_closes_it(command, spawn):
    job = spawn(command, program=["sh", "-c", "exec >&-; read line"])
    assert job.read_line() == ""
    assert job.process.poll() is None


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_a_fatal_signal_kills_both_and_the_trace_is_written(number, spawn):
    job = spawn("profile", "-o", "out", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    job.do("ranges=a")
    job.process.send_signal(number)
    assert job.process.wait(DEADLINE) == -number
    assert ranges() == {":a": 1}
    assert litter() == []
    assert processes_of_this_test() == []


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_job_once(send, spawn):
    job = spawn("profile", program=[sys.executable, "-c", SIGNAL_LOG])
    job.read_line()
    for _ in range(10):
        send(job.process.pid, signal.SIGRTMIN)
        assert int(job.read_line()) == signal.SIGRTMIN
    job.process.send_signal(signal.SIGRTMAX)
    assert job.finish() == 0
    assert job.output == ""


def witness_of(job):
    def find():
        names = {pid: Path(f"/proc/{pid}/comm").read_text() for pid in children(job.process.pid)}
        return [pid for pid, name in names.items() if name == "wpl-witness\n"]

    return wait_until(find, "the witness")[0]


@pytest.mark.parametrize("reverse", [False, True])
def test_a_signal_to_each_process_in_turn_arrives_once_and_so_does_the_next(reverse, spawn):
    job = spawn("profile", program=[sys.executable, "-c", SIGNAL_LOG])
    job.read_line()
    witness_of(job)
    for _ in range(3):
        everyone = sorted([job.process.pid, *children(job.process.pid)], reverse=reverse)
        for pid in everyone:
            os.kill(pid, signal.SIGRTMIN)
            time.sleep(0.001)
        assert int(job.read_line()) == signal.SIGRTMIN
        job.process.send_signal(signal.SIGRTMIN)
        assert int(job.read_line()) == signal.SIGRTMIN
    job.process.send_signal(signal.SIGRTMAX)
    assert (job.finish(), job.output) == (0, "")


def test_a_signal_to_the_witness_alone_swallows_no_later_one(spawn):
    job = spawn("profile", program=[sys.executable, "-c", SIGNAL_LOG])
    job.read_line()
    os.kill(witness_of(job), signal.SIGTERM)
    time.sleep(1.5)  # Many times the window in which two signals count as one.
    job.process.terminate()
    assert int(job.read_line()) == signal.SIGTERM


@pytest.mark.parametrize("ending", [signal.SIGCONT, signal.SIGKILL])
def test_warpline_stops_with_a_job_and_follows_when_that_alone_goes_on(ending, spawn):
    job = spawn("profile", "-o", "out")
    pid = job.do("ranges=a")
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: os.waitid(os.P_PID, job.process.pid, os.WSTOPPED | os.WNOHANG), "the stop")
    os.kill(pid, ending)
    assert job.finish() == (0 if ending == signal.SIGCONT else -ending)
    assert ranges() == {":a": 1}


def test_as_pid_1():
    script = f"exec {WARPLINE} profile -o out sh -c '(sleep 0.01 &); {JOB} ranges=a; kill $$'"
    in_namespace(script, *OWN_PIDS, status=128 + signal.SIGTERM)
    assert ranges() == {":a": 1}


class Terminal:
    """An interactive shell, with job control, on a pseudo-terminal."""

    def __init__(self):
        self.master, slave = pty.openpty()
        self.shell = subprocess.Popen(
            ["setsid", "--ctty", "env", "--default-signal", "bash", "--norc", "--noediting", "-i"],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={**os.environ, "HISTFILE": ""},
        )
        os.close(slave)

    def type(self, keys, expected):
        os.write(self.master, keys.encode())
        screen = ""
        while expected not in screen:
            assert select.select([self.master], [], [], 30)[0], screen
            screen += os.read(self.master, 4096).decode()


def test_a_terminal_with_ctrl_z_fg_and_ctrl_c():
    Path("ask.py").write_text(
        "import nvtx, os, signal\n"
        # Python's own handler misses a signal that comes just before it reads.
        "assert signal.signal(signal.SIGINT, signal.SIG_DFL) == signal.default_int_handler\n"
        "print('tty', os.isatty(0), os.isatty(1))\n"
        "while True:\n"
        "    with nvtx.annotate('line'): line = input()\n"
        "    print(line.upper())\n"
    )
    terminal = Terminal()
    try:
        terminal.type(f"{WARPLINE} profile -o out {sys.executable} ask.py\n", "tty True True")
        terminal.type("one\n", "ONE")
        terminal.type("\x1a", "Stopped")
        terminal.type("fg\n", "ask.py")
        terminal.type("two\n", "TWO")
        terminal.type("\x03", "warpline: wrote")
        terminal.type("echo status $?\n", "status 130")
    finally:
        os.close(terminal.master)
        terminal.shell.wait(DEADLINE)
    assert ranges()[":line"] >= 2


def test_only_a_terminal_gets_the_verdict():
    Path("loop.py").write_text(
        "import nvtx, time\n"
        "for _ in range(5):\n"
        "    with nvtx.annotate('step'), nvtx.annotate('parse'): time.sleep(0.02)\n"
    )
    words = WARPLINE, "profile", "-f", "true", "-o", "out", sys.executable, "loop.py"
    assert len(run(*words).stderr.splitlines()) == 1

    def has_verdict():
        """On a busy machine it may take over a second, and is then left out."""
        master, slave = pty.openpty()
        subprocess.run(words, stderr=slave, timeout=DEADLINE, check=True)
        lines = os.read(master, 4096).decode().splitlines()
        os.close(master), os.close(slave)
        return len(lines) == 4 and lines[2] == "warpline: where: 'parse'"

    wait_until(has_verdict, "the verdict")


@pytest.mark.parametrize("name", ["TSTP", "STOP"])
def test_a_job_that_stops_itself_gives_the_terminal_back(name):
    terminal = Terminal()
    try:
        script = f"kill -{name} $$; echo again-$((1+1)); exit 3"
        terminal.type(f"{WARPLINE} profile sh -c '{script}'\n", "Stopped")
        terminal.type("echo back-$((1+1))\n", "back-2")
        terminal.type("fg; echo status $?\n", "status 3")
    finally:
        os.close(terminal.master)
        terminal.shell.wait(DEADLINE)


def test_survivors_are_named_and_not_waited_for():
    result = warpline("profile", "sh", "-c", "sleep 60 >/dev/null 2>&1 & echo $!")
    pid = int(result.stdout)
    assert is_running(pid)
    os.kill(pid, signal.SIGKILL)
    assert f"{pid} (" in result.stderr
    wait_until(lambda: not processes_of_this_test(), "all to end")


def test_wait_all_records_the_survivors():
    script = f"{JOB} sleep=200 ranges=late >/dev/null 2>&1 & exit 3"
    warpline("profile", "-o", "out", "--wait=all", "sh", "-c", script, status=3)
    assert ranges() == {":late": 1}


def test_wait_all_says_whom_it_waits_for(spawn):
    script = "sleep 600 >/dev/null 2>&1 & until grep -q sleep /proc/$!/comm; do :; done; echo $!"
    job = spawn("profile", "--wait=all", program=["sh", "-c", script])
    pid = int(job.read_line())
    assert select.select([job.process.stderr], [], [], DEADLINE)[0]
    assert f"--wait=all waits for {pid} (sleep)" in job.process.stderr.readline().decode()
    os.kill(pid, signal.SIGKILL)
    assert job.finish() == 0
