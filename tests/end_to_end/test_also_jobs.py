"""Jobs with several outputs: they appear together or not at all, whatever happens meanwhile."""

import contextlib
import json
import os
import re
import shutil

import pytest

from harness import PATIENCE, api, wait_until
from harness.api import pb
from harness.jobs import (FileCalls, jobs_of, kill, reason_of, resume, short_clip, state_of,
                          wait_until_only, wait_until_stopped)
from harness.numbered import numbered_clip, numbers
from harness.s3 import KEY_ID, SECRET
from harness.strict_s3 import StrictS3

FASTEST = dict(renditions=[dict(preset=pb.PRESET_FASTEST)])
CREDENTIALS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}


def to(place, spec=None):
    """One of `also`: a path or a URL."""
    field = "output_url" if "://" in str(place) else "output_path"
    still = str(place).endswith((".png", ".jpg"))
    return {field: str(place), "spec": spec or ({} if still else FASTEST)}


def submit(daemon, source, first, *also, **fields):
    further = [one if isinstance(one, dict) else to(one) for one in also]
    return jobs_of(daemon).submit(source, first, dict(also=further), **fields)


@pytest.fixture
def s3(cleanup):
    return cleanup.enter_context(contextlib.closing(StrictS3()))


@pytest.fixture
def web(web):
    web.script = lambda request: request.reply(204)
    return web


