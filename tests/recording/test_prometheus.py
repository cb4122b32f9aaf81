"""A real Prometheus scrapes the metrics of a live job, and evaluates the alerts."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

import pytest
from jobs import processes_of_this_test
from support import BUILD, DEADLINE, ROOT, WARPLINE, wait_until

PROMETHEUS = BUILD / "conda-test/bin/prometheus"
LOOP = """
import nvtx, os, time
while not os.path.exists("end"):
    if os.path.exists("stall"):
        time.sleep(0.05)
        continue
    with nvtx.annotate("step"), nvtx.annotate("fit"):
        time.sleep(0.01)
"""


class Exporter(SimpleHTTPRequestHandler):
    def guess_type(self, _):
        return "text/plain; version=0.0.4"

    def log_message(self, *_):
        pass


@pytest.fixture
def query():
    if not PROMETHEUS.exists():
        pytest.skip(f"{PROMETHEUS} is absent; scripts/test installs it where micromamba is")
    exporter = ThreadingHTTPServer(("127.0.0.1", 0), Exporter)
    threading.Thread(target=exporter.serve_forever, daemon=True).start()
    target = {"targets": [f"127.0.0.1:{exporter.server_port}"]}
    config = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(ROOT / "deploy/alerts.yaml")],
        "scrape_configs": [
            {"job_name": "job", "metrics_path": "/job.prom", "static_configs": [target]}
        ],
    }
    Path("config.yaml").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def ask(expression):
        with suppress(OSError):
            url = f"http://{address}/api/v1/query?query={quote(expression)}"
            with build_opener(ProxyHandler({})).open(url, timeout=10) as reply:
                return json.load(reply)["data"]["result"]

    words = PROMETHEUS, "--config.file=config.yaml", f"--web.listen-address={address}"
    with subprocess.Popen(words, stderr=subprocess.DEVNULL, env={}) as server:
        yield ask
        server.kill()
    exporter.shutdown()


def test_the_step_is_scraped_and_a_stall_raises_its_alert(query):
    cycle = "--every", "0.5", "--duration", "0.3", "-o", "history", "--metrics-file", "job.prom"
    job = subprocess.Popen([WARPLINE, "profile", *cycle, sys.executable, "-c", LOOP])
    try:
        wait_until(lambda: query('warpline_step_seconds{rank="0"} >= 0.01'), "the step", DEADLINE)
        assert len(query("last_over_time(warpline_budget_seconds[1m])")) == 8
        Path("stall").touch()
        wait_until(lambda: query('ALERTS{alertname="WarplineNoSteps"}'), "the alert", DEADLINE)
    finally:
        Path("end").touch()
        assert job.wait(DEADLINE) == 0
    wait_until(lambda: not processes_of_this_test(), "the cycle's end")
