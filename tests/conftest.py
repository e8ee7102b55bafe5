"""Real parts that many tests share: the program, a browser, and third-party data."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path

import pytest
from hypothesis import settings

from tatonne.cli.app import main

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")

AUDIT = Path(__file__).parent / "report" / "audit.js"
WIDTHS = (390, 1360)


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        lacking("third-party data is not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def postgres_url():
    """A throwaway PostgreSQL server on loopback, with a password. Tests share its one database."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or lacking("no PostgreSQL server")
    user = "postgres" if os.geteuid() == 0 else None  # It will not run as root.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs.with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text("throwaway-secret")
        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "tatonne", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-locale", "-N")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        yield f"postgresql://tatonne:throwaway-secret@127.0.0.1:{port}/postgres"
        run("pg_ctl", "stop", "-m", "immediate")


class Finished(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)

    def refused(self, *words):
        """Whether it exited with 2 and one message that has all these words."""
        assert (self.returncode, self.stdout, self.stderr.count("\n")) == (2, "", 1), self
        return all(word in self.stderr for word in words) or pytest.fail(self.stderr)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run `tatonne ...` in an empty folder. It stays in this process, which saves a second of imports."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tatonne", *map(str, arguments)])
        with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as err, pytest.raises(SystemExit) as end:
            main()
        return Finished(arguments, end.value.code, out.getvalue(), err.getvalue())

    return run


@pytest.fixture
def open_report():
    """Open a report and audit it, narrow and then wide. A script error or a request fails the test too."""
    chromium = shutil.which("chromium") or lacking("chromium is not on PATH")
    faults, started = [], ExitStack()

    @cache
    def browser():
        # Started at first use, because Playwright holds this thread's event loop while it runs.
        from playwright.sync_api import sync_playwright

        flags = ["--disable-background-networking", "--disable-component-update"]
        return started.enter_context(sync_playwright()).chromium.launch(executable_path=chromium, args=flags)

    def open_(path):
        page = browser().new_page(viewport={"width": WIDTHS[0], "height": 900})
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
        page.goto(Path(path).resolve().as_uri())
        found = []
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": 900})
            page.wait_for_selector(f"body[data-drawn='{width}']", state="attached", timeout=60_000)
            found += [f"at {width}: {fault}" for fault in page.evaluate(AUDIT.read_text("utf-8"))]
        assert not found, "\n".join(found)
        return page

    with started:
        yield open_
    assert not faults
