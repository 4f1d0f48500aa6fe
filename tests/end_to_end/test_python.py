"""The Python package against a daemon."""

import io
import os
import re
import shutil
import ssl
import urllib.request
from datetime import datetime, timedelta, timezone

import pytest

from harness import PATIENCE, SOURCE, wait_until
from harness.guarded import ALICE, BOB, Authority, start_guarded
from harness.http_client import get
from harness.jobs import kill
from harness.live import is_bound, urls
from harness.media import frames, streams, video
from harness.package import Package
from harness.ports import free_port
from harness.python_package import errors, transcoded

Client, Output = transcoded.Client, transcoded.Output
CUES = b"1\n00:00:00,000 --> 00:00:00,900\nHello\n"


@pytest.fixture
def connect(cleanup):
    return lambda *args, **kwargs: cleanup.enter_context(Client(*args, **kwargs))


@pytest.fixture
def client(daemon, connect):
    return connect(daemon.address)


@pytest.fixture
def logo(media):
    return media.make("logo.png", "-f", "lavfi", "-i", "color=red:s=32x32", "-frames:v", 1)


@pytest.mark.parametrize("shared", [True, False])
def test_several_inputs_and_outputs(start_daemon, connect, media, logo, tmp_path, shared):
    client = connect(start_daemon(roots=None if shared else []).address)
    sent = []
    ladder = tmp_path / "new/é ladder.m3u8"
    result = client.run(
        media.clip(), tmp_path / "out.mkv", height=90, preset="fastest",
        clip=[transcoded.Clip(end=0.4), media.clip()], subtitles=CUES,
        overlay=transcoded.Overlay(logo, at="bottom-left", width=10),
        also=[Output(ladder, ladder=[144, 72], poster=True, sprites=1, preset="fastest"),
              Output(tmp_path / "stills/%03d.jpg", fps=5),
              Output(tmp_path / "two.mp4", preset="fastest", spec={"renditions": [
                  {"name": "hd", "height": 120}, {"name": "sd", "height": 60}]})],
        on_upload=lambda *counts: sent.append(counts))

    total = len(CUES) + (0 if shared else 2 * media.clip().stat().st_size + logo.stat().st_size)
    assert sent[-1] == (total, total)
    assert (result.frames, result.devices, result.encoder) == (35, ["cpu"], "libx264")
    assert (result.files[0].path, result.files[0].height) == (tmp_path / "out.mkv", 90)
    assert len(streams(tmp_path / "out.mkv", "subtitle")) == 1
    assert all(path.exists() for path in Package(ladder).files())
    assert len(list(ladder.parent.glob("*.jpg"))) == 2
    assert sorted(os.listdir(tmp_path / "stills")) == [f"00{n}.jpg" for n in range(1, 8)]
    assert [video(tmp_path / f"two-{name}.mp4")["height"] for name in ("hd", "sd")] == [120, 60]
    assert not list(tmp_path.rglob(".*"))
    assert client.probe(tmp_path / "out.mkv").video.height == 90


def test_bytes_and_streams(client, media, tmp_path):
    data, picture, sound = media.clip().read_bytes(), io.BytesIO(), io.BytesIO()
    result = client.run(io.BytesIO(data), picture, size=(64, 64), format="mkv",
                        also=[Output(sound, format="wav", sample_rate="16k")])
    assert [file.path for file in result.files] == [None, None]
    info = client.probe(picture.getvalue())
    assert "matroska" in info.container and (info.video.width, info.video.height) == (64, 64)
    [track] = client.probe(sound.getvalue()).tracks
    assert (track.kind, track.sample_rate) == ("audio", 16000)
    with pytest.raises(errors.InvalidSpecError, match="needs a path"):
        client.run(data, io.BytesIO(), format="hls")

    assert client.run(data, tmp_path / "dry/out.m3u8", dry_run=True).plan
    assert not os.listdir(tmp_path)


def test_urls(start_daemon, connect, web, media):
    data = media.clip().read_bytes()
    web.script = lambda request: (request.serve(data) if request.command == "GET"
                                  else request.reply(201))
    client = connect(start_daemon("--allow-host", web.host).address)
    assert client.probe(f"{web.url}/in.mp4").duration == pytest.approx(1, abs=0.1)
    client.run(f"{web.url}/in.mp4", f"{web.url}/out.mp4", height=64, audio=f"{web.url}/in.mp4")
    assert client.probe(web.requests[-1].body).video.height == 64


