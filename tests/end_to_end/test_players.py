"""Real players play our ladders in Chromium."""

import contextlib
import os
import random
import signal

import pytest

from harness import wait_until
from harness.live import count_segments, listen, report_of, urls
from harness.player import Player, needs_players

LADDER = ("--ladder", "180,90", "--preset", "fast", "--segment-duration", 1)

pytestmark = needs_players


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
def test_a_player_follows_a_channel_through_a_lost_worker(start_daemon, peers, media, tmp_path,
                                                          player, name, playlist):
    daemon = start_daemon(gpus="l4,l4")
    ours, theirs = urls("rtmp")
    channel = listen(daemon.cli, ours, tmp_path / "tv.m3u8", *LADDER, "--window", 300)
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
