"""Inputs and outputs at http and https URLs."""

import base64
import contextlib
import hmac
import os
import signal
import ssl
import threading

import pytest

from harness import PATIENCE, api, wait_until
from harness.api import pb
from harness.media import video
from harness.numbered import numbered_clip, numbers
from harness.web import Nginx, ScriptedWeb

FAST = ("--preset", "fastest")
COPY = ("--codec", "copy")
SECRET = "hush-hush"


@pytest.fixture(scope="module")
def nginx(tmp_path_factory):
    with contextlib.closing(Nginx(tmp_path_factory.mktemp("nginx"))) as server:
        yield server


@pytest.fixture
def stranger(cleanup):
    """A server that no daemon is allowed to contact."""
    server = cleanup.enter_context(contextlib.closing(ScriptedWeb()))
    yield server
    assert not server.requests


@pytest.fixture
def start(start_daemon, nginx, web):
    """Starts a daemon that may use `nginx` and `web`, and checks that it logs no secret."""
    daemons = []

    def start(*flags, **options):
        daemons.append(start_daemon("--allow-host", ",".join([*nginx.hosts, web.host]),
                                    "--log-level", "debug", "--remote-attempts", 3, *flags,
                                    **options))
        return daemons[-1]
    yield start
    assert not any(SECRET in daemon.log() for daemon in daemons)


@pytest.fixture
def small(media):
    return media.clip(size="160x90")


@pytest.fixture
def large(media):
    """About 14 MB of noise, with its index at the end."""
    return media.clip("large.mp4", "-vf", "noise=alls=100:allf=t", "-preset", "ultrafast", "-qp", 1,
                      seconds=4)


def refusal(daemon, *arguments, status):
    """The reason and the message, which holds no secret."""
    done = daemon.cli(*arguments, status=status)
    assert SECRET.encode() not in done.stdout + done.stderr
    return done.stderr.decode()


def copy_of(daemon, source, folder):
    """What copying its streams gives. Any wrong byte of the input would show."""
    daemon.cli("run", source, folder / "copy.mp4", *COPY)
    return (folder / "copy.mp4").read_bytes()


def test_a_remote_file_is_split_and_uploaded(start, nginx, media):
    nginx.add("long été+1.mp4", numbered_clip(media, audio=True))
    daemon = start(gpus="l4,l4")
    result = daemon.cli.json("run", f"{nginx.url}/files/long été+1.mp4?token={SECRET}",
                             f"{nginx.url}/files/new/d%C3%A9j%C3%A0 vu+1.MKV?token={SECRET}", *FAST)
    assert result["parts"] > 1
    assert numbers(nginx.files / "new/déjà vu+1.MKV") == list(range(120))
    assert {request.status for request in nginx.served("long")} == {206}
    assert not os.listdir(daemon.state_dir / "spool")


def test_probing_reads_little_and_reading_on_takes_few_requests(start, nginx, large, tmp_path):
    nginx.add("probed.mp4", large)
    nginx.add("read.mp4", large)
    daemon = start("--spool-quota", 0)
    assert daemon.cli.json("probe", f"{nginx.url}/files/probed.mp4") == daemon.cli.json(
        "probe", large)
    size = large.stat().st_size
    assert sum(request.size for request in nginx.served("probed")) < size / 3

    assert copy_of(daemon, f"{nginx.url}/files/read.mp4", tmp_path) == copy_of(
        daemon, large, tmp_path)
    requests = nginx.served("read.mp4")
    assert len(requests) < 20 and sum(request.size for request in requests) < size * 1.5


def test_a_server_without_ranges_is_read_once(start, nginx, media, large, tmp_path):
    nginx.add("once.mp4", numbered_clip(media, audio=True))
    daemon = start("--max-upload-size", "1MB", gpus="l4,l4")
    result = daemon.cli.json("run", f"{nginx.url}/no-ranges/once.mp4", tmp_path / "out.mp4", *FAST)
    assert result["parts"] > 1 and numbers(tmp_path / "out.mp4") == list(range(120))
    assert [request.status for request in nginx.served("once")] == [200]

    nginx.add("too-large.mp4", large)
    assert "--max-upload-size" in refusal(daemon, "probe", f"{nginx.url}/no-ranges/too-large.mp4",
                                          status=3)


