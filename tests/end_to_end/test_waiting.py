"""What a job holds while it waits, and whose turn it is."""

import contextlib
import os
import re
import signal
import threading
import time
from pathlib import Path

import pytest

from harness import PATIENCE, wait_until
from harness.api import pb
from harness.guarded import ALICE, BOB, ROOT, start_guarded
from harness.jobs import CRAWLING, FASTEST, jobs_of, short_clip, state_of
from harness.live import report_of
from harness.load import start_job
from harness.numbered import numbered_clip

ONE_CORE = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]


@pytest.fixture
def noisy(media):
    """Ten seconds and some megabytes, with the index at the front."""
    return media.clip("noisy.mp4", "-vf", "noise=alls=40:allf=t", "-preset", "ultrafast", "-qp", 24,
                      "-movflags", "faststart", seconds=10, audio=False).read_bytes()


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
    most = wait_until(lambda: (count := most_sleeps()) > 50 and count, "a thread to wake often")
    assert most / (time.monotonic() - began) < 50
    assert daemon.devices()["gpu:0"].state == pb.Device.STARTING
    machine.set_faults()
    assert job().devices == ["gpu:0"]


def test_run_gives_up_on_a_vanished_daemon_but_not_on_a_busy_one(start_daemon, media, tmp_path):
    busy, vanished = start_daemon(**CRAWLING), start_daemon(**CRAWLING)
    source = numbered_clip(media, seconds=300)
    clients = [daemon.cli.start("run", source, tmp_path / f"{number}.mp4")
               for number, daemon in enumerate([busy, vanished])]
    wait_until(lambda: busy.running_tasks() and vanished.running_tasks(), "the jobs to run")
    # Its socket stays open and says nothing, as that of a machine which has lost power.
    vanished.process.send_signal(signal.SIGSTOP)
    try:
        assert b"no answer from" in clients[1].communicate(timeout=PATIENCE)[1]
    finally:
        vanished.process.kill()
        vanished.process.wait(PATIENCE)
    assert clients[1].returncode == 4 and clients[0].poll() is None


@pytest.mark.parametrize("how", ["ranges", "whole", "crumbs"])
def test_an_input_that_trickles_has_a_deadline(start_daemon, web, noisy, how):
    def script(request):
        if how != "crumbs":
            return request.trickle(noisy, rate=2000)
        first, _ = request.range()
        request.headers.replace_header("Range", f"bytes={first}-{first}")
        time.sleep(0.01)
        request.serve(noisy)
    web.script = script
    daemon = start_daemon("--allow-host", web.host, "--remote-timeout", 1, "--remote-attempts", 2)
    # With a password, the daemon downloads the file itself.
    login = "ann:secret@" if how == "whole" else ""
    error = daemon.cli.json("probe", f"http://{login}{web.host}/in.mp4", status=1)["error"]
    assert error["reason"] == "REMOTE_UNAVAILABLE" and "--remote-min-rate" in error["message"]


def test_clients_durable_jobs_take_turns(start_daemon, media, tmp_path):
    flags = "--state-dir", tmp_path / "state", "--max-running-jobs"
    daemon = start_guarded(start_daemon, tmp_path, *flags, 0)
    for number, token in enumerate([ALICE] * 5 + [BOB] * 2):
        jobs_of(daemon, token).submit(short_clip(media), tmp_path / f"{number}.mp4")
    daemon.stop()
    jobs = jobs_of(start_guarded(start_daemon, tmp_path, *flags, 1), ROOT)
    ended = sorted((jobs.end_of(job.id) for job in jobs.list()),
                   key=lambda job: job.start_time.ToNanoseconds())
    assert [job.owner for job in ended] == ["alice", "bob"] * 2 + ["alice"] * 3


def serve_only_the_start(data, size):
    """A script for a server that falls silent at any range beyond the first `size` bytes."""
    return lambda request: request.serve(data) if request.range()[1] < size else request.stall()


def start_with_patience(start_daemon, web, *flags, **options):
    return start_daemon("--allow-host", web.host, "--remote-timeout", 1000, *flags, **options)


