"""Helps tests to start calls, hold them up and watch what the daemon does meanwhile."""

import concurrent.futures
import contextlib
import os
import queue
from pathlib import Path

import pytest

from harness import PATIENCE, api, wait_until
from harness.api import grpc, pb


def in_background(function, *args, **kwargs):
    """Returns a function that waits for the call's result."""
    pool = concurrent.futures.ThreadPoolExecutor(1)
    future = pool.submit(function, *args, **kwargs)
    pool.shutdown(wait=False)
    return lambda: future.result(PATIENCE)


def start_job(daemon, path, **start):
    """Returns a function that waits for the job's TranscodeResult."""
    return in_background(lambda: daemon.transcode(input_path=str(path), **start)[0])


def run_job(daemon, path, **start):
    return start_job(daemon, path, **start)()


def refusal(function, *args, **kwargs):
    """The code, reason and message with which a call fails."""
    with pytest.raises(grpc.RpcError) as caught:
        function(*args, **kwargs)
    return (*api.failure(caught.value), caught.value.details())


class OpenCall:
    """A Transcode call whose input stays open until `close`."""

    def __init__(self, daemon, data=b"", stub=None, **start):
        self._requests = queue.SimpleQueue()
        for request in api.requests(data, **start):
            self._requests.put(request)
        self.call = (stub or daemon.stub).Transcode(iter(self._requests.get, None),
                                                    timeout=PATIENCE)

    def wait_for_output(self):
        return next(r.output.data for r in self.call if r.HasField("output"))

    def close(self):
        self._requests.put(None)


def wait_for_state(daemon, device, state):
    def look():
        found = daemon.devices()[device]
        return found if found.state == pb.Device.State.Value(state) else None
    return wait_until(look, f"{device} to be {state}")


def wait_for_fault(machine, count=1):
    wait_until(lambda: len(machine.events("fault")) >= count, "the fault to strike")


def children(pid):
    """The process's children, zombies included."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return found


def count_in_proc(pid, folder):
    """A process's descriptors ("fd") or threads ("task")."""
    return len(os.listdir(f"/proc/{pid}/{folder}"))
