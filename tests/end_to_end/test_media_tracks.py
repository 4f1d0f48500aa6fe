"""Captions, subtitles, chapters and tags: kept where the container can hold them, else noted."""

import struct

import pytest

from harness.footage import H264, MPEG2, caption
from harness.media import ffprobe

pytest_plugins = ["harness.media_fixtures"]

CUES = [(0.2, 0.8, "Grüße, 世界"), (1.2, 1.8, "second")]
SUBRIP = ("1\n00:00:00,200 --> 00:00:00,800\nGrüße, 世界\n\n"
          "2\n00:00:01,200 --> 00:00:01,800\n<i>second</i>\n")
CHAPTERS = """;FFMETADATA1
title=Étude
location=+48.8577+002.2950/
[CHAPTER]
TIMEBASE=1/10
START=0
END=12
title=One
[CHAPTER]
TIMEBASE=1/10
START=12
END=20
title=Two
"""


@pytest.mark.parametrize("source", [H264, MPEG2], ids=["from h264", "from mpeg2"])
@pytest.mark.parametrize("codec", ["h264", "hevc", "av1"])
def test_each_caption_stays_on_its_own_frame(transcode, footage, source, codec):
    output = transcode(footage.captioned(source), "--codec", codec, "--preset", "fast", to="mkv")
    assert output.numbers == list(range(25))
    assert output.captions() == [caption(n) for n in range(25)]


def test_a_lower_frame_rate_loses_no_caption(transcode, footage):
    output = transcode(footage.captioned(H264), "--fps", 12.5)
    assert b"".join(output.captions()) == b"".join(map(caption, range(25)))


def test_a_higher_frame_rate_repeats_no_caption(transcode, footage):
    output = transcode(footage.captioned(H264), "--fps", 50, to="ts")
    assert output.captions() == [part for n in range(25) for part in (caption(n), b"")]


def subtitled(footage, name, codec):
    return footage.clip(name, "-copyts", "-c:s", codec, "-metadata:s:s", "language=deu", frames=50,
                        inputs=("-i", footage.write("cues.srt", SUBRIP.encode())))


@pytest.mark.parametrize("name, codec, to, expected", [
    ("in.mkv", "subrip", "mp4", "mov_text"), ("in.mkv", "subrip", "mov", "mov_text"),
    ("in.mkv", "subrip", "mkv", "subrip"), ("in.mkv", "subrip", "webm", "webvtt"),
    ("in.mkv", "ass", "mkv", "ass"), ("in.mkv", "ass", "mp4", "mov_text"),
    ("in.mkv", "webvtt", "mp4", "mov_text"), ("in.mp4", "mov_text", "mp4", "mov_text"),
    ("in.mp4", "mov_text", "mkv", "subrip")])
def test_text_subtitles(software, footage, name, codec, to, expected):
    output = software(subtitled(footage, name, codec), "--preset", "fast", to=to)
    assert output.codecs("subtitle") == [expected]
    assert output.cues() == CUES
    # QuickTime has its own codes, and this one's name in ISO 639-2/B.
    assert output.streams("subtitle")[0]["tags"]["language"] in ("deu", "ger")
    assert output.notes == ""


def test_text_subtitles_are_dropped_from_a_transport_stream(software, footage):
    output = software(subtitled(footage, "in.mkv", "subrip"), to="ts")
    assert len(output.probe["streams"]) == 1
    assert "track 1 (subrip) was dropped: TS cannot hold" in output.notes


def test_subtitles_are_cut_with_the_video(software, footage):
    output = software(subtitled(footage, "in.mkv", "subrip"), "--start", 0.6, "--duration", 1)
    assert output.cues() == [(0, 0.2, CUES[0][2]), (0.6, 1, CUES[1][2])]


def bitmap_subtitles(footage, name, codec):
    """A white box from 0.4 s to 1.2 s, first written as a Blu-ray's presentation graphics."""
    def segment(seconds, kind, body):
        return b"PG" + struct.pack(">IIBH", round(seconds * 90000), 0, kind, len(body)) + body

    def composition(seconds, number, objects):
        head = struct.pack(">HHBHBBBB", 256, 144, 0x10, number, 0x80, 0, 0, objects)
        return segment(seconds, 0x16, head + struct.pack(">HBBHH", 0, 0, 0, 16, 16) * objects)

    rows = (b"\1" * 8 + b"\0\0") * 8
    box = struct.pack(">HBBBHHH", 0, 0, 0xC0, 0, len(rows) + 4, 8, 8) + rows
    graphics = (composition(0.4, 0, 1) + segment(0.4, 0x14, bytes([0, 0, 1, 235, 128, 128, 255]))
                + segment(0.4, 0x15, box) + segment(0.4, 0x80, b"")
                + composition(1.2, 1, 0) + segment(1.2, 0x80, b""))
    # An empty display at zero keeps ffmpeg from moving the first one there.
    graphics = composition(0, 9, 0) + segment(0, 0x80, b"") + graphics
    timed = () if codec == "copy" else ("-fix_sub_duration",)
    return footage.clip(name, "-copyts", "-c:s", codec, frames=50,
                        inputs=(*timed, "-i", footage.write("box.sup", graphics)))