def test_failures_have_their_classes_and_spare_the_files(client, media, tmp_path):
    old = tmp_path / "old.mp4"
    old.write_text("not a video")
    for kind, source, target, options in [
            (errors.BadInputError, b"not a video", old, {}),
            (errors.InputNotFoundError, tmp_path / "absent.mp4", old, {}),
            (errors.UnknownDeviceError, media.clip(), tmp_path / "a/b/c.m3u8", {"device": "gpu:7"}),
            (errors.OutputFailedError, media.clip(), tmp_path / "absent/out.mp4", {}),
            (errors.InvalidSpecError, old, old, {}),
            (errors.InvalidSpecError, media.clip(), old, {"also": [Output(old)]}),
            (errors.InvalidSpecError, media.clip(), old, {"spec": {"live": True}})]:
        with pytest.raises(kind) as failure:
            client.run(source, target, **options)
        assert not failure.value.retryable
    assert os.listdir(tmp_path) == ["old.mp4"] and old.read_text() == "not a video"
    with pytest.raises(errors.NoServerError) as failure, Client(f"unix:{tmp_path}/no") as nobody:
        nobody.probe(old)
    assert failure.value.retryable


def test_an_open_file_is_not_overwritten_by_its_own_output(client, media, tmp_path):
    source = shutil.copy(media.clip(), tmp_path / "part-1.mp4")
    with open(source, "r+b") as opened:
        with pytest.raises(errors.InvalidSpecError, match="same file"):
            client.run(source, opened)
        with pytest.raises(errors.InvalidSpecError, match="same file"):
            client.run(opened, tmp_path / "part-%d.mp4", by=2, preset="fastest")
    assert source.read_bytes() == media.clip().read_bytes()


def test_progress_can_stop_a_run_but_not_a_durable_job(slow_daemon, connect, media, tmp_path):
    client, clip = connect(slow_daemon.address), media.clip(seconds=9, audio=False)

    def interrupt(progress):
        if progress.frames:
            assert 0 <= progress.fraction < 1 and progress.duration == 9 and not progress.queued
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.run(clip, tmp_path / "out.mp4", device="gpu:0", on_progress=interrupt)
    with pytest.raises(errors.TimedOutError):
        client.run(clip, tmp_path / "out.mp4", device="gpu:0", timeout=0.2)
    wait_until(lambda: not slow_daemon.running_tasks() and not os.listdir(tmp_path))

    job = client.submit(clip, tmp_path / "out.mp4", device="gpu:0")
    with pytest.raises(KeyboardInterrupt):
        client.wait(job, on_progress=interrupt)
    assert client.get(job.id).state == "RUNNING"
    with pytest.raises(errors.JobUnfinishedError):
        client.delete(job)
    assert client.cancel(job).state == "CANCELLED"
    with pytest.raises(errors.CancelledError):
        client.wait(job)


def test_durable_jobs(start_daemon, connect, media, tmp_path, monkeypatch):
    client = connect(start_daemon().address)
    monkeypatch.chdir(tmp_path)
    request = {"labels": {"show": "news"}, "request_id": "one", "retention": "1d", "ladder": [72]}
    good = client.submit(media.clip(), "ladder/out.m3u8", **request)
    assert client.submit(media.clip(), "ladder/out.m3u8", **request).id == good.id
    *_, last = client.watch(good)
    assert (last.state, last.outputs) == ("SUCCEEDED", [str(tmp_path / "ladder/out.m3u8")])
    assert last.created <= last.ended and last.result.files[0].path.exists()

    (tmp_path / "in.mp4").write_text("not a video yet")
    bad = client.submit("in.mp4", "out.mp4", height=64)
    with pytest.raises(errors.BadInputError):
        client.wait(bad)
    assert [job.id for job in client.list(page_size=1)] == [bad.id, good.id]
    assert [job.id for job in client.list(labels={"show": "news"})] == [good.id]
    assert [job.error.reason for job in client.list(state="failed,cancelled")] == ["BAD_INPUT"]

    shutil.copy(media.clip(), "in.mp4")
    assert client.wait(client.retry(bad)).frames == len(frames("out.mp4")) == 25
    with pytest.raises(errors.JobSucceededError):
        client.retry(good)
    client.delete(good)
    with pytest.raises(errors.JobNotFoundError):
        client.get(good)


