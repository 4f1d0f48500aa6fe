"""A channel's outgoing connections, with MediaMTX, FFmpeg and mocks at the other end."""

import base64
import itertools
import json
import signal
import socket
import ssl
import subprocess
import time
from urllib.parse import quote

import pytest

from harness import PATIENCE, live, wait_until
from harness.camera import Camera
from harness.field_pictures import field_coded
from harness.footage import AV1, H264, HEVC, X265_QUIET, beeps
from harness.media import ffmpeg, ffprobe, libavformat_version
from harness.mediamtx import PASSWORD, USER, MediaMtx
from harness.playback import Playback
from harness.ports import free_port
from harness.scte35 import splice_insert, with_cues
from harness.stored_channels import Channels
from harness.web import ScriptedWeb

pytest_plugins = ["harness.media_fixtures"]

CODECS = {"h264": H264, "hevc": (*HEVC, "-x265-params", X265_QUIET + ":open-gop=0"), "av1": AV1}
LOGIN = f"{USER}:{quote(PASSWORD)}@"
SECRETS = ["SECRET", PASSWORD, quote(PASSWORD)]


@pytest.fixture
def start_mediamtx(cleanup, tmp_path):
    def start(**settings):
        server = MediaMtx(tmp_path / "mediamtx", **settings)
        cleanup.callback(server.close)
        return server
    return start


@pytest.fixture
def start_camera(cleanup, footage):
    def start():
        camera = Camera(footage.clip("camera.h264", "-bf", 0, frames=200).read_bytes(),
                        footage.make("camera.ul", *beeps(8, rate=8000), "-f", "mulaw").read_bytes())
        cleanup.callback(camera.close)
        return camera
    return start


@pytest.fixture
def start_web(cleanup):
    """Serves `files`, by path. One may be a function of the request, which returns the bytes."""
    def start(files):
        web = ScriptedWeb()
        cleanup.callback(web.close)

        def serve(request):
            found = files.get(request.path.partition("?")[0])
            if callable(found) and (found := found(request)) is None:
                return
            if found and request.range():
                request.serve(found)
            else:
                request.reply(200 if found else 404, found or b"")
        web.script = serve
        return web
    return start


