"""Inputs and outputs in S3, which SeaweedFS plays."""

import contextlib
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from harness import PATIENCE, wait_until
from harness.daemon import DAEMON
from harness.media import streams
from harness.numbered import numbered_clip, numbers
from harness.package import Package
from harness.s3 import KEY_ID, SECRET, SeaweedFs
from harness.web import ScriptedWeb

FAST = ("--preset", "fastest")
COPY = ("--codec", "copy")


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with contextlib.closing(SeaweedFs(tmp_path_factory.mktemp("seaweedfs"))) as server:
        yield server


@pytest.fixture
def front(cleanup, s3):
    """Stands before `s3`, to see requests and to spoil them."""
    server = cleanup.enter_context(contextlib.closing(ScriptedWeb()))
    server.script = lambda request: request.forward(s3.host)
    return server


def has_secret(text):
    return any(word in text for word in (SECRET, KEY_ID, "X-Amz"))


@pytest.fixture
def start(start_daemon, s3, front):
    """Starts a daemon whose endpoint is `front`, and checks that it logs no secret."""
    daemons = []

    def start(*flags, env=(), **options):
        daemons.append(start_daemon(
            "--allow-host", s3.host, "--allow-host", front.host, "--s3-endpoint", front.url,
            "--s3-part-size", "5MiB", "--remote-attempts", 3, "--log-level", "debug", *flags,
            env={**s3.env, **dict(env)}, **options))
        return daemons[-1]
    yield start
    assert not any(has_secret(daemon.log()) for daemon in daemons)


@pytest.fixture
def small(media):
    return media.clip(size="160x90")


@pytest.fixture
def large(media):
    """About 14 MB of noise, which is three parts."""
    return media.clip("large.mp4", "-vf", "noise=alls=100:allf=t", "-preset", "ultrafast", "-qp", 1,
                      seconds=4)


def refusal(daemon, *arguments, status):
    message = daemon.cli(*arguments, status=status).stderr.decode()
    assert not has_secret(message)
    return message


def test_a_file_goes_from_s3_to_an_hls_ladder_in_s3(start, s3, front, media, tmp_path):
    source = s3.put("in/été 1+1.mp4", numbered_clip(media, audio=True))
    result = start(gpus="l4,l4").cli.json("run", source, "s3://media/hls é+/master.m3u8",
                                          "--ladder", "64,48", *FAST)
    assert result["parts"] > 1
    keys = s3.keys("hls é+/")
    for key in keys:
        s3.get(key, tmp_path)
    ladder = Package(tmp_path / "master.m3u8")
    assert ladder.files() | {tmp_path / "master.mpd"} == set(tmp_path.iterdir())
    shown = streams(tmp_path / "master.m3u8", "video")
    assert sorted(stream["height"] for stream in shown) == [48, 64]
    assert [numbers(variant.path) for variant in ladder.variants] == 2 * [list(range(120))]

    types = {Path(key).suffix: s3.headers(key)["Content-Type"] for key in keys}
    assert types == {".m3u8": "application/vnd.apple.mpegurl", ".m4s": "video/iso.segment",
                     ".mp4": "video/mp4", ".mpd": "application/dash+xml"}
    order = [seen.path.partition("?")[0] for seen in front.requests if seen.method == "PUT"]
    assert len(order) == len(keys) and order[-1].endswith("/master.m3u8")
    assert order == sorted(order, key=lambda path: path.endswith((".m3u8", ".mpd")))


def test_keys_are_taken_as_they_are_typed(start, s3, media, tmp_path):
    source = s3.put("odd/50%20 ?#&=.mp4", numbered_clip(media, audio=True))
    daemon = start()
    daemon.cli("run", source, "s3://media/odd/ü+ %02d.JPG", "--duration", 5)
    stills = s3.keys("odd/ü")
    assert stills == [f"odd/ü+ {number:02}.JPG" for number in range(1, 11)]
    assert [numbers(s3.get(key, tmp_path)) for key in stills[::3]] == [[0], [3], [6], [9]]
    assert s3.headers(stills[0])["Content-Type"] == "image/jpeg"


def test_a_large_output_goes_in_parts_despite_faults(start, s3, front, large, tmp_path):
    faults = {
        "partNumber=1": [lambda request: request.reply(503)],
        "partNumber=2": [lambda request: request.forward(s3.host, answer=False)],
        "POST": [lambda request: request.reply(200, b"<Error><Code>InternalError</Code></Error>"),
                 lambda request: request.forward(s3.host, answer=False)],
    }

    def script(request):
        for word, left in faults.items():
            if left and word in request.requestline and "uploadId" in request.path:
                return left.pop(0)(request)
        request.forward(s3.host)
    front.script = script
    daemon = start()
    daemon.cli("run", large, "s3://media/parts/é +.mp4", *COPY)
    assert not any(faults.values())
    uploaded = s3.get("parts/é +.mp4", tmp_path)
    daemon.cli("run", large, tmp_path / "local.mp4", *COPY)
    assert uploaded.read_bytes() == (tmp_path / "local.mp4").read_bytes()
    headers = s3.headers("parts/é +.mp4")
    assert headers["Content-Type"] == "video/mp4" and headers["ETag"].endswith('-3"')


@pytest.mark.parametrize("end", ["failure", "cancel"])
def test_an_unfinished_upload_is_aborted(start, s3, front, large, end):
    stuck, may_fail = threading.Event(), threading.Event()

    def script(request):
        if "partNumber=2" not in request.path:
            return request.forward(s3.host)
        stuck.set()
        may_fail.wait(PATIENCE)
        request.reply(500)
    front.script = script
    client = start().cli.start("run", large, f"s3://media/{end}/out.mp4", *COPY)
    assert stuck.wait(PATIENCE)
    assert s3.unfinished_uploads(end) == [f"{end}/out.mp4"]
    if end == "cancel":
        client.send_signal(signal.SIGINT)
    else:
        may_fail.set()
        assert b"(HTTP 500); gave up after attempt 3" in client.communicate(timeout=PATIENCE)[1]
    wait_until(lambda: not s3.unfinished_uploads(end), "the abort")
    may_fail.set()
    assert not s3.keys(end)