def test_renditions_and_stills_go_beside_the_url(start, nginx, media, small):
    daemon = start()
    daemon.cli("run", numbered_clip(media, audio=True), f"{nginx.url}/files/stills/é %03d.png",
               "--duration", 5)
    assert numbers(nginx.files / "stills/é %03d.png") == list(range(10))
    spec = pb.TranscodeSpec(renditions=[pb.Rendition(height=90), pb.Rendition(height=64)])
    result, sent = daemon.transcode(small.read_bytes(), spec=spec,
                                    output_url=f"{nginx.url}/files/two/a b.mp4")
    assert not sent
    assert [video(nginx.files / "two" / file.file_name)["height"]
            for file in result.files] == [90, 64]


def test_https_needs_a_trusted_certificate(start, nginx, small, tmp_path):
    nginx.add("tls.mp4", small)
    url = f"{nginx.tls_url}/files/tls.mp4"
    assert "is not trusted" in refusal(start(), "probe", url, status=1)
    daemon = start("--remote-ca-file", nginx.certificate)
    assert "--remote-ca-file" not in daemon.warnings()
    daemon.cli("run", url, f"{nginx.tls_url}/files/tls-out.mp4", *COPY)
    assert (nginx.files / "tls-out.mp4").read_bytes() == copy_of(daemon, small, tmp_path)
    assert "from https to http" in refusal(
        daemon, "probe", f"{nginx.tls_url}/redirect?to={nginx.url}/files/tls.mp4", status=1)


def test_an_authority_that_is_not_pem_is_named(start, nginx, tmp_path):
    (tmp_path / "ca.cer").write_bytes(ssl.PEM_cert_to_DER_cert(nginx.certificate.read_text()))
    daemon = start("--remote-ca-file", tmp_path / "ca.cer")
    assert "ca.cer holds no certificate as PEM" in daemon.warnings()


def test_a_password_stays_in_the_daemon(start, nginx, small):
    nginx.add("guarded.mp4", small)
    daemon = start()
    daemon.cli("probe", f"http://ann:pass w0rd@{nginx.hosts[0]}/private/guarded.mp4")
    assert [request.status for request in nginx.served("guarded")] == [200]
    assert "access is denied (HTTP 401)" in refusal(
        daemon, "probe", f"http://ann:{SECRET}@{nginx.hosts[0]}/private/guarded.mp4", status=1)


def test_bad_urls_are_explained(start, nginx, web, small, tmp_path):
    daemon, out = start(), tmp_path / "out.mp4"
    (nginx.files / "empty.mp4").touch()
    nginx.add("same.mp4", small)
    files = f"{nginx.url}/files"
    for source, target, status, cause in [
        (f"{files}/absent.mp4?key={SECRET}", out, 3, "absent.mp4: not found (HTTP 404)"),
        (f"{files}/empty.mp4", out, 3, "empty"),
        (f"file://{small}", out, 2, "must be http, https or s3"),
        (f"http://ann:{SECRET}/x@{web.host}/in.mp4", out, 2, "host or port is malformed"),
        (f"{web.url}/in.mp4\r\nX-Header: 1", out, 2, "control character"),
        (f"{files}/same.mp4", f"{files}/s%61me.mp4", 2, "same file as the input"),
        (small, f"{files}/folder/", 2, "needs a file name"),
        (small, f"{web.url}/%d.jpg?X-Amz-Signature={SECRET}", 2, "takes one file"),
        (small, f"{nginx.url}/no-ranges/out.mp4?key={SECRET}", 1, "refuses the request (HTTP 405)"),
    ]:
        assert cause in refusal(daemon, "run", source, target, *FAST, status=status)
    with pytest.raises(api.grpc.RpcError, match="begins with a scheme"):
        daemon.transcode(input_url=f"{web.host}/in.mp4?key={SECRET}")
    assert len(nginx.served("absent")) == 1 and not web.requests and not os.listdir(tmp_path)