@pytest.fixture
def bait():
    """A host that must never be contacted."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.fixture
def allowing(start_daemon):
    """Starts a daemon that may contact these hosts. Its log must show no secret."""
    daemons = []

    def start(*hosts, trusts=None, flags=(), **options):
        daemons.append(start_daemon("--allow-host", ",".join(hosts or ["127.0.0.1"]),
                                    *["--remote-ca-file", trusts] * bool(trusts),
                                    "--log-level", "debug", *flags, **options))
        return daemons[-1]
    yield start
    assert not [secret for secret in SECRETS for daemon in daemons if secret in daemon.log()]


def looping(footage, codec="h264", *options):
    """Four seconds, whose sound is exactly as long."""
    return footage.with_sound("loop.mov" if codec != "av1" else "loop.mkv", "-c:a", "pcm_s16le",
                              *options, seconds=4, codec=CODECS[codec])


def publish(peers, server, source, path, *options, scheme="rtsp"):
    muxer = ["rtsp", "-rtsp_transport", "tcp"] if scheme == "rtsp" else ["flv"]
    peers.start("-re", "-stream_loop", -1, "-i", source, "-c:v", "copy", "-c:a", "aac", *options,
                "-f", *muxer, server.url(scheme, path))
    wait_until(lambda: server.has_publisher(path), "the publisher")


def record(daemon, url, folder, *flags):
    channel = live.start_channel(daemon.cli, url, folder / "out.mkv", *flags)
    return Playback(folder / "out.mkv", live.report_of(channel))


def refusal(daemon, source, output, *flags):
    """The reason and the message with which a channel fails."""
    done = daemon.cli("run", source, output, "--live", "--json", *flags, status=None)
    text = (done.stdout + done.stderr).decode()
    assert done.returncode != 0 and not [secret for secret in SECRETS if secret in text]
    return json.loads(done.stdout)["error"]["reason"], done.stderr.decode()


def assert_plays(output, seconds, period=100, in_step=0.06):
    """Pictures in order, with their sound. A loaded machine may have dropped some."""
    numbers, report = output.numbers, output.report
    if report:
        assert report["frames"] + report["dropped_frames"] == pytest.approx(25 * seconds, abs=1)
        assert len(numbers) == report["frames"] and "INPUT_DAMAGED" not in output.warnings
    assert numbers == [(numbers[0] + round(25 * time)) % period for time in output.times]
    assert bool(output.streams("audio")) == bool(in_step)
    # The first may have been joined in its middle.
    heard = [beep for beep in output.beeps() if beep > 0.15] if in_step else []
    assert heard or not in_step
    for beep in heard:
        assert (beep + numbers[0] / 25) % 1 == pytest.approx(0.4, abs=in_step)


def needs_enhanced_rtmp(codec):
    if codec != "h264" and libavformat_version() < (60, 16):
        pytest.skip("this FFmpeg has no enhanced RTMP")


@pytest.mark.parametrize("scheme, method, codec, audio", [
    ("rtsp", "digest", "h264", ["-c:a", "aac"]),
    ("rtsps", "basic", "hevc", ["-c:a", "pcm_alaw", "-ar", 8000]),
    ("rtsp", "basic", "h264", ["-an"]),
])
def test_rtsp_is_pulled(start_mediamtx, allowing, peers, footage, tmp_path, scheme, method, codec,
                        audio):
    server = start_mediamtx(rtspAuthMethods=[method])
    publish(peers, server, looping(footage, codec), "private/SECRET", *audio)
    url = server.url(scheme, "private/SECRET?token=SECRET").replace("//", "//" + LOGIN)
    output = record(allowing(trusts=server.certificate), url, tmp_path, "--duration", 1.6)
    # RTSP aligns the tracks by when they arrive.
    assert_plays(output, 1.6, in_step=audio != ["-an"] and 0.2)


@pytest.mark.parametrize("codec", [
    (*H264, "-x264-params", "open-gop=1:b-adapt=0:scenecut=0"),
    (*HEVC, "-x265-params", X265_QUIET + ":open-gop=1:b-adapt=0:bframes=4:scenecut=0")],
    ids=["h264", "hevc"])
def test_rtsp_that_is_joined_in_an_open_gop_keeps_its_times(start_mediamtx, allowing, peers,
                                                            footage, tmp_path, codec):
    server, daemon = start_mediamtx(), allowing()
    source = footage.with_sound("open.mov", "-c:a", "pcm_s16le", seconds=4, codec=codec)
    publish(peers, server, source, "cam")
    output = record(daemon, server.url("rtsp", "cam"), tmp_path, "--duration", 1.6)
    assert_plays(output, 1.6, in_step=0.2)


def test_rtsp_of_field_pictures_keeps_its_times(start_mediamtx, allowing, peers, footage, tmp_path):
    server, daemon = start_mediamtx(), allowing()
    publish(peers, server, field_coded(footage, "fields.ts", frames=120), "cam")
    output = record(daemon, server.url("rtsp", "cam"), tmp_path, "--duration", 1.6)
    assert_plays(output, 1.6, period=120, in_step=None)


def test_a_camera_with_awkward_habits(start_camera, allowing, bait, tmp_path):
    camera = start_camera()
    camera.login = USER, PASSWORD
    camera.control = f"rtsp://{bait}/as-the-camera-knows-itself"
    camera.pictures, camera.sound = camera.pictures[5:], camera.sound[5 * 320:]
    # It is joined within a GOP. The video's clock jitters and wraps, and both clocks are reset.
    camera.video_clock = lambda n: 3600 * (n - 20) + 300 * (n % 3) + 10**9 * (n >= 45)
    camera.audio_clock = lambda n: 320 * n + 12345 - 10**6 * (n >= 50)
    camera.lost = [(8, 55)]
    output = record(allowing(camera.host), f"rtsp://{LOGIN}{camera.host}/SECRET", tmp_path,
                    "--duration", 3)
    numbers = output.numbers
    assert numbers[0] == 12 and numbers == sorted(set(numbers)) and numbers[-1] >= 60
    assert output.times == pytest.approx([(number - 12) / 25 for number in numbers], abs=0.03)
    assert output.video["r_frame_rate"] == "25/1"
    assert "clocks leap" in output.notes and "left out some of its packets" in output.notes
    assert output.beeps()[:2] == pytest.approx([0.92, 1.92], abs=0.1)
    assert [asked.uri for asked in camera.requests if asked.method == "SETUP"] == [
        camera.control, f"rtsp://{camera.host}/SECRET/audio"]
    assert "GET_PARAMETER" in [asked.method for asked in camera.requests]
    wait_until(lambda: camera.requests[-1].method == "TEARDOWN", "the session to be ended")


def test_a_redirect_takes_no_password_along_and_unknown_sound_is_told_of(start_camera, allowing,
                                                                         tmp_path):
    front, camera = start_camera(), start_camera()
    front.login, front.redirect = (USER, PASSWORD), f"rtsp://{camera.host}/SECRET"
    daemon = allowing(front.host, camera.host)
    camera.login = front.login
    reason, message = refusal(daemon, f"rtsp://{LOGIN}{front.host}/", tmp_path / "out.mkv")
    assert reason == "REMOTE_DENIED" and "needs a user and a password" in message
    assert not [asked for asked in camera.requests if "Authorization" in asked.headers]
    camera.login, camera.audio_format = None, 18
    output = record(daemon, f"rtsp://{LOGIN}{front.host}/", tmp_path, "--duration", 0.4)
    assert_plays(output, 0.4, in_step=False)
    assert "TRACK_DROPPED" in output.warnings


def test_what_a_camera_is_refused_for(start_camera, allowing, bait, tmp_path):
    camera = start_camera()
    daemon, url = allowing(camera.host), f"rtsp://{USER}:SECRET@{camera.host}/SECRET"
    for camera.redirect in f"rtsp://{bait}/SECRET", f"http://{camera.host}/", "file:///SECRET":
        assert refusal(daemon, url, tmp_path / "out.ts")[0] == "HOST_NOT_ALLOWED"
    camera.login, camera.requests = (USER, PASSWORD), []
    reason, message = refusal(daemon, url, tmp_path / "out.ts")
    assert reason == "REMOTE_DENIED" and "refused the user or the password" in message
    assert sum("Authorization" in asked.headers for asked in camera.requests) == 1


def test_a_source_that_restarts_is_pulled_again(start_mediamtx, allowing, peers, footage, tmp_path):
    server, playlist = start_mediamtx(), tmp_path / "out" / "out.m3u8"
    playlist.parent.mkdir()
    publish(peers, server, looping(footage), "cam")
    channel = live.start_channel(
        allowing("localhost").cli, server.url("rtsp", "cam").replace("127.0.0.1", "localhost"),
        playlist, "--segment-duration", 1, "--reconnect-timeout", PATIENCE)
    wait_until(playlist.exists, "the playlist")
    server.kill()
    server.start()
    publish(peers, server, looping(footage, "hevc"), "cam")
    wait_until(lambda: any("#EXT-X-DISCONTINUITY\n" in path.read_text()
                           for path in playlist.parent.glob("[!.]*.m3u8")), "the second stream")
    channel.send_signal(signal.SIGINT)
    assert "SOURCE_INTERRUPTED" in live.report_of(channel)["warnings"]


@pytest.mark.parametrize("scheme, codec", [("rtmps", "hevc"), ("rtmp", "av1"), ("srt", "h264")])
def test_a_push_comes_back_as_a_pull(start_mediamtx, allowing, peers, footage, tmp_path, scheme,
                                     codec):
    needs_enhanced_rtmp(codec)
    server = start_mediamtx()
    daemon = allowing(trusts=server.certificate)
    sender = peers.start("-re", "-stream_loop", -1, "-i", looping(footage, "h264", "-bf", 0),
                         "-c", "copy", "-f", "nut", "-", stdout=subprocess.PIPE)
    live.start_channel(daemon.cli, "-", server.url(scheme, "live/SECRET", publish=True),
                       "--codec", codec, "--keyframe-interval", 0.48, stdin=sender.stdout)
    wait_until(lambda: server.has_publisher("live/SECRET"), "the push")
    assert server.path("live/SECRET")["tracks"] == [
        {"h264": "H264", "hevc": "H265", "av1": "AV1"}[codec], "MPEG-4 Audio"]
    output = record(daemon, server.url(scheme, "live/SECRET"), tmp_path, "--duration", 1.4)
    output.report = None  # The push may have dropped frames too.
    assert_plays(output, 1.4)


@pytest.mark.parametrize("codec, flags, track",
                         [("hevc", [], 0), ("av1", ["--audio-tracks", 1], 1)])
def test_a_push_to_a_backup_ingest_takes_one_sound(allowing, peers, footage, tmp_path, codec, flags,
                                                   track):
    needs_enhanced_rtmp(codec)
    source = footage.clip("two.mkv", "-c:a", "aac", inputs=(*beeps(1), *beeps(1, "stereo")))
    url = f"rtmp://127.0.0.1:{free_port()}/live2?backup=1/SECRET"
    # It says what it was asked for when that is not what it expects.
    receiver = peers.start("-v", "warning", "-listen", 1, "-i", url.partition("2?")[0] + "/other",
                           "-c", "copy", tmp_path / "out.mkv", stderr=subprocess.PIPE)
    wait_until(lambda: live.is_bound(url), "the receiver to listen")
    channel = live.start_channel(allowing().cli, source, url, "--codec", codec, *flags)
    report = live.report_of(channel)
    log = receiver.communicate(timeout=PATIENCE)[1].decode()
    assert "App field don't match up: live2?backup=1 <->" in log and "stream SECRET," in log
    output = Playback(tmp_path / "out.mkv", report)
    assert_plays(output, 1)
    assert output.codecs("video") == [codec]
    assert [stream["channels"] for stream in output.streams("audio")] == [track + 1]
    assert ("one audio track" in output.notes) == ("TRACK_DROPPED" in output.warnings) != track


def test_flv_takes_the_sounds_that_are_asked_for(daemon, footage, tmp_path):
    if libavformat_version() < (62, 0):
        pytest.skip("this FFmpeg has one audio track in FLV")
    source = footage.clip("two.mkv", "-c:a", "aac", inputs=(*beeps(1), *beeps(1, "stereo")))
    daemon.cli("run", source, tmp_path / "out.flv", "--live", "--audio-tracks", "0,1")
    streams = ffprobe(tmp_path / "out.flv", "-show_streams")["streams"]
    assert [stream["channels"] for stream in streams if "channels" in stream] == [1, 2]


@pytest.mark.parametrize("names, host, trusted", [
    ("IP:127.0.0.1", "127.0.0.1", False),
    ("DNS:localhost", "127.0.0.1", True),
    ("IP:127.0.0.1", "localhost", True),
])
def test_a_certificate_must_be_trusted_and_of_the_host(start_mediamtx, allowing, footage, tmp_path,
                                                       names, host, trusted):
    server = start_mediamtx(names=names, hlsEncryption=True)
    daemon = allowing(host, trusts=trusted and server.certificate)
    rtmps, rtsps, http = (server.url(scheme, "live/SECRET").replace("127.0.0.1", host)
                          for scheme in ("rtmps", "rtsps", "http"))
    for source, output in [(footage.clip("short.mp4"), rtmps), (rtmps, None), (rtsps, None),
                           (http.replace("http", "https"), None)]:
        reason, message = refusal(daemon, source, output or tmp_path / "out.ts")
        assert reason == "REMOTE_DENIED" and "certificate" in message
    assert "SECRET" not in server.log()


@pytest.mark.parametrize("scheme", ["rtmps", "rtsps", "https"])
def test_tls_names_the_host(allowing, tmp_path, scheme):
    names, context = [], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = lambda _socket, name, _context: names.append(name)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        url = f"{scheme}://localhost:{listener.getsockname()[1]}/live/SECRET"
        # Nothing listens where the proxy is said to be.
        daemon = allowing("localhost", env={"http_proxy": f"http://127.0.0.1:{free_port()}"})
        live.start_channel(daemon.cli, url, tmp_path / "out.ts")
        with listener.accept()[0] as peer, pytest.raises(ssl.SSLError):
            context.wrap_socket(peer, server_side=True)
    assert names == ["localhost"]


def test_hls_is_pulled_with_its_audio_group(start_mediamtx, allowing, peers, footage, tmp_path):
    server = start_mediamtx(hlsEncryption=True, hlsAlwaysRemux=True, hlsSegmentDuration="400ms")
    publish(peers, server, looping(footage), "private/SECRET", scheme="rtmp")
    url = server.url("http", "private/SECRET").replace("http://", "https://" + LOGIN)
    output = record(allowing(trusts=server.certificate), url, tmp_path, "--duration", 2)
    assert_plays(output, 2)


def segmented(source, folder, *options):
    """FFmpeg's finished playlist of the source and its files, by their paths."""
    folder.mkdir()
    ffmpeg("-i", source, "-c", "copy", "-hls_time", 0.4, "-hls_list_size", 0, *options,
           folder / "a.m3u8")
    return {f"/{folder.name}/{path.name}": path.read_bytes() for path in folder.iterdir()}


