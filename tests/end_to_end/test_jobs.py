"""Durable jobs on one machine, as clients see them."""

import base64
import hmac
import json
import os
import shutil

import pytest

from harness import PATIENCE, wait_until
from harness.api import pb
from harness.jobs import (CRAWLING, FASTEST, jobs_of, kill, reason_of, short_clip, state_of,
                          wait_until_only)
from harness.numbered import numbers

ON_GPU = dict(device="gpu:0")


@pytest.fixture
def idle_daemon(start_daemon):
    """Its jobs stay in the queue."""
    return start_daemon("--max-running-jobs", 0)


def submit(daemon, *arguments, **options):
    return daemon.cli("submit", *arguments, *FASTEST, **options).stdout.decode().split()


def test_submit_watch_show_and_delete(daemon, media, tmp_path):
    shutil.copy(short_clip(media), tmp_path / "Ünï code.MP4")
    job_id, = submit(daemon, "Ünï code.MP4", "./a b.mkv", "--label", "show=<b>'=é", "--priority", 3,
                     "--retention", "30d", cwd=tmp_path)
    assert b"a b.mkv: 8 frames" in daemon.cli("watch", job_id).stderr
    assert numbers(tmp_path / "a b.mkv") == list(range(8))
    wait_until_only(tmp_path, ["Ünï code.MP4", "a b.mkv"])

    job = daemon.cli.json("watch", job_id)
    assert job == daemon.cli.json("jobs", job_id)
    assert daemon.cli.json("jobs", "--label", "show=<b>'=é") == dict(
        jobs=[job], next_page_token="")
    assert (job["state"], job["attempts"], job["result"]["frames"]) == ("SUCCEEDED", 1, 8)
    assert (job["labels"], job["retention"]) == ({"show": "<b>'=é"}, 30 * 86400)
    assert job["transcode"]["priority"] == 3 and job["error"] is None
    assert "2020" < job["create_time"] <= job["start_time"] <= job["end_time"]
    assert f"{job_id}  SUCCEEDED" in daemon.cli("jobs").stdout.decode()
    assert "show=<b>'=é" in daemon.cli("jobs", job_id).stdout.decode()

    assert b"too late" in daemon.cli("cancel", job_id).stderr
    assert daemon.cli.json("delete", job_id) == {}
    assert daemon.cli.json("watch", job_id, status=1)["error"]["reason"] == "JOB_NOT_FOUND"
    assert (tmp_path / "a b.mkv").exists()


def test_watch_exits_as_run_would(daemon, media, tmp_path):
    (tmp_path / "text.mp4").write_text("not a video")
    for source, output, status in [(tmp_path / "text.mp4", "a.mp4", 3),
                                   (short_clip(media), "a.xyz", 2)]:
        job_id, = submit(daemon, source, tmp_path / output)
        assert (daemon.cli.json("watch", job_id, status=status)
                == daemon.cli.json("run", source, tmp_path / output, status=status))
        assert daemon.cli.json("jobs", job_id)["attempts"] == 1
    wait_until_only(tmp_path, ["text.mp4"])


def test_what_cannot_work_is_refused_at_once(start_daemon, private_cli, media, tmp_path):
    root, clip = tmp_path / "root", short_clip(media)
    root.mkdir()
    inside, out = shutil.copy(clip, root), root / "out.mp4"
    daemon = start_daemon("--job-codecs", "H264", roots=[root])
    for arguments, status, message in [
        ((clip, out), 1, "--media-root folders, or a URL, or use `run`"),
        ((inside, tmp_path / "out.mp4"), 1, "the daemon cannot see"),
        ((root / "none.mp4", out), 3, "No such file"),
        ((inside, root / "none/out.mp4"), 1, "cannot open the folder"),
        ((inside, inside), 2, "same file"),
        (("-", out), 2, "use `run`"),
        ((inside, out, "--live"), 2, "use `run`"),
        ((inside, out, "--device", "gpu:7"), 2, "no device is called"),
        ((inside, out, "--codec", "hevc"), 2, "--job-codecs"),
        ((inside, out, "--priority", 101), 2, "priority"),
        ((inside, out, "--label", "x"), 2, "NAME=VALUE"),
        ((inside, out, "--label", "x=a\nb"), 2, "control character"),
        ((inside, out, "--retention", "0"), 2, "retention"),
        ((inside, out, "--webhook", "http://127.0.0.1:9/"), 1, "--allow-host"),
        (("http://127.0.0.1:9/in.mp4", out), 1, "--allow-host"),
    ]:
        assert message in daemon.cli("submit", *arguments, status=status).stderr.decode()
    assert b"step:" in daemon.cli("submit", inside, out, "--dry-run").stdout
    assert daemon.cli.json("jobs")["jobs"] == []
    assert b"keeps running" in private_cli()("submit", inside, out, status=2).stderr


