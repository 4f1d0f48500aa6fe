"""Runs transcode-cli."""

import json
import os
import subprocess

from harness import BUILD, PATIENCE

CLI = BUILD / "bin/transcode-cli"


class Cli:
    """The client, aimed at one server. That is always named, so no installed service is used."""

    def __init__(self, server, env):
        self.env = {**env, "TRANSCODE_SERVER": server}
        self._started = []

    def __call__(self, *arguments, status=0, launcher=(), **options):
        """Runs to the end and checks the exit status, unless that is None. Output is bytes."""
        if "input" in options:
            options["stdin"] = None
        done = subprocess.run([*launcher, *self._command(arguments)], timeout=PATIENCE,
                              **self._with(options))
        assert status in (None, done.returncode), f"exit {done.returncode}: {done.stderr!r}"
        return done

    def json(self, *arguments, **options):
        """Runs with --json, and returns the object."""
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *arguments, **options):
        """Returns a Popen, which is killed after the test if it still runs."""
        process = subprocess.Popen(self._command(arguments), **self._with(options))
        self._started.append(process)
        return process

    def close(self):
        while self._started:
            process = self._started.pop()
            process.kill()
            process.wait(PATIENCE)

    @staticmethod
    def _command(arguments):
        return [CLI, *(a if isinstance(a, (bytes, os.PathLike)) else str(a) for a in arguments)]

    def _with(self, options):
        return {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                **options, "env": {**self.env, **options.get("env", {})}}
