"""Colour and HDR: the same colours on screen, and tags that say so."""

import numpy as np
import pytest

from harness.footage import COLOURS, H264, HEVC, MASTERING, X265_QUIET
from harness.playback import Playback, read_cells

pytest_plugins = ["harness.media_fixtures"]

BT709 = ("bt709", "bt709", "bt709", "tv")
BT601 = ("smpte170m", "smpte170m", "smpte170m", "tv")


def tags(primaries, transfer, matrix, *_):
    return "-color_primaries", primaries, "-color_trc", transfer, "-colorspace", matrix


@pytest.mark.parametrize("size, matrix, expected", [
    ("256x144", "bt601", BT601), ("1278x64", "bt601", BT601), ("1280x64", "bt709", BT709),
    ("160x576", "bt601", BT601), ("160x578", "bt709", BT709)])
def test_untagged_video_is_taken_by_its_size(transcode, footage, size, matrix, expected):
    output = transcode(footage.clip("in.mp4", size=size, matrix=matrix, frames=3))
    assert output.colour_tags == expected
    output.assert_shows(range(3))


def test_untagged_hd_keeps_its_colours_when_made_small(transcode, footage):
    source = footage.clip("in.mp4", size="1280x720", matrix="bt709", frames=2)
    output = transcode(source, "--height", 144)
    assert output.colour_tags == BT709
    output.assert_shows(range(2))


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1"])
def test_tags_are_kept_in_every_codec(transcode, footage, codec):
    source = footage.clip("in.mp4", *tags(*BT709), matrix="bt709", frames=3)
    output = transcode(source, "--codec", codec, to="mkv")
    assert output.colour_tags == BT709
    assert output.frames[0]["color_space"] == "bt709"
    output.assert_shows(range(3))


def test_tags_that_only_the_container_has(transcode, footage):
    bare = footage.clip("in.mp4", matrix="bt709", frames=3)
    output = transcode(footage.make("tagged.mkv", "-i", bare, "-c", "copy", *tags(*BT709)))
    assert output.colour_tags == BT709
    output.assert_shows(range(3))


def test_full_range_becomes_limited(transcode, footage):
    output = transcode(footage.clip("in.mp4", pixels="yuvj420p", frames=3))
    assert (output.video["pix_fmt"], output.video["color_range"]) == ("yuv420p", "tv")
    output.assert_shows(range(3))


def test_a_change_of_matrix_mid_stream_is_converted(transcode, footage):
    source = footage.joined(
        "matrices.h264", footage.clip("a.h264", *tags(*BT709), matrix="bt709", frames=4),
        footage.clip("b.h264", *tags(*BT601), first=4, frames=4))
    output = transcode(source)
    assert output.colour_tags == BT709
    output.assert_shows(range(8))


@pytest.mark.parametrize("name, codec, pixels", [
    ("png.mov", ("-c:v", "png"), "rgba"), ("rgb.mkv", ("-c:v", "libx264rgb"), "rgb24"),
    ("deep.mkv", ("-c:v", "ffv1"), "gbrp12le"), ("bottom-up.avi", ("-c:v", "rawvideo"), "bgr24"),
    ("rgb-hevc.mp4", (*HEVC, "-x265-params", X265_QUIET), "gbrp")])
def test_rgb_sources(transcode, footage, name, codec, pixels):
    output = transcode(footage.clip(name, codec=codec, pixels=pixels, frames=3), nvdec=False)
    output.assert_shows(range(3))
    assert output.video["color_space"] == "bt709"


def test_a_gif_with_its_palette(transcode, footage):
    source = footage.clip("in.gif", codec=(), pixels="rgb24", rate=10, frames=5,
                          filters="split[a][b];[a]palettegen[p];[b][p]paletteuse")
    transcode(source, nvdec=False).assert_shows(range(5), rate=10)


@pytest.mark.parametrize("name, codec, pixels", [
    ("grey.mkv", ("-c:v", "ffv1"), "gray"), ("grey16.mkv", ("-c:v", "ffv1"), "gray16le"),
    ("grey.mp4", (*H264, "-color_range", "pc"), "gray")])
def test_grey_sources(transcode, footage, name, codec, pixels):
    output = transcode(footage.clip(name, codec=codec, pixels=pixels, frames=3), nvdec=None)
    assert output.numbers == [0, 1, 2]
    cells = read_cells(output.pictures[0])
    assert np.ptp(cells, axis=2).max() <= 3
    assert list(cells[3, :, 1]) == pytest.approx([0, 20, 60, 100, 140, 180, 225, 255], abs=4)


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
@pytest.mark.parametrize("codec, to", [("hevc", "mp4"), ("hevc", "ts"), ("av1", "webm")])
def test_hevc_and_av1_keep_hdr(transcode, footage, transfer, codec, to):
    source = Playback(footage.hdr(transfer))
    output = transcode(source.path, "--codec", codec, "--quality", 15, to=to)
    assert output.video["pix_fmt"] == "yuv420p10le"
    assert output.colour_tags == ("bt2020", transfer, "bt2020nc", "tv")
    assert output.numbers == list(range(14))
    # SVT-AV1's fastest preset is the roughest.
    most = 7 if output.stages[2] == "libsvtav1" else 5
    assert abs(read_cells(output.pictures[5]) - read_cells(source.pictures[5])).max() <= most
    if transfer == "smpte2084":
        light, display = output.side_data("Content light"), output.side_data("Mastering display")
        assert (light["max_content"], light["max_average"]) == (800, 300)
        values = [np.divide(*map(int, display[key].split("/")))
                  for key in ("red_x", "green_y", "blue_x", "max_luminance", "min_luminance")]
        assert values == pytest.approx([0.68, 0.69, 0.15, 1000, 0.005], abs=0.0001)


