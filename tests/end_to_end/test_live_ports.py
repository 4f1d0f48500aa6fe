"""Several channels on one RTMP or SRT port, and the gateway that checks their senders."""

import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, is_running, live, wait_until
from harness.footage import AV1, HEVC, X265_QUIET
from harness.load import OpenCall
from harness.media import libavformat_version
from harness.playback import Playback
from harness.ports import free_port
from harness.stored_channels import FLAGS, Channels

pytest_plugins = ["harness.media_fixtures"]

BOTH = pytest.mark.parametrize("protocol", ["rtmp", "srt"])
# Its pictures begin at this number.
SECOND = 150


class Port:
    """The URLs of the streams on one port. Each name has secrets of its own."""

    def __init__(self, protocol):
        self.protocol, self.number = protocol, free_port()
        self.origin = f"{protocol}://127.0.0.1:{self.number}"

    def theirs(self, name):
        if self.protocol == "rtmp":
            return f"{self.origin}/live/SECRET-{name}"
        # A long latency rides out a loaded machine.
        return f"{self.origin}?streamid=SECRET-{name}&passphrase=SECRET-pass-{name}&latency=1000000"

    def ours(self, name):
        return self.theirs(name) + ("?listen=1" if self.protocol == "rtmp" else "&mode=listener")

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.number), PATIENCE)


@pytest.fixture
def clips(footage):
    return [footage.with_sound(f"port-{first}.mp4", "-bf", 0, seconds=4, first=first, size="160x90")
            for first in (0, SECOND)]


def numbers_in(channel, path):
    output = Playback(path, live.report_of(channel))
    assert output.numbers and output.codecs("audio") == ["aac"]
    return output.numbers


def wait_for_refusal(daemon, port, words):
    wait_until(lambda: f"{port.origin} refused a sender at 127.0.0.1: {words}" in daemon.log(),
               f"the log to say: {words}")
    assert "SECRET" not in daemon.log()


@BOTH
def test_each_sender_reaches_its_own_channel(daemon, peers, clips, tmp_path, protocol):
    port = Port(protocol)
    channels = [live.listen_beside(daemon, port.ours(name), tmp_path / f"{name}.mkv",
                                   "--duration", 1) for name in "ab"]
    unknown = "no channel has its"
    strangers = {port.theirs("c"): unknown}
    if protocol == "rtmp":
        strangers[port.theirs("a").replace("/live/", "/other/")] = unknown
    else:
        strangers[port.theirs("a").replace("pass-a", "pass-b")] = "its handshake failed"
        strangers[f"{port.origin}?streamid=SECRET-a"] = "its handshake failed"
        strangers[f"{port.origin}?passphrase=SECRET-pass-a"] = unknown
    for url, words in strangers.items():
        assert peers.send(clips[0], url, loop=True).wait(PATIENCE) != 0
        wait_for_refusal(daemon, port, words)
    peers.send(clips[1], port.theirs("a"), loop=True)
    peers.send(clips[0], port.theirs("b").replace("streamid=", "streamid=#!::m=publish,r="),
               loop=True)
    assert min(numbers_in(channels[0], tmp_path / "a.mkv")) >= SECOND
    assert max(numbers_in(channels[1], tmp_path / "b.mkv")) < SECOND
    wait_until(lambda: not live.is_bound(port.origin), "the port to be free")


@BOTH
def test_a_key_has_one_channel(daemon, tmp_path, protocol):
    port = Port(protocol)
    live.listen(daemon.cli, port.ours("a"), tmp_path / "first.ts")
    keyless = port.origin + ("/live?listen=1" if protocol == "rtmp" else "?mode=listener")
    for url, words in (port.ours("a"), b"is in use by another channel"), (keyless, b"each needs"):
        done = daemon.cli("run", url, tmp_path / "second.ts", "--live", status=2)
        assert words in done.stderr and b"SECRET" not in done.stderr


