"""Fades and new sound end with the video, also where the input's stated length is wrong."""

import pytest

from harness.media import ffmpeg
from harness.pictures import FINE, rgb_frames
from harness.sound import samples
from harness.splitting import CARDS

RATE = 10


def white(media, name, seconds, *options):
    return media.make(name, "-f", "lavfi", "-i", f"color=white:s=64x64:r={RATE}:d={seconds}", "-f",
                      "lavfi", "-i", f"sine=d={seconds}:r=48000", "-g", RATE, *options)


def joined(media, folder, seconds, second_clock=0):
    """Two recordings, put end to end."""
    halves = (white(media, "half.ts", seconds, "-c:v", "libx264", "-c:a", "aac",
                    "-output_ts_offset", clock) for clock in (0, second_clock))
    (folder / "joined.ts").write_bytes(b"".join(half.read_bytes() for half in halves))
    return folder / "joined.ts"


def music(media):
    return media.make("tone.wav", "-f", "lavfi", "-i", "sine=600:r=8000:d=90")


def assert_both_fade_out_at(seconds, path):
    levels = rgb_frames(path)[:, 32, 32, 1] / 255
    assert len(levels) == pytest.approx(seconds * RATE, abs=1)
    assert levels[-RATE - 3] > 0.97 and levels[-1] < 0.25
    heard = abs(samples(path, 8000))
    assert len(heard) / 8000 == pytest.approx(seconds, abs=0.3)
    assert heard[-12000:-10000].max() > 0.1 > 4 * heard[-400:].max()


@pytest.mark.parametrize("second_clock", [0, 1000])
@pytest.mark.parametrize("gpus, half, flags, seconds", [
    ("", 4, [], 8), ("", 4, ["--start", 1], 7), ("", 4, ["--duration", 3], 3),
    (CARDS, 24, [], 48), (CARDS, 24, ["--duration", 100, "--no-split"], 48)])
def test_joined_recordings_are_measured(shared_daemon, media, tmp_path, second_clock, gpus, half,
                                        flags, seconds):
    result = shared_daemon(gpus).cli.json(
        "run", joined(media, tmp_path, half, second_clock), tmp_path / "a.mp4", *FINE, "--audio",
        music(media), "--fade", 1, "--strict", *flags)
    assert_both_fade_out_at(seconds, tmp_path / "a.mp4")
    assert (result["parts"] > 1) == bool(gpus and not flags)
    assert "before the video does" not in " ".join(result["notes"])


def test_recordings_whose_sound_stops_early_are_measured(daemon, media, tmp_path):
    once = media.make("hushed.ts", "-f", "lavfi", "-i", "testsrc2=s=64x64:d=5.5", "-f", "lavfi",
                      "-i", "sine=d=3.8:r=48000", "-g", 25, "-c:v", "libx264", "-c:a", "aac")
    (tmp_path / "in.ts").write_bytes(3 * once.read_bytes())
    daemon.cli("run", tmp_path / "in.ts", tmp_path / "a.mp4", "--fade", 1, "--audio", music(media),
               "--strict")
    assert len(samples(tmp_path / "a.mp4", 8000)) / 8000 == pytest.approx(16.5, abs=0.3)


def test_a_recording_that_states_no_length_is_measured(daemon, media, tmp_path):
    source = white(media, "unfinished.webm", 3, "-deadline", "realtime", "-live", 1)
    daemon.cli("run", source, tmp_path / "a.mp4", *FINE, "--fade", 1, "--strict")
    assert_both_fade_out_at(3, tmp_path / "a.mp4")


def test_new_sound_alone_is_as_long_as_the_joined_recordings(daemon, media, tmp_path):
    daemon.cli("run", joined(media, tmp_path, 4), tmp_path / "a.wav", "--audio", music(media))
    assert len(samples(tmp_path / "a.wav", 8000)) / 8000 == pytest.approx(8, abs=0.3)


def test_new_sound_from_joined_recordings_can_start_in_the_second(daemon, media, tmp_path):
    daemon.cli("run", white(media, "a.mp4", 12), tmp_path / "a.mp4", "--audio",
               joined(media, tmp_path, 4), "--start", 5)
    assert len(samples(tmp_path / "a.mp4", 8000)) / 8000 == pytest.approx(3, abs=0.3)


def leaping_matroska(media, _):
    leap = "'PTS+gte(T,4)*60/TB'"
    return white(media, "leaps.mkv", 8, "-vf", f"setpts={leap}", "-af", f"asetpts={leap}",
                 "-fps_mode", "passthrough")


def joined_flv(media, folder):
    """As a recorder writes when its source reconnects: one header, and a clock that restarts."""
    half = white(media, "half.flv", 4, "-c:v", "libx264", "-c:a", "aac").read_bytes()
    (folder / "joined.flv").write_bytes(half + half[13:])
    return folder / "joined.flv"


def program_stream(media, _):
    """Most of its pictures have no timestamp."""
    return white(media, "sparse.vob", 8, "-c:v", "libx264", "-c:a", "ac3")