def test_a_request_id_returns_the_first_job(daemon, media, tmp_path):
    source = shutil.copy(short_clip(media), tmp_path)
    arguments = (source, tmp_path / "out.mp4", "--request-id", tmp_path)
    job_id, = submit(daemon, *arguments)
    daemon.cli("watch", job_id)
    os.remove(source)
    assert submit(daemon, *arguments) == [job_id]
    failure = daemon.cli.json("submit", *arguments, "--height", 32, status=2)
    assert failure["error"]["reason"] == "REQUEST_ID_REUSED"


def test_listings_page_and_the_queue_is_bounded(start_daemon, media, tmp_path):
    daemon = start_daemon("--max-running-jobs", 0, "--max-queued-jobs", 5)
    jobs, clip = jobs_of(daemon), short_clip(media)
    ids = [jobs.submit(clip, tmp_path / "out.mp4", labels={"odd": str(n % 2)}) for n in range(5)]
    assert b"--max-queued-jobs" in daemon.cli("submit", clip, tmp_path / "o.mp4", status=4).stderr
    assert daemon.cli.json("delete", ids[0], status=1)["error"]["reason"] == "JOB_UNFINISHED"
    assert daemon.cli.json("cancel", ids[0])["state"] == "CANCELLED"

    def listed(*flags):
        page = daemon.cli.json("jobs", *flags)
        return [ids.index(job["id"]) for job in page["jobs"]], page["next_page_token"]
    first, token = listed("--limit", 3)
    assert (first, listed("--limit", 2, "--page-token", token)) == ([4, 3, 2], ([1, 0], ""))
    assert listed("--label", "odd=0", "--state", "Queued") == ([4, 2], "")
    assert listed("--state", "failed,canceled", "--limit", "all") == ([0], "")
    daemon.cli("jobs", "--state", "late", status=2)
    daemon.cli("jobs", "--page-token", "x", status=2)


def test_urgent_jobs_start_first(start_daemon, idle_daemon, media, tmp_path):
    ids = [jobs_of(idle_daemon).submit(short_clip(media), tmp_path / f"{n}.mp4", dict(priority=n))
           for n in (0, -1, 9, 0)]
    idle_daemon.stop()
    jobs = jobs_of(start_daemon("--state-dir", idle_daemon.state_dir, "--max-running-jobs", 1))
    ends = [jobs.end_of(job_id) for job_id in ids]
    assert sorted(range(4), key=lambda n: ends[n].start_time.ToNanoseconds()) == [2, 0, 3, 1]


def test_a_cancelled_job_stops_and_leaves_nothing(start_daemon, media, tmp_path):
    slow_daemon = start_daemon(**CRAWLING)
    jobs = jobs_of(slow_daemon)
    job_id = jobs.submit(media.clip(seconds=4), tmp_path / "out.mp4", ON_GPU)
    watcher = slow_daemon.cli.start("watch", job_id)
    jobs.wait_until_placed(job_id)
    assert jobs.get(job_id).progress.duration.seconds == 4
    slow_daemon.cli("cancel", job_id)
    assert watcher.wait(PATIENCE) == 1 and b"cancelled" in watcher.stderr.read()
    wait_until(lambda: slow_daemon.running_tasks() == 0, "the task to stop")
    wait_until_only(tmp_path, [])
    wait_until_only(slow_daemon.state_dir / "jobs", [])


def test_a_job_is_forgotten_after_its_retention(daemon, media, tmp_path):
    jobs = jobs_of(daemon)
    job_id = jobs.submit(short_clip(media), tmp_path / "out.mp4", retention=dict(seconds=1))
    wait_until(lambda: reason_of(jobs.get, job_id) == "JOB_NOT_FOUND", "the job to expire")
    assert len(numbers(tmp_path / "out.mp4")) == 8


