"""Overlays and fades."""

import os
import struct

import numpy as np
import pytest

from harness.media import ffmpeg, video
from harness.pictures import FINE, decibels, planes, rgb_frames
from harness.sound import samples
from harness.splitting import CARDS

BT709 = "setparams=colorspace=bt709:color_primaries=bt709:color_trc=bt709"


def logo(media, name="logo.png", pixels="rgba"):
    """Orange above blue, 60x40, and fading to the right where the format can."""
    return media.make(name, "-f", "lavfi", "-i",
                      "color=s=60x40,format=gbrap,geq=r='230*lt(Y,20)':g=100:b='200*gte(Y,20)':"
                      "a='255-4*max(X-30,0)'", "-frames:v", 1, "-pix_fmt", pixels)


def grey(media, seconds=1, size="320x180", tags=BT709, pixels="yuv420p", rate=5):
    return media.make("grey.mp4", "-f", "lavfi", "-i",
                      f"color=0x606060:s={size}:r={rate}:d={seconds}", "-f", "lavfi", "-i",
                      f"sine=r=48000:d={seconds}", "-vf", tags, "-pix_fmt", pixels, "-g", 10)


def box(frame):
    """(left, top, right, bottom) of what is not grey."""
    rows, columns = np.nonzero(abs(frame.astype(int) - 0x60).max(axis=2) > 40)
    return (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) if len(rows) else None


@pytest.mark.parametrize("gpus", ["", "h100", "l4"])
def test_an_overlay_is_as_ffmpegs(shared_daemon, media, tmp_path, gpus):
    source = media.clip("smooth.mp4", "-vf", "gblur=3", seconds=0.4)
    shared_daemon(gpus).cli("run", source, tmp_path / "a.mp4", *FINE, "--overlay",
                            f"{logo(media)},at=bottom-left,margin=5%,opacity=0.8",
                            "--also", tmp_path / "plain.mp4", *FINE)
    wanted = planes(source, "-i", logo(media), "-filter_complex",
                    "[1]colorchannelmixer=aa=0.8[logo];[0][logo]overlay=16:124")
    assert decibels(planes(tmp_path / "a.mp4"), wanted) > 44 > decibels(planes(source), wanted) + 9
    assert decibels(planes(tmp_path / "plain.mp4"), planes(source)) > 44


def test_each_rung_has_it_at_its_own_size_and_time(shared_daemon, media, tmp_path):
    shared_daemon("l4").cli("run", grey(media, size="640x360"), tmp_path / "a.mp4", "--ladder",
                            "360,180", *FINE, "--overlay", f"{logo(media, pixels='rgb24')},to=0.4",
                            "--overlay",
                            f"{logo(media, pixels='rgb24')},at=center,width=50%,from=0.6")
    for name, scale in ("a-360p.mp4", 2), ("a-180p.mp4", 1):
        first, _, between, last, _ = map(box, rgb_frames(tmp_path / name))
        assert first == pytest.approx(np.array([283, 6, 313, 26]) * scale, abs=2)
        assert last == pytest.approx(np.array([80, 36, 240, 143]) * scale, abs=2)
        assert between is None


@pytest.mark.parametrize("name, pixels", [("a.PNG", "pal8"), ("a.png", "rgba64be"),
                                          ("a, b.jpg", "yuvj444p")])
def test_images_as_people_save_them(private_cli, media, tmp_path, name, pixels):
    private_cli()("run", grey(media), tmp_path / "a.png", "--overlay",
                  f"{logo(media, name, pixels)},at=top-left,margin=0")
    shown = rgb_frames(tmp_path / "a.png")[0]
    assert shown[4:14, 4:24].mean(axis=(0, 1)) == pytest.approx([230, 100, 0], abs=12)
    assert shown[26:36, 4:24].mean(axis=(0, 1)) == pytest.approx([0, 100, 200], abs=12)


