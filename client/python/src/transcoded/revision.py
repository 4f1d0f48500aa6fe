"""Keeps a daemon from ignoring a field that is newer than it. See ListDevicesResponse."""

from google.protobuf.message import Message

from transcode.v1 import service_pb2, spec_pb2
from transcoded.connection import Connection, Deadline
from transcoded.errors import InvalidSpecError

# The spec_revision from which a daemon knows each field that came after the first release.
FIELD_REVISIONS = {
    "Rendition": {"encoder": 1, "tune": 1, "target_vmaf": 4},
    "TranscodeStart": {"also": 2, "inputs": 3},
    "TranscodeSpec": {"program": 1, "strict": 1, "end": 3, "rotate": 3, "subtitles": 3,
                      "poster_time": 3, "poster_auto": 3, "sprite_interval": 3, "clip_duration": 3,
                      "pieces": 3, "fade": 3, "overlays": 3, "crop_auto": 4, "clip_by_shot": 4,
                      "frame_count": 4, "score": 4, "reference": 4, "max_size_bytes": 4,
                      "keep_metadata": 4, "only_if_smaller": 4, "skip_codecs": 4, "retention": 5},
    "AudioSpec": {"groups": 1, "languages": 3, "sample_rate": 3, "loudness": 3, "input": 3},
    "Packaging": {"iframe_playlists": 3, "low_latency": 5},
}

# For each enum that has grown: each revision's first new value.
_VALUE_REVISIONS: dict[str, dict[int, int]] = {
    "Container": {3: spec_pb2.CONTAINER_MP3, 4: spec_pb2.CONTAINER_NPY},
    "VideoCodec": {3: spec_pb2.VIDEO_CODEC_VP9}}


def revision_of(message: Message) -> int:
    """The least revision that a daemon must have to know all of it."""
    needs = [0]
    for field, value in message.ListFields():
        needs.append(FIELD_REVISIONS.get(message.DESCRIPTOR.name, {}).get(field.name, 0))
        if field.enum_type and field.enum_type.name in _VALUE_REVISIONS:
            firsts = _VALUE_REVISIONS[field.enum_type.name]
            needs += [revision for revision, first_new in firsts.items() if value >= first_new]
        elif field.message_type:
            parts = [value] if isinstance(value, Message) else value
            needs += [revision_of(part) for part in parts if isinstance(part, Message)]
    return max(needs)


def check_daemon_knows(connection: Connection, request: Message, deadline: Deadline) -> None:
    """It asks each time, because the daemon at an address can be replaced."""
    if not (needed := revision_of(request)):
        return
    devices = connection.ask("TranscodeService/ListDevices", service_pb2.ListDevicesRequest(),
                             service_pb2.ListDevicesResponse, deadline)
    if devices.spec_revision < needed:
        raise InvalidSpecError(
            "the daemon is too old for this request, and would ignore part of it: upgrade it")
