"""SRT, RTMP and UDP, with FFmpeg at the other end."""

import signal
import socket

import pytest

from harness import PATIENCE, live, wait_until
from harness.media import frames
from harness.package import Package
from harness.playback import Playback
from harness.ports import free_port

pytest_plugins = ["harness.media_fixtures"]


@pytest.fixture
def clip(footage):
    return footage.with_sound("live.mp4", "-bf", 0, seconds=4)


@pytest.fixture
def calling_daemon(start_daemon):
    return start_daemon("--allow-host", "127.0.0.1", "--log-level", "debug")


def assert_plays(output, seconds, daemon):
    """Pictures in order, with their sound. A loaded machine may have dropped some."""
    numbers, report = output.numbers, output.report
    assert report["frames"] + report["dropped_frames"] == 25 * seconds
    assert len(numbers) == report["frames"]
    assert numbers == [(numbers[0] + round(25 * time)) % 100 for time in output.times]
    assert output.beeps()
    for beep in output.beeps():
        assert (beep + numbers[0] / 25) % 1 == pytest.approx(0.4, abs=0.04)
    for secret in live.PASSPHRASE, live.STREAM_KEY:
        assert secret not in daemon.log() + str(report)


@pytest.mark.parametrize("protocol", ["srt", "rtmp", "udp"])
def test_a_channel_listens(daemon, peers, clip, tmp_path, protocol):
    ours, theirs = live.urls(protocol)
    channel = live.listen(daemon.cli, ours, tmp_path / "out.mkv", "--duration", 2)
    peers.send(clip, theirs)
    assert_plays(Playback(tmp_path / "out.mkv", live.report_of(channel)), 2, daemon)


@pytest.mark.parametrize("protocol", ["srt", "rtmp"])
def test_a_channel_pulls(calling_daemon, peers, clip, tmp_path, protocol):
    theirs, ours = live.urls(protocol)
    peers.send(clip, theirs)
    wait_until(lambda: live.is_bound(theirs), "the sender to listen")
    channel = live.start_channel(calling_daemon.cli, ours, tmp_path / "out.ts", "--duration", 2)
    assert_plays(Playback(tmp_path / "out.ts", live.report_of(channel)), 2, calling_daemon)


@pytest.mark.parametrize("protocol", ["srt", "rtmp"])
def test_a_channel_pushes(calling_daemon, peers, clip, tmp_path, protocol):
    theirs, ours = live.urls(protocol)
    receiver = peers.receive(theirs, tmp_path / "out.mkv")
    report = live.report_of(live.start_channel(calling_daemon.cli, clip, ours, "--duration", 2))
    receiver.wait(PATIENCE)
    assert_plays(Playback(tmp_path / "out.mkv", report), 2, calling_daemon)


def test_a_receiver_that_leaves_ends_the_push(calling_daemon, peers, clip, tmp_path):
    theirs, ours = live.urls("rtmp")
    receiver = peers.receive(theirs, tmp_path / "out.mkv")
    sender = peers.send(clip, "pipe:1", loop=True)
    channel = live.start_channel(calling_daemon.cli, "-", ours, stdin=sender.stdout)
    wait_until((tmp_path / "out.mkv").exists, "the push")
    receiver.kill()
    text, errors = channel.communicate(timeout=PATIENCE)
    assert channel.returncode != 0 and b"REMOTE_UNAVAILABLE" in text
    assert live.STREAM_KEY not in (text + errors).decode() + calling_daemon.log()


@pytest.mark.parametrize("protocol, secret", [("srt", live.PASSPHRASE), ("rtmp", live.STREAM_KEY)])
def test_a_sender_with_the_wrong_secret_is_turned_away(daemon, peers, footage, clip,
                                                       tmp_path, protocol, secret):
    ours, theirs = live.urls(protocol)
    channel = live.listen(daemon.cli, ours, tmp_path / "out.mkv", "--duration", 1)
    stranger = peers.send(footage.clip("other.mp4", size="128x72"),
                          theirs.replace(secret, secret.upper()), loop=True)
    assert stranger.wait(PATIENCE) != 0
    peers.send(clip, theirs)
    output = Playback(tmp_path / "out.mkv", live.report_of(channel))
    assert output.size == (256, 144)
    assert_plays(output, 1, daemon)


