"""A stand-in for nsys, written from its public documentation. FAULT chooses how it fails.

It records with warpline's own agent, and its "report" is a .wpl file. Each call is logged to
$STANDIN/calls.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

HOME = Path(os.environ["STANDIN"])
WARPLINE = os.environ["STANDIN_WARPLINE"]
FAULT = os.environ.get("FAULT", "")
SHORT = {"-o": "--output", "-t": "--trace", "-f": "--force-overwrite"}
OWN_SESSIONS = {**os.environ, "WARPLINE_DIR": str(HOME / "sessions")}


def parse(words):
    flags = {}
    while words and words[0].startswith("-"):
        name, equals, value = words.pop(0).partition("=")
        flags[SHORT.get(name, name)] = value if equals else words.pop(0)
    return flags, words


def hang():
    time.sleep(600)


def start_daemon():
    subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 600"], start_new_session=True)


def native(*words):
    return subprocess.run([WARPLINE, *words], env=OWN_SESSIONS, check=False).returncode


def fail_before_the_job():
    messages = {
        "rpc": "rpc Start(.Agent.EmptyMessage) returns (.Agent.EmptyMessage);\n"
        " is canceled because the timeout period is expired",
        "probe": "Failed to probe the process (sync). Timeout: 75 sec",
        "tmp": 'Failed to create directory "/tmp/nvidia/nsight_systems": Permission denied',
        "silent": "",
    }
    if FAULT in messages:
        start_daemon()
        print(messages[FAULT], file=sys.stderr, end="")
        sys.exit(1)
    if FAULT == "hang":
        start_daemon()
        hang()


def run_job(job):
    fail_before_the_job()
    if FAULT == "late":
        # It escapes being ended, and wakes once the job has run without it.
        script = 'until [ -s ran ]; do sleep 0.02; done; "$@"; echo $? >woke'
        bare = {"PATH": os.environ["PATH"]}
        subprocess.Popen(["sh", "-c", script, "sh", *job], env=bare, start_new_session=True)
        hang()
    print("Collecting data...", flush=True)
    if FAULT in ("dies", "kills-its-child"):
        child = subprocess.Popen(job)
        while not Path("ran").exists():
            time.sleep(0.01)
        if FAULT == "kills-its-child":
            child.kill()
        os._exit(3)
    if FAULT == "twice":
        subprocess.run(job, check=False)


def write_report(flags, recording):
    if FAULT == "hang-on-stop":
        hang()
    if FAULT == "slow-stop":
        for percent in range(0, 100, 5):
            print(f"[1/1] [{percent}%]", end="\r", flush=True)
            time.sleep(0.1)
    if FAULT == "importer":
        print("Unable to retrieve the importer version: skipping importation of the QDSTRM file.")
        return
    path = Path(flags["--output"].replace("%%", "%") + ".nsys-rep")
    print(f"Generated:\n    {path}")
    if FAULT == "empty-report":
        path.touch()
    elif FAULT != "no-report":
        path.write_bytes(recording.read_bytes())


def main():
    with (HOME / "calls").open("a") as calls:
        print(json.dumps(sys.argv[1:]), file=calls)
    command = sys.argv[1]
    flags, operands = parse(sys.argv[2:])
    recording = HOME / "recording.wpl"
    state = HOME / "started"
    if command == "profile":
        run_job(operands)
        native("profile", "-f", "true", "-o", recording, *operands)
        write_report(flags, recording)
    elif command == "launch":
        run_job(operands)
        start_daemon()
        callers_sessions = f"WARPLINE_DIR={os.environ.get('WARPLINE_DIR', '')}"  # For its `start`.
        native("launch", "--session", "inner", "env", callers_sessions, *operands)
    elif FAULT == "dead-daemon":
        sys.exit("Connection to Agent lost. This is most likely a bug.")
    elif command == "start":
        state.write_text(json.dumps(flags))
        native("start", "--session", "inner", "-f", "true", "-o", recording)
    elif command == "stop":
        native("stop", "--session", "inner")
        write_report(json.loads(state.read_text()), recording)
    elif command == "export":
        Path(HOME / "copy.wpl").write_bytes(Path(operands[0]).read_bytes())
        sys.exit(native("export", "--type=sqlite", "-o", flags["--output"], HOME / "copy.wpl"))
    else:
        native(command, "--session", "inner")


main()
