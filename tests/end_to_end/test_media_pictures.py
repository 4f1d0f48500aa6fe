"""What comes out by default: codecs, shapes and sizes, and which stage runs where."""

import re

import numpy as np
import pytest

from harness.footage import AV1, H264, HEVC, MPEG2, VP9, X265_QUIET
from harness.media import ffmpeg
from harness.playback import Playback, colour_error, read_number

pytest_plugins = ["harness.media_fixtures"]

X265 = (*HEVC, "-x265-params", X265_QUIET)


def test_the_default_is_h264_in_mp4_with_its_index_first(transcode, footage):
    output = transcode(footage.with_sound("in.mkv"), "--preset", "balanced")
    output.assert_shows(range(50))
    output.assert_beeps(2, first=Playback(footage.with_sound("in.mkv")).beeps()[0])
    assert (output.video["codec_name"], output.video["pix_fmt"]) == ("h264", "yuv420p")
    assert output.size == (256, 144)
    data = output.path.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    assert output.report["devices"] == ["gpu:0" if transcode.on_gpu else "cpu"]


@pytest.mark.parametrize("to, flags, codec, tag", [
    ("MP4", ("--codec", "hevc"), "hevc", "hvc1"), ("mov", ("--codec", "hevc"), "hevc", "hvc1"),
    ("mkv", ("--codec", "hevc"), "hevc", None), ("ts", ("--codec", "hevc"), "hevc", None),
    ("mov", (), "h264", "avc1"), ("mkv", (), "h264", None), ("ts", (), "h264", None),
    ("webm", (), "av1", None), ("mp4", ("--codec", "av1"), "av1", "av01")])
def test_each_container_and_codec(transcode, footage, to, flags, codec, tag):
    output = transcode(footage.with_sound("in.mp4", seconds=1), "--preset", "fast", *flags, to=to)
    assert output.video["codec_name"] == codec
    assert tag in (None, output.video["codec_tag_string"])
    output.assert_shows(range(25))
    output.assert_beeps(1)


@pytest.mark.parametrize("name, codec, pixels", [
    ("hevc.mp4", X265, "yuv420p"), ("hevc10.ts", X265, "yuv420p10le"),
    ("hevc444.mkv", X265, "yuv444p"), ("av1.mp4", AV1, "yuv420p"), ("vp9.webm", VP9, "yuv420p"),
    ("vp9-10.webm", VP9, "yuv420p10le"), ("vp8.webm", ("-c:v", "libvpx"), "yuv420p"),
    ("mpeg2.vob", MPEG2, "yuv420p"), ("mpeg1.mpg", ("-q:v", 3, "-bf", 2), "yuv420p"),
    ("mpeg4.mp4", ("-c:v", "mpeg4", "-q:v", 3, "-bf", 2), "yuv420p"),
    ("h264.flv", H264, "yuv420p"),
    *(("mjpeg.avi", ("-c:v", "mjpeg"), f"yuvj{chroma}p") for chroma in (420, 422, 444)),
    ("fragmented.mp4", (*H264, "-movflags", "frag_keyframe+empty_moov"), "yuv420p")])
def test_what_nvdec_can_decode_is_decoded_there(transcode, footage, name, codec, pixels):
    transcode(footage.clip(name, codec=codec, pixels=pixels)).assert_shows(range(25))


@pytest.mark.parametrize("name, codec, pixels", [
    ("prores.mov", ("-c:v", "prores"), "yuv422p10le"), ("h264-10.mkv", H264, "yuv420p10le"),
    ("h264-422.mp4", H264, "yuv422p"), ("h264-444.mp4", H264, "yuv444p"),
    ("lossless.mp4", (*H264, "-qp", 0), "yuv420p"),
    ("wmv2.wmv", ("-c:v", "wmv2", "-q:v", 3), "yuv420p"),
    ("theora.ogv", ("-c:v", "libtheora", "-q:v", 9), "yuv420p"),
    ("411.mkv", ("-c:v", "ffv1"), "yuv411p"), ("packed.avi", ("-c:v", "rawvideo"), "yuyv422")])
def test_the_rest_is_decoded_in_software(transcode, footage, name, codec, pixels):
    output = transcode(footage.clip(name, codec=codec, pixels=pixels), nvdec=False)
    output.assert_shows(range(25))
    assert output.video["pix_fmt"] == "yuv420p"


def test_an_old_card_leaves_av1_to_software(shared_daemon, footage, tmp_path):
    report = shared_daemon("t4").cli.json("run", footage.clip("av1.mp4", codec=AV1),
                                          tmp_path / "out.mp4")
    output = Playback(tmp_path / "out.mp4", report)
    output.assert_shows(range(25))
    assert output.stages == ("libdav1d", "cuda", "nvenc")
    assert "av1" in output.notes


def test_sixteen_reference_frames(transcode, footage):
    source = footage.clip("refs.mp4", "-g", 90, "-refs", 16, "-bf", 8, "-b_strategy", 0, frames=90,
                          rate=90)
    transcode(source).assert_shows(range(90), rate=90)


