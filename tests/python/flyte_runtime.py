"""Runs tasks through Flyte's container entry point, on local storage and a stand-in controller."""

import functools
import gzip
import json
import os
import queue
import re
import struct
import subprocess
import sys
import threading
from html import unescape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from flyteidl2.common import phase_pb2
from flyteidl2.task import common_pb2
from flyteidl2.workflow import queue_service_pb2, state_service_pb2

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PROGRAMS = Path(sys.executable).parent
PACKAGES = [ROOT / "python", ROOT / "python" / "flyteplugins-nsight" / "src"]


def python_environment(**more):
    """For a Python that imports warpline from this checkout."""
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(map(str, [*PACKAGES, HERE])),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PATH": f"{ROOT}/build/bin:{PROGRAMS}:{os.environ['PATH']}",
        "WARPLINE_NSYS": "absent",
        "FLYTE_DISABLE_TELEMETRY": "true",
        "FSSPEC_FILE": '{"auto_mkdir": true}',  # Flyte expects an object store, with no folders.
        **more,
    }


class ControllerCalls(BaseHTTPRequestHandler):
    """The two calls that recording a trace output makes, in the Connect protocol."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def body(self):
        if "Content-Length" in self.headers:
            body = self.rfile.read(int(self.headers["Content-Length"]))
        else:
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        return gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body

    def answer(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def watch(self):
        updates = queue.Queue()
        self.server.watchers.append(updates)
        self.answer(200, Content_Type="application/connect+proto", Connection="close")
        message = state_service_pb2.WatchResponse(control_message={"sentinel": True})
        while message is not None:
            data = message.SerializeToString()
            self.wfile.write(struct.pack(">BI", 0, len(data)) + data)
            message = updates.get(timeout=600)

    def do_POST(self):
        body = self.body()
        if self.path.endswith("/Watch"):
            return self.watch()
        if not self.path.endswith("/EnqueueAction"):
            return self.answer(404, Content_Length="0")
        request = queue_service_pb2.EnqueueActionRequest.FromString(body)
        self.server.traces.append(request.trace)
        self.answer(200, Content_Type="application/proto", Content_Length="0")
        done = {"action_id": request.action_id, "phase": phase_pb2.ACTION_PHASE_SUCCEEDED}
        for updates in self.server.watchers:
            updates.put(state_service_pb2.WatchResponse(action_update=done))


class Controller(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), ControllerCalls)
        self.watchers, self.traces = [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        pass  # A task that ends hangs up on its watch.

    def __exit__(self, *_):
        for updates in self.watchers:
            updates.put(None)
        self.shutdown()
        self.server_close()

    def files(self):
        """The files that tasks have listed as trace outputs."""
        literals = [first_output(Path(trace.outputs.output_uri)) for trace in self.traces]
        return [Path(literal.scalar.blob.uri) for literal in literals]


def first_output(path):
    return common_pb2.Outputs.FromString(path.read_bytes()).literals[0].value


@functools.cache
def deployed_variables(module="flyte_tasks"):
    """For each task, the variables that deploying its environment would give its container."""
    source = f"""
import json, {module} as module
tasks = module.env.tasks.values()
print(json.dumps({{task.short_name: task.env_vars or {{}} for task in tasks}}))"""
    done = subprocess.run(
        [sys.executable, "-c", source], env=python_environment(), capture_output=True, timeout=120
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


class Action:
    """One run of a task, in a folder of its own."""

    def __init__(self, controller, task, *, module="flyte_tasks", folder="run", **variables):
        self.folder = Path(folder).resolve()
        self.outputs = self.folder / "outputs"
        self.outputs.mkdir(parents=True, exist_ok=True)
        (self.folder / "inputs.pb").touch()
        self.words = [
            *(
                PROGRAMS / "a0",
                "--inputs",
                self.folder / "inputs.pb",
                "--outputs-path",
                self.outputs,
            ),
            *("--run-base-dir", self.folder, "--raw-data-path", self.folder / "raw"),
            *("--version", "v1", "--name", "a0", "--run-name", "run", "--org", "org"),
            *("--project", "project", "--domain", "domain"),
            *("--resolver", "flyte._internal.resolvers.default.DefaultTaskResolver"),
            *("mod", module, "instance", task),
        ]
        endpoint = f"127.0.0.1:{controller.server_port}"
        self.environment = python_environment(
            _U_EP_OVERRIDE=endpoint, _U_INSECURE="true", **variables
        )

    def start(self):
        self.process = subprocess.Popen(
            self.words,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return self

    def wait(self, status=0):
        try:
            self.log, _ = self.process.communicate(timeout=120)
        finally:
            self.process.kill()
        assert self.process.returncode == status, self.log
        return self

    @property
    def result(self):
        assert (self.outputs / "outputs.pb").exists(), self.log
        return first_output(self.outputs / "outputs.pb").scalar.primitive.string_value

    @property
    def report(self):
        return (self.outputs / "report.html").read_text()

    @property
    def links(self):
        return [Path(unescape(uri)) for uri in re.findall(r'<a href="([^"]*)"', self.report)]

    def table(self, report):
        """The rows of each such table in the report, as dictionaries of text."""
        tables = []
        for table in re.findall(f'<table data-report="{report}">(.*?)</table>', self.report):
            titles, *rows = (
                [unescape(cell) for cell in re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row)]
                for row in table.split("</tr>")[:-1]
            )
            tables.append([dict(zip(titles, row, strict=True)) for row in rows])
        return tables
