"""Live playlists keep their rules through outages, pauses and restarts, and players follow them."""

import contextlib
import os
import re
import signal
import subprocess
import time

import pytest

from harness import PATIENCE, live, wait_until
from harness.jobs import kill
from harness.live_rules import Manifest, PlaylistWatcher
from harness.media import ffmpeg
from harness.numbered import numbered_clip, timed_numbers
from harness.package import Package
from harness.player import Player, needs_players

VIDEO, AUDIO = "tv-v1-list.m3u8", "tv-audio1-list.m3u8"
RATE = 10


@pytest.fixture
def watcher(cleanup, tmp_path):
    return cleanup.enter_context(PlaylistWatcher(tmp_path))


def start(daemon, source, folder, *flags, **options):
    return live.start_channel(daemon.cli, source, folder / "tv.m3u8", "--segment-duration", 1,
                              *flags, **options)


def clip(media, name, *options, seconds=20, gop=RATE, **picture):
    return numbered_clip(media, name, "-ar", 48000, *options, seconds=seconds, rate=RATE, gop=gop,
                         audio=True, **picture)


def test_dates_and_periods_follow_the_clock_through_an_outage(daemon, peers, media, tmp_path,
                                                              watcher):
    ours, theirs = live.urls("udp")
    channel = live.listen(daemon.cli, ours, tmp_path / "tv.m3u8", "--segment-duration", 1,
                          "--window", 3, "--reconnect-timeout", PATIENCE)
    source = clip(media, "short.mp4", seconds=3)
    assert peers.send(source, theirs).wait(PATIENCE) == 0
    # A sender is lost after five seconds of silence.
    time.sleep(7)
    back = time.time()
    peers.send(source, theirs, loop=True)

    def second_period():
        manifest = watcher.latest("tv.mpd")
        return manifest and manifest.periods[-1].id != "0" and manifest
    manifest = wait_until(second_period, "a second period")
    dated = next(segment.date for segment in watcher.segments(VIDEO) if segment.discontinuity)
    # The sender begins with a burst of half a second.
    assert back - 1.5 < dated < time.time()
    assert manifest.zero + manifest.periods[-1].start == pytest.approx(dated, abs=0.002)
    wait_until(lambda: watcher.latest(VIDEO).segments[0].sequence > 1, "the window to roll")
    channel.terminate()
    live.report_of(channel)
    assert watcher.check() > 5
    assert watcher.latest("tv.mpd").ended and watcher.latest("tv.mpd").periods[0].start == 0


@pytest.mark.parametrize("flags", [(), ("--audio-codec", "copy", "--segment-format", "ts")])
def test_a_pause_in_the_sound_is_filled_with_silence(daemon, media, tmp_path, watcher, flags):
    source = clip(media, "hushed.ts", "-af", "aselect='not(between(t,2.5,17.5))'")
    live.report_of(start(daemon, source, tmp_path, *flags))
    assert watcher.check()
    for name in VIDEO, AUDIO:
        assert {version.parsed.target for version in watcher.versions[name]} == {1}
        assert watcher.latest(name).seconds == pytest.approx(20, abs=0.3)
    done = ffmpeg("-i", tmp_path / AUDIO, "-ar", 8000, "-ac", 1, "-f", "s16le", "-")
    samples = memoryview(done.stdout).cast("h")
    loud = [max(samples[8000 * second:8000 * second + 4000]) > 1000 for second in range(1, 20)]
    assert not done.stderr and loud == [True] * 2 + [False] * 15 + [True] * 2


@pytest.mark.parametrize("flags, gop", [((), RATE), (("--codec", "copy"), 250)],
                         ids=["encoded", "copied"])
def test_a_pause_in_the_video_holds_its_last_picture(daemon, media, tmp_path, watcher, flags, gop):
    source = clip(media, f"held{gop}.flv", "-bf", 0, "-force_key_frames", "0,1", gop=gop,
                  retime="select='not(between(n,26,84))'")
    live.report_of(start(daemon, source, tmp_path, *flags))
    assert watcher.check() and watcher.latest(VIDEO).target == 1
    shown = timed_numbers(tmp_path / VIDEO)
    for tenth in range(200):
        at = shown[0][0] + (tenth + 0.5) / RATE
        assert [number for when, number in shown if when <= at][-1] == \
            (25 if 25 < tenth < 85 else tenth)