def test_h264_that_does_not_say_how_far_it_reorders(transcode, footage):
    plain = footage.clip("plain.h264", "-g", 50, "-b_strategy", 0)
    trace = ffmpeg("-i", plain, "-c", "copy", "-bsf:v", "trace_headers", "-f", "null", "-",
                   level="info").stderr
    kept = int(re.search(rb"(\d+) +vui_parameters_present_flag", trace)[1])
    _, sps, rest = plain.read_bytes().split(b"\0\0\0\1", 2)
    # The same sequence parameter set, ended where its VUI began.
    bits = "".join(f"{byte:08b}" for byte in sps)[:kept] + "01"
    bits += "0" * (-len(bits) % 8)
    sps = int(bits, 2).to_bytes(len(bits) // 8, "big")
    source = footage.write("no-vui.h264", b"\0\0\0\1".join([b"", sps, rest]))
    transcode(source).assert_shows(range(25))


@pytest.mark.parametrize("width, height, nvdec, nvenc", [
    (144, 80, True, False), (32, 16, False, False), (5120, 64, False, False)])
def test_sizes_beyond_the_gpu(transcode, footage, width, height, nvdec, nvenc):
    source = footage.clip("in.mp4", "-crf", 5, size=f"{width}x{height}", frames=5, matrix="bt709"
                          if width > 1280 else "bt601")
    output = transcode(source, "--quality", 5, "--preset", "balanced", nvdec=nvdec, nvenc=nvenc)
    assert output.size == (width, height)
    assert output.numbers == list(range(5))
    assert (f"{width}x{height}" in output.notes) == transcode.on_gpu


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1"])
@pytest.mark.parametrize("frames", [1, 2])
def test_the_shortest_videos(transcode, footage, codec, frames):
    output = transcode(footage.clip("in.mp4", frames=frames), "--codec", codec, "--preset", "fast")
    output.assert_shows(range(frames))
    assert float(output.probe["format"]["duration"]) == pytest.approx(frames / 25, abs=0.002)


@pytest.mark.parametrize("stored_by, matrix", [
    ("transpose=cclock", (0, 1, -1, 0)), ("transpose=clock", (0, -1, 1, 0)),
    ("hflip,vflip", (-1, 0, 0, -1)), ("hflip", (-1, 0, 0, 1)), ("vflip", (1, 0, 0, -1)),
    ("transpose=cclock_flip", (0, 1, 1, 0)), ("transpose=clock_flip", (0, -1, -1, 0))])
def test_rotated_and_mirrored_video_is_turned_upright(transcode, footage, stored_by, matrix):
    output = transcode(footage.oriented(stored_by, matrix, frames=4))
    assert output.size == (256, 144)
    output.assert_shows(range(4))
    assert "side_data_list" not in output.video


@pytest.mark.parametrize("stored_by, message", [
    ("transpose=clock", "rotate=90"), ("hflip,vflip", "rotate=180"),
    ("transpose=cclock", "rotate=270"), ("hflip", "flip=horizontal")])
def test_a_turn_that_only_the_bitstream_tells(transcode, footage, stored_by, message):
    source = footage.clip("turned.ts", "-bsf:v",
                          f"h264_metadata=display_orientation=insert:{message}",
                          filters=stored_by, frames=4)
    transcode(source).assert_shows(range(4))


def test_height_means_the_height_as_shown(transcode, footage):
    source = footage.oriented("transpose=cclock", (0, 1, -1, 0), frames=4, size="360x640")
    output = transcode(source, "--height", 320)
    assert output.size == (180, 320)
    output.assert_shows(range(4))


@pytest.mark.parametrize("flags, to, size", [
    ((), "mp4", (192, 144)), (("--codec", "hevc"), "ts", (192, 144)), ((), "webm", (192, 144)),
    (("--height", 108), "mp4", (192, 108))])
def test_non_square_pixels_keep_their_shape(transcode, footage, flags, to, size):
    source = footage.clip("in.mp4", size="192x144", filters="setsar=4/3", frames=4)
    output = transcode(source, *flags, to=to)
    assert (output.size, output.aspect) == (size, pytest.approx(16 / 9))
    output.assert_shows(range(4))


def test_the_containers_shape_overrules_the_bitstreams(transcode, footage):
    source = footage.make("wide.mkv", "-i", footage.clip("in.mp4"), "-c", "copy", "-aspect", "8:3")
    assert transcode(source).aspect == pytest.approx(8 / 3)


def test_odd_sizes_become_even_with_clean_edges(transcode, footage):
    output = transcode(footage.clip("odd.webm", size="257x145", codec=VP9, frames=4))
    assert output.size == (256, 144)
    output.assert_shows(range(4))
    picture = output.pictures[0].astype(int)
    assert abs(picture[80:100, -1] - picture[80:100, -8]).max() < 16
    assert abs(picture[-1, 100:120] - picture[-8, 100:120]).max() < 16


def test_coded_padding_is_not_shown(transcode, footage):
    source = footage.clip("in.mp4", size="248x136", frames=4,
                          filters="drawbox=y=ih-2:h=2:color=white:t=fill")
    output = transcode(source)
    assert output.size == (248, 136)
    dark_cell = output.pictures[0][:, 10]
    assert dark_cell[-2:].min() > 220 and dark_cell[-8:-3].max() < 35


def changing(footage, name, *parts):
    """A transport stream of parts with 12 pictures each, on one clock."""
    return footage.joined(name, *(
        footage.clip("part.ts", "-output_ts_offset", 1 + 0.48 * n, first=12 * n, frames=12, **part)
        for n, part in enumerate(parts)))


@pytest.mark.parametrize("codec", [H264, X265], ids=["h264", "hevc"])
def test_a_change_of_size_is_fitted_into_the_first(transcode, footage, codec):
    sizes = "384x216", "256x144", "640x360"
    output = transcode(changing(footage, "sizes.ts", *({"size": s, "codec": codec} for s in sizes)))
    assert output.size == (384, 216)
    output.assert_shows(range(36))


def test_a_change_of_shape_gets_bars(transcode, footage):
    output = transcode(changing(footage, "shapes.ts", {}, {"size": "192x144"}))
    assert len(output.pictures) == 24
    last = output.pictures[-1]
    assert read_number(last[:, 32:224]) == 23 and colour_error(last[:, 32:224]) <= 12
    assert last[:, :28].max() < 12 and last[:, 228:].max() < 12


@pytest.mark.parametrize("pixels", ["yuv422p", "yuv444p", "yuv420p10le"])
def test_a_change_that_nvdec_cannot_follow_moves_to_software(transcode, footage, pixels):
    output = transcode(changing(footage, "formats.ts", {}, {"pixels": pixels}, {}), nvdec=False)
    output.assert_shows(range(36))
    assert output.report["decoder"] == ("nvdec+h264" if transcode.on_gpu else "h264")


def test_a_change_of_depth_that_nvdec_can_follow_stays_there(transcode, footage):
    parts = ({"codec": X265, "pixels": pixels} for pixels in ("yuv420p", "yuv420p10le", "yuv420p"))
    transcode(changing(footage, "depths.ts", *parts)).assert_shows(range(36))


def interlaced(footage, order="tff", codec=MPEG2, top="null"):
    """12 frames, whose fields show the pictures 0 and 1, 1 and 2, and so on."""
    return footage.clip("interlaced.ts", "-flags", "+ildct+ilme",
                        filters=f"{top},fps=50,trim=start_frame=1,interlace={order}:lowpass=0",
                        frames=13, codec=codec)


def combing(picture):
    """The largest step between two rows in the cell that changes within every frame."""
    return abs(np.diff(picture[8:28, 8:24, 1].astype(int), axis=0)).max()


@pytest.mark.parametrize("order", ["tff", "bff"])
@pytest.mark.parametrize("codec", [MPEG2, H264], ids=["mpeg2", "h264"])
def test_interlaced_video_gives_one_whole_picture_a_frame(transcode, footage, order, codec):
    output = transcode(interlaced(footage, order, codec))
    output.assert_shows(range(12))
    assert not any(frame["interlaced_frame"] for frame in output.frames)
    assert max(map(combing, output.pictures)) < 30


def test_deinterlacing_keeps_the_detail_of_what_stands_still(transcode, footage):
    line = "drawbox=x=0:y=125:w=32:h=1:color=white:t=fill"
    output = transcode(interlaced(footage, top=line), "--quality", 10)
    column = output.pictures[6][:, 16, 1]
    assert column[125] > 200 and max(column[124], column[126]) < 50


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_deinterlacing_at_field_rate(transcode, footage, order):
    output = transcode(interlaced(footage, order), "--deinterlace", "field")
    output.assert_shows([(field + 1) // 2 for field in range(24)], rate=50)


@pytest.mark.parametrize("order, stated", [("tff", "tt"), ("bff", "bb")])
def test_interlacing_that_only_the_container_states(transcode, footage, order, stated):
    source = footage.make("capture.mkv", "-i", interlaced(footage, order), "-c:v", "huffyuv",
                          "-field_order", stated)
    output = transcode(source, "--deinterlace", "field", nvdec=False)
    output.assert_shows([(field + 1) // 2 for field in range(24)], rate=50)


def test_field_rate_leaves_progressive_video_alone(transcode, footage):
    transcode(footage.clip("in.mp4"), "--deinterlace", "field").assert_shows(range(25))


def test_deinterlacing_can_be_turned_off(transcode, footage):
    output = transcode(interlaced(footage), "--deinterlace", "off")
    assert len(output.pictures) == 12
    assert min(map(combing, output.pictures)) > 150
