"""The command line, and what the client prints, against a scripted server."""

import fcntl
import json
import os
import pty
import select
import struct
import termios
import threading

import pytest

from harness import PATIENCE
from harness.api import pb
from harness.scripted_server import abort, chunk, progress, result


def test_every_flag_reaches_the_request(server):
    server.cli("run", "-", os.devnull, *"""
        --codec H265 --size 1280X720 --fit cover --crop 640x360+2+4 --fps 30000/1001 --start 1:30.5
        --duration 90s --bitrate 2.5m --max-bitrate=3M --preset best --hdr tonemap
        --deinterlace field --keyframe-interval 500ms --profile Main --level 4.1 --audio-codec opus
        --audio-bitrate 96k --audio-channels stereo --audio-tracks 2,0 --format MKV --live
        --device GPU:1 --decode-device gpu:0 --dry-run""".split())
    assert server.starts == [pb.TranscodeStart(
        device="gpu:1", decode_device="gpu:0", validate_only=True,
        spec=dict(
            container=pb.CONTAINER_MKV, live=True, frame_rate=30000 / 1001,
            start=dict(seconds=90, nanos=500_000_000), duration=dict(seconds=90),
            crop=dict(x=2, y=4, width=640, height=360), deinterlace=pb.DEINTERLACE_FIELD,
            audio=dict(codec=pb.AUDIO_CODEC_OPUS, bitrate=96_000, channels=2, tracks=[2, 0]),
            renditions=[dict(
                codec=pb.VIDEO_CODEC_HEVC, width=1280, height=720, fit=pb.FIT_COVER,
                bitrate=2_500_000, max_bitrate=3_000_000, preset=pb.PRESET_BEST,
                hdr=pb.HDR_MODE_TONEMAP, keyframe_interval=dict(nanos=500_000_000),
                profile="main", level="4.1")]))]


def test_the_last_of_a_repeated_flag_counts(server):
    server.cli("-q", "run", "--height", 720, "-", os.devnull, "--quality", 30, "--height", "360p")
    assert server.starts[0].spec.renditions[0] == pb.Rendition(height=360, quality=30)


@pytest.mark.parametrize("line, words", [
    ("", "expected a command"),
    ("rnu a b", "unknown command rnu; did you mean run?"),
    ("run a b --hieght 360", "unknown flag --hieght; did you mean --height?"),
    ("run a b -height 360", "unknown flag -height; did you mean --height?"),
    ("run a b -hls_time 2", "use --segment-duration\n"),
    ("run a b -q:v 3", "unknown flag -q:v; in place of FFmpeg's, use --quality"),
    ("run --codek=av1 a b", "unknown flag --codek; did you mean --codec?"),
    ("run --bitrat 3M a", "did you mean --bitrate?"),
    ("run a b --crf 23", "unknown flag --crf; in place of FFmpeg's, use --quality\n"),
    ("run -ss 10 a b", "unknown flag -ss; in place of FFmpeg's, use --start\n"),
    ("run a b -c:v hevc", "unknown flag -c:v; in place of FFmpeg's, use --codec\n"),
    ("submit a b --bf=2", "unknown flag --bf; in place of FFmpeg's, use --tune b-frames=N\n"),
    ("run a b -qp 20", "unknown flag -qp; in place of FFmpeg's, use --tune qp=N\n"),
    ("run a b -b:v:0 1M", "use --bitrate\n"),
    ("run a b -c:V hevc", "use --codec\n"),
    ("run a b -b:a:0 96k", "use --audio-bitrate\n"),
    ("run a b -ar 16000", "use --sample-rate\n"),
    ("run a b -g 60", "use --keyframe-interval, in seconds\n"),
    ("run a b --fs 1", "use --max-size, which lowers the quality and cuts nothing off\n"),
    ("run -i a b", "use IN before OUT, with no flag\n"),
    *((f"run a b {flag} 1", f"unknown flag {flag}\n") for flag in (
        "--bufsize", "--loglevel", "--minrate", "--loop", "--scodec", "-c:s",
        "-c:t", "-b:1", "-tune", "-hwaccel")),
    ("devices -f json", "unknown flag -f\n"),
    ("devices --jsno", "did you mean --json?"),
    ("run a", "OUT is required"),
    ("run a b c", "not expected: c"),
    ("run a b --height", "--height"),
    ("run a b --height tall", "--height tall: expected a whole number"),
    ("run a b --codec avl", "did you mean av1?"),
    ("run a b --codec h256", "did you mean h265?"),
    ("run a b --codec hvec", "did you mean hevc?"),
    ("run a b --quality 20 --bitrate 1M", "excludes"),
    ("run a b --size 64x64 --height 64", "excludes"),
    ("run a b --device 1", "gpu:N"),
    ("run a b --timeout 0", "above zero"),
    ("run a -", "needs --format"),
    ("drain", "DEVICE is required"),
    ("drain gpu:0 --server private", "nothing to drain"),
])
def test_wrong_usage_exits_2_with_one_line(server, line, words):
    done = server.cli(*line.split(), status=2)
    assert words in done.stderr.decode() and done.stderr.count(b"\n") == 1
    assert not done.stdout and not server.starts


def test_help_and_version(server):
    assert b"devices" in server.cli("--help").stdout
    assert b"--keyframe-interval" in server.cli("run", "--help").stdout
    assert server.cli("--version").stdout.startswith(b"transcode-cli 0.")


