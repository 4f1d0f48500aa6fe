"""What only a recent FFmpeg reads in a container. An older one must do it rightly, or refuse."""

import struct

import pytest

from harness.footage import HEVC, X265_QUIET, grow_box
from harness.media import libavformat_version
from harness.playback import Playback

pytest_plugins = ["harness.media_fixtures"]

READS_PCM_AND_FLV = libavformat_version() >= (60, 16)
READS_CROPS = libavformat_version() >= (61, 7)
needs_crops = pytest.mark.skipif(not READS_CROPS, reason="this FFmpeg cannot write a crop")
needs_flv = pytest.mark.skipif(not READS_PCM_AND_FLV, reason="this FFmpeg cannot write the input")

BORDER = "pad=320:192:48:8:red"


def bordered(footage):
    return footage.with_aperture(footage.clip("bordered.mp4", filters=BORDER), 256, 144, 16, -16)


def test_a_clean_aperture_hides_the_border(transcode, footage):
    output = transcode(bordered(footage))
    assert output.size == (256, 144)
    output.assert_shows(range(25))


def test_a_clean_aperture_turns_with_the_picture(transcode, footage):
    turned = footage.oriented("transpose=cclock,pad=192:320:8:48:red", (0, 1, -1, 0))
    output = transcode(footage.with_aperture(turned, 144, 256, -16, 16))
    assert output.size == (256, 144)
    output.assert_shows(range(25))


def test_a_crop_is_measured_inside_the_aperture(software, footage):
    source = footage.with_aperture(footage.clip("bordered.mp4", filters=BORDER), 288, 176, 0, -8)
    software(source, "--crop", "256x144+32+8").assert_shows(range(25))
    assert "inside the 288x176 picture" in software.refusal(source, "--crop", "300x100+0+0")


def test_stills_and_ladders_have_no_border(software, footage):
    assert software(bordered(footage), to="m3u8").size == (256, 144)
    software.daemon.cli("run", bordered(footage), software.folder / "still.png")
    assert Playback(software.folder / "still.png").size == (256, 144)


@needs_crops
@pytest.mark.parametrize("to", ["mp4", "mov", "mkv"])
def test_a_copy_keeps_the_crop(software, footage, to):
    copy = software(bordered(footage), "--codec", "copy", to=to)
    assert not copy.notes
    output = software(copy.path)
    assert output.size == (256, 144)
    output.assert_shows(range(25))


@pytest.mark.parametrize("to", ["mp4", "mkv"])
@pytest.mark.parametrize("aperture", [dict(width=256, height=144, down=-8, stated=(256, 160)),
                                      dict(width=400, height=144)], ids=["repeated", "outside"])
def test_a_crop_that_does_not_apply_is_not_copied(software, footage, aperture, to):
    source = footage.with_aperture(footage.clip("in.mp4"), **aperture)
    assert software(source).size == (256, 144)
    assert software(software(source, "--codec", "copy", to=to).path).size == (256, 144)


def test_a_track_as_large_as_its_aperture_has_square_pixels(software, footage):
    source = footage.with_aperture(footage.clip("in.mp4"), 192, 144, on_screen=(192, 144))
    assert software(source).aspect == pytest.approx(4 / 3)
    video = software.daemon.cli.json("probe", source)["video"]
    assert (video["width"], video["shown_width"], video["shown_height"]) == (256, 192, 144)


def test_a_stated_pixel_aspect_outlasts_a_crop(software, footage):
    source = footage.with_aperture(footage.clip("wide.mp4", filters="setsar=4/3"), 256, 108)
    assert software(source).aspect == pytest.approx(256 * 4 / 3 / 108)


@pytest.mark.parametrize("pictures, width, on_screen, aspect", [
    ("4/3", 240, (320, 144), 320 / 144),
    ("1", 240, (320, 144), 320 / 144),
    ("0", 240, (320, 144), 320 / 144),
    ("4/3", 192, (128, 72), 16 / 9),
    # These include the border, which only the pictures' own aspect gives away.
    ("4/3", 240, (341, 144), 320 / 144),
    ("4/3", 240, (340, 144), 320 / 144),
])
def test_a_pixel_aspect_follows_from_the_size_on_screen(software, footage, pictures, width,
                                                        on_screen, aspect):
    source = footage.with_aperture(footage.clip("wide.mp4", filters=f"setsar={pictures}"), width,
                                   144, on_screen=on_screen)
    assert software(source).aspect == pytest.approx(aspect, rel=0.005)


@pytest.mark.parametrize("codec, pixels", [("dvvideo", "yuv411p"), ("mpeg2video", "yuv420p")])
@pytest.mark.parametrize("shown, aspect", [
    ((704, 480), 4 / 3), ((720, 360), 16 / 9), ((720, 460), 640 / 460)],
    ids=["edges", "bars", "thin bars"])
def test_a_crop_of_ntsc(software, footage, codec, pixels, shown, aspect):
    whole = footage.clip("ntsc.mov", frames=3, rate="30000/1001", size="720x480", pixels=pixels,
                         filters="setsar=8/9", codec=("-c:v", codec))
    source = footage.with_aperture(whole, *shown, on_screen=(640, 480))
    assert software(source).aspect == pytest.approx(aspect)