@pytest.mark.parametrize("name, codec, to, expected", [
    ("in.mkv", "copy", "mkv", "hdmv_pgs_subtitle"), ("in.mkv", "dvdsub", "mp4", "dvd_subtitle"),
    ("in.vob", "dvdsub", "mkv", "dvd_subtitle"), ("in.ts", "dvbsub", "ts", "dvb_subtitle"),
    ("in.ts", "dvbsub", "mkv", "dvb_subtitle")])
def test_bitmap_subtitles(software, footage, name, codec, to, expected):
    output = software(bitmap_subtitles(footage, name, codec), to=to)
    assert output.codecs("subtitle") == [expected]
    shown = [float(f["pts_time"]) - output.start for f in output.probe["frames"]
             if f["media_type"] == "subtitle" and f["num_rects"] > 0]
    assert shown == pytest.approx([0.4], abs=0.002)


def test_bitmap_subtitles_that_do_not_fit_are_dropped(software, footage):
    output = software(bitmap_subtitles(footage, "in.mkv", "copy"))
    assert output.codecs("subtitle") == []
    assert "(hdmv_pgs_subtitle) was dropped: MP4 cannot hold" in output.notes


def test_a_subtitles_font_is_kept_in_matroska(software, footage):
    font = footage.write("face.ttf", b"\0\1\0\0 glyphs")
    source = footage.make("fonts.mkv", "-i", subtitled(footage, "in.mkv", "ass"), "-c", "copy",
                          "-attach", font, "-metadata:s:t", "mimetype=application/x-truetype-font")
    output = software(source, to="mkv")
    assert [s["tags"]["filename"] for s in output.streams("attachment")] == ["face.ttf"]
    assert font.read_bytes() in output.path.read_bytes() and output.notes == ""
    assert "track 2 (ttf) was dropped" in software(source).notes


def chaptered(footage, name="in.mkv"):
    return footage.make(name, "-i", footage.with_sound("in.mp4"),
                        "-i", footage.write("chapters.txt", CHAPTERS.encode()),
                        "-map_metadata", 1, "-c", "copy")


def chapters(output):
    return [(round(float(c["start_time"]), 1), round(float(c["end_time"]), 1), c["tags"]["title"])
            for c in output.probe["chapters"]]


@pytest.mark.parametrize("name, to", [
    ("in.mkv", "mp4"), ("in.mkv", "mov"), ("in.mkv", "webm"), ("in.mp4", "mkv")])
def test_chapters_and_the_title_are_kept_and_the_place_is_not(software, footage, name, to):
    output = software(chaptered(footage, name), to=to)
    assert chapters(output) == [(0, 1.2, "One"), (1.2, 2, "Two")]
    assert output.probe["format"]["tags"]["title"] == "Étude"
    assert not any("location" in key.lower() for key in output.probe["format"]["tags"])
    assert output.notes == "the location tag was dropped, for privacy"


def test_chapters_are_cut_with_the_video(software, footage):
    output = software(chaptered(footage), "--start", 1, "--duration", 0.6, to="mkv")
    assert chapters(output) == [(0, 0.2, "One"), (0.2, 0.6, "Two")]


def test_chapters_are_dropped_from_a_transport_stream(software, footage):
    assert "the chapters were dropped" in software(chaptered(footage), to="ts").notes


@pytest.mark.parametrize("name, with_video", [("cover.mp4", True), ("cover.mp3", False)])
def test_cover_art_is_never_taken_for_the_video(transcode, footage, name, with_video):
    cover = footage.clip("cover.png", codec=(), pixels="rgb24", size="640x640", frames=1)
    rest = ("-map", 1, "-c:v", "copy") if with_video else ("-map", "1:a")
    source = footage.make(name, "-i", cover, "-i", footage.with_sound("in.mp4"), "-map", 0, *rest,
                          "-disposition:v:0", "attached_pic")
    output = transcode(source)
    assert "it is cover art" in output.notes
    assert len(output.probe["streams"]) == 1 + with_video
    if with_video:
        output.assert_shows(range(50))


def test_further_video_tracks_are_dropped(transcode, footage):
    source = footage.make("two.mov", "-i", footage.clip("in.mp4"), "-i",
                          footage.clip("other.mp4", first=100, size="320x180"), "-map", 0,
                          "-map", 1, "-c", "copy", "-timecode", "01:00:00:00")
    assert "data" in [s["codec_type"] for s in ffprobe(source, "-show_streams")["streams"]]
    output = transcode(source)
    output.assert_shows(range(25))
    assert [stream["codec_tag_string"] for stream in output.probe["streams"]] == ["avc1", "tmcd"]
    assert "track 1 (h264) was dropped: only the main video" in output.notes


def test_a_data_track_is_dropped(software, footage):
    timecoded = footage.clip("timecoded.mov", "-timecode", "01:00:00:00").read_bytes()
    output = software(footage.write("telemetry.mov", timecoded.replace(b"tmcd", b"gpmd")))
    assert len(output.probe["streams"]) == 1 and "it is a data track" in output.notes
    assert "DATA_TRACK_DROPPED" in output.warnings