def entries(files, folder):
    """What the playlist says of each segment, for a playlist at the root."""
    lines = files[f"/{folder}/a.m3u8"].decode().splitlines()
    return [f"{line}\n{folder}/{link}?token=SECRET\n" for line, link in zip(lines, lines[1:])
            if line.startswith("#EXTINF")]


def playlist_of(*parts, first=0):
    head = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:{first}\n"
    return "".join([head, *parts]).encode()


@pytest.mark.parametrize("kind", ["encrypted", "ranges of fMP4"])
def test_a_finished_playlist_plays_to_its_end(start_web, allowing, footage, tmp_path, kind):
    (tmp_path / "key").write_bytes(bytes(range(16)))
    (tmp_path / "key.txt").write_text(f"../key?SECRET\n{tmp_path / 'key'}\n")
    # Padding gives it the large frames, and the megabytes, of real video.
    source = footage.with_sound("large.mp4", "-b:v", "20M", "-maxrate", "20M", "-bufsize", "1M",
                                "-x264-params", "filler=1")
    assert source.stat().st_size > 4e6
    files = segmented(source, tmp_path / "best", *{
        "encrypted": ["-hls_key_info_file", tmp_path / "key.txt"],
        "ranges of fMP4": ["-hls_segment_type", "fmp4", "-hls_flags", "single_file"]}[kind])
    variants = "".join(f"#EXT-X-STREAM-INF:CODECS=\"a,b\",BANDWIDTH={rate}\n{name}/a.m3u8\n"
                       for name, rate in [("low", 9000), ("best", 80000), ("worst", 700)])
    web = start_web({**files, "/key": bytes(range(16)), "/tv": f"#EXTM3U\n{variants}".encode(),
                     "/SECRET/go": lambda request: request.reply(302, headers={"Location": "/tv"})})
    began = time.monotonic()
    output = record(allowing(web.host), f"{web.url}/SECRET/go", tmp_path)
    assert time.monotonic() - began > 1.9
    assert_plays(output, 2)
    assert output.numbers[0] == 0 and not output.warnings - {"FRAMES_DROPPED"}


