"""Jobs that the latest release left half done. TRANSCODED_RELEASED_DAEMON names its transcoded."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE
from harness.jobs import FASTEST, FileCalls, jobs_of, kill, state_of, wait_until_stopped
from harness.media import ffmpeg, streams
from harness.numbered import numbered_clip, timed_numbers

RELEASED = os.environ.get("TRANSCODED_RELEASED_DAEMON")
pytestmark = pytest.mark.skipif(not RELEASED, reason="TRANSCODED_RELEASED_DAEMON is not set")


@pytest.mark.parametrize("name, flags", [
    ("out.mp4", ()), ("out.ts", ()), ("out.m3u8", ()), ("out.mp4", ("--codec", "hevc")),
    ("out.mkv", ("--codec", "hevc", "--audio-codec", "opus")),
    ("out.mp4", ("--audio-bitrate", "32k", "--preset", "fast")), ("out.webm", ())])
def test_its_parts_join_with_new_ones(start_daemon, media, tmp_path, tmp_path_factory, name, flags):
    source = numbered_clip(media, seconds=400, rate=1, audio=True)
    calls = FileCalls(tmp_path_factory, "fsync */.transcoded-job-*/1-*[0-9]", 4)
    old = start_daemon(env=calls.env, program=RELEASED, self_test=True)
    old.cli.start("submit", source, tmp_path / name, *(() if "fast" in flags else FASTEST), *flags)
    wait_until_stopped(old)
    kill(old)

    new = start_daemon("--state-dir", old.state_dir)
    job = jobs_of(new).end_of(jobs_of(new).list()[0].id)
    assert (state_of(job), job.attempts, job.result.frames) == ("SUCCEEDED", 2, 400)
    assert "resuming with 3 tasks done" in new.log()
    shown = timed_numbers(tmp_path / name)
    assert [(time - shown[0][0], number) for time, number in shown] == [(n, n) for n in range(400)]
    sound = ffmpeg("-i", tmp_path / name, "-map", "0:a:0", "-ar", 8000, "-f", "u8", "-")
    assert not sound.stderr and len(sound.stdout) / 8000 == pytest.approx(400, abs=0.3)
    assert streams(tmp_path / name, "audio")


def keys_of(value, path=""):
    """The path of every value in some JSON."""
    if isinstance(value, dict):
        return {key for name, item in value.items() for key in keys_of(item, f"{path}.{name}")}
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, path + "[]")} | {path}
    return {path}


@pytest.mark.parametrize("status, line", [
    (0, "run IN out.mp4 --height 90 --codec hevc --start 0.2 --duration 0.4 --audio-codec none"),
    (0, "run IN out.m3u8 --ladder 90,36 --poster --segment-format ts"),
    (0, "run IN %03d.png --fps 2"), (0, "run IN out.mkv --dry-run"), (0, "probe IN"),
    (0, "devices"), (0, "submit IN out.mov --label a=b --retention 1d"),
    (2, "run IN out.webm --codec h264"), (3, "run missing.mp4 out.mp4"), (1, "watch 0")])
def test_its_command_lines_give_what_they_gave(start_daemon, media, tmp_path, status, line):
    """Its own client, and today's, each against today's daemon."""
    daemon = start_daemon()
    words = [str(media.clip()) if word == "IN" else word for word in line.split()]
    old = subprocess.run([Path(RELEASED).with_name("transcode-cli"), *words, "--json"],
                         env=daemon.cli.env, cwd=tmp_path, capture_output=True, timeout=PATIENCE)
    assert old.returncode == status, old.stderr
    assert keys_of(json.loads(old.stdout)) <= keys_of(
        daemon.cli.json(*words, cwd=tmp_path, status=status))


def test_it_is_not_sent_what_it_would_ignore(start_daemon, media, tmp_path):
    old = start_daemon(program=RELEASED, self_test=True)
    refused = old.cli("run", media.clip(), tmp_path / "out.mp4", "--strict", status=2)
    assert b"too old" in refused.stderr
    for command in ("run", "submit"):
        refused = old.cli(command, media.clip(), tmp_path / "a.mp4", "--also", tmp_path / "b.mp4",
                          status=2)
        assert b"too old" in refused.stderr


def test_it_refuses_todays_database_and_leaves_it_whole(start_daemon, media, tmp_path):
    new = start_daemon("--max-running-jobs", 0)
    queued = jobs_of(new).submit(media.clip(), tmp_path / "out.mp4")
    new.stop()
    old = subprocess.run([RELEASED, "--listen", f"unix:{tmp_path}/socket", "--gpus", "none",
                          "--state-dir", new.state_dir], capture_output=True, timeout=PATIENCE)
    assert old.returncode == 1 and b"run a newer transcoded" in old.stderr
    again = start_daemon("--state-dir", new.state_dir)
    assert state_of(jobs_of(again).end_of(queued)) == "SUCCEEDED"
