import select
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from support import DEADLINE, SANITIZED_BUILD, warpline


@pytest.fixture
def serve():
    """Starts `warpline view`, and returns its address. It must end cleanly when told to."""
    servers = []

    def start(*words):
        command = [SANITIZED_BUILD / "bin" / "warpline", "view", *words]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        servers.append(server)
        assert select.select([server.stdout], [], [], DEADLINE)[0], "no address was printed"
        return server.stdout.readline().strip()

    yield start
    for server in servers:
        server.terminate()
        server.communicate(timeout=DEADLINE)
    assert [server.returncode for server in servers] == [0] * len(servers)


# Playwright keeps an event loop running, which must not outlast these tests.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """Fails the test on a console error, a dialog, or a request outside the page's own address."""
    made = browser.new_page(viewport={"width": 1280, "height": 900})
    faults, requests = [], []
    made.on("console", lambda line: line.type == "error" and faults.append(line.text))
    made.on("pageerror", lambda error: faults.append(str(error)))
    made.on("dialog", lambda dialog: (faults.append("a dialog"), dialog.dismiss()))
    made.on("request", lambda request: requests.append(request.url))
    yield made
    home = made.url.split("#")[0]
    made.close()
    assert faults == []
    assert [url for url in requests if not url.startswith(home)] == []


@pytest.fixture(params=["report", "view"])
def show(request, serve, page):  # In this order, the page closes before its server ends.
    """Opens traces in the page: once as a one-file report, and once served."""

    def open_page(*words):
        if request.param == "report":
            warpline("report", "-o", "page.html", *words)
            page.goto(Path("page.html").resolve().as_uri())
        else:
            page.goto(serve(*words))
        page.wait_for_selector("#findings, #empty")
        return page

    return open_page
