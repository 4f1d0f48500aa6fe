"""The calls that a program makes."""

from __future__ import annotations

import contextlib
import io
import json
import math
import os
import sys
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from google.protobuf.duration_pb2 import Duration

from transcode.v1 import channel_pb2, job_pb2, play_pb2, service_pb2
from transcoded import values
from transcoded.address import choose_address
from transcoded.channels import Channel
from transcoded.connection import Connection, Deadline
from transcoded.errors import InternalError, InvalidSpecError, OutputFailedError, TimedOutError
from transcoded.frames import Frames, FramesOutcome, array_options, in_order
from transcoded.local_input import LocalInput
from transcoded.locations import Place, Source, Target, path_for_daemon, url_of
from transcoded.options import ChannelOptions, JobOptions, MeasureOptions, Output, ShotOptions, Time
from transcoded.output_names import has_many_files
from transcoded.request import Request
from transcoded.results import Job, MediaInfo, Playback, Result, Shot
from transcoded.revision import check_daemon_knows
from transcoded.scores import Scores
from transcoded.shared_paths import check_seen, shared_paths
from transcoded.transfer import OnProgress, Transfer
from transcoded.upload import OnUpload, chunks_of, uploading_call
from transcoded.watching import watch_job

if sys.version_info >= (3, 11):
    from typing import Unpack
else:
    from typing_extensions import Unpack

# Longer than a cluster takes to find that a channel's node has died.
_STOP_PATIENCE_SECONDS = 120
_STOP_POLL_SECONDS = 0.1


