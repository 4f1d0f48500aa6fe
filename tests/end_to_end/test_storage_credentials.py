"""Where S3 credentials come from, and what happens when they expire. Every service is a mock."""

import contextlib

import pytest

from harness.strict_s3 import StrictS3

COPY = ("--codec", "copy")


@pytest.fixture
def s3(cleanup, media):
    server = cleanup.enter_context(contextlib.closing(StrictS3()))
    server.objects["/media/in.mp4"] = media.clip(
        "large.mp4", "-vf", "noise=alls=100:allf=t", "-preset", "ultrafast", "-qp", 1,
        seconds=4).read_bytes()
    return server


def issue(s3):
    """A new key id, secret and session token. The earlier ones expire."""
    number = len(s3.keys)
    s3.expired.update(s3.keys)
    s3.keys[f"key-{number}"] = f"secret-{number}", f"token/{number}+"
    return f"key-{number}", *s3.keys[f"key-{number}"]


def write_profile(path, key_id, secret, token):
    draft = path.with_name("draft")
    draft.write_text(f"[default]\naws_access_key_id = {key_id}\naws_secret_access_key = {secret}\n"
                     f"aws_session_token = {token}\n")
    draft.rename(path)


def expire_while_reading(s3, rotate):
    """Calls `rotate` when the input has been read to 3 MB, and again at 6 MB."""
    marks = [3e6, 6e6]

    def before(request):
        with s3.lock:
            if marks and request.range() and marks[0] < request.range()[0] < marks[0] + 5e6:
                marks.pop(0)
                rotate()
    s3.before = before
    return marks


def test_a_task_outlasts_the_credentials_that_it_began_with(start_daemon, s3, tmp_path):
    file = tmp_path / "credentials"
    write_profile(file, *issue(s3))
    daemon = start_daemon(*s3.flags, "--s3-credentials-file", file)
    marks = expire_while_reading(s3, lambda: write_profile(file, *issue(s3)))
    assert daemon.cli.json("run", "s3://media/in.mp4", "s3://media/out.mp4", *COPY)["frames"] == 100
    assert not marks and set(s3.refusals) == {"ExpiredToken"}
    assert "tried again" not in daemon.log()


def test_credentials_that_stay_expired_fail_the_job(start_daemon, s3, tmp_path):
    write_profile(tmp_path / "credentials", *issue(s3))
    daemon = start_daemon(*s3.flags, "--s3-credentials-file", tmp_path / "credentials")
    expire_while_reading(s3, lambda: issue(s3))
    error = daemon.cli.json("run", "s3://media/in.mp4", tmp_path / "out.mp4", *COPY, status=1)
    assert error["error"]["reason"] == "REMOTE_DENIED" and "expired" in error["error"]["message"]
