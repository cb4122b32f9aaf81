"""The documented upload, against rclone's S3 server, behind a front that also plays STS."""

import http.client
import http.server
import os
import re
import subprocess
import threading
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs

import pytest
import yaml
from cluster import documented
from support import BUILD, run

RCLONE = BUILD / "conda-test/bin/rclone"
pytestmark = pytest.mark.skipif(not RCLONE.exists(), reason="scripts/test installs rclone")
ROLE = "arn:aws:iam::123456789012:role/traces"
CREDENTIALS = b"""<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
<AccessKeyId>KEY</AccessKeyId><SecretAccessKey>SECRET</SecretAccessKey>
<SessionToken>session</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"""


class Front(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/":
            form = parse_qs(body.decode())
            is_known = (form["RoleArn"], form["WebIdentityToken"]) == ([ROLE], ["identity"])
            status, tag, content = 200 if is_known else 403, "", CREDENTIALS
        else:
            self.server.seen.append((self.command, self.headers["X-Amz-Security-Token"], len(body)))
            with closing(http.client.HTTPConnection("127.0.0.1", self.server.store_port)) as store:
                store.request(self.command, self.path, body, dict(self.headers))
                reply = store.getresponse()
                status, tag, content = reply.status, reply.getheader("ETag", ""), reply.read()
        self.send_response(status)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = answer


@pytest.fixture
def front():
    Path("store/bucket").mkdir(parents=True)
    serve = [
        RCLONE,
        "serve",
        "s3",
        "--config=",
        "--addr=127.0.0.1:0",
        "--auth-key=KEY,SECRET",
        "store",
    ]
    with (
        subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as store,
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Front) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            said = next(line for line in store.stderr if "Starting s3 server" in line)
            server.store_port, server.seen = int(re.search(r"127.0.0.1:(\d+)", said)[1]), []
            yield server
        finally:
            store.kill()
            server.shutdown()


@pytest.mark.parametrize(
    "credentials", [{"key": "KEY", "secret": "SECRET", "token": "session"}, {"role": ROLE}]
)
def test_a_large_trace_goes_up_in_parts_with_a_session_token(front, credentials):
    url = f"http://127.0.0.1:{front.server_port}"
    secret = {"folder": "bucket/a", "region": "eu-west-1", "endpoint": url, "provider": "Other"}
    secret.update(credentials)
    recipe = yaml.safe_load(documented("S3-compatible storage", "yaml"))
    environment = {"PATH": RCLONE.parent, "AWS_ENDPOINT_URL_STS": url}
    for variable in recipe["uploadEnv"]:
        if value := variable.get("value") or secret.get(
            variable["valueFrom"]["secretKeyRef"]["key"]
        ):
            environment[variable["name"]] = value.replace("/var/run/secrets/warpline", ".")
    assert environment["AWS_EC2_METADATA_DISABLED"] == "true"
    Path("token").write_text("identity")
    content = os.urandom(20 << 20)
    Path("large.wpl").write_bytes(content)
    run("/bin/sh", "-c", recipe["upload"], "upload", "large.wpl", env=environment)
    assert Path("store/bucket/a/large.wpl").read_bytes() == content
    methods, tokens, sizes = zip(*front.seen, strict=True)
    assert (set(methods), set(tokens)) == ({"POST", "PUT"}, {"session"})
    assert max(sizes) < len(content) / 2
