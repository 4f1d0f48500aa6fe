"""Real players play our ladders in Chromium."""

import contextlib
import http.server
import os
import random
import signal
import threading
from pathlib import Path

import pytest

from harness import wait_until
from harness.live import Peers, count_segments, listen, report_of, urls

PAGE = Path(__file__).parent / "players"
MODULES = Path(os.environ.get("TRANSCODED_NODE_MODULES", "/nonexistent"))
LADDER = ("--ladder", "180,90", "--preset", "fast", "--segment-duration", 1)

pytestmark = pytest.mark.skipif(not (MODULES / "hls.js").is_dir(),
                                reason="the players are missing; ./dev test gets them with npm")


class Player:
    """A page that plays a file of `folder`."""

    def __init__(self, browser, folder, stack):
        class Handler(http.server.SimpleHTTPRequestHandler):
            def translate_path(self, path):
                _, root, name = path.split("?")[0].split("/", 2)
                return str({"page": PAGE, "modules": MODULES, "media": folder}[root] / name)

            def send_header(self, keyword, value):
                # With a resolution of a second, a playlist would pass for unchanged.
                if keyword != "Last-Modified":
                    super().send_header(keyword, value)

        server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        stack.callback(browser.get, "about:blank")
        self.run = browser.execute_script
        browser.get(f"http://127.0.0.1:{server.server_port}/page/index.html")

    def start(self, player, name):
        """`name` is that of a file in the folder, or a URL."""
        self.run("start(arguments[0], arguments[1])", player,
                 name if "://" in name else f"/media/{name}")
        return self.wait(lambda state: state["height"] and state["soundBytes"], "the first frames")

    def wait(self, condition, what):
        def reached():
            state = self.run("return state()")
            assert not state["errors"]
            return condition(state) and state
        return wait_until(reached, what)

    def play_for(self, seconds):
        began = self.wait(lambda state: not state["seeking"], "the seek")["time"]
        return self.wait(lambda state: state["time"] >= began + seconds, "playback")

    def switch_rungs(self):
        """To the other rung, without stopping."""
        state = self.run("return state()")
        assert sorted(state["heights"]) == [90, 180]
        other = 270 - state["height"]
        self.run("choose(arguments[0])", other)
        self.wait(lambda state: state["height"] == other, "the other rung")

    def seek(self, seconds):
        self.run("video.currentTime = arguments[0]", seconds)


