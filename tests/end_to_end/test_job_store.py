"""The job database: its contract on PostgreSQL, its old versions, and its URL."""

import contextlib
import os
import sqlite3
import subprocess

import pytest

from harness import BUILD, PATIENCE, SOURCE, cluster
from harness.jobs import jobs_of, short_clip, state_of
from harness.live import urls
from harness.ports import free_port
from harness.stored_channels import FLAGS, Channels

postgres = cluster.postgres


def test_postgres_keeps_the_contract(postgres):
    done = subprocess.run([BUILD / "tests/bin/job_store_test", "--gtest_filter=*/postgres"],
                          env={**os.environ, "TRANSCODED_TEST_POSTGRES": postgres.new_database()},
                          stdout=subprocess.PIPE, text=True, timeout=4 * PATIENCE)
    print(done.stdout)
    assert done.returncode == 0 and "[       OK ]" in done.stdout and "SKIPPED" not in done.stdout


def restore(kind, request, folder, more_sql=""):
    """Loads what the first release stored. Returns the daemon's flags."""
    sql = (SOURCE / f"tests/store/version1.{kind}.sql").read_text()
    if kind == "sqlite":
        with contextlib.closing(sqlite3.connect(folder / "jobs.sqlite")) as database:
            database.executescript(sql + more_sql)
        return "--state-dir", folder
    server = request.getfixturevalue("postgres")
    url = server.new_database()
    server.run_sql(url, sql + "SET search_path = public;" + more_sql)
    return "--database", url


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_database_of_version_1_opens(kind, request, start_daemon, media, tmp_path):
    flags = restore(kind, request, tmp_path, "UPDATE jobs SET expires_at = NULL;")
    daemon = start_daemon(*flags, *FLAGS)
    jobs = jobs_of(daemon)
    queued, cancelled, failed, done = jobs.list()
    assert [state_of(job) for job in (cancelled, failed, done)] == [
        "CANCELLED", "FAILED", "SUCCEEDED"]
    assert (done.result.frames, dict(done.labels)) == (8, {"show": "Zoë"})
    assert failed.error.reason == "BAD_INPUT"
    assert jobs.list(labels={"show": "Zoë"}) == [done]
    assert jobs.call("CreateJob", transcode=done.transcode, request_id="first").job == done
    # It is claimed and run, though its media root is not here.
    assert jobs.end_of(queued.id).error.reason == "PATH_NOT_ALLOWED"
    new = jobs.end_of(jobs.submit(short_clip(media), tmp_path / "new.mp4"))
    assert state_of(new) == "SUCCEEDED" and jobs.list()[0] == new
    assert (failed.retries, jobs.call("GetQueue").paused) == (0, False)
    assert jobs.call("PauseQueue").paused and jobs.call("GetQueue").paused
    Channels(daemon).create("tv", urls("udp")[0], tmp_path / "tv.m3u8")
    Channels(daemon).wait_for("tv", "WAITING")


def test_a_database_in_memory_runs_jobs_and_leaves_no_file(start_daemon, media, tmp_path):
    daemon = start_daemon("--database", "memory")
    jobs = jobs_of(daemon)
    assert state_of(jobs.end_of(jobs.submit(short_clip(media), tmp_path / "a.mp4"))) == "SUCCEEDED"
    assert not list(daemon.state_dir.glob("*.sqlite*"))


def refusal(start_daemon, *flags):
    daemon = start_daemon(*flags, wait=False)
    return daemon.process.wait(PATIENCE), daemon.log()


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_later_version_is_refused(kind, request, start_daemon, tmp_path):
    flags = restore(kind, request, tmp_path, "INSERT INTO schema_versions VALUES (99);")
    status, log = refusal(start_daemon, *flags)
    assert status == 1 and "schema version 99" in log and "run a newer transcoded" in log


@pytest.mark.parametrize("url, status, cause", [
    ("postgres://transcoded:sEcReT@127.0.0.1:{port}/postgres", 1, "password authentication"),
    ("postgres://transcoded:sEcReT@127.0.0.1:{closed}/postgres", 1, "Connection refused"),
    ("postgres://transcoded:a@sEcReT@127.0.0.1:{port}/postgres", 2, "%40"),
    ("postgres://127.0.0.1:sEcReT/x@127.0.0.1:{port}/postgres", 2, "%2F"),
    ("postgres://transcoded:sEcReT%zz@127.0.0.1:{port}/postgres", 2, "%25"),
    ("mysql://transcoded:sEcReT@127.0.0.1:{port}/postgres", 2, "expected postgres://"),
])
def test_a_bad_url_is_named_without_its_password(postgres, start_daemon, url, status, cause):
    url = url.format(port=postgres.port, closed=free_port())
    found, log = refusal(start_daemon, "--database", url, "--log-level", "debug")
    assert found == status and cause in log and "sEcReT" not in log
