"""Ladders, and their HLS playlists and DASH manifests."""

import os
import re

import pytest

from harness.api import pb
from harness.footage import beeps
from harness.media import ffprobe, streams, video
from harness.numbered import numbered_clip, numbers, timed_numbers
from harness.package import MPD, Package
from harness.playback import Playback

pytest_plugins = ["harness.media_fixtures"]

FAST = ("--preset", "fastest")
CARDS = "l4,l4,t4"


def package(daemon, source, folder, *flags, name="out.m3u8"):
    report = daemon.cli.json("run", source, folder / name, *FAST, *flags)
    made = Package(folder / name if name.lower().endswith("m3u8") else folder / "out.m3u8")
    made.report = report
    return made


def keyframe_times(path):
    packets = ffprobe(path, "-select_streams", "v", "-show_entries", "packet=pts_time,flags")
    return [round(float(p["pts_time"]), 3) for p in packets["packets"] if "K" in p["flags"]]


@pytest.mark.parametrize("gpus", ["", "l4"])
@pytest.mark.parametrize("segments", ["cmaf", "ts"])
def test_every_rung_plays_in_step_with_its_sound(shared_daemon, footage, tmp_path, gpus,
                                                 segments):
    source = footage.with_sound("five.mp4", seconds=5)
    made = package(shared_daemon(gpus), source, tmp_path, "--ladder", "144,96", "--preset", "fast",
                   "--segment-duration", 2, "--segment-format", segments)
    assert made.values("RESOLUTION") == ["256x144", "170x96"]
    assert made.values("FRAME-RATE") == ["25.000"] * 2 and made.values("VIDEO-RANGE") == ["SDR"] * 2
    manifests = {tmp_path / "out.mpd"} if segments == "cmaf" else set()
    assert set(tmp_path.iterdir()) == made.files() | manifests
    for rung in made.variants:
        assert rung.durations == pytest.approx([2, 2, 1])
        Playback(rung.path, made.report).assert_shows(range(125))
        assert Playback(rung.alone(1, tmp_path)).numbers == list(range(50, 100))
    first_picture = Playback(made.variants[0].path).start
    assert first_picture == (0 if segments == "cmaf" else 10)
    sound = Playback(made.audio[0].path)
    assert sound.beeps() == pytest.approx([first_picture + n + 0.4 for n in range(5)], abs=0.003)


def test_the_declared_bandwidths_are_the_measured_ones(daemon, media, tmp_path):
    source = media.clip("bursts.mp4", "-vf", "noise=alls=40:allf=t:enable='between(t,4,7)'",
                        seconds=13)
    made = package(daemon, source, tmp_path, "--ladder", "180,90", "--quality", 28)
    sound_peak, sound_average = made.audio[0].bitrates()
    representations = made.manifest.findall(".//Representation", MPD)
    for rung, representation in zip(made.variants, representations):
        peak, average = rung.bitrates()
        assert peak > 1.2 * average
        assert int(rung.attributes["BANDWIDTH"]) == pytest.approx(peak + sound_peak, rel=0.01)
        assert int(rung.attributes["AVERAGE-BANDWIDTH"]) == pytest.approx(
            average + sound_average, rel=0.01)
        assert int(representation.get("bandwidth")) == pytest.approx(peak, rel=0.01)


def test_dash_names_the_same_segments(daemon, footage, tmp_path):
    source = footage.with_sound("ntsc.mp4", seconds=5, rate="30000/1001", frames=150)
    made = package(daemon, source, tmp_path, "--ladder", "auto", "--segment-duration", 2,
                   name="out.MPD")
    (tmp_path / "out.MPD").rename(tmp_path / "out.mpd")
    listed = {s.path: s.seconds for p in made.variants + made.audio for s in p.segments}
    assert made.dash_segments() == pytest.approx(listed, abs=1e-5)
    assert made.variants[0].durations == pytest.approx([2.002, 2.002, 1.001])
    assert Playback(tmp_path / "out.mpd").numbers == list(range(150))


