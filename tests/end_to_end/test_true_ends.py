"""Fades and new sound end with the video, also where the input's stated length is wrong."""

import pytest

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


@pytest.mark.parametrize("flags", [[], ["--duration", 60]])
def test_new_sound_ends_with_a_pipes_last_picture(shared_daemon, media, tmp_path, flags):
    slides = media.make("slides.ts", "-f", "lavfi", "-i", "testsrc2=s=160x144:r=1:d=9",
                        "-c:v", "libx264")
    shared_daemon("l4").cli("run", "-", tmp_path / "a.mp4", "--audio", music(media), *flags,
                            input=slides.read_bytes())
    assert len(samples(tmp_path / "a.mp4", 8000)) / 8000 == pytest.approx(9, abs=0.3)


def test_an_end_that_was_not_foreseen_cuts_the_sound_and_warns_of_the_fade(daemon, media, tmp_path):
    leap = "'PTS+gte(T,2)*60/TB'"
    source = white(media, "leaps.mkv", 4, "-vf", f"setpts={leap}", "-af", f"asetpts={leap}",
                   "-fps_mode", "passthrough")
    result = daemon.cli.json("run", source, tmp_path / "a.mp4", "--audio", music(media),
                             "--fade", 1)
    assert "FADE_MISSED" in result["warnings"]
    assert len(samples(tmp_path / "a.mp4", 8000)) / 8000 == pytest.approx(4, abs=0.3)
