"""Clients in other languages: the Python example, and grpcurl."""

import json
import os
import shutil
import ssl
import subprocess
import sys

import pytest

from harness import PATIENCE, SOURCE, api
from harness.guarded import ALICE, Authority, start_guarded


@pytest.fixture
def secured(start_daemon, tmp_path):
    ca = Authority(tmp_path)
    daemon = start_guarded(start_daemon, tmp_path, *ca.server_flags(),
                           tls=ssl.create_default_context(cafile=ca.cert))
    return daemon, ca


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


def test_the_python_example(secured, media, tmp_path):
    daemon, ca = secured
    api.generate_into(tmp_path)

    def example(*arguments, token=ALICE):
        env = {**os.environ, "PYTHONPATH": str(tmp_path), "no_grpc_proxy": "127.0.0.1",
               "TRANSCODE_SERVER": f"127.0.0.1:{daemon.port}", "TRANSCODE_TOKEN": token,
               "TRANSCODE_TLS_CA": str(ca.cert)}
        return run(sys.executable, SOURCE / "client/examples/python_client.py", *arguments, env=env)

    for command, words in [("stream", "frames on"), ("submit", "SUCCEEDED")]:
        output = tmp_path / f"{command} é.mp4"
        done = example(command, media.clip(), output, "--height", "64")
        assert done.returncode == 0 and words in done.stdout, done.stderr
        height = run("ffprobe", "-v", "error", "-select_streams", "v", "-show_entries",
                     "stream=height", "-of", "default=nw=1:nk=1", output)
        assert height.stdout.strip() == "64"

        never = tmp_path / "never.mp4"
        assert "BAD_INPUT" in example(command, daemon.token_file, never).stderr
        assert "UNAUTHENTICATED" in example(command, media.clip(), never, token="wrong").stderr
        assert not list(tmp_path.glob("*never*"))


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
def test_grpcurl_works_by_reflection(secured, media, tmp_path):
    daemon, ca = secured

    def grpcurl(*words, data="{}", token=ALICE):
        return run("grpcurl", "-cacert", ca.cert, "-H", f"authorization: Bearer {token}", "-d",
                   data, f"127.0.0.1:{daemon.port}", *words)

    assert {"transcode.v1.TranscodeService", "transcode.v1.JobService"} <= set(
        grpcurl("list").stdout.split())
    assert "request_id" in grpcurl("describe", "transcode.v1.CreateJobRequest").stdout
    devices = "transcode.v1.TranscodeService/ListDevices"
    assert json.loads(grpcurl(devices).stdout)["devices"][0]["id"] == "cpu"
    assert "Unauthenticated" in grpcurl(devices, token="wrong").stderr

    paths = {"input_path": str(media.clip()), "output_path": str(tmp_path / "out.mp4")}
    created = grpcurl("transcode.v1.JobService/CreateJob", data=json.dumps({"transcode": paths}))
    job = json.dumps({"id": json.loads(created.stdout)["job"]["id"]})
    assert "SUCCEEDED" in grpcurl("transcode.v1.JobService/WatchJob", data=job).stdout