def test_each_rung_has_its_own_codec_and_says_so(daemon, footage, tmp_path):
    made = package(daemon, footage.hdr(), tmp_path, "--ladder", "144:hevc,144:av1,96:300k")
    hevc, av1, h264 = (video(rung.path) for rung in made.variants)
    assert made.values("VIDEO-RANGE") == ["PQ", "PQ", "SDR"]
    assert made.values("CODECS")[:2] == [f"hvc1.2.4.L{hevc['level']}.90",
                                         f"av01.0.{av1['level']:02}M.10"]
    assert re.fullmatch(f"avc1\\.42..{h264['level']:02x}", made.values("CODECS")[2])
    assert len(made.manifest.findall(".//AdaptationSet", MPD)) == 3


@pytest.mark.parametrize("frames, flags, durations", [
    (51, ("--ladder", "96:av1,96:h264"), [1, 1.04]),  # AV1 has no delay, yet is cut like H.264.
    (52, ("--ladder", "96:av1,96:h264"), [1, 1.08]),
    (53, ("--ladder", "96:av1,96:h264"), [1, 1, 0.12]),
    (51, ("--segment-format", "ts"), [1, 1, 0.04]),
    (51, ("--tune", "b-frames=0"), [1, 1, 0.04])])
def test_a_sliver_of_video_joins_the_segment_before_it(daemon, media, tmp_path, frames, flags,
                                                       durations):
    made = package(daemon, media.counted(frames, 96_000), tmp_path, "--preset", "fast",
                   "--segment-duration", 1, *flags)
    for rung in made.variants:
        assert rung.durations == pytest.approx(durations)
        assert len(ffprobe(rung.path, "-show_packets")["packets"]) == frames


@pytest.mark.parametrize("beyond, samples", [
    (16, [48128, 48144]), (1000, [48128, 49128]), (1400, [48128, 48128, 1400])])
def test_a_sliver_of_sound_joins_the_segment_before_it(daemon, media, tmp_path, beyond, samples):
    # A second is cut at 47 packets of 1024 samples, and the edit list hides one more.
    made = package(daemon, media.counted(50, 2 * 48128 + beyond), tmp_path, "--segment-duration", 1)
    [sound] = made.audio
    assert [round(seconds * 48000) for seconds in sound.durations] == samples
    in_dash = [made.dash_segments()[segment.path] for segment in sound.segments]
    assert in_dash == pytest.approx(sound.durations, abs=1e-5)


def test_rungs_are_cut_alike_after_an_opening_pause(daemon, media, tmp_path):
    # x264's delay is the time of the first two frames.
    source = numbered_clip(media, seconds=4.6, rate=25, retime="select='not(between(n,2,24))'")
    av1, h264 = package(daemon, source, tmp_path, "--preset", "fast",
                        "--ladder", "64:av1,64:h264").variants
    assert av1.durations == h264.durations == pytest.approx([4.6])


def test_keyframes_align_at_an_uneven_rate_in_every_codec(daemon, media, tmp_path):
    source = numbered_clip(media, seconds=12, rate=5,
                           retime="select='not(between(mod(n,17),3,6)+eq(mod(n,5),0)*n)'")
    made = package(daemon, source, tmp_path, "--ladder", "64:h264,64:hevc,64:av1",
                   "--preset", "fast")
    assert len({tuple(rung.durations) for rung in made.variants}) == 1
    for rung in made.variants:
        assert len(rung.segments) == 3
        assert timed_numbers(rung.path) == timed_numbers(source)
        assert sum((numbers(rung.alone(n, tmp_path)) for n in range(3)), []) == numbers(source)


def test_video_that_starts_after_the_sound_stays_in_step(daemon, footage, media,
                                                         tmp_path):
    source = media.make("late.mkv", "-itsoffset", 0.6, "-i", footage.clip("early.mp4"), *beeps(2),
                        "-c:v", "copy", "-c:a", "flac")
    made = package(daemon, source, tmp_path, "--preset", "fast")
    assert Playback(made.variants[0].path).start == pytest.approx(0.6, abs=0.002)
    assert Playback(made.audio[0].path).beeps() == pytest.approx([0.4, 1.4], abs=0.003)


