"""Every shown frame once, at its own time, with the sound in step. Also the choices of time."""

import pytest

from harness.footage import H264, MPEG2, OPEN_H264, OPEN_HEVC, beeps
from harness.playback import Playback

pytest_plugins = ["harness.media_fixtures"]

MPEG4 = ("-c:v", "mpeg4", "-q:v", 3, "-bf", 2)
XVID = ("-c:v", "libxvid", "-q:v", 3, "-bf", 2)
COPIED_AND_ENCODED = pytest.mark.parametrize("sound", ["auto", "aac"])


@pytest.mark.parametrize("to", ["mp4", "mkv", "ts"])
def test_a_variable_frame_rate_is_kept(transcode, footage, to):
    kept = [n for n in range(50) if n % 7 in (0, 1, 4) or n > 44]
    source = footage.with_sound("vfr.mp4",
                                filters="select='lt(mod(n,7),2)+eq(mod(n,7),4)+gt(n,44)'")
    output = transcode(source, "--preset", "fast", to=to)
    output.assert_shows(kept, times=[n / 25 for n in kept])
    output.assert_beeps(2)


@pytest.mark.parametrize("rate, frames", [(0.2, 4), (30000 / 1001, 30), (240, 60)])
def test_low_odd_and_high_rates(transcode, footage, rate, frames):
    output = transcode(footage.clip("in.mov", rate=rate, frames=frames), "--preset", "fast")
    output.assert_shows(range(frames), rate=rate)
    assert float(output.probe["format"]["duration"]) == pytest.approx(frames / rate, abs=0.002)


def test_a_slide_show_keeps_its_long_pauses(transcode, footage):
    source = footage.clip("slides.mp4", "-c:a", "ac3", "-bf", 0, rate="1/12", frames=3,
                          inputs=beeps(36, rate=32000))
    output = transcode(source)
    output.assert_shows(range(3), rate=1 / 12)
    assert "leap" not in output.notes


@pytest.mark.parametrize("to", ["mp4", "mkv"])
def test_an_edit_list_hides_what_it_cuts(transcode, footage, to):
    source = footage.make("edited.mp4", "-ss", 0.28, "-i", footage.with_sound("in.mp4"),
                          "-c", "copy")
    output = transcode(source, to=to)
    output.assert_shows(range(7, 50))
    output.assert_beeps(2, first=0.12)


