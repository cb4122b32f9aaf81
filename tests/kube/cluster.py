"""A real etcd, API server and controller manager on loopback. There is no kubelet."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack

import pytest
from support import BUILD, run, wait_until

PROGRAMS = BUILD / "conda-test" / "bin"
HOW = "with micromamba on PATH, scripts/test installs kube-apiserver and etcd from conda-forge"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


class Cluster:
    def __init__(self, folder):
        if not (PROGRAMS / "kube-apiserver").exists():
            (pytest.fail if os.environ.get("WARPLINE_TEST_NEEDS_CLUSTER") else pytest.skip)(HOW)
        self.folder = folder
        self.processes = []
        self.environment = {"HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}

    def start(self):
        client, peer, port = free_ports(3)
        client, peer = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
        server = f"https://127.0.0.1:{port}"
        request = "req -x509 -newkey rsa:2048 -nodes -keyout api.key -out api.crt -subj /CN=api"
        run("openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1", cwd=self.folder)
        token = os.urandom(16).hex()
        (self.folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
        config = {
            "clusters": [
                {"name": "c", "cluster": {"server": server, "certificate-authority": "api.crt"}}
            ],
            "users": [{"name": "u", "user": {"token": token}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        (self.folder / "kubeconfig").write_text(json.dumps(config))
        self.spawn(
            f"etcd --data-dir db --listen-client-urls {client} --advertise-client-urls {client} "
            f"--listen-peer-urls {peer} --initial-advertise-peer-urls {peer} "
            f"--initial-cluster default={peer} --unsafe-no-fsync"
        )
        self.spawn(
            f"kube-apiserver --etcd-servers={client} --bind-address=127.0.0.1 "
            f"--advertise-address=127.0.0.1 --secure-port={port} --endpoint-reconciler-type=none "
            "--tls-cert-file=api.crt --tls-private-key-file=api.key --token-auth-file=tokens "
            "--service-account-key-file=api.key --service-account-signing-key-file=api.key "
            f"--service-account-issuer={server} --authorization-mode=RBAC "
            "--service-cluster-ip-range=10.0.0.0/24"
        )
        wait_until(lambda: self.succeeds("get", "--raw", "/readyz"), "the API server", 120)
        self.spawn(
            "kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --secure-port=0 "
            "--controllers=deployment,replicaset,job,serviceaccount,resourcequota"
        )

    def spawn(self, line):
        name, *words = line.split()
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes.append(
                subprocess.Popen([PROGRAMS / name, *words], cwd=self.folder, stdout=log, stderr=log)
            )

    def run(self, program, *words, **options):
        return run(PROGRAMS / program, *words, env=self.environment, **options)

    def succeeds(self, *words):
        return self.run("kubectl", *words, status=None).returncode == 0

    def get(self, *words):
        return json.loads(self.run("kubectl", "get", "-o", "json", *words).stdout)

    def create(self, manifest, namespace, *flags):
        words = ["create", "-n", namespace, "-o", "json", "-f", "-", *flags]
        return json.loads(self.run("kubectl", *words, input=json.dumps(manifest)).stdout)

    def make_namespace(self, name, labels=None):
        metadata = {"name": name, "labels": labels}
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}, name)
        self.await_account(name)

    def await_account(self, namespace):
        wait_until(lambda: self.succeeds("get", "-n", namespace, "sa/default"), "an account", 60)

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
