"""Several outputs from one decode, and requests that come from a file."""

import json
import os

import pytest

from harness import wait_until
from harness.jobs import jobs_of, state_of, wait_until_only
from harness.media import streams, video
from harness.numbered import numbered_clip, numbers, timed_numbers
from harness.package import Package
from harness.splitting import CARDS, contents

# Each output's name, and its own flags.
OUTPUTS = {
    "hls/index.m3u8": ["--ladder", "64,32", "--segment-duration", 4, "--poster"],
    "download.mp4": ["--height", 48, "--codec", "hevc", "--audio-codec", "aac"],
    "slow.mkv": ["--fps", 1.5],
    "stills/%04d.jpg": ["--fps", 0.5, "--crop", "192x32+0+0"],
    "frames/%04d.png": [],
    "poster.jpg": [],
    "audio.m4a": [],
}


def also(folder, outputs):
    """OUT flags --also OUT2 flags..."""
    return [word for name, flags in outputs.items()
            for word in ("--also", folder / name, *flags)][1:]


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("gpus, source_name, job_flags", [
    ("", "in.mp4", ["--no-split"]), (CARDS, "in.mp4", []), (CARDS, "in.ts", []),
    (CARDS, "in.mp4", ["--start", 3.2, "--duration", 44])])
def test_each_output_is_what_it_would_be_alone(shared_daemon, media, tmp_path, gpus, source_name,
                                               job_flags):
    cli, source = shared_daemon(gpus).cli, numbered_clip(media, source_name, audio=True)
    together, alone = tmp_path / "together", tmp_path / "alone"
    together.mkdir()
    alone.mkdir()
    # A flag about the source or the job holds for all, even after the last --also.
    result = cli.json("run", source, *also(together, OUTPUTS), *job_flags)
    assert (result["parts"] > 1) == bool(gpus)
    assert {file["output"] for file in result["files"]} == set(range(len(OUTPUTS)))
    for name, flags in OUTPUTS.items():
        cli("run", source, alone / name, *flags, *job_flags, "--no-split")
    assert files_in(together) == files_in(alone)
    for name in ["download.mp4", "slow.mkv", "hls/index-v32p-list.m3u8"]:
        assert contents(together / name, False) == contents(alone / name, False)
    for name in ["stills/%04d.jpg", "frames/%04d.png", "poster.jpg", "hls/index-poster.jpg"]:
        assert numbers(together / name) == numbers(alone / name)
        assert video(together / name)["height"] == video(alone / name)["height"]
    assert streams(together / "audio.m4a") == streams(alone / "audio.m4a")
    assert (video(together / "download.mp4")["codec_name"],
            video(together / "slow.mkv")["codec_name"]) == ("hevc", "h264")
    assert len(Package(together / "hls/index.m3u8").variants) == 2


def test_the_video_is_decoded_once(start_daemon, media, tmp_path):
    daemon = start_daemon(gpus="l4")
    daemon.cli("run", media.clip(), tmp_path / "a.mp4", "--also", tmp_path / "b.mkv", "--height",
               144, "--also", tmp_path / "%02d.jpg", "--also", tmp_path / "poster.png")
    assert len(daemon.machine.events("nvdec_create")) == 1
    assert daemon.devices()["gpu:0"].finished_tasks == 1
    assert len(os.listdir(tmp_path)) == 3 + 25


def test_a_copy_is_made_beside_the_parts(shared_daemon, media, tmp_path):
    source = numbered_clip(media, audio=True)
    result = shared_daemon(CARDS).cli.json("run", source, tmp_path / "copy.mkv", "--codec", "copy",
                                           "--also", tmp_path / "small.mp4", "--height", 32)
    assert result["parts"] > 1 and result["frames"] == 120
    assert [file["encoder"] for file in result["files"]][0] == "copy"
    assert numbers(tmp_path / "copy.mkv") == numbers(tmp_path / "small.mp4") == list(range(120))


