"""Copied and live video keeps its times, however its pictures are reordered and its clock steps."""

import itertools

import pytest

from harness.field_pictures import field_coded
from harness.footage import MPEG2, OPEN_H264, OPEN_HEVC, beeps
from harness.media import ffprobe

pytest_plugins = ["harness.media_fixtures"]


def times_since_keyframe(path):
    """Of the video's packets, from its first keyframe on."""
    probe = ffprobe(path, "-select_streams", "v", "-show_entries", "packet=pts_time,flags")
    found = list(itertools.dropwhile(lambda packet: "K" not in packet["flags"], probe["packets"]))
    return [float(packet["pts_time"]) - float(found[0]["pts_time"]) for packet in found]


@pytest.mark.parametrize("to", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("codec", [OPEN_H264, (*OPEN_H264, "-bf", 8), OPEN_HEVC, MPEG2],
                         ids=["h264", "h264-deep", "hevc", "mpeg2"])
def test_a_copy_of_matroska_that_begins_in_an_open_gop_keeps_its_times(software, footage, codec,
                                                                       to):
    whole = footage.with_sound("open.ts", "-g", 14, codec=codec)
    cut = footage.make("cut.mkv", "-i", whole, "-ss", 0.2, "-c", "copy")
    times = times_since_keyframe(cut)
    assert min(times) < 0
    output = software(cut, "--codec", "copy", to=to)
    assert times_since_keyframe(output.path) == pytest.approx(times, abs=0.001)


@pytest.mark.parametrize("dropped", [10, 11, 12])
def test_a_copy_of_matroska_that_begins_before_an_open_gop_keeps_its_times(software, footage,
                                                                           dropped):
    whole = footage.clip("open.ts", "-g", 14, codec=OPEN_H264, frames=50)
    cut = footage.make("cut.mkv", "-i", whole, "-c", "copy", "-copyinkf",
                       "-bsf:v", f"noise=drop=lt(n\\,{dropped})")
    times = times_since_keyframe(cut)
    assert min(times) < 0
    output = software(cut, "--codec", "copy")
    assert times_since_keyframe(output.path) == pytest.approx(times, abs=0.001)


@pytest.mark.parametrize("name, to, skipped", [
    ("fields.mkv", "mp4", 0), ("fields.mkv", "mkv", 0), ("fields.mkv", "ts", 0),
    ("fields.mkv", "mp4", 7), ("fields.ts", "mp4", 0)])
def test_a_copy_of_field_pictures_keeps_their_times(software, footage, name, to, skipped):
    source = field_coded(footage, name, skipped_fields=skipped)
    times = times_since_keyframe(source)
    assert times[:8] == pytest.approx([0, 0.02, -0.08, -0.06, -0.04, -0.02, 0.12, 0.14])
    output = software(source, "--codec", "copy", to=to)
    assert times_since_keyframe(output.path) == pytest.approx(times, abs=0.001)


@pytest.mark.parametrize("flags", [(), ("--live",)], ids=["file", "live"])
def test_field_pictures_in_matroska_are_encoded_at_their_times(software, footage, flags):
    output = software(field_coded(footage, "fields.mkv"), *flags)
    assert output.numbers == list(range(2, 24))
    assert [time - output.times[0] for time in output.times] == pytest.approx(
        [n / 25 for n in range(22)], abs=0.001)


@pytest.mark.parametrize("fields", [True, False], ids=["fields", "frames"])
def test_a_copy_of_matroska_whose_clock_restarts_keeps_its_order(software, footage, fields):
    half = field_coded(footage, "fields.mkv") if fields else footage.clip("frames.mkv", frames=24)
    times = times_since_keyframe(half)
    output = software(footage.joined(f"twice {half.name}", half, half), "--codec", "copy")
    assert times_since_keyframe(output.path) == pytest.approx(
        times + [0.96 + time for time in times], abs=0.001)


@pytest.mark.parametrize("flags, to", [(("--codec", "copy"), "mp4"), (("--live",), "mkv")],
                         ids=["copied", "live"])
@pytest.mark.parametrize("at, sound", itertools.product([24, 26, 49], [0, 1]))
def test_a_long_step_among_b_frames_is_kept_only_if_the_sound_goes_on(software, footage, flags, to,
                                                                      at, sound):
    source = footage.clip("step.mp4", "-x264-params", "b-adapt=0", "-c:a", "aac", frames=50,
                          filters=f"setpts=PTS+gte(N\\,{at})*30/TB",
                          inputs=beeps(32, rate=8000) * sound)
    output = software(source, *flags, to=to)
    assert output.numbers == list(range(50))
    assert [time - output.times[0] for time in output.times] == pytest.approx(
        [n / 25 + 30 * sound * (n >= at) for n in range(50)], abs=0.002)
    assert ("TIMESTAMPS_REPAIRED" in output.warnings) == (not sound)


@pytest.mark.parametrize("sound", ["aac", "libopus"])
def test_a_leap_of_both_tracks_of_an_mp4_loses_no_copied_sound(software, footage, sound):
    source = footage.with_sound("leap.mp4", "-c:a", sound, "-af", "asetpts=PTS+gte(T\\,0.99)*15/TB",
                                filters="setpts=PTS+gte(N\\,25)*15/TB", seconds=3)
    output = software(source, "--codec", "copy", "--audio-codec", "copy")
    output.assert_shows(range(75))
    output.assert_beeps(3, within=0.03)


@pytest.mark.parametrize("to", ["mp4", "m4a"])
def test_a_pause_in_the_copied_sound_of_a_slide_show_is_kept(software, footage, to):
    source = footage.clip("gap.mp4", "-c:a", "aac", "-af", "asetpts=PTS+gte(T\\,2)*15/TB",
                          rate="1/12", frames=5, inputs=beeps(45, rate=8000))
    output = software(source, to=to)
    assert float(output.streams("audio")[0]["duration"]) == pytest.approx(60, abs=0.2)


@pytest.mark.parametrize("flags", [("--codec", "copy"), ("--live",)], ids=["copied", "live"])
def test_slow_matroska_that_is_stored_after_its_sound_keeps_its_times(software, footage, flags):
    source = footage.clip("slow.mkv", "-x264-params", "b-adapt=0:rc-lookahead=30", "-g", 30,
                          "-c:a", "aac", rate=1, frames=30, inputs=beeps(30, rate=8000))
    packets = ffprobe(source, "-show_entries", "packet=codec_type")["packets"]
    assert [packet["codec_type"] for packet in packets].index("video") > 60
    output = software(source, *flags, to="mkv")
    assert output.numbers == list(range(30)) and not output.warnings
    assert [time - output.times[0] for time in output.times] == pytest.approx(range(30), abs=0.002)


@pytest.mark.parametrize("flags", [("--codec", "copy"), ("--live",)], ids=["copied", "live"])
def test_an_uneven_slide_show_with_b_frames_is_kept_whole(software, footage, flags):
    source = footage.clip("uneven.mp4", "-x264-params", "b-adapt=0", "-c:a", "aac", frames=6,
                          filters="setpts=(25*N-24*floor(N/3))/TB", inputs=beeps(102, rate=8000))
    output = software(source, *flags, to="mkv")
    assert output.numbers == list(range(6)) and not output.warnings
    assert [time - output.times[0] for time in output.times] == pytest.approx(
        [0, 25, 50, 51, 76, 101], abs=0.002)


def test_a_pause_among_b_frames_does_not_lengthen_a_copied_piece(software, footage):
    source = footage.clip("held.mp4", "-x264-params", "b-adapt=0",
                          filters="setpts=PTS+gte(N\\,1)*5/TB")
    output = software(source, "--codec", "copy", "--clip", "0-6", "--clip", "0-6")
    once = [n / 25 + 5 * (n > 0) for n in range(25)]
    output.assert_shows(2 * list(range(25)), times=once + [6 + time for time in once])


@pytest.mark.parametrize("frames", [20, 60])
def test_dts_that_are_all_far_too_early_move_no_picture(software, footage, frames):
    source = footage.clip("early.ts", "-bsf:v", "setts=pts=PTS+30/TB", frames=frames)
    software(source, "--live", to="mkv").assert_shows(range(frames))


@pytest.mark.parametrize("which", ["eq(N\\,12)", "eq(mod(N\\,33)\\,7)*lt(N\\,41)"])
def test_a_corrupt_pts_does_not_lengthen_a_copy(software, footage, which):
    source = footage.clip("corrupt.ts", "-bf", 0, "-bsf:v", f"setts=pts=PTS+{which}*60/TB",
                          frames=75)
    output = software(source, "--codec", "copy")
    output.assert_shows(range(75))
    assert "TIMESTAMPS_REPAIRED" in output.warnings


def test_a_copy_of_woven_frames_in_matroska_keeps_their_times(software, footage):
    source = footage.clip("woven.mkv", "-flags", "+ildct", codec=OPEN_H264, filters="setfield=tff")
    output = software(source, "--codec", "copy")
    assert times_since_keyframe(output.path) == pytest.approx(times_since_keyframe(source))
