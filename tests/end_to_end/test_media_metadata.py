"""Each tag, flag and mark of an input is kept, or named in a note."""

import pytest

from harness.footage import H264, VP9, beeps
from harness.media import ffmpeg, libavformat_version
from harness.mp4 import Movie, equirectangular, side_by_side
from harness.package import Package
from harness.playback import Playback

pytest_plugins = ["harness.media_fixtures"]


def tags_of(thing):
    return {name.lower(): value for name, value in thing.get("tags", {}).items()}


def with_subtitles(footage, name, *cues, options=()):
    text = b"".join(b"%d\n00:00:0%s --> 00:00:0%s\n%s\n\n" % (number, *cue)
                    for number, cue in enumerate(cues, 1))
    return footage.clip(name, "-copyts", "-c:s", "copy", *options, frames=100,
                        inputs=("-i", footage.write(name + ".srt", text)))


def shown_at(output, time):
    text = ffmpeg("-i", output.path, "-map", "0:s", "-f", "srt", "-").stdout.decode()
    for cue in text.replace("\r", "").strip().split("\n\n"):
        _, times, *lines = cue.split("\n")
        begin, end = (float(stamp[6:].replace(",", ".")) for stamp in times.split(" --> "))
        if begin <= time < end:
            yield from lines


def test_cues_that_overlap_share_the_screen_in_mp4(software, footage):
    source = with_subtitles(footage, "overlap.mkv", (b"0,200", b"3,000", b"sign"),
                            (b"1,000", b"1,500", b"one"), (b"1,200", b"2,000", b"two"),
                            (b"3,400", b"3,800", b"left"), (b"3,400", b"3,800", b"right"))
    output = software(source, "--strict")
    for time, words in [(0.1, []), (0.5, ["sign"]), (1.1, ["sign", "one"]),
                        (1.3, ["sign", "one", "two"]), (1.7, ["sign", "two"]), (2.5, ["sign"]),
                        (3.2, []), (3.6, ["left", "right"]), (3.9, [])]:
        lines = list(shown_at(output, time))
        assert len(lines) == len(words) and all(map(str.__contains__, lines, words)), time


@pytest.mark.parametrize("to", ["mp4", "mkv", "webm"])
def test_cues_that_are_not_utf8_are_kept(software, footage, to):
    clean = with_subtitles(footage, "latin.mkv", (b"0,200", b"0,800", b"d#j# vu"),
                           (b"1,200", b"1,800", "süß".encode()), options=("-write_crc32", 0))
    source = footage.write("latin-1.mkv", clean.read_bytes().replace(b"d#j#", b"d\xe9j\xe0"))
    output = software(source, "--preset", "fastest", to=to)
    assert [text for _, _, text in output.cues()] == ["d\ufffdj\ufffd vu", "süß"]
    assert output.warnings == {"SUBTITLE_TEXT_REPLACED"}


def test_text_stays_text_in_webvtt(software, footage):
    source = with_subtitles(footage, "signs.mkv", (b"0,200", b"1,000", b"<i>if</i> a < b & c"))
    cues = Package(software(source, to="m3u8").path).subtitles[0].segments[0].path.read_text()
    assert "<i>if</i> a &lt; b &amp; c" in cues


def flagged(footage, *subtitle_flags):
    cues = footage.write("one.srt", b"1\n00:00:00,200 --> 00:00:00,800\nwords\n")
    flags = [word for number, flag in enumerate(subtitle_flags)
             for word in (f"-disposition:s:{number}", flag)]
    return footage.clip("flags.mkv", "-c:a", "aac", "-default_mode", "passthrough", *flags,
                        "-disposition:a:0", "comment", "-disposition:a:1", "default",
                        "-metadata:s:a:0", "title=Régie", "-metadata:s:a:0", "MIXER=Studio B",
                        inputs=(*beeps(1), *beeps(1), "-i", cues, "-i", cues))


@pytest.mark.parametrize("to", ["mp4", "mov", "mkv"])
@pytest.mark.parametrize("flags, enabled", [(("0", "forced"), [0, 0]), (("0", "default"), [0, 1])])
def test_subtitles_that_were_off_stay_off(software, footage, flags, enabled, to):
    output = software(flagged(footage, *flags), to=to)
    assert [track["disposition"]["default"] for track in output.streams("subtitle")] == enabled
    assert [track["disposition"]["default"] for track in output.streams("audio")] == [0, 1]


def test_a_subtitle_track_without_cues_does_not_shift_the_others(software, footage):
    early, late = (footage.write(f"{at}.srt", b"1\n00:00:0%d,000 --> 00:00:0%d,500\nx\n" % (at, at))
                   for at in (0, 3))
    source = footage.clip("late cue.mkv", "-copyts", "-disposition:s:0", "default",
                          "-disposition:s:1", 0,
                          frames=100, inputs=("-i", late, "-i", early))
    output = software(source, "--duration", 2)
    assert [track["disposition"]["default"] for track in output.streams("subtitle")] == [1, 0]