def test_a_source_comes_back_as_another(shared_daemon, peers, footage, tmp_path):
    daemon, (ours, theirs) = shared_daemon("l4"), live.urls("rtmp")
    channel = live.listen(daemon.cli, ours, tmp_path / "out.mkv", "--duration", 4,
                          "--reconnect-timeout", PATIENCE)
    peers.send(footage.with_sound("first.mp4"), theirs, rate=100).wait(PATIENCE)
    peers.send(footage.with_sound("second.mp4", first=50, size="512x288", layout="stereo",
                                  sample_rate=44100), theirs, rate=100)
    output = Playback(tmp_path / "out.mkv", live.report_of(channel))
    output.assert_shows(range(100))
    output.assert_beeps(4, within=0.04)
    assert output.size == (256, 144) and "reconnected 1 time" in output.notes


@pytest.mark.parametrize("protocol", ["srt", "udp"])
def test_another_sender_takes_over(daemon, peers, footage, clip, tmp_path, protocol):
    ours, theirs = live.urls(protocol)
    channel = live.listen(daemon.cli, ours, tmp_path / "out.m3u8", "--segment-duration", 1,
                          "--reconnect-timeout", PATIENCE)
    first = peers.send(clip, theirs, loop=True)
    wait_until((tmp_path / "out.m3u8").exists, "the playlist")
    first.kill()
    second = footage.with_sound("second.mp4", first=150, size="128x72", sample_rate=44100)
    sender, seen = first, 0

    def has_taken_over():
        nonlocal sender, seen
        # An SRT listener takes no one else until it has noticed the silence.
        if sender.poll() is not None:
            sender = peers.send(second, theirs, loop=True)
        [variant] = Package(tmp_path / "out.m3u8").variants
        if seen == (seen := variant.segments[-1]):
            return None
        newest = Playback(variant.alone(-1, tmp_path))
        return newest if (newest.numbers[-1] or 0) >= 150 else None
    assert wait_until(has_taken_over, "the second sender's pictures").size == (256, 144)
    channel.send_signal(signal.SIGINT)
    assert live.report_of(channel)["frames"] > 25


def test_a_reconnection_is_marked_and_absence_closes_the_playlist(daemon, peers, clip, tmp_path):
    ours, theirs = live.urls("rtmp")
    channel = live.listen(daemon.cli, ours, tmp_path / "out.m3u8", "--reconnect-timeout", 8)
    for _ in range(2):
        assert peers.send(clip, theirs, rate=100).wait(PATIENCE) == 0
    assert live.report_of(channel)["frames"] == 200
    package = Package(tmp_path / "out.m3u8")
    for playlist in package.variants + package.audio:
        assert playlist.lines.count("#EXT-X-DISCONTINUITY") == 1
        assert playlist.lines[-1] == "#EXT-X-ENDLIST"
        assert sum(playlist.durations) == pytest.approx(8, abs=0.1)


def test_a_copied_sender_that_stops_on_a_cut_keeps_its_last_frame(daemon, peers, media, tmp_path):
    source = media.clip("on-a-cut.mp4", "-frames:v", 51, "-sc_threshold", 0, seconds=3, audio=False)
    ours, theirs = live.urls("rtmp")
    channel = live.listen(daemon.cli, ours, tmp_path / "out.m3u8", "--codec", "copy",
                          "--segment-duration", 1, "--reconnect-timeout", 8)
    for _ in range(2):
        assert peers.send(source, theirs, rate=100).wait(PATIENCE) == 0
    assert live.report_of(channel)["frames"] == 102
    [variant] = Package(tmp_path / "out.m3u8").variants
    counts = [len(frames(variant.alone(n, tmp_path))) for n in range(len(variant.segments))]
    assert counts[:2] == [25, 26] and sum(counts) == 102


@pytest.mark.parametrize("shared", [True, False])
def test_ctrl_c_finishes_a_listening_channel(start_daemon, peers, clip, tmp_path, shared):
    daemon, (ours, theirs) = start_daemon(roots=[tmp_path] * shared), live.urls("udp")
    channel = live.listen(daemon.cli, ours, tmp_path / "out.m3u8", "--segment-duration", 1)
    peers.send(clip, theirs, loop=True)
    wait_until((tmp_path / "out.m3u8").exists, "the playlist")
    channel.send_signal(signal.SIGINT)
    report = live.report_of(channel)
    [variant] = Package(tmp_path / "out.m3u8").variants
    assert variant.lines[-1] == "#EXT-X-ENDLIST"
    assert len(Playback(variant.path).frames) == report["frames"]
    wait_until(lambda: not live.channel_pids(daemon), "the channel's process to end")


