"""Segments that are made on demand, in any order, join into what a whole transcode would give."""

import re
from fractions import Fraction

import numpy as np
import pytest

from harness.media import ffmpeg, ffprobe, video
from harness.numbered import numbered_clip, numbers, timed_numbers
from harness.pictures import rgb_frames
from harness.sound import samples
from harness.viewer import Viewer, join

ENCODED = ("--encoder", "software")


@pytest.fixture
def watch(shared_daemon, tmp_path):
    def begin(source, *flags, gpus="", folder="viewer"):
        report = shared_daemon(gpus).cli.json("play", source, *flags)
        viewer = Viewer(report["url"], tmp_path / folder)
        viewer.report = report
        return viewer
    return begin


def counted(media, name="counted.mp4", *options, **how):
    return numbered_clip(media, name, *options, **{"seconds": 9, "rate": 10, "gop": 25, **how})


def assert_same_frames(made, source):
    ours, theirs = timed_numbers(made), timed_numbers(source)
    assert [number for _, number in ours] == [number for _, number in theirs]
    assert [float(time - ours[0][0]) for time, _ in ours] == pytest.approx(
        [float(time - theirs[0][0]) for time, _ in theirs], abs=0.001)


@pytest.mark.parametrize("gpus", ["", "l4", "h100"])
def test_every_rung_has_each_frame_once_at_its_time(watch, media, gpus):
    source = counted(media, audio=True)
    viewer = watch(source, "--ladder", "64,32", gpus=gpus)
    assert [rung["encoder"] for rung in viewer.report["renditions"]] == ["copy", ""]
    assert viewer.report["duration"] == pytest.approx(9, abs=0.05)
    for rung in viewer.package.variants:
        assert rung.durations == pytest.approx([2.5, 2.5, 2.5, 1.5])
        made = viewer.joined(rung)
        assert_same_frames(made, source)
        assert timed_numbers(made)[0][0] == 0
        assert numbers(rung.alone(2, viewer.folder)) == list(range(50, 75))
        assert rung.bitrates()[0] <= int(rung.attributes["BANDWIDTH"])


@pytest.mark.parametrize("name, options, how", [
    ("in.mkv", (), {"rate": "24000/1001"}),
    ("in.ts", (), {}),
    ("in.flv", (), {}),
    ("open-gop.mp4", (), {"x264": "open-gop=1"}),
    ("one-gop.mp4", (), {"gop": 1000, "seconds": 12}),
    ("refresh.mp4", ("-tune", "zerolatency"), {"x264": "intra-refresh=1", "seconds": 14}),
    ("refresh.ts", ("-tune", "zerolatency"), {"x264": "intra-refresh=1", "seconds": 14}),
    ("interlaced.mov", ("-flags", "+ildct+ilme"), {"rate": 25}),
    ("in.avi", ("-c:v", "mpeg4", "-bf", 2, "-q:v", 2), {}),
    ("in.mpg", ("-c:v", "mpeg2video", "-bf", 2, "-q:v", 2), {"rate": 25}),
    ("no-duration.webm", ("-c:v", "libvpx", "-live", 1), {}),
    ("raw.h264", ("-bf", 0), {"rate": 25})])
def test_any_container_is_cut_where_the_playlist_says(watch, media, name, options, how):
    source = counted(media, name, *options, **how)
    viewer = watch(source, *ENCODED)
    [rung] = viewer.package.variants
    assert rung.durations[:-1] == pytest.approx([2] * (len(rung.durations) - 1), abs=0.003)
    assert numbers(viewer.joined(rung)) == numbers(source)


@pytest.mark.parametrize("name, how, copied", [
    ("in.mkv", {"rate": "24000/1001", "gop": 30}, True),
    ("open-gop.mp4", {"x264": "open-gop=1"}, False),
    ("one-gop.mp4", {"gop": 1000, "seconds": 12}, False),
    ("in.ts", {}, False)])
