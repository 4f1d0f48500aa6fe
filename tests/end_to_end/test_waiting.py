"""What a job holds while it waits, and whose turn it is."""

import contextlib
import re
import time
from pathlib import Path

from harness import wait_until
from harness.api import pb
from harness.load import start_job
from harness.numbered import numbered_clip


def sleeps_by_thread(pid):
    counts = {}
    for status in Path(f"/proc/{pid}/task").glob("*/status"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            counts[status] = int(re.search(r"\nvoluntary\S+\s+(\d+)", status.read_text())[1])
    return counts


def test_a_call_sleeps_while_its_gpu_starts(start_daemon, new_machine, media):
    machine = new_machine("t4")
    machine.set_faults("hang call=cuCtxCreate")
    source = numbered_clip(media)
    daemon = start_daemon("--start-timeout", 600, machine=machine, wait=False)
    daemon.wait_until_listening()
    job = start_job(daemon, source, device="gpu:0")
    wait_until(lambda: daemon.devices()["cpu"].state == pb.Device.READY, "the CPU")
    # The supervisor wakes some twenty times a second, so its count measures a stretch of time.
    began, before = time.monotonic(), sleeps_by_thread(daemon.process.pid)

    def most_sleeps():
        return max(count - before.get(thread, 0)
                   for thread, count in sleeps_by_thread(daemon.process.pid).items())
    most = wait_until(lambda: (count := most_sleeps()) > 80 and count, "a thread to wake often")
    assert most / (time.monotonic() - began) < 80
    assert daemon.devices()["gpu:0"].state == pb.Device.STARTING
    machine.set_faults()
    assert job().devices == ["gpu:0"]
