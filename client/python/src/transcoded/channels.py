"""Stored channels, as they were when they were read. Bitrates are in bits a second."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from transcode.v1 import channel_pb2
from transcoded.errors import Error
from transcoded.results import error_of, moment_of, name_of


@dataclass(frozen=True)
class ChannelSource:
    # Without its secrets.
    url: str
    # DISCONNECTED, STANDBY or ON_AIR. None while the channel does not run.
    state: str | None
    format: str
    bitrate: int
    connections: int
    error: str | None

    @staticmethod
    def of(url: str, message: channel_pb2.ChannelSource) -> "ChannelSource":
        return ChannelSource(
            url, name_of(channel_pb2.ChannelSource.State, message.state) if message.state else None,
            message.format, message.bitrate, message.connections, message.error or None)


@dataclass(frozen=True)
class ChannelOutput:
    # Its path, or its URL without secrets.
    location: str
    # WAITING, WRITING or RETRYING. None while the channel does not run.
    state: str | None
    bitrate: int
    failures: int
    error: str | None
    # Of a recording: its newest file.
    file_name: str | None
    # Of a playlist, if the daemon has an HTTP address.
    play_url: str | None

    @staticmethod
    def of(location: str, message: channel_pb2.ChannelOutput) -> "ChannelOutput":
        return ChannelOutput(
            location,
            name_of(channel_pb2.ChannelOutput.State, message.state) if message.state else None,
            message.bitrate, message.failures, message.error or None, message.file_name or None,
            message.play_url or None)


@dataclass(frozen=True)
class Channel:
    name: str
    # STARTING, WAITING, LIVE, BACKUP, RESTARTING, STOPPING or STOPPED.
    state: str
    # The source, and then the backup if there is one.
    sources: list[ChannelSource]
    outputs: list[ChannelOutput]
    # These begin again whenever it is started.
    frames: int
    dropped_frames: int
    devices: list[str]
    notes: list[str]
    owner: str
    node: str
    restarts: int
    created: datetime
    # Its latest failure, until it is on air again. If it is stopped, that of the stop itself.
    error: Error | None
    message: channel_pb2.Channel = field(repr=False)

    @staticmethod
    def of(message: channel_pb2.Channel) -> "Channel":
        start, status = message.spec.transcode, message.status
        urls = [url for url in (start.input_url, message.spec.backup_url) if url]
        specs: list[Any] = [start, *start.also]
        # A channel that does not run has no status.
        sources = [*status.sources, *[channel_pb2.ChannelSource()] * len(urls)]
        outputs = [*status.outputs, *[channel_pb2.ChannelOutput()] * len(specs)]
        return Channel(
            message.name, name_of(channel_pb2.Channel.State, message.state),
            list(map(ChannelSource.of, urls, sources)),
            [ChannelOutput.of(spec.output_path or spec.output_url, output)
             for spec, output in zip(specs, outputs)],
            status.frames, status.dropped_frames, list(status.devices), list(status.notes),
            message.owner, message.node, message.restarts, moment_of(message.create_time),
            error_of(message.error), message)
