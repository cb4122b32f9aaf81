"""Stands in for the kubelet: runs a pod's containers under bubblewrap.

Each has its own processes, a read-only root, its mounts and its variables. When the tests run as
root, each also has its own user.
"""

import os
import re
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from support import BUILD, DEADLINE, run, wait_until

SYSTEM = ["/usr", "/etc", "/bin", "/lib", "/lib64", "/sbin"]
APP_USER = 1234


def expand(text, variables):
    return re.sub(
        r"\$\$|\$\((\w+)\)",
        lambda found: variables.get(found[1], found[0]) if found[1] else "$",
        text,
    )


class Container:
    def __init__(self, words, log):
        self.log_path = log
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, bufsize=0
            )

    def errors(self):
        return self.log_path.read_text()

    def read_line(self):
        assert select.select([self.process.stdout], [], [], DEADLINE)[0], "the container is silent"
        return self.process.stdout.readline().decode()

    def do(self, *commands):
        for command in commands:
            self.process.stdin.write(f"{command}\n".encode())
            assert self.read_line(), self.errors()

    def signal(self, number):
        pid = self.process.pid
        with suppress(OSError):
            for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                os.kill(int(child), number)

    def finish(self):
        """The exit status, the output and the errors."""
        output = self.process.communicate(timeout=DEADLINE)[0].decode()
        return self.process.returncode, output, self.errors()


class Pod:
    def __init__(self, admitted, folder, binds=()):
        trial = ["bwrap", "--ro-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "true"]
        if not shutil.which("bwrap") or run(*trial, status=None).returncode:
            pytest.skip("bubblewrap cannot make namespaces here")
        self.metadata = {"namespace": "default", **admitted["metadata"]}
        self.spec = admitted["spec"]
        self.folder = folder
        self.binds = binds
        self.started = []
        for volume in self.spec["volumes"]:
            self.volume(volume["name"]).mkdir(parents=True)
            self.volume(volume["name"]).chmod(0o777)

    def volume(self, name):
        return self.folder / "volumes" / name

    def start(self, container, command=None, system=SYSTEM):
        variables = {"PATH": "/usr/bin:/bin"}
        for variable in container.get("env", []):
            field = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            variables[variable["name"]] = (
                self.metadata[field.split(".")[1]]
                if field
                else expand(variable["value"], variables)
            )
        words = ["bwrap", "--unshare-pid", "--as-pid-1", "--die-with-parent", "--clearenv"]
        words += ["--proc", "/proc", "--dev", "/dev", "--chdir", "/"]
        binds = [(path, path) for path in system] + [(BUILD / "tests", "/app"), *self.binds]
        if container["image"].startswith("warpline"):
            binds += [(BUILD / "bin", "/usr/local/bin"), (BUILD / "lib", "/usr/local/lib")]
        for source, target in binds:
            for parent in reversed(Path(target).parents[:-1]):
                words += ["--perms", "0755", "--dir", parent]
            words += ["--ro-bind-try", source, target]
        for mount in container["volumeMounts"]:
            if self.volume(mount["name"]).exists():
                words += ["--bind", self.volume(mount["name"]), mount["mountPath"]]
        words += ["--remount-ro", "/"]
        settings = [f"{name}={value}" for name, value in variables.items()]
        if system is not SYSTEM:
            words += [word for pair in variables.items() for word in ("--setenv", *pair)]
        elif os.geteuid() == 0:
            user = container.get("securityContext", {}).get("runAsUser", APP_USER)
            words += ["/usr/bin/setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        if system is SYSTEM:
            words += ["/usr/bin/env", *settings]
        typed = container["command"] + container.get("args", [])
        words += command or [expand(word, variables) for word in typed]
        self.started.append(Container(words, self.folder / f"{len(self.started)}.log"))
        return self.started[-1]

    def initialise(self):
        copy, collect = self.spec["initContainers"]
        status, _, self.copy_log = self.start(copy).finish()
        assert status == 0
        self.start_collector(collect)

    def start_collector(self, container):
        self.collector = self.start(container)
        os.set_blocking(self.collector.process.stdout.fileno(), False)
        self.collector_output = b""
        wait_until(lambda: "collect" in self.log(), "the collector")

    def execute(self, *command, **options):
        """Runs the first container, or like `kubectl exec`, another command with its mounts."""
        return self.start(self.spec["containers"][0], list(command), **options)

    def log(self):
        self.collector_output += self.collector.process.stdout.read() or b""
        return self.collector_output.decode() + self.collector.errors()

    def await_log(self, text):
        try:
            wait_until(lambda: text in self.log(), text)
        except AssertionError:
            print(self.log(), file=sys.stderr)
            raise

    def delete(self):
        """Returns the collector's log."""
        self.collector.signal(signal.SIGTERM)
        assert self.collector.process.wait(DEADLINE) == 0
        return self.log()

    def close(self):
        for container in self.started:
            if container.process.returncode is None:
                container.signal(signal.SIGKILL)
                container.process.kill()
                container.process.wait()
            container.process.stdin.close()
            container.process.stdout.close()
