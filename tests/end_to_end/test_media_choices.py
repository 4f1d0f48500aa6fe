"""Choices beyond the defaults, and the combinations that are refused."""

import pytest

from harness.footage import H264, HEVC, MPEG2, VP9, X265_QUIET, beeps, cells
from harness.media import ffmpeg, ffprobe
from harness.playback import colour_error, read_number

pytest_plugins = ["harness.media_fixtures"]

EVERY_CODEC = pytest.mark.parametrize("codec", ["h264", "hevc", "av1"])


@pytest.mark.parametrize("flags, size", [
    (("--height", 108), (192, 108)), (("--width", 512), (512, 288)),
    (("--height", 101), (178, 100)), (("--size", "200x200", "--fit", "stretch"), (200, 200))])
def test_scaling(transcode, footage, flags, size):
    output = transcode(footage.clip("in.mp4", frames=3), *flags)
    assert (output.size, output.aspect) == (size, pytest.approx(size[0] / size[1]))
    output.assert_shows(range(3))


def test_contain_adds_black_bars(transcode, footage):
    output = transcode(footage.clip("in.mp4", frames=3), "--size", "256x256")
    picture = output.pictures[2]
    assert output.size == (256, 256)
    assert read_number(picture[56:200]) == 2 and colour_error(picture[56:200]) <= 12
    assert picture[:50].max() < 12 and picture[206:].max() < 12


def test_cover_keeps_the_middle(transcode, footage):
    output = transcode(footage.clip("in.mp4", frames=3), "--size", "192x144", "--fit", "cover")
    assert output.size == (192, 144)
    assert abs(output.pictures[0][90, 16::32] - cells(0)[2, 1:7].astype(int)).max() <= 12


@pytest.mark.parametrize("turned", [False, True])
def test_a_crop_is_measured_on_the_upright_picture(transcode, footage, turned):
    source = (footage.oriented("transpose=cclock", (0, 1, -1, 0), frames=3) if turned
              else footage.clip("in.mp4", frames=3))
    output = transcode(source, "--crop", "160x72+64+72")
    assert output.size == (160, 72)
    assert abs(output.pictures[0][18::36, 16::32] - cells(0)[2:, 2:7].astype(int)).max() <= 12


@EVERY_CODEC
def test_keyframes_come_at_the_chosen_interval(transcode, footage, codec):
    output = transcode(footage.clip("in.mp4", frames=50), "--codec", codec,
                       "--keyframe-interval", 0.6)
    assert output.keyframes == [0, 15, 30, 45]


@pytest.mark.parametrize("codec, profile, shown, pixels", [
    ("h264", "baseline", "Constrained Baseline", "yuv420p"), ("h264", "main", "Main", "yuv420p"),
    ("h264", "high", "High", "yuv420p"), ("hevc", "main10", "Main 10", "yuv420p10le")])
def test_profiles(transcode, footage, codec, profile, shown, pixels):
    output = transcode(footage.clip("in.mp4", frames=5), "--codec", codec, "--profile", profile,
                       "--preset", "fast")
    assert (output.video["profile"], output.video["pix_fmt"]) == (shown, pixels)
    output.assert_shows(range(5))


# The simulated NVENC ignores levels.
@pytest.mark.parametrize("codec, coded_as", [("h264", 41), ("hevc", 123), ("av1", 9)])
def test_levels(software, footage, codec, coded_as):
    output = software(footage.clip("in.mp4", frames=3), "--codec", codec, "--level", "4.1")
    assert output.video["level"] == coded_as


def busy(footage):
    """4 s that need about 1 Mbit/s at the default quality."""
    return footage.make("busy.mp4", "-f", "lavfi", "-i", "testsrc2=s=256x144:d=4", "-vf",
                        "noise=alls=25:allf=t", *H264, "-crf", 20)


def kilobits_each_second(output):
    packets = ffprobe(output.path, "-show_entries", "packet=size")["packets"]
    assert len(packets) == 100
    return [sum(int(p["size"]) for p in packets[n:n + 25]) / 125 for n in range(0, 100, 25)]


@EVERY_CODEC
def test_a_lower_quality_number_gives_a_larger_file(transcode, footage, codec):
    better, worse = (transcode(busy(footage), "--codec", codec, "--duration", 0.2, "--quality", q)
                     for q in (20, 40))
    # NVENC's own cap on a quality is lowest for AV1, and holds the better one back.
    least = 1.3 if transcode.on_gpu and codec == "av1" else 1.5
    assert better.path.stat().st_size > least * worse.path.stat().st_size


@EVERY_CODEC
@pytest.mark.parametrize("flags, average, most", [
    (("--bitrate", "300k"), 300, None), (("--bitrate", "300k", "--max-bitrate", "400k"), 300, 400),
    (("--bitrate", "300k", "--max-bitrate", "300k"), 300, 300),
    (("--quality", 15, "--max-bitrate", "300k"), None, 300)], ids=["vbr", "capped", "cbr", "cq"])
def test_bitrates_and_caps(transcode, footage, codec, flags, average, most):
    seconds = kilobits_each_second(transcode(busy(footage), "--codec", codec, *flags))
    if average:
        assert sum(seconds) / 4 == pytest.approx(average, rel=0.3)
    if most:
        # The buffer holds one second of a constant bitrate, and two of any other cap.
        # The simulator's AV1 is libaom, which holds a cap only roughly.
        slack = 1.05 if transcode.on_gpu and codec == "av1" else 1
        assert sum(seconds) <= slack * most * (4 + (1 if most == average else 2))