@pytest.mark.parametrize("path", ["live", "other", "other/SECRET-any"])
def test_a_lone_listener_checks_no_more_than_its_key(daemon, peers, clips, tmp_path, path):
    port = Port("rtmp")
    channel = live.listen(daemon.cli, f"{port.origin}/{path}?listen=1", tmp_path / "out.mkv",
                          "--duration", 1)
    peers.send(clips[0], port.theirs("any"), rate=100)
    assert numbers_in(channel, tmp_path / "out.mkv") == list(range(25))


@pytest.mark.parametrize("protocol, kind", [("rtmp", socket.SOCK_STREAM),
                                            ("srt", socket.SOCK_DGRAM)])
def test_another_programs_port_is_refused(daemon, tmp_path, protocol, kind):
    port = Port(protocol)
    with socket.socket(type=kind) as holder:
        holder.bind(("127.0.0.1", port.number))
        done = daemon.cli("run", port.ours("a"), tmp_path / "out.ts", "--live", status=2)
    assert f"cannot listen on {port.origin}: Address already in use" in done.stderr.decode()
    live.listen(daemon.cli, port.ours("a"), tmp_path / "out.ts")


@BOTH
def test_a_second_sender_gets_in_only_when_the_first_is_silent(daemon, peers, clips, tmp_path,
                                                               protocol):
    port, output = Port(protocol), tmp_path / "out.ts"
    channel = live.listen(daemon.cli, port.ours("a"), output, "--reconnect-timeout", PATIENCE)
    first = peers.send(clips[0], port.theirs("a"), loop=True)
    wait_until(lambda: output.exists() and output.stat().st_size, "the first sender's pictures")
    second = peers.send(clips[1], port.theirs("a"), loop=True)
    assert second.wait(PATIENCE) != 0 and first.poll() is None
    wait_for_refusal(daemon, port, "its channel already has a sender")
    # Its connection stays open, as after a break in the network.
    first.send_signal(signal.SIGSTOP)

    def has_taken_over():
        nonlocal second
        # RTMP's first try is held until the silence has lasted. SRT's is refused at once.
        if second.poll() is not None:
            second = peers.send(clips[1], port.theirs("a"), loop=True)
        return "(connection 2)" in daemon.log().rpartition(port.origin + "\n")[2]
    wait_until(has_taken_over, "the second sender")
    size = output.stat().st_size
    wait_until(lambda: output.stat().st_size > size + 10_000, "the second sender's pictures")
    channel.send_signal(signal.SIGINT)
    numbers = numbers_in(channel, output)
    assert numbers[0] < SECOND <= numbers[-1]
    assert sorted(numbers, key=lambda number: number >= SECOND) == numbers


@BOTH
def test_a_stuck_channel_holds_back_only_its_own_sender(start_daemon, peers, media, clips, tmp_path,
                                                        protocol):
    daemon, port = start_daemon("--hang-timeout", PATIENCE), Port(protocol)
    live.listen(daemon.cli, port.ours("stuck"), tmp_path / "stuck.mkv")
    [stuck] = wait_until(lambda: live.channel_pids(daemon), "the channel's process")
    os.kill(stuck, signal.SIGSTOP)
    channel = live.listen_beside(daemon, port.ours("b"), tmp_path / "b.mkv", "--duration", 1)
    noise = media.make("port-noise.mp4", "-f", "lavfi", "-i", "color=s=160x90:d=1,noise=alls=99",
                       "-c:v", "libx264", "-preset", "ultrafast", "-qp", 1, "-g", 1)
    flood = peers.send(noise, port.theirs("stuck"), loop=True, rate=10)

    def read_so_far():
        return int(Path(f"/proc/{flood.pid}/io").read_text().split()[1])
    wait_until(lambda: read_so_far() > 1e6, "more than the channel's socket holds")
    peers.send(clips[1], port.theirs("b"), loop=True)
    assert min(numbers_in(channel, tmp_path / "b.mkv")) >= SECOND
    os.kill(stuck, signal.SIGKILL)


