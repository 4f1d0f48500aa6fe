"""What the calls return. Times are in seconds, and `message` is the API's whole answer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

from transcode.v1 import job_pb2, media_pb2, play_pb2, service_pb2
from transcoded.errors import Error, error_for

# Gives the path of one of an output's files, from its name.
PathOf = Callable[[str], Path]

_CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}


def _seconds(time: Duration) -> float:
    return float(time.seconds + time.nanos / 1e9)


def moment_of(time: Timestamp) -> datetime:
    return datetime.fromtimestamp(time.seconds + time.nanos / 1e9, timezone.utc)


def name_of(enum: Any, number: int) -> str:
    """A newer daemon may send a value that has no name here."""
    return str(enum.Name(number) if number in enum.values() else number)


def error_of(error: job_pb2.JobError) -> Error | None:
    code = _CODE_NAMES.get(error.code, "UNKNOWN")
    return error_for(error.reason, code, error.message) if error.code else None


@dataclass(frozen=True)
class Progress:
    queued: bool
    frames: int
    position: float
    duration: float | None
    elapsed: float

    @property
    def fraction(self) -> float | None:
        """From 0 to 1, when the duration is known."""
        return min(1.0, self.position / self.duration) if self.duration else None

    @staticmethod
    def of(message: service_pb2.Progress) -> "Progress":
        return Progress(message.phase == service_pb2.Progress.PHASE_QUEUED, message.frames,
                        _seconds(message.position), _seconds(message.duration) or None,
                        _seconds(message.elapsed))


@dataclass(frozen=True)
class ChosenQuality:
    """What `target_vmaf` found for a shot, or a run of short shots."""
    start: float
    end: float
    quality: float
    vmaf: float
    trials: int

    @staticmethod
    def of(message: service_pb2.ChosenQuality) -> "ChosenQuality":
        return ChosenQuality(_seconds(message.range.start), _seconds(message.range.end),
                             message.quality, message.vmaf, message.trials)


@dataclass(frozen=True)
class OutputFile:
    """Numbered files count as one, and so do a media playlist and its segments."""
    name: str
    # None when the output went to a URL or a stream.
    path: Path | None
    size: int
    width: int
    height: int
    encoder: str
    # 0 for the first output, and from 1 for those of `also`.
    output: int
    # The start and end of each numbered clip.
    clips: list[tuple[float, float]]
    # When the video shows each frame of an array, or each of a number of stills.
    frame_times: list[float] = field(default_factory=list)
    # The mean of its frames, with `score` or `target_vmaf`.
    vmaf: float | None = None
    qualities: list[ChosenQuality] = field(default_factory=list)

    @staticmethod
    def of(message: service_pb2.OutputFile, path_of: PathOf | None = None) -> "OutputFile":
        name = message.file_name
        path = path_of(name) if path_of and "/" not in name and name != ".." else None
        return OutputFile(name, path, message.size_bytes, message.width, message.height,
                          message.encoder, message.output,
                          [(_seconds(clip.start), _seconds(clip.end)) for clip in message.clips],
                          frame_times=list(message.frame_times),
                          vmaf=message.vmaf if message.HasField("vmaf") else None,
                          qualities=[ChosenQuality.of(chosen) for chosen in message.qualities])


@dataclass(frozen=True)
class Shot:
    """What lies between two cuts or fades."""
    start: float
    end: float
    first_frame: int


@dataclass(frozen=True)
class Result:
    frames: int
    duration: float
    elapsed: float
    devices: list[str]
    decoder: str
    encoder: str
    files: list[OutputFile]
    notes: list[str]
    warnings: list[str]
    # What a dry run would do, a line for each step.
    plan: list[str]
    message: service_pb2.TranscodeResult = field(repr=False)

    @property
    def crop(self) -> tuple[int, int, int, int] | None:
        """The width, height, x and y of what `crop="auto"` kept. None if it took nothing off."""
        kept = self.message.crop
        return (kept.width, kept.height, kept.x, kept.y) if self.message.HasField("crop") else None

    @property
    def skipped(self) -> str | None:
        """Why nothing was written, with `only_if_smaller` or `skip_codec`."""
        return self.message.skipped or None

    @property
    def input_size(self) -> int | None:
        """In bytes, when it is known."""
        return self.message.input_size_bytes or None

    @staticmethod
    def of(message: service_pb2.TranscodeResult, paths: dict[int, PathOf]) -> "Result":
        return Result(message.frames, _seconds(message.duration), _seconds(message.elapsed),
                      list(message.devices), message.decoder, message.encoder,
                      [OutputFile.of(file, paths.get(file.output)) for file in message.files],
                      list(message.notes), list(message.warnings), list(message.plan.steps),
                      message)


@dataclass(frozen=True)
class Job:
    """A durable job, as it was when it was read."""
    id: str
    # QUEUED, RUNNING, SUCCEEDED, FAILED or CANCELLED.
    state: str
    input: str
    outputs: list[str]
    labels: dict[str, str]
    owner: str
    attempts: int
    created: datetime
    ended: datetime | None
    progress: Progress | None
    result: Result | None
    # Why it failed or was cancelled. Before its end, why it was queued again, if it was.
    error: Error | None
    message: job_pb2.Job = field(repr=False)

    @staticmethod
    def of(message: job_pb2.Job) -> "Job":
        start = message.transcode
        outputs: list[Any] = [start, *start.also]
        paths: dict[int, PathOf] = {number: Path(output.output_path).parent.joinpath
                                    for number, output in enumerate(outputs) if output.output_path}
        return Job(
            message.id, name_of(job_pb2.Job.State, message.state),
            start.input_path or start.input_url,
            [output.output_path or output.output_url for output in outputs],
            dict(message.labels), message.owner, message.attempts, moment_of(message.create_time),
            moment_of(message.end_time) if message.HasField("end_time") else None,
            Progress.of(message.progress) if message.HasField("progress") else None,
            Result.of(message.result, paths) if message.HasField("result") else None,
            error_of(message.error), message)


@dataclass(frozen=True)
class Video:
    """Its size is that which is shown: upright, and without a hidden border."""
    codec: str
    width: int
    height: int
    frame_rate: float
    bit_depth: int
    # "pq", "hlg", or empty.
    hdr: str


@dataclass(frozen=True)
class Track:
    # "video", "audio", "subtitle", "cover_art" or "data".
    kind: str
    codec: str
    language: str
    channels: int
    sample_rate: int


@dataclass(frozen=True)
class MediaInfo:
    container: str
    duration: float | None
    video: Video | None
    tracks: list[Track]
    message: media_pb2.MediaInfo = field(repr=False)

    @staticmethod
    def of(message: media_pb2.MediaInfo) -> "MediaInfo":
        video = message.video
        return MediaInfo(
            message.container, _seconds(message.duration) or None,
            Video(video.codec, video.shown_width or video.width, video.shown_height or video.height,
                  video.frame_rate, video.bit_depth, video.hdr)
            if message.HasField("video") else None,
            [Track(name_of(media_pb2.TrackInfo.Kind, track.kind).removeprefix("KIND_").lower(),
                   track.codec, track.language, track.channels, track.sample_rate)
             for track in message.tracks],
            message)


@dataclass(frozen=True)
class Playback:
    """Signed URLs, which anyone can use until they expire."""
    url: str
    sprites_url: str | None
    expires: datetime
    duration: float | None
    renditions: list[OutputFile]
    notes: list[str]
    warnings: list[str]
    message: play_pb2.PlayResponse = field(repr=False)

    @staticmethod
    def of(message: play_pb2.PlayResponse) -> "Playback":
        return Playback(message.url, message.sprites_url or None, moment_of(message.expire_time),
                        _seconds(message.duration) or None,
                        [OutputFile.of(rendition) for rendition in message.renditions],
                        list(message.notes), list(message.warnings), message)