def test_watching_outlasts_a_restart(start_daemon, connect, media, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    flags = "--listen", address, "--state-dir", tmp_path / "state"
    first = start_daemon(*flags, "--max-running-jobs", 0)
    client = connect(address)
    changes = client.watch(client.submit(media.clip(), tmp_path / "out.mp4"), timeout=PATIENCE)
    assert next(changes).state == "QUEUED"
    kill(first)
    start_daemon(*flags)
    assert [*changes][-1].state == "SUCCEEDED"


def test_closing_the_client_ends_a_wait(start_daemon, connect, media, tmp_path):
    client = connect(start_daemon("--max-running-jobs", 0).address)
    job = client.submit(media.clip(), tmp_path / "out.mp4")
    changes = client.watch(job, timeout=PATIENCE)
    next(changes)
    client.close()
    for call in lambda: [*changes], lambda: client.get(job):
        with pytest.raises(errors.CancelledError):
            call()


def test_play(start_daemon, connect, media, tmp_path):
    with pytest.raises(errors.HttpDisabledError):
        connect(start_daemon().address).play(media.clip())
    client = connect(start_guarded(start_daemon, tmp_path).address, token=ALICE)

    def fetch(url):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(url, timeout=PATIENCE) as response:
            return response.read()

    tomorrow = datetime.now(timezone.utc).replace(microsecond=0) + timedelta(days=1)
    playback = client.play(media.clip(), ladder=[144, 72], expires=tomorrow)
    assert playback.expires == tomorrow and playback.duration == pytest.approx(1, abs=0.1)
    assert sorted(rendition.height for rendition in playback.renditions) == [72, 144]
    assert b"RESOLUTION=128x72" in fetch(playback.url)
    as_is = client.play(media.clip(), as_is=True, expires="1h")
    assert as_is.expires < tomorrow and fetch(as_is.url) == media.clip().read_bytes()


def test_channels(start_daemon, connect, peers, media, tmp_path):
    client = connect(start_daemon("--http", "127.0.0.1:0").address)
    ours, theirs = urls("rtmp")
    made = client.create_channel("tv", ours, tmp_path / "new/tv.m3u8", preset="fastest",
                                 segment_duration=1)
    wait_until(lambda: is_bound(ours), "the channel to listen")
    peers.send(media.clip(size="160x90", seconds=10, rate=10), theirs, loop=True)
    wait_until(lambda: (tmp_path / "new/tv.m3u8").exists() and client.get_channel(made).frames)
    [live] = client.list_channels()
    assert (live.name, live.state, live.sources[0].state) == ("tv", "LIVE", "ON_AIR")
    assert theirs.rpartition("/")[2] not in live.sources[0].url
    assert get(live.outputs[0].play_url).body.startswith(b"#EXTM3U")

    stopped = client.stop_channel(live)
    assert (stopped.state, stopped.outputs[0].state) == ("STOPPED", None)
    assert client.start_channel("tv").state != "STOPPED"
    client.delete_channel("tv")
    with pytest.raises(errors.ChannelNotFoundError):
        client.get_channel("tv")


def test_tls_and_tokens_come_from_the_environment(start_daemon, connect, media, tmp_path,
                                                  monkeypatch):
    ca = Authority(tmp_path)
    daemon = start_guarded(start_daemon, tmp_path, *ca.server_flags(), "--tls-client-ca", ca.cert,
                           tls=ssl.create_default_context(cafile=ca.cert))
    monkeypatch.setenv("TRANSCODE_SERVER", f"tls://127.0.0.1:{daemon.port}")
    monkeypatch.setenv("TRANSCODE_TOKEN", f"{ALICE}\n")
    monkeypatch.setenv("TRANSCODE_TLS_CA", str(ca.cert))
    with pytest.raises(errors.NoServerError):
        connect().probe(media.clip())
    for name, path in zip(("CERT", "KEY"), ca.issue("ann")):
        monkeypatch.setenv(f"TRANSCODE_TLS_{name}", str(path))
    job = connect().submit(media.clip(), tmp_path / "out.mp4")
    assert job.owner == "alice"
    with pytest.raises(errors.JobNotFoundError):
        connect(token=BOB).get(job)
    with pytest.raises(errors.UnauthenticatedError):
        connect(token="wrong").run(media.clip().read_bytes(), io.BytesIO())


def test_a_token_goes_in_clear_only_to_loopback(start_daemon, connect, media, tmp_path):
    daemon = start_guarded(start_daemon, tmp_path)
    assert connect(f"127.0.0.1:{daemon.port}", token=ALICE).probe(media.clip()).video
    # The same daemon, under a name that is not known to be loopback.
    disguised = f"ipv4:127.0.0.1:{daemon.port}"
    with pytest.raises(errors.InvalidSpecError, match="clear text"):
        connect(disguised, token=ALICE)
    assert connect(disguised, token=ALICE, insecure=True).probe(media.clip()).video


def test_the_examples_in_the_manual_run(start_daemon, media, logo, tmp_path, monkeypatch):
    daemon = start_guarded(start_daemon, tmp_path, tokens=None)
    monkeypatch.setenv("TRANSCODE_SERVER", daemon.address)
    monkeypatch.chdir(tmp_path)
    shutil.copy(media.clip(seconds=3), "in.mp4")
    shutil.copy(media.clip(), "outro.mp4")
    shutil.copy(logo, "logo.png")
    (tmp_path / "de.srt").write_bytes(CUES)
    first, *others = re.findall(r"```python\n(.*?)```", (SOURCE / "docs/python.md").read_text(),
                                re.S)
    exec(first, {})
    with Client() as client:
        for example in others:
            example = example.replace("udp://127.0.0.1:5004", urls("udp")[0])
            exec(example, {"transcoded": transcoded, "client": client})
    assert video("out.mp4")["height"] == 360 and len(others) >= 5