def test_hls_of_field_pictures_keeps_its_times(start_web, allowing, footage, tmp_path):
    web = start_web(segmented(field_coded(footage, "fields.ts"), tmp_path / "tv"))
    output = record(allowing(web.host), f"{web.url}/tv/a.m3u8", tmp_path)
    assert output.numbers[0] == 2
    assert output.report["frames"] + output.report["dropped_frames"] == 22
    assert [number - 2 for number in output.numbers] == pytest.approx(
        [25 * (time - output.times[0]) for time in output.times], abs=0.01)


def test_packed_audio_keeps_in_step_across_a_discontinuity(start_web, allowing, footage, tmp_path):
    # Within a minute of the wrap of 33 bits, where libavformat gives the video negative times.
    files = segmented(footage.clip("second.mp4"), tmp_path / "video", "-output_ts_offset", 95430)
    start = ffprobe(tmp_path / "video/a0.ts", "-show_streams")["streams"][0]["start_pts"] % 2**33
    frame = b"com.apple.streaming.transportStreamTimestamp\0" + start.to_bytes(8, "big")
    tag = b"PRIV" + len(frame).to_bytes(4, "big") + b"\0\0" + frame
    files["/a.aac"] = (b"ID3\4\0\0" + len(tag).to_bytes(4, "big") + tag
                       + footage.make("second.aac", *beeps(0.96)).read_bytes())
    for name, parts in ("/video.m3u8", entries(files, "video")), ("/audio", "#EXTINF:1\na.aac\n"):
        files[name] = playlist_of(*parts, "#EXT-X-DISCONTINUITY\n", *parts, "#EXT-X-ENDLIST\n")
    files["/tv"] = (b'#EXTM3U\n#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",URI="absent"\n'
                    b'#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",DEFAULT=YES,LANGUAGE="fra",URI="audio"\n'
                    b'#EXT-X-STREAM-INF:BANDWIDTH=1,AUDIO="a",SUBTITLES="s"\nvideo.m3u8\n')
    output = record(allowing(), f"{start_web(files).url}/tv", tmp_path)
    assert_plays(output, 2, period=25)
    assert len(output.beeps()) == 2 and "SOURCE_INTERRUPTED" not in output.warnings
    assert output.streams("audio")[0]["tags"]["language"] in ("fra", "fre")
    assert "other audio renditions" in output.notes and "subtitle renditions" in output.notes


