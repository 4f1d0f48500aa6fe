"""transcode-cli against a real daemon."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from harness import PATIENCE, is_running, wait_until
from harness.media import ffprobe, frames, psnr, video
from harness.media_fixtures import has_nvenc_for

SOFTWARE = {"h264": "libx264", "hevc": "libx265", "av1": "libsvtav1"}
FORMAT_NAMES = {"mp4": "mov,mp4", "mov": "mov,mp4", "mkv": "matroska", "webm": "matroska",
                "ts": "mpegts"}


@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("gpus", ["", "l4"], ids=["cpu", "gpu"])
@pytest.mark.parametrize("codec, extension", [
    ("h264", "mp4"), ("h264", "mov"), ("hevc", "mkv"), ("hevc", "ts"), ("av1", "webm")])
def test_codecs_and_containers(shared_daemon, media, tmp_path, codec, extension, gpus, piped):
    daemon, source, output = shared_daemon(gpus), media.clip(), tmp_path / f"out.{extension}"
    flags = ["--codec", codec, "--height", 144, "--preset", "fast"]
    if piped:
        done = daemon.cli("run", "-", "-", "--format", extension, "--json", *flags,
                          input=source.read_bytes())
        output.write_bytes(done.stdout)
        answer = json.loads(done.stderr)
    else:
        answer = daemon.cli.json("run", source, output, *flags)

    # With headers older than SDK 12, AV1 is encoded in software even on this card.
    nvenc = bool(gpus) and (codec != "av1" or has_nvenc_for(daemon, "av1"))
    assert answer["devices"] == ["gpu:0" if gpus else "cpu"]
    assert answer["decoder"] == ("nvdec" if gpus else "h264")
    assert answer["encoder"] == ("nvenc" if nvenc else SOFTWARE[codec])
    assert nvenc or not gpus or answer["notes"]

    found = ffprobe(output, "-show_format", "-show_streams", "-count_frames")
    picture, sound = found["streams"]
    assert found["format"]["format_name"].startswith(FORMAT_NAMES[extension])
    assert (picture["codec_name"], picture["width"], picture["height"]) == (codec, 256, 144)
    assert answer["frames"] == int(picture["nb_read_frames"]) == 25
    assert sound["codec_name"] == ("opus" if extension == "webm" else "aac")
    assert answer["files"][0]["size_bytes"] == output.stat().st_size
    assert psnr(output, source) > 30


@pytest.mark.parametrize("gpus, extension", [("", "ts"), ("", "mp4"), ("l4", "mkv")])
def test_live_output_arrives_while_the_input_is_open(shared_daemon, media, tmp_path, gpus,
                                                     extension):
    data, output = media.clip("live.ts", seconds=8).read_bytes(), tmp_path / f"out.{extension}"
    with output.open("wb") as stdout:
        process = shared_daemon(gpus).cli.start(
            "run", "-", "-", "--live", "--format", extension, "--preset", "fast",
            stdin=subprocess.PIPE, stdout=stdout)
    process.stdin.write(data[:len(data) // 2])
    process.stdin.flush()
    wait_until(lambda: output.stat().st_size > 10_000 or process.poll() is not None, "output")
    assert process.poll() is None, process.stderr.read()
    process.stdin.write(data[len(data) // 2:])
    process.stdin.close()
    assert process.wait(PATIENCE) == 0
    assert len(frames(output)) == 200


@pytest.mark.parametrize("name", ["My Film (é) 100%d.MP4", "-rf.mp4", "http:a?b#c.mp4",
                                  "new\nline.mp4", os.fsdecode(b"caf\xe9.mp4"), "x" * 251 + ".mp4"],
                         ids=["spaces", "dash", "url", "newline", "latin-1", "long"])
def test_odd_file_names(daemon, media, tmp_path, name):
    (tmp_path / "in").mkdir()
    shutil.copy(media.clip(), tmp_path / "in" / name)
    daemon.cli("run", "--preset", "fastest", "--", f"in/{name}", name, cwd=tmp_path)
    assert set(os.listdir(tmp_path)) == {"in", name}
    assert video((tmp_path / name).rename(tmp_path / "out.mp4"))["nb_frames"] == "25"


def test_files_outside_the_media_roots_travel_over_the_call(start_daemon, media, tmp_path):
    daemon = start_daemon(roots=[])
    daemon.cli("run", media.clip(), tmp_path / "out.mkv")
    assert len(frames(tmp_path / "out.mkv")) == 25
    assert daemon.cli.json("probe", media.clip())["video"]["width"] == 320


def test_output_to_dev_null(daemon, media):
    assert daemon.cli.json("run", media.clip(), os.devnull)["frames"] == 25


def test_dry_run_shows_the_plan_and_writes_nothing(shared_daemon, media, tmp_path):
    cli = shared_daemon("l4").cli
    shown = cli("run", media.clip(), tmp_path / "out.mp4", "--dry-run").stdout.decode()
    assert "device: gpu:0" in shown and "reason: " in shown and "step: " in shown
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("output, flags, reason", [
    ("out.avi", [], "INVALID_SPEC"),
    ("out.webm", ["--codec", "h264"], "INVALID_SPEC"),
    ("out.mp4", ["--quality", 99], "INVALID_SPEC"),
    ("out.mp4", ["--device", "gpu:7"], "UNKNOWN_DEVICE"),
])
def test_what_the_server_refuses_is_wrong_usage(daemon, media, tmp_path, output, flags, reason):
    answer = daemon.cli.json("run", media.clip(), tmp_path / output, *flags, status=2)
    assert answer["error"]["reason"] == reason and not os.listdir(tmp_path)


@pytest.mark.parametrize("data", [b"", b"This is no video.\n" * 100], ids=["empty", "text"])
def test_bad_input_exits_3_and_keeps_the_earlier_output(daemon, tmp_path, data):
    (tmp_path / "in.mp4").write_bytes(data)
    (tmp_path / "out.mp4").write_text("earlier")
    for source in ("in.mp4", "-"):
        done = daemon.cli("run", source, "out.mp4", input=data, cwd=tmp_path, status=3)
        assert done.stderr.count(b"\n") == 1
        daemon.cli("probe", source, input=data, cwd=tmp_path, status=3)
    assert (tmp_path / "out.mp4").read_text() == "earlier" and len(os.listdir(tmp_path)) == 2


def test_ctrl_c_stops_the_work_and_leaves_nothing(slow_daemon, media, tmp_path):
    daemon = slow_daemon
    process = daemon.cli.start("run", media.clip(seconds=8), tmp_path / "out.mp4",
                               "--device", "gpu:0")
    wait_until(daemon.running_tasks, "the task")
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == -signal.SIGINT
    wait_until(lambda: not daemon.running_tasks() and not os.listdir(tmp_path), "the clean-up")
    assert daemon.devices()["gpu:0"].restarts == 0


def test_probe(daemon, media):
    answer = daemon.cli.json("probe", media.clip())
    assert answer == daemon.cli.json("probe", "-", input=media.clip().read_bytes())
    assert answer["duration"] == pytest.approx(1, abs=0.05)
    assert [(track["kind"], track["codec"]) for track in answer["tracks"]] == [
        ("KIND_VIDEO", "h264"), ("KIND_AUDIO", "aac")]
    assert b"h264 320x180 yuv420p, 25 frames/s" in daemon.cli("probe", media.clip()).stdout


def test_devices_and_drain(start_daemon, media):
    daemon = start_daemon(gpus="t4,h100")
    devices = daemon.cli.json("devices")["devices"]
    assert [(d["id"], d["state"]) for d in devices] == [
        ("gpu:0", "READY"), ("gpu:1", "READY"), ("cpu", "READY")]
    assert devices[0]["name"] == "Tesla T4" and is_running(devices[0]["worker_pid"])

    assert daemon.cli("drain", devices[0]["uuid"]).stdout.startswith(b"gpu:0 is DRAIN")
    wait_until(lambda: b"DRAINED" in daemon.cli("devices").stdout, "the drain")
    daemon.cli("run", media.clip(), os.devnull, "--device", "gpu:0", status=4)
    daemon.cli("drain", "gpu:0", "--undo")
    daemon.wait_until_ready()
    daemon.cli("run", media.clip(), os.devnull, "--device", "gpu:0")
    daemon.cli("drain", "gpu:5", status=2)
