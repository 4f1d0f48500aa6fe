"""Sound alone, subtitles alone, and choosing tracks by language."""

import os
import re

import numpy as np
import pytest

from harness.media import container, ffmpeg, streams
from harness.sound import pitch, samples

CUES = "1\n00:00:00,500 --> 00:00:02,500\n{0} <i>one</i>\n\n2\n00:00:03,000 --> 00:00:03,500\n{0}\n"


@pytest.fixture(scope="module")
def film(media):
    """English at 400 Hz and German at 800 Hz; forced English, English and French subtitles."""
    inputs = []
    for word in "forced", "café", "bonjour":
        (media.folder / f"{word}.srt").write_text(CUES.format(word))
        inputs += ["-i", media.folder / f"{word}.srt"]
    languages = dict(zip(["a:0", "a:1", "s:0", "s:1", "s:2"], ["eng", "ger", "eng", "eng", "fra"]))
    return media.make(
        "film.mkv", "-f", "lavfi", "-i", "testsrc2=s=160x90:d=4", "-f", "lavfi", "-i",
        "sine=400:r=48000:d=4", "-f", "lavfi", "-i", "sine=800:r=44100:d=4", *inputs,
        *(word for n in range(6) for word in ("-map", n)), "-c:a", "aac", "-ac:a:0", 6,
        "-disposition:s:0", "forced", "-metadata", "title=Été", "-g", 10,
        *(word for track, name in languages.items()
          for word in (f"-metadata:s:{track}", f"language={name}")))


@pytest.mark.parametrize("name, codec, channels", [
    ("a.mp3", "mp3", 2), ("a.WAV", "pcm_s16le", 6), ("a.flac", "flac", 6), ("a.opus", "opus", 6)])
def test_a_sound_file_is_the_first_track_cut_exactly(daemon, film, tmp_path, name, codec, channels):
    out = tmp_path / name
    result = daemon.cli.json("run", film, out, "--start", 1, "--end", 2.5)
    [track] = streams(out)
    assert (track["codec_name"], track["channels"]) == (codec, channels)
    assert len(samples(out)) == pytest.approx(72000, abs=48)
    assert pitch(out) == 400
    assert "TRACK_DROPPED" in result["warnings"]
    tags = {**container(out).get("tags", {}), **track.get("tags", {})}
    assert {name.lower(): value for name, value in tags.items()}["title"] == "Été"


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.m4a"])
def test_speech_for_a_recogniser(daemon, film, tmp_path, name):
    result = daemon.cli.json("run", film, tmp_path / name, "--sample-rate", "16k",
                             "--audio-channels", "mono", "--audio-lang", "de")
    [track] = streams(tmp_path / name)
    assert (track["sample_rate"], track["channels"]) == ("16000", 1)
    assert pitch(tmp_path / name) == 800
    assert "TRACK_DROPPED" not in result["warnings"]


@pytest.mark.parametrize("layout, codec", [("quad", "pcm_s24le"), ("stereo", "pcm_s16le")])
def test_lossless_sound_keeps_every_sample(daemon, media, tmp_path, layout, codec):
    source = media.make("noise.wav", "-f", "lavfi", "-i",
                        f"aevalsrc=random(0)-.5|random(1)/3:c={layout}:s=96000:d=0.7",
                        "-c:a", codec)
    daemon.cli("run", source, tmp_path / "a.flac")
    daemon.cli("run", tmp_path / "a.flac", tmp_path / "b.wav")
    source_bytes, *others = (ffmpeg("-i", path, "-f", "s32le", "-").stdout
                             for path in (source, tmp_path / "a.flac", tmp_path / "b.wav"))
    assert others == [source_bytes] * 2
    assert float(container(tmp_path / "a.flac")["duration"]) == pytest.approx(0.7)


def test_late_sound_keeps_its_time_in_a_file_without_timestamps(daemon, media, tmp_path):
    source = media.make("late.mkv", "-f", "lavfi", "-i", "testsrc2=s=64x64:d=2", "-itsoffset", 1,
                        "-f", "lavfi", "-i", "sine=r=48000:d=1", "-c:a", "pcm_s16le")
    daemon.cli("run", source, tmp_path / "a.wav")
    assert np.flatnonzero(samples(tmp_path / "a.wav"))[0] == pytest.approx(48000, abs=48)


def test_languages_choose_and_order_tracks(daemon, film, tmp_path):
    def languages(*flags):
        daemon.cli("run", film, tmp_path / "out.mkv", "--codec", "copy", "--strict", *flags)
        return [track["tags"]["language"] for track in streams(tmp_path / "out.mkv")[1:]]
    assert languages("--audio-lang", "DEU, en", "--subtitle-lang", "fre") == ["ger", "eng", "fra"]
    assert languages("--audio-lang", "jpn,eng", "--subtitle-lang", "none") == ["eng"]


def test_a_subtitle_file_has_the_full_track_and_not_the_forced_one(daemon, film, tmp_path):
    daemon.cli("run", film, tmp_path / "a.srt", "--also", tmp_path / "b.vtt",
               "--subtitle-lang", "fr", "--start", 2)
    # An old FFmpeg delays the film's cues by its sound's padding, so the times are cut to tenths.
    srt, vtt = (re.sub(r"([,.]\d)\d\d", r"\g<1>00", (tmp_path / name).read_text())
                for name in ("a.srt", "b.vtt"))
    assert srt.split() == (
        "1 00:00:00,000 --> 00:00:00,500 café <i>one</i> 2 00:00:01,000 --> 00:00:01,500 café"
    ).split()
    assert vtt.split() == (
        "WEBVTT 00:00.000 --> 00:00.500 bonjour <i>one</i> 00:01.000 --> 00:01.500 bonjour").split()


@pytest.mark.parametrize("name, flags, words", [
    ("a.mp3", ["--audio-tracks", "0,1"], "one audio track"),
    ("a.mp3", ["--audio-channels", 6], "at most 2"),
    ("a.mp3", ["--sample-rate", 12345], "one of 8000"),
    ("a.mp3", ["--audio-codec", "aac"], "cannot hold aac"),
    ("a.opus", ["--sample-rate", 16000], "always 48000"),
    ("a.flac", ["--audio-bitrate", "128k"], "lossless"),
    ("a.wav", ["--audio-lang", "jpn"], "the input has eng, ger"),
    ("a.srt", ["--subtitle-lang", "jpn"], "the input has eng, eng, fra"),
    ("a.mp4", ["--audio-lang", "eng", "--audio-tracks", 0], "not both"),
    ("a.mp4", ["--end", 1, "--duration", 1], "not both"),
    ("a.mp4", ["--end", 1, "--start", 2], "after the start")])
def test_refusals_name_their_cause(daemon, film, tmp_path, name, flags, words):
    assert words in daemon.cli("run", film, tmp_path / name, *flags, status=2).stderr.decode()
    assert not os.listdir(tmp_path)
