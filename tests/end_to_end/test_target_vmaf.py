"""--target-vmaf: the cheapest quality for each shot."""

import os
from itertools import pairwise

import pytest

from harness.dynamic_hdr import dynamic_clip, told_numbers
from harness.jobs import FileCalls, jobs_of, kill, state_of, wait_until_stopped
from harness.media import ffprobe, frames, streams, video
from harness.media_fixtures import footage, software  # noqa: F401
from harness.numbered import numbered_clip, numbers
from harness.package import Package
from harness.python_package import transcoded
from harness.splitting import CARDS, contents

FAST = ("--preset", "fast")
TARGET = 90


def reel(media, name="reel.mp4", *options):
    """Three shots of 2 s that differ in how hard they are, cut between the source's keyframes."""
    shots = "testsrc2={}", "mandelbrot={},noise=alls=10:allf=t", "testsrc={},scroll=h=0.02"
    graph = "".join(f"{shot.format('s=192x108:r=10')},trim=end_frame=20,setsar=1[v{n}];"
                    for n, shot in enumerate(shots))
    return media.make(name, "-filter_complex", graph + "[v0][v1][v2]concat=n=3,format=yuv420p",
                      "-f", "lavfi", "-i", "sine=r=8000:d=6", "-c:v", "libx264", "-crf", 8,
                      "-preset", "veryfast", "-g", 15, "-sc_threshold", 0, "-c:a", "aac", *options)


def assert_near_target(score, target=TARGET):
    assert target - 0.5 <= score <= target + 1.5


def times_of(file):
    return [(one["range"]["start"], one["range"]["end"]) for one in file["qualities"]]


def keyframe_times(path):
    found = frames(path)
    first = float(found[0]["pts_time"])
    return [round(float(one["pts_time"]) - first, 2) for one in found if one["key_frame"]]


@pytest.mark.parametrize("gpus, flags, encoder", [
    ("", [], "libx264"), ("", ["--codec", "hevc"], "libx265"),
    ("", ["--codec", "av1"], "libsvtav1"), ("", ["--codec", "vp9"], "libvpx-vp9"),
    ("l4", [], "nvenc"), ("l4", ["--encoder", "cuda"], "cuda")])
def test_each_shot_gets_its_own_quality(shared_daemon, daemon, media, tmp_path, gpus, flags,
                                        encoder):
    source, out = reel(media), tmp_path / "out.mp4"
    result = shared_daemon(gpus).cli.json("run", source, out, "--target-vmaf", TARGET, *FAST,
                                          *flags)
    [file] = result["files"]
    assert (result["encoder"], result["warnings"]) == (encoder, [])
    assert times_of(file) == [(0, 2), (2, 4), (4, 6)]
    assert len({one["quality"] for one in file["qualities"]}) > 1
    assert len(frames(out)) == 60 and streams(out, "audio") and os.listdir(tmp_path) == [out.name]
    # Only the simulated NVENC changes its parameter sets with the quality.
    assert (video(out)["codec_tag_string"] in ("avc3", "hev1")) == (encoder == "nvenc")

    scores = daemon.cli.json("score", source, out)
    assert file["vmaf"] == pytest.approx(scores["vmaf"], abs=0.1)
    for shot, chosen in enumerate(file["qualities"]):
        measured = sum(frame["vmaf"] for frame in scores["frames"][20 * shot:20 * shot + 20]) / 20
        assert chosen["vmaf"] == pytest.approx(measured, abs=0.3)
        # So small a shot's score jumps by a point or two between neighbouring qualities.
        assert measured >= TARGET - 0.5 and (measured <= TARGET + 3 or chosen["quality"] == 63)
    # AV1 and VP9 can pass an easy shot even at their worst.
    if all(chosen["quality"] < 63 for chosen in file["qualities"]):
        assert_near_target(scores["vmaf"])


@pytest.mark.parametrize("name, flags", [
    ("in.mp4", []), ("in.mkv", ["--start", 3.2, "--fps", 30]), ("in.ts", ["--no-split"]),
    ("in.mp4", ["--clip", "1-13", "--clip", "14-24", "--no-split"])])
