"""A host that runs short of threads, descriptors or disk."""

import contextlib
import re
import resource
from pathlib import Path

import pytest

from harness import PATIENCE, api, wait_until
from harness.jobs import CRAWLING, jobs_of, reason_of, short_clip, state_of
from harness.load import start_job
from harness.web import ScriptedWeb

STACK = 256 << 20
LARGE_STACKS = ["prlimit", f"--stack={STACK}"]


@pytest.fixture
def web(cleanup):
    return cleanup.enter_context(contextlib.closing(ScriptedWeb()))


@contextlib.contextmanager
def limited(pid, kind, value):
    before = resource.prlimit(pid, kind)
    resource.prlimit(pid, kind, (value, before[1]))
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(pid, kind, before)


def without_new_threads(pid):
    """Leaves a process that has LARGE_STACKS room for everything but another stack."""
    size = int(re.search(r"VmSize:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10
    return limited(pid, resource.RLIMIT_AS, size + STACK * 3 // 4)


def test_a_worker_without_a_thread_stays_and_the_task_waits(start_daemon, media):
    daemon = start_daemon("--log-level", "debug", launcher=LARGE_STACKS)
    worker = daemon.devices()["cpu"].worker_pid
    with without_new_threads(worker):
        job = start_job(daemon, short_clip(media))
        wait_until(lambda: "will be tried again" in daemon.log(), "the refusal")
    assert job().frames == 8
    assert daemon.devices()["cpu"].worker_pid == worker
    assert "cannot start another thread" in daemon.log()


def test_a_daemon_without_a_thread_uploads_one_file_at_a_time(start_daemon, cleanup, web, media):
    daemon = start_daemon("--allow-host", web.host, launcher=LARGE_STACKS)
    data = short_clip(media).read_bytes()

    def script(request):
        # By now the call has its own thread.
        if request.number == 0:
            cleanup.enter_context(without_new_threads(daemon.process.pid))
        request.serve(data) if request.command == "GET" else request.reply(201)
    web.script = script
    daemon.cli("run", f"{web.url}/in.mp4", f"{web.url}/%d.jpg")
    assert [seen.path for seen in web.requests if seen.method == "PUT"] == [
        f"/{number}.jpg" for number in range(1, 9)]


def test_cancel_gets_through_to_a_daemon_that_is_full_or_stopping(start_daemon, media, tmp_path):
    daemon = start_daemon("--max-open-calls", 2, "--grace-period", 600, **CRAWLING)
    jobs, source = jobs_of(daemon), short_clip(media, frames=400)
    running = jobs.submit(source, tmp_path / "running.mp4")
    jobs.wait_until_placed(running)
    watched = jobs.submit(source, tmp_path / "watched.mp4")
    watches = []

    def is_full():
        watches.append(jobs.call("WatchJob", id=watched))
        return reason_of(next, watches[-1]) == "NO_CAPACITY"
    wait_until(is_full, "the watches to fill the daemon")
    daemon.cli("cancel", watched)

    daemon.process.terminate()
    wait_until(lambda: api.health(daemon.channel) == "NOT_SERVING", "the stop to begin")
    assert state_of(jobs.call("CancelJob", id=running).job) == "CANCELLED"
    assert daemon.process.wait(PATIENCE) == 0