def test_a_live_cap_holds_in_software_av1(software, footage):
    output = software(busy(footage), "--live", "--codec", "av1", "--quality", 15, "--max-bitrate",
                      "300k")
    assert sum(kilobits_each_second(output)) <= 300 * 5
    assert "constant rate at the cap" in output.notes


def picture_digest(path):
    return ffmpeg("-i", path, "-an", "-fps_mode", "passthrough", "-f", "md5", "-").stdout


@pytest.mark.parametrize("name, codec, to", [
    ("in.mp4", H264, "mkv"), ("in.mp4", H264, "ts"), ("in.mkv", H264, "mp4"),
    ("in.ts", H264, "mp4"), ("in.flv", H264, "mov"), ("in.vob", MPEG2, "mkv"),
    ("in.ts", (*HEVC, "-x265-params", X265_QUIET), "mp4"), ("in.mkv", VP9, "webm")])
def test_copying_changes_no_picture(software, footage, name, codec, to):
    source = footage.with_sound(name, "-c:a", "ac3" if name == "in.vob" else "aac", codec=codec)
    output = software(source, "--codec", "copy", to=to)
    assert output.stages == ("", "", "copy")
    assert picture_digest(output.path) == picture_digest(source)
    output.assert_shows(range(50))
    output.assert_beeps(2, within=0.025)


def test_a_copy_keeps_its_rotation_and_needs_no_gpu(transcode, footage):
    source = footage.oriented("transpose=cclock", (0, 1, -1, 0), frames=4)
    output = transcode(source, "--codec", "copy", to="mov")
    assert output.video["side_data_list"][0]["rotation"] == -90
    assert output.report["devices"] == ["cpu"]


@pytest.mark.parametrize("flags, to, reason", [
    ("--codec h264", "webm", "WebM cannot hold h264"),
    ("--codec av1", "ts", "TS cannot hold av1"),
    ("--codec av1", "mov", "MOV cannot hold av1"),
    ("", "avi", "cannot tell the format"),
    ("--hdr keep", "mp4", "keeping HDR needs 10 bits"),
    ("--hdr keep --codec hevc --profile main", "mp4", "keeping HDR needs 10 bits"),
    ("--profile main10", "mp4", 'h264 has no profile "main10"'),
    ("--level 1.0", "mp4", "level 1.0 is too low for 256x144"),
    ("--level 4.7", "mp4", "is not a level"),
    ("--quality 52", "mp4", "from 1 to 51"),
    ("--quality 20 --bitrate 1M", "mp4", "bitrate"),
    ("--bitrate 2M --max-bitrate 1M", "mp4", "the maximum bitrate is below"),
    ("--bitrate 1k", "mp4", "from 8k to 800M"),
    ("--crop 200x100+100+0", "mp4", "does not lie inside the 256x144 picture"),
    ("--size 9000x100", "mp4", "max-picture-side"),
    ("--codec hevc --height 8", "mp4", "too small for HEVC"),
    ("--fps 5000", "mp4", "frame rate"),
    ("--start 3", "mp4", "past the input's end"),
    ("--keyframe-interval 601", "mp4", "at most 600 s"),
    ("--codec copy", "webm", "WebM cannot hold h264"),
    ("--codec copy --height 100", "mp4", "cannot be given a size"),
    ("--codec copy --quality 20", "mp4", "cannot be given a quality"),
    ("--codec copy --crop 16x16+0+0", "mp4", "cannot be given a crop"),
    ("--codec copy --fps 10", "mp4", "cannot be given a frame rate"),
    ("--codec copy --start 1", "mp4", "cannot be given a frame-exact start"),
    ("--codec copy --hdr tonemap", "mp4", "cannot be given tone mapping"),
    ("--codec copy --deinterlace field", "mp4", "cannot be given deinterlacing"),
    ("--codec copy --keyframe-interval 2", "mp4", "cannot be given a keyframe interval"),
    ("--codec copy --profile high", "mp4", "cannot be given a profile"),
    ("--audio-codec aac", "webm", "WebM cannot hold aac"),
    ("--audio-codec copy", "webm", "so it cannot be copied"),
    ("--audio-codec copy --audio-bitrate 64k", "mp4", "copied audio cannot be given"),
    ("--audio-codec none --audio-channels 2", "mp4", "an output with no audio"),
    ("--audio-bitrate 1k", "mp4", "from 8k to 1536k"),
    ("--audio-tracks 1", "mp4", "there is no audio track 1"),
    ("--audio-tracks 0,0", "mp4", "twice")])
def test_an_impossible_choice_is_refused_before_any_work(software, footage, flags, to, reason):
    source = footage.with_sound("in.mp4")
    assert reason in software.refusal(source, *flags.split(), to=to)
    assert reason in software.refusal(source, *flags.split(), "--dry-run", to=to)


def test_refusals_that_depend_on_the_source(software, footage):
    turned = footage.oriented("hflip", (-1, 0, 0, 1), frames=4)
    assert "lose the video's rotation" in software.refusal(turned, "--codec", "copy", to="mkv")
    assert "when its pictures are shown" in software.refusal(footage.clip("raw.h264"),
                                                             "--codec", "copy")
    assert "nothing is left" in software.refusal(footage.make("in.flac", *beeps(2)),
                                                 "--audio-codec", "none")