def test_no_frame_is_lost_or_repeated_between_stretches(daemon, media, tmp_path, name, flags):
    source = numbered_clip(media, name, seconds=24, rate=25, gop=37, audio=True)
    plain, out = tmp_path / "plain.mp4", tmp_path / "out.mp4"
    flags = [*flags, *FAST, "--keyframe-interval", 2]
    daemon.cli("run", source, plain, *flags)
    result = daemon.cli.json("run", source, out, "--target-vmaf", 95, *flags)
    assert contents(out, sound_bytes=False) == contents(plain, sound_bytes=False)
    assert keyframe_times(out) == keyframe_times(plain)
    times = times_of(result["files"][0])
    assert len(times) > 2 and all(one[1] == other[0] for one, other in pairwise(times))
    assert result["parts"] == 1 or "--no-split" not in flags


def test_a_split_durable_job_keeps_its_cap_across_the_stretches(shared_daemon, media, tmp_path):
    daemon, cap = shared_daemon(CARDS), 100_000
    source = media.make("noisy.mp4", "-stream_loop", 3, "-i", reel(media, "reel.mkv", "-an"), "-vf",
                        "scale=96:64,noise=alls=40:allf=t", "-preset", "veryfast")
    out, other = tmp_path / "out.mp4", tmp_path / "other.mp4"
    job = jobs_of(daemon).end_of(daemon.cli(
        "submit", source, out, "--target-vmaf", 99, "--max-bitrate", cap, "--encoder", "software",
        "--device", "cpu", *FAST, "--also", other, *FAST).stdout.decode().strip())
    assert state_of(job) == "SUCCEEDED" and len(job.result.files[0].qualities) > 6
    assert job.result.warnings == ["TARGET_MISSED"] and len(frames(other)) == 240
    held = 2 * cap
    for packet in ffprobe(out, "-show_entries", "packet=size")["packets"]:
        held -= 8 * int(packet["size"])
        assert held >= 0
        held = min(held + cap / 10, 2 * cap)


def test_a_killed_job_keeps_its_parts_and_their_scores(start_daemon, media, tmp_path,
                                                       tmp_path_factory):
    source, out = numbered_clip(media, seconds=250, rate=1), tmp_path / "out.mp4"
    daemon = start_daemon(env=FileCalls(tmp_path_factory, "fsync */.transcoded-job-*/1-*[0-9]",
                                        3).env)
    daemon.cli.start("submit", source, out, "--target-vmaf", 95, *FAST)
    wait_until_stopped(daemon)
    kill(daemon)
    again = start_daemon("--state-dir", daemon.state_dir)
    job = jobs_of(again).end_of(jobs_of(again).list()[0].id)
    assert state_of(job) == "SUCCEEDED" and "resuming with 2 tasks done" in again.log()
    assert numbers(out) == list(range(250))
    [file] = job.result.files
    assert sum(one.range.end.seconds - one.range.start.seconds for one in file.qualities) == 250
    assert file.vmaf == pytest.approx(again.cli.json("score", source, out)["vmaf"], abs=0.1)


def test_clips_by_shot_each_reach_the_target(daemon, media, tmp_path):
    [file] = daemon.cli.json("run", reel(media), tmp_path / "clip-%d.mp4", "--by", "shot",
                             "--target-vmaf", TARGET, *FAST)["files"]
    assert times_of(file) == [(0, 2), (2, 4), (4, 6)]
    assert [len(frames(clip)) for clip in tmp_path.iterdir()] == [20] * 3
    assert_near_target(file["vmaf"])


def test_an_input_that_cannot_seek_gets_one_quality(daemon, media, tmp_path):
    source, out = reel(media, "reel.flv", "-an"), tmp_path / "out.mp4"
    result = daemon.cli.json("run", source, out, "--target-vmaf", TARGET, *FAST)
    [file] = result["files"]
    assert times_of(file) == [(0, 6)] and "one quality" in " ".join(result["notes"])
    assert_near_target(file["vmaf"])
    assert file["vmaf"] == pytest.approx(daemon.cli.json("score", source, out)["vmaf"], abs=0.01)


def test_a_very_long_gop_gets_one_quality(daemon, media, tmp_path):
    source = media.clip("one gop.mp4", "-x264-params", "keyint=infinite:scenecut=0", size="48x36",
                        seconds=48, rate=50, audio=False)
    result = daemon.cli.json("run", source, tmp_path / "out.mp4", "--target-vmaf", TARGET,
                             "--start", 41, *FAST)
    assert "one quality" in " ".join(result["notes"]) and result["frames"] == 350
    assert_near_target(result["files"][0]["vmaf"])