def test_a_live_variant_without_video_does_not_hold_up_its_audio(start_web, allowing, footage,
                                                                 tmp_path):
    files = segmented(footage.make("sound.m4a", *beeps(2)), tmp_path / "sound")
    parts = entries(files, "sound")
    files["/live"], files["/audio"] = playlist_of(*parts), playlist_of(*parts, "#EXT-X-ENDLIST\n")
    files["/tv"] = (b'#EXTM3U\n#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",URI="audio"\n'
                    b'#EXT-X-STREAM-INF:BANDWIDTH=1,AUDIO="a"\nlive\n')
    channel = live.start_channel(allowing().cli, f"{start_web(files).url}/tv", tmp_path / "out.mkv")
    assert not live.report_of(channel)["warnings"]
    assert float(ffprobe(tmp_path / "out.mkv", "-show_packets")["packets"][-1]["pts_time"]) > 1.9


def test_what_a_live_playlist_loses_is_told_of(start_web, allowing, footage, tmp_path):
    files = segmented(footage.clip("lossy.mp4", frames=60), tmp_path / "tv")
    files = {path: with_cues(data, {1: splice_insert(7, 2)}) if path.endswith(".ts") else data
             for path, data in files.items() if path != "/tv/a1.ts"}
    parts = entries(files, "tv")
    parts[3] = "#EXT-X-CUE-OUT:30\n#EXT-X-GAP\n" + parts[3]
    versions = itertools.chain([playlist_of(*parts)],
                               itertools.repeat(playlist_of(*parts, "#EXT-X-ENDLIST\n")))
    web = start_web({**files, "/live.m3u8": lambda _: next(versions)})
    output = record(allowing(web.host), f"{web.url}/live.m3u8", tmp_path)
    assert output.numbers == [round(25 * time) for time in output.times]
    assert output.warnings >= {"INPUT_DAMAGED", "DATA_TRACK_DROPPED"}
    for words in "was skipped", "as a gap", "is damaged", "SCTE-35 cues", "(scte_35) was dropped":
        assert words in output.notes