def test_outputs_that_no_cuts_suit_run_whole(shared_daemon, media, tmp_path):
    result = shared_daemon(CARDS).cli.json(
        "run", numbered_clip(media), tmp_path / "a.mp4", "--keyframe-interval", 2,
        "--also", tmp_path / "b.mp4", "--keyframe-interval", 3)
    assert result["parts"] == 1
    assert timed_numbers(tmp_path / "a.mp4") == timed_numbers(tmp_path / "b.mp4")


def test_outputs_come_back_to_their_own_folders(start_daemon, media, tmp_path):
    daemon = start_daemon(roots=[])
    done = daemon.cli("run", media.clip(), tmp_path / "a/out.mp4", "--height", 90,
                      "--also", tmp_path / "b/out.mp4", "--height", 36,
                      "--also", tmp_path / "new/deep/%02d.jpg", "--fps", 2)
    assert files_in(tmp_path) == ["a/out.mp4", "b/out.mp4", "new/deep/01.jpg", "new/deep/02.jpg"]
    assert [video(tmp_path / folder / "out.mp4")["height"] for folder in "ab"] == [90, 36]
    assert done.stderr.count(b" KiB") == 3


@pytest.mark.parametrize("roots", [None, []], ids=["by-name", "sent-back"])
@pytest.mark.parametrize("first, further, words", [
    (["out.mp4"], ["bad.webm", "--codec", "h264"], b"bad.webm: WebM cannot hold h264"),
    (["out.mp4"], ["out.mp4"], b"both write"),
    (["s/%02d.jpg"], ["s/01.jpg"], b"both write"),
    (["h/a.m3u8", "--poster"], ["h/a-poster.jpg"], b"both write"),
    (["out.ts", "--live"], ["b.ts"], b"live"),
    (["out.mp4"], ["b.mp4", "stray"], b"stray"),
    (["out.mp4"], ["-"], b"stdout"),
    (["out.mp4", "--start", 0], ["b.mp4", "--start", 0.5], b"--start holds for every output"),
    ([], ["b.mp4", "out.mp4"], b"go before --also"),
    (["out.mp4"], ["--height", 90], b"--also needs"),
])
def test_a_refusal_leaves_nothing(start_daemon, media, tmp_path, roots, first, further, words):
    done = start_daemon(roots=roots).cli("run", media.clip(), *first, "--also", *further, status=2,
                                         cwd=tmp_path)
    assert words in done.stderr
    assert not os.listdir(tmp_path)


def test_a_loss_in_one_output_fails_a_strict_job_and_keeps_the_old_files(daemon, media, tmp_path):
    subtitles = tmp_path / "in.srt"
    subtitles.write_text("1\n00:00:00,000 --> 00:00:00,500\nHello\n")
    source = media.make("titled.mkv", "-i", media.clip(), "-i", subtitles, "-c", "copy")
    (tmp_path / "a.mkv").write_text("old")
    arguments = ["run", source, tmp_path / "a.mkv", "--also", tmp_path / "b.ts"]
    daemon.cli(*arguments, "--strict", status=3)
    assert files_in(tmp_path) == ["a.mkv", "in.srt"] and (tmp_path / "a.mkv").read_text() == "old"
    result = daemon.cli.json(*arguments)
    assert "TRACK_DROPPED" in result["warnings"]
    assert any("b.ts" in note and "subtitle" in note for note in result["notes"])


def test_an_older_daemon_is_not_asked_for_what_it_would_pass_over(server, media, tmp_path):
    server.spec_revision = 1
    done = server.cli("run", media.clip(), tmp_path / "a.mp4", "--also", tmp_path / "b.mp4",
                      status=2)
    assert b"too old" in done.stderr and not os.listdir(tmp_path)


REQUEST = {"inputPath": "in.mp4", "outputPath": "vidéo 1.MP4",
           "spec": {"renditions": [{"height": 90}], "duration": "0.4s"},
           "also": [{"outputPath": "stills/%d.jpg", "spec": {"frameRate": 5}}]}