def test_a_handlers_name_is_kept_unless_it_is_a_stock_one(software, footage):
    source = footage.with_sound("named.mp4", "-metadata:s:a", "handler_name=Boom mic")
    for to in "mp4", "mkv":
        assert tags_of(software(source, to=to).streams("audio")[0])["handler_name"] == "Boom mic"
    assert "handler_name" not in tags_of(software(source, to="mkv").video)
    assert "handler_name" in software(source, to="ts").notes


def test_a_tracks_title_and_flags_survive_mp4(software, footage):
    mp4 = software(flagged(footage, "0", "forced"))
    assert mp4.warnings == {"METADATA_DROPPED"} and mp4.notes.endswith(": MIXER")
    assert tags_of(mp4.streams("audio")[0])["handler_name"] == "Régie"
    back = software(mp4.path, to="mkv")
    assert back.streams("audio")[0]["disposition"]["comment"]
    assert back.streams("subtitle")[1]["disposition"]["forced"]
    if libavformat_version() >= (61, 0):
        assert tags_of(back.streams("audio")[0])["title"] == "Régie"


def test_what_a_track_loses_is_named(software, footage):
    source = flagged(footage, "0", "forced")
    assert "forced flag" in software(source, to="mov").notes
    assert "title, MIXER, comment flag" in software(source, to="ts").notes
    kept = software(source, to="mkv")
    assert not kept.notes and tags_of(kept.streams("audio")[0])["mixer"] == "Studio B"


CAMERA = ("-metadata", "com.example.lens=35 mm", "-metadata", "com.example.gps=48.85,2.29",
          "-movflags", "use_metadata_tags")


@pytest.mark.parametrize("to", ["mp4", "mov", "mkv"])
def test_a_cameras_tags_are_kept_but_for_the_place(software, footage, to):
    output = software(footage.clip("camera.mov", *CAMERA), "--codec", "copy", "--strict", to=to)
    assert tags_of(output.probe["format"])["com.example.lens"] == "35 mm"
    assert b"48.85" not in output.path.read_bytes()
    assert output.notes == "the location tag was dropped, for privacy"


def test_a_title_goes_before_custom_tags_in_mp4(software, footage):
    output = software(footage.clip("titled.mov", *CAMERA, "-metadata", "title=Day one"))
    assert b"\xa9nam" in output.path.read_bytes()
    assert "com.example.lens" in output.notes and output.warnings == {"METADATA_DROPPED"}


@pytest.mark.parametrize("name, rate, timecode, flags, to, expected", [
    ("in.mov", 25, "01:02:03:04", (), "mov", "01:02:03:04"),
    ("in.mov", 25, "01:02:03:04", ("--codec", "copy"), "mp4", "01:02:03:04"),
    ("in.mov", 25, "23:59:59:20", ("--start", 0.4), "mkv", "00:00:00:05"),
    ("in.mov", 25, "01:02:03:04", ("--fps", 50), "mov", "01:02:03:08"),
    ("in.mov", "30000/1001", "00:00:59;25", ("--start", 0.33), "mov", "00:01:00;07"),
    ("in.mxf", 25, "10:00:00:00", (), "mp4", "10:00:00:00")])
def test_the_timecode_is_the_first_frames(software, footage, name, rate, timecode, flags, to,
                                          expected):
    source = footage.clip(name, "-timecode", timecode, rate=rate)
    output = software(source, "--strict", *flags, to=to)
    assert tags_of(output.video)["timecode"] == expected


def test_a_timecode_that_is_dropped_is_named(software, footage):
    output = software(footage.clip("in.mov", "-timecode", "01:02:03:04"), to="ts")
    assert output.notes.endswith(": timecode") and output.warnings == {"METADATA_DROPPED"}


def marks_of(output):
    return {entry["side_data_type"]: entry.get("projection", entry.get("type"))
            for entry in output.video.get("side_data_list", [])}


@pytest.fixture
def immersive(footage):
    movie = Movie(footage.clip("in.mp4")).describe_video(side_by_side(), equirectangular())
    return footage.write("immersive.mp4", bytes(movie))


@pytest.mark.parametrize("to, flags", [("mp4", ("--height", 72)), ("mkv", ()),
                                       ("mp4", ("--codec", "copy")), ("mkv", ("--codec", "copy"))])
def test_the_marks_of_360_degrees_and_3d_are_kept(software, immersive, to, flags):
    output = software(immersive, "--strict", *flags, to=to)
    assert marks_of(output)["Spherical Mapping"] == "equirectangular"
    # In MP4, FFmpeg 9 reads another box over this one.
    assert (bytes(side_by_side()) in output.path.read_bytes() if to == "mp4"
            else marks_of(output)["Stereo 3D"] == "side by side")


@pytest.mark.parametrize("to, flags", [("ts", ()), ("mp4", ("--crop", "128x144+0+0")),
                                       ("mp4", ("--size", "200x200"))])
def test_marks_that_are_dropped_are_named(software, immersive, to, flags):
    output = software(immersive, *flags, to=to)
    assert marks_of(output) == {} and output.warnings == {"PICTURE_INFO_DROPPED"}
    assert "360-degree" in output.notes and "3D" in output.notes


