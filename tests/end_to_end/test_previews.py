"""Animations, sprites and chosen posters."""

import os
import re
import struct

import pytest

from harness.jobs import jobs_of, state_of
from harness.media import ffmpeg, frames, video
from harness.numbered import BITS, numbered_clip, numbers
from harness.pictures import decibels, rgb_frames


@pytest.mark.parametrize("gpus", ["", "h100"])
def test_a_gif_has_every_frame_at_its_time(shared_daemon, media, tmp_path, gpus):
    source = numbered_clip(media, seconds=4, rate=10, audio=True)
    shared_daemon(gpus).cli("run", source, tmp_path / "a.GIF", "--start", 1, "--fps", 5)
    assert numbers(tmp_path / "a.GIF") == list(range(10, 40, 2))
    assert [float(one["pts_time"]) for one in frames(tmp_path / "a.GIF")] == pytest.approx(
        [n / 5 for n in range(15)])
    assert b"NETSCAPE2.0\x03\x01\x00\x00" in (tmp_path / "a.GIF").read_bytes()


def test_a_long_gif_has_a_palette_for_each_stretch(daemon, media, tmp_path):
    source = media.make("hues.mp4", "-f", "lavfi", "-i",
                        "gradients=s=hd720:r=25:d=2.4:seed=1:c0=0xB05050:c1=0x905070,hue=h=100*t",
                        "-pix_fmt", "yuv420p", "-colorspace", "smpte170m", "-preset", "ultrafast")
    daemon.cli("run", source, tmp_path / "a.gif")
    made, wanted = rgb_frames(tmp_path / "a.gif"), rgb_frames(source)
    assert len(made) == 60 and min(decibels(made[n], wanted[n]) for n in range(0, 60, 4)) > 33


def test_a_gif_is_no_faster_than_browsers_play_it(daemon, media, tmp_path):
    daemon.cli("run", numbered_clip(media, seconds=0.5, rate=60), tmp_path / "a.gif")
    assert numbers(tmp_path / "a.gif") == list(range(0, 30, 2))


def test_a_webp_has_every_frame_for_its_time(daemon, media, tmp_path):
    daemon.cli("run", numbered_clip(media, seconds=2, rate=4), tmp_path / "a.webp",
               "--size", "191x63", "--fit", "stretch")
    data = (tmp_path / "a.webp").read_bytes()
    assert struct.unpack("<I", data[4:8])[0] == len(data) - 8
    at, shown = 12, []
    while at < len(data):
        kind, size = struct.unpack("<4sI", data[at:at + 8])
        body, at = data[at + 8:at + 8 + size], at + 8 + size + size % 2
        assert kind != b"ANIM" or body[4:6] == b"\0\0"
        if kind == b"ANMF":
            still = tmp_path / "frame.webp"
            still.write_bytes(b"RIFF" + struct.pack("<I", size - 12) + b"WEBP" + body[16:])
            shown += [(*numbers(still), int.from_bytes(body[12:15], "little"))]
    assert shown == [(n, 250) for n in range(8)]
    assert (video(still)["width"], video(still)["height"]) == (191, 63)


def thumbnails(index):
    """(start, end, the number shown) for each cue."""
    def seconds(clock):
        return sum(float(part) * 60 ** n for n, part in enumerate(reversed(clock.split(":"))))
    text = index.read_text()
    assert text.startswith("WEBVTT\n\n")
    found, sheets = [], {}
    for start, end, name, *place in re.findall(
            r"(\S+) --> (\S+)\n([\w.-]+)#xywh=(\d+),(\d+),(\d+),(\d+)\n", text):
        x, y, width, height = map(int, place)
        if name not in sheets:
            sheets[name] = rgb_frames(index.parent / name)[0]
        row = sheets[name][y + height - 2, x:x + width, 1]
        found.append((seconds(start), seconds(end), sum(
            1 << bit for bit in range(BITS) if row[int((bit + 0.5) * width / BITS)] > 127)))
    assert sorted(sheet.name for sheet in index.parent.glob("*sheet*")) == sorted(sheets)
    return found