@pytest.mark.parametrize("flags", [("--ladder", 90), ("--max-bitrate", "300k"), ()])
def test_the_bandwidth_allows_for_more_than_the_first_segment(daemon, media, tmp_path, watcher,
                                                              flags):
    source = media.make("waking.ts", "-f", "lavfi", "-i", "testsrc2=s=160x90:r=10:d=6", "-vf",
                        "drawbox=c=black:t=fill:enable='lt(t,3)'", "-c:v", "libx264", "-g", 10)
    channel = start(daemon, "-", tmp_path, *flags, stdin=subprocess.PIPE)
    channel.stdin.write(source.read_bytes())
    live.report_of(channel)
    [variant] = Package(tmp_path / "tv.m3u8").variants
    peak, sizes = variant.bitrates()[0], [one.path.stat().st_size for one in variant.segments]
    assert watcher.check() and max(sizes) > 5 * sizes[0]
    for version in watcher.versions["tv.m3u8"]:
        assert peak <= int(version.parsed.variants[0]["BANDWIDTH"]) < 10 * peak


def start_and_wait(daemon, source, folder, *flags):
    """Leaves the channel waiting for more."""
    segments = live.count_segments(folder)
    channel = start(daemon, "-", folder, *flags, stdin=subprocess.PIPE)
    channel.stdin.write(source.read_bytes())
    channel.stdin.flush()
    wait_until(lambda: live.count_segments(folder) >= segments + 8, "eight more segments")
    return channel


def test_a_restarted_channel_reuses_no_name(start_daemon, media, tmp_path, watcher):
    source, daemon = clip(media, "long.ts"), start_daemon()
    start_and_wait(daemon, source, tmp_path)
    [pid] = live.channel_pids(daemon)
    os.kill(pid, signal.SIGSTOP)
    kill(daemon)
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    daemon = start_daemon()
    live.report_of(start(daemon, source, tmp_path, "--window", 30))
    assert watcher.check()
    assert {segment.discontinuity for segment in watcher.latest(VIDEO).segments} == {0, 1}

    # That run finished, so the next begins afresh.
    live.report_of(start(daemon, source, tmp_path, "--ladder", "64,32"))
    assert watcher.check()
    assert set(tmp_path.iterdir()) == Package(tmp_path / "tv.m3u8").files() | {tmp_path / "tv.mpd"}


def test_a_client_that_writes_the_files_closes_and_tidies_them(start_daemon, media, tmp_path):
    daemon = start_daemon(roots=[])
    channel = start_and_wait(daemon, clip(media, "long.ts"), tmp_path, "--ladder", "64,32")
    kill(daemon)
    assert channel.wait(PATIENCE) != 0
    assert all(one.lines[-1] == "#EXT-X-ENDLIST" for one in Package(tmp_path / "tv.m3u8").variants)
    text = (tmp_path / "tv.mpd").read_text()
    [end] = re.findall(r'mediaPresentationDuration="PT([\d.]+)S"', text)
    assert "minimumUpdatePeriod" not in text
    assert float(end) == pytest.approx(Manifest(text).periods[-1].end, abs=0.05)
    neighbour = tmp_path / "tv-vip-v1-00009.m4s"
    neighbour.touch()
    live.report_of(start(start_daemon(roots=[]), clip(media, "short.ts", seconds=3), tmp_path))
    assert set(tmp_path.iterdir()) == \
        Package(tmp_path / "tv.m3u8").files() | {tmp_path / "tv.mpd", neighbour}


@needs_players
def test_players_cross_a_gap_and_a_source_without_sound(start_daemon, peers, media, tmp_path,
                                                        browser, cleanup, watcher):
    players = [("hls.js", "tv.m3u8"), ("shaka", "tv.mpd"), ("dash.js", "tv.mpd")]
    daemon, (ours, theirs) = start_daemon(), live.urls("rtmp")
    page = Player(browser, tmp_path, cleanup, "wall.html")
    daemon.cli("channel", "create", "tv", ours, tmp_path / "tv.m3u8", "--preset", "fastest",
               "--segment-duration", 1, "--slate", "none")
    source = clip(media, "camera.mp4", "-bf", 0, seconds=400)

    def send(second, *options):
        wait_until(lambda: live.is_bound(ours), "the channel to listen")
        return peers.start("-re", "-ss", second, "-i", source, *options, "-c", "copy", "-f", "flv",
                           theirs)

    def wait_for_picture(second):
        for place, (player, _) in enumerate(players):
            def has_seen():
                state = page.run(f"return frames[{place}].state()")
                assert not state["fatalErrors"], player
                return state["number"] >= RATE * second
            wait_until(has_seen, f"{player} to show second {second}")

    sender = send(0)
    wait_until(lambda: live.count_segments(tmp_path) >= 4, "four segments")
    for place, (player, name) in enumerate(players):
        page.run(f"frames[{place}].start('{player}', '/media/{name}')")
    wait_for_picture(2)
    sender.kill()
    time.sleep(4)
    send(200, "-an")
    wait_for_picture(203)
    daemon.cli("channel", "stop", "tv")
    assert watcher.check()
    assert any(len(version.parsed.periods) > 1 and
               version.parsed.periods[1].start - version.parsed.periods[0].end > 2
               for version in watcher.versions["tv.mpd"])
