"""--burn-subtitles draws text and bitmaps into the pictures."""

from pathlib import Path

import numpy as np
import pytest

from harness.media import ffmpeg, streams
from harness.pgs import white_boxes
from harness.pictures import FINE, decibels, planes, rgb_frames
from harness.splitting import CARDS

SRT = ("1\n00:00:00,200 --> 00:00:00,700\nÉté <i>slanted</i>\nand a <b>second</b> line\n\n"
       "2\n00:00:00,500 --> 00:00:00,900\n<font color=\"#ff8000\">שלום עולם</font>\n")
ASS = """[Script Info]
ScriptType: v4.00+
PlayResX: 320
PlayResY: 180

[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, OutlineColour, Outline, Alignment
Style: Default,DejaVu Sans,24,&H4000C0FF,&H00800000,2,2

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:00.10,0:00:00.90,Default,,0,0,0,,{\\move(60,40,250,60)\\fad(200,200)}A sign
Dialogue: 0,0:00:00.30,0:00:00.80,Default,,0,0,0,,A line
"""


def black(media, seconds, size="320x180"):
    return media.make("black.mp4", "-f", "lavfi", "-i", f"color=s={size}:r=1:d={seconds}", "-g", 5)


def cues_at(*times):
    return "".join(f"{n}\n00:{a // 60:02}:{a % 60:02},000 --> 00:{b // 60:02}:{b % 60:02},000\n"
                   f"cue {n}\n\n" for n, (a, b) in enumerate(times, 1))


def lit(path):
    """The numbers of the pictures that are not all dark."""
    return [n for n, frame in enumerate(rgb_frames(path)) if frame.max() > 100]


@pytest.mark.parametrize("gpus", ["", "l4"])
@pytest.mark.parametrize("name, text", [("a.srt", SRT), ("a.ass", ASS)])
def test_text_is_as_ffmpegs(shared_daemon, media, tmp_path, gpus, name, text):
    source = media.clip("smooth.mp4", "-vf", "gblur=3", size="640x360", rate=10)
    (tmp_path / name).write_text(text)
    result = shared_daemon(gpus).cli.json("run", source, tmp_path / "a.mp4", *FINE,
                                          "--burn-subtitles", tmp_path / name)
    wanted = planes(source, "-vf", f"subtitles={tmp_path / name}").reshape(10, -1)
    made = planes(tmp_path / "a.mp4").reshape(10, -1)
    assert min(map(decibels, made, wanted)) > 40 > decibels(planes(source), wanted.ravel())
    assert not result["warnings"]


@pytest.mark.parametrize("content, options", [
    (b"\xef\xbb\xbf1\r\n00:00:01,000 --> 00:00:02,000\r\ncaf\xc3\xa9\r\n", ""),
    (b"\xef\xbb\xbf1\r00:00:01,000 --> 00:00:02,000\rcaf\xc3\xa9\r", ""),
    (b"1\n00:00:01.000 --> 00:00:02.000\ncaf\xc3\xa9", ""),
    ("1\n00:00:01,000 --> 00:00:02,000\ncafé\n".encode("utf-16"), ""),
    (b"1\n00:00:01,000 --> 00:00:02,000\ncaf\xe9\n", ",encoding=windows-1252")])
