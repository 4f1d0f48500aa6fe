"""The URLs that `play` gives out: what they grant, for how long, and what work they cause."""

import contextlib
import json
import os
import shutil
import signal
import socket
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.http_client import get
from harness.live import count_segments, listen, urls
from harness.numbered import numbered_clip, numbers
from harness.ports import free_port
from harness.viewer import Viewer, beside, join
from harness.web import Nginx

HTTP = ("--http", "127.0.0.1:0")
ENCODED = ("--quality", 20)
SEGMENT = "index-v64p-{:05}.m4s".format


@pytest.fixture
def source(media, tmp_path):
    return shutil.copy(numbered_clip(media, seconds=40), tmp_path / "Fête d'été #1.MP4")


def play(daemon, *arguments):
    return daemon.cli("play", *arguments).stdout.decode().removesuffix("\n")


def refusal(url):
    answer = get(url)
    assert answer.headers["Cache-Control"] == "no-store"
    return answer.status, json.loads(answer.body)["error"]["reason"]


def cached(daemon, pattern="*.m4s"):
    return sorted(path.name for path in (daemon.state_dir / "spool").rglob(pattern))


def test_a_url_needs_no_token_and_suits_a_cdn(start_daemon, source, tmp_path):
    (tokens := tmp_path / "tokens").write_text("0123456789abcdef ann\n")
    daemon = start_daemon(*HTTP, "--token-file", tokens, "--http-url", "https://cdn.example/tv/",
                          wait=False)
    daemon.wait_until_listening()
    assert b"needs a token" in daemon.cli("play", source, status=1).stderr
    report = daemon.cli.json("play", source, "--expires", "1h",
                             env={"TRANSCODE_TOKEN": "0123456789abcdef"})
    assert report["url"] == "https://cdn.example/tv" + report["path"]
    url = daemon.http_url() + report["path"]
    for name, kind in [("index.m3u8", "application/vnd.apple.mpegurl"), (SEGMENT(3), "video/")]:
        answer = get(beside(url, name), Origin="https://site.example", Host="cdn.example")
        assert answer.status == 200 and answer.headers["Content-Type"].startswith(kind)
        assert answer.headers["Access-Control-Allow-Origin"] == "*"
        scope, age = answer.headers["Cache-Control"].split(", max-age=")
        assert scope == "public" and 3000 < int(age) <= 3601
    assert get(beside(url, name), **{"If-None-Match": answer.headers["ETag"]}).status == 304
    part = get(beside(url, name), Range="bytes=4-11")
    assert (part.status, part.body) == (206, answer.body[4:12])


def test_a_url_grants_one_presentation_until_it_expires(daemon, start_daemon, source):
    url = play(daemon, source)
    base, _, sealed = url.rpartition("/")[0].rpartition("/")
    for wrong in (sealed[:-1], sealed + "A", "x", "",
                  *(sealed[:at] + "AB"[sealed[at] == "A"] + sealed[at + 1:] for at in (0, 40, -2))):
        assert refusal(f"{base}/{wrong}/index.m3u8") == (403, "URL_INVALID")
    for name in (SEGMENT(0), SEGMENT(21), "index-v64p-3.m4s", ".outline", "", "other.m3u8",
                 "..%2F..%2Findex.m3u8", urllib.parse.quote(source.name)):
        assert refusal(beside(url, name)) == (404, "NO_SUCH_PATH")
    other = start_daemon(*HTTP)
    assert refusal(f"{other.http_url()}/play/{sealed}/index.m3u8") == (403, "URL_INVALID")
    brief = play(daemon, source, "--expires", 1)
    wait_until(lambda: get(brief).status != 200, "the expiry")
    assert refusal(brief) == (403, "URL_EXPIRED")


def test_a_url_survives_a_restart_and_works_on_a_node_with_the_same_key(start_daemon, source,
                                                                        tmp_path):
    flags = ("--http", f"127.0.0.1:{free_port()}", "--state-dir", tmp_path / "state")
    first = start_daemon(*flags)
    viewer = Viewer(play(first, source, *ENCODED), tmp_path / "viewer")
    viewer.fetch(SEGMENT(2))
    first.process.kill()
    first.process.wait()
    start_daemon(*flags)
    assert numbers(viewer.joined(viewer.package.variants[0])) == list(range(80))
    assert (tmp_path / "state/play-key").stat().st_mode & 0o077 == 0
    (key := tmp_path / "key").write_text((tmp_path / "state/play-key").read_text(), newline="\r\n")
    other = start_daemon(*HTTP, "--play-key-file", key)
    assert get(other.http_url() + urllib.parse.urlsplit(viewer.url).path).status == 200


