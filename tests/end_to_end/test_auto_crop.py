"""`--crop auto` takes off the black bars that the whole input has, and never any picture."""

import os

import numpy as np
import pytest

from harness.jobs import FileCalls, jobs_of, kill, state_of, wait_until_stopped
from harness.media import ffmpeg, video
from harness.reels import blank, encode, mix, shot
from harness.splitting import CARDS

FASTEST = ("--preset", "fastest")


def boxed(length=40, top=12, bottom=12, left=0, right=0):
    """128x72 in all."""
    frames = np.clip(shot(np.random.default_rng(1), length), 50, 235)
    inside = np.zeros(frames.shape[2:], bool)
    inside[top:72 - bottom, left:128 - right] = True
    return np.where(inside, frames, blank(16)).astype(np.float32)


def crop_of(result):
    kept = result["crop"]
    return kept and (kept["width"], kept["height"], kept["x"], kept["y"])


def dark_and_fading():
    frames = boxed(80)
    frames[:55] = blank(16)
    frames[:30, 0, 30:40, 40:90] = 235
    frames[30:55, 0, 32:38, 60:70] = 60
    frames[55:70] = mix(blank(16), frames[55:70], 15)
    return frames


def noisy():
    frames = boxed()
    frames[:, 0] += np.random.default_rng(2).normal(4, 3, frames[:, 0].shape)
    return frames


def changing():
    frames = boxed(60)
    frames[33:36] = boxed(3, top=6, bottom=6)
    return frames


def subtitled():
    frames = boxed(top=16, bottom=16)
    frames[20:30, 0, 60:64, 50:70] = 235
    return frames


def title_card():
    frames = boxed() * 0 + blank(16)
    frames[:, 0, 28:44, 20:108:4] = 235
    return frames


def night():
    """The sky is black but for some stars, and darkens towards the top without an edge."""
    frames = boxed(top=0, bottom=0)
    frames[:, 1:] = 128
    frames[:, 0] = 16 + (frames[:, 0] - 16) * np.linspace(0, 1, 72)[:, None] ** 4
    frames[:, 0, 6:8, 30:32] = 200
    return frames


@pytest.mark.parametrize("name, frames, options, kept", [
    ("letterbox", boxed, [], (128, 48, 0, 12)),
    ("window", lambda: boxed(top=8, bottom=14, left=16, right=22), [], (90, 50, 16, 8)),
    ("odd", lambda: boxed(top=11, bottom=13), [], (128, 50, 0, 10)),
    ("deep", boxed, ["-pix_fmt", "yuv420p10le"], (128, 48, 0, 12)),
    ("full", boxed, ["-vf", "scale=out_range=pc", "-pix_fmt", "yuvj420p"], (128, 48, 0, 12)),
    ("dark", dark_and_fading, [], (128, 48, 0, 12)), ("noisy", noisy, [], (128, 48, 0, 12)),
    ("changing", changing, [], (128, 60, 0, 6)), ("subtitled", subtitled, [], (128, 48, 0, 16)),
    ("none", lambda: boxed(top=0, bottom=0), [], None), ("title", title_card, [], None),
    ("night", night, [], None), ("black", lambda: boxed() * 0 + blank(16), [], None)])
def test_what_is_kept(daemon, media, tmp_path, name, frames, options, kept):
    source = encode(media, f"bars-{name}.mp4", frames(), "-crf", 18, *options)
    result = daemon.cli.json("run", source, tmp_path / "out.mp4", "--crop", "auto", *FASTEST)
    assert crop_of(result) == kept
    made = video(tmp_path / "out.mp4")
    assert (made["width"], made["height"]) == (kept or (128, 72))[:2]


@pytest.mark.parametrize("gpus, stored_turn, asked_turn", [("", 90, 0), ("", 0, 90),
                                                           ("l4", 180, 270)])