@pytest.fixture
def player(browser, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Player(browser, tmp_path, stack)


@pytest.mark.parametrize("name, playlist, segments", [
    ("hls.js", "out.m3u8", "cmaf"), ("hls.js", "out.m3u8", "ts"),
    ("shaka", "out.mpd", "cmaf"), ("shaka", "out.m3u8", "cmaf")])
def test_a_player_switches_and_seeks(shared_daemon, media, tmp_path, player, name, playlist,
                                     segments):
    cues = tmp_path / "cues.srt"
    cues.write_text("1\n00:00:01,000 --> 00:00:02,000\nHello\n")
    source = media.make("subtitled.mp4", "-i", media.clip(seconds=40, rate="12000/1001"),
                        "-i", cues, "-c", "copy", "-c:s", "mov_text",
                        "-metadata:s:s:0", "language=eng")
    report = shared_daemon("l4,l4,t4").cli.json("run", source, tmp_path / "out.m3u8", *LADDER,
                                                "--segment-format", segments)
    assert report["parts"] > 1
    assert player.start(name, playlist)["subtitles"] == ["en"]
    player.switch_rungs()
    player.seek(19.5)  # Just before a seam between parts.
    player.play_for(1)
    player.switch_rungs()
    player.seek(39)
    end = player.wait(lambda state: state["ended"], "the end")
    assert end["time"] == pytest.approx(40, abs=0.3)


@pytest.mark.parametrize("name, gpus, flags", [
    ("hls.js", "l4,h100", ()), ("hls.js", "", ("--quality", 26)),
    ("shaka", "", ()), ("shaka", "l4,h100", ("--quality", 26))])
def test_a_player_seeks_and_switches_at_random_on_demand(shared_daemon, media, tmp_path, player,
                                                         name, gpus, flags):
    cues = tmp_path / "cues.srt"
    cues.write_text("1\n00:00:29,000 --> 00:00:32,000\nHello\n")
    source = media.clip("film.mkv", "-g", 30, seconds=120, rate="12000/1001")
    report = shared_daemon(gpus).cli.json("play", source, "--ladder", "180,90", *flags,
                                          "--subtitles", f"{cues},lang=eng")
    assert report["renditions"][0]["encoder"] == ("" if flags else "copy")
    assert player.start(name, report["url"])["subtitles"] == ["en"]
    chance = random.Random(name + gpus)
    for _ in range(4):
        player.seek(chance.uniform(0, 100))
        if chance.random() < 0.6:
            player.run("choose(arguments[0])", chance.choice([90, 180]))
        player.play_for(0.5)
    player.run("video.playbackRate = 4")
    player.switch_rungs()
    player.seek(115)
    end = player.wait(lambda state: state["ended"], "the end")
    assert end["time"] == pytest.approx(120, abs=0.3)


def test_the_cuda_encoders_stream_plays_to_the_end(shared_daemon, media, tmp_path, player):
    report = shared_daemon("h100").cli.json("run", media.clip(size="96x64", seconds=20, rate=5),
                                            tmp_path / "out.m3u8", "--encoder", "cuda")
    assert report["encoder"] == "cuda"
    player.start("hls.js", "out.m3u8")
    player.run("video.playbackRate = 8")
    end = player.wait(lambda state: state["ended"], "the end")
    assert end["time"] == pytest.approx(20, abs=0.3)


@pytest.mark.parametrize("frames, samples", [(52, 120_000), (62, 94 * 1024 + 16)],
                         ids=["video", "sound"])
def test_a_track_that_ends_just_past_a_cut_plays_to_its_end(daemon, media, tmp_path, player, frames,
                                                            samples):
    source = media.counted(frames, samples)
    daemon.cli.json("run", source, tmp_path / "out.m3u8", *LADDER)
    player.start("hls.js", "out.m3u8")
    end = player.wait(lambda state: state["ended"], "the end")
    assert end["time"] == pytest.approx(2.5, abs=0.05)


@pytest.mark.parametrize("name, playlist", [("hls.js", "tv.m3u8"), ("shaka", "tv.mpd")])
def test_a_player_follows_a_channel_through_a_lost_worker(start_daemon, cleanup, media, tmp_path,
                                                          player, name, playlist):
    daemon = start_daemon(gpus="l4,l4")
    ours, theirs = urls("rtmp")
    channel = listen(daemon.cli, ours, tmp_path / "tv.m3u8", *LADDER, "--window", 300)
    peers = cleanup.enter_context(contextlib.closing(Peers()))
    peers.send(media.clip(seconds=200, rate=10), theirs)
    wait_until(lambda: count_segments(tmp_path) >= 5, "five segments")
    player.start(name, playlist)
    player.switch_rungs()

    [busy] = [device for device in daemon.devices().values() if device.running_tasks]
    os.kill(busy.worker_pid, signal.SIGKILL)
    listing = tmp_path / "tv-v90p-list.m3u8"
    wait_until(lambda: "#EXT-X-DISCONTINUITY\n" in listing.read_text(), "the discontinuity")
    seam = listing.read_text().partition("#EXT-X-DISCONTINUITY\n")[0].count("#EXTINF")
    player.wait(lambda state: state["time"] > seam + 1, "playback beyond it")
    player.seek(seam - 2)
    player.play_for(2.5)
    player.switch_rungs()

    channel.send_signal(signal.SIGINT)
    assert len(report_of(channel)["devices"]) == 2
    player.wait(lambda state: state["ended"], "the end")