def test_3d_that_only_the_video_tells_of_is_named(software, footage):
    source = footage.clip("packed.ts", "-x264-params", "frame-packing=3")
    assert "second view" in software(source).notes


@pytest.mark.parametrize("name, opacity, codec", [
    ("alpha.mov", 0.5, ("-c:v", "qtrle")), ("alpha.mov", 1, ("-c:v", "qtrle")),
    ("alpha.webm", 0.5, (*VP9, "-pix_fmt", "yuva420p")),
    ("alpha.webm", 1, (*VP9, "-pix_fmt", "yuva420p"))])
def test_transparency_is_named_if_there_is_any(software, footage, name, opacity, codec):
    source = footage.clip(name, filters=f"format=rgba,colorchannelmixer=aa={opacity}", codec=codec)
    assert ("transparency" in software(source).notes) == (opacity < 1)


@pytest.mark.parametrize("to", ["m4a", "MKA"])
def test_a_sound_file_has_only_sound(software, footage, to):
    output = software(flagged(footage, "0", "0"), "--strict", to=to)
    assert [track["codec_type"] for track in output.probe["streams"]] == ["audio"] * 2
    assert "no sound" in software.refusal(footage.clip("mute.mp4"), to=to, status=3)


@pytest.mark.parametrize("to", ["jpg", "png"])
@pytest.mark.parametrize("flags, size", [
    (("--size", "299x299", "--fit", "stretch"), (299, 299)), (("--size", "299x299"), (299, 299)),
    (("--crop", "255x143+0+0"), (255, 143)), (("--height", 73), (130, 73))])
def test_a_still_takes_any_size(transcode, footage, to, flags, size):
    path = transcode.folder / f"still.{to}"
    transcode.daemon.cli("run", footage.clip("in.mp4", first=77), path, *flags)
    still = Playback(path)
    assert still.size == size
    if flags == ("--size", "299x299"):
        assert still.pictures[0][[0, -1]].max() < 16
    else:
        # The last row and column are picture too: the corner's cell is white.
        assert still.numbers == [77] and still.pictures[0][-1, -1].min() > 230


def test_a_browsers_recording_is_declared_at_its_own_rate(software, footage):
    jitter = "settb=1/1000,setpts=N*1000/30+3*sin(N)"
    source = footage.clip("browser.webm", "-enc_time_base", "1/1000", "-live", 1, filters=jitter,
                          rate=30, frames=60, codec=VP9).read_bytes()
    # Browsers state no duration of a frame, so that element is made void.
    at = source.index(b"\x23\xe3\x83")
    length = 4 + (source[at + 3] & 0x0F)
    void = bytes([0xEC, 0x80 + length - 2]) + bytes(length - 2)
    source = source[:at] + void + source[at + length:]
    output = software(footage.write("no rate.webm", source), to="m3u8")
    assert Package(output.path).values("FRAME-RATE") == ["30.000"]


def interlaced(footage):
    return footage.clip("interlaced.ts", "-flags", "+ildct+ilme", "-crf", 10, rate=180, frames=180,
                        filters="framestep=3,interlace=lowpass=0")


def test_a_picture_for_each_field_raises_a_ladders_caps(software, footage):
    def cap(*flags):
        plan = software.daemon.cli.json("run", interlaced(footage), software.folder / "out.m3u8",
                                        "--ladder", 144, "--dry-run", *flags)["plan"]
        capped = next(step for step in plan["steps"] if "up to" in step)
        return int(capped.split("up to ")[1].split()[0])
    assert cap("--deinterlace", "field") == cap("--fps", 60) > 1.3 * cap()


def test_the_poster_is_deinterlaced_as_the_video_is(software, footage):
    for mode, combed in [("frame", False), ("off", True)]:
        output = software(interlaced(footage), "--poster", "--deinterlace", mode, to="m3u8")
        poster = Playback(output.path.with_name(f"{output.path.stem}-poster.jpg"))
        rows = poster.pictures[0][8:16, 48, 1].astype(int)
        assert (rows.max() - rows.min() > 128) == combed


@pytest.mark.parametrize("flags", [(), ("--codec", "copy"), ("--live",)])
def test_playlists_announce_captions(software, footage, flags):
    package = Package(software(footage.captioned(H264), *flags, to="m3u8").path)
    [captions] = package.captions
    assert captions["INSTREAM-ID"] == "CC1"
    assert package.values("CLOSED-CAPTIONS") == [captions["GROUP-ID"]]
    assert "urn:scte:dash:cc:cea-608:2015" in package.path.with_suffix(".mpd").read_text()
    assert Package(software(footage.clip("in.mp4"), *flags, to="m3u8").path).captions == []


def test_webvtt_beside_cmaf_is_tied_to_its_clock(software, footage):
    package = Package(software(flagged(footage, "0", "0"), to="m3u8").path)
    text = package.subtitles[0].segments[0].path.read_text()
    assert text.startswith("WEBVTT\nX-TIMESTAMP-MAP=MPEGTS:0,LOCAL:00:00:00.000\n\n")