@pytest.mark.parametrize("size, shown, on_screen, aspect", [
    ("720x608", (720, 576), (1024, 576), 16 / 9),
    ("1920x1088", (1920, 1080), (1920, 1080), 16 / 9),
    # With bars at the sides, the spare lines' 0.7% goes unnoticed.
    ("1920x1088", (1440, 1080), (1920, 1080), 4 / 3 * 1088 / 1080),
])
def test_spare_lines_of_sixteen_by_nine(software, footage, size, shown, on_screen, aspect):
    whole = footage.clip("lines.mov", frames=2, size=size, filters="setdar=16/9",
                         codec=("-c:v", "mpeg2video"))
    source = footage.with_aperture(whole, *shown, on_screen=on_screen)
    assert software(source).aspect == pytest.approx(aspect)


def test_the_crop_of_a_video_after_its_chapters_pictures(software, footage):
    both = footage.make("two.mp4", "-i", footage.clip("in.mp4"), "-map", 0, "-map", 0, "-c", "copy")
    data = bytearray(footage.with_aperture(both, 192, 144, on_screen=(192, 144)).read_bytes())
    reference = struct.pack(">I4sI4sI", 20, b"tref", 12, b"chap", 1)
    for name in b"moov", b"trak":
        grow_box(data, data.rindex(name), len(reference))
    end_of_header = data.rindex(b"tkhd") + 88
    data[end_of_header:end_of_header] = reference
    output = software(footage.write("chapters.mp4", data))
    assert output.size == (192, 144) and output.aspect == pytest.approx(4 / 3)


@needs_crops
@pytest.mark.parametrize("pictures, on_screen, aspect", [
    ("4/3", (64, 27), 64 / 27),
    # These count the bars.
    ("4/3", (16, 9), 64 / 27),
    ("0", (4, 3), 16 / 9),
])
def test_matroskas_size_on_screen_under_a_crop(software, footage, pictures, on_screen, aspect):
    source = footage.clip("wide.mp4", size="192x144", filters=f"setsar={pictures}")
    # FFmpeg writes that size only for pixels that are not square.
    data = footage.make("cropped.mkv", "-i", footage.with_aperture(source, 192, 108), "-c", "copy",
                        "-aspect", "16:9", "-write_crc32", 0).read_bytes()

    def display_size(width, height):
        return struct.pack(">3sB3sB", b"\x54\xB0\x81", width, b"\x54\xBA\x81", height)
    assert display_size(64, 27) in data
    data = data.replace(display_size(64, 27), display_size(*on_screen))
    output = software(footage.write("bars.mkv", data))
    assert output.aspect == pytest.approx(aspect)
    assert ("does not say whether" in output.notes) == (pictures == "0")


def test_a_matrix_that_stretches_outlasts_a_crop(software, footage):
    cropped = footage.with_aperture(footage.clip("in.mp4"), 240, 144, on_screen=(256, 144))
    data = bytearray(cropped.read_bytes())
    struct.pack_into(">I", data, data.rindex(b"tkhd") + 44, (3 << 16) // 2)
    assert software(footage.write("stretched.mp4", data)).aspect == pytest.approx(360 / 144)


def test_a_pixel_aspect_of_zero_states_nothing(software, footage):
    cropped = footage.with_aperture(footage.clip("in.mp4"), 192, 144, on_screen=(192, 144))
    data = bytearray(cropped.read_bytes())
    struct.pack_into(">4s2I", data, data.rindex(b"free"), b"pasp", 0, 0)
    assert software(footage.write("zero.mp4", data)).aspect == pytest.approx(4 / 3)


@pytest.mark.parametrize("to", ["ts", "mp4"])
@pytest.mark.parametrize("name, codec", [("in.mkv", "flac"), ("in.mp4", "aac")])
def test_eight_channels_of_aac_go_into_any_container(software, footage, name, codec, to):
    output = software(footage.with_sound(name, "-c:a", codec, layout="7.1"), to=to)
    assert output.streams("audio")[0]["channel_layout"] == "7.1"
    output.assert_beeps(2, within=0.03)


def test_a_copy_never_loses_the_crop_in_silence(software, footage):
    if READS_CROPS:
        assert "crop was dropped" in software(bordered(footage), "--codec", "copy", to="ts").notes
    else:
        assert "FFmpeg 7.1" in software.refusal(bordered(footage), "--codec", "copy")


@needs_flv
@pytest.mark.parametrize("pcm", ["pcm_s16le", "pcm_s24le", "pcm_s24be", "pcm_f32le"])
def test_pcm_in_mp4(software, footage, pcm):
    output = software(footage.with_sound("pcm.mp4", "-c:a", pcm))
    output.assert_beeps(2)


@needs_flv
def test_hevc_in_flv(transcode, footage):
    output = transcode(footage.with_sound("obs.flv", "-x265-params", X265_QUIET, codec=HEVC))
    output.assert_shows(range(50))


@pytest.mark.skipif(READS_PCM_AND_FLV, reason="this FFmpeg reads both")
def test_an_old_ffmpeg_refuses_pcm_in_mp4_and_enhanced_flv(software, footage):
    movie = footage.with_sound("pcm.mov", "-c:a", "pcm_s16le").read_bytes()
    source = footage.write("pcm.mp4", movie.replace(b"sowt", b"ipcm"))
    assert "PCM in MP4" in software.refusal(source, status=3)
    software(source, "--audio-codec", "none").assert_shows(range(50))

    flv = footage.clip("plain.flv").read_bytes()
    source = footage.write("obs.flv", flv.replace(b"\x17\0\0\0\0\1", b"\x90hvc1\1", 1))
    assert "enhanced FLV" in software.refusal(source, status=3)