@pytest.fixture
def folders(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    return tmp_path / "a", tmp_path / "b"


@pytest.fixture
def stopped(start_daemon, s3, tmp_path_factory, cleanup):
    """stopped(stop_at, count, *arguments of submit) gives a daemon that stands still before that
    call of the job's, and the job's id."""
    def run(stop_at, count, *arguments, env=None):
        state = ("--state-dir", tmp_path_factory.mktemp("state"), *s3.flags)
        idle = start_daemon(*state, "--max-running-jobs", 0, env=CREDENTIALS)
        job_id = submit(idle, *arguments)
        idle.stop()
        calls = FileCalls(tmp_path_factory, stop_at, count)
        daemon = start_daemon(*state, env={**CREDENTIALS, **calls.env, **(env or {})}, wait=False)
        cleanup.callback(resume, daemon)
        wait_until_stopped(daemon)
        daemon.restart = lambda env=None, **options: start_daemon(
            *state, env={**CREDENTIALS, **(env or {})}, **options)
        return daemon, job_id
    return run


def numbers_of(data, path):
    path.write_bytes(data)
    return numbers(path)


def uploads_left(s3):
    """How many were begun, and neither completed nor aborted."""
    begun = sum(seen.method == "POST" and "uploads=" in seen.path for seen in s3.requests)
    return begun - sum(seen.method != "PUT" and "uploadId=" in seen.path for seen in s3.requests)


def test_one_job_fills_folders_s3_and_a_url_and_sends_one_webhook(start_daemon, s3, web, media,
                                                                  tmp_path):
    daemon = start_daemon(*s3.flags, "--allow-host", web.host, env=CREDENTIALS)
    job_id = submit(daemon, short_clip(media), tmp_path / "a/out.mp4", tmp_path / "b/c/out.m3u8",
                    tmp_path / "a/%d.png", "s3://media/out.mkv", f"{web.url}/put.mp4?key=secret",
                    create_folders=True, webhook_url=f"{web.url}/hook")
    jobs = jobs_of(daemon)
    wait_until(lambda: jobs.get(job_id).webhook.state == pb.Webhook.STATE_DELIVERED, "the webhook")
    put, hook = web.requests
    for shown in (numbers(tmp_path / "a/out.mp4"), numbers(tmp_path / "b/c/out.m3u8"),
                  numbers(tmp_path / "a/%d.png"), numbers_of(put.body, tmp_path / "put.mp4"),
                  numbers_of(s3.objects["/media/out.mkv"], tmp_path / "s3.mkv")):
        assert shown == list(range(8))
    outputs = [file["output"] for file in json.loads(hook.body)["result"]["files"]]
    assert outputs == sorted(outputs) and set(outputs) == set(range(5))
    assert "secret" not in hook.body.decode() + str(jobs.get(job_id)) + daemon.log()
    wait_until_only(tmp_path / "a", ["out.mp4", *(f"{n}.png" for n in range(1, 9))])
    wait_until_only(daemon.state_dir / "jobs", [])


def test_a_call_says_which_output_each_chunk_is_of(daemon, media, tmp_path):
    call = daemon.stub.Transcode(api.requests(
        short_clip(media).read_bytes(), spec=FASTEST, output_name="out.mp4",
        also=[to(tmp_path / "out.mkv"), dict(output_name="out.ts", spec=FASTEST)]),
        timeout=PATIENCE)
    chunks = {(one.output.output, one.output.file_name) for one in call if one.HasField("output")}
    assert chunks == {(0, "out.mp4"), (2, "out.ts")}
    assert numbers(tmp_path / "out.mkv") == list(range(8))


@pytest.mark.parametrize("name", ["numbered.mp4", "numbered.ts"])
def test_a_job_killed_among_its_parts_keeps_them_for_every_output(stopped, s3, folders, media,
                                                                  tmp_path, name):
    a, b = folders
    source = numbered_clip(media, name, seconds=400, rate=1, audio=True)
    daemon, job_id = stopped("fsync */jobs/*.2/1-*[0-9]", 3, source, a / "out.mp4",
                             b / "%03d.png", "s3://media/out.mkv", a / "poster.png")
    kill(daemon)
    assert not s3.objects and not list(tmp_path.glob("*/[!.]*"))
    again = daemon.restart()
    job = jobs_of(again).end_of(job_id)
    assert (state_of(job), job.attempts) == ("SUCCEEDED", 2) and job.result.parts >= 4
    kept = int(re.search(r"resuming with (\d+) tasks done", again.log())[1])
    # Beside the video parts come two audio parts, the poster and two joins, but no second analysis.
    assert kept >= 2 and again.devices()["cpu"].finished_tasks == job.result.parts + 5 - kept
    assert "whole after all" not in again.log()
    for shown in (numbers(a / "out.mp4"), numbers(b / "%03d.png"),
                  numbers_of(s3.objects["/media/out.mkv"], tmp_path / "s3.mkv")):
        assert shown == list(range(400))
    wait_until_only(a, ["out.mp4", "poster.png"])
    wait_until_only(b, [f"{n:03}.png" for n in range(1, 401)])


def test_a_job_killed_while_it_appears_is_completed_not_made_again(stopped, s3, folders, media):
    a, b = folders
    daemon, job_id = stopped("rename */two.mp4", 1, short_clip(media), a / "one.mp4",
                             "s3://media/out.mkv", b / "two.mp4")
    kill(daemon)
    inode = (a / "one.mp4").stat().st_ino
    assert not s3.objects and not (b / "two.mp4").exists()
    again = daemon.restart()
    assert state_of(jobs_of(again).end_of(job_id)) == "SUCCEEDED"
    assert again.devices()["cpu"].finished_tasks == 0
    assert (a / "one.mp4").stat().st_ino == inode and list(s3.objects) == ["/media/out.mkv"]
    assert numbers(b / "two.mp4") == list(range(8))


@pytest.mark.parametrize("killed", [False, True])
def test_a_commit_that_cannot_be_finished_is_undone(stopped, s3, folders, media, killed):
    a, b = folders
    (a / "one.mp4").write_text("earlier")
    daemon, job_id = stopped("rename */three.mp4", 1, short_clip(media), a / "one.mp4",
                             a / "two.mp4", "s3://media/out.mkv", b / "three.mp4")
    assert numbers(a / "one.mp4") == numbers(a / "two.mp4") == list(range(8))
    if killed:
        kill(daemon)
        shutil.rmtree(b)
        daemon = daemon.restart()
    else:
        (b / "three.mp4").mkdir()
        resume(daemon)
        daemon.wait_until_ready()
    assert jobs_of(daemon).end_of(job_id).error.reason == "OUTPUT_FAILED"
    assert (a / "one.mp4").read_text() == "earlier" and not (a / "two.mp4").exists()
    assert not s3.objects and uploads_left(s3) == 0
    wait_until_only(a, ["one.mp4"])


def test_an_output_stays_whole_when_what_it_replaced_cannot_be_kept(stopped, daemon, folders,
                                                                    media):
    a, b = folders
    daemon.cli("run", media.clip(), a / "film.m3u8", "--also", a / "one.mp4")
    earlier = sorted(path.name for path in a.iterdir())
    own, job_id = stopped("rename */three.mp4", 1, short_clip(media), a / "one.mp4",
                          a / "film.m3u8", a / "new.mp4", b / "three.mp4",
                          env={"FILE_CALLS_NO_LINKS": "1"})
    (b / "three.mp4").mkdir()
    resume(own)
    own.wait_until_ready()
    assert jobs_of(own).end_of(job_id).error.reason == "OUTPUT_FAILED"
    wait_until_only(a, earlier)
    assert numbers(a / "one.mp4") == numbers(a / "film.m3u8") == list(range(8))


def test_a_file_that_was_neither_kept_nor_replaced_does_not_stop_the_undo(stopped, folders, media):
    a, b = folders
    (b / "2.jpg").write_text("earlier")
    daemon, job_id = stopped("rename */2.jpg", 1, short_clip(media), a / "one.mp4", b / "%d.jpg",
                             env={"FILE_CALLS_NO_LINKS": "1"})
    assert (b / "1.jpg").exists()
    (b / "2.jpg").unlink()
    (b / "2.jpg").mkdir()
    resume(daemon)
    daemon.wait_until_ready()
    assert jobs_of(daemon).end_of(job_id).error.reason == "OUTPUT_FAILED"
    wait_until_only(b, ["2.jpg"])


def test_a_job_killed_while_it_is_undone_still_restores_the_files(stopped, folders, media,
                                                                  tmp_path_factory):
    a, b = folders
    (a / "one.mp4").write_text("earlier")
    daemon, job_id = stopped("rename */two.mp4", 1, short_clip(media), a / "one.mp4", b / "two.mp4")
    kill(daemon)
    (b / "two.mp4").mkdir()
    undoing = daemon.restart(FileCalls(tmp_path_factory, "rename *.replaced/*").env, wait=False)
    wait_until_stopped(undoing)
    kill(undoing)
    assert state_of(jobs_of(daemon.restart()).end_of(job_id)) == "FAILED"
    assert (a / "one.mp4").read_text() == "earlier"


@pytest.mark.parametrize("durable", [False, True])
@pytest.mark.parametrize("fault, reason", [("plan", "INVALID_SPEC"), ("put", "REMOTE_DENIED")])
def test_nothing_appears_when_one_output_fails(start_daemon, s3, web, media, tmp_path, durable,
                                               fault, reason):
    daemon = start_daemon(*s3.flags, "--allow-host", web.host, env=CREDENTIALS)
    web.script = lambda request: request.reply(403)
    (tmp_path / "out.mp4").write_text("earlier")
    also = [to(f"{web.url}/put.mp4" if fault == "put" else tmp_path / "out.unknown"),
            to("s3://media/out.mkv"), to(tmp_path / "out.m3u8")]
    if durable:
        job_id = submit(daemon, short_clip(media), tmp_path / "out.mp4", *also)
        assert jobs_of(daemon).end_of(job_id).error.reason == reason
    else:
        call = daemon.stub.Transcode(api.requests(
            input_path=str(short_clip(media)), output_path=str(tmp_path / "out.mp4"), spec=FASTEST,
            also=also), timeout=PATIENCE)
        assert reason_of(list, call) == reason
    wait_until_only(tmp_path, ["out.mp4"])
    assert (tmp_path / "out.mp4").read_text() == "earlier"
    assert not s3.objects and uploads_left(s3) == 0


def test_submit_refuses_what_it_can_tell_at_once(start_daemon, s3, media, tmp_path):
    daemon = start_daemon(*s3.flags, "--max-running-jobs", 0, "--job-codecs", "h264",
                          env=CREDENTIALS)
    source = shutil.copy(short_clip(media), tmp_path / "in.mp4")
    for reason, also in [
        ("PATH_NOT_ALLOWED", ["/not-a-root/out.mp4"]),
        ("HOST_NOT_ALLOWED", ["http://127.0.0.1:1/out.mp4"]),
        ("OUTPUT_FAILED", [tmp_path / "missing/out.mp4"]),
        ("INVALID_SPEC", [source]),
        ("INVALID_SPEC", [tmp_path / "out.mp4"]),
        ("INVALID_SPEC", [tmp_path / "a.m3u8", tmp_path / "a-poster.jpg"]),
        ("INVALID_SPEC", [tmp_path / "%d.jpg", tmp_path / "7.jpg"]),
        ("INVALID_SPEC", ["s3://media/a.mp4", f"{s3.url}/media/a.mp4?X-Amz-Signature=1"]),
        ("INVALID_SPEC", [dict(output_name="sent-back.mp4")]),
        ("INVALID_SPEC", [to(tmp_path / "a.mp4", dict(start=dict(seconds=1)))]),
        ("INVALID_SPEC", [to(tmp_path / "a.mp4", dict(live=True))]),
        ("INVALID_SPEC", [tmp_path / "av1.webm"]),
        ("INVALID_SPEC", [tmp_path / f"{n}.mp4" for n in range(16)]),
    ]:
        assert reason_of(submit, daemon, source, tmp_path / "out.mp4", *also) == reason, also
    assert not jobs_of(daemon).list() and os.listdir(tmp_path) == ["in.mp4"]


def test_a_request_id_stands_for_every_output(start_daemon, web, media, tmp_path):
    daemon = start_daemon("--allow-host", web.host, "--max-running-jobs", 0)

    def repeat(url):
        return submit(daemon, short_clip(media), tmp_path / "out.mp4", url, request_id="once")
    assert repeat(f"{web.url}/a.mp4?Signature=1") == repeat(f"{web.url}/a.mp4?Signature=2")
    assert reason_of(repeat, f"{web.url}/b.mp4?Signature=1") == "REQUEST_ID_REUSED"
