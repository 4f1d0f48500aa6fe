"""Turns keyword options into the API's request."""

import difflib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from google.protobuf import json_format

from transcode.v1 import service_pb2, spec_pb2
from transcoded import values
from transcoded.errors import InvalidSpecError
from transcoded.locations import Source, Target, is_utf8, url_of
from transcoded.options import (Clip, JobOptions, LiveOptions, Output, OutputOptions, Overlay,
                                Subtitles, Time)

_CHANNELS = {"mono": 1, "stereo": 2, "5.1": 6, "7.1": 8}
_SWITCHES = ("iframes", "poster", "strict", "no_split", "score", "shots",
             "keep_metadata", "only_if_smaller", "low_latency")


def _same(value: Any) -> Any:
    return value


def _member(enum: Any, prefix: str) -> Callable[[str], Any]:
    return lambda value: values.choice(enum, prefix, value)


def _count(count: int) -> int:
    # The API reads 0 as not given.
    if count == 0:
        raise ValueError("expected a number from 1 up, or None")
    return count


def _is_ts(segment_format: str) -> bool:
    if segment_format not in ("cmaf", "ts"):
        raise ValueError("expected cmaf or ts")
    return segment_format == "ts"


# The options that set one field: its message, its name, and what reads the value.
_FIELDS: dict[str, tuple[str, str, Callable[[Any], Any]]] = {
    "codec": ("video", "codec", _member(spec_pb2.VideoCodec, "VIDEO_CODEC_")),
    "quality": ("video", "quality", _same),
    "bitrate": ("video", "bitrate", values.rate),
    "max_bitrate": ("video", "max_bitrate", values.rate),
    "target_vmaf": ("video", "target_vmaf", _same),
    "max_size": ("spec", "max_size_bytes", values.file_size),
    "preset": ("video", "preset", _member(spec_pb2.Preset, "PRESET_")),
    "keyframe_interval": ("video", "keyframe_interval", values.duration),
    "profile": ("video", "profile", _same),
    "level": ("video", "level", str),
    "encoder": ("video", "encoder", _member(spec_pb2.Encoder, "ENCODER_")),
    "tune": ("video", "tune", lambda tune: {key: str(value) for key, value in dict(tune).items()}),
    "height": ("video", "height", _count),
    "width": ("video", "width", _count),
    "fit": ("video", "fit", _member(spec_pb2.Fit, "FIT_")),
    "hdr": ("video", "hdr", _member(spec_pb2.HdrMode, "HDR_MODE_")),
    "audio_codec": ("audio", "codec", _member(spec_pb2.AudioCodec, "AUDIO_CODEC_")),
    "audio_bitrate": ("audio", "bitrate", values.rate),
    "audio_channels": ("audio", "channels", lambda count: _CHANNELS.get(count, count)),
    "audio_lang": ("audio", "languages", values.words),
    "sample_rate": ("audio", "sample_rate", values.rate),
    "loudness": ("audio", "loudness", _same),
    "segment_duration": ("packaging", "segment_duration", values.duration),
    "segment_format": ("packaging", "ts_segments", _is_ts),
    "iframes": ("packaging", "iframe_playlists", _same),
    "poster": ("packaging", "poster", _same),
    "window": ("packaging", "window", values.duration),
    "low_latency": ("packaging", "low_latency", _same),
    "retention": ("spec", "retention", values.duration),
    "format": ("spec", "container", _member(spec_pb2.Container, "CONTAINER_")),
    "rotate": ("spec", "rotate", lambda degrees: int(degrees) % 360),
    "fade": ("spec", "fade", values.duration),
    "fps": ("spec", "frame_rate", values.frame_rate),
    "frames": ("spec", "frame_count", _count),
    "score": ("spec", "score", _same),
    "sprites": ("spec", "sprite_interval", values.duration),
    "start": ("spec", "start", values.duration),
    "duration": ("spec", "duration", values.duration),
    "end": ("spec", "end", values.duration),
    "deinterlace": ("spec", "deinterlace", _member(spec_pb2.Deinterlace, "DEINTERLACE_")),
    "program": ("spec", "program", _same),
    "strict": ("spec", "strict", _same),
    "keep_metadata": ("spec", "keep_metadata", _same),
    "only_if_smaller": ("spec", "only_if_smaller", _same),
    "skip_codec": ("spec", "skip_codecs", values.words),
    "device": ("start", "device", _same),
    "decode_device": ("start", "decode_device", _same),
    "priority": ("start", "priority", _same),
    "no_split": ("start", "no_split", _same),
}


def _replace(message: Any, field: str, value: Any) -> None:
    """Unlike assignment, this works for a field of any kind."""
    message.ClearField(field)
    message.MergeFrom(type(message)(**{field: value}))