def test_a_jpeg_is_turned_as_it_says(daemon, media, tmp_path):
    exif = b"Exif\0\0MM\0*\0\0\0\x08\0\x01" + struct.pack(">HHIHHI", 0x112, 3, 1, 6, 0, 0)
    plain = logo(media, "a.jpg", "yuvj420p").read_bytes()
    (tmp_path / "turned.jpg").write_bytes(
        plain[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + plain[2:])
    daemon.cli("run", grey(media), tmp_path / "a.png", "--overlay",
               f"{tmp_path}/turned.jpg,at=top-left,margin=0")
    shown = rgb_frames(tmp_path / "a.png")[0]
    assert box(shown) == (0, 0, 40, 60) and shown[10, 30, 0] > 200 > shown[10, 10, 0]


@pytest.mark.parametrize("transfer, signal", [("smpte2084", 0.58), ("arib-std-b67", 0.75)])
def test_white_on_hdr_is_the_reference_white(shared_daemon, media, tmp_path, transfer, signal):
    source = grey(media, pixels="yuv420p10le", tags="setparams=colorspace=bt2020nc:"
                  f"color_primaries=bt2020:color_trc={transfer}")
    white = media.make("white.png", "-f", "lavfi", "-i", "color=white:s=64x64", "-frames:v", 1)
    shared_daemon("l4").cli("run", source, tmp_path / "a.mp4", "--codec", "hevc", *FINE,
                            "--overlay", f"{white},at=center")
    assert video(tmp_path / "a.mp4")["color_transfer"] == transfer
    raw = ffmpeg("-i", tmp_path / "a.mp4", "-frames:v", 1, "-f", "rawvideo", "-").stdout
    assert np.frombuffer(raw, "<u2")[90 * 320 + 160] == pytest.approx(64 + 876 * signal, abs=3)


def test_a_live_stream_has_its_overlay(start_daemon, media, tmp_path):
    source = media.make("live.ts", "-i", grey(media), "-c", "copy")
    start_daemon(gpus="l4", roots=[]).cli(
        "run", "-", tmp_path / "a.ts", "--live", *FINE, "--overlay",
        f"{logo(media, pixels='rgb24')},at=top-left,margin=0", input=source.read_bytes())
    assert {box(frame) for frame in rgb_frames(tmp_path / "a.ts")} == {(0, 0, 60, 40)}


@pytest.mark.parametrize("gpus, flags", [("", []), (CARDS, []), (CARDS, ["--no-split"])])
def test_a_fade_takes_picture_and_sound_from_black_and_back(shared_daemon, media, tmp_path, gpus,
                                                            flags):
    out = tmp_path / "a.mp4"
    result = shared_daemon(gpus).cli.json("run", grey(media, 44, rate=2), out, "--start", 4,
                                          "--fade", 2, *FINE, *flags)
    assert flags or not gpus or result["parts"] > 1
    wanted = [min(n / 4, 1, (80 - n) / 4) for n in range(80)]
    assert rgb_frames(out)[:, 90, 160, 1] / 0x60 == pytest.approx(wanted, abs=0.03)
    heard = samples(out)
    levels = [abs(heard[int(t * 48000) - 500:][:1000]).max() * 8 for t in (0.5, 1, 20, 39, 39.5)]
    assert levels == pytest.approx([0.25, 0.5, 1, 0.5, 0.25], abs=0.05)


def test_an_overlay_that_begins_after_the_end_is_noted(daemon, media, tmp_path):
    done = daemon.cli("run", grey(media), tmp_path / "a.mp4", "--overlay", f"{logo(media)},from=9")
    assert b"is never shown: it begins at 9.0 s" in done.stderr


def test_sound_that_outlasts_the_video_fades_at_its_own_end(daemon, media, tmp_path):
    source = media.counted(frames=25, samples=3 * 48000)
    daemon.cli("run", source, tmp_path / "a.wav", "--fade", 0.2)
    assert abs(samples(tmp_path / "a.wav")[2 * 48000:][:4800]).max() > 0.1


@pytest.mark.parametrize("name", ["a.mkv", "a.flv", "a.ts"])
def test_the_picture_fades_though_the_sound_outlasts_it(daemon, media, tmp_path, name):
    source = media.make(f"outlasted-{name}", "-f", "lavfi", "-i", "color=white:s=320x180:r=4:d=3",
                        "-f", "lavfi", "-i", "sine=d=5:r=48000", "-c:v", "libx264", "-c:a", "aac")
    daemon.cli("run", source, tmp_path / "a.mkv", "--fade", 1, *FINE)
    assert rgb_frames(tmp_path / "a.mkv")[-4:, 90, 160, 1] / 255 == pytest.approx(
        [1, 0.75, 0.5, 0.25], abs=0.03)


def test_joined_sound_fades_with_its_longest_track(daemon, media, tmp_path):
    source = media.make("uneven.mp4", "-f", "lavfi", "-i", "color=s=64x64:r=2:d=6", "-f", "lavfi",
                        "-i", "sine=d=2", "-f", "lavfi", "-i", "sine=d=6", "-map", 0, "-map", 1,
                        "-map", 2)
    daemon.cli("run", source, tmp_path / "a.mp4", "--audio-tracks", "0+1", "--fade", 1)
    assert abs(samples(tmp_path / "a.mp4")[4 * 48000:]).max() > 0.03


def test_a_fade_ends_with_each_track_though_a_cue_outlasts_them(daemon, media, tmp_path):
    (tmp_path / "in.srt").write_text("1\n00:00:01,000 --> 00:01:00,000\nlong\n")
    source = media.make("outlasted.mkv", "-f", "lavfi", "-i", "color=white:s=320x180:r=4:d=3",
                        "-f", "lavfi", "-i", "sine=d=2:r=48000", "-i", tmp_path / "in.srt",
                        "-c:v", "libx264", "-c:a", "flac")
    daemon.cli("run", source, tmp_path / "a.mkv", "--fade", 1, *FINE)
    assert rgb_frames(tmp_path / "a.mkv")[-4:, 90, 160, 1] / 255 == pytest.approx(
        [1, 0.75, 0.5, 0.25], abs=0.03)
    assert abs(samples(tmp_path / "a.mkv")[int(1.9 * 48000):]).max() < 0.02


@pytest.mark.parametrize("flags, status, words", [
    (["--overlay", "text.png"], 3, "text.png: it is not a PNG"),
    (["--overlay", "cut.png"], 3, "cut.png: the image is damaged"),
    (["--overlay", "none.png"], 3, "none.png"),
    (["--overlay", "logo.png,opactiy=1"], 2, "no option opactiy"),
    (["--overlay", "logo.png,width=100"], 2, "percentage"),
    (["--overlay", "logo.png,opacity=2"], 2, "from 0 to 1"),
    (["--overlay", "logo.png", "--codec", "copy"], 2, "an overlay"),
    (["--overlay", "logo.png"] * 9, 2, "at most 8"),
    (["--overlay", "logo.png", "--also", "logo.png"], 2, "same file as the input"),
    (["--fade", 0.6], 2, "longer than half")])
def test_refusals_name_their_cause(daemon, media, tmp_path, flags, status, words):
    (tmp_path / "text.png").write_text("words")
    (tmp_path / "logo.png").write_bytes(logo(media).read_bytes())
    (tmp_path / "cut.png").write_bytes(logo(media).read_bytes()[:120])
    done = daemon.cli("run", grey(media), "out.mp4", *flags, status=status, cwd=tmp_path)
    assert words in done.stderr.decode() and len(os.listdir(tmp_path)) == 3
