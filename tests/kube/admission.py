"""A running webhook, and pods to send to it."""

import base64
import http.client
import json
import re
import ssl
import subprocess
from pathlib import Path

import jsonpatch
import yaml
from support import DEADLINE, SANITIZED_BUILD, run, wait_until

LABEL = {"warpline-profile": "enabled"}
# The form of the configuration under which NVIDIA's injector was reported to end `cat vllm`.
REPORTED = r"""
profile:
  devtoolArgs: "profile --start-later false -o /data/%{POD_FULLNAME}.%{CONTAINER_NAME}.{PROCESS_NAME}.{UID}.{TIMESTAMP}.nsys-rep"
  injectionMatch: "^(?!.*\\bnsys\\b).*\\bvllm"
  volumes:
    - {name: data, emptyDir: {}}
  volumeMounts:
    - {name: data, mountPath: /data}
"""  # noqa: E501


def kube(*words, **options):
    return run(SANITIZED_BUILD / "bin" / "warpline", "kube", *words, **options)


def make_pod(name="job", labels=LABEL, annotations=None, spec=None, **container):
    metadata = {"name": name, "labels": labels}
    if annotations:
        metadata["annotations"] = {f"warpline-profile/{k}": v for k, v in annotations.items()}
    containers = [{"name": "app", "image": "app", "command": ["true"], **container}]
    spec = {"containers": containers, **(spec or {})}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def inject(manifest, config=""):
    Path("config.yaml").write_text(config)
    printed = kube("inject", "--config", "config.yaml", "-f", "-", input=yaml.safe_dump(manifest))
    return yaml.safe_load(printed.stdout)


def make_review(pod):
    request = {"uid": "u-1", "kind": {"kind": "Pod"}, "operation": "CREATE", "object": pod}
    return json.dumps({"kind": "AdmissionReview", "request": {"namespace": "ns", **request}})


def save_certificate(manifest, folder):
    (secret,) = (item for item in yaml.safe_load_all(manifest) if item["kind"] == "Secret")
    for name, content in secret["data"].items():
        (folder / name).write_bytes(base64.b64decode(content))


def make_certificate(folder):
    save_certificate(kube("manifest", "--url", "https://127.0.0.1").stdout, folder)


class Webhook:
    """It serves the certificate that is in `folder`."""

    def __init__(self, folder, config, *flags):
        self.folder = folder
        (folder / "webhook.yaml").write_text(config)
        words = ["--config", "webhook.yaml", "--cert", "tls.crt", "--key", "tls.key", "--port", "0"]
        with (folder / "webhook.log").open("w") as log:
            self.process = subprocess.Popen(
                [SANITIZED_BUILD / "bin" / "warpline", "kube", "webhook", *words, *flags],
                cwd=folder,
                stderr=log,
            )
        self.port = int(wait_until(lambda: re.search(r"port (\d+)", self.log()), "the port")[1])

    def log(self):
        return (self.folder / "webhook.log").read_text()

    def connect(self):
        trust = ssl.create_default_context(cafile=self.folder / "tls.crt")
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=trust, timeout=30)

    def ask(self, path, body=None):
        connection = self.connect()
        try:
            connection.request("GET" if body is None else "POST", path, body)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        finally:
            connection.close()

    def admit(self, pod, path="/mutate"):
        """The pod as admitted, and the warnings."""
        status, body = self.ask(f"{path}?timeout=5s", make_review(pod))
        response = json.loads(body)["response"]
        assert (status, response["allowed"], response["uid"]) == (200, True, "u-1")
        patch = json.loads(base64.b64decode(response.get("patch", "W10=")))
        return jsonpatch.apply_patch(pod, patch), "\n".join(response.get("warnings", []))

    def close(self):
        """Its exit status shows leaks too."""
        self.process.terminate()
        assert self.process.wait(DEADLINE) == 0, self.log()
