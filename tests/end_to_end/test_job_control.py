"""Retrying durable jobs, pausing their queue, and cancelling them by label."""

import json
import shutil

from harness import cluster, wait_until
from harness.guarded import metrics, start_guarded
from harness.jobs import (CRAWLING, jobs_of, kill, reason_of, short_clip, state_of,
                          wait_until_only)

postgres = cluster.postgres


def test_a_failed_job_runs_again_and_reports_each_end(start_daemon, web, media, tmp_path):
    web.script = lambda request: request.reply(204)
    daemon = start_daemon("--allow-host", web.host)
    jobs, source = jobs_of(daemon), tmp_path / "in.mp4"
    source.write_text("not media yet")
    request = dict(request_id="once", webhook_url=f"{web.url}/secret?key=1")
    job = jobs.submit(source, tmp_path / "out.mp4", **request)
    assert jobs.end_of(job).error.reason == "BAD_INPUT"
    wait_until(lambda: web.requests, "the first webhook")

    source.unlink()
    assert reason_of(jobs.call, "RetryJob", id=job) == "INPUT_NOT_FOUND"
    shutil.copy(short_clip(media), source)
    queued = daemon.cli.json("retry", job)
    assert (queued["id"], queued["state"], queued["retries"]) == (job, "QUEUED", 1)
    done = jobs.end_of(job)
    assert (state_of(done), done.result.frames, done.attempts) == ("SUCCEEDED", 8, 2)
    assert jobs.submit(source, tmp_path / "out.mp4", **request) == job
    wait_until(lambda: len(web.requests) == 2, "the second webhook")
    assert [(seen.path, seen.headers["webhook-id"], json.loads(seen.body)["state"])
            for seen in web.requests] == [("/secret?key=1", job, "FAILED"),
                                          ("/secret?key=1", f"{job}-1", "SUCCEEDED")]
    assert b"has succeeded" in daemon.cli("retry", job, status=1).stderr
    wait_until_only(tmp_path, ["in.mp4", "out.mp4"])


def test_jobs_are_cancelled_by_label_and_can_be_retried(start_daemon, media, tmp_path):
    daemon = start_daemon("--max-running-jobs", 1, **CRAWLING)
    jobs, clip = jobs_of(daemon), media.clip(seconds=9, audio=False)

    def submit(name, **labels):
        return jobs.submit(clip, tmp_path / f"{name}.mp4", dict(device="gpu:0"), labels=labels)

    running = submit("running", show="news", day="1")
    jobs.wait_until_placed(running)
    assert reason_of(jobs.call, "RetryJob", id=running) == "JOB_UNFINISHED"
    for page_and_more in range(101):
        submit(page_and_more, show="news", day="1")
    other = submit("other", show="news", day="2")
    assert daemon.cli.json("cancel", "--label", "show=news", "--label", "day=1") == {
        "cancelled": 102}
    assert [job.id for job in jobs.list() if state_of(job) != "CANCELLED"] == [other]
    daemon.cli("retry", running)
    assert daemon.cli("cancel", "--label", "day=2").stdout == b"cancelled 1 job\n"
    jobs.wait_until_placed(running)
    for wrong in [[], [running, "--label", "day=1"], ["--label", "day"], ["--owner", "ann"],
                  ["--label", "day=2", "--label", "day=1"], ["--label", "day=1", "--owner", ""]]:
        daemon.cli("cancel", *wrong, status=2)
    daemon.cli("cancel", running)


def test_a_pause_survives_a_crash(start_daemon, media, tmp_path):
    def start():
        return start_guarded(start_daemon, tmp_path, "--state-dir", tmp_path / "state", tokens=None)

    first = start()
    assert first.cli.json("pause") == {"paused": True}
    job = jobs_of(first).submit(short_clip(media), tmp_path / "out.mp4")
    kill(first)
    daemon = start()
    daemon.cli("run", short_clip(media), tmp_path / "unqueued.mp4")
    assert jobs_of(daemon).get(job).attempts == 0
    assert metrics(daemon)["transcoded_queue_paused"] == 1
    assert b"paused" in daemon.cli("jobs").stderr
    assert daemon.cli.json("resume") == {"paused": False}
    daemon.cli("watch", job)
    assert metrics(daemon)["transcoded_queue_paused"] == 0


def test_a_pause_holds_for_every_node(postgres, start_daemon, media, tmp_path):
    url = postgres.new_database()
    front = jobs_of(start_daemon("--database", url, "--max-running-jobs", 0))
    front.call("PauseQueue")
    job = front.submit(short_clip(media), tmp_path / "out.mp4")
    node = start_daemon("--database", url)
    node.cli("run", short_clip(media), tmp_path / "unqueued.mp4")
    assert jobs_of(node).call("GetQueue").paused and front.get(job).attempts == 0
    front.call("ResumeQueue")
    assert state_of(front.end_of(job)) == "SUCCEEDED"