@pytest.mark.parametrize("gpus, flags", [("", []), ("h100", []), ("h100", ["--no-split"])])
def test_sprites_show_the_frame_at_each_interval(shared_daemon, media, tmp_path, gpus, flags):
    index = tmp_path / "new" / "my thumbs.vtt"
    result = shared_daemon(gpus).cli.json("run", numbered_clip(media, seconds=225), index,
                                          "--sprites", "2s", *flags)
    assert thumbnails(index) == [(t, min(t + 2, 225), 2 * t) for t in range(0, 225, 2)]
    sizes = [(video(sheet)["width"], video(sheet)["height"])
             for sheet in sorted(index.parent.glob("*.jpg"))]
    assert sizes == [(1600, 540), (1600, 108)]
    assert result["files"][0]["size_bytes"] == sum(f.stat().st_size for f in index.parent.iterdir())
    if gpus and len(os.sched_getaffinity(0)) > 1:
        assert (result["parts"] > 1) == (not flags)


@pytest.mark.parametrize("gpus, flags", [("l4,l4,t4", ["--ladder", "64,32"]),
                                         ("", ["--codec", "copy", "--segment-format", "ts"])])
def test_a_ladder_carries_sprites_and_playlists_of_keyframes(start_daemon, media, tmp_path, gpus,
                                                             flags):
    # In Matroska its first frame comes a little after its sound begins.
    source = numbered_clip(media, "late.mkv" if gpus else "a.mp4", audio=bool(gpus))
    start_daemon(gpus=gpus, roots=[]).cli("run", source, tmp_path / "film.m3u8",
                                          "--sprites", 25, "--iframes", *flags)
    assert thumbnails(tmp_path / "film-sprites.vtt") == [
        (0, 25, 0), (25, 50, 50), (50, pytest.approx(60, abs=0.3), 100)]
    listed = re.findall(r'I-FRAME-STREAM-INF:.*URI="(.*)"', (tmp_path / "film.m3u8").read_text())
    assert len(listed) == (2 if gpus else 1)
    text = (tmp_path / listed[0]).read_text()
    assert "#EXT-X-I-FRAMES-ONLY" in text
    header = b"".join((tmp_path / name).read_bytes() for name in re.findall('MAP:URI="(.*)"', text))
    ranges = re.findall(r"BYTERANGE:(\d+)@0\n(.*)", text)
    assert len(ranges) == 15
    for n, (length, name) in list(enumerate(ranges))[::7]:
        (tmp_path / "frame").write_bytes(header + (tmp_path / name).read_bytes()[:int(length)])
        ffmpeg("-i", tmp_path / "frame", "-fps_mode", "passthrough", tmp_path / f"{n}-%d.png")
        assert numbers(tmp_path / f"{n}-%d.png") == [8 * n]


def test_sprites_come_back_to_a_client_that_shares_no_disk(start_daemon, media, tmp_path):
    start_daemon(roots=[]).cli("run", numbered_clip(media, seconds=9), tmp_path / "t.vtt",
                               "--sprites", 4, "--width", 96)
    assert thumbnails(tmp_path / "t.vtt") == [(0, 4, 0), (4, 8, 8), (8, 9, 16)]


def test_sprites_and_a_chosen_poster_go_beside_a_durable_ladder(shared_daemon, media, tmp_path):
    daemon = shared_daemon("l4,l4,t4")
    job = daemon.cli("submit", numbered_clip(media), tmp_path / "film.m3u8", "--poster-at", 20,
                     "--also", tmp_path / "t" / "film.vtt", "--sprites", 30,
                     "--also", tmp_path / "end.png", "--poster-at", 59.9).stdout.decode().strip()
    assert state_of(jobs_of(daemon).end_of(job)) == "SUCCEEDED"
    assert numbers(tmp_path / "film-poster.jpg") + numbers(tmp_path / "end.png") == [40, 119]
    assert (tmp_path / "t" / "film-sheet-001.jpg").exists()


