"""Helps tests with durable jobs."""

import os
import signal
from pathlib import Path

from harness import BUILD, PATIENCE, api, wait_until
from harness.api import pb
from harness.numbered import numbered_clip

FASTEST = ("--preset", "fastest")
# For start_daemon: a card that takes over a minute for 100 small frames, even at that preset.
CRAWLING = dict(gpus="t4", env={"SIM_SPEED": 0.00005})


class Jobs:
    """JobService at one address. `token` goes with every call."""

    def __init__(self, channel, token=None, timeout=PATIENCE):
        self._channel = channel
        self._options = dict(timeout=timeout,
                             metadata=[("authorization", f"Bearer {token}")] if token else None)

    def call(self, method, **fields):
        request, response = getattr(pb, method + "Request"), getattr(pb, method + "Response")
        shape = self._channel.unary_stream if method == "WatchJob" else self._channel.unary_unary
        return shape(f"/transcode.v1.JobService/{method}", request.SerializeToString,
                     response.FromString)(request(**fields), **self._options)

    def submit(self, source, output, start=None, **fields):
        """Returns the id. `start` holds more of TranscodeStart's fields."""
        transcode = dict(input_path=str(source), output_path=str(output),
                         spec=dict(renditions=[dict(preset=pb.PRESET_FASTEST)]))
        return self.call("CreateJob", transcode={**transcode, **(start or {})}, **fields).job.id

    def get(self, job_id):
        return self.call("GetJob", id=job_id).job

    def list(self, **fields):
        return list(self.call("ListJobs", page_size=1000, **fields).jobs)

    def end_of(self, job_id):
        return list(self.call("WatchJob", id=job_id))[-1].job

    def wait_until_placed(self, job_id):
        wait_until(lambda: self.get(job_id).progress.phase == pb.Progress.PHASE_RUNNING,
                   "the job to run")


def jobs_of(daemon, token=None):
    return Jobs(daemon.channel, token)


def state_of(job):
    return pb.Job.State.Name(job.state)


def short_clip(media, frames=8):
    return numbered_clip(media, seconds=frames / 2)


def long_clip(media):
    """2,400 frames in twenty minutes, so that a durable job has at least ten parts."""
    return numbered_clip(media, seconds=1200)


def wait_until_only(folder, names):
    """A job's hidden folder goes just after its end."""
    wait_until(lambda: sorted(os.listdir(folder)) == sorted(names), f"only {names} to be left")


def kill(daemon):
    daemon.process.kill()
    daemon.process.wait(PATIENCE)


class FileCalls:
    """Watches the fsyncs and renames of a daemon that has `env`, and stops it just before the
    `count`th that matches `stop_at`. See tests/store/file_calls.cc."""

    def __init__(self, folders, stop_at="", count=1):
        self._log = folders.mktemp("calls") / "log"
        self.env = dict(LD_PRELOAD=BUILD / "tests/bin/libfile_calls.so", FILE_CALLS_LOG=self._log,
                        FILE_CALLS_STOP_AT=stop_at, FILE_CALLS_STOP_COUNT=count)

    def lines(self):
        return self._log.read_text().splitlines()


def is_stopped(daemon):
    return Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


def wait_until_stopped(daemon):
    wait_until(lambda: is_stopped(daemon), "the daemon to stop")


def resume(daemon):
    daemon.process.send_signal(signal.SIGCONT)


def reason_of(function, *args, **kwargs):
    """The reason with which a call fails; None if it succeeds."""
    try:
        function(*args, **kwargs)
    except api.grpc.RpcError as error:
        return api.failure(error)[1]
