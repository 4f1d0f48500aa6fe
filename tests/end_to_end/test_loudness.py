"""--loudness, as FFmpeg's ebur128 finds it in the finished file."""

import numpy as np
import pytest

from harness.numbered import numbered_clip
from harness.sound import loudness, samples
from harness.splitting import CARDS

QUIET = "0.02*sin(2*PI*440*t)"
LOUD = "0.9*sin(2*PI*440*t)"
# Quiet, with a loud burst twice a second: no one gain can suit both the loudness and the peak.
PEAKY = "(0.03+0.6*lt(mod(t,0.5),0.004))*sin(2*PI*1500*t)"
# Much of it is too high for a lossy codec to keep.
HISS = "0.1*(random(0)-0.5)"


def sound(media, formula, seconds=4, layout="stereo"):
    return media.make("sound.wav", "-f", "lavfi", "-i",
                      f"aevalsrc='{formula}':c={layout}:s=48000:d={seconds}")


def assert_level(path, report, target, track=0):
    lufs, peak = loudness(path, track)
    assert lufs == pytest.approx(target, abs=0.3) and peak <= -1
    assert (report["output_lufs"], report["output_true_peak"]) == pytest.approx((lufs, peak),
                                                                                abs=0.15)


@pytest.mark.parametrize("formula, layout, name, target, limited, flags", [
    (QUIET, "stereo", "a.m4a", -16, False, []),
    (LOUD, "mono", "a.flac", -23, False, []),
    (QUIET, "5.1", "a.mp3", -14, False, ["--start", 1]),
    (HISS, "stereo", "a.m4a", -20, False, ["--audio-bitrate", "48k"]),
    (PEAKY, "stereo", "a.wav", -16, True, []),
    (PEAKY, "stereo", "a.ts", -16, True, ["--audio-bitrate", "64k"]),
    (PEAKY, "mono", "a.opus", -19, True, [])])
def test_the_loudness_is_reached_and_the_peak_held(daemon, media, tmp_path, formula, layout, name,
                                                   target, limited, flags):
    source = sound(media, formula, layout=layout)
    result = daemon.cli.json("run", source, tmp_path / name, "--loudness", target, *flags)
    [report] = result["loudness"]
    assert_level(tmp_path / name, report, target)
    assert report["limited"] == limited and not result["warnings"]
    if layout != "5.1":
        assert report["input_lufs"] == pytest.approx(loudness(source)[0], abs=0.1)


@pytest.mark.parametrize("formula", [QUIET + "*t", PEAKY])
def test_quiet_sound_gets_one_gain_and_does_not_move(daemon, media, tmp_path, formula):
    source = sound(media, formula)
    [report] = daemon.cli.json("run", source, tmp_path / "a.wav", "--loudness", -16)["loudness"]
    before, after = samples(source), samples(tmp_path / "a.wav")
    assert len(after) == len(before)
    for begin in 20000, 188000:
        calm = slice(begin, begin + 3000)
        assert abs(after[calm] - before[calm] * 10 ** (report["gain"] / 20)).max() < 0.01


def test_each_track_of_each_output_is_levelled_in_a_split_job(shared_daemon, media, tmp_path):
    source = media.make("two.mkv", "-i", numbered_clip(media, seconds=24), "-i",
                        sound(media, QUIET, 24), "-i", sound(media, LOUD, 24), "-map", 0,
                        "-map", 1, "-map", 2, "-c", "copy")
    result = shared_daemon(CARDS).cli.json(
        "run", source, tmp_path / "a.mp4", "--loudness", -16,
        "--also", tmp_path / "b.flac", "--audio-tracks", 1, "--loudness", -23)
    assert result["parts"] > 1
    first, second, further = result["loudness"]
    assert [(one["output"], one["track"]) for one in result["loudness"]] == [(0, 0), (0, 1), (1, 0)]
    assert_level(tmp_path / "a.mp4", first, -16)
    assert_level(tmp_path / "a.mp4", second, -16, track=1)
    assert_level(tmp_path / "b.flac", further, -23)


def test_silence_stays_silent(daemon, media, tmp_path):
    result = daemon.cli.json("run", sound(media, "0"), tmp_path / "a.wav", "--loudness", -16)
    assert not np.any(samples(tmp_path / "a.wav"))
    assert "silent" in " ".join(result["notes"]) and result["loudness"][0]["gain"] == 0


def test_a_loudness_out_of_reach_is_a_warning_and_the_peak_is_still_held(daemon, media, tmp_path):
    clicks = sound(media, "0.5*lt(mod(t,0.3),0.0002)")
    result = daemon.cli.json("run", clicks, tmp_path / "a.wav", "--loudness", -5)
    assert result["warnings"] == ["LOUDNESS_MISSED"] and loudness(tmp_path / "a.wav")[1] <= -1
    failure = daemon.cli("run", clicks, tmp_path / "b.wav", "--loudness", -5, "--strict", status=3)
    assert b"LOUDNESS_MISSED" in failure.stderr and not (tmp_path / "b.wav").exists()


@pytest.mark.parametrize("flags, words", [
    (["--loudness", 16], "below zero"), (["--loudness", -2], "-50 to -5"),
    (["--loudness", -16, "--audio-codec", "copy"], "copied audio")])
def test_refusals(daemon, media, tmp_path, flags, words):
    done = daemon.cli("run", sound(media, QUIET), tmp_path / "a.mka", *flags, status=2)
    assert words in done.stderr.decode()
