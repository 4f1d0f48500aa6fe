"""Stills show exactly the frame of each instant, and arrive all together or not at all."""

import math
import os
import resource
import shutil
import signal
from fractions import Fraction

import pytest

from harness import PATIENCE, wait_until
from harness.media import video
from harness.numbered import numbered_clip, numbers, timed_numbers
from harness.scripted_server import abort, chunk, result

OPEN_GOP = dict(rate=5, gop=12, x264="bframes=3:b-pyramid=normal:open-gop=1")
UNEVEN = dict(rate=5, gop=9, x264="bframes=2", retime="select='not(between(mod(n,17),3,9))'")


def shown_at(source, instants):
    timed = timed_numbers(source)
    return [max(frame for frame in timed if frame[0] <= instant)[1] for instant in instants]


@pytest.mark.parametrize("gpus, name, shape, pattern, fps, start, flags", [
    ("h100", "open.mp4", OPEN_GOP, "%05d.jpg", "1", "0", []),
    ("h100", "open.mp4", OPEN_GOP, "%05d.jpg", "1", "0", ["--no-split"]),
    ("h100", "uneven.mkv", UNEVEN, "still-%d.png", "2/3", "3.3", []),
    ("h100", "open.mp4", OPEN_GOP, "%03d.JPEG", "1/13", "0.5", []),
    ("", "open.mp4", OPEN_GOP, "%05d.png", "7/10", "1.1", []),
    ("", "uneven.mp4", UNEVEN, "%05d.jpg", "3", "0", []),
    ("", "open.ts", OPEN_GOP, "%05d.jpg", "1/2", "0", []),
])
def test_each_still_is_the_frame_shown_at_its_instant(shared_daemon, media, tmp_path, gpus, name,
                                                      shape, pattern, fps, start, flags):
    source = numbered_clip(media, name, **shape)
    made = shared_daemon(gpus).cli.json("run", source, tmp_path / pattern, "--fps", fps,
                                        "--start", start, "--duration", 50, *flags)
    count = math.ceil(50 * Fraction(fps))
    first = timed_numbers(source)[0][0] + Fraction(start)
    assert set(os.listdir(tmp_path)) == {pattern % (n + 1) for n in range(count)}
    assert numbers(tmp_path / pattern) == shown_at(
        source, [first + n / Fraction(fps) for n in range(count)])
    assert made["frames"] == count
    size = sum(path.stat().st_size for path in tmp_path.iterdir())
    assert [(file["file_name"], file["size_bytes"]) for file in made["files"]] == [(pattern, size)]
    if gpus and len(os.sched_getaffinity(0)) > 1:
        assert (made["parts"] > 1) == (not flags)


@pytest.mark.parametrize("start, frame", [(0, 0), (7.2, 36), (7.39, 36), (59.9, 299)])
def test_one_name_gives_a_poster(shared_daemon, media, tmp_path, start, frame):
    source = numbered_clip(media, "open.mp4", **OPEN_GOP)
    shared_daemon("h100").cli("run", source, tmp_path / "poster.jpg", "--start", start)
    assert os.listdir(tmp_path) == ["poster.jpg"]
    assert numbers(tmp_path / "poster.jpg") == [frame]


def test_the_default_level_may_be_spelt_out(daemon, media, tmp_path):
    daemon.cli("run", numbered_clip(media), tmp_path / "poster.jpg", "--level", "Auto")
    assert numbers(tmp_path / "poster.jpg") == [0]


@pytest.mark.parametrize("name, codec", [("jpg", "mjpeg"), ("png", "png")])
def test_a_poster_goes_to_stdout(daemon, media, tmp_path, name, codec):
    done = daemon.cli("run", numbered_clip(media), "-", "--format", name, "--start", 10)
    (tmp_path / "poster").write_bytes(done.stdout)
    assert video(tmp_path / "poster")["codec_name"] == codec
    assert numbers(tmp_path / "poster") == [20]