def test_idle_and_garbled_connections_lock_no_one_out(start_daemon, cleanup, peers, clips,
                                                      tmp_path):
    daemon, port = start_daemon(), Port("rtmp")
    channel = live.listen(daemon.cli, port.ours("a"), tmp_path / "out.mkv", "--duration", 1)
    for garbage in [b"GET /SECRET HTTP/1.1\r\n\r\n", b"\3" + b"\xff" * 4000] * 20:
        with port.connect() as connection:
            connection.sendall(garbage)
            while connection.recv(4096):
                pass
    idle = [cleanup.enter_context(port.connect()) for _ in range(300)]
    assert idle[0].recv(1) == b""
    peers.send(clips[0], port.theirs("a"), rate=100)
    assert numbers_in(channel, tmp_path / "out.mkv") == list(range(25))
    wait_for_refusal(daemon, port, "it does not speak plain RTMP")
    assert daemon.log().count("refused a sender") < 30


@pytest.mark.parametrize("codec, options", [(HEVC, ("-x265-params", X265_QUIET)), (AV1, ())],
                         ids=["hevc", "av1"])
def test_enhanced_rtmp_passes(daemon, peers, footage, tmp_path, codec, options):
    if libavformat_version() < (60, 16):
        pytest.skip("this FFmpeg has no enhanced RTMP")
    port = Port("rtmp")
    source = footage.with_sound(f"port-{codec[1]}.mp4", *options, codec=codec, size="160x90")
    channel = live.listen(daemon.cli, port.ours("a"), tmp_path / "out.mkv", "--duration", 1)
    peers.send(source, port.theirs("a"), rate=100)
    assert numbers_in(channel, tmp_path / "out.mkv") == list(range(25))


def test_timestamps_may_outgrow_three_bytes(daemon, peers, footage, tmp_path):
    port = Port("rtmp")
    # Its keyframes need several chunks each.
    source = footage.with_sound("port-noisy.mp4", "-bf", 0, "-qp", 8, size="160x90",
                                filters="noise=alls=12")
    channel = live.listen(daemon.cli, port.ours("a"), tmp_path / "out.mkv", "--duration", 1.6)
    peers.start("-i", source, "-c", "copy", "-output_ts_offset", 0xFFFFFF / 1000 - 0.5,
                "-f", "flv", port.theirs("a"))
    assert numbers_in(channel, tmp_path / "out.mkv") == list(range(40))


@pytest.mark.parametrize("protocol, muxer, sink", [("rtmp", "flvmux", "rtmp2sink"),
                                                   ("srt", "mpegtsmux", "srtsink")])
def test_gstreamer_sends(daemon, cleanup, clips, tmp_path, protocol, muxer, sink):
    if not shutil.which("gst-inspect-1.0") or any(
            subprocess.run(["gst-inspect-1.0", "--exists", name], timeout=PATIENCE).returncode
            for name in (muxer, sink, "qtdemux")):
        pytest.skip("GStreamer's good and bad plugins are not installed")
    port = Port(protocol)
    channel = live.listen(daemon.cli, port.ours("a"), tmp_path / "out.mkv", "--duration", 1)
    # Its SRT latency is in milliseconds.
    target = (f"location={port.theirs('a')}" if protocol == "rtmp" else
              f"uri={port.theirs('a').removesuffix('000')}")
    pipeline = (f"! qtdemux name=in in.video_0 ! queue ! h264parse config-interval=-1 ! "
                f"{muxer} name=out ! {sink} {target} in.audio_0 ! queue ! aacparse ! out.")
    sender = subprocess.Popen(["gst-launch-1.0", "-q", "filesrc", f"location={clips[1]}",
                               *pipeline.split()])
    cleanup.callback(sender.wait, PATIENCE)
    cleanup.callback(sender.kill)
    assert min(numbers_in(channel, tmp_path / "out.mkv")) >= SECOND


