"""Plays a file back with ffmpeg, and reads what harness/footage.py put in it."""

import re
from fractions import Fraction
from functools import cached_property

import numpy as np
import pytest

from harness import footage
from harness.media import ffmpeg, ffprobe


def read_cells(picture):
    """The colours at the middles of a picture's 8x4 cells."""
    height, width, _ = picture.shape
    rows, columns = (np.arange(4) * 2 + 1) * height // 8, (np.arange(8) * 2 + 1) * width // 16
    return picture[np.ix_(rows, columns)].astype(int)


def read_number(picture):
    """The picture's number modulo 256, or None if it is garbled."""
    bits, inverted = read_cells(picture)[:2, :, 1]
    if min(abs(bits - inverted)) < 60:
        return None
    return sum(1 << bit for bit in range(8) if bits[bit] > inverted[bit])


def colour_error(picture):
    """How far the worst of the coloured and grey cells is off, out of 255."""
    return abs(read_cells(picture)[2:] - footage.cells(0)[2:]).max()


class Playback:
    """A media file. Each costly look at it is taken once, when first needed."""

    def __init__(self, path, report=None):
        self.path = path
        self.report = report

    @property
    def notes(self):
        """A line each, but for the one that every job has on a machine without a GPU."""
        return "\n".join(note for note in self.report["notes"] if "there is no GPU" not in note)

    @property
    def warnings(self):
        return set(self.report["warnings"])

    @property
    def stages(self):
        return self.report["decoder"], self.report["converter"], self.report["encoder"]

    @cached_property
    def probe(self):
        return ffprobe(self.path, "-show_format", "-show_streams", "-show_chapters", "-show_frames")

    def streams(self, kind):
        return [stream for stream in self.probe["streams"] if stream["codec_type"] == kind]

    def codecs(self, kind):
        return [stream["codec_name"] for stream in self.streams(kind)]

    def frames_of(self, stream):
        return [f for f in self.probe["frames"] if f.get("stream_index") == stream["index"]]

    @property
    def video(self):
        [only] = self.streams("video")
        return only

    @cached_property
    def frames(self):
        return self.frames_of(self.video)

    @property
    def size(self):
        [only] = {(frame["width"], frame["height"]) for frame in self.frames}
        return only

    @property
    def aspect(self):
        """The shape on screen."""
        pixel = Fraction(self.video.get("sample_aspect_ratio", "1:1").replace(":", "/")) or 1
        return float(self.size[0] * pixel / self.size[1])

    @property
    def colour_tags(self):
        keys = "color_primaries", "color_transfer", "color_space", "color_range"
        return tuple(self.video.get(key) for key in keys)

    @property
    def start(self):
        """When the first picture is shown."""
        return float(self.frames[0]["best_effort_timestamp_time"]) if self.streams("video") else 0

    @property
    def times(self):
        """When each picture is shown, from the first."""
        start = self.start
        return [float(frame["best_effort_timestamp_time"]) - start for frame in self.frames]

    @property
    def keyframes(self):
        return [number for number, frame in enumerate(self.frames) if frame["key_frame"]]

    def side_data(self, name, frame=0):
        """A frame's side data of the type whose name starts so, or None."""
        entries = self.frames[frame].get("side_data_list", [])
        return next((e for e in entries if e["side_data_type"].startswith(name)), None)

    @cached_property
    def pictures(self):
        """RGB, as stored and by the file's colour tags. Decoding must meet no error."""
        done = ffmpeg("-threads", 1, "-noautorotate", "-i", self.path, "-map", "0:v",
                      "-vf", "settb=1,setpts=N,scale=flags=accurate_rnd+full_chroma_int",
                      "-fps_mode", "passthrough", "-pix_fmt", "rgb24", "-f", "rawvideo", "-")
        assert not done.stderr
        return np.frombuffer(done.stdout, np.uint8).reshape(-1, self.size[1], self.size[0], 3)

    @property
    def numbers(self):
        return [read_number(picture) for picture in self.pictures]

    def samples(self, track=0):
        """An audio track, with a column for each channel."""
        done = ffmpeg("-i", self.path, "-map", f"0:a:{track}", "-f", "f32le", "-")
        channels = self.streams("audio")[track]["channels"]
        return np.frombuffer(done.stdout, np.float32).reshape(-1, channels)

    def beeps(self, track=0):
        """When each beep begins by the sound's timestamps, from the first picture."""
        stream = self.streams("audio")[track]
        rate = int(stream["sample_rate"])
        times = np.concatenate([
            float(frame["best_effort_timestamp_time"]) + np.arange(frame["nb_samples"]) / rate
            for frame in self.frames_of(stream)])
        loud = times[abs(self.samples(track)).max(axis=1) > 0.1]
        return list(loud[np.diff(loud, prepend=-np.inf) > 0.05] - self.start)

    def captions(self):
        """Each picture's caption triplets."""
        if self.video["codec_name"] == "av1":
            # One metadata unit a temporal unit, and those are stored in the order shown.
            data = ffmpeg("-i", self.path, "-c", "copy", "-f", "obu", "-").stdout
            return re.findall(b"\xb5\0\x31GA94\3\xc1.(...)", data, re.DOTALL)
        data = ffmpeg("-i", self.path, "-an", "-fps_mode", "passthrough", "-c:v", "mpeg2video",
                      "-a53cc", 1, "-f", "mpeg2video", "-").stdout
        found = (re.search(b"GA94\3(.).(.*)", picture, re.DOTALL)
                 for picture in data.split(b"\0\0\1\0")[1:])
        return [match[2][:3 * (match[1][0] & 31)] if match else b"" for match in found]

    def cues(self, track=0):
        """A text subtitle track, as (start, end, text), from the first picture."""
        text = ffmpeg("-copyts", "-i", self.path, "-map", f"0:s:{track}", "-f", "srt", "-").stdout
        stamp = r"00:(\d\d):(\d\d),(\d+)"
        cues = re.findall(f"{stamp} --> {stamp}\n(.*)", text.decode().replace("\r", ""))

        def seconds(minutes, whole, thousandths):
            return round(60 * int(minutes) + float(f"{whole}.{thousandths}") - self.start, 2)
        return [(seconds(*c[:3]), seconds(*c[3:6]), re.sub("<.*?>", "", c[6])) for c in cues]

    def assert_shows(self, numbers, rate=25, times=None):
        """These pictures and no others, in their true colours, at a steady rate or at `times`."""
        numbers = [number % 256 for number in numbers]
        assert self.numbers == numbers
        assert self.report["frames"] == len(numbers)
        times = times or [index / rate for index in range(len(numbers))]
        assert self.times == pytest.approx(times, abs=0.0015)
        assert max(map(colour_error, self.pictures)) <= 12

    def assert_beeps(self, count, first=footage.BEEP_AT, track=0, within=0.012):
        assert self.beeps(track) == pytest.approx([first + n for n in range(count)], abs=within)
