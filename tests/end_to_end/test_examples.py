"""Clients in other languages: the Node example, and grpcurl."""

import json
import os
import shutil
import ssl
import subprocess

import pytest

from harness import PATIENCE, SOURCE
from harness.guarded import ALICE, Authority, start_guarded
from harness.media import video


@pytest.fixture
def secured(start_daemon, tmp_path):
    ca = Authority(tmp_path)
    daemon = start_guarded(start_daemon, tmp_path, *ca.server_flags(),
                           tls=ssl.create_default_context(cafile=ca.cert))
    return daemon, ca


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
def test_the_node_example(secured, media, tmp_path):
    daemon, ca = secured

    def example(*arguments, token=ALICE, host="https://127.0.0.1"):
        env = {**os.environ, "TRANSCODE_URL": f"{host}:{daemon.http_port}",
               "TRANSCODE_TOKEN": token, "NODE_EXTRA_CA_CERTS": str(ca.cert)}
        return run("node", SOURCE / "client/examples/transcode.mjs", *arguments, env=env)

    for command in "stream", "submit":
        output = tmp_path / f"{command} é.mp4"
        done = example(command, media.clip(), output, "64")
        assert done.returncode == 0, done.stderr
        assert video(output)["height"] == 64

        never = tmp_path / "never.mp4"
        for reason, done in [
                ("BAD_INPUT", example(command, daemon.token_file, never)),
                ("UNAUTHENTICATED", example(command, media.clip(), never, token="wrong"))]:
            assert done.returncode == 1 and reason in done.stderr
        assert not list(tmp_path.glob("*never*"))

    source = shutil.copy(media.clip(), tmp_path / "in.mp4")
    for words, done in [
            ("same file", example("stream", source, source)),
            ("ENOENT", example("stream", tmp_path / "absent.mp4", never)),
            # The same daemon, under a name that is not known to be loopback.
            ("clear text", example("stream", source, never, host="http://[::ffff:127.0.0.1]"))]:
        assert done.returncode == 1 and words in done.stderr and done.stderr.count("\n") == 1
    (bystander := tmp_path / "out.m4a.part").write_text("mine")
    done = example("stream", source, tmp_path / "out.m4a")
    assert done.returncode == 0, done.stderr
    assert bystander.read_text() == "mine" and source.read_bytes() == media.clip().read_bytes()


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