@pytest.mark.parametrize("codec", [OPEN_H264, OPEN_HEVC, MPEG2], ids=["h264", "hevc", "mpeg2"])
def test_open_gops_whole_and_cut_anywhere(transcode, footage, codec):
    whole = footage.with_sound("open.ts", "-g", 13, "-pes_payload_size", 0, codec=codec)
    transcode(whole).assert_shows(range(50))
    data = whole.read_bytes()
    output = transcode(footage.write("cut.ts", data[len(data) // 3:]), nvdec=None)
    assert output.numbers[-23:] == list(range(27, 50))
    assert output.beeps()[-1] == pytest.approx(output.times[35 - 50], abs=0.012)
    # libavcodec's HEVC decoder also shows the pictures before the first keyframe, as best it can.
    if output.report["decoder"] != "hevc":
        output.assert_shows(range(output.numbers[0], 50))


@pytest.mark.parametrize("name", ["telecine.m2v", "telecine.vob"])
def test_soft_telecine_gives_the_films_frames(transcode, footage, name):
    source = footage.soft_telecine()
    if name.endswith("vob"):
        source = footage.make(name, "-fflags", "+genpts", "-i", source, "-c", "copy")
    output = transcode(source)
    assert output.numbers == list(range(24))
    assert output.times == pytest.approx([n * 1.001 / 24 for n in range(24)], abs=0.02)


@pytest.mark.parametrize("name, codec", [
    ("raw.h264", H264), ("raw.hevc", OPEN_HEVC), ("raw.m2v", MPEG2),
    ("raw.m4v", (*MPEG4, "-f", "m4v"))])
def test_a_bare_stream_runs_at_its_own_rate(transcode, footage, name, codec):
    transcode(footage.clip(name, codec=codec, rate=30)).assert_shows(range(25), rate=30)


@pytest.mark.parametrize("name, codec", [
    ("h264.avi", H264), ("mpeg4.avi", MPEG4), ("mpeg2.vob", MPEG2)])
def test_b_frames_with_few_or_no_presentation_times(transcode, footage, name, codec):
    source = footage.with_sound(name, "-c:a", "mp2", codec=codec)
    output = transcode(source)
    output.assert_shows(range(50))
    output.assert_beeps(2, within=0.1 if name.endswith("avi") else 0.012)


def test_packed_b_frames_do_not_judder(transcode, footage):
    source = footage.with_sound("xvid.avi", "-c:a", "mp2", codec=XVID)
    output = transcode(source)
    # libxvid never writes its last pictures, and leaves a gap among its first.
    assert output.numbers == Playback(source).numbers
    steady = output.times[5:47]
    assert steady == pytest.approx([steady[0] + n / 25 for n in range(42)], abs=0.002)
    assert steady[0] == pytest.approx(0.2, abs=0.045)


def test_timestamps_that_stand_still(transcode, footage):
    source = footage.with_sound("stuck.mkv", "-bf", 0, "-bsf:v", "setts=ts=0", "-c:a", "flac")
    output = transcode(source)
    output.assert_shows(range(50))
    output.assert_beeps(2)


@COPIED_AND_ENCODED
def test_a_clock_that_wraps(transcode, footage, sound):
    source = footage.with_sound("wrap.ts", "-output_ts_offset", 2**33 / 90000 - 2.4)
    output = transcode(source, "--audio-codec", sound)
    output.assert_shows(range(50))
    output.assert_beeps(2)


def test_a_leap_of_ten_hours_makes_no_duplicates(transcode, footage):
    source = footage.clip("leap.ts", "-bf", 0, filters="setpts='PTS+gte(N,12)*36000/TB'")
    output = transcode(source)
    output.assert_shows(range(25))
    assert "clock leaps" in output.notes


@COPIED_AND_ENCODED
@pytest.mark.parametrize("offsets", [(10, 5000), (5000, 10), (10, 10)],
                         ids=["forwards", "backwards", "restart"])
def test_recordings_joined_end_to_end(transcode, footage, offsets, sound):
    parts = [footage.with_sound("part.ts", "-output_ts_offset", offset, first=50 * n)
             for n, offset in enumerate(offsets)]
    output = transcode(footage.joined("joined.ts", *parts), "--audio-codec", sound)
    assert output.numbers == list(range(100))
    assert output.times == pytest.approx([n / 25 for n in range(100)], abs=0.06)
    heard_at = [output.times[n] for n in (10, 35, 60, 85)]
    assert output.beeps() == pytest.approx(heard_at, abs=0.035)


@COPIED_AND_ENCODED
@pytest.mark.parametrize("to", ["mp4", "mkv"])
def test_sound_that_starts_late(software, footage, sound, to):
    source = footage.clip("late.mkv", "-c:a", "ac3", rate=2, frames=52,
                          inputs=("-itsoffset", 24, *beeps(2)))
    output = software(source, "--audio-codec", sound, to=to)
    output.assert_shows(range(52), rate=2)
    output.assert_beeps(2, first=24.4)


def test_video_that_starts_late(transcode, footage):
    source = footage.with_sound("late.mkv", "-c:a", "flac", frames=25, filters="setpts=PTS+1/TB")
    output = transcode(source)
    output.assert_shows(range(25))
    output.assert_beeps(2, first=-0.6)


@COPIED_AND_ENCODED
def test_a_gap_in_the_sound_stays_a_gap(software, footage, sound):
    source = footage.with_sound("gap.mkv", "-c:a", "ac3", "-bsf:a",
                                r"noise=drop=between(pts*tb\,0.7\,1.2)")
    software(source, "--audio-codec", sound).assert_beeps(2)


@pytest.mark.parametrize("fps, numbers", [
    (5, range(0, 25, 5)), (50, [n // 2 for n in range(50)]),
    (29.97, [int(n * 25 * 1.001 / 30 + 0.015) for n in range(30)])])
def test_fps_gives_the_picture_shown_at_each_instant(transcode, footage, fps, numbers):
    output = transcode(footage.with_sound("in.mp4", seconds=1), "--fps", fps)
    output.assert_shows(numbers, rate=fps)
    output.assert_beeps(1)
    assert output.video["r_frame_rate"] == ("30000/1001" if fps == 29.97 else f"{fps}/1")


@pytest.mark.parametrize("name, codec, sound", [
    ("in.mp4", H264, "aac"), ("in.mkv", OPEN_HEVC, "flac"), ("in.ts", OPEN_H264, "ac3"),
    ("in.vob", MPEG2, "mp2"), ("in.avi", MPEG4, "pcm_s16le"), ("in.flv", H264, "aac")])
def test_start_and_duration_are_exact_to_the_frame(transcode, footage, name, codec, sound):
    source = footage.with_sound(name, "-c:a", sound, codec=codec, seconds=4)
    output = transcode(source, "--start", 2.2, "--duration", 1.4)
    # B-frames put an AVI's first picture one frame after its first sound.
    first = 54 if name.endswith("avi") else 55
    output.assert_shows(range(first, first + 35))
    output.assert_beeps(2, first=0.2, within=0.05 if name.endswith("avi") else 0.025)
    assert float(output.probe["format"]["duration"]) == pytest.approx(1.4, abs=0.06)
    assert "cut short" not in output.notes


def test_start_in_a_stream_without_timestamps(transcode, footage):
    output = transcode(footage.clip("raw.h264"), "--start", 0.6, "--duration", 10)
    output.assert_shows(range(15, 25))
