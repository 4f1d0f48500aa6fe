"""Durable jobs outlive their daemon, and their output appears whole and once."""

import contextlib
import os
import random
import shutil
import sqlite3
import threading

import pytest

from harness import api
from harness.api import pb
from harness.jobs import (CRAWLING, FASTEST, FileCalls, jobs_of, kill, long_clip, reason_of,
                          short_clip, state_of, wait_until_only, wait_until_stopped)
from harness.numbered import numbered_clip, numbers

KILLS = int(os.environ.get("TRANSCODED_KILLS", 5))
PART_SYNC = "fsync */.transcoded-job-*/1-*[0-9]"


class Outputs:
    """Checks each file in a folder when it appears, and that it is never replaced."""

    def __init__(self, folder):
        self.folder, self.frames, self._inodes = folder, {}, {}

    def check(self):
        for path in self.folder.glob("[!.]*"):
            if path.name not in self._inodes:
                self._inodes[path.name] = path.stat().st_ino
                assert numbers(path) == list(range(self.frames[path.name]))
            assert self._inodes[path.name] == path.stat().st_ino


def test_kills_at_random_moments_lose_no_job(start_daemon, media, tmp_path, tmp_path_factory):
    chance = random.Random(int(os.environ.get("TRANSCODED_KILL_SEED", 1)))
    clips = {8: short_clip(media), 500: numbered_clip(media, seconds=250, audio=True)}
    # No job is at fault, however often it is caught.
    flags = ("--state-dir", tmp_path_factory.mktemp("state"), "--max-job-attempts", KILLS + 1)
    outputs, acknowledged = Outputs(tmp_path), {}
    for turn in range(KILLS):
        daemon = start_daemon(*flags)
        jobs = jobs_of(daemon)
        assert set(acknowledged) <= {job.id for job in jobs.list()}
        # The moment may fall among the submissions, or long after them.
        killer = threading.Timer(1.5 * chance.random() ** 2, kill, [daemon])
        sizes = [chance.choice([8, 8, 8, 500]) for _ in range(3)]
        killer.start()
        with contextlib.suppress(api.grpc.RpcError):
            for number, frames in enumerate(sizes):
                name = f"{turn}-{number}.mp4"
                outputs.frames[name] = frames
                acknowledged[jobs.submit(clips[frames], tmp_path / name)] = name
        killer.join()
        outputs.check()

    daemon = start_daemon(*flags)
    jobs = jobs_of(daemon)
    ends = [jobs.end_of(job.id) for job in reversed(jobs.list())]
    assert {state_of(job) for job in ends} == {"SUCCEEDED"}
    assert acknowledged and set(acknowledged) <= {job.id for job in ends}
    wait_until_only(tmp_path, [os.path.basename(job.transcode.output_path) for job in ends])
    outputs.check()
    print(f"{KILLS} kills, {len(acknowledged)} jobs acknowledged, {len(ends)} done, "
          f"{sum(job.attempts - 1 for job in ends)} attempts cut short")


@pytest.fixture
def crash(start_daemon, tmp_path_factory):
    """crash(arguments of submit, stop_at, count) kills a daemon at that call of the job's. It
    returns a function that starts the daemon again, and gives it and the job's id."""
    def run(arguments, stop_at, count=1):
        daemon = start_daemon(env=FileCalls(tmp_path_factory, stop_at, count).env)
        # The daemon may be stopped before it has answered.
        daemon.cli.start("submit", *arguments, *FASTEST)
        wait_until_stopped(daemon)
        kill(daemon)

        def restart(*flags):
            again = start_daemon("--state-dir", daemon.state_dir, *flags)
            again.state_dir = daemon.state_dir
            return again, jobs_of(again).list()[0].id
        restart.database = daemon.state_dir / "jobs.sqlite"
        return restart
    return run


def count_parts(daemon, *arguments):
    return max(10, daemon.cli.json("run", *arguments, *FASTEST, "--dry-run")["parts"])