@pytest.mark.parametrize("size, ladder, expected, note", [
    ("1920x1080", "auto", ["1920x1080", "1280x720", "854x480", "640x360", "426x240"], ""),
    ("720x1280", "AUTO", ["720x1280", "480x854", "360x640", "240x426"], ""),
    ("1280x534", "auto", ["1280x534", "862x360", "576x240"], ""),
    ("640x360", "240p, 1080,720", ["640x360", "426x240"], "the 1080p rung was left out"),
])
def test_rungs_suit_the_source(daemon, media, tmp_path, size, ladder, expected, note):
    source = media.clip(size=size, seconds=0.04, audio=False)
    report = daemon.cli.json("run", source, tmp_path / "out.mp4", "--ladder", ladder, *FAST)
    assert [f"{file['width']}x{file['height']}" for file in report["files"]] == expected
    assert sorted(os.listdir(tmp_path)) == sorted(
        f"out-{min(map(int, rung.split('x')))}p.mp4" for rung in expected)
    assert note in "\n".join(report["notes"])


def test_audio_and_subtitles_are_groups_and_their_names_stay_text(daemon, footage,
                                                                  tmp_path):
    cues = footage.write("cues.srt", "1\n00:00:00,200 --> 00:00:00,700\nÇa va --> oui\n".encode())
    title = 'A "B" <&>\n#EXT-X-KEY:é'
    source = footage.clip(
        "tracks.mkv", "-c:a:0", "aac", "-c:a:1", "ac3", "-metadata:s:a:0", "language=eng",
        "-metadata:s:a:1", "language=fre", "-metadata:s:a:1", f"title={title}", "-disposition:a:0",
        0, "-disposition:a:1", "default", "-metadata:s:s:0", "language=fra",
        inputs=(*beeps(1), *beeps(1, "5.1"), "-i", cues))
    made = package(daemon, source, tmp_path)
    keys = "NAME", "LANGUAGE", "DEFAULT", "CHANNELS"
    assert [[track.attributes[key] for key in keys] for track in made.audio] == [
        ["en", "en", "NO", "1"], ["A 'B' <&> #EXT-X-KEY:é", "fr", "YES", "6"]]
    assert made.values("CODECS")[0].endswith(",mp4a.40.2")
    assert (made.values("AUDIO"), made.values("SUBTITLES")) == (["audio"], ["subtitles"])
    assert re.fullmatch(r"WEBVTT\nX-TIMESTAMP-MAP=.*\n\n"
                        r"00:00:00\.2\d\d --> 00:00:00\.7\d\d\nÇa va --&gt; oui\n",
                        made.subtitles[0].segments[0].path.read_text())
    assert [label.text for label in made.manifest.iterfind(".//Label", MPD)] == [
        "en", "A 'B' <&> #EXT-X-KEY:é", "fr"]


def test_sound_alone_makes_a_playlist(daemon, media, tmp_path):
    made = package(daemon, media.make("tone.wav", *beeps(5)), tmp_path, "--ladder", "auto")
    assert made.values("CODECS") == ["mp4a.40.2"] and not made.audio
    assert sum(made.variants[0].durations) == pytest.approx(5, abs=0.05)
    assert [stream["codec_type"] for stream in streams(made.path)] == ["audio"]


@pytest.mark.parametrize("name", ["copied.mp4", "copied.ts"])
@pytest.mark.parametrize("segments", ["cmaf", "ts"])
def test_copied_video_is_cut_at_its_own_keyframes(daemon, footage, tmp_path, name,
                                                  segments):
    source = footage.with_sound(name, seconds=3)
    daemon.cli("run", source, tmp_path / "out.m3u8", "--codec", "copy", "--segment-duration", 1,
               "--segment-format", segments)
    made = Package(tmp_path / "out.m3u8")
    assert re.fullmatch(r"avc1\.6400..,mp4a\.40\.2", made.values("CODECS")[0])
    assert made.variants[0].durations == pytest.approx([1.44, 0.96, 0.6], abs=0.001)
    assert Playback(made.variants[0].alone(1, tmp_path)).numbers == list(range(36, 60))
    Playback(made.path).assert_beeps(3)


