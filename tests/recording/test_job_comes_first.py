"""Whatever goes wrong with profiling, the job runs once, as it would have alone."""

import os
import resource
import shutil
import signal
from pathlib import Path

import pytest
from jobs import JOB, OWN_PIDS, TRACE, in_namespace, is_running, litter, profile, ranges, traces
from support import BUILD, WARPLINE, info, run, wait_until, warpline

WORK = "say=begun count=300000 ranges=work say=done exit=7"
OUTPUT = "begun\ndone\n"


def limit_files(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("command", ["profile", "launch"])
@pytest.mark.parametrize("folder", ["/proc/sessions", "/dev/null/sessions"])
def test_an_unwritable_session_folder(command, folder, monkeypatch):
    monkeypatch.setenv("WARPLINE_DIR", folder)
    result = warpline(command, JOB, *WORK.split(), status=7)
    assert result.stdout == OUTPUT
    (message,) = result.stderr.splitlines()
    assert "nothing is recorded" in message
    assert os.path.dirname(folder) in message


def test_strict_fails_after_the_job_has_run(monkeypatch):
    monkeypatch.setenv("WARPLINE_DIR", "/proc/sessions")
    assert profile("say=ran", "--strict", status=1).stdout == "ran\n"
    profile("exit=7", "--strict", status=7)


def test_a_default_folder_that_is_a_link_is_not_used(monkeypatch, tmp_path):
    monkeypatch.delenv("WARPLINE_DIR")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    Path("elsewhere").mkdir()
    Path(f"warpline-{os.geteuid()}").symlink_to("elsewhere")
    assert "not a private folder" in profile(WORK, status=7).stderr
    assert os.listdir("elsewhere") == []


def test_a_missing_agent():
    Path("bin").mkdir()
    shutil.copy(WARPLINE, "bin")
    result = run("bin/warpline", "profile", JOB, *WORK.split(), status=7)
    assert result.stdout == OUTPUT
    assert "libwarpline-agent.so is missing" in result.stderr
    assert litter() == []


def test_a_moved_tree_works():
    shutil.copytree(BUILD / "bin", "moved tree/bin")
    shutil.copytree(BUILD / "lib", "moved tree/lib")
    run("moved tree/bin/warpline", "profile", "-o", "out", JOB, "ranges=a")
    assert ranges() == {":a": 1}


def check_counted(cause, result):
    assert result.stdout == OUTPUT
    assert cause in result.stderr
    facts = info(TRACE)
    assert facts["dropped"] > 0
    kept = facts["events"]["nvtx_pushpop"] + facts["events"].get("open_range", 0)
    assert kept + facts["dropped"] == 300_000


@pytest.mark.parametrize("cap", ["", "--max-size=1G"])
def test_a_disk_that_fills(cap):
    script = (
        'mount -t tmpfs -o size=1m none "$WARPLINE_DIR"\n'
        f"{WARPLINE} profile -o out {cap} {JOB} {WORK}"
    )
    check_counted("no space", in_namespace(script, status=7))


def test_a_disk_that_is_full_from_the_start():
    script = (
        f'mount -t tmpfs -o size=4k none "$WARPLINE_DIR"\n{WARPLINE} profile -o out {JOB} {WORK}'
    )
    result = in_namespace(script, status=7)
    assert result.stdout == OUTPUT
    assert "No space left" in result.stderr


def test_the_size_cap():
    check_counted("--max-size", profile(WORK, "--max-size=500K", status=7))


def test_a_file_size_limit_on_the_job():
    script = f"ulimit -f 8; exec {JOB} {WORK}"
    result = warpline("profile", "-o", "out", "sh", "-c", script, status=7)
    assert result.stdout == OUTPUT
    assert "file size limit" in result.stderr
    assert info(TRACE)["dropped"] == 300_000


@pytest.mark.parametrize("size", [0, 4096])
def test_a_file_size_limit_on_warpline_too(size):
    result = profile(WORK, status=7, preexec_fn=limit_files(size))
    assert result.stdout == OUTPUT
    assert "file size limit" in result.stderr
    assert litter() == []


def test_a_trace_that_cannot_be_written_is_kept_for_recover():
    result = warpline("profile", "-o", "/proc/none/x", JOB, *WORK.split(), status=7)
    assert result.stdout == OUTPUT
    assert "warpline recover" in result.stderr
    warpline("recover", status=1)
    assert warpline("recover", "-o", "out").stdout == f"{Path.cwd()}/out.wpl\n"
    assert ranges() == {":work": 300_000}
    assert litter() == []


def test_a_trace_past_the_file_size_limit_leaves_no_half_file():
    result = profile("count=3000000 ranges=a exit=7", status=7, preexec_fn=limit_files(100_000))
    assert "File too large" in result.stderr
    assert os.listdir() == []


def test_a_deleted_session_folder(spawn):
    job = spawn("profile", "-o", "out")
    job.do("ranges=a")
    shutil.rmtree(os.environ["WARPLINE_DIR"])
    job.do("count=300000", "ranges=b")
    assert job.finish() == 0
    assert "was deleted" in job.messages


@pytest.mark.parametrize("command", ["profile", "launch"])
def test_a_program_that_cannot_run(command):
    Path("text").write_text("")
    assert "command not found" in warpline(command, "no-such-program", status=127).stderr
    assert "Permission denied" in warpline(command, "./text", status=126).stderr
    assert traces() == []
    wait_until(lambda: not litter(), "the session to go")


def test_the_job_outlives_warpline_and_its_trace_is_written(spawn):
    job = spawn("profile", "-o", "out")
    pid = job.do("ranges=before")
    job.process.kill()
    job.process.wait()
    assert b"warpline was killed" in job.process.stderr.readline()
    assert job.do("ranges=after") == pid
    job.process.stdin.close()
    wait_until(traces, "the keeper's trace")
    assert ranges() == {":before": 1, ":after": 1}


def test_sigkill_of_the_job_loses_no_ended_range():
    profile("count=54321 push=open ranges=done raise=9", status=-signal.SIGKILL)
    assert ranges() == {":done": 54321}
    assert info(TRACE)["events"]["open_range"] == 1
    assert ":open" in warpline("info", TRACE).stdout


def test_sigkill_of_the_job_and_warpline_together(spawn):
    job = spawn("profile", "-o", "out")
    pid = job.do("count=54321", "push=open", "ranges=done")
    job.close()
    wait_until(lambda: traces() and not is_running(pid), "the keeper's trace")
    assert warpline("recover").stdout == f"{Path.cwd()}/out.wpl\n"
    assert ranges() == {":done": 54321}
    assert info(TRACE)["events"]["open_range"] == 1
    assert litter() == []


def test_recover_after_the_whole_container_was_killed():
    script = (
        f"{WARPLINE} profile -o out {JOB} count=777 ranges=done say=ready sleep=60000 >log &\n"
        "until grep -qs ready log; do sleep 0.01; done"
    )
    in_namespace(script, *OWN_PIDS)
    (name,) = litter()
    assert traces() == []
    assert "Abandoned" in warpline("sessions", "list").stdout
    assert ranges(Path(os.environ["WARPLINE_DIR"], name)) == {":done": 777}
    warpline("recover")
    assert ranges() == {":done": 777}
    assert litter() == []
