"""Audio: every track, in sync, copied where players accept it and else encoded in one layout."""

import pytest

from harness.footage import beeps
from harness.media import ffmpeg, ffprobe

pytest_plugins = ["harness.media_fixtures"]


def packet_digest(path):
    return ffmpeg("-i", path, "-map", "0:a", "-c", "copy", "-f", "md5", "-").stdout


@pytest.mark.parametrize("name, codec, to", [
    ("in.mp4", "aac", "mp4"), ("in.mkv", "ac3", "mp4"), ("in.mkv", "libmp3lame", "mp4"),
    ("in.mkv", "flac", "mkv"), ("in.mkv", "libvorbis", "webm"), ("in.mkv", "libopus", "webm"),
    ("in.mov", "pcm_s16le", "mov"), ("in.ts", "mp2", "ts")])
def test_audio_that_players_accept_is_copied(software, footage, name, codec, to):
    source = footage.with_sound(name, "-c:a", codec)
    output = software(source, to=to)
    assert packet_digest(output.path) == packet_digest(source)
    output.assert_beeps(2, within=0.025)


@pytest.mark.parametrize("name, codec, rate, to, expected", [
    ("in.mov", "pcm_s24le", 96000, "mp4", ("aac", "48000")),
    ("in.avi", "pcm_mulaw", 8000, "mkv", ("aac", "8000")),
    ("in.mkv", "libvorbis", 44100, "mp4", ("aac", "44100")),
    ("in.mkv", "libopus", 48000, "mov", ("aac", "48000")),
    ("in.mkv", "flac", 37800, "ts", ("aac", "44100")),
    ("in.mp4", "aac", 44100, "webm", ("opus", "48000"))])
def test_other_audio_is_encoded(software, footage, name, codec, rate, to, expected):
    output = software(footage.with_sound(name, "-c:a", codec, "-bf", 0, sample_rate=rate), to=to)
    [track] = output.streams("audio")
    assert (track["codec_name"], track["sample_rate"]) == expected
    output.assert_beeps(2)


@pytest.mark.parametrize("to", ["mp4", "mov", "mkv"])
def test_aac_from_a_transport_stream(software, footage, to):
    output = software(footage.with_sound("in.ts"), to=to)
    assert output.streams("audio")[0]["extradata_size"] > 0
    output.assert_beeps(2)


@pytest.mark.parametrize("layout, speaker, channels, heard_in", [
    ("2.1", "FR", 3, 1), ("quad", "FR", 4, 1), ("5.1(side)", "SL", 6, 4), ("7.1", "SR", 8, 7)])
@pytest.mark.parametrize("to", ["mp4", "webm"])
def test_each_speaker_keeps_its_sound(software, footage, layout, speaker, channels, heard_in, to):
    source = footage.make("in.wav", *beeps(0.6), "-af", f"pan={layout}|{speaker}=c0")
    levels = abs(software(source, to=to).samples()).max(axis=0)
    assert (len(levels), levels.argmax()) == (channels, heard_in)
    assert levels[heard_in] > 0.15


@pytest.mark.parametrize("to", ["mp4", "mkv"])
@pytest.mark.parametrize("codec", ["aac", "ac3"])
@pytest.mark.parametrize("second", [{"layout": "5.1"}, {"sample_rate": 32000}], ids=str)
def test_sound_that_changes_mid_stream_gets_one_layout(software, footage, codec, second, to):
    parts = (footage.with_sound("part.ts", "-c:a", codec, "-output_ts_offset", 1 + 2 * n,
                                first=50 * n, **{"layout": "stereo", **sound})
             for n, sound in enumerate([{}, second, {}]))
    output = software(footage.joined("changing.ts", *parts), to=to)
    [track] = output.streams("audio")
    assert track["codec_name"] == codec
    assert (track["channels"], track["sample_rate"]) == (2, "48000")
    assert "changes its layout or rate" in output.notes
    assert {frame["channels"] for frame in output.frames_of(track)} == {track["channels"]}
    output.assert_beeps(6, within=0.035)