def test_clients_have_their_own_jobs_and_limits(start_daemon, media, tmp_path):
    (tmp_path / "tokens").write_text("".join(
        f"{name}-0123456789abcdef {name} {rest}\n"
        for name, rest in [("ann", "jobs=1"), ("bob", ""), ("root", "admin")]))
    daemon = start_daemon("--token-file", tmp_path / "tokens", wait=False, **CRAWLING)
    daemon.wait_until_listening()
    ann, bob, root = (jobs_of(daemon, f"{n}-0123456789abcdef") for n in ("ann", "bob", "root"))
    slow = ann.submit(media.clip(seconds=4), tmp_path / "a.mp4", ON_GPU, request_id="r")
    ann.wait_until_placed(slow)
    held = ann.submit(short_clip(media), tmp_path / "b.mp4", dict(device="cpu"))
    other = bob.submit(short_clip(media), tmp_path / "c.mp4", dict(device="cpu"), request_id="r")
    assert state_of(bob.end_of(other)) == "SUCCEEDED" and state_of(ann.get(held)) == "QUEUED"

    for method in "GetJob", "CancelJob", "DeleteJob":
        assert reason_of(bob.call, method, id=slow) == "JOB_NOT_FOUND"
    assert reason_of(bob.end_of, slow) == "JOB_NOT_FOUND"
    assert reason_of(bob.list, owner="ann") == "ADMIN_ONLY"
    assert reason_of(jobs_of(daemon).end_of, slow) == "UNAUTHENTICATED"
    assert [job.id for job in bob.list()] == [other]
    assert [job.owner for job in root.list()] == ["bob", "ann", "ann"]
    assert [job.id for job in root.list(owner="ann")] == [held, slow]
    root.call("CancelJob", id=slow)
    assert state_of(ann.end_of(held)) == "SUCCEEDED"


def test_a_folder_is_mirrored_and_what_is_done_is_skipped(daemon, media, tmp_path):
    out = tmp_path / "out"
    for name in "a.MOV", "x.mp4", "x.mkv", "sub/é b.v2.mp4", ".hidden/c.mp4", "notes.txt":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(short_clip(media), tmp_path / name)
    (tmp_path / "bad.mp4").write_text("not a video")

    def run():
        answer = daemon.cli.json("submit", tmp_path, out, *FASTEST)
        for job in answer["jobs"]:
            jobs_of(daemon).end_of(job["id"])
        made = [os.path.relpath(job["transcode"]["output_path"], out) for job in answer["jobs"]]
        return made, answer["done"], answer["ignored"]
    assert b"5 to queue" in daemon.cli("submit", tmp_path, out, "--dry-run").stderr
    assert not out.exists()
    assert run() == (["a.mp4", "bad.mp4", "sub/é b.v2.mp4", "x.mkv.mp4", "x.mp4.mp4"], 0, 1)
    assert numbers(out / "sub/é b.v2.mp4") == list(range(8))
    assert run() == (["bad.mp4"], 4, 1)
    (out / "a.mp4").unlink()
    shutil.copy(short_clip(media, 4), tmp_path / "x.mkv")
    assert run() == (["a.mp4", "bad.mp4", "x.mkv.mp4"], 2, 1)
    assert len(numbers(out / "x.mkv.mp4")) == 4
    daemon.cli("submit", tmp_path, tmp_path, status=2)
    daemon.cli("submit", tmp_path, tmp_path / "notes.txt", status=2)


