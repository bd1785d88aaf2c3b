"""A site run as an organiser runs it: by the command line, in processes of its own."""

import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from processes import run_program, run_python
from support import ROOT


def eventually(look, seconds=90):
    """What `look` returns once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.1)
    return found


def certify(folder):
    """Writes a certificate for 127.0.0.1, as fullchain.pem and privkey.pem."""
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout privkey.pem -out fullchain.pem -subj /CN=test"
    subprocess.run([*command.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True)


def init(folder, *flags):
    """Returns the organiser's password."""
    run = run_program("server", "init", folder, "--organiser", "organiser@example.org", *flags)
    assert run.status == 0, run.err
    return re.search("Password: (.+)", run.out)[1]


def in_site(folder, code):
    """Runs code with the site's models at hand, and returns what it printed."""
    opening = "import sys, pathlib, trigpoint.server.config.boot as boot; boot.configure(pathlib.Path(sys.argv[1]))"
    names = "from trigpoint.server.models import *; from trigpoint.server.accounts import issue_token"
    run = run_python("-c", f"{opening}\n{names}\n{code}", folder, cwd=ROOT)
    assert run.status == 0, run.err
    return run.out.strip()


def new_token(folder, name="one"):
    return in_site(folder, f"print(issue_token(User.objects.create(email='{name}@example.org', name='{name}'), 't'))")


class Running:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def ask(self, route, token=None, body=None):
        """The status and the JSON."""
        headers = {"Content-Type": "application/octet-stream"} | ({"Authorization": f"Bearer {token}"} if token else {})
        try:
            response = build_opener(ProxyHandler({})).open(
                Request(f"{self.url}/api/v1/{route}", body, headers), None, 90
            )
        except HTTPError as error:
            response = error
        with response:
            return response.status, json.load(response)

    def upload(self, token, content):
        return self.ask("challenges/guess/entries?filename=mine.json&public=true", token, content)

    def finished(self, token, entry):
        def look():
            found = self.ask(f"entries/{entry['id']}", token)[1]
            return found["state"] not in ("queued", "running") and found

        return eventually(look)


@contextmanager
def serving(log, *arguments):
    with log.open("w") as output:
        command = [sys.executable, "-m", "trigpoint", "server", *map(str, arguments), "--port", "0"]
        running = Running(subprocess.Popen(command, stdout=output, stderr=output), log)
    try:
        eventually(lambda: "Serving" in log.read_text() or running.process.poll() is not None)
        address = re.search(r"Serving (http://127.0.0.1:\d+)", log.read_text())
        assert address, log.read_text()
        running.url = address[1]
        yield running
    finally:
        running.process.terminate()
        running.process.wait(60)