def test_only_allowed_hosts_are_contacted(start, start_daemon, nginx, web, stranger, small):
    proxies = {name: stranger.url for name in ("http_proxy", "https_proxy", "ALL_PROXY")}
    daemon = start(env={**proxies, "no_proxy": "", "NO_PROXY": ""})
    nginx.add("found.mp4", small)
    redirect = f"{nginx.url}/redirect?to="
    daemon.cli("probe", f"{redirect}{redirect}/files/found.mp4")

    forbidden = f"the host {stranger.host} is not allowed (--allow-host)"
    for url, cause in [
        (f"{stranger.url}/in.mp4", forbidden),
        (f"http://{web.host}@{stranger.host}/in.mp4", forbidden),
        (f"{redirect}{redirect}{stranger.url}/{SECRET}", f"after a redirect, {forbidden}"),
        (f"{redirect}file://{small}", "to file is not followed"),
        (f"{redirect}ftp://{web.host}/in.mp4", "to ftp is not followed"),
    ]:
        assert cause in refusal(daemon, "probe", url, status=1)
    assert forbidden in refusal(daemon, "run", small, f"{stranger.url}/out.mp4", status=1)
    with pytest.raises(api.grpc.RpcError) as refused:
        start_daemon().transcode(input_url=f"{web.url}/in.mp4")
    assert api.failure(refused.value) == ("PERMISSION_DENIED", "HOST_NOT_ALLOWED")
    assert not web.requests

    # The daemon's own request is answered, and a worker's is sent elsewhere.
    web.script = lambda request: (request.reply(307, headers={"Location": stranger.url})
                                  if request.number else request.serve(small.read_bytes()))
    assert forbidden in refusal(daemon, "probe", f"{web.url}/in.mp4", status=1)
    assert forbidden in refusal(daemon, "run", small, f"{web.url}/out.mp4", *COPY, status=1)
    web.script = lambda request: request.reply(302, headers={"Location": "/again"})
    assert "more than 10 redirects" in refusal(daemon, "probe", f"{web.url}/in.mp4", status=1)
    assert "cannot be followed" in refusal(daemon, "run", small, f"{web.url}/out.mp4", *COPY,
                                           status=1)


def test_a_private_daemon_may_use_the_hosts_typed(private_cli, nginx, web, small, tmp_path):
    cli = private_cli()
    nginx.add("typed.mp4", small)
    cli("run", f"{nginx.url}/files/typed.mp4", tmp_path / "out.mp4", *FAST)
    assert video(tmp_path / "out.mp4")["height"] == 90
    web.script = lambda request: request.reply(
        302, headers={"Location": f"{nginx.url}/files/typed.mp4"})
    assert b"--allow-host" in cli("probe", f"{web.url}/in.mp4", status=1).stderr
    cli("probe", f"{web.url}/in.mp4", "--allow-host", nginx.hosts[0])


def test_a_cut_range_goes_on_from_the_cut(start, web, large, tmp_path):
    daemon, data, cut = start(), large.read_bytes(), 700_001
    web.script = lambda request: request.serve(data, cut_after=cut)
    assert copy_of(daemon, f"{web.url}/in.mp4", tmp_path) == copy_of(daemon, large, tmp_path)
    ranges = [tuple(map(int, seen.headers["Range"][6:].split("-"))) for seen in web.requests]
    assert any((first + cut, last) in ranges for first, last in ranges)