def test_a_file_that_is_moved_in_is_not_taken_for_done(daemon, media, tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    source.mkdir()
    shutil.copy2(media.clip(size="64x64"), tmp_path / "older.mp4")

    def submit():
        [job_id] = daemon.cli("submit", source, out, "--format", "jpg").stdout.split()
        return daemon.cli.json("watch", job_id)["result"]["files"][0]["width"]

    shutil.copy(media.clip(), source / "100%d.mov")
    assert submit() == 320
    wait_until_only(out, ["100%_d.jpg"])
    (source / "100%d.mov").unlink()
    (tmp_path / "older.mp4").rename(source / "100%d.mp4")
    assert submit() == 64
    assert b"--format" in daemon.cli("submit", source, tmp_path / "all.m3u8", status=2).stderr


def test_a_folder_is_not_queued_twice(idle_daemon, media, tmp_path):
    for name in "a.mp4", "b.mp4":
        shutil.copy(short_clip(media), tmp_path / name)
    arguments = (tmp_path, f"{tmp_path}/out/", "--format", "hls")
    ids = submit(idle_daemon, *arguments)
    assert len(ids) == 2 and submit(idle_daemon, *arguments) == ids
    assert jobs_of(idle_daemon).get(ids[1]).transcode.output_path == f"{tmp_path}/out/b/index.m3u8"


def test_a_webhook_is_signed_and_retried_across_a_crash(start_daemon, web, media, tmp_path):
    flags = ("--allow-host", web.host, "--job-lease", 1, "--remote-timeout", 5)
    daemon = start_daemon(*flags)
    web.script = lambda request: request.reply(503)
    job_id, = submit(daemon, short_clip(media), tmp_path / "out.mp4",
                     "--webhook", f"{web.url}/sEcReT?key=sEcReT")
    wait_until(lambda: "503" in jobs_of(daemon).get(job_id).webhook.last_error, "a refusal")
    kill(daemon)
    web.script = lambda request: request.reply(204)
    again = start_daemon(*flags, "--state-dir", daemon.state_dir)
    wait_until(lambda: jobs_of(again).get(job_id).webhook.state == pb.Webhook.STATE_DELIVERED)

    key = base64.b64decode((daemon.state_dir / "webhook-secret").read_text().removeprefix("whsec_"))
    assert len(web.requests) > 1 and len({request.body for request in web.requests}) == 1
    for _, path, headers, body in web.requests:
        signed = f"{job_id}.{headers['webhook-timestamp']}.".encode() + body
        signature = base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
        assert (headers["webhook-id"], headers["webhook-signature"]) == (job_id, f"v1,{signature}")
        assert path == "/sEcReT?key=sEcReT"
        assert (json.loads(body)["id"], json.loads(body)["state"]) == (job_id, "SUCCEEDED")
    assert "sEcReT" not in daemon.log() + again.log() + str(again.cli.json("jobs"))


def test_a_passing_failure_is_retried_and_urls_keep_their_secrets(start_daemon, web, media):
    daemon = start_daemon("--allow-host", web.host, "--remote-attempts", 1, "--log-level", "debug",
                          "--max-job-attempts", 2)
    jobs, data = jobs_of(daemon), short_clip(media).read_bytes()
    web.script = lambda request: request.reply(503)
    output = f"http://ann:sEcReT@{web.host}/out.mp4"
    gone, = submit(daemon, f"{web.url}/gone.mp4?sig=sEcReT", output)
    # Last, as the script must change before its retry.
    back, = submit(daemon, f"{web.url}/in.mp4?sig=sEcReT1", output, "--request-id", "r")
    wait_until(lambda: jobs.get(back).error.reason == "REMOTE_UNAVAILABLE", "a first failure")
    web.script = lambda request: (request.reply(503) if "gone" in request.path else
                                  request.serve(data) if request.command == "GET" else
                                  request.reply(201))
    assert submit(daemon, f"{web.url}/in.mp4?sig=sEcReT2", output, "--request-id", "r") == [back]
    assert [(state_of(job), job.attempts) for job in map(jobs.end_of, (back, gone))] == [
        ("SUCCEEDED", 2), ("FAILED", 2)]
    assert [request.path for request in web.requests if request.method == "PUT"] == ["/out.mp4"]
    assert "sEcReT" not in daemon.log() + str(jobs.list())
    assert (daemon.state_dir / "jobs.sqlite").stat().st_mode & 0o077 == 0
    wait_until_only(daemon.state_dir / "jobs", [])


def test_job_codecs_count_the_codecs_of_rungs(start_daemon, media, tmp_path):
    jobs = jobs_of(start_daemon("--job-codecs", "hevc", "--max-running-jobs", 0))

    def reason(common, *rungs):
        spec = dict(renditions=[dict(codec=common)],
                    ladder=dict(rungs=[dict(size=64, codec=codec) for codec in rungs]))
        return reason_of(jobs.submit, short_clip(media), tmp_path / "a.m3u8", start=dict(spec=spec))
    assert reason(pb.VIDEO_CODEC_HEVC, None, pb.VIDEO_CODEC_H264) == "INVALID_SPEC"
    assert reason(None, pb.VIDEO_CODEC_HEVC, None) == "INVALID_SPEC"
    assert reason(None, pb.VIDEO_CODEC_HEVC) is None
    assert reason(pb.VIDEO_CODEC_HEVC, None) is None
