"""A laptop, a jump host and a target, each a network namespace, with real sshds on the last two.

The target can be reached only through the jump host. Nothing here touches the machine's network.
"""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

SSHD = "/usr/sbin/sshd"
ADDRESSES = {"jump": "10.1.0.2", "target": "10.2.0.2"}


def is_possible():
    """sshd needs the real root to log anyone in."""
    return (
        os.geteuid() == 0
        and os.path.exists(SSHD)
        and shutil.which("ip")
        and subprocess.run(["unshare", "-nm", "true"], check=False).returncode == 0
    )


def call(*words):
    subprocess.run([str(word) for word in words], check=True, timeout=60, stdout=subprocess.DEVNULL)


class Network:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="warpline-network-"))
        self.home = self.folder / "home"
        self.servers = {}
        self.holders = {name: self.make_machine() for name in ("laptop", "jump", "target")}
        self.wire("laptop", "10.1.0.1", "jump", ADDRESSES["jump"])
        self.wire("jump", "10.2.0.1", "target", ADDRESSES["target"])
        for key in ("user", "other", "jump", "target"):
            call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key)
        self.reset()
        for name in ADDRESSES:
            self.serve(name)

    @staticmethod
    def make_machine():
        script = (
            "ip link set lo up; mount -t tmpfs none /run; mkdir /run/sshd\n"
            "mount -t tmpfs none /var/tmp; echo ready; exec sleep 3600"
        )
        holder = subprocess.Popen(["unshare", "-nm", "sh", "-ec", script], stdout=subprocess.PIPE)
        assert holder.stdout.readline() == b"ready\n"
        holder.stdout.close()
        return holder

    def on(self, name):
        """The words that run a command on that machine."""
        mounts = [] if name == "laptop" else ["-m"]
        return ["nsenter", "-t", str(self.holders[name].pid), "-n", *mounts]

    def wire(self, a, a_address, b, b_address):
        link = f"ip link add to-{b} type veth peer name to-{a} netns {self.holders[b].pid}"
        call(*self.on(a), *link.split())
        for name, other, address in ((a, b, a_address), (b, a, b_address)):
            call(*self.on(name), "ip", "addr", "add", f"{address}/24", "dev", f"to-{other}")
            call(*self.on(name), "ip", "link", "set", f"to-{other}", "up")

    def serve(self, name):
        # The user's own login shell and its start-up files stay out of it.
        options = {
            "ListenAddress": ADDRESSES[name],
            "HostKey": self.folder / name,
            "AuthorizedKeysFile": self.folder / f"{name}.authorized",
            "StrictModes": "no",
            "PidFile": "none",
            "PasswordAuthentication": "no",
            "KbdInteractiveAuthentication": "no",
            "SetEnv": f"HOME={self.home} WARPLINE_DIR={self.folder}/sessions WARPLINE_NSYS=/none",
            "ForceCommand": f"exec sh {self.folder}/login",
        }
        config, log = self.folder / f"{name}.config", self.folder / f"{name}.log"
        config.write_text("".join(f"{key} {value}\n" for key, value in options.items()))
        self.servers[name] = subprocess.Popen([*self.on(name), SSHD, "-D", "-f", config, "-E", log])
        for _ in range(1000):
            if log.exists() and "listening" in log.read_text():
                return
            time.sleep(0.01)
        raise TimeoutError(f"sshd did not start: {log.read_text()}")

    def public_key(self, name):
        return (self.folder / f"{name}.pub").read_text()

    def reset(self):
        """An empty home, good keys, and a plain login."""
        self.home.mkdir(exist_ok=True)
        for path in self.home.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for name in ADDRESSES:
            (self.folder / f"{name}.authorized").write_text(self.public_key("user"))
        self.trust(jump="jump", target="target")
        self.set_login("")
        self.config = self.folder / "ssh_config"
        self.config.write_text(
            f"Host jump\n HostName {ADDRESSES['jump']}\n"
            "Host dead-jump\n HostName 10.1.0.2\n Port 1\n"
            "Host behind-dead\n ProxyJump dead-jump\n"
            "Host absent\n Port 1\n"
            f"Host gpu gpu2 behind-dead absent\n HostName {ADDRESSES['target']}\n ProxyJump jump\n"
            f"Host *\n IdentityFile {self.folder}/user\n IdentitiesOnly yes\n IdentityAgent none\n"
            f" UserKnownHostsFile {self.folder}/known_hosts\n StrictHostKeyChecking yes\n"
            " BatchMode yes\n"
        )

    def trust(self, **keys):
        lines = (f"{ADDRESSES[name]} {self.public_key(key)}" for name, key in keys.items())
        (self.folder / "known_hosts").write_text("".join(lines))

    def set_login(self, script, shell="sh"):
        text = f'cd "$HOME"\n{script}\nexec {shell} -c "$SSH_ORIGINAL_COMMAND"\n'
        (self.folder / "login").write_text(text)

    def logins(self):
        return (self.folder / "target.log").read_text().count("Accepted publickey")

    def processes(self, name):
        own = os.readlink(f"/proc/{self.holders[name].pid}/ns/net")
        for path in Path("/proc").glob("[0-9]*/ns/net"):
            with suppress(OSError):
                if os.readlink(path) == own:
                    yield int(path.parts[2])

    def cut(self):
        """Drops every connection through the jump host."""
        for pid in set(self.processes("jump")) - {
            self.holders["jump"].pid,
            self.servers["jump"].pid,
        }:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def close(self):
        for pid in [pid for name in self.holders for pid in self.processes(name)]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for process in (*self.holders.values(), *self.servers.values()):
            process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)