@pytest.mark.parametrize("mastering, key, value", [
    # The luminance is in nits, and not in ten-thousandths of one.
    ("G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(1000,50)", "red_x", 0.68),
    ("G(0,0)B(0,0)R(0,0)WP(0,0)L(10000000,50)", "max_luminance", 1000)])
@pytest.mark.parametrize("codec, to", [("hevc", "mkv"), ("hevc", "ts"), ("av1", "mp4")])
def test_the_valid_half_of_mastering_data_is_kept(transcode, footage, mastering, key, value,
                                                  codec, to):
    output = transcode(footage.hdr(mastering=mastering), "--codec", codec, to=to)
    kept = output.side_data("Mastering display")[key]
    assert np.divide(*map(int, kept.split("/"))) == pytest.approx(value, abs=0.0001)


def test_an_impossible_luminance_does_not_become_a_possible_one(transcode, footage):
    source = Playback(footage.hdr(mastering=MASTERING.replace("L(10000000", "L(400000000")))
    if "max_luminance" in source.side_data("Mastering display"):
        pytest.skip("this FFmpeg does not check the range of a luminance")
    display = transcode(source.path, "--codec", "hevc").side_data("Mastering display")
    assert "red_x" in display and "max_luminance" not in display


@pytest.mark.parametrize("transfer, flags", [
    ("smpte2084", ()), ("arib-std-b67", ()), ("smpte2084", ("--codec", "hevc", "--hdr", "tonemap")),
    ("smpte2084", ("--codec", "hevc", "--profile", "main"))])
def test_tone_mapping(transcode, footage, transfer, flags):
    output = transcode(footage.hdr(transfer), "--quality", 10, *flags)
    assert (output.video["pix_fmt"], output.colour_tags) == ("yuv420p", BT709)
    assert not output.side_data("Mastering display") and "side_data_list" not in output.video
    assert output.numbers == list(range(14))
    # The footage began as SDR, so it comes back near that, less some room for highlights.
    colours, greys = read_cells(output.pictures[0])[2:]
    assert abs(colours - COLOURS).max() < 55
    assert np.ptp(greys, axis=1).max() <= 4
    assert greys[0, 1] <= 3 and greys[-1, 1] > 200 and min(np.diff(greys[:, 1])) > 8


def test_a_portrait_hdr_clip_stays_on_the_gpu(transcode, footage):
    flat = footage.hdr("arib-std-b67", size="640x360", frames=3)
    source = footage.with_matrix(flat, (0, -1, 1, 0), "phone.mp4")
    output = transcode(source, "--height", 320)
    assert (output.size, output.colour_tags) == ((180, 320), BT709)
    upright = read_cells(np.rot90(output.pictures[0], -1))
    assert abs(upright[2] - COLOURS).max() < 55


def dolby_vision(footage, profile):
    """HLG whose header has a Dolby Vision record, in place of its bitrate box."""
    data = footage.hdr("arib-std-b67").read_bytes()
    at = data.rindex(b"btrt")
    record = b"dvvC" + bytes([1, 0, profile << 1, 0x0D, 0x40]).ljust(12, b"\0")
    return footage.write(f"dolby{profile}.mp4", data[:at] + record + data[at + len(record):])


def test_dolby_vision_8_keeps_its_base_layer(transcode, footage):
    output = transcode(dolby_vision(footage, 8), "--codec", "hevc", "--hdr", "keep")
    assert output.colour_tags == ("bt2020", "arib-std-b67", "bt2020nc", "tv")
    assert "dynamic HDR metadata" in output.notes
    assert b"dvvC" not in output.path.read_bytes()


def test_dolby_vision_5_is_refused(software, footage):
    assert "Dolby Vision profile 5" in software.refusal(dolby_vision(footage, 5), status=3)


@pytest.mark.parametrize("codec, pixels", [("h264", "yuv420p"), ("hevc", "yuv420p10le")])
def test_ten_bit_sdr_is_not_tone_mapped(transcode, footage, codec, pixels):
    source = footage.clip("in.mp4", "-x265-params", X265_QUIET, codec=HEVC, pixels="yuv420p10le",
                          frames=3)
    output = transcode(source, "--codec", codec)
    assert output.video["pix_fmt"] == pixels
    output.assert_shows(range(3))
