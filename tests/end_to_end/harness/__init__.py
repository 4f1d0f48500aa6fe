"""What the end-to-end tests share. conftest.py turns it into fixtures."""

import os
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("TRANSCODED_BUILD_DIR", SOURCE / "build")).resolve()

# Seconds after which anything is taken to hang, even on a loaded machine under a sanitizer.
PATIENCE = 120

# A daemon's launcher. A codec's memory and a job's parts grow with the cores.
TWO_CORES = ["taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]


def wait_until(condition, what="a condition", timeout=PATIENCE):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def is_running(pid):
    """Whether the process exists and is more than a zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