@pytest.mark.parametrize("flags", [(), ("--as-is",)])
def test_a_changed_file_ends_its_urls(daemon, source, flags):
    url = play(daemon, source, *flags)
    assert get(url).status == 200
    os.utime(source, (0, 0))
    assert refusal(url) == (410, "INPUT_CHANGED")
    assert get(play(daemon, source, *flags)).status == 200
    source.unlink()
    assert refusal(url) == (404, "INPUT_NOT_FOUND")
    assert str(source.parent).encode() not in get(url).body


def test_it_works_a_little_ahead_and_viewers_share_what_is_made(start_daemon, source):
    daemon = start_daemon(*HTTP)
    url = play(daemon, source, *ENCODED)
    assert cached(daemon) == []
    assert get(beside(url, SEGMENT(10))).status == 200
    ahead = [SEGMENT(number) for number in range(10, 14)]
    wait_until(lambda: cached(daemon) == ahead and not daemon.running_tasks(), "the work ahead")
    tasks = daemon.devices()["cpu"].finished_tasks
    assert get(beside(play(daemon, source, *ENCODED, "--expires", "2h"), SEGMENT(10))).status == 200
    assert (daemon.devices()["cpu"].finished_tasks, cached(daemon)) == (tasks, ahead)
    assert daemon.stop() == 0
    assert cached(daemon, "*") == []


def test_the_cache_is_bounded_and_makes_again_what_it_dropped(start_daemon, source, tmp_path):
    daemon = start_daemon(*HTTP, "--play-cache-size", "64KiB")
    viewer = Viewer(play(daemon, source, *ENCODED), tmp_path / "viewer")
    for seed in (1, 2):
        assert numbers(viewer.joined(viewer.package.variants[0], seed)) == list(range(80))
    wait_until(lambda: not daemon.running_tasks() and 0 < len(cached(daemon)) <= 8, "a small cache")


def test_a_viewer_who_leaves_stops_the_work(start_daemon, media):
    daemon = start_daemon(*HTTP, gpus="t4", env={"SIM_SPEED": 0.0001})
    url = urllib.parse.urlsplit(play(daemon, media.clip(seconds=60), "--segment-duration", 30,
                                     "--device", "gpu:0", *ENCODED))
    with socket.create_connection((url.hostname, url.port)) as viewer:
        path = beside(url.path, "index-v180p-00001.m4s")
        viewer.sendall(f"GET {path} HTTP/1.1\r\nHost: {url.netloc}\r\n\r\n".encode())
        wait_until(daemon.running_tasks, "the segment to begin")
    wait_until(lambda: not daemon.running_tasks(), "the segment to stop")
    assert cached(daemon) == [] and daemon.devices()["gpu:0"].finished_tasks == 0


def test_a_segment_goes_before_the_batch_work_that_is_waiting(start_daemon, media, tmp_path):
    daemon = start_daemon(*HTTP, gpus="t4", env={"SIM_SPEED": 0.0005})
    batch = [daemon.cli.start("run", media.clip(seconds=60), tmp_path / f"{n}.mp4", "--no-split",
                              "--device", "gpu:0", "--priority", 100) for n in range(6)]
    wait_until(lambda: daemon.devices()["gpu:0"].running_tasks >= 4, "the batch work")
    url = play(daemon, numbered_clip(media, seconds=40), "--device", "gpu:0", *ENCODED)
    assert get(beside(url, SEGMENT(5))).status == 200
    assert [job.poll() for job in batch] == [None] * 6


