"""The keyword options. They are named as transcode-cli's flags are."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Any, Literal, TypedDict

from transcode.v1 import spec_pb2
from transcoded.locations import Source, Target

if sys.version_info >= (3, 11):
    from typing import Unpack
else:
    from typing_extensions import Unpack

# Seconds, or text such as "1:30" or "500ms".
Time = float | str | timedelta
# A number, or text such as "3M" or "44.1k".
Rate = int | str


@dataclass(frozen=True)
class Clip:
    """A piece of `file`, or of the main input."""
    file: Source | None = None
    _: KW_ONLY
    start: Time | None = None
    end: Time | None = None


@dataclass(frozen=True)
class Overlay:
    """An image on the picture. `width` and `margin` are percentages of the output's width."""
    image: Source
    _: KW_ONLY
    at: Literal["top-left", "top", "top-right", "left", "center", "right", "bottom-left", "bottom",
                "bottom-right"] | None = None
    width: float | None = None
    margin: float | None = None
    opacity: float | None = None
    start: Time | None = None
    end: Time | None = None


@dataclass(frozen=True)
class Subtitles:
    """A file of subtitles."""
    file: Source
    _: KW_ONLY
    lang: str = ""
    forced: bool = False
    encoding: str = ""


class OutputOptions(TypedDict, total=False):
    """What describes one output. The other options are laid over `spec`."""
    spec: spec_pb2.TranscodeSpec | Mapping[str, Any]
    format: str
    codec: Literal["h264", "hevc", "av1", "vp9", "copy"]
    quality: int
    bitrate: Rate
    max_bitrate: Rate
    target_vmaf: float
    # Bytes, or text such as "10MB" or "8MiB".
    max_size: int | str
    preset: Literal["fastest", "fast", "balanced", "slow", "best"]
    keyframe_interval: Time
    profile: str
    level: str
    encoder: Literal["auto", "nvenc", "cuda", "software"]
    tune: Mapping[str, str | int | float]
    height: int
    width: int
    size: tuple[int, int] | str
    fit: Literal["contain", "cover", "stretch"]
    crop: tuple[int, int, int, int] | str
    rotate: int
    fade: Time
    fps: float | str
    frames: int
    hdr: Literal["keep", "tonemap"]
    audio: Source
    audio_codec: Literal["auto", "copy", "aac", "opus", "none"]
    audio_bitrate: Rate
    audio_channels: int | Literal["mono", "stereo", "5.1", "7.1"]
    audio_tracks: Sequence[int | Sequence[int]] | str
    audio_lang: Sequence[str] | str
    sample_rate: Rate
    loudness: float
    overlay: Overlay | Source | Sequence[Overlay | Source]
    subtitles: Subtitles | Source | Sequence[Subtitles | Source]
    subtitle_lang: Sequence[str] | str
    burn_subtitles: Subtitles | Source | int
    ladder: Sequence[int | str] | int | str
    segment_duration: Time
    segment_format: Literal["cmaf", "ts"]
    iframes: bool
    poster: bool
    poster_at: Time
    sprites: Time
    by: Time
    shots: bool
    keep_metadata: bool
    score: bool
    reference: Source


class JobOptions(OutputOptions, total=False):
    """The first output's options, and those that hold for the whole job."""
    start: Time
    duration: Time
    end: Time
    clip: Clip | Source | Sequence[Clip | Source]
    deinterlace: Literal["frame", "field", "off"]
    program: int
    strict: bool
    only_if_smaller: bool
    skip_codec: Sequence[str] | str
    device: str
    decode_device: str
    priority: int
    no_split: bool
    # The further inputs that a `spec` refers to, by name.
    inputs: Mapping[str, Source]


class LiveOptions(TypedDict, total=False):
    """What only an output of a channel has."""
    window: Time
    low_latency: bool
    retention: Time


class ChannelOutputOptions(OutputOptions, LiveOptions, total=False):
    pass


class ChannelOptions(JobOptions, LiveOptions, total=False):
    pass


class MeasureOptions(TypedDict, total=False):
    """Which frames a measurement looks at, and where it runs."""
    start: Time
    duration: Time
    end: Time
    deinterlace: Literal["frame", "field", "off"]
    program: int
    strict: bool
    device: str
    priority: int
    no_split: bool


class ShotOptions(MeasureOptions, total=False):
    crop: tuple[int, int, int, int] | str


class Output:
    """A further output from the same decode, for `also`. Only a channel's has LiveOptions."""

    def __init__(self, target: Target, **options: Unpack[ChannelOutputOptions]) -> None:
        self.target = target
        self.options = options