@pytest.mark.parametrize("save", [
    lambda text: text.encode(), lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: f'{{"transcode": {text}, "labels": {{"a": "b"}}}}'.encode()],
    ids=["plain", "notepad", "create-job"])
def test_a_job_file_is_run(daemon, media, tmp_path, save):
    (tmp_path / "in.mp4").symlink_to(media.clip())
    (tmp_path / "job.json").write_bytes(save(json.dumps(REQUEST, indent=1, ensure_ascii=False)))
    assert daemon.cli.json("run", "--job", "job.json", cwd=tmp_path)["frames"] == 10
    assert video(tmp_path / "vidéo 1.MP4")["height"] == 90
    assert files_in(tmp_path / "stills") == ["1.jpg", "2.jpg"]


def test_names_and_flags_change_a_job_file(daemon, media, tmp_path):
    (tmp_path / "job.json").write_text(json.dumps({"spec": REQUEST["spec"]}))
    daemon.cli("run", media.clip(), "out.mkv", "--job=job.json", "--codec", "hevc", cwd=tmp_path)
    made = video(tmp_path / "out.mkv")
    assert (made["codec_name"], made["height"]) == ("hevc", 90)


def test_a_job_file_can_come_from_standard_input(daemon, media, tmp_path):
    job = json.dumps({"spec": REQUEST["spec"]}).encode()
    daemon.cli("run", media.clip(), tmp_path / "out.mp4", "--job", "-", input=job)
    assert video(tmp_path / "out.mp4")["height"] == 90
    both = daemon.cli("run", "-", tmp_path / "out.mp4", "--job", "-", input=job, status=2)
    assert b"both" in both.stderr
    endless = daemon.cli("run", "--job", "-", input=job + b" " * 2**20, status=2)
    assert b"too large" in endless.stderr


@pytest.mark.parametrize("content, words", [
    (None, b"cannot read"), (b"{\n  'spec': 1}", b"line 2"), ("{}".encode("utf-16"), b"UTF-8"),
    (b'{"spec": {"heigth": 3}}', b"heigth"), (b"[]", b"job.json"), (b"{}", b"inputPath"),
    (b'{"spec": {},\n "device": 3}', b"device"),
    (b'{"inputPath": "a", "outputPath": "b", "also": [{}]}', b"also")])
def test_a_bad_job_file_is_refused_with_the_cause(daemon, tmp_path, content, words):
    if content is not None:
        (tmp_path / "job.json").write_bytes(content)
    assert words in daemon.cli("run", "--job", "job.json", cwd=tmp_path, status=2).stderr


def test_a_jobs_request_makes_it_again(daemon, media, tmp_path):
    outputs = {"a.mp4": ["--height", 90, "--label", "x=1"], "hls/a.m3u8": ["--label", "y=2"]}
    first = daemon.cli.json("submit", media.clip(), *also(tmp_path, outputs))
    assert state_of(jobs_of(daemon).end_of(first["id"])) == "SUCCEEDED"
    wait_until_only(tmp_path, ["a.mp4", "hls"])
    wait_until(lambda: not list(tmp_path.glob("hls/.*")), "the job's hidden folder to go")
    made = files_in(tmp_path)
    for name in made:
        (tmp_path / name).unlink()

    request = tmp_path / "request.json"
    request.write_bytes(daemon.cli("jobs", first["id"], "--request").stdout)
    again = daemon.cli.json("submit", "--job", request)
    assert state_of(jobs_of(daemon).end_of(again["id"])) == "SUCCEEDED"
    assert again["id"] != first["id"] and again["transcode"] == first["transcode"]
    assert again["labels"] == {"x": "1", "y": "2"}
    wait_until_only(tmp_path, ["a.mp4", "hls", request.name])
    wait_until(lambda: not list(tmp_path.glob("hls/.*")), "the job's hidden folder to go")
    assert files_in(tmp_path) == [*made, request.name]
