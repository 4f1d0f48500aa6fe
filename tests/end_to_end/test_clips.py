"""--by cuts an output into numbered clips."""

import os

import numpy as np
import pytest

from harness.media import frames, streams
from harness.numbered import numbered_clip, numbers, timed_numbers
from harness.sound import samples
from harness.splitting import CARDS


def times_of(result):
    return [time for clip in result["files"][0]["clips"] for time in (clip["start"], clip["end"])]


@pytest.mark.parametrize("gpus, ending, flags", [
    ("", "mp4", []), (CARDS, "mp4", []), (CARDS, "mkv", ["--no-split"]), (CARDS, "ts", []),
    ("", "webm", ["--codec", "vp9"])])
def test_each_clip_has_exactly_its_frames(shared_daemon, media, tmp_path, gpus, ending, flags):
    source = numbered_clip(media, gop=7, x264="bframes=3", audio=True)
    result = shared_daemon(gpus).cli.json("run", source, tmp_path / f"c-%02d.{ending}",
                                          "--by", 25, *flags)
    clips = [tmp_path / f"c-{n:02}.{ending}" for n in (1, 2, 3)]
    assert sorted(tmp_path.iterdir()) == clips
    assert [numbers(clip) for clip in clips] == [list(range(n, min(n + 50, 120)))
                                                 for n in (0, 50, 100)]
    assert times_of(result) == pytest.approx([0, 25, 25, 50, 50, 60], abs=0.13)
    assert result["files"][0]["size_bytes"] == sum(clip.stat().st_size for clip in clips)
    for clip, seconds in zip(clips, (25, 25, 10)):
        assert len(samples(clip)) / 48000 == pytest.approx(seconds, abs=0.3)
        assert ending == "ts" or timed_numbers(clip)[0][0] < 0.2
    if gpus and not flags:
        assert result["parts"] > 1


def test_a_clips_sound_starts_with_its_picture(daemon, media, tmp_path):
    source = media.make("beeps.mp4", "-i", numbered_clip(media, seconds=4, rate=10), "-f", "lavfi",
                        "-i", "aevalsrc='0.5*sin(6000*t)*gt(mod(t,1),0.25)':s=48000:d=4")
    daemon.cli("run", source, tmp_path / "%d.mp4", "--by", 1)
    for clip in tmp_path.iterdir():
        first = np.flatnonzero(abs(samples(clip)[2000:]) > 0.25)[0] + 2000
        assert float(streams(clip, "audio")[0]["start_time"]) == 0
        assert first / 48000 == pytest.approx(0.25, abs=0.002)


def test_a_copy_is_cut_at_keyframes_and_says_where(start_daemon, media, tmp_path):
    source = numbered_clip(media, "source.ts", seconds=12, gop=7, x264="bframes=2", audio=True)
    result = start_daemon(roots=[]).cli.json("run", source, tmp_path / "%d.mp4", "--by", 5,
                                             "--codec", "copy")
    assert [numbers(tmp_path / f"{n}.mp4") for n in (1, 2, 3)] == [
        list(range(14)), list(range(14, 21)), list(range(21, 24))]
    assert times_of(result)[2::2] == pytest.approx([7, 10.5], abs=0.13)
    assert all(frames(tmp_path / f"{n}.mp4", "a:0") for n in (1, 2, 3))


def test_clips_of_wav_add_up_to_the_whole(daemon, media, tmp_path):
    source = media.make("noise.wav", "-f", "lavfi", "-i", "anoisesrc=r=44100:d=2.5:seed=1")
    daemon.cli("run", source, tmp_path / "%d.wav", "--by", 1)
    clips = [samples(tmp_path / f"{n}.wav", 44100) for n in (1, 2, 3)]
    assert [len(clip) for clip in clips] == [44100, 44100, 22050]
    assert np.array_equal(np.concatenate(clips), samples(source, 44100))


@pytest.mark.parametrize("name, flags, words", [
    ("a.mp4", ["--by", 5], "number pattern"), ("%d.gif", ["--by", 5], "cannot be GIF"),
    ("%d.mp4", ["--by", 0], "under 0.5 s"), ("%d.mp4", ["--by", 0.5], "more than 5000"),
    ("%d.mp4", ["--by", 5, "--keyframe-interval", 2], "whole number"),
    ("%d.mp4", ["--by", 5, "--codec", "copy"], "GOPs are open")])
def test_refusals_name_their_cause(daemon, media, tmp_path, name, flags, words):
    source = numbered_clip(media, seconds=2600, rate=0.25, gop=12, x264="bframes=3:open-gop=1")
    assert words in daemon.cli("run", source, tmp_path / name, *flags, status=2).stderr.decode()
    assert not os.listdir(tmp_path)