def test_the_top_rung_is_copied_only_where_each_segment_can_stand_alone(watch, media, name, how,
                                                                        copied):
    source = counted(media, name, **how)
    viewer = watch(source)
    assert (viewer.report["renditions"][0]["encoder"] == "copy") == copied
    assert any("not copied" in note for note in viewer.report["notes"]) != copied
    assert_same_frames(viewer.joined(viewer.package.variants[0]), source)


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_the_segments_of_different_encoders_follow_one_another(watch, media, tmp_path, codec):
    source = counted(media)
    viewers = [watch(source, "--codec", codec, "--quality", 20, gpus=gpus, folder=f"on-{gpus}")
               for gpus in ("", "h100", "l4")]
    rungs = [viewer.package.variants[0] for viewer in viewers]
    assert len({rung.attributes["CODECS"] for rung in rungs}) == 1
    for viewer, rung in zip(viewers, rungs):
        made = video(viewer.joined(rung))
        level = f"{made['level']:02x}" if codec == "h264" else f"L{made['level']}.90"
        assert rung.attributes["CODECS"].endswith(level)
    mixed = [rungs[number % 3].segments[number].path for number in range(len(rungs[0].segments))]
    assert_same_frames(join([rungs[2].segments[0].init, *mixed], tmp_path / "mixed.mp4"), source)


def test_a_pause_before_a_keyframe_does_not_mislead_the_remux(watch, media):
    source = counted(media, "pause.mp4", "-force_key_frames", "expr:gte(t,n_forced*2)", seconds=40,
                     gop=1000, retime="select='not(between(t,13.95,17.95))'")
    viewer = watch(source)
    shown = numbers(viewer.joined(viewer.package.variants[0]))
    assert list(dict.fromkeys(shown)) == numbers(source)


def test_the_aac_of_an_mp4_is_copied_with_its_times(watch, media):
    source = media.clip("surround.mp4", "-ac", 6, size="64x64", seconds=7)
    viewer = watch(source)
    assert viewer.package.audio[0].attributes["CHANNELS"] == "6"
    ours, theirs = (ffprobe(path, "-select_streams", "a", "-show_data_hash", "crc32",
                            "-show_entries", "packet=pts,data_hash")["packets"]
                    for path in (viewer.joined(viewer.package.audio[0]), source))
    assert [(p["pts"], p["data_hash"]) for p in ours] == [
        (p["pts"], p["data_hash"]) for p in theirs]


def test_aac_that_browsers_refuse_is_encoded(watch, media):
    source = media.make("main.mp4", "-i", media.clip(), "-c", "copy", "-c:a", "aac")
    main = source.with_name("main-profile.mp4")
    # Not every FFmpeg still encodes it. The profile is the first five bits of the configuration.
    data = bytearray(source.read_bytes())
    at = data.index(b"\x05\x80\x80\x80", data.rindex(b"esds")) + 5
    data[at] = data[at] & 7 | 1 << 3
    main.write_bytes(data)
    assert ffprobe(main, "-select_streams", "a", "-show_streams")["streams"][0]["profile"] == "Main"
    viewer = watch(main)
    assert viewer.package.variants[0].attributes["CODECS"].endswith("mp4a.40.2")
    [sound] = ffprobe(viewer.joined(viewer.package.audio[0]), "-show_streams")["streams"]
    assert sound["profile"] == "LC"


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv"])
@pytest.mark.parametrize("picture, sound", [(30, 3), (3, 30)])
def test_a_track_that_ends_long_before_the_other_goes_on(watch, media, name, picture, sound):
    source = media.make(name, "-f", "lavfi", "-i", f"color=s=64x64:r=5:d={picture}", "-f", "lavfi",
                        "-i", f"sine=r=8000:d={sound}", "-g", 10, "-c:v", "libx264", "-c:a", "aac")
    viewer = watch(source)
    for playlist in (viewer.package.variants[0], viewer.package.audio[0]):
        assert sum(playlist.durations) == pytest.approx(30, abs=0.2)
        segment = playlist.segments[10]
        alone = join([viewer.fetch(segment.init.name), viewer.fetch(segment.path.name)],
                     viewer.folder / "alone.mp4")
        packets = ffprobe(alone, "-show_packets")["packets"]
        begin = min(float(one["pts_time"]) for one in packets)
        end = max(float(one["pts_time"]) + float(one["duration_time"]) for one in packets)
        assert (begin, end) == pytest.approx(
            (sum(playlist.durations[:10]), sum(playlist.durations[:11])), abs=0.15)
        assert not ffmpeg("-i", alone, "-f", "null", "-").stderr
    assert (np.abs(samples(alone)).max() < 1e-3) == (sound == 3)