@pytest.mark.parametrize("flags", [("--audio-codec", "aac"), ("--live",), ("--start", 1)], ids=str)
def test_a_change_in_the_first_moments(software, footage, flags):
    source = footage.joined(
        "early.ts", footage.with_sound("part.ts", "-output_ts_offset", 1, seconds=0.2),
        footage.with_sound("part.ts", "-output_ts_offset", 1.2, layout="5.1", sample_rate=44100))
    output = software(source, *flags)
    [track] = output.streams("audio")
    assert {frame["channels"] for frame in output.frames_of(track)} == {track["channels"]}
    assert output.beeps()[-1] == pytest.approx(0.6 if "--start" in flags else 1.6, abs=0.035)


def three_languages(footage):
    sound = (*beeps(1), "-itsoffset", 0.1, *beeps(1, "stereo"), "-itsoffset", 0.2, *beeps(1))
    return footage.clip(
        "in.mkv", "-c:a:0", "ac3", "-c:a:1", "flac", "-c:a:2", "pcm_s16le",
        "-metadata:s:a:0", "language=eng", "-metadata:s:a:1", "language=jpn",
        "-metadata:s:a:2", "language=spa", "-disposition:a:0", 0, "-disposition:a:1", "default",
        inputs=sound)


def languages(output):
    return [track["tags"]["language"] for track in output.streams("audio")]


@pytest.mark.parametrize("to", ["mp4", "mkv", "webm", "ts"])
def test_every_track_is_kept_with_its_language(software, footage, to):
    output = software(three_languages(footage), to=to)
    assert languages(output) == ["eng", "jpn", "spa"]
    if to != "ts":
        assert [t["disposition"]["default"] for t in output.streams("audio")] == [0, 1, 0]
    for track in range(3):
        output.assert_beeps(1, first=0.4 + 0.1 * track, track=track)


def test_tracks_can_be_chosen_and_reordered(software, footage):
    output = software(three_languages(footage), "--audio-tracks", "2,0")
    assert languages(output) == ["spa", "eng"]
    output.assert_beeps(1, first=0.6)


def test_audio_can_be_left_out(software, footage):
    output = software(three_languages(footage), "--audio-codec", "none")
    assert output.codecs("audio") == [] and output.notes == ""


@pytest.mark.parametrize("flags, codec, channels", [
    (("--audio-codec", "opus"), "opus", 6), (("--audio-codec", "copy"), "flac", 6),
    (("--audio-channels", "stereo"), "aac", 2), (("--audio-channels", 1), "aac", 1)])
def test_the_codec_and_channels_can_be_chosen(software, footage, flags, codec, channels):
    output = software(footage.with_sound("in.mkv", "-c:a", "flac", layout="5.1", seconds=1), *flags)
    assert [(t["codec_name"], t["channels"]) for t in output.streams("audio")] == [
        (codec, channels)]
    output.assert_beeps(1)
    assert abs(output.samples()).max() < 0.6


@pytest.mark.parametrize("kilobits", [32, 96])
def test_the_bitrate_can_be_chosen(software, footage, kilobits):
    noise = footage.make("noise.m4a", "-f", "lavfi", "-i", "anoisesrc=d=2:seed=1")
    output = software(noise, "--audio-bitrate", f"{kilobits}k")
    bitrate = int(ffprobe(output.path, "-show_streams")["streams"][0]["bit_rate"])
    assert bitrate == pytest.approx(kilobits * 1000, rel=0.15)


@pytest.mark.parametrize("name", ["in.mp3", "in.flac", "in.opus", "in.aac"])
def test_an_audio_only_file_gives_an_audio_only_result(transcode, footage, name):
    output = transcode(footage.make(name, *beeps(2)))
    assert output.codecs("video") == [] and "no video" in output.notes
    assert (output.report["frames"], output.report["devices"]) == (0, ["cpu"])
    output.assert_beeps(2, within=0.025)


def test_an_audio_only_file_can_be_cut(software, footage):
    output = software(footage.make("in.flac", *beeps(4)), "--start", 2.1, "--duration", 1)
    output.assert_beeps(1, first=0.3)
    assert float(output.probe["format"]["duration"]) == pytest.approx(1, abs=0.03)