def test_a_live_playlist_is_joined_at_its_edge_and_followed_through_breaks(start_web, allowing,
                                                                           footage, tmp_path):
    def part(name, first, frames, **picture):
        clip = footage.clip(f"{name}.mp4", first=first, frames=frames, **picture)
        files.update(segmented(clip, tmp_path / name))
        return entries(files, name)

    files, cut = {}, "#EXT-X-DISCONTINUITY\n"
    old, advert = part("old", 0, 72), part("advert", 72, 12)
    other, again = part("other", 84, 12, size="128x72"), part("again", 96, 36)
    versions = itertools.chain([
        playlist_of(*old, first=100),
        playlist_of(*old[2:], cut, *advert, cut, *other, first=102),
        # It is seen to have begun again, and is then joined anew.
        playlist_of(*again[:2]), playlist_of(*again[:2])],
        itertools.repeat(playlist_of(*again, "#EXT-X-ENDLIST\n")))
    web = start_web({**files, "/live.m3u8": lambda _: next(versions)})
    output = record(allowing(web.host), f"{web.url}/live.m3u8", tmp_path)
    # Two target durations are five of these segments.
    assert output.report["frames"] + output.report["dropped_frames"] == 120
    assert output.numbers == [12 + round(25 * time) for time in output.times]
    assert output.size == (256, 144) and "reconnected 2 time" in output.notes


