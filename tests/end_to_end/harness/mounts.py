"""Gives a daemon mounts of its own, which no other process has."""

import shlex
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE


def launcher_with_mounts(*mounts):
    """A `launcher` for start_daemon. Each of `mounts` is a list of arguments for mount(8)."""
    script = "".join(f"mount -n {shlex.join(map(str, mount))}; " for mount in mounts) + 'exec "$@"'
    launcher = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh"]
    if subprocess.run([*launcher, "true"], capture_output=True, timeout=PATIENCE).returncode != 0:
        pytest.skip("this machine does not allow mount namespaces")
    return launcher


def small_disk(folder, size):
    return ["-t", "tmpfs", "-o", f"size={size}", "none", folder]


def as_seen_by(daemon, path):
    return Path(f"/proc/{daemon.process.pid}/root{path}")