@pytest.mark.parametrize("by_name", [True, False])
def test_any_name_and_a_poster_reach_any_client(start_daemon, footage, tmp_path,
                                                by_name):
    daemon = start_daemon(roots=None if by_name else [])
    name = 'Été #1 "50%" $5?.M3U8'
    made = package(daemon, footage.with_sound("two.mp4"), tmp_path, "--ladder", "96,64", "--poster",
                   "--start", 1, name=name)
    poster = tmp_path / f"{name[:-5]}-poster.jpg"
    assert set(tmp_path.iterdir()) == made.files() | {poster, made.path.with_suffix(".mpd")}
    assert Playback(made.variants[1].path).numbers == list(range(25, 50))
    assert made.report["frames"] == 25
    poster.rename(tmp_path / "poster.jpg")
    still = Playback(tmp_path / "poster.jpg")
    assert (still.size, still.numbers) == ((170, 96), [25])


def test_the_playlist_is_sent_last(daemon, media):
    _, files = daemon.transcode(media.clip().read_bytes(), output_name="a.m3u8",
                                spec=pb.TranscodeSpec(renditions=[dict(name="hd")]))
    assert list(files)[-2:] == ["a.mpd", "a.m3u8"] and "a-vhd-00001.m4s" in files


def test_a_ladder_opens_one_decoder(start_daemon, media, tmp_path):
    daemon = start_daemon(gpus="l4")
    before = len(daemon.machine.events("nvdec_create"))
    made = package(daemon, media.clip(), tmp_path, "--ladder", "180,144,120,96")
    assert [file["encoder"] for file in made.report["files"]] == ["nvenc"] * 4
    assert len(daemon.machine.events("nvdec_create")) - before == 1


@pytest.mark.parametrize("shape", [
    dict(gop=9, x264="bframes=2:open-gop=1"),
    dict(gop=13, rate="3000/1001", retime="select='not(between(mod(n,17),3,6))'")])
def test_a_split_ladder_is_cut_like_a_whole_one(shared_daemon, media, tmp_path, shape):
    source, made = numbered_clip(media, audio=True, **shape), []
    for flags in [(), ("--no-split",)]:
        (folder := tmp_path / str(len(made))).mkdir()
        made.append(package(shared_daemon(CARDS), source, folder, "--ladder", "64,56", "--preset",
                            "fast", "--poster", *flags))
    split, whole = made
    assert len(split.report["devices"]) > 1 and whole.report["parts"] == 1
    assert sorted(os.listdir(split.path.parent)) == sorted(os.listdir(whole.path.parent))
    assert split.audio[0].durations == whole.audio[0].durations
    for rung, reference in zip(split.variants, whole.variants):
        assert rung.durations == reference.durations
        assert keyframe_times(rung.path) == keyframe_times(whole.variants[0].path)
        assert timed_numbers(rung.path) == timed_numbers(source)


@pytest.mark.parametrize("name, flags, words", [
    ("out.m3u8", ["--ladder", "tall"], "expected auto, or rungs"),
    ("out.m3u8", ["--ladder", "90:h256"], "did you mean"),
    ("out.m3u8", ["--ladder", "90,90"], "two renditions are named"),
    ("out.m3u8", ["--ladder", "auto", "--height", 90], "chooses the sizes itself"),
    ("out.m3u8", ["--ladder", "auto", "--codec", "copy"], "encoded, not copied"),
    ("out.m3u8", ["--ladder", ",".join(map(str, range(100, 134, 2)))], "max-renditions"),
    ("out.m3u8", ["--segment-duration", 3, "--keyframe-interval", 2], "whole number of keyframe"),
    ("out.m3u8", ["--segment-duration", 0], "from 0.5 to 60 s"),
    ("out.m3u8", ["--keyframe-interval", 0], "keyframe interval must be above zero"),
    ("out.m3u8", ["--segment-format", "ts", "--codec", "av1"], "cannot hold av1"),
    ("out.m3u8", ["--window", 10], "only a live output"),
    ("out.mpd", ["--segment-format", "ts"], "DASH cannot have TS"),
    ("out.mp4", ["--poster"], "only HLS and DASH"),
    ("out.mp4", ["--format", "hls"], "name an HLS playlist .m3u8"),
    ("-", ["--format", "hls"], "cannot go to stdout"),
])
def test_what_is_impossible_is_refused(daemon, media, tmp_path, name, flags, words):
    done = daemon.cli("run", media.clip(), name, *flags, status=2, cwd=tmp_path)
    assert words in done.stderr.decode()
    assert not os.listdir(tmp_path)
