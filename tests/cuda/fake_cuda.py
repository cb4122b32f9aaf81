"""Running the fake CUDA jobs of tests/replay under warpline."""

import json
from pathlib import Path

import jobs
from support import BUILD, DEADLINE, info, stats, warpline

SIM = BUILD / "tests" / "cuda-sim"
REPLAY = BUILD / "tests" / "cupti-replay"
ON_STANDIN = BUILD / "tests" / "on-standin"
STANDINS = BUILD / "tests" / "standin"
KERNEL_KIND = 1 << 10
TRACE = "out.wpl"


def profile(script, *flags, **options):
    """Records cuda-sim into TRACE. A forbidden CUPTI call shows as exit status 86."""
    return warpline("profile", "-o", "out", *flags, "--", SIM, *script.split(), **options)


def results(line):
    """The numbers in one of cuda-sim's acknowledgements."""
    pairs = (word.split("=") for word in line.split() if "=" in word)
    return {key: json.loads(number) for key, number in pairs}


def last_results(result):
    return results(result.stdout.splitlines()[-1])


def kernels(trace=TRACE):
    return {row["Name"]: row["Instances"] for row in stats(trace, "cuda_gpu_kern_sum")}


def calls(trace=TRACE):
    return {row["Name"]: row["Num Calls"] for row in stats(trace, "cuda_api_sum")}


def ranges(trace=TRACE):
    return {row["Range"]: row["Instances"] for row in stats(trace, "nvtx_pushpop_sum")}


def events(trace=TRACE):
    return info(trace)["events"]


def warnings(trace=TRACE):
    return "\n".join(info(trace)["warnings"])


def traces():
    return sorted(path.name for path in Path().glob("*.wpl"))


def start():
    return warpline("start", "--session", "job")


def stop(name="out", *flags, **options):
    return warpline("stop", "--session", "job", "-o", name, *flags, **options)


class Job(jobs.Job):
    """A cuda-sim that takes commands one at a time, under the given warpline command."""

    def __init__(self, *words):
        super().__init__(*words, program=(SIM,), stderr=None)

    def do(self, *commands):
        """Runs each command to its end, and returns the results of the last."""
        for command in commands:
            self.process.stdin.write(f"{command}\n".encode())
            line = self.read_line()
            assert line.startswith(f"ok {command.split()[0]}"), f"`{command}` gave {line!r}"
        return results(line)

    def finish(self):
        self.process.stdin.close()
        return self.process.wait(DEADLINE)
