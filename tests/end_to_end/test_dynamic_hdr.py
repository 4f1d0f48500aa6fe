"""HDR10+ and Dolby Vision stay on their frames from HEVC to HEVC, or are warned of."""

import pytest

from harness.dynamic_hdr import BARS, active_areas, dynamic_clip, rpu, told_numbers
from harness.media import ffmpeg, video
from harness.splitting import CARDS

pytest_plugins = ["harness.media_fixtures"]

HEVC = "--codec", "hevc"


@pytest.fixture(scope="module")
def source(footage):
    path = dynamic_clip(footage, "dynamic.mp4")
    assert told_numbers(path) == [(n, n, n) for n in range(14)]
    return path


def record_of(path):
    records = [data for data in video(path).get("side_data_list", []) if "dv_profile" in data]
    return [(record["dv_profile"], record["dv_level"], record["dv_bl_signal_compatibility_id"])
            for record in records]


def bars_of(path):
    return active_areas(ffmpeg("-i", path, "-c", "copy", "-f", "hevc", "-").stdout)


@pytest.mark.parametrize("to", ["mp4", "mkv"])
def test_each_frame_keeps_its_metadata(transcode, source, to):
    output = transcode(source, *HEVC, "--strict", "--preset", "fast", to=to)
    assert told_numbers(output.path) == [(n, n, n) for n in range(14)]
    assert record_of(output.path) == [(8, 1, 1)]
    assert bars_of(output.path) == {BARS}


def test_a_split_job_keeps_it(start_daemon, footage, tmp_path):
    long = dynamic_clip(footage, "long dynamic.mp4", count=120)
    cli = start_daemon(gpus=CARDS).cli
    result = cli.json("run", long, tmp_path / "out.mp4", *HEVC, "--strict", "--preset", "fastest")
    assert result["parts"] > 1 and result["decoder"] == "nvdec"
    assert told_numbers(tmp_path / "out.mp4") == [(n, n, n) for n in range(120)]
    assert record_of(tmp_path / "out.mp4") == [(8, 1, 1)]


def test_it_follows_frames_that_are_cut_and_dropped(transcode, source):
    output = transcode(source, *HEVC, "--strict", "--start", 1.5, "--fps", 1)
    assert told_numbers(output.path) == [(n, n, n) for n in range(3, 14, 2)]


@pytest.mark.parametrize("flags, bars", [(("--height", 72), (2, 6, 4, 8)),
                                         (("--rotate", 90), (16, 8, 4, 12)),
                                         (("--rotate", 180), (12, 4, 16, 8))])
def test_the_active_area_is_scaled_and_turned(software, source, flags, bars):
    assert bars_of(software(source, *HEVC, "--strict", *flags).path) == {bars}


@pytest.mark.parametrize("flags, why", [
    ((), "HEVC to HEVC"), ((*HEVC, "--hdr", "tonemap"), "tone-mapped"),
    ((*HEVC, "--crop", "192x32+0+0"), "cropped"), ((*HEVC, "--fade", 1), "edited"),
    ((*HEVC, "--clip", "1-3"), "edited")])
def test_what_would_be_untrue_is_dropped(software, source, flags, why):
    output = software(source, *flags)
    assert output.warnings == {"PICTURE_INFO_DROPPED"} and why in output.notes
    assert "HDR10+" in output.notes and "Dolby Vision" in output.notes
    assert {told[1:] for told in told_numbers(output.path)} == {(None, None)}
    assert not record_of(output.path)


def test_without_a_place_for_the_record_only_hdr10_plus_is_kept(software, source):
    output = software(source, *HEVC, to="ts")
    assert told_numbers(output.path) == [(n, n, None) for n in range(14)]
    assert "Dolby Vision" in output.notes and "HDR10+" not in output.notes


def test_an_rpu_that_leans_on_another_is_not_passed_off(software, footage):
    leaning = dynamic_clip(footage, "leaning.mp4", rpu_of=lambda n: rpu(n, reuses_mapping=n == 5))
    assert "some frames are without" in software.refusal(leaning, *HEVC, "--strict", status=3)


def test_hdr10_plus_that_begins_late_is_kept_or_warned_of(software, footage):
    late = dynamic_clip(footage, "late.mp4", rpu_of=None, has_hdr10_plus=lambda n: n == 8)
    told = told_numbers(software(late, *HEVC, "--strict", "--keyframe-interval", 4).path)
    assert told == told_numbers(late) and (told[0][1], told[8][1], told[13][1]) == (None, 8, 8)
    assert software(late).warnings == {"PICTURE_INFO_DROPPED"}