@pytest.mark.parametrize("name", ["open.mp4", "open.ts"])
def test_a_posters_time_counts_from_the_start(shared_daemon, media, tmp_path, name):
    source = numbered_clip(media, name, rate=5, gop=12, x264="bframes=3:open-gop=1")
    result = shared_daemon("l4").cli.json("run", source, tmp_path / "a.jpg", "--poster-at", 7.39,
                                          "--start", 10, "--also", tmp_path / "b.mp4", "--no-split",
                                          "--encoder", "nvenc")
    assert numbers(tmp_path / "a.jpg") == [86]
    assert numbers(tmp_path / "b.mp4") == list(range(50, 300))
    assert [file["encoder"] for file in result["files"]] == ["cuda", "nvenc"]


@pytest.mark.parametrize("gop, lit, sharp", [(5, (3, 18), (9, 14)), (250, (3, 18), (9, 14)),
                                             (10, (12.2, 13.2), (12.2, 13.2))])
def test_an_automatic_poster_is_neither_black_nor_blurred(shared_daemon, media, tmp_path, gop, lit,
                                                          sharp):
    source = media.make(
        "dark.mp4", "-f", "lavfi", "-i",
        f"testsrc2=s=320x180:r=5:d=20,gblur=6:enable='not(between(t,{sharp[0]},{sharp[1]}))',"
        f"drawbox=t=fill:c=black:enable='not(between(t,{lit[0]},{lit[1]}))'",
        "-g", gop, "-sc_threshold", 0)
    notes = [shared_daemon(gpus).cli.json("run", source, tmp_path / "a.png", "--poster-at",
                                          "auto")["notes"] for gpus in ("", "h100")]
    [time] = {float(re.search(r"picture at (\S+) s", " ".join(each))[1]) for each in notes}
    assert sharp[0] <= time <= sharp[1] + 0.2
    assert decibels(rgb_frames(tmp_path / "a.png")[0], rgb_frames(source)[int(time * 5 + .01)]) > 24


def test_a_video_that_is_all_black_says_so(daemon, media, tmp_path):
    source = media.make("black.mp4", "-f", "lavfi", "-i", "color=d=1:s=64x64")
    result = daemon.cli.json("run", source, tmp_path / "a.jpg", "--poster-at", "auto")
    assert "blank" in " ".join(result["notes"])


@pytest.mark.parametrize("degrees, turn", [(90, "transpose=clock"), (180, "hflip,vflip"),
                                           (-90, "transpose=cclock")])
@pytest.mark.parametrize("gpus", ["", "h100"])
def test_rotate_turns_the_upright_picture(shared_daemon, media, tmp_path, gpus, degrees, turn):
    source = media.clip("turned.mp4", "-bsf:v",
                        "h264_metadata=display_orientation=insert:flip=horizontal", seconds=0.2)
    daemon = shared_daemon(gpus)
    daemon.cli("run", source, tmp_path / "plain.png", "--also", tmp_path / "turned.png",
               "--rotate", degrees)
    ffmpeg("-i", tmp_path / "plain.png", "-vf", turn, tmp_path / "wanted.png")
    grey = [rgb_frames(tmp_path / name, "-vf", "format=gray")
            for name in ("turned.png", "wanted.png")]
    assert decibels(*grey) > 30


@pytest.mark.parametrize("name, flags, words", [
    ("a.gif", ["--fps", 60], "over 50"), ("a.gif", ["--quality", 3], "quality in GIF"),
    ("a.webp", ["--audio-bitrate", "64k"], "cannot have sound"),
    ("a.mkv", ["--sprites", 10], "--also thumbs.vtt"), ("a.vtt", ["--sprites", 0], "apart"),
    ("a.jpg", ["--poster-at", 5], "not within"), ("a.mp4", ["--poster-at", 0], "--also poster.jpg"),
    ("a.mp4", ["--rotate", 45], "90"), ("a.mp4", ["--rotate", 90, "--codec", "copy"], "rotation"),
    ("a.vtt", ["--sprites", 1, "--also", "a-sheet-%03d.jpg"], "could both write")])
def test_refusals_name_their_cause(daemon, media, tmp_path, name, flags, words):
    done = daemon.cli("run", media.clip(), name, *flags, status=2, cwd=tmp_path)
    assert words in done.stderr.decode() and not os.listdir(tmp_path)