def test_tasks_that_wait_for_their_input_hold_no_cores(start_daemon, web, media, noisy, tmp_path):
    web.script = serve_only_the_start(noisy, len(noisy) // 2)
    daemon = start_with_patience(start_daemon, web, launcher=ONE_CORE)
    # To so large a picture, no task is brief.
    slow = "--height", 1080, "--preset", "fastest", "--no-split"
    stalled = [daemon.cli.start("run", f"{web.url}/in.mp4", tmp_path / f"{number}.mp4", *slow)
               for number in range(2)]
    wait_until(lambda: daemon.running_tasks() == 2, "the tasks to start")
    daemon.cli("run", media.clip(seconds=6), tmp_path / "local.mp4", *slow)
    assert [client.poll() for client in stalled] == [None, None]


def test_sound_parts_that_wait_for_their_input_hold_no_cores(start_daemon, web, media, tmp_path):
    data = media.clip("long.mp4", "-vf", "noise=alls=40:allf=t", "-preset", "ultrafast", "-qp", 24,
                      "-movflags", "faststart", size="64x64", seconds=300, rate=10).read_bytes()
    stalled = []

    def script(request):
        if not len(data) * 0.1 < request.range()[0] < len(data) * 0.9:
            return request.serve(data)
        stalled.append(request)
        request.stall()
    web.script = script
    daemon = start_with_patience(start_daemon, web, "--grace-period", 0, launcher=ONE_CORE)
    for number in range(4):
        daemon.cli("submit", f"{web.url}/in.mp4", tmp_path / f"{number}.mp4",
                   "--audio-bitrate", "32k", *FASTEST)
    wait_until(lambda: len(stalled) >= 8, "the video and the sound of each job to stall")
    daemon.cli("run", short_clip(media), tmp_path / "local.mp4")


def test_inspections_that_wait_for_their_input_hold_no_slots(start_daemon, web, media, noisy):
    web.script = serve_only_the_start(noisy, 1)
    daemon = start_with_patience(start_daemon, web, launcher=ONE_CORE)
    stalled = [daemon.cli.start("probe", f"{web.url}/in.mp4") for _ in range(8)]
    wait_until(lambda: len(web.requests) == 16, "the inspections to start")
    daemon.cli("probe", short_clip(media))
    assert all(client.poll() is None for client in stalled)


def test_a_silent_host_stops_only_its_own_jobs(start_daemon, web, media, tmp_path):
    web.script = lambda request: request.stall()
    daemon = start_with_patience(start_daemon, web, "--grace-period", 0)
    jobs = jobs_of(daemon)
    for number in range(10):
        jobs.call("CreateJob", transcode=dict(input_url=f"{web.url}/in.mp4",
                                              output_path=str(tmp_path / f"{number}.mp4")))
    wait_until(lambda: len(web.requests) == 8, "eight jobs to start")
    local = jobs.submit(short_clip(media), tmp_path / "local.mp4")
    assert state_of(jobs.end_of(local)) == "SUCCEEDED"
    assert len(jobs.list(states=[pb.Job.QUEUED])) == 2


@pytest.mark.parametrize("rungs", ["64", "64,56"])
def test_a_live_channel_takes_sessions_from_batch_work(start_daemon, web, media, noisy, tmp_path,
                                                       rungs):
    may_end = threading.Event()

    def script(request):
        if request.range()[1] > len(noisy) // 2:
            may_end.wait(PATIENCE)
        request.serve(noisy)
    web.script = script
    daemon = start_with_patience(start_daemon, web, gpus="rtx3060,rtx4070",
                                 env={"SIM_SESSION_CAP": 2})
    batch = [daemon.cli.start("run", f"{web.url}/in.mp4", tmp_path / f"{gpu}.mp4", "--device",
                              f"gpu:{gpu}", "--priority=-100", "--json", *FASTEST)
             for gpu in (0, 1)]
    wait_until(lambda: len(daemon.machine.gpus_with("nvenc_initialize")) == 2, "both sessions")
    # At the default preset, which the CUDA encoder does not take.
    live = daemon.cli.json("run", numbered_clip(media, "live.ts", seconds=2),
                           tmp_path / "live.m3u8", "--live", "--ladder", rungs)
    assert live["encoder"] == "nvenc" and "in software" not in str(live["notes"])
    may_end.set()
    for result in map(report_of, batch):
        assert (result["frames"], result["encoder"]) == (250, "nvenc")
    assert daemon.log().count("needed its sessions") == len(rungs.split(","))
