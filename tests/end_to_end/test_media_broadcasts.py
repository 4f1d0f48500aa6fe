"""Transport streams as they are broadcast, and what recorders write."""

import struct

import numpy as np
import pytest

from harness.footage import H264, HEVC, MPEG2, X265_QUIET, beeps
from harness.media import ffprobe
from harness.playback import read_number

pytest_plugins = ["harness.media_fixtures"]


def part(footage, number, *options, seconds=2, **picture):
    """One of several that follow each other, each on its own PIDs."""
    return footage.with_sound("part.ts", "-c:a", "mp2", "-mpegts_start_pid", 256 * (number + 1),
                              "-tables_version", number, "-output_ts_offset", 1 + seconds * number,
                              *options, seconds=seconds, first=25 * seconds * number, **picture)


@pytest.mark.parametrize("seconds", [2, 8], ids=["early", "late"])
def test_tracks_are_followed_to_other_pids(transcode, footage, seconds):
    source = footage.joined(f"moving {seconds}.ts",
                            *(part(footage, n, seconds=seconds) for n in (0, 1, 2)))
    output = transcode(source, "--strict")
    output.assert_shows(range(75 * seconds))
    output.assert_beeps(3 * seconds, within=0.04)
    assert len(output.streams("audio")) == 1


def test_a_copy_follows_them_too_and_back(software, footage):
    back = part(footage, 2, "-mpegts_start_pid", 256)
    output = software(footage.joined("back.ts", part(footage, 0), part(footage, 1), back),
                      "--codec", "copy", to="mkv")
    assert output.numbers == [n % 256 for n in range(150)]
    assert output.codecs("audio") == ["mp2"] and len(output.beeps()) == 6


def test_a_start_after_the_move(software, footage):
    source = footage.joined("moving.ts", *(part(footage, n, seconds=8) for n in (0, 1)))
    numbers = software(source, "--start", 14).numbers
    assert numbers[0] in (350 % 256, 349 % 256) and numbers[-1] == 399 % 256


@pytest.mark.parametrize("offset", [1, 900])
@pytest.mark.parametrize("start", [3, 5, 9])
def test_a_start_in_recordings_whose_clock_restarts(software, footage, offset, start):
    parts = [footage.clip("part.ts", "-output_ts_offset", at, frames=frames, first=first)
             for at, first, frames in [(offset, 0, 100), (1, 100, 150)]]
    output = software(footage.joined(f"restart {offset}.ts", *parts), "--start", start)
    assert output.numbers == list(range(25 * start, 250))


def test_a_start_in_a_program_stream_keeps_its_sound(software, footage):
    source = footage.with_sound("in.vob", "-c:a", "ac3", seconds=4, codec=MPEG2)
    assert len(software(source, "--start", 2.2, "--strict").beeps()) == 2


@pytest.mark.parametrize("to, flags",
                         [("mp4", ()), ("mkv", ()), ("m3u8", ()), ("m3u8", ("--live",)),
                          ("mp4", ("--live",))])
def test_a_copy_of_hevc_keeps_its_later_parameter_sets(software, footage, to, flags):
    parts = [part(footage, n, "-mpegts_start_pid", 256, "-x265-params", X265_QUIET, codec=HEVC,
                  size=size)
             for n, size in enumerate(["256x144", "512x288"])]
    source = footage.joined("grows.ts", *parts)
    output = software(source, "--codec", "copy", *flags, to=to)
    assert [frame["width"] for frame in output.frames] == [256] * 50 + [512] * 50


@pytest.mark.parametrize("to, flags", [("ts", ()), ("m3u8", ("--segment-format", "ts"))])
def test_a_copy_of_hevc_does_not_bring_its_first_parameter_sets_back(software, footage, to, flags):
    parts = [part(footage, n, "-mpegts_start_pid", 256, "-x265-params",
                  f"{X265_QUIET}:open-gop=1:bframes=4:scenecut=0:ctu={unit}", codec=HEVC)
             for n, unit in enumerate([32, 16])]
    source = software(footage.joined("open GOPs.ts", *parts), "--codec", "copy").path
    data = bytearray(source.read_bytes())
    # The new sets come only once: later ones become units of a reserved type.
    for packet in ffprobe(source, "-select_streams", "v", "-show_packets")["packets"][51:]:
        at = int(packet["pos"])
        while at < int(packet["pos"]) + int(packet["size"]):
            if data[at + 4] >> 1 in (32, 33, 34):
                data[at + 4] = 41 << 1
            at += 4 + struct.unpack_from(">I", data, at)[0]
    source.write_bytes(data)
    assert software(source, "--codec", "copy", *flags, to=to).numbers == list(range(100))


