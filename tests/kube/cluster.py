"""The sealed cluster of cluster.sh, with warpline's image, test images and the webhook."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import BUILD, ROOT, run, wait_until

SCRIPT = Path(__file__).with_name("cluster.sh")
IMAGE = "localhost/warpline:0.1.0"
COLLECTOR = "warpline-collect"
PATH = "PATH=/usr/local/bin:/usr/bin:/bin"


def why_not():
    if os.geteuid() != 0:
        return "the cluster needs root"
    if not Path("/sys/fs/cgroup/memory").is_dir():
        return "the cluster needs cgroup v1"
    if not (BUILD / "conda-test/bin/kubelet").exists():
        return "with micromamba on PATH, scripts/test installs Kubernetes from conda-forge"
    if run("unshare", "-mnp", "-f", "true", status=None).returncode:
        return "the cluster needs namespaces"
    return None


def documented(heading, language="sh"):
    """The first block of code after this heading of docs/kubernetes.md."""
    page = (ROOT / "docs" / "kubernetes.md").read_text()
    return re.search(rf"^#+ {heading}\n.*?^```{language}\n(.*?)^```", page, re.M | re.S)[1]


def copy_with_libraries(program, root, target):
    (root / target).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(program, root / target)
    for library in re.findall(r"(/\S+) \(0x", run("ldd", program).stdout):
        if not library.startswith(str(BUILD)):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])


class Cluster:
    def __init__(self):
        if reason := why_not():
            (pytest.fail if os.environ.get("WARPLINE_TEST_NEEDS_CLUSTER") else pytest.skip)(reason)
        self.folder = Path(tempfile.mkdtemp(prefix="kube-"))
        self.environment = {
            "PATH": f"{BUILD}/bin:{os.environ['PATH']}",
            "HOME": str(self.folder),
            "KUBE_STATE": str(self.folder / "state"),
        }

    def script(self, *words, **options):
        return run(SCRIPT, *words, env=self.environment, **{"timeout": 400, **options})

    def start(self):
        self.script("up")

    def close(self):
        self.script("down")
        shutil.rmtree(self.folder)

    def import_image(self, name, *layers, **config):
        folders = [self.folder / layer for layer in layers]
        self.script("image", name, json.dumps({"Env": [PATH], **config}), *folders)

    def make_images(self):
        """`app` has the test programs and a shell, and `bare` no shell."""
        busybox = BUILD / "cluster/root/bin/busybox"
        (self.folder / "shell/bin").mkdir(parents=True)
        (self.folder / "shell/tmp").mkdir()
        (self.folder / "shell/tmp").chmod(0o1777)
        shutil.copy(busybox, self.folder / "shell/bin")
        for tool in set(run(busybox, "--list").stdout.split()) - {"busybox"}:
            (self.folder / "shell/bin" / tool).symlink_to("busybox")
        for name in ("cuda-sim", "nvtx-job"):
            copy_with_libraries(BUILD / "tests" / name, self.folder / "app", f"app/{name}")
        # Every glibc has these, and the wheel's libraries, built for an old one, need them.
        for libc in list((self.folder / "app").rglob("libc.so.6")):
            for name in ("libdl.so.2", "libpthread.so.0"):
                shutil.copy(
                    Path("/", libc.relative_to(self.folder / "app")).with_name(name), libc.parent
                )
        shutil.copytree(BUILD / "tests/standin", self.folder / "app/app/standin", symlinks=True)
        own = self.folder / "warpline"
        copy_with_libraries(BUILD / "bin/warpline", self.folder / "app", "unused")
        copy_with_libraries(shutil.which("curl"), own, "usr/bin/curl")
        shutil.copy(BUILD / "conda-test/bin/rclone", own / "usr/bin")
        for name in ("warpline", "warpline-kube"):
            copy_with_libraries(BUILD / "bin" / name, own, f"usr/local/bin/{name}")
        shutil.copytree(BUILD / "lib", own / "usr/local/lib")
        (self.folder / "app/unused").unlink()
        if archive := os.environ.get("WARPLINE_TEST_IMAGE"):
            self.run("ctr", "images", "import", archive)
        else:
            self.import_image(IMAGE, "shell", "warpline", User="65532")
        self.import_image("localhost/app:1", "shell", "app")
        self.import_image("localhost/bare:1", "app")

    def type(self, lines):
        """Runs lines of the docs in the repository's root, but for those that need Docker."""
        lines = re.sub(r"^docker .*\n", "", lines.replace("REGISTRY", "localhost"), flags=re.M)
        return self.run("bash", "-eo", "pipefail", "-c", f"cd {ROOT}\n{lines}")

    def install(self):
        self.type(documented("Install"))
        pod = {"metadata": {"name": "probe"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
        wait_until(lambda: self.would_inject({"apiVersion": "v1", "kind": "Pod", **pod}), "it", 90)

    def would_inject(self, pod):
        return "initContainers" in self.create(pod, "default", "--dry-run=server")["spec"]

    def run(self, *words, **options):
        return self.script("run", *words, **options)

    def spawn(self, *words, **options):
        words = [str(word) for word in (SCRIPT, "run", *words)]
        return subprocess.Popen(words, env=self.environment, text=True, **options)

    def kubectl(self, *words, **options):
        return self.run("kubectl", *words, **options)

    def succeeds(self, *words):
        return self.kubectl(*words, status=None).returncode == 0

    def get(self, *words):
        return json.loads(self.kubectl("get", "-o", "json", *words).stdout)

    def create(self, manifest, namespace="default", *flags):
        words = ["create", "-n", namespace, "-o", "json", "-f", "-", *flags]
        done = self.kubectl(*words, input=json.dumps(manifest))
        self.warnings = done.stderr
        return json.loads(done.stdout)

    def make_namespace(self, name, labels=None):
        metadata = {"name": name, "labels": labels}
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}, name)
        self.await_account(name)

    def await_account(self, namespace):
        wait_until(lambda: self.succeeds("get", "-n", namespace, "sa/default"), "an account", 60)