def test_a_cut_download_starts_again(start, web, large, tmp_path):
    daemon, data = start(), large.read_bytes()
    web.script = lambda request: request.reply(
        200, data, cut_after=len(data) // 2 if request.number == 0 else None)
    assert copy_of(daemon, f"{web.url}/in.mp4", tmp_path) == copy_of(daemon, large, tmp_path)
    assert len(web.requests) == 2


@pytest.mark.parametrize("fault, status, cause", [
    (lambda request, data: request.serve(data, cut_after=0), 1, "the connection was cut"),
    (lambda request, data: request.reply(503), 1, "(HTTP 503); gave up after attempt 3"),
    (lambda request, data: request.serve(data, etag='"two"'), 3, "changed while it was being read"),
    (lambda request, data: request.serve(data + b"more"), 3, "changed while it was being read"),
    (lambda request, data: request.reply(200, data), 1, "did not send the range"),
    (lambda request, data: request.reply(403, f"Expired: {request.path}".encode()), 1, "expired"),
], ids=["cut", "busy", "replaced", "grown", "ranges-lost", "expired"])
def test_a_failure_midway_is_not_the_end_of_the_file(start, web, large, tmp_path, fault, status,
                                                     cause):
    data = large.read_bytes()

    def script(request):
        first, last = request.range()
        return fault(request, data) if first < len(data) / 2 < last else request.serve(data)
    web.script = script
    assert cause in refusal(start(), "run", f"{web.url}/in.mp4?key={SECRET}", tmp_path / "out.mp4",
                            *COPY, status=status)
    assert not os.listdir(tmp_path)


def test_an_upload_is_repeated_until_it_is_taken(start, web, small, tmp_path):
    def script(request):
        request.close_connection = True
        if request.number > 0:
            request.reply(429 if request.number == 1 else 201, headers={"Retry-After": 1})
    web.script = script
    daemon = start()
    done = daemon.cli("run", small, f"{web.url}/out.mp4?key={SECRET}", *COPY)
    assert SECRET.encode() not in done.stderr
    assert [(seen.method, seen.path, seen.headers["Content-Type"], seen.body)
            for seen in web.requests] == 3 * [
        ("PUT", f"/out.mp4?key={SECRET}", "video/mp4", copy_of(daemon, small, tmp_path))]


def test_a_webhook_is_signed_and_kept_to_allowed_hosts(start, web, stranger, small, tmp_path):
    key = b"key of the webhooks"
    (tmp_path / "secret").write_bytes(b"whsec_" + base64.b64encode(key))
    daemon = start("--webhook-secret-file", tmp_path / "secret")
    submit = "submit", small, tmp_path / "out.mp4", *COPY, "--webhook"
    assert "--allow-host" in refusal(daemon, *submit, f"{stranger.url}/{SECRET}", status=1)

    answers = [(503, {}), (307, {"Location": "/moved"}), (307, {"Location": stranger.url})]
    web.script = lambda request: request.reply(answers[request.number][0],
                                               headers=answers[request.number][1])
    daemon.cli(*submit, f"{web.url}/{SECRET}")
    wait_until(lambda: "after a redirect" in daemon.log(), "the webhook to be given up")
    assert [seen.path for seen in web.requests] == [f"/{SECRET}", f"/{SECRET}", "/moved"]
    for method, _, headers, body in web.requests:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
        assert (method, headers["webhook-signature"]) == ("POST", f"v1,{signature}")
    assert SECRET.encode() not in daemon.cli("jobs", "--json").stdout


def test_a_silent_server_times_out(start, web):
    web.script = lambda request: request.stall()
    assert "silent for 0.2 s (--remote-timeout); gave up after attempt 3" in refusal(
        start("--remote-timeout", 0.2), "probe", f"{web.url}/in.mp4", status=1)


def test_a_waiting_worker_is_not_hung(start, web, small):
    def script(request):
        if request.number == 1:
            threading.Event().wait(5)
        request.serve(small.read_bytes())
    web.script = script
    daemon = start("--hang-timeout", 3)
    daemon.cli("probe", f"{web.url}/in.mp4")
    assert len(web.requests) == 2


@pytest.mark.parametrize("answered", [0, 2, 9], ids=["opening", "reading", "writing"])
def test_a_cancel_ends_a_wait(start, web, small, answered):
    waiting = threading.Event()

    def script(request):
        if request.command == "GET" and request.number < answered:
            return request.serve(small.read_bytes())
        waiting.set()
        request.stall()
    web.script = script
    daemon = start("--remote-timeout", 1000)
    worker = daemon.devices()["cpu"].worker_pid
    client = daemon.cli.start("run", f"{web.url}/in.mp4", f"{web.url}/out.mp4", *COPY)
    assert waiting.wait(PATIENCE)
    client.send_signal(signal.SIGINT)
    assert web.hung_up.wait(PATIENCE)
    wait_until(lambda: daemon.running_tasks() == 0 and not os.listdir(daemon.state_dir / "spool"))
    assert daemon.devices()["cpu"].worker_pid == worker
