"""Runs transcoded."""

import functools
import re
import shutil
import socket
import subprocess
import tempfile
import urllib.parse
from pathlib import Path

from harness import BUILD, PATIENCE, api, wait_until
from harness.cli import Cli

DAEMON = BUILD / "bin/transcoded"


class Daemon:
    """A daemon on a Unix socket of its own, on a simulated machine."""

    def __init__(self, folder, machine, flags, program=DAEMON, launcher=()):
        """`launcher` is a command that prepares the process, and then becomes the daemon."""
        self.machine = machine
        self.state_dir = folder / "state"
        self._log = folder / "daemon.log"
        # pytest's folders can be too deep for a socket's path.
        self.socket = Path(tempfile.mkdtemp(prefix="transcoded-test-", dir="/tmp")) / "socket"
        self.address = f"unix:{self.socket}"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*launcher, program, "--listen", self.address, "--state-dir", self.state_dir,
                 *map(str, flags)],
                env=machine.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.cli = Cli(self.address, machine.env)
        self.channel = api.connect(self.address)
        self.stub = api.rpc.TranscodeServiceStub(self.channel)

    def log(self):
        return self._log.read_text(errors="replace")

    def http_url(self):
        return wait_until(lambda: re.search(r'is at (http[^\s"]+)', self.log()), "the address")[1]

    @functools.cached_property
    def http_port(self):
        return urllib.parse.urlsplit(self.http_url()).port

    def devices(self):
        """{id: transcode.v1.Device}."""
        answer = self.stub.ListDevices(api.pb.ListDevicesRequest(), timeout=PATIENCE)
        return {device.id: device for device in answer.devices}

    def running_tasks(self):
        return sum(device.running_tasks for device in self.devices().values())

    def transcode(self, data=b"", timeout=PATIENCE, **start):
        """Makes one Transcode call. Returns the result and {file name: bytes}."""
        return api.collect(self.stub.Transcode(api.requests(data, **start), timeout=timeout))

    def wait_until_listening(self):
        def listening():
            assert self.process.poll() is None, f"the daemon stopped:\n{self.log()}"
            with socket.socket(socket.AF_UNIX) as probe:
                return probe.connect_ex(str(self.socket)) == 0
        wait_until(listening, "the daemon's socket")

    def wait_until_ready(self):
        """Waits until no device is starting."""
        self.wait_until_listening()
        wait_until(lambda: all(d.state != api.pb.Device.STARTING for d in self.devices().values()),
                   "the devices to start")

    def wait_until_tested(self):
        wait_until(lambda: all(d.self_tested for d in self.devices().values() if d.id != "cpu"),
                   "the self-test")

    def warnings(self):
        return "\n".join(line for line in self.log().splitlines() if "[warning]" in line)

    def stop(self):
        """Sends SIGTERM, and returns the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def close(self):
        """Stops the daemon, and fails if that goes badly or a sanitizer has spoken."""
        self.cli.close()
        self.channel.close()
        was_running = self.process.poll() is None
        try:
            status = self.stop()
        finally:
            shutil.rmtree(self.socket.parent)
            print(self.log())  # pytest shows it when the test has failed.
        assert not re.search(r"\w+Sanitizer|runtime error:", self.log())
        assert status == 0 or not was_running