def test_fifty_channels_open_one_port_at_once(start_daemon, peers, clips):
    daemon, port = start_daemon(), Port("rtmp")
    calls = [OpenCall(daemon, input_url=port.ours(n), output_name="out.ts", spec=dict(live=True))
             for n in range(50)]
    wait_until(lambda: live.count_listeners(daemon, port.origin) == 50, "every key")
    [gateway] = live.gateway_pids(daemon)
    # The gateway outlives whichever call started it.
    for call in calls[:-1]:
        call.call.cancel()
    wait_until(lambda: len(live.channel_pids(daemon)) == 1, "the other channels to end")
    peers.send(clips[0], port.theirs(49), loop=True)
    assert calls[-1].wait_for_output() and live.gateway_pids(daemon) == [gateway]
    calls[-1].call.cancel()
    wait_until(lambda: not is_running(gateway), "the gateway to end")
    assert not live.is_bound(port.origin)
    for call in calls:
        call.close()


@BOTH
def test_a_dead_channels_key_is_free_at_once(start_daemon, tmp_path, protocol):
    daemon, port = start_daemon(), Port(protocol)
    for other in None, "b":
        # Alone, it takes its gateway with it.
        if other:
            live.listen_beside(daemon, port.ours(other), tmp_path / "other.ts")
        others = set(live.channel_pids(daemon))
        for _ in range(3):
            channel = live.listen_beside(daemon, port.ours("a"), tmp_path / "out.ts")
            [pid] = wait_until(lambda: set(live.channel_pids(daemon)) - others, "its process")
            os.kill(pid, signal.SIGKILL)
            assert b"died" in channel.communicate(timeout=PATIENCE)[1]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_gateway_fails_its_channels(start_daemon, peers, clips, tmp_path, how):
    daemon, port = start_daemon("--hang-timeout", 5), Port("rtmp")
    waiting = live.listen_beside(daemon, port.ours("a"), tmp_path / "a.ts")
    on_air = live.listen_beside(daemon, port.ours("b"), tmp_path / "b.ts", "--reconnect-timeout",
                                0 if how == signal.SIGKILL else PATIENCE)
    peers.send(clips[0], port.theirs("b"), loop=True)
    wait_until((tmp_path / "b.ts").exists, "the recording")
    [gateway] = live.gateway_pids(daemon)
    os.kill(gateway, how)
    for channel in waiting, on_air:
        errors = channel.communicate(timeout=PATIENCE)[1].decode()
        assert channel.returncode != 0 and f"listened on {port.origin} died" in errors
    live.listen_beside(daemon, port.ours("a"), tmp_path / "again.ts")


@BOTH
def test_a_killed_daemons_port_is_free_for_the_next(start_daemon, peers, clips, tmp_path, protocol):
    first, second, port = start_daemon(), start_daemon(), Port(protocol)
    live.listen(first.cli, port.ours("a"), tmp_path / "first.ts")
    peers.send(clips[0], port.theirs("a"), loop=True)
    wait_until(lambda: "has its source" in first.log(), "the sender")
    [gateway] = live.gateway_pids(first)
    assert "NoNewPrivs:\t1" in Path(f"/proc/{gateway}/status").read_text()
    first.process.kill()
    first.process.wait(PATIENCE)
    live.listen_beside(second, port.ours("a"), tmp_path / "second.ts")
    wait_until(lambda: not is_running(gateway), "the first gateway to end")


@BOTH
def test_stored_channels_get_a_new_gateway(start_daemon, peers, clips, tmp_path, protocol):
    channels, port = Channels(start_daemon(*FLAGS)), Port(protocol)
    for name in "ab":
        channels.create(name, port.ours(name), tmp_path / f"{name}.m3u8")
    for name in "ab":
        channels.wait_for(name, "WAITING")
    [gateway] = live.gateway_pids(channels.daemon)
    os.kill(gateway, signal.SIGKILL)
    for name in "ab":
        channels.wait_for(name, "WAITING", restarts=1)
    peers.send(clips[0], port.theirs("b"), loop=True)
    channels.wait_for("b", "LIVE")
    assert channels.get("a")["state"] == "WAITING"
    for name in "ab":
        channels.stop(name)
    wait_until(lambda: not live.is_bound(port.origin), "the port to be free")
    assert "SECRET" not in channels.daemon.log()
