"""Compares a job that is cut into parts with the same job run whole."""

import os
from fractions import Fraction

import pytest

from harness.media import ffprobe
from harness.numbered import timed_numbers

# A job is cut in two on gpu:1, and in up to five when it names no device.
CARDS = "l4,l4,t4"


def contents(path, sound_bytes=True):
    """The pictures and the sound's packets, each with its time."""
    pictures = timed_numbers(path)
    found = ffprobe(path, "-select_streams", "a", "-show_data_hash", "crc32", "-show_entries",
                    "packet=pts,data_hash:stream=time_base")
    sound = [(packet["pts"] * Fraction(found["streams"][0]["time_base"]),
              sound_bytes and packet["data_hash"]) for packet in found["packets"]]
    # A transport stream's clock may begin anywhere.
    origin = pictures[0][0] if path.suffix == ".ts" else 0
    return [[(time - origin, what) for time, what in track] for track in (pictures, sound)]


def assert_same_as_whole(daemon, source, folder, *flags, extension="mp4"):
    """Returns the result of the run that was free to split."""
    split, whole = folder / f"split.{extension}", folder / f"whole.{extension}"
    result = daemon.cli.json("run", source, split, *flags)
    reference = daemon.cli.json("run", source, whole, *flags, "--no-split")
    assert reference["parts"] == 1
    # Beside split video, AAC is encoded in pieces, and its bytes then differ.
    copied = source.suffix != ".webm" and "--audio-codec" not in flags
    shown, heard = contents(split, copied)
    assert [shown, heard] == contents(whole, copied)
    assert result["frames"] == reference["frames"] == len(shown)
    assert result["duration"] == pytest.approx(reference["duration"], abs=0.01)
    assert len(set(result["notes"])) == len(result["notes"])
    assert sorted(os.listdir(folder)) == [split.name, whole.name]
    return result