@pytest.mark.parametrize("make", [leaping_matroska, joined_flv, program_stream])
def test_other_formats_are_measured(daemon, media, tmp_path, make):
    result = daemon.cli.json("run", make(media, tmp_path), tmp_path / "a.mp4", *FINE, "--audio",
                             music(media), "--fade", 1)
    assert "FADE_MISSED" not in result["warnings"]
    assert_both_fade_out_at(8, tmp_path / "a.mp4")


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
@pytest.mark.parametrize("kept", ["1", "not(mod(n,30))+gte(n,280)", "lt(t,2)+gte(t,16)"])
def test_pauses_between_reordered_pictures_are_not_leaps(daemon, media, tmp_path, name, kept):
    source = white(media, name, 30, "-vf", f"select='{kept}'", "-fps_mode", "passthrough", "-c:v",
                   "libx264", "-x264-params", "b-adapt=0", "-g", 250, "-c:a", "aac")
    daemon.cli("run", source, tmp_path / "a.mp4", *FINE, "--audio", music(media), "--fade", 1,
               "--strict", "--no-split")
    levels = rgb_frames(tmp_path / "a.mp4")[:, 32, 32, 1] / 255
    assert levels[-RATE - 3] > 0.97 and levels[-1] < 0.25
    assert len(samples(tmp_path / "a.mp4", 8000)) / 8000 == pytest.approx(30, abs=0.3)


def test_a_pause_in_the_sound_of_a_slow_video_is_not_a_leap(daemon, media, tmp_path):
    source = media.make("slow.mkv", "-f", "lavfi", "-i", "color=s=64x64:r=1:d=44", "-f", "lavfi",
                        "-i", "sine=d=44:r=8000", "-af", "aselect='not(between(t,20,33))'",
                        "-c:a", "pcm_s16le")
    daemon.cli("run", source, tmp_path / "a.mp4", "--fade", 2, "--strict", "--no-split")
    assert abs(samples(tmp_path / "a.mp4", 8000))[-4 * 8000:].max() > 0.1


def test_a_split_job_that_misjudged_an_end_runs_again_whole(shared_daemon, media, tmp_path):
    source = white(media, "hushed.mkv", 44, "-af", "atrim=end=20", "-c:a", "flac")
    cli = shared_daemon(CARDS).cli
    assert cli.json("run", source, tmp_path / "a.mp4")["parts"] > 1
    assert cli.json("run", source, tmp_path / "a.mp4", "--fade", 1, "--strict")["parts"] <= 1
    heard = abs(samples(tmp_path / "a.mp4", 8000))
    assert heard[18 * 8000:].max() > 0.1 > 4 * heard[int(19.9 * 8000):].max()


def test_cues_and_overlays_reach_into_the_second_recording(daemon, media, tmp_path):
    (tmp_path / "in.srt").write_text("1\n00:00:06,000 --> 00:00:07,000\nlate\n")
    logo = media.make("red.png", "-f", "lavfi", "-i", "color=red:s=8x8", "-frames:v", 1)
    source = joined(media, tmp_path, 4)
    daemon.cli("run", source, tmp_path / "a.mkv", "--subtitles", tmp_path / "in.srt", "--strict")
    assert b"late" in ffmpeg("-i", tmp_path / "a.mkv", "-f", "srt", "-").stdout
    done = daemon.cli("run", source, tmp_path / "b.mkv", "--overlay", f"{logo},from=6")
    assert b"never shown" not in done.stderr


def raw(media):
    """It cannot be measured, and a decoder holds back seconds of it."""
    return media.make("slow.h264", "-f", "lavfi", "-i", "testsrc2=s=160x144:r=2:d=9")


@pytest.mark.parametrize("flags, warnings", [
    ([], set()), (["--duration", 60, "--fade", 1], {"FADE_MISSED"}),
    (["--duration", 60, "--loudness", -16], {"LOUDNESS_MISSED"})])
def test_an_unforeseen_end_cuts_new_sound(shared_daemon, media, tmp_path, flags, warnings):
    result = shared_daemon("l4").cli.json("run", raw(media), tmp_path / "a.mp4", "--audio",
                                          music(media), *flags)
    assert len(samples(tmp_path / "a.mp4", 8000)) / 8000 == pytest.approx(9, abs=0.3)
    assert set(result["warnings"]) - {"TIMESTAMPS_REPAIRED"} == warnings


def test_a_fade_of_video_that_cannot_be_measured_needs_an_end(daemon, media, tmp_path):
    done = daemon.cli("run", raw(media), tmp_path / "a.mp4", "--fade", 1, status=2)
    assert b"needs a duration" in done.stderr


def test_a_poster_beside_new_sound_does_not_cut_it(daemon, media, tmp_path):
    daemon.cli("run", raw(media), tmp_path / "a.wav", "--audio", music(media), "--duration", 8,
               "--also", tmp_path / "a.jpg")
    assert len(samples(tmp_path / "a.wav", 8000)) / 8000 == pytest.approx(8, abs=0.1)