def test_a_live_stream_follows_them(software, footage):
    source = footage.joined("moving.ts", *(part(footage, n, seconds=8) for n in (0, 1)))
    output = software(source, "--live", to="mkv")
    assert output.report["frames"] == 400 and len(output.beeps()) == 16


def test_recordings_with_other_programme_numbers_and_clocks(software, footage):
    second = part(footage, 1, "-mpegts_service_id", 7, "-output_ts_offset", 900)
    output = software(footage.joined("two recordings.ts", part(footage, 0), second))
    assert output.numbers == list(range(100)) and len(output.beeps()) == 4
    assert output.warnings == {"TIMESTAMPS_REPAIRED"}


@pytest.mark.parametrize("to", ["mp4", "ts"])
def test_the_codecs_change_with_the_pids(transcode, footage, to):
    source = footage.joined("upgraded.ts", part(footage, 0, codec=MPEG2),
                            part(footage, 1, "-c:a", "ac3"))
    output = transcode(source, nvdec=None, to=to)
    assert output.numbers == list(range(100)) and len(output.beeps()) == 4
    assert "changes its codec" in transcode.refusal(source, "--codec", "copy", to="ts", status=3)


def test_a_new_codec_on_the_same_pid_loses_nothing_in_silence(software, footage):
    second = part(footage, 1, "-mpegts_start_pid", 256, seconds=8)
    output = software(footage.joined("same pid.ts", part(footage, 0, seconds=8, codec=MPEG2),
                                     second))
    assert output.report["frames"] == 400 or "INPUT_DAMAGED" in output.warnings


def test_a_track_that_a_later_table_adds_is_named(software, footage):
    more = footage.clip("more.ts", "-c:a", "mp2", "-tables_version", 1, "-output_ts_offset", 81,
                        inputs=(*beeps(2), *beeps(2)), frames=50)
    first = footage.with_sound("first.ts", "-c:a", "mp2", "-output_ts_offset", 1, seconds=80,
                               rate=5, frames=400)
    assert "TRACK_DROPPED" in software(footage.joined("added.ts", first, more)).warnings


@pytest.fixture
def multiplex(footage, media):
    """Programme 5 is radio, 10 has pictures from 0 and beeps, 20 has them from 100 and a tone."""
    return media.make(
        "multiplex.ts", "-f", "lavfi", "-i", "sine=d=2", "-i", footage.with_sound("a.mkv"),
        "-itsoffset", 3, "-i", footage.clip("b.mkv", first=100, frames=50),
        "-itsoffset", 3, "-f", "lavfi", "-i", "sine=d=2",
        "-map", 0, "-map", 3, "-map", "1:v", "-map", 2, "-map", "1:a",
        "-c:v", "copy", "-c:a", "mp2",
        "-program", "program_num=5:st=0", "-program", "program_num=10:st=2:st=4",
        "-program", "program_num=20:st=3:st=1")


def test_the_first_programme_with_video_is_taken(software, multiplex):
    output = software(multiplex)
    output.assert_shows(range(50))
    assert len(output.streams("audio")) == 1 and len(output.beeps()) == 2
    assert output.warnings == {"TRACK_DROPPED"} and "(5, 20)" in output.notes


def test_a_programme_can_be_chosen(software, footage, multiplex):
    tracks = software.daemon.cli.json("probe", multiplex)["tracks"]
    assert sorted(track["program"] for track in tracks) == [5, 10, 10, 20, 20]
    output = software(multiplex, "--program", 20, "--audio-tracks", 0, "--strict")
    output.assert_shows(range(100, 150))
    assert output.start < 0.1 and (abs(output.samples()) > 0.05).mean() > 0.5
    assert software(multiplex, "--program", 5).streams("video") == []
    assert "the input has 5, 10, 20" in software.refusal(multiplex, "--program", 1)
    assert "only a transport stream" in software.refusal(footage.clip("in.mp4"), "--program", 1)