def test_a_slide_that_outlasts_a_segment_fills_it(watch, media):
    source = counted(media, "slides.mp4", seconds=30, rate=1, retime="select='not(mod(n,13))'")
    viewer = watch(source, *ENCODED, "--segment-duration", 4)
    shown = timed_numbers(viewer.joined(viewer.package.variants[0]))
    assert [(time, number) for time, number in shown if time < 27] == [
        (0, 0), (4, 0), (8, 0), (12, 0), (13, 13), (16, 13), (20, 13), (24, 13), (26, 26)]


def test_video_that_starts_late_has_a_picture_in_every_segment(watch, media):
    source = counted(media, "late.mkv", "-vf", "select='gte(t,2.5)'", seconds=6, audio=True)
    viewer = watch(source, *ENCODED)
    assert numbers(viewer.joined(viewer.package.variants[0])) == [25, 25, *range(25, 60)]


def test_a_start_an_end_and_a_frame_rate_apply(watch, media):
    viewer = watch(counted(media), "--start", 1.5, "--end", 7.5, "--fps", 5)
    assert timed_numbers(viewer.joined(viewer.package.variants[0])) == [
        (Fraction(n, 5), 15 + 2 * n) for n in range(30)]


def test_a_file_that_is_cut_short_lists_only_what_it_has(watch, media, tmp_path):
    whole = counted(media, "front.mp4", "-movflags", "+faststart", seconds=40).read_bytes()
    source = tmp_path / "short.mp4"
    source.write_bytes(whole[:len(whole) * 2 // 3])
    viewer = watch(source)
    assert "INPUT_CUT_SHORT" in viewer.report["warnings"]
    shown = numbers(viewer.joined(viewer.package.variants[0]))
    assert 100 < len(shown) < 390 and shown[:-5] == list(range(len(shown) - 5))


def worst_click(sound, rate, pitch):
    """Each sample of a pure tone follows from the two before. Returns the worst departure."""
    middle = sound[rate // 4:-rate // 4].astype(float)
    left = middle[2:] - 2 * np.cos(2 * np.pi * pitch / rate) * middle[1:-1] + middle[:-2]
    return abs(left).max() / abs(middle).max()


@pytest.mark.parametrize("name, codec, rate", [
    ("tone.mp4", "aac", 44100), ("tone.mkv", "aac", 48000), ("tone.mkv", "flac", 44100),
    ("tone.mkv", "libopus", 48000), ("tone.mkv", "pcm_s16le", 96000), ("tone.ts", "ac3", 48000)])
def test_a_steady_tone_has_no_click_at_a_seam(watch, media, name, codec, rate):
    source = media.make(name, "-f", "lavfi", "-i", "color=s=64x64:r=10:d=9", "-f", "lavfi", "-i",
                        f"sine=f=997:r={rate}:d=9", "-g", 10, "-c:v", "libx264", "-c:a", codec)
    viewer = watch(source, *ENCODED, "--segment-duration", 1, "--audio-codec", "aac")
    made = viewer.joined(viewer.package.audio[0])
    rate = min(rate, 48000)
    sound = samples(made, rate)
    assert len(sound) == pytest.approx(9 * rate, abs=0.06 * rate)
    assert worst_click(sound, rate, 997) < 0.005
    # Sides that were out of phase would cancel where they overlap.
    loudest = abs(sound[rate // 4:][:200 * 1800]).reshape(-1, 200).max(axis=1)
    assert loudest.min() > 0.8 * loudest.max()
    packets = ffprobe(made, "-show_entries", "packet=pts")["packets"]
    assert set(np.diff([packet["pts"] for packet in packets])) == {1024}


def test_sound_keeps_its_place_and_a_gap_in_it_is_silence(watch, media):
    source = media.make("gap.mkv", "-f", "lavfi", "-i", "color=s=64x64:r=10:d=10", "-f", "lavfi",
                        "-i", "sine=r=48000:d=10,aselect='not(between(t,3,7.5))'", "-g", 10,
                        "-c:v", "libx264", "-c:a", "flac", "-frame_size", 1024)
    viewer = watch(source, *ENCODED)
    sound = samples(viewer.joined(viewer.package.audio[0]))
    loud = np.flatnonzero(abs(sound) > 0.05) / 48000
    [gap] = np.flatnonzero(np.diff(loud) > 0.1)
    assert [loud[0], loud[gap], loud[gap + 1], loud[-1]] == pytest.approx([0, 3, 7.5, 10], abs=0.03)


def test_a_sound_file_plays_by_itself(watch, media):
    viewer = watch(media.make("tone.flac", "-f", "lavfi", "-i", "sine=f=997:r=48000:d=5"))
    assert viewer.report["sprites_url"] == ""
    assert worst_click(samples(viewer.joined(viewer.package.variants[0])), 48000, 997) < 0.005


CUES = """1
00:00:01,000 --> 00:00:02,000
First

2
00:00:29,000 --> 00:00:33,000
Across

3
00:01:05,000 --> 00:01:06,000
Last
"""


@pytest.mark.parametrize("kind", ["mkv", "mp4", "file"])
def test_each_cue_is_whole_in_the_segments_that_show_it(watch, media, tmp_path, kind):
    cues = tmp_path / "cues.srt"
    cues.write_text(CUES)
    source, flags = numbered_clip(media, seconds=70), ("--subtitles", f"{cues},lang=deu")
    if kind != "file":
        ffmpeg("-i", source, "-i", cues, "-c:v", "copy", *["-c:s", "mov_text"] * (kind == "mp4"),
               "-metadata:s:s:0", "language=deu", source := tmp_path / f"in.{kind}")
        flags = ()
    viewer = watch(source, *flags)
    [track] = viewer.package.subtitles
    assert track.attributes["LANGUAGE"] == "de"
    found = [re.findall(r"00:(\S+) --> 00:(\S+)\n(\w+)", viewer.fetch(one.path.name).read_text())
             for one in reversed(track.segments)]
    across = ("00:29.000", "00:33.000", "Across")
    assert found == [[("01:05.000", "01:06.000", "Last")], [across],
                     [("00:01.000", "00:02.000", "First"), across]]


def test_overlays_and_burnt_subtitles_keep_their_times(watch, media, tmp_path):
    cues = tmp_path / "cues.srt"
    cues.write_text("1\n00:00:01,000 --> 00:00:04,500\nWWWWWW\n")
    logo = media.make("white.png", "-f", "lavfi", "-i", "color=white:s=40x40", "-frames:v", 1)
    source = media.make("black.mp4", "-f", "lavfi", "-i", "color=s=320x180:r=2:d=8", "-g", 4)
    viewer = watch(source, "--overlay", f"{logo},at=top-left,from=3,to=6.5",
                   "--burn-subtitles", cues)
    pictures = rgb_frames(viewer.joined(viewer.package.variants[0]))
    assert [n for n, one in enumerate(pictures) if one[:90].max() > 200] == list(range(6, 13))
    assert [n for n, one in enumerate(pictures) if one[90:].max() > 100] == list(range(2, 9))


@pytest.mark.parametrize("name", ["in.mp4", "in.ts"])
def test_each_thumbnail_is_where_the_index_says(watch, media, name):
    viewer = watch(numbered_clip(media, name, seconds=125), "--sprites", 1)
    index = viewer.fetch(viewer.report["sprites_url"].rpartition("/")[2]).read_text()
    places = re.findall(r"(\S+\.jpg)#xywh=(\d+),(\d+),(\d+),(\d+)", index)
    assert len(places) == 125
    for second in (124, 100, 99, 0):
        sheet, x, y, width, height = places[second]
        ffmpeg("-y", "-i", viewer.fetch(sheet), "-vf", f"crop={width}:{height}:{x}:{y}",
               thumbnail := viewer.folder / "thumbnail.png")
        assert numbers(thumbnail) == [2 * second]


@pytest.mark.parametrize("flags, why", [
    (("--codec", "av1"), "H.264 or HEVC"), (("--audio-codec", "opus"), "but AAC"),
    (("--fps", 0.25), "no frame"), (("--tune", "qp=20"), "constant QP"),
    (("--loudness", -16), "unknown flag"),
    (("--codec", "copy"), "cannot be copied"), (("--device", "gpu:7"), "gpu:7"),
    (("--expires", "0"), "at least a second")])
def test_what_cannot_be_done_is_refused_at_once(daemon, media, flags, why):
    assert why in daemon.cli("play", counted(media, "in.ts"), *flags, status=2).stderr.decode()


def test_recordings_that_were_put_end_to_end_are_refused(daemon, media, tmp_path):
    (source := tmp_path / "twice.ts").write_bytes(2 * counted(media, "in.ts").read_bytes())
    assert b"clock starts again" in daemon.cli("play", source, status=3).stderr
