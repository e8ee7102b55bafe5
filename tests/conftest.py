"""Real parts that many tests share: the program, a browser, and third-party data."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from hypothesis import settings

from tatonne.cli.app import main

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")

AUDIT = Path(__file__).parent / "report" / "audit.js"
WIDTHS = (390, 1360)
DATABASE_USER = "postgres" if os.geteuid() == 0 else None  # Neither server will run as root.


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        lacking("third-party data is not in ../shared/data")
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def server(command, port, folder, user=None):
    """Run a server until the block ends, once it listens on this port of loopback."""
    log = Path(folder, "server.log")
    with log.open("w") as output, subprocess.Popen(command, cwd=folder, user=user, stderr=output) as process:
        try:
            deadline = time.monotonic() + 60
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield
        finally:
            process.kill()


@pytest.fixture(scope="session")
def postgres_url():
    """A throwaway PostgreSQL server on loopback, with a password. Tests share its one database."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or lacking("no PostgreSQL server")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs.with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=DATABASE_USER, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text("throwaway-secret")
        if DATABASE_USER:
            shutil.chown(folder, DATABASE_USER)
        run("initdb", "-U", "tatonne", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-locale", "-N")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        yield f"postgresql://tatonne:throwaway-secret@127.0.0.1:{port}/postgres"
        run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(scope="session")
def pgbouncer_url(postgres_url):
    """The same database through PgBouncer in transaction mode, with one server connection for all its clients."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or lacking("no PgBouncer")
    direct, port = urlsplit(postgres_url), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "users").write_text(f'"{direct.username}" "{direct.password}"\n')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={direct.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = md5\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        if DATABASE_USER:
            shutil.chown(folder, DATABASE_USER)
        with server([program, "pgbouncer.ini"], port, folder, DATABASE_USER):
            yield postgres_url.replace(f":{direct.port}/", f":{port}/")


@pytest.fixture(scope="session")
def promtool():
    return shutil.which("promtool") or lacking("no promtool")


@pytest.fixture
def start_prometheus(tmp_path):
    """Start a Prometheus that scrapes each job's `host:port` twice a second, and return its URL."""
    program = shutil.which("prometheus") or lacking("no Prometheus server")

    def start(jobs, rule_files=()):
        scrapes = [{"job_name": job, "static_configs": [{"targets": [target]}]} for job, target in jobs.items()]
        pace = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        config = {"global": pace, "scrape_configs": scrapes, "rule_files": list(map(str, rule_files))}
        (tmp_path / "prometheus.yml").write_text(json.dumps(config))
        port = free_port()
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", f"--web.listen-address=127.0.0.1:{port}"]
        started.enter_context(server([program, *flags], port, tmp_path))
        return f"http://127.0.0.1:{port}"

    with ExitStack() as started:
        yield start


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


@pytest.fixture(scope="session")
def chromium():
    """How to launch it with Playwright."""
    program = shutil.which("chromium") or lacking("chromium is not on PATH")
    return {"executable_path": program, "args": ["--disable-background-networking", "--disable-component-update"]}


@pytest.fixture
def open_report(chromium):
    """Open a report and audit it, narrow and then wide. A script error or a request fails the test too."""
    faults, started = [], ExitStack()

    @cache
    def browser():
        # Started at first use, because Playwright holds this thread's event loop while it runs.
        from playwright.sync_api import sync_playwright

        return started.enter_context(sync_playwright()).chromium.launch(**chromium)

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
