"""A host that runs short of threads, descriptors or disk."""

import contextlib
import http.client
import re
import resource
import shutil
import socket
from pathlib import Path

import pytest

from harness import PATIENCE, api, wait_until
from harness.guarded import get, metrics, start_guarded
from harness.jobs import CRAWLING, jobs_of, reason_of, short_clip, state_of
from harness.load import OpenCall, start_job
from harness.mounts import as_seen_by, launcher_with_mounts, small_disk
from harness.numbered import numbered_clip

STACK = 256 << 20
LARGE_STACKS = ["prlimit", f"--stack={STACK}"]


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


def test_calls_are_refused_before_descriptors_run_out(start_daemon, cleanup, media, tmp_path):
    daemon = start_daemon(launcher=["prlimit", "--nofile=128"], **CRAWLING)
    source, refusals = short_clip(media, frames=400), []
    while not refusals:
        channel = cleanup.enter_context(api.connect(daemon.address))
        call = OpenCall(daemon, stub=api.rpc.TranscodeServiceStub(channel), input_path=str(source),
                        output_path=str(tmp_path / f"{id(channel)}.mp4"), no_split=True)
        call.close()
        try:
            next(call.call)
            cleanup.callback(call.call.cancel)
        except api.grpc.RpcError as error:
            refusals.append(error.details())
    assert "--max-open-calls" in refusals[0]
    assert "--max-open-calls is lowered to 6" in daemon.log()
    daemon.cli("devices")


def test_health_fails_while_the_listener_does_and_both_recover(start_daemon, cleanup, tmp_path):
    daemon = start_guarded(start_daemon, tmp_path, tokens=None)
    pid = daemon.process.pid

    def sockets_on_port(port):
        """How many of the daemon's descriptors are connections to that port."""
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        # A connection that has not been accepted, or has been closed, has no inode.
        return sum(row[1].endswith(f":{port:04X}") and row[3] == "01" and row[9] != "0"
                   for row in rows)
    probe = http.client.HTTPConnection("127.0.0.1", daemon.http_port, timeout=PATIENCE)
    cleanup.callback(probe.close)
    probe.connect()
    wait_until(lambda: sockets_on_port(daemon.http_port), "the probe's connection")
    # Every number below this one is in use, and poll takes no more descriptors than the limit.
    with limited(pid, resource.RLIMIT_NOFILE, 8), socket.socket(socket.AF_UNIX) as client:
        client.connect(str(daemon.socket))
        probe.request("GET", "/healthz")
        assert probe.getresponse().status == 503
    daemon.cli("devices")
    wait_until(lambda: get(daemon, "/healthz").status == 200, "health to return")


def test_a_durable_job_leaves_a_full_disk_between_its_attempts(start_daemon, media, tmp_path):
    daemon = start_daemon(launcher=launcher_with_mounts(small_disk(tmp_path, "128k")))
    jobs = jobs_of(daemon)
    large = jobs.submit(numbered_clip(media, seconds=1200), tmp_path / "large.mp4")
    wait_until(lambda: jobs.get(large).error.reason == "DISK_FULL", "the disk to fill")

    def disk_between_attempts():
        before, disk = jobs.get(large), shutil.disk_usage(as_seen_by(daemon, tmp_path))
        return state_of(before) == "QUEUED" and jobs.get(large) == before and disk
    disk = wait_until(disk_between_attempts, "the job to wait")
    # A part that was just starting may have written a little before it saw its cancel.
    assert disk.free > disk.total / 2


def test_cancel_gets_through_when_the_databases_disk_is_full(start_daemon, media, tmp_path):
    state = tmp_path / "state"
    state.mkdir()
    daemon = start_daemon("--state-dir", state,
                          launcher=launcher_with_mounts(small_disk(state, "3m")),
                          **CRAWLING)
    jobs = jobs_of(daemon)
    job = jobs.submit(short_clip(media, frames=400), tmp_path / "out.mp4")
    jobs.wait_until_placed(job)
    with pytest.raises(OSError, match="No space"):
        as_seen_by(daemon, state / "filler").write_bytes(bytes(3 << 20))
    assert state_of(jobs.call("CancelJob", id=job).job) == "CANCELLED"
    wait_until(lambda: daemon.running_tasks() == 0, "the task to stop")


def test_health_tells_of_a_database_that_cannot_be_written(start_daemon, media, tmp_path):
    state = tmp_path / "state"
    state.mkdir()
    daemon = start_guarded(start_daemon, tmp_path, "--state-dir", state, "--max-running-jobs", 0,
                           tokens=None, launcher=launcher_with_mounts(small_disk(state, "2m")))
    jobs, filler = jobs_of(daemon), as_seen_by(daemon, state / "filler")

    def health():
        return (metrics(daemon)["transcoded_database_up"], get(daemon, "/readyz").status,
                api.health(daemon.channel, "transcode.v1.JobService"))
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(2 << 20))
    assert reason_of(jobs.submit, short_clip(media), tmp_path / "out.mp4") == "DISK_FULL"
    wait_until(lambda: health() == (0, 503, "NOT_SERVING"), "health to fail")
    assert get(daemon, "/healthz").status == 200
    filler.unlink()
    wait_until(lambda: health() == (1, 200, "SERVING"), "health to return")
    assert jobs.list() == [] and metrics(daemon)["transcoded_jobs_queued"] == 0