class Pod:
    """A pod in the profiled namespace. It has requests, so its collector has the default limits.

    `data` is a folder of this machine, which the pod sees as /data.
    """

    def __init__(self, cluster, name, command, config=(), spec=(), labels=None, **container):
        self.cluster, self.name = cluster, name
        self.data = cluster.folder / "data" / name
        self.data.mkdir(parents=True)
        self.data.chmod(0o777)
        config = {"args": "-o /data/{POD_NAME}", "injectionMatch": "app/|python", **dict(config)}
        container = {
            "name": "app",
            "image": "localhost/app:1",
            "command": command,
            "resources": {"requests": {"cpu": "1m"}},
            **container,
        }
        mounts = [{"name": "data", "mountPath": "/data"}, *container.get("volumeMounts", [])]
        spec = {"terminationGracePeriodSeconds": 1, **dict(spec)}
        volumes = [{"name": "data", "hostPath": {"path": str(self.data)}}, *spec.get("volumes", [])]
        annotations = {f"warpline-profile/{key}": value for key, value in config.items()}
        self.manifest = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "annotations": annotations, "labels": labels},
            "spec": {
                **spec,
                "volumes": volumes,
                "containers": [{**container, "volumeMounts": mounts}],
            },
        }
        cluster.create(self.manifest)

    def status(self):
        return self.cluster.get("pod", self.name)["status"]

    def wait(self, condition="condition=Ready"):
        self.cluster.kubectl("wait", f"--for={condition}", "--timeout=240s", f"pod/{self.name}")
        return self

    def await_success(self):
        return self.wait("jsonpath={.status.phase}=Succeeded")

    def log(self, container=COLLECTOR):
        """From the node's own files, which is much quicker than asking."""
        logs = self.cluster.folder / "state/var-log/pods"
        files = sorted(logs.glob(f"default_{self.name}_*/{container}/*.log"))
        lines = [line for path in files for line in path.read_text().splitlines()]
        return "".join(f"{[*line.split(' ', 3), ''][3]}\n" for line in lines)

    def await_log(self, text, container=COLLECTOR, seconds=180):
        try:
            wait_until(lambda: text in self.log(container), text, seconds)
        except AssertionError:
            print(self.log(), self.log("app"), self.status())
            raise

    def execute(self, *words, container="app", **options):
        return self.cluster.kubectl("exec", self.name, "-c", container, "--", *words, **options)

    def check_unharmed(self):
        """Not one process was killed for memory, since under cgroup v2 that restarts them all."""
        status = self.status()
        containers = status["containerStatuses"] + status["initContainerStatuses"]
        assert [container["restartCount"] for container in containers] == [0, 0, 0]
        assert status["phase"] in ("Running", "Succeeded")
        if status["phase"] == "Running":
            assert {c["type"]: c["status"] for c in status["conditions"]}["Ready"] == "True"
            control = "/sys/fs/cgroup/memory/memory.oom_control"
            assert "oom_kill 0" in self.execute("cat", control, container=COLLECTOR).stdout