def test_a_finished_playlist_that_lacks_a_segment_fails(start_web, allowing, footage, tmp_path):
    files = segmented(footage.with_sound("vod.mp4"), tmp_path / "vod")
    del files["/vod/a2.ts"]
    web = start_web(files)
    reason, message = refusal(allowing(web.host), f"{web.url}/vod/a.m3u8", tmp_path / "out.ts",
                              "--reconnect-timeout", 1)
    assert reason == "BAD_INPUT" and "HTTP 404" in message


@pytest.mark.parametrize("container", ["mpegts", "flv"])
def test_a_plain_stream_is_pulled(allowing, peers, footage, tmp_path, container):
    port = free_port()
    peers.start("-re", "-i", footage.with_sound("plain.mp4", "-bf", 0, seconds=4), "-c", "copy",
                "-f", container, "-listen", 1, f"http://127.0.0.1:{port}/SECRET")
    wait_until(lambda: live.is_bound(f"rtmp://127.0.0.1:{port}"), "the sender to listen")
    output = record(allowing(), f"http://127.0.0.1:{port}/SECRET", tmp_path, "--duration", 1)
    assert_plays(output, 1)


def test_a_playlist_leads_only_to_allowed_hosts(start_web, allowing, footage, bait, tmp_path):
    clip = footage.clip("short.ts")
    files = {"/a.ts": clip.read_bytes(), "/huge": bytes(17),
             "/moved": lambda request: request.reply(302, headers={"Location": f"http://{bait}/"})}
    web = start_web(files)
    daemon = allowing(web.host)

    def refused(text):
        files["/SECRET"] = f"#EXTM3U\n{text}\n#EXT-X-ENDLIST\n".encode()
        return refusal(daemon, f"{web.url}/SECRET", tmp_path / "out.ts")[0]

    for link in [f"http://{bait}/SECRET", f"//{bait}/", "moved", f"file://{clip}",
                 f"rtsp://{web.host}"]:
        for text in [f"#EXTINF:1,\n{link}",
                     f"#EXT-X-STREAM-INF:BANDWIDTH=1\n{link}",
                     f'#EXT-X-MAP:URI="{link}"\n#EXTINF:1,\na.ts',
                     f'#EXT-X-KEY:METHOD=AES-128,URI="{link}"\n#EXTINF:1,\na.ts']:
            assert refused(text) == "HOST_NOT_ALLOWED", text
    assert refused(f'#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",URI="http://{bait}/"\n'
                   '#EXT-X-STREAM-INF:BANDWIDTH=1,AUDIO="a"\nSECRET') == "HOST_NOT_ALLOWED"
    assert refused(f"#EXTINF:1,\nconcat:{clip}") == "BAD_INPUT"
    assert refused("#EXTINF:1,\nSECRET") == "BAD_INPUT"
    assert refused('#EXT-X-KEY:METHOD=SAMPLE-AES,URI="k"\n#EXTINF:1,\na.ts') == "BAD_INPUT"
    assert refused('#EXT-X-KEY:METHOD=AES-128,URI="huge"\n#EXTINF:1,\na.ts') == "INPUT_OVER_LIMIT"
    assert refused("#" * 17 * 2**20) == "INPUT_OVER_LIMIT"
    assert refusal(daemon, f"{web.url}/moved", tmp_path / "out.ts")[0] == "HOST_NOT_ALLOWED"
    assert "neither a playlist" in refusal(daemon, f"{web.url}/a.ts", tmp_path / "out.ts")[1]