def test_subtitle_files_as_people_save_them(daemon, media, tmp_path, content, options):
    (tmp_path / "clean.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\ncafé\n")
    (tmp_path / "my subs.SRT").write_bytes(content)
    daemon.cli("run", black(media, 3), tmp_path / "a.png", "--poster-at", 1, "--burn-subtitles",
               tmp_path / "clean.srt", "--also", tmp_path / "b.png", "--poster-at", 1,
               "--burn-subtitles", f"{tmp_path}/my subs.SRT{options}")
    assert lit(tmp_path / "a.png") and (
        tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


def test_an_encoding_keeps_the_last_letter(daemon, media, tmp_path):
    (tmp_path / "a.srt").write_bytes("1\n00:00:01,000 --> 00:00:02,000\nתודה".encode("cp1255"))
    daemon.cli("run", black(media, 3), tmp_path / "a.vtt", "--subtitles",
               f"{tmp_path}/a.srt,encoding=windows-1255")
    assert "תודה" in (tmp_path / "a.vtt").read_text()


@pytest.mark.parametrize("name, middle, splits", [
    ("a.mkv", [(40, 50), (45, 62), (55, 69)], True), ("a.mkv", [(40, 65), (62, 90)], False),
    ("a.mp4", [(40, 110)], True)])
def test_a_track_is_burnt_alike_whole_and_split(shared_daemon, media, tmp_path, name, middle,
                                                splits):
    times = [(2, 4), *middle, (115, 117)]
    (tmp_path / "a.srt").write_text(cues_at(*times))
    source = tmp_path / name
    ffmpeg("-i", black(media, 120), "-i", tmp_path / "a.srt", "-c:v", "copy", "-c:s",
           "srt" if name == "a.mkv" else "mov_text", "-metadata:s:s", "language=deu", source)
    cli = shared_daemon(CARDS).cli
    result = cli.json("run", source, tmp_path / "split.mkv", "--burn-subtitles", "de", *FINE)
    cli("run", source, tmp_path / "whole.mkv", "--burn-subtitles", 0, "--no-split", *FINE)
    assert (result["parts"] > 1) == splits and not streams(tmp_path / "split.mkv", "subtitle")
    assert lit(tmp_path / "split.mkv") == sorted({t for a, b in times for t in range(a, b)})
    assert min(map(decibels, *(rgb_frames(tmp_path / n) for n in ("split.mkv", "whole.mkv")))) > 45


def test_burnt_subtitles_follow_the_start_and_the_pieces(daemon, media, tmp_path):
    (tmp_path / "a.srt").write_text(cues_at((1, 2), (5, 8)))
    source, burn = black(media, 10), ["--burn-subtitles", tmp_path / "a.srt"]
    daemon.cli("run", source, tmp_path / "a.mp4", *burn, "--start", 6)
    daemon.cli("run", source, tmp_path / "b.mp4", *burn, "--clip", black(media, 3), "--clip", "7-9",
               "--clip", "0-2")
    assert (lit(tmp_path / "a.mp4"), lit(tmp_path / "b.mp4")) == ([0, 1], [3, 6])


@pytest.mark.parametrize("name, codec, canvas", [
    ("pgs.mkv", "copy", (1920, 1080)), ("dvd.mkv", "dvdsub", (720, 480)),
    ("dvb.ts", "dvbsub", (720, 576))])
def test_bitmaps_are_scaled_and_placed(shared_daemon, media, tmp_path, name, codec, canvas):
    width, height = canvas
    (tmp_path / "a.sup").write_bytes(white_boxes(canvas, [
        (start, start + 3, width // 4, height * 3 // 4, width // 2, height // 12)
        for start in (2, 28)]))
    ffmpeg("-copyts", "-i", black(media, 60, "640x360"), "-fix_sub_duration",
           "-i", tmp_path / "a.sup", "-map", 0, "-map", 1, "-c:v", "copy", "-c:s", codec,
           tmp_path / name)
    out = tmp_path / "out.mp4"
    shared_daemon(CARDS).cli("run", tmp_path / name, out, "--burn-subtitles", 0, "--height", 180)
    assert lit(out) == [2, 3, 4, 28, 29, 30]
    rows, columns = np.nonzero(rgb_frames(out)[30, :, :, 1] > 100)
    assert (columns.min(), columns.max(), rows.min(), rows.max()) == pytest.approx(
        (80, 239, 135, 149), abs=2)


def test_an_attached_font_is_used(daemon, media, tmp_path):
    installed = Path("/usr/share/fonts/truetype/dejavu/DejaVuSerif-Bold.ttf")
    if not installed.exists():
        pytest.skip("DejaVu Serif is not installed")
    font = installed.read_bytes()
    for encoding in "ascii", "utf-16-be":
        font = font.replace("DejaVu".encode(encoding), "Unseen".encode(encoding))
    (tmp_path / "unseen.ttf").write_bytes(font)
    (tmp_path / "a.ass").write_text(ASS.replace("DejaVu Sans", "Unseen Serif"))
    attach = ["-attach", tmp_path / "unseen.ttf", "-metadata:s:t", "mimetype=font/ttf"]
    for name, options in ("with", attach), ("without", []):
        ffmpeg("-i", media.clip(audio=False), "-i", tmp_path / "a.ass", *options, "-c", "copy",
               tmp_path / f"{name}.mkv")
        daemon.cli("run", tmp_path / f"{name}.mkv", tmp_path / f"{name}.mp4", *FINE,
                   "--burn-subtitles", 0)
    wanted = planes(tmp_path / "with.mkv", "-vf", f"subtitles={tmp_path}/with.mkv")
    assert decibels(planes(tmp_path / "with.mp4"), wanted) > 40
    assert decibels(planes(tmp_path / "without.mp4"), wanted) < 35


def test_a_letter_that_no_font_has_is_a_warning(daemon, media, tmp_path):
    (tmp_path / "a.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\n\U000e1234\U0010fff0\n")
    result = daemon.cli.json("run", black(media, 3), tmp_path / "a.mp4", "--burn-subtitles",
                             tmp_path / "a.srt")
    assert result["warnings"] == ["SUBTITLE_TEXT_REPLACED"]


@pytest.mark.parametrize("content, value, status, words", [
    (b"1\n00:00:01,000 --> 00:00:02,000\ncaf\xe9\n", "a.srt", 3, "a.srt: it is not text in UTF-8"),
    (b"1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n00:03,000 --> 00:04,000\nb\n", "a.srt", 3,
     'a.srt: the times "00:03,000 --> 00:04,000" are not written as'),
    ("00:00:01,000 --> 00:00:02,000\r\na\r\n\r\n00:00:03,000 -> 00:00:04,000\r\nb".encode("utf-16"),
     "a.srt", 3, "are not written as"),
    *((f"1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n{times}\nb\n".encode(), "a.srt", 3,
       "are not written as")
      for times in ("00.00.03.000 -> 00.00.04.000", "00:03 to 00:04", "00:03,0 → 00:04,0")),
    (b"just words\n", "a.srt", 3, "a.srt: it is not a subtitle file"),
    (b"", "a.srt", 3, "a.srt"), (b"x", "a.srt,encoding=klingon", 2, "no encoding named"),
    (b"", "0", 2, "no subtitle track 0"), (b"", "eng", 2, "the input has none")])
def test_refusals_name_their_cause(daemon, media, tmp_path, content, value, status, words):
    (tmp_path / "a.srt").write_bytes(content)
    done = daemon.cli("run", black(media, 3), "out.mp4", "--burn-subtitles", value, status=status,
                      cwd=tmp_path)
    assert words in done.stderr.decode() and not (tmp_path / "out.mp4").exists()