def _each(value: Any, kind: type[Any]) -> list[Any]:
    """A repeatable option takes one value or several, and a bare file in place of `kind`."""
    items = value if isinstance(value, (list, tuple)) else [value]
    return [item if isinstance(item, kind) else kind(item) for item in items]


def _range(start: Time | None, end: Time | None) -> dict[str, Any]:
    return {name: values.duration(time) for name, time in (("start", start), ("end", end))
            if time is not None}


class Request:
    """A TranscodeStart that does not yet say where its files are, and those files."""

    def __init__(self, options: JobOptions, target: Target | None = None,
                 also: Sequence[Output] = (), *, of_channel: bool = False) -> None:
        live = list(LiveOptions.__annotations__) if of_channel else []
        self.start = service_pb2.TranscodeStart()
        self.inputs = dict(options.get("inputs") or {})
        self.targets = [] if target is None else [target]
        self._describe(self.start.spec, options, [*JobOptions.__annotations__, *live])
        for output in also:
            self.targets.append(output.target)
            self._describe(self.start.also.add().spec, output.options,
                           [*OutputOptions.__annotations__, *live])
        if of_channel:
            self.start.spec.live = True
        elif self.start.spec.live:
            raise InvalidSpecError("for a live stream, use create_channel or transcode-cli")

    def outputs(self) -> list[service_pb2.TranscodeStart | service_pb2.FurtherOutput]:
        """The messages that describe `targets`."""
        return [self.start, *self.start.also]

    def _describe(self, spec: spec_pb2.TranscodeSpec, options: Mapping[str, Any],
                  known: list[str]) -> None:
        for name in sorted(options, key=lambda name: name != "spec"):
            if name not in known:
                raise TypeError(_unknown_option(name, known))
            try:
                if options[name] is not None and name != "inputs":
                    self._apply(spec, name, options[name])
            except (TypeError, ValueError, json_format.ParseError) as error:
                raise InvalidSpecError(f"{name}: {error}") from None
        if options.get("shots") and options.get("format") is not None:
            raise InvalidSpecError("shots and format exclude each other")
        for one, other in [("quality", "bitrate"), ("size", "width"), ("size", "height"),
                           ("target_vmaf", "quality"), ("target_vmaf", "bitrate")]:
            if options.get(one) is not None and options.get(other) is not None:
                raise InvalidSpecError(f"{one} and {other} exclude each other")

    def _apply(self, spec: spec_pb2.TranscodeSpec, name: str, value: Any) -> None:
        # Python would read it as 0 or 1.
        if isinstance(value, bool) and name not in _SWITCHES:
            raise ValueError("this is not a switch; give a value, or None")
        if name in _FIELDS:
            part, field, read = _FIELDS[name]
            messages: list[Any] = (
                _renditions(spec) if part == "video" else [self.start] if part == "start"
                else [spec] if part == "spec" else [getattr(spec, part)])
            for message in messages:
                _replace(message, field, read(value))
        elif name in _SETTERS:
            _SETTERS[name](spec, value)
        else:
            self._apply_edit(spec, name, value)

    def _apply_edit(self, spec: spec_pb2.TranscodeSpec, name: str, value: Any) -> None:
        if name == "audio":
            spec.audio.input = self._add_input(value)
        elif name == "reference":
            spec.reference = self._add_input(value)
        elif name == "clip":
            for clip in _each(value, Clip):
                spec.pieces.add(input="" if clip.file is None else self._add_input(clip.file),
                                **_range(clip.start, clip.end))
        elif name == "overlay":
            for overlay in _each(value, Overlay):
                spec.overlays.add(
                    input=self._add_input(overlay.image),
                    position=values.choice(spec_pb2.Overlay.Position, "POSITION_",
                                           overlay.at or "auto"),
                    width_percent=overlay.width, margin_percent=overlay.margin,
                    opacity=overlay.opacity, **_range(overlay.start, overlay.end))
        elif name == "subtitles":
            spec.subtitles.files.extend(map(self._subtitle_file, _each(value, Subtitles)))
        else:
            self._burn(spec.subtitles, value)

    def _burn(self, subtitles: spec_pb2.SubtitleSpec, value: Any) -> None:
        if isinstance(value, int):
            subtitles.burn_track = value
        elif isinstance(value, str) and "." not in value and "/" not in value:
            subtitles.burn_language = value
        else:
            [file] = _each(value, Subtitles)
            subtitles.burn_file.CopyFrom(self._subtitle_file(file))

    def _subtitle_file(self, subtitles: Subtitles) -> spec_pb2.SubtitleFile:
        # Each mention may have its own language.
        return spec_pb2.SubtitleFile(input=self._add_input(subtitles.file, reuse=False),
                                     language=subtitles.lang, forced=subtitles.forced,
                                     encoding=subtitles.encoding)

    def _add_input(self, source: Source, reuse: bool = True) -> str:
        """Returns its name, which is the file's own where that is free."""
        for name, known in self.inputs.items():
            if reuse and known == source:
                return name
        # A URL's query and password may be secrets.
        place = urlsplit(url_of(source)).path or source
        base = Path(place).name[:60] if isinstance(place, (str, os.PathLike)) else ""
        name = base = base if base and is_utf8(base) else "input"
        number = 1
        while name in self.inputs:
            name = f"{base} ({(number := number + 1)})"
        self.inputs[name] = source
        return name