@pytest.mark.parametrize("code, reason, status", [
    ("INVALID_ARGUMENT", "INVALID_SPEC", 2),
    ("INVALID_ARGUMENT", "UNKNOWN_DEVICE", 2),
    ("INVALID_ARGUMENT", "BAD_INPUT", 3),
    ("INVALID_ARGUMENT", "INPUT_OVER_LIMIT", 3),
    ("INVALID_ARGUMENT", "INPUT_KILLS_WORKER", 3),
    ("RESOURCE_EXHAUSTED", "NO_CAPACITY", 4),
    ("UNAVAILABLE", "DEVICE_UNAVAILABLE", 4),
    ("UNAVAILABLE", "SHUTTING_DOWN", 4),
    ("UNAVAILABLE", "DEVICE_LOST", 1),
    ("RESOURCE_EXHAUSTED", "DISK_FULL", 1),
    ("ABORTED", "A_REASON_FROM_A_LATER_VERSION", 1),
])
def test_the_reason_decides_the_exit_status(server, code, reason, status):
    server.script = lambda start, requests, context: abort(context, code, reason, "it went wrong")
    assert server.cli.json("run", "-", os.devnull, status=status) == {
        "error": {"code": code, "reason": reason, "message": "it went wrong"}}


def test_failures_on_this_side_are_json_too(server, tmp_path):
    def reason(*arguments, status):
        return server.cli.json(*arguments, status=status)["error"]["reason"]

    assert reason("run", "--nonsense", status=2) == "INVALID_SPEC"
    assert reason("probe", tmp_path / os.fsdecode(b"absent\xff"), status=3) == "INPUT_NOT_FOUND"
    assert reason("probe", tmp_path, status=3) == "INPUT_NOT_FOUND"
    assert reason("devices", "--server", f"{server.address}-absent", status=4) == "NO_SERVER"


def test_json_has_numbers_and_empty_lists(server):
    server.script = lambda *_: [result(frames=60, duration=dict(seconds=2, nanos=40_000_000))]
    answer = server.cli.json("run", "-", os.devnull)
    assert (answer["frames"], answer["duration"]) == (60, 2.04)
    assert (answer["notes"], answer["decoder"], answer["plan"]) == ([], "", None)


def test_json_goes_to_stderr_when_the_video_goes_to_stdout(server):
    done = server.cli("run", "-", "-", "--format", "ts", "--json", input=b"video")
    assert done.stdout == b"video" and "frames" in json.loads(done.stderr)
    server.script = lambda start, requests, context: abort(context, "INTERNAL", "INTERNAL", "no")
    done = server.cli("run", "-", "-", "--format", "ts", "--json", status=1)
    assert not done.stdout and "error" in json.loads(done.stderr)


def test_notes_are_shown_as_text_unless_quiet(server):
    server.script = lambda *_: [result(notes=["dropped 'é\x1b[2J\n\u009b'"])]
    shown = server.cli("run", "-", os.devnull).stderr.decode()
    assert shown.splitlines()[0] == "note: dropped 'é\\x1b[2J\\n\\xc2\\x9b'"
    assert server.cli("run", "-", os.devnull, "--quiet").stderr == b""


def test_loopback_ignores_proxies(server):
    # The proxy named is this server's own port, which refuses to act as one.
    proxy = f"http://127.0.0.1:{server.port}"
    env = {"grpc_proxy": proxy, "no_proxy": "", "no_grpc_proxy": ""}
    for host in ("127.0.0.1", "localhost"):
        server.cli("run", "-", os.devnull, "--server", f"{host}:{server.port}", env=env)
    assert len(server.starts) == 2


@pytest.fixture
def terminal():
    """The two ends of a terminal 70 columns wide."""
    screen, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, 70, 0, 0))
    yield screen, device
    os.close(screen)
    os.close(device)


def read_until(screen, ending):
    shown = b""
    while not shown.endswith(ending):
        assert select.select([screen], [], [], PATIENCE)[0], shown
        shown += os.read(screen, 4096)
    return shown


def test_progress_bar_is_drawn_and_erased_on_a_terminal(server, terminal, tmp_path):
    screen, device = terminal
    seen = threading.Event()

    def script(start, requests, context):
        yield progress(phase="PHASE_RUNNING", frames=500, position=dict(seconds=20),
                       duration=dict(seconds=80), elapsed=dict(seconds=5))
        seen.wait(PATIENCE)
        yield from [chunk(start.output_name, b"x"), result(frames=2000)]

    server.script = script
    process = server.cli.start("run", "-", "out.mp4", stderr=device, cwd=tmp_path,
                               env={"TERM": "xterm"})
    assert read_until(screen, b"\x1b[K") == (
        b"\r[######------------------]  25%  0:20  100 frames/s  4.0x  0:15 left\x1b[K")
    seen.set()
    assert read_until(screen, b"\n").startswith(b"\r\x1b[Kout.mp4: 2000 frames")
    assert process.wait(PATIENCE) == 0
    assert b"\r" not in server.cli("run", "-", tmp_path / "out.mp4").stderr


def test_a_terminal_is_no_place_for_video(server, terminal):
    device = terminal[1]
    assert b"terminal" in server.cli("run", "-", os.devnull, stdin=device, status=2).stderr
    done = server.cli("run", "-", "-", "--format", "ts", stdout=device, status=2)
    assert b"terminal" in done.stderr