def test_a_staged_ladder_is_published_after_a_crash(start, s3, front, small, tmp_path):
    completing = threading.Event()

    def script(request):
        if request.command != "POST" or "uploadId" not in request.path:
            return request.forward(s3.host)
        completing.set()
        request.stall()
    front.script = script
    flags = "--state-dir", tmp_path / "state", "--job-lease", 5
    daemon = start(*flags)
    s3.put("to-stage.mp4", small)
    job = daemon.cli("submit", s3.presign("GET", "to-stage.mp4"), "s3://media/staged é/a b.m3u8",
                     "--ladder", "90,64", *FAST).stdout.strip()
    assert completing.wait(PATIENCE)
    daemon.process.kill()
    daemon.process.wait(PATIENCE)
    staged = s3.unfinished_uploads("staged")
    assert staged and not s3.keys("staged")

    front.reset()
    front.script = lambda request: request.forward(s3.host)
    daemon = start(*flags)
    daemon.cli("watch", job)
    assert s3.keys("staged") == staged and not s3.unfinished_uploads("staged")
    assert {seen.method for seen in front.requests} == {"POST"}
    assert front.requests[-1].path.startswith("/media/staged%20%C3%A9/a%20b.m3u8?")
    assert s3.headers("staged é/a b.m3u8")["Content-Type"] == "application/vnd.apple.mpegurl"
    listing = daemon.cli("jobs", "--json").stdout.decode()
    assert "to-stage.mp4" in listing and not has_secret(listing)


def test_presigned_urls_need_no_credentials(start, s3, small, tmp_path):
    s3.put("signed/é +.mp4", small)
    daemon = start(env={"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "",
                        "AWS_SHARED_CREDENTIALS_FILE": ""})
    fresh = s3.presign("GET", "signed/é +.mp4")
    daemon.cli("run", fresh, s3.presign("PUT", "signed/out +.mkv"), *FAST)
    assert len(numbers(s3.get("signed/out +.mkv", tmp_path))) == 25

    expired = "the URL or its credentials have expired (HTTP 403"
    assert expired in refusal(daemon, "probe", s3.presign("GET", "signed/é +.mp4", age=700),
                              status=1)
    assert expired in refusal(daemon, "run", fresh, s3.presign("PUT", "signed/late.mp4", age=700),
                              *COPY, status=1)
    assert "same file" in refusal(daemon, "run", fresh, s3.presign("PUT", "signed/é +.mp4"),
                                  status=2)
    assert "access is denied" in refusal(daemon, "probe", "s3://media/signed/é +.mp4", status=1)


def test_mistakes_are_named(start, start_daemon, s3, front, small):
    daemon = start()
    assert "s3://media/absent.mp4: not found (HTTP 404 NoSuchKey)" in refusal(
        daemon, "probe", "s3://media/absent.mp4", status=3)
    assert len(front.requests) == 1
    for url in ["s3://media", "s3://media/", f"s3://{KEY_ID}:{SECRET}@media/in.mp4"]:
        refusal(daemon, "probe", url, status=2)
    source = s3.put("mistakes/1.png", small)
    assert "same file" in refusal(daemon, "run", source, "s3://media/mistakes/%d.png", status=2)
    assert f"{s3.host} is not allowed (--allow-host)" in refusal(
        start_daemon(env=s3.env), "probe", source, status=1)


def test_the_credentials_file_is_read_anew(start, s3, small, tmp_path):
    source, file = s3.put("rotated.mp4", small), tmp_path / "credentials"
    text = ("\ufeff[default]\r\naws_access_key_id = other\r\naws_secret_access_key = other\r\n"
            "[video]\r\n# Rotated monthly.\r\naws_access_key_id={}\r\n"
            "aws_secret_access_key = {} \r\n")
    file.write_text(text.format(KEY_ID, "stale"))
    daemon = start("--s3-credentials-file", file, env={"AWS_PROFILE": "video"})
    assert "SignatureDoesNotMatch" in refusal(daemon, "probe", source, status=1)
    file.write_text(text.format(KEY_ID, SECRET))
    daemon.cli("probe", source)


def test_workers_have_no_credentials(start):
    worker = start().devices()["cpu"].worker_pid
    assert not has_secret(Path(f"/proc/{worker}/environ").read_text())


def test_a_private_daemon_uses_the_environment(private_cli, s3, small):
    private_cli(env=s3.env)("run", s3.put("private/in.mp4", small), "s3://media/private/out.ts",
                            *FAST)
    assert s3.headers("private/out.ts")["Content-Type"] == "video/mp2t"


@pytest.mark.parametrize("flags, cause", [
    (["--allow-host", "https://localhost/"], "is not a host such as"),
    (["--s3-endpoint", "localhost:9000"], "--s3-endpoint must be like"),
    (["--s3-part-size", "1MiB"], "from 5MiB to 5GiB"),
    (["--s3-credentials-file", "/dev/null"], "lacks aws_access_key_id"),
    (["--remote-ca-file", "absent.pem"], "No such file"),
])
def test_wrong_settings_stop_the_daemon(tmp_path, flags, cause):
    done = subprocess.run([DAEMON, "--listen", "unix:socket", "--state-dir", ".", *flags],
                          cwd=tmp_path, env={}, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 2 and cause in done.stderr
