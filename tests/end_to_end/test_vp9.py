"""VP9, which is always encoded in software."""

import pytest

from harness.media import psnr, video
from harness.numbered import numbered_clip, numbers
from harness.splitting import assert_same_as_whole


@pytest.mark.parametrize("name, flags", [
    ("a.webm", []), ("a.mp4", ["--preset", "fastest"]), ("a.mkv", ["--bitrate", "800k"]),
    ("a.webm", ["--quality", 20, "--max-bitrate", "2M"])])
def test_vp9_is_made_on_a_card_with_nvenc(shared_daemon, media, tmp_path, name, flags):
    result = shared_daemon("l4").cli.json("run", media.clip(), tmp_path / name, "--codec", "vp9",
                                          *flags)
    assert (result["encoder"], result["frames"]) == ("libvpx-vp9", 25)
    assert video(tmp_path / name)["codec_name"] == "vp9"
    assert psnr(tmp_path / name, media.clip()) > 32


def test_split_vp9_is_the_same_as_whole(shared_daemon, media, tmp_path):
    source = numbered_clip(media, audio=True)
    assert_same_as_whole(shared_daemon("h100"), source, tmp_path, "--codec", "vp9", extension="mkv")


def test_vp9_keeps_hdr(daemon, media, tmp_path):
    source = media.clip("hdr.mp4", "-pix_fmt", "yuv420p10le", "-vf",
                        "setparams=color_trc=smpte2084:color_primaries=bt2020:colorspace=bt2020nc")
    daemon.cli("run", source, tmp_path / "a.webm", "--codec", "vp9", "--preset", "fast")
    made = video(tmp_path / "a.webm")
    assert (made["pix_fmt"], made["color_transfer"]) == ("yuv420p10le", "smpte2084")


def test_a_ladder_names_its_vp9(daemon, media, tmp_path):
    daemon.cli("run", numbered_clip(media, seconds=10), tmp_path / "a.m3u8", "--ladder", "64:vp9")
    assert 'CODECS="vp09.00.10.08"' in (tmp_path / "a.m3u8").read_text()
    assert len(list(tmp_path.glob("*.m4s"))) == 3
    assert numbers(tmp_path / "a.m3u8") == list(range(20))


@pytest.mark.parametrize("name, flags, words", [
    ("a.ts", [], "cannot hold vp9"), ("a.webm", ["--encoder", "nvenc"], "NVENC does not"),
    ("a.webm", ["--level", 4], "a level")])
def test_refusals_name_their_cause(daemon, media, tmp_path, name, flags, words):
    done = daemon.cli("run", media.clip(), tmp_path / name, "--codec", "vp9", *flags, status=2)
    assert words in done.stderr.decode()