def test_ctrl_c_before_any_sender_leaves_nothing(daemon, tmp_path):
    ours, _ = live.urls("srt")
    channel = live.listen(daemon.cli, ours, tmp_path / "out.m3u8")
    channel.send_signal(signal.SIGINT)
    assert channel.wait(PATIENCE) == -signal.SIGINT
    assert not list(tmp_path.iterdir())
    wait_until(lambda: not live.is_bound(ours), "the port to be free")


@pytest.mark.parametrize("source, output, reason, words", [
    ("srt://0.0.0.0:{}?mode=listener", "", "HOST_NOT_ALLOWED", "--insecure"),
    ("rtmp://:{}/live/SECRET", "", "HOST_NOT_ALLOWED", "--insecure"),
    ("udp://0.0.0.0:{}", "", "HOST_NOT_ALLOWED", "--insecure"),
    ("srt://127.0.0.1:{}?passphrase=SECRET-SECRET", "", "HOST_NOT_ALLOWED", "--allow-host"),
    ("", "rtmp://127.0.0.1:{}/live/SECRET", "HOST_NOT_ALLOWED", "--allow-host"),
    ("srt://127.0.0.1:{}?mode=listener&passphrase=SECRET", "", "INVALID_SPEC", "10 to 79"),
    ("srt://127.0.0.1:{}?passphrase=0123456789&SECRET", "", "INVALID_SPEC", "takes only"),
    ("udp://127.0.0.1:{}?localaddr=SECRET", "", "INVALID_SPEC", "udp://HOST:PORT"),
    ("udp://127.0.0.1", "", "INVALID_SPEC", "needs a port"),
    ("tcp://127.0.0.1:{}", "", "INVALID_SPEC", "srt://, rtmp:// or udp://"),
    ("", "udp://127.0.0.1:{}", "INVALID_SPEC", "srt:// or rtmp://"),
    ("", "srt://127.0.0.1:{}?mode=listener", "INVALID_SPEC", "cannot listen"),
])
def test_refused_urls(daemon, clip, tmp_path, source, output, reason, words):
    port = free_port()
    done = daemon.cli("run", source.format(port) or clip, output.format(port) or tmp_path / "o.ts",
                      "--live", "--json", status=None)
    assert done.returncode != 0 and reason in done.stdout.decode() and words in done.stderr.decode()
    assert "SECRET" not in (done.stdout + done.stderr).decode() + daemon.log()


@pytest.mark.parametrize("protocol, flags", [("srt", []), ("udp", ["--insecure"])])
def test_what_may_listen_beyond_loopback(start_daemon, tmp_path, protocol, flags):
    ours, _ = live.urls(protocol)
    live.listen(start_daemon(*flags).cli, ours.replace("127.0.0.1", ""), tmp_path / "out.ts")


@pytest.mark.parametrize("protocol", ["srt", "rtmp", "udp"])
def test_a_port_in_use_is_refused(daemon, tmp_path, protocol):
    ours, _ = live.urls(protocol)
    live.listen(daemon.cli, ours, tmp_path / "first.ts")
    done = daemon.cli("run", ours, tmp_path / "second.ts", "--live", status=2)
    assert b"cannot listen on" in done.stderr and b"in use" in done.stderr


def test_a_playlist_sent_as_a_stream_opens_nothing(daemon, tmp_path):
    ours, _ = live.urls("udp")
    channel = live.listen(daemon.cli, ours, tmp_path / "out.ts")
    with socket.create_server(("127.0.0.1", 0)) as bait, \
            socket.socket(type=socket.SOCK_DGRAM) as sender:
        entry = f"#EXTINF:1,\nhttp://127.0.0.1:{bait.getsockname()[1]}/a.ts\n"
        text = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n" + entry * 20

        def refused():
            for _ in range(100):
                sender.sendto(text.encode(), ("127.0.0.1", int(ours.rpartition(":")[2])))
            return channel.poll() is not None
        wait_until(refused, "the refusal")
        assert channel.returncode == 3 and b"playlist" in channel.stderr.read()
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()


def test_channels_are_limited(start_daemon, clip, tmp_path):
    daemon = start_daemon("--max-channels", 1)
    live.listen(daemon.cli, live.urls("udp")[0], tmp_path / "first.ts")
    done = daemon.cli("run", clip, tmp_path / "second.ts", "--live", status=4)
    assert b"--max-channels" in done.stderr


def test_a_dry_run_does_not_listen(daemon, tmp_path):
    done = daemon.cli("run", live.urls("udp")[0], tmp_path / "o.ts", "--live", "--dry-run",
                      status=2)
    assert b"no stream yet" in done.stderr