def test_hdr10_plus_and_dolby_vision_stay_on_their_frames(software, footage):  # noqa: F811
    output = software(dynamic_clip(footage, "dynamic 130.mp4", count=130), "--codec", "hevc",
                      "--target-vmaf", 80, "--keep-metadata", "--no-split", "--strict")
    assert len(output.report["files"][0]["qualities"]) > 1
    assert told_numbers(output.path) == [(n, n, n) for n in range(130)]


def test_a_score_far_over_the_target_is_told(software, media):  # noqa: F811
    blank = media.clip("blank.mp4", "-vf", "drawbox=c=black:t=fill", size="96x64", audio=False)
    result = software(blank, "--target-vmaf", TARGET).report
    assert result["warnings"] == [] and "well over a VMAF of 90" in " ".join(result["notes"])


def test_a_target_out_of_reach_is_told_and_not_chased(software, media):  # noqa: F811
    flags = "--target-vmaf", 95, "--height", 36, "--duration", 2
    result = software(reel(media), *flags).report
    assert result["warnings"] == ["TARGET_MISSED"] and result["files"][0]["vmaf"] < 90
    assert "stays below a VMAF of 95" in " ".join(result["notes"])
    assert result["files"][0]["qualities"][0]["quality"] >= 14
    assert "TARGET_MISSED" in software.refusal(reel(media), *flags, "--strict", status=3)


def test_a_size_is_a_ceiling_on_a_target(daemon, media, tmp_path):
    def run(max_size):
        with transcoded.Client(daemon.cli.env["TRANSCODE_SERVER"]) as client:
            return client.run(reel(media), tmp_path / "out.mp4", target_vmaf=TARGET, preset="fast",
                              audio_codec="none", max_size=max_size)

    roomy = run("1MB")
    assert not roomy.warnings and [one.start for one in roomy.files[0].qualities] == [0, 2, 4]
    limit = roomy.files[0].size * 2 // 3
    tight = run(limit)
    assert 0.9 * limit <= (tmp_path / "out.mp4").stat().st_size <= limit
    [chosen] = tight.files[0].qualities
    assert tight.warnings == ["TARGET_MISSED"] and chosen.vmaf == tight.files[0].vmaf


def test_a_size_is_filled_for_a_target_that_needs_the_finest_qualities(daemon, media, tmp_path):
    source = media.make("faint grain.mp4", "-f", "lavfi", "-i",
                        "smptebars=s=96x64:d=1,gblur=sigma=2,noise=alls=6:allf=t", "-qp", 0)
    flags = source, tmp_path / "out.mp4", "--target-vmaf", 98, *FAST
    [free] = daemon.cli.json("run", *flags)["files"]
    assert free["qualities"][0]["quality"] < 8
    assert_near_target(free["vmaf"], 98)
    limit = free["size_bytes"] * 85 // 100
    [held] = daemon.cli.json("run", *flags, "--max-size", limit)["files"]
    assert 0.9 * limit <= held["size_bytes"] <= limit


@pytest.mark.parametrize("name", ["soft.mp4", "soft.flv"])
def test_a_ladder_drops_the_rungs_that_add_nothing(daemon, media, tmp_path, name):
    # It was enlarged, so a smaller rung holds all that it has.
    source = media.clip(name, "-vf", "scale=96:54,gblur=sigma=1,scale=640:360:flags=lanczos",
                        "-crf", 8, seconds=4, rate=3)
    result = daemon.cli.json("run", source, tmp_path / "out.m3u8", "--ladder", "360,144,36", *FAST,
                             "--target-vmaf", TARGET, "--segment-duration", 2, "--sprites", 1)
    package = Package(tmp_path / "out.m3u8")
    assert package.values("RESOLUTION") == ["256x144", "64x36"]
    assert all(variant.durations == [2, 2] for variant in package.variants)
    assert not [file for file in os.listdir(tmp_path) if "360p" in file]
    assert any(note.startswith("the 360p rung") and "left out" in note for note in result["notes"])
    top, low = result["files"][:2]
    assert (top["height"], result["warnings"]) == (144, [])
    assert_near_target(top["vmaf"])
    assert low["vmaf"] < TARGET - 5 and low["size_bytes"] < top["size_bytes"]
