"""--max-size: the best quality that fits."""

import os
import re

import pytest

from harness import TWO_CORES
from harness.jobs import FileCalls, jobs_of, kill, state_of, wait_until_stopped
from harness.media import frames, streams
from harness.media_fixtures import software  # noqa: F401
from harness.splitting import CARDS

FAST = ("--preset", "fast")


def noisy(media, seconds=2, rate=25, audio=True):
    return media.clip("noisy.mp4", "-vf", "noise=alls=12:allf=t", "-crf", 16, size="192x108",
                      seconds=seconds, rate=rate, audio=audio)


def chosen_quality(result):
    return float(re.search(r"a quality of ([\d.]+) was chosen", " ".join(result["notes"]))[1])


@pytest.mark.parametrize("gpus, name, flags, encoder", [
    ("", "out.mp4", [], "libx264"), ("", "out.ts", ["--codec", "hevc"], "libx265"),
    ("", "out.mkv", ["--codec", "av1"], "libsvtav1"),
    ("", "out.mkv", ["--codec", "vp9"], "libvpx-vp9"), ("l4", "out.mp4", [], "nvenc")])
def test_each_encoder_fills_the_size_and_never_passes_it(shared_daemon, media, tmp_path, gpus, name,
                                                         flags, encoder):
    out, limit = tmp_path / name, 90_000 if name == "out.ts" else 70_000
    result = shared_daemon(gpus).cli.json("run", noisy(media), out, "--max-size", limit, *FAST,
                                          *flags)
    assert 0.9 * limit <= out.stat().st_size == result["files"][0]["size_bytes"] <= limit
    assert result["encoder"] == encoder and len(frames(out)) == 50 and streams(out, "audio")
    assert os.listdir(tmp_path) == [name]


def test_a_split_durable_job_holds_each_output_to_its_own_size(shared_daemon, media, tmp_path):
    daemon = shared_daemon(CARDS)
    large, small, free = (tmp_path / name for name in ("large.mp4", "small.mkv", "free.mp4"))
    job_id = daemon.cli("submit", noisy(media, seconds=30, rate=4, audio=False), large,
                        "--max-size", "0.2MB", "--also", small, "--max-size", "60KiB",
                        "--also", free, "--height", 54).stdout.decode().strip()
    job = jobs_of(daemon).end_of(job_id)
    assert state_of(job) == "SUCCEEDED" and job.result.parts > 1
    assert 180_000 <= large.stat().st_size <= 200_000
    assert 0.9 * 61_440 <= small.stat().st_size <= 61_440
    assert [len(frames(path)) for path in (large, small, free)] == [120] * 3


@pytest.mark.parametrize("flags", [(), ("--target-vmaf", 95)])
def test_a_killed_job_goes_on_with_its_search(start_daemon, media, tmp_path, tmp_path_factory,
                                              flags):
    source = media.clip("long.mp4", "-vf", "noise=alls=30:allf=t", "-g", 10, "-crf", 16,
                        size="64x48", seconds=250, rate=1, audio=False)
    out, limit = tmp_path / "out.mp4", 120_000
    # An encode has three parts and a join, so this is among the second's parts.
    calls = FileCalls(tmp_path_factory, "fsync */.transcoded-job-*/1-*[0-9]", 7)
    # The library stays only in the first program that loads it.
    preload = ["env", *(f"{name}={value}" for name, value in calls.env.items())]
    daemon = start_daemon(launcher=TWO_CORES + preload)
    daemon.cli.start("submit", source, out, "--max-size", limit, *FAST, *flags)
    wait_until_stopped(daemon)
    kill(daemon)
    again = start_daemon("--state-dir", daemon.state_dir, launcher=TWO_CORES)
    job = jobs_of(again).end_of(jobs_of(again).list()[0].id)
    assert (state_of(job), job.attempts) == ("SUCCEEDED", 2)
    assert 0.9 * limit <= out.stat().st_size <= limit and len(frames(out)) == 250
    encodes = int(re.search(r"in (\d+) encode", " ".join(job.result.notes))[1])
    kept = int(re.search(r"resuming with (\d+) tasks done", again.log())[1])
    # An encode is its parts and their join. The first is not made again.
    made = again.devices()["cpu"].finished_tasks
    assert kept > 0 and made == (encodes - 1) * (job.result.parts + 1) - kept


def test_the_audio_that_is_measured_for_its_loudness_does_not_count(daemon, media, tmp_path):
    out = tmp_path / "out.mp4"
    daemon.cli("run", noisy(media), out, "--max-size", 70_000, "--loudness", -16, *FAST)
    assert 63_000 <= out.stat().st_size <= 70_000


def test_easy_video_is_not_padded(daemon, media, tmp_path):
    result = daemon.cli.json("run", noisy(media), tmp_path / "out.mp4", "--max-size", "1GB", *FAST)
    assert chosen_quality(result) == 10 and "in 1 encode" in " ".join(result["notes"])


def test_it_is_a_ceiling_on_a_quality(daemon, media, tmp_path):
    def run(name, *flags):
        result = daemon.cli.json("run", noisy(media), tmp_path / name, "--quality", 26, *FAST,
                                 *flags)
        return result, (tmp_path / name).read_bytes()

    plain = run("plain.mp4")[1]
    roomy = run("roomy.mp4", "--max-size", 3 * len(plain))[1]
    # x264 need not write the same bytes twice, but it lists its settings.
    assert b" crf=26.0 " in roomy and len(roomy) == pytest.approx(len(plain), rel=0.03)
    limit = len(plain) * 3 // 4
    result, tight = run("tight.mp4", "--max-size", limit)
    assert 0.9 * limit <= len(tight) <= limit and chosen_quality(result) > 26


def test_what_cannot_fit_is_not_published(software, media):  # noqa: F811
    assert "its audio alone takes more" in software.refusal(noisy(media), "--max-size", "10kB")
    assert "at the lowest quality it takes" in software.refusal(
        noisy(media, audio=False), "--max-size", 1000, *FAST)


@pytest.mark.parametrize("option", [("--max-size", "1MB"), ("--target-vmaf", 90)])
def test_what_has_no_quality_to_choose_is_refused(software, media, option):  # noqa: F811
    for to, flags, words in [
            ("mp4", ["--codec", "copy"], "cop"), ("jpg", [], "stills"), ("gif", [], "animation"),
            ("mp3", [], "no encoded video"), ("ts", ["--live"], "live stream"),
            ("mp4", ["--tune", "qp=20"], "constant QP"), ("mp4", ["--bitrate", "1M"], "bitrate")]:
        assert words in software.refusal(noisy(media), *option, *flags, to=to)


def test_a_size_is_for_one_file(software, media):  # noqa: F811
    for to, flags in ("m3u8", []), ("mp4", ["--ladder", "108,54"]):
        assert "several files" in software.refusal(noisy(media), "--max-size", "1MB", *flags, to=to)