def test_stills_travel_over_grpc(start_daemon, media, tmp_path):
    daemon = start_daemon(roots=[])
    daemon.cli("run", numbered_clip(media), tmp_path / "%d.jpg")
    assert len(os.listdir(tmp_path)) == 120
    assert numbers(tmp_path / "%d.jpg") == list(range(120))
    wait_until(lambda: not os.listdir(daemon.state_dir / "spool"), "the spool to empty")


@pytest.mark.parametrize("roots", [None, []], ids=["by name", "over gRPC"])
def test_no_still_replaces_the_input(start_daemon, media, tmp_path, roots):
    original = numbered_clip(media, seconds=3)
    shutil.copy(original, tmp_path / "in.mp4")
    os.link(tmp_path / "in.mp4", tmp_path / "3.jpg")
    done = start_daemon(roots=roots).cli("run", tmp_path / "in.mp4", tmp_path / "%d.jpg", status=2)
    assert b"3.jpg is the same file as the input" in done.stderr
    wait_until(lambda: sorted(os.listdir(tmp_path)) == ["3.jpg", "in.mp4"], "the clean-up")
    assert (tmp_path / "3.jpg").read_bytes() == original.read_bytes()


def test_no_still_replaces_the_file_on_standard_input(start_daemon, media, tmp_path):
    original = numbered_clip(media, seconds=3).read_bytes()
    (tmp_path / "3.jpg").write_bytes(original)
    with (tmp_path / "3.jpg").open("rb") as source:
        done = start_daemon().cli("run", "-", tmp_path / "%d.jpg", stdin=source, status=2)
    assert b"3.jpg is the same file as the input" in done.stderr
    assert (tmp_path / "3.jpg").read_bytes() == original


def test_thousands_of_stills_need_few_descriptors(server, tmp_path):
    def script(start, requests, context):
        for number in range(1, 2001):
            yield chunk(f"{number:05d}.jpg", b"still ")
            yield chunk(f"{number:05d}.jpg", b"%d" % number)
        yield result()

    server.script = script
    server.cli("run", "-", tmp_path / "%05d.jpg", input=b"video",
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        f"{number:05d}.jpg": b"still %d" % number for number in range(1, 2001)}


def test_a_pattern_need_not_be_utf8(server, tmp_path):
    server.script = lambda start, *_: [chunk(start.output_name % 7, b"still"), result()]
    server.cli("run", "-", bytes(tmp_path) + b"/caf\xe9-%03d.jpg", input=b"video")
    assert os.listdir(bytes(tmp_path)) == [b"caf\xe9-007.jpg"]


@pytest.mark.parametrize("name", ["2.jpg", "00002.png", "other.jpg", "../00002.jpg"])
def test_a_name_outside_the_pattern_is_refused(server, tmp_path, name):
    (tmp_path / "stills").mkdir()
    server.script = lambda *_: [chunk("00001.jpg", b"still"), chunk(name, b"still"), result()]
    done = server.cli("run", "-", tmp_path / "stills/%05d.jpg", input=b"video", status=1)
    assert b"not asked for" in done.stderr
    assert list(tmp_path.rglob("*")) == [tmp_path / "stills"]


def test_a_failure_keeps_the_earlier_stills(server, tmp_path):
    def script(start, requests, context):
        yield from [chunk("1.jpg", b"new"), chunk("2.jpg", b"new")]
        abort(context, "UNAVAILABLE", "DEVICE_LOST", "the GPU failed")

    server.script = script
    (tmp_path / "1.jpg").write_bytes(b"old")
    server.cli("run", "-", tmp_path / "%d.jpg", input=b"video", status=1)
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("1.jpg", b"old")]


def test_ctrl_c_leaves_no_stills(server, tmp_path):
    def script(start, requests, context):
        yield from [chunk("1.jpg", b"still"), chunk("2.jpg", b"still")]
        server.call_ended.wait(PATIENCE)

    server.script = script
    client = server.cli.start("run", "-", tmp_path / "%d.jpg")
    wait_until(lambda: list(tmp_path.rglob("2.jpg")), "the stills to arrive")
    client.send_signal(signal.SIGINT)
    assert client.wait(PATIENCE) == -signal.SIGINT
    assert not os.listdir(tmp_path)