def test_a_job_killed_at_80_percent_redoes_only_the_rest(daemon, crash, media, tmp_path):
    arguments = (long_clip(media), tmp_path / "out.mp4")
    parts = count_parts(daemon, *arguments)
    kept = parts * 8 // 10
    again, job_id = crash(arguments, PART_SYNC, kept + 1)()
    job = jobs_of(again).end_of(job_id)
    assert (job.attempts, job.result.parts, job.result.frames) == (2, parts, 2400)
    tasks = again.devices()["cpu"].finished_tasks
    print(f"{parts} parts, {kept} kept, {tasks} tasks after the restart, of which one is the join")
    assert tasks == parts - kept + 1
    assert numbers(tmp_path / "out.mp4") == list(range(2400))
    wait_until_only(tmp_path, ["out.mp4"])


def test_parts_of_an_input_that_has_changed_are_not_used(crash, media, tmp_path):
    source = shutil.copy(numbered_clip(media, seconds=400, rate=1), tmp_path)
    restart = crash((source, tmp_path / "out.mp4"), PART_SYNC, 3)
    shutil.copy(numbered_clip(media, seconds=400, rate=1, retime="negate"), source)
    again, job_id = restart()
    again.cli("watch", job_id)
    assert numbers(tmp_path / "out.mp4") == [4095 - n for n in range(400)]


@pytest.mark.parametrize("marked, kept", [(True, 2), (False, 0)])
@pytest.mark.parametrize("mark, flags", [(b" accounted", ()), (b" capped", ("--level", "4"))])
def test_parts_that_a_release_made_differently_are_made_again(crash, media, tmp_path, mark, flags,
                                                              marked, kept):
    source = media.make("numbered.webm", "-i", numbered_clip(media, seconds=400, rate=1),
                        "-c:v", "libvpx", "-deadline", "realtime", "-g", 4)
    restart = crash((source, tmp_path / "out.mp4", *flags), PART_SYNC, 3)
    if not marked:
        with contextlib.closing(sqlite3.connect(restart.database)) as database, database:
            [(stored,)] = database.execute("SELECT checkpoint FROM jobs")
            # The fingerprint is the first field: a tag, a length and the text.
            stored = bytes([stored[0], stored[1] - len(mark)]) + stored[2:].replace(mark, b"")
            database.execute("UPDATE jobs SET checkpoint = ?", [stored])
    again, job_id = restart()
    job = jobs_of(again).end_of(job_id)
    assert again.devices()["cpu"].finished_tasks == job.result.parts - kept + 1
    assert numbers(tmp_path / "out.mp4") == list(range(400))


def test_a_lost_part_is_made_again(crash, media, tmp_path):
    restart = crash((numbered_clip(media, seconds=400, rate=1), tmp_path / "out.mp4"), PART_SYNC, 3)
    for part in tmp_path.glob(".transcoded-job-*/1-[12]"):
        part.unlink()
    again, job_id = restart()
    again.cli("watch", job_id)
    assert numbers(tmp_path / "out.mp4") == list(range(400))


# Among the parts, while they are gathered, and while they are published.
@pytest.mark.parametrize("stop_at, count", [(PART_SYNC, 3), ("rename *", 15), ("rename *", 55)])
def test_stills_resume(crash, media, tmp_path, stop_at, count):
    source = numbered_clip(media, seconds=400, rate=1)
    again, job_id = crash((source, tmp_path / "%03d.png", "--fps", 0.1), stop_at, count)()
    assert again.cli.json("watch", job_id)["result"]["frames"] == 40
    assert "whole after all" not in again.log()
    assert numbers(tmp_path / "%03d.png") == list(range(0, 400, 10))
    wait_until_only(tmp_path, [f"{n:03}.png" for n in range(1, 41)])