def test_a_segment_survives_the_loss_of_its_worker(start_daemon, source, tmp_path):
    daemon = start_daemon(*HTTP, gpus="l4")
    viewer = Viewer(play(daemon, source, *ENCODED), tmp_path / "viewer")
    daemon.machine.set_faults("hang call=cuvidDecodePicture")
    with ThreadPoolExecutor(1) as pool:
        awaited = pool.submit(viewer.fetch, SEGMENT(10))
        wait_until(lambda: daemon.machine.events("fault"), "the segment's task to hang")
        assert not awaited.done()
        os.kill(daemon.devices()["gpu:0"].worker_pid, signal.SIGKILL)
        daemon.machine.set_faults()
    playlist = viewer.package.variants[0]
    first = join([viewer.fetch(playlist.segments[0].init.name), awaited.result()],
                 tmp_path / "awaited.mp4")
    assert numbers(first) == [36, 37, 38, 39]
    assert numbers(viewer.joined(viewer.package.variants[0])) == list(range(80))


def test_a_remote_input_is_read_in_ranges(start_daemon, cleanup, source, tmp_path):
    (tmp_path / "nginx").mkdir()
    nginx = cleanup.enter_context(contextlib.closing(Nginx(tmp_path / "nginx")))
    nginx.add("in.mp4", source)
    daemon = start_daemon(*HTTP, "--allow-host", nginx.hosts[0])
    viewer = Viewer(play(daemon, f"{nginx.url}/files/in.mp4?signature=secret"), tmp_path / "viewer")
    assert numbers(viewer.joined(viewer.package.variants[0])) == list(range(80))
    assert b"in ranges" in daemon.cli("play", f"{nginx.url}/no-ranges/in.mp4", status=3).stderr
    os.utime(nginx.files / "in.mp4", (0, 0))
    assert refusal(viewer.url) == (410, "INPUT_CHANGED")
    assert "secret" not in daemon.log()


def test_a_finished_ladder_is_served_without_its_neighbours(daemon, media, tmp_path):
    clip = numbered_clip(media, seconds=8, audio=True)
    for name in ("film.m3u8", "film-v2.m3u8", "film-extra.mp4"):
        daemon.cli("run", clip, tmp_path / name, *["--sprites", 2] * name.endswith("m3u8"))
    report = daemon.cli.json("play", tmp_path / "film.m3u8")
    viewer = Viewer(report["url"], tmp_path / "viewer")
    assert numbers(viewer.joined(viewer.package.variants[0])) == list(range(16))
    assert get(report["sprites_url"]).body.startswith(b"WEBVTT")
    for path in tmp_path.glob("film*"):
        own = not path.name.startswith(("film-v2", "film-extra"))
        assert get(beside(viewer.url, path.name)).status == (200 if own else 404), path.name
    refused = daemon.cli("play", tmp_path / "film.m3u8", "--height", 32, status=2)
    assert b"cannot be given settings" in refused.stderr


def test_a_live_channel_is_served_as_it_rolls(daemon, peers, media, tmp_path):
    ours, theirs = urls("rtmp")
    listen(daemon.cli, ours, tmp_path / "tv.m3u8", "--preset", "fastest", "--segment-duration", 1)
    peers.send(media.clip(seconds=200, rate=10), theirs)
    wait_until(lambda: count_segments(tmp_path) >= 2 and (tmp_path / "tv.m3u8").exists(),
               "segments")
    viewer = Viewer(play(daemon, tmp_path / "tv.m3u8"), tmp_path / "viewer")
    [rung] = viewer.package.variants
    viewer.fetch(rung.segments[-1].path.name)
    listing = beside(viewer.url, rung.path.name)
    assert get(listing).headers["Cache-Control"] == "public, max-age=1"
    wait_until(lambda: get(listing).body != rung.path.read_bytes(), "a newer playlist")


def test_only_media_under_a_root_is_served_as_it_is(daemon, start_daemon, source, tmp_path):
    url = play(daemon, source, "--as-is")
    assert get(url).body == source.read_bytes()
    shutil.copy(source, tmp_path / "other.mp4")
    assert refusal(beside(url, "other.mp4")) == (404, "NO_SUCH_PATH")
    (page := tmp_path / "page.html").write_text("<script></script>")
    assert b"only a media file" in daemon.cli("play", page, "--as-is", status=2).stderr
    assert b"--media-root" in start_daemon(*HTTP, roots=[]).cli("play", source, status=1).stderr


def test_playing_needs_a_daemon_with_an_http_address(start_daemon, private_cli, source):
    assert b"--http" in start_daemon().cli("play", source, status=1).stderr
    assert b"--http" in private_cli()("play", source, status=2).stderr