def test_a_password_goes_only_to_its_own_host(start_web, allowing, footage, tmp_path):
    files = segmented(footage.clip("short.mp4", frames=24), tmp_path / "vod")
    own, other = start_web(files), start_web(files)
    files["/vod/a.m3u8"] = files["/vod/a.m3u8"].replace(b"a1.ts", f"{other.url}/vod/a1.ts".encode())
    output = record(allowing(), f"http://{LOGIN}{own.host}/vod/a.m3u8", tmp_path)
    assert_plays(output, 0.96, in_step=False)
    login = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    assert [seen.headers["Authorization"] for seen in own.requests] == [login] * 2
    assert [seen.headers["Authorization"] for seen in other.requests] == [None]


def test_an_absent_stream_fails_a_run_and_is_waited_for_by_a_stored_channel(
        start_mediamtx, allowing, peers, footage, tmp_path):
    server = start_mediamtx(hlsSegmentDuration="400ms")
    # A label of over 63 letters is refused by the resolver itself, so no name server is asked.
    nameless = "n" * 64 + ".invalid"
    daemon = allowing("127.0.0.1", nameless, flags=["--http", "127.0.0.1:0"], roots=[tmp_path])

    def sources(path):
        return {"rtsp": (server.url("rtsp", path), "has no such stream"),
                "hls": (server.url("http", path), "has no such stream"),
                "rtmp": (server.url("rtmp", path), "is there such a stream"),
                "nameless": (f"rtmp://{nameless}/{path}", "cannot find")}
    runs = [(live.start_channel(daemon.cli, url, tmp_path / f"{name}.ts"), words)
            for name, (url, words) in sources("never/SECRET").items()]

    channels, stored = Channels(daemon), sources("later/SECRET")
    stored["locked"] = (server.url("rtsp", "private/a").replace("//", f"//{USER}:SECRET@"),
                        "refused the user or the password")
    for name, (url, words) in stored.items():
        channels.create(name, url, tmp_path / f"{name}.m3u8")
        wait_until(lambda: words in str(channels.get(name)), f"{name} to tell of its trouble")
    assert "SECRET" not in str(channels.list())
    publish(peers, server, looping(footage), "later/SECRET", scheme="rtmp")
    for name in "rtsp", "hls", "rtmp":
        [source] = channels.wait_for(name, "LIVE")["status"]["sources"]
        assert not source["error"] and "h264 256x144 25 fps" in source["format"], name
    assert [channels.stop(name)["restarts"] for name in stored] == [0] * 5

    for run, words in runs:
        text = b"".join(run.communicate(timeout=PATIENCE)).decode()
        assert "REMOTE_UNAVAILABLE" in text and words in text and "SECRET" not in text


@pytest.mark.parametrize("source, output, words", [
    ("rtmps://127.0.0.1:1/live/SECRET?listen=1", "", "cannot listen for RTMPS"),
    ("rtsp://admin:12/SECRET@127.0.0.1:1/", "", "%2F"),
    ("rtmp://admin:SECRET@127.0.0.1:1/live/key", "", "only RTSP and HTTP"),
    ("rtsp:///SECRET", "", "needs a host"),
    ("", "rtsp://127.0.0.1:1/SECRET", "a live output's URL"),
    ("", "rtmp://127.0.0.1:1/live2?SECRET", "APP/KEY"),
])
def test_malformed_urls_are_refused(daemon, footage, tmp_path, source, output, words):
    reason, message = refusal(daemon, source or footage.clip("short.mp4"),
                              output or tmp_path / "out.ts")
    assert reason == "INVALID_SPEC" and words in message
    assert "SECRET" not in daemon.log() and "admin" not in daemon.log()
