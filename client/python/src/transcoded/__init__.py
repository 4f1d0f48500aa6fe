"""A client of the transcoded daemon.

    with transcoded.Client() as client:
        client.run("in.mp4", "out.mp4", height=720)

The exceptions are in `transcoded.errors`, and the API's own messages in `transcode.v1`.
"""

from transcoded import errors
from transcoded.channels import Channel, ChannelOutput, ChannelSource
from transcoded.client import Client
from transcoded.errors import Error
from transcoded.frames import Frames, FramesOutcome
from transcoded.options import (ChannelOptions, Clip, JobOptions, Output, OutputOptions, Overlay,
                                Subtitles)
from transcoded.results import (ChosenQuality, Job, MediaInfo, OutputFile, Playback, Progress,
                                Result, Shot, Track, Video)

__all__ = ["Client", "Clip", "Error", "Job", "JobOptions", "MediaInfo", "Output", "OutputFile",
           "OutputOptions", "Overlay", "Playback", "Progress", "Result", "Shot", "Subtitles",
           "Track", "Video", "errors", "Frames", "FramesOutcome", "ChosenQuality", "Channel",
           "ChannelOptions", "ChannelOutput", "ChannelSource"]