def in_fields(footage, name, order, aspect=1, rate=25):
    """A second of frames. At a rate of 50, each field is a picture of its own."""
    weave = f"interlace=scan={order}:lowpass=0" if rate == 50 else f"setfield={order}"
    return footage.clip(name, "-x265-params", f"{X265_QUIET}:interlace={order}", "-crf", 10,
                        filters=f"{weave},separatefields,setsar={aspect}",
                        codec=HEVC, rate=rate, frames=rate, size="256x288")


@pytest.mark.parametrize("name, order, aspect", [
    ("fields.ts", "tff", 2), ("fields.ts", "bff", 2), ("fields.mkv", "tff", 1),
    ("fields.hevc", "tff", 2)])
def test_hevc_fields_are_woven_into_frames(transcode, footage, name, order, aspect):
    output = transcode(in_fields(footage, name, order, aspect), "--strict")
    assert output.size == (256, 288) and output.aspect == pytest.approx(16 / 9)
    output.assert_shows(range(25))


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_each_hevc_field_is_in_its_own_rows(transcode, footage, order):
    source, first = in_fields(footage, "fields.ts", order, 2, rate=50), int(order == "bff")
    woven = transcode(source, "--deinterlace", "off", "--quality", 5).pictures
    assert [read_number(frame[row::2]) for frame in woven
            for row in (first, 1 - first)] == [*range(50)]
    assert transcode(source, "--deinterlace", "field").times == pytest.approx(np.arange(50) / 50,
                                                                              abs=0.002)


def test_a_recorders_dav_file(transcode, footage):
    stream = footage.clip("camera.h264", "-bf", 0, "-x264-params", "aud=1", codec=H264).read_bytes()
    delimiter, data = b"\0\0\0\1\x09", b""
    # The size in eighths; then the codec and the frame rate.
    description = bytes([0x80, 0, 256 // 8, 144 // 8, 0x81, 0, 2, 25])
    for number, picture in enumerate(stream.split(delimiter)[1:]):
        size = 24 + len(description + delimiter + picture) + 8
        kind, day = 0xFC if number % 12 else 0xFD, 26 << 26 | 1 << 22 | 1 << 17
        data += struct.pack("<4sB3xIIIHBx", b"DHAV", kind, number, size, day, 40 * number,
                            len(description))
        data += description + delimiter + picture + struct.pack("<4sI", b"dhav", size)
    transcode(footage.write("camera.dav", data)).assert_shows(range(25))


def pitch_of(channel):
    return round(np.argmax(abs(np.fft.rfft(channel[12000:36000]))) * 2, -1)


def mono_tracks(footage, name, *pitches):
    inputs = [word for pitch in pitches
              for word in ("-f", "lavfi", "-i", f"sine=f={pitch}:r=48000:d=1")]
    return footage.clip(name, "-c:a", "pcm_s24le", inputs=tuple(inputs), codec=MPEG2)


@pytest.mark.parametrize("tracks, pitches", [
    ("0+1", [[300, 500]]), ("1+0,2", [[500, 300], [700]]), ("0+1+2", [[300, 500, 700]]),
    ("0+1+2+3+4+5", [[300, 500, 700, 60, 900, 1100]])])
def test_mono_tracks_are_joined(software, footage, tracks, pitches):
    source = mono_tracks(footage, "master.mxf", 300, 500, 700, 60, 900, 1100)
    output = software(source, "--audio-tracks", tracks)
    assert [[pitch_of(channel) for channel in output.samples(track).T]
            for track in range(len(output.streams("audio")))] == pitches


def test_joined_tracks_keep_their_own_times(software, footage):
    source = footage.clip("apart.mkv", "-c:a", "flac", frames=30, rate=1,
                          inputs=(*beeps(30), "-itsoffset", 2, *beeps(3, rate=44100)))
    output = software(source, "--audio-tracks", "0+1")
    for channel, wanted in zip(output.samples().T, [range(30), range(2, 5)]):
        loud = np.flatnonzero(abs(channel) > 0.1) / 48000
        assert list(loud[np.diff(loud, prepend=-1) > 0.05]) == pytest.approx(
            [second + 0.4 for second in wanted], abs=0.005)


@pytest.mark.parametrize("flags, words", [
    (("0+0",), "named twice"), (("0+2",), "no audio track 2"), (("0+",), "0+1 to join"),
    (("0+1", "--audio-codec", "copy"), "cannot be copied")])
def test_joins_that_are_refused(software, footage, flags, words):
    assert words in software.refusal(mono_tracks(footage, "two.mxf", 300, 500), "--audio-tracks",
                                     *flags)