class Client:
    """A connection to a daemon, which any number of threads can share.

    What is not given is taken from TRANSCODE_SERVER, TRANSCODE_TOKEN, TRANSCODE_TLS_CA,
    TRANSCODE_TLS_CERT and TRANSCODE_TLS_KEY. `insecure` lets a token leave this machine without
    TLS. Every `timeout` is in seconds.
    """

    def __init__(self, server: str | None = None, *, token: str | None = None,
                 tls_ca: Place | None = None, tls_cert: Place | None = None,
                 tls_key: Place | None = None, insecure: bool = False) -> None:
        self._connection = Connection(choose_address(server), token, tls_ca, tls_cert, tls_key,
                                      insecure)

    def close(self) -> None:
        """Cancels the calls that are still open."""
        self._connection.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, source: Source, target: Target, *, also: Sequence[Output] = (),
            dry_run: bool = False, on_progress: OnProgress | None = None,
            on_upload: OnUpload | None = None, timeout: float | None = None,
            **options: Unpack[JobOptions]) -> Result:
        """Transcodes, and returns when the outputs are in place.

        Ctrl-C, the timeout and an exception in a callback each stop the work, and leave earlier
        files as they were. `on_upload` is called on another thread.
        """
        request = Request(options, target, also)
        request.start.validate_only = dry_run
        with contextlib.ExitStack() as resources:
            transfer = Transfer(self._connection, Deadline(timeout), source, request, resources)
            result = transfer.run(on_progress, on_upload)
        return result

    def frames(self, source: Source, count: int | None = None, *,
               on_progress: OnProgress | None = None, timeout: float | None = None,
               **options: Unpack[JobOptions]) -> Frames:
        """Returns RGB frames: `count` evenly spaced ones, those at `fps`, or else all."""
        request = Request(array_options(count, options), npy := io.BytesIO())
        with contextlib.ExitStack() as resources:
            transfer = Transfer(self._connection, Deadline(timeout), source, request, resources)
            result = transfer.run(on_progress, None)
        return Frames.of(npy, result)

    def iter_frames(self, sources: Iterable[Source], count: int | None = None, *,
                    at_once: int = 16, timeout: float | None = None,
                    **options: Unpack[JobOptions]) -> Generator[FramesOutcome, None, None]:
        """Yields what `frames` gives for each source, in order. A bad file does not stop it.

        It works on at most `at_once` sources ahead of the caller. `timeout` is for each.
        """
        if isinstance(sources, (str, bytes, os.PathLike, io.IOBase)):
            raise TypeError("iter_frames takes many sources; for one, use frames")
        if at_once < 1:
            raise InvalidSpecError("at_once: expected a number from 1 up")
        complete = array_options(count, options)
        if any(isinstance(one, io.IOBase) for one in Request(complete).inputs.values()):
            raise InvalidSpecError("a stream cannot be read for each source; give a path or bytes")
        return in_order(
            lambda source, on_progress: self.frames(source, on_progress=on_progress,
                                                    timeout=timeout, **complete),
            sources, at_once)

    def shots(self, source: Source, *, on_progress: OnProgress | None = None,
              timeout: float | None = None, **options: Unpack[ShotOptions]) -> Sequence[Shot]:
        """The input's shots, in order. Times and frames are counted from `start`."""
        found = io.BytesIO()
        self.run(source, found, format="shots", on_progress=on_progress, timeout=timeout, **options)
        return [Shot(shot["start"], shot["end"], shot["first_frame"])
                for shot in json.loads(found.getvalue())["shots"]]

    def score(self, reference: Source, distorted: Source, *, on_progress: OnProgress | None = None,
              timeout: float | None = None, **options: Unpack[MeasureOptions]) -> Scores:
        """Measures a video's VMAF, PSNR and SSIM against its source."""
        found = io.BytesIO()
        result = self.run(distorted, found, format="scores", reference=reference,
                          on_progress=on_progress, timeout=timeout, **options)
        return Scores.of(found.getvalue(), result)

    def probe(self, source: Source, *, timeout: float | None = None) -> MediaInfo:
        """Describes an input."""
        deadline = Deadline(timeout)
        with contextlib.ExitStack() as resources:
            local = None if url_of(source) else LocalInput(source, resources)
            if not local:
                requests = iter([service_pb2.ProbeRequest(input_url=url_of(source))])
            elif local.path and shared_paths(self._connection, [local.path], deadline):
                requests = iter([service_pb2.ProbeRequest(input_path=str(local.path))])
            else:
                requests = (service_pb2.ProbeRequest(input=one) for one in chunks_of([local], None))
            with uploading_call(self._connection, "TranscodeService/Probe", requests,
                                service_pb2.ProbeResponse, deadline) as responses:
                [response] = responses
        return MediaInfo.of(response.media)

    def play(self, source: Place, *, expires: Time | datetime | None = None, as_is: bool = False,
             timeout: float | None = None, **options: Unpack[JobOptions]) -> Playback:
        """Returns the signed URL of an HLS ladder that is made as it is watched.

        `expires` is a lifetime or a moment. `as_is` serves the file itself instead.
        """
        start = _start_by_name(source, Request(options))
        if start.decode_device or start.priority or start.no_split:
            raise InvalidSpecError("play takes none of decode_device, priority and no_split")
        request = play_pb2.PlayRequest(input_path=start.input_path, input_url=start.input_url,
                                       spec=start.spec if start.HasField("spec") else None,
                                       inputs=start.inputs, device=start.device, as_is=as_is)
        if isinstance(expires, datetime):
            request.expire_time.seconds = math.floor(expires.timestamp())
        elif expires is not None:
            request.lifetime.CopyFrom(_duration("expires", expires))
        deadline = Deadline(timeout)
        check_daemon_knows(self._connection, request, deadline)
        check_seen(self._connection, _input_paths(start), [], deadline)
        return Playback.of(self._connection.ask("PlayService/Play", request, play_pb2.PlayResponse,
                                                deadline, limit=math.inf))

    def submit(self, source: Place, target: Place, *, also: Sequence[Output] = (),
               request_id: str = "", labels: Mapping[str, str] | None = None,
               retention: Time | None = None, webhook: str = "", timeout: float | None = None,
               **options: Unpack[JobOptions]) -> Job:
        """Queues a durable job. Its files are URLs, or paths under the daemon's media roots."""
        start = _start_by_name(source, Request(options, target, also))
        outputs: list[Any] = [start, *start.also]
        request = job_pb2.CreateJobRequest(
            transcode=start, request_id=request_id, labels=labels, webhook_url=webhook,
            retention=None if retention is None else _duration("retention", retention),
            create_folders=any(has_many_files(os.path.basename(output.output_path), output.spec)
                               for output in outputs))
        deadline = Deadline(timeout)
        check_daemon_knows(self._connection, request, deadline)
        # The input of a job that is being repeated may be gone by now.
        inputs = [path for path in _input_paths(start) if not request_id or os.path.exists(path)]
        check_seen(self._connection, inputs, _output_folders(start), deadline)
        return Job.of(self._connection.ask("JobService/CreateJob", request,
                                           job_pb2.CreateJobResponse, deadline).job)

    def watch(self, job: Job | str, *, timeout: float | None = None) -> Iterator[Job]:
        """Yields the job at once and at each change, until it ends. Stopping leaves it alone."""
        return watch_job(self._connection, _id_of(job), Deadline(timeout))

    def wait(self, job: Job | str, *, on_progress: OnProgress | None = None,
             timeout: float | None = None) -> Result:
        """Returns or raises what `run` would have. Stopping leaves the job alone."""
        for now in self.watch(job, timeout=timeout):
            if on_progress and now.progress:
                on_progress(now.progress)
        if now.result:
            return now.result
        raise now.error or InternalError(f"job {now.id} ended with neither a result nor an error")

    def get(self, job: Job | str, *, timeout: float | None = None) -> Job:
        """The job as it is now."""
        return Job.of(self._ask_about(job, "GetJob", timeout).job)

    def cancel(self, job: Job | str, *, timeout: float | None = None) -> Job:
        """Ends a job. One that has ended already is left as it is; its state tells."""
        return Job.of(self._ask_about(job, "CancelJob", timeout).job)

    def retry(self, job: Job | str, *, timeout: float | None = None) -> Job:
        """Queues a failed or cancelled job again."""
        return Job.of(self._ask_about(job, "RetryJob", timeout).job)

    def delete(self, job: Job | str, *, timeout: float | None = None) -> None:
        """Forgets a job that has ended. Its output stays."""
        self._ask_about(job, "DeleteJob", timeout)

    def list(self, *, state: str | Iterable[str] = (), labels: Mapping[str, str] | None = None,
             owner: str = "", page_size: int = 0, timeout: float | None = None) -> Iterator[Job]:
        """Yields the jobs that pass every filter, newest first. It fetches pages as it goes."""
        request = job_pb2.ListJobsRequest(labels=labels, owner=owner, page_size=page_size)
        try:
            request.states.extend([values.choice(job_pb2.Job.State, "", one)
                                   for one in values.words(state)])
        except ValueError as error:
            raise InvalidSpecError(f"state: {error}") from None
        while True:
            page = self._connection.ask("JobService/ListJobs", request, job_pb2.ListJobsResponse,
                                        Deadline(timeout))
            yield from map(Job.of, page.jobs)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def create_channel(self, name: str, source: str, target: Place, *, also: Sequence[Output] = (),
                       backup: str | None = None, slate: Place | None = None, webhook: str = "",
                       timeout: float | None = None, **options: Unpack[ChannelOptions]) -> Channel:
        """Stores a live channel, which runs until it is stopped.

        Its sources are URLs, and its files are under the daemon's media roots. `slate` is an image,
        or "none" to pause the outputs while no source is on air.
        """
        if not url_of(source):
            raise InvalidSpecError("a channel's source is a URL, such as srt://:9000")
        start = _start_by_name(source, Request(options, target, also, of_channel=True))
        spec = channel_pb2.ChannelSpec(transcode=start, backup_url=backup, webhook_url=webhook,
                                       create_folders=True)
        inputs = _input_paths(start)
        if slate == "none":
            spec.no_slate = True
        elif slate is not None:
            spec.slate_path = path_for_daemon(slate)
            inputs.append(spec.slate_path)
        deadline = Deadline(timeout)
        check_daemon_knows(self._connection, spec, deadline)
        check_seen(self._connection, inputs, _output_folders(start), deadline)
        return Channel.of(self._ask_channels("CreateChannel", deadline, name=name,
                                             spec=spec).channel)

    def get_channel(self, channel: Channel | str, *, timeout: float | None = None) -> Channel:
        """The channel as it is now."""
        return self._channel_after("GetChannel", channel, Deadline(timeout))

    def list_channels(self, *, timeout: float | None = None) -> Iterator[Channel]:
        """Yields the channels in the order of their names. It fetches pages as it goes."""
        token = ""
        while True:
            page = self._ask_channels("ListChannels", Deadline(timeout), page_token=token)
            yield from map(Channel.of, page.channels)
            if not (token := page.next_page_token):
                return

    def stop_channel(self, channel: Channel | str, *, timeout: float | None = None) -> Channel:
        """Returns once the outputs are finished. The timeout is two minutes unless it is given."""
        deadline = Deadline(_STOP_PATIENCE_SECONDS if timeout is None else timeout)
        now = self._channel_after("StopChannel", channel, deadline)
        while now.state != "STOPPED":
            time.sleep(_STOP_POLL_SECONDS)
            if deadline.has_passed():
                raise TimedOutError(f"{now.name} was told to stop, but is still {now.state}")
            now = self._channel_after("GetChannel", channel, deadline)
        if now.error:
            raise OutputFailedError(f"{now.name} has stopped, but its outputs may be unfinished: "
                                    f"{now.message.error.message}")
        return now

    def start_channel(self, channel: Channel | str, *, timeout: float | None = None) -> Channel:
        """Starts a channel that was stopped."""
        return self._channel_after("StartChannel", channel, Deadline(timeout))

    def delete_channel(self, channel: Channel | str, *, timeout: float | None = None) -> None:
        """Stops a channel and forgets it. Its files stay."""
        self._ask_channels("DeleteChannel", Deadline(timeout), name=_name_of(channel))

    def _channel_after(self, method: str, channel: Channel | str, deadline: Deadline) -> Channel:
        return Channel.of(self._ask_channels(method, deadline, name=_name_of(channel)).channel)

    def _ask_channels(self, method: str, deadline: Deadline, **fields: Any) -> Any:
        request = getattr(channel_pb2, f"{method}Request")(**fields)
        try:
            return self._connection.ask(f"ChannelService/{method}", request,
                                        getattr(channel_pb2, f"{method}Response"), deadline)
        except InternalError as error:
            if error.code != "UNIMPLEMENTED":
                raise
            raise InvalidSpecError("the daemon is too old to store channels: upgrade it") from None

    def _ask_about(self, job: Job | str, method: str, timeout: float | None) -> Any:
        request = getattr(job_pb2, f"{method}Request")(id=_id_of(job))
        return self._connection.ask(f"JobService/{method}", request,
                                    getattr(job_pb2, f"{method}Response"), Deadline(timeout))


