"""Where S3 credentials come from, and what happens when they expire. Every service is a mock."""

import contextlib
import json
from pathlib import Path

import pytest

from harness import BUILD
from harness.strict_s3 import RoleService, StrictS3

COPY = ("--codec", "copy")
SOURCE = "s3://media/in.mp4"
ON_DISTRIBUTION = "TRANSCODED_ENVIRONMENT:PATH=\n" in (BUILD / "CMakeCache.txt").read_text()
needs_aws = pytest.mark.skipif(ON_DISTRIBUTION, reason="this build has no aws-c-auth")


@pytest.fixture
def s3(cleanup, media):
    server = cleanup.enter_context(contextlib.closing(StrictS3()))
    server.objects["/media/in.mp4"] = media.clip(
        "large.mp4", "-vf", "noise=alls=100:allf=t", "-preset", "ultrafast", "-qp", 1,
        seconds=4).read_bytes()
    return server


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
    write_profile(file, *s3.issue())
    daemon = start_daemon(*s3.flags, "--s3-credentials-file", file)
    marks = expire_while_reading(s3, lambda: write_profile(file, *s3.issue()))
    assert daemon.cli.json("run", SOURCE, "s3://media/out.mp4", *COPY)["frames"] == 100
    assert not marks and set(s3.refusals) == {"ExpiredToken"}
    assert "tried again" not in daemon.log()


def test_credentials_that_stay_expired_fail_the_job(start_daemon, s3, tmp_path):
    write_profile(tmp_path / "credentials", *s3.issue())
    daemon = start_daemon(*s3.flags, "--s3-credentials-file", tmp_path / "credentials")
    expire_while_reading(s3, s3.issue)
    error = daemon.cli.json("run", SOURCE, tmp_path / "out.mp4", *COPY, status=1)
    assert error["error"]["reason"] == "REMOTE_DENIED" and "expired" in error["error"]["message"]


@pytest.fixture
def roles(cleanup, s3):
    return cleanup.enter_context(contextlib.closing(RoleService(s3)))


@needs_aws
def test_a_containers_role_is_renewed_as_it_runs_out(start_daemon, s3, roles):
    roles.life = 60
    daemon = start_daemon(*s3.flags, env=roles.container_env)
    marks = expire_while_reading(s3, lambda: setattr(roles, "current", s3.issue()))
    daemon.cli("run", SOURCE, "s3://media/out.mp4", *COPY)
    assert not marks and "/media/out.mp4" in s3.objects
    assert "libaws" in Path(f"/proc/{daemon.process.pid}/maps").read_text()
    worker = Path(f"/proc/{daemon.devices()['cpu'].worker_pid}")
    assert "libaws" not in (worker / "maps").read_text()
    assert "pod-token" not in (worker / "environ").read_text() + daemon.log()


@needs_aws
def test_the_metadata_service_is_asked_only_when_a_setting_says_so(start_daemon, s3, roles):
    unasked = start_daemon(*s3.flags, env={**roles.instance_env, "AWS_CONFIG_FILE": "/dev/null"})
    assert b"access is denied" in unasked.cli("probe", SOURCE, status=1).stderr
    assert not roles.requests

    by_variable = {**roles.instance_env, "AWS_EC2_METADATA_DISABLED": "false"}
    start_daemon(*s3.flags, env=by_variable).cli("probe", SOURCE)
    daemon = start_daemon(*s3.flags, "--s3-instance-metadata", env=roles.instance_env)
    daemon.cli("probe", SOURCE)
    asked = len(roles.requests)
    daemon.cli("probe", SOURCE)
    assert len(roles.requests) == asked


@needs_aws
def test_a_role_that_fails_is_not_taken_for_no_credentials(start_daemon, s3, roles):
    roles.script = lambda request: request.reply(403)
    daemon = start_daemon(*s3.flags, "--remote-attempts", 2, env=roles.container_env)
    assert b"cannot get S3 credentials" in daemon.cli("probe", SOURCE, status=1).stderr
    assert not s3.requests


@needs_aws
def test_profiles_in_the_home_folder_give_keys_or_a_program(start_daemon, s3, tmp_path):
    folder = tmp_path / ".aws"
    folder.mkdir()
    write_profile(folder / "credentials", *s3.issue())
    start_daemon(*s3.flags, env={"HOME": tmp_path}).cli("probe", SOURCE)

    fields = dict(zip(["AccessKeyId", "SecretAccessKey", "SessionToken"], s3.issue()), Version=1)
    (folder / "answer").write_text(json.dumps(fields))
    (folder / "config").write_text(f"[profile video]\ncredential_process = cat {folder}/answer\n")
    start_daemon(*s3.flags, env={"HOME": tmp_path, "AWS_PROFILE": "video"}).cli("probe", SOURCE)


@pytest.mark.skipif(not ON_DISTRIBUTION, reason="this build has aws-c-auth")
def test_a_build_without_the_library_refuses_a_role_by_name(start_daemon, s3, roles):
    refusal = start_daemon(*s3.flags, env=roles.container_env).cli("probe", SOURCE, status=1).stderr
    assert b"AWS_CONTAINER_CREDENTIALS_* need aws-c-auth" in refusal and not s3.requests