def _unknown_option(name: str, known: list[str]) -> str:
    if name in JobOptions.__annotations__:
        return f"{name} holds for the whole job, so it cannot be given for one output"
    if name in LiveOptions.__annotations__:
        return f"{name} is for an output of a channel, which create_channel makes"
    near = ["quality"] if name in ("crf", "cq") else difflib.get_close_matches(name, known, 1, 0.75)
    return f"unknown option {name}" + "".join(f"; did you mean {one}?" for one in near)


def _renditions(spec: spec_pb2.TranscodeSpec) -> list[spec_pb2.Rendition]:
    return list(spec.renditions) or [spec.renditions.add()]


def _set_spec(spec: spec_pb2.TranscodeSpec, value: Any) -> None:
    if isinstance(value, Mapping):
        json_format.ParseDict(dict(value), spec)
    else:
        spec.CopyFrom(value)


def _set_size(spec: spec_pb2.TranscodeSpec, value: Any) -> None:
    for video in _renditions(spec):
        video.width, video.height = values.numbers(value, "WxH")


def _set_crop(spec: spec_pb2.TranscodeSpec, value: Any) -> None:
    spec.ClearField("crop")
    spec.crop_auto = value == "auto"
    if not spec.crop_auto:
        crop = spec.crop
        crop.width, crop.height, crop.x, crop.y = values.numbers(value, "WxH+X+Y")


def _set_clips(spec: spec_pb2.TranscodeSpec, value: Any) -> None:
    spec.ClearField("clip_duration")
    spec.clip_by_shot = value == "shot"
    if not spec.clip_by_shot:
        spec.clip_duration.CopyFrom(values.duration(value))


def _set_shots(spec: spec_pb2.TranscodeSpec, value: Any) -> None:
    if value:
        spec.container = spec_pb2.CONTAINER_SHOTS


def _set_audio_tracks(spec: spec_pb2.TranscodeSpec, value: Any) -> None:
    if isinstance(value, str):
        value = [[int(track) for track in group.split("+")] for group in values.words(value)]
    groups = [[group] if isinstance(group, int) else list(group) for group in value]
    if not (groups and all(groups)):
        raise ValueError('expected at least one track; for no sound, give audio_codec="none"')
    # A daemon of the first release knows no groups.
    joins = any(len(group) != 1 for group in groups)
    _replace(spec.audio, "groups", [{"tracks": group} for group in groups] if joins else [])
    _replace(spec.audio, "tracks", [] if joins else [group[0] for group in groups])


def _set_subtitle_languages(spec: spec_pb2.TranscodeSpec, value: Any) -> None:
    languages = values.words(value)
    spec.subtitles.none = languages in ([], ["none"])
    _replace(spec.subtitles, "languages", [] if spec.subtitles.none else languages)


def _set_ladder(spec: spec_pb2.TranscodeSpec, value: Any) -> None:
    _replace(spec, "ladder", {})
    rungs = [value] if isinstance(value, int) else value
    for text in [] if rungs == "auto" else values.words(rungs):
        size, *details = text.split(":")
        if not size.removesuffix("p").isdecimal():
            raise ValueError('expected "auto", or rungs such as ["1080:6M", "720:hevc", 360]')
        rung = spec.ladder.rungs.add(size=int(size.removesuffix("p")))
        for detail in details:
            if detail[:1].isalpha():
                rung.codec = values.choice(spec_pb2.VideoCodec, "VIDEO_CODEC_", detail)
            else:
                rung.bitrate = values.rate(detail)


def _set_poster_time(spec: spec_pb2.TranscodeSpec, value: Any) -> None:
    if value == "auto":
        spec.poster_auto = True
    else:
        spec.poster_time.CopyFrom(values.duration(value))


_SETTERS: dict[str, Callable[[spec_pb2.TranscodeSpec, Any], None]] = {
    "spec": _set_spec, "size": _set_size, "crop": _set_crop, "audio_tracks": _set_audio_tracks,
    "subtitle_lang": _set_subtitle_languages, "ladder": _set_ladder, "poster_at": _set_poster_time,
    "by": _set_clips, "shots": _set_shots,
}