def _id_of(job: Job | str) -> str:
    return job if isinstance(job, str) else job.id


def _name_of(channel: Channel | str) -> str:
    return channel if isinstance(channel, str) else channel.name


def _duration(name: str, value: Time) -> Duration:
    try:
        return values.duration(value)
    except ValueError as error:
        raise InvalidSpecError(f"{name}: {error}") from None


def _input_paths(start: service_pb2.TranscodeStart) -> list[str]:
    return [path for path in (start.input_path, *(one.path for one in start.inputs)) if path]


def _output_folders(start: service_pb2.TranscodeStart) -> list[str]:
    paths = [start.output_path, *(output.output_path for output in start.also)]
    return [os.path.dirname(path) for path in paths if path]


def _start_by_name(source: Source, request: Request) -> service_pb2.TranscodeStart:
    """Completes a request whose files the daemon opens itself."""
    start = request.start
    start.input_url = url_of(source)
    start.input_path = "" if start.input_url else path_for_daemon(source)
    for name, further in request.inputs.items():
        if url := url_of(further):
            start.inputs.add(name=name, url=url)
        else:
            start.inputs.add(name=name, path=path_for_daemon(further))
    for target, output in zip(request.targets, request.outputs()):
        if url := url_of(target):
            output.output_url = url
        else:
            output.output_path = path_for_daemon(target, is_output=True)
    return start