def test_a_turned_picture_loses_its_bars(shared_daemon, media, tmp_path, gpus, stored_turn,
                                         asked_turn):
    plain = encode(media, "bars-uneven.mp4", boxed(top=8, bottom=20, left=4, right=16), "-crf", 18)
    source = media.make("turned.mp4", "-display_rotation", stored_turn, "-i", plain, "-c", "copy")
    shared_daemon(gpus).cli("run", source, tmp_path / "out.png", "--crop", "auto",
                            "--rotate", asked_turn)
    pixels = ffmpeg("-i", tmp_path / "out.png", "-pix_fmt", "gray", "-f", "rawvideo", "-").stdout
    assert video(tmp_path / "out.png")["width"] == 44
    assert len(pixels) == 108 * 44 and min(pixels) > 15


def test_keyframes_stand_for_a_large_video(daemon, media, tmp_path):
    def second(bar):
        return media.make(f"second{bar}.ts", "-f", "lavfi", "-i",
                          f"color=gray:1920x{1080 - 2 * bar}:d=1,pad=1920:1080:0:{bar}",
                          "-c:v", "libx264", "-preset", "ultrafast")
    (tmp_path / "list").write_text("".join(f"file {second(60 if n == 37 else 140)}\n"
                                           for n in range(45)))
    ffmpeg("-f", "concat", "-safe", 0, "-i", tmp_path / "list", "-c", "copy", tmp_path / "in.mp4")
    result = daemon.cli.json("run", tmp_path / "in.mp4", tmp_path / "out.mp4", "--crop", "auto",
                             "--duration", 1, "--dry-run")
    assert crop_of(result) == (1920, 960, 0, 60)
    assert "crop to 1920x960+0+60" in result["plan"]["steps"]


@pytest.mark.parametrize("ending", ["mp4", "ts"])
def test_every_part_and_only_the_outputs_that_ask(shared_daemon, media, tmp_path, ending):
    frames = boxed(90)
    frames[80:] = boxed(10, top=6, bottom=6)
    source = encode(media, f"bars-long.{ending}", frames, "-crf", 18, rate=2)
    result = shared_daemon(CARDS).cli.json("run", source, tmp_path / "whole.mp4", *FASTEST,
                                           "--also", tmp_path / "cut.mp4", "--crop", "auto")
    assert result["parts"] > 1 and crop_of(result) == (128, 60, 0, 6)
    assert [video(tmp_path / name)["height"] for name in ("whole.mp4", "cut.mp4")] == [72, 60]


def test_a_durable_job_looks_only_once(start_daemon, media, tmp_path, tmp_path_factory):
    source = encode(media, "bars-durable.mp4", boxed(400), "-crf", 18, rate=1)
    calls = FileCalls(tmp_path_factory, "fsync */.transcoded-job-*/1-*[0-9]", 3)
    daemon = start_daemon(env=calls.env)
    daemon.cli.start("submit", source, tmp_path / "out.mp4", "--crop", "auto", *FASTEST)
    wait_until_stopped(daemon)
    kill(daemon)
    again = start_daemon("--state-dir", daemon.state_dir)
    job = jobs_of(again).end_of(jobs_of(again).list()[0].id)
    assert (state_of(job), job.attempts, job.result.crop.height) == ("SUCCEEDED", 2, 48)
    # Two parts were kept, and the only other task is the join.
    assert again.devices()["cpu"].finished_tasks == job.result.parts - 2 + 1
    assert video(tmp_path / "out.mp4")["height"] == 48


@pytest.mark.parametrize("flags, words", [(["--live"], "live"), (["--codec", "copy"], "a crop")])
def test_refusals_name_their_cause(daemon, media, tmp_path, flags, words):
    done = daemon.cli("run", media.clip("clip.ts"), tmp_path / "out.ts", "--crop", "auto", *flags,
                      status=2)
    assert words in done.stderr.decode() and not os.listdir(tmp_path)


def test_a_crop_beside_auto_is_refused(daemon, media, tmp_path):
    (tmp_path / "job.json").write_text(
        '{"spec": {"cropAuto": true, "crop": {"width": 16, "height": 16}}}')
    done = daemon.cli("run", media.clip(), tmp_path / "out.mp4", "--job", tmp_path / "job.json",
                      status=2)
    assert b"not both" in done.stderr
