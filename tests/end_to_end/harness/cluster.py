"""PostgreSQL and HAProxy on loopback."""

import itertools
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import PATIENCE, SOURCE, wait_until
from harness.ports import free_port, is_listening
from harness.web import find_program

PASSWORD = "hunter2-of-the-tests"


class Postgres:
    """A server of the tests' own. It refuses to run as root, so it then runs as `nobody`."""

    def __init__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._bin = Path(found[-1] if found else find_program("initdb")).parent
        # pytest's folders are closed to other users.
        self._folder = Path(tempfile.mkdtemp(prefix="transcoded-test-", dir="/tmp"))
        self._as_user = dict(cwd=self._folder, user="nobody" if os.geteuid() == 0 else None)
        if self._as_user["user"]:
            shutil.chown(self._folder, "nobody")
        self._names = (f"jobs{n}" for n in itertools.count())
        self.port = free_port()
        (self._folder / "password").write_text(PASSWORD)
        subprocess.run([self._bin / "initdb", "-D", "data", "-U", "transcoded", "-E", "UTF8",
                        "--no-locale", "--no-sync", "--auth=scram-sha-256", "--pwfile=password"],
                       check=True, capture_output=True, timeout=PATIENCE, **self._as_user)
        self.start()

    def start(self):
        # Only its process crashes, and recovery would otherwise sync thousands of files.
        self._process = subprocess.Popen(
            [self._bin / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port),
             "-k", "", "-c", "fsync=off"], stderr=subprocess.DEVNULL, **self._as_user)

        def ready():
            assert self._process.poll() is None, "PostgreSQL stopped"
            return is_listening(self.port) and subprocess.run(
                [self._bin / "pg_isready", "-qd", self.url("postgres")]).returncode == 0
        wait_until(ready, "PostgreSQL")

    def crash(self):
        """Stops it with no checkpoint, so that the next start must recover."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(PATIENCE)

    def url(self, name):
        return f"postgres://transcoded:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def run_sql(self, url, sql):
        return subprocess.check_output([self._bin / "psql", "-XqAt", "-vON_ERROR_STOP=1", url],
                                       input=sql, text=True, timeout=PATIENCE)

    def new_database(self):
        """Returns its URL."""
        name = next(self._names)
        self.run_sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def close(self):
        self.crash()
        shutil.rmtree(self._folder)


@pytest.fixture(scope="module")
def postgres():
    server = Postgres()
    yield server
    server.close()


class HaProxy:
    """Runs the configuration of docs/cluster.md, before nodes given as (gRPC port, HTTP port)."""

    def __init__(self, folder, nodes):
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        manual = (SOURCE / "docs/cluster.md").read_text()
        config = re.search(r"```haproxy\n(.*?)```", manual, re.S)[1]
        config = config.replace("bind :50051", f"bind {self.address}")
        for number, (grpc_port, http_port) in enumerate(nodes, 1):
            config = config.replace(f"node{number}:50051 port 9090",
                                    f"127.0.0.1:{grpc_port} port {http_port}")
        (folder / "haproxy.cfg").write_text(config)
        self._process = subprocess.Popen([find_program("haproxy"), "-db", "-f", "haproxy.cfg"],
                                         cwd=folder)

        def ready():
            assert self._process.poll() is None, "HAProxy stopped"
            return is_listening(port)
        wait_until(ready, "HAProxy")

    def close(self):
        self._process.kill()
        self._process.wait(PATIENCE)