def test_a_ladder_killed_while_it_appears_is_completed_not_made_again(crash, media, tmp_path):
    restart = crash((numbered_clip(media, seconds=20), tmp_path / "out.m3u8"), "rename *", 3)
    before = {path.name: path.stat().st_ino for path in tmp_path.glob("[!.]*")}
    assert len(before) == 2 and "out.m3u8" not in before
    again, job_id = restart()
    assert again.cli.json("watch", job_id)["result"]["frames"] == 40
    assert again.devices()["cpu"].finished_tasks == 0
    assert before == {name: (tmp_path / name).stat().st_ino for name in before}
    assert numbers(tmp_path / "out.m3u8") == list(range(40))


def test_output_is_synced_before_it_moves_and_its_folder_after(start_daemon, media, tmp_path,
                                                               tmp_path_factory):
    calls = FileCalls(tmp_path_factory)
    jobs = jobs_of(start_daemon(env=calls.env))
    job_id = jobs.submit(short_clip(media), tmp_path / "out.mp4")
    jobs.end_of(job_id)
    hidden = f"{tmp_path}/.transcoded-job-{job_id}"
    assert [line for line in calls.lines() if f"{tmp_path}/" in line + "/"] == [
        f"fsync {hidden}/1-1", f"fsync {hidden}/1-1/out.mp4", f"fsync {hidden}",
        f"fsync {tmp_path}", f"rename {hidden}/1-1/out.mp4", f"fsync {tmp_path}"]


def test_only_the_folders_of_jobs_that_are_over_are_swept(crash, media, tmp_path):
    restart = crash((short_clip(media), tmp_path / "out.mp4"), "fsync */out.mp4")
    idle, job_id = restart("--max-running-jobs", 0)
    (tmp_path / ".transcoded-job-0123456789abcdef").mkdir()
    (idle.state_dir / "jobs/0123456789abcdef").symlink_to(
        tmp_path / ".transcoded-job-0123456789abcdef")
    idle.stop()
    idle, _ = restart("--max-running-jobs", 0)
    wait_until_only(tmp_path, [f".transcoded-job-{job_id}"])
    idle.cli("cancel", job_id)
    assert os.listdir(tmp_path) == []


def test_a_graceful_stop_hands_jobs_back(start_daemon, media, tmp_path):
    daemon = start_daemon("--grace-period", 0, **CRAWLING)
    job_id = jobs_of(daemon).submit(media.clip(seconds=4), tmp_path / "o.mp4", dict(device="gpu:0"))
    jobs_of(daemon).wait_until_placed(job_id)
    watch = jobs_of(daemon).call("WatchJob", id=job_id)
    next(watch)
    assert daemon.stop() == 0 and reason_of(list, watch) == "SHUTTING_DOWN"
    # A crash would have used up the job's one attempt.
    again = start_daemon("--state-dir", daemon.state_dir, "--max-job-attempts", 1, gpus="t4")
    job = jobs_of(again).end_of(job_id)
    assert (state_of(job), job.attempts) == ("SUCCEEDED", 2)


def test_a_job_that_keeps_killing_its_node_ends_alone(start_daemon, media, tmp_path,
                                                      tmp_path_factory):
    flags = ("--state-dir", tmp_path_factory.mktemp("state"), "--max-job-attempts", 3)
    first = start_daemon(*flags, "--max-running-jobs", 0, gpus="t4")
    killer = jobs_of(first).submit(short_clip(media), tmp_path / "killer.mp4", dict(device="cpu"))
    innocent = jobs_of(first).submit(media.clip(seconds=4), tmp_path / "innocent.mp4",
                                     dict(device="gpu:0"))
    first.stop()
    for _ in range(3):
        calls = FileCalls(tmp_path_factory, "fsync */killer.mp4")
        daemon = start_daemon(*flags, gpus="t4", env={"SIM_SPEED": 0.0005, **calls.env}, wait=False)
        wait_until_stopped(daemon)
        kill(daemon)
    jobs = jobs_of(start_daemon(*flags, gpus="t4"))
    assert jobs.end_of(killer).error.reason == "INPUT_KILLS_WORKER"
    assert jobs.end_of(innocent).state == pb.Job.SUCCEEDED
    wait_until_only(tmp_path, ["innocent.mp4"])
