"""transcode.v1 as a client in another language sees it."""

import itertools
import os
import threading
from pathlib import Path

import pytest

from harness import PATIENCE, api, wait_until
from harness.api import grpc, pb
from harness.media import video

SERVICE = "transcode.v1.TranscodeService"


def failure_of(call):
    with pytest.raises(grpc.RpcError) as caught:
        list(call)
    return api.failure(caught.value)


def held_open(requests, cleanup):
    """Sends the requests, and then neither sends nor closes until the test ends."""
    over = threading.Event()
    cleanup.callback(over.set)
    yield from requests
    over.wait(PATIENCE)


def spooled_bytes(daemon):
    total = 0
    for folder, _, names in os.walk(daemon.state_dir):
        for name in names:
            try:
                total += os.lstat(os.path.join(folder, name)).st_size
            except FileNotFoundError:
                pass
    return total


def resident_bytes(daemon):
    return int(Path(f"/proc/{daemon.process.pid}/statm").read_text().split()[1]) * 4096


def test_an_empty_spec_gives_h264_in_mp4(daemon, media, tmp_path):
    result, files = daemon.transcode(media.clip().read_bytes())
    assert list(files) == [file.file_name for file in result.files] == ["output.mp4"]
    (tmp_path / "out.mp4").write_bytes(files["output.mp4"])
    picture = video(tmp_path / "out.mp4")
    assert (picture["codec_name"], picture["width"], result.frames) == ("h264", 320, 25)
    assert files["output.mp4"].index(b"moov") < files["output.mp4"].index(b"mdat")


@pytest.mark.parametrize("by_name", [False, True])
def test_several_renditions_come_from_one_decode(start_daemon, media, tmp_path, by_name):
    daemon = start_daemon(gpus="t4")
    before = len(daemon.machine.events("nvdec_create"))
    output = {"output_path": str(tmp_path / "a.mkv")} if by_name else {"output_name": "a.mkv"}
    result, files = daemon.transcode(input_path=str(media.clip()), **output, spec=dict(renditions=[
        dict(name="big", codec=pb.VIDEO_CODEC_HEVC), dict(height=144)]))
    assert bool(files) != by_name
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    made = {path.name: video(path) for path in tmp_path.iterdir()}
    assert {name: (v["codec_name"], v["height"]) for name, v in made.items()} == {
        "a-big.mkv": ("hevc", 180), "a-2.mkv": ("h264", 144)}
    assert [(f.file_name, f.height) for f in result.files] == [("a-big.mkv", 180), ("a-2.mkv", 144)]
    assert len(daemon.machine.events("nvdec_create")) == before + 1


@pytest.mark.parametrize("start, expected", [
    (dict(output_name="../a.mp4"), ("INVALID_ARGUMENT", "INVALID_SPEC")),
    (dict(spec=dict(renditions=[dict(name="a/b"), {}])), ("INVALID_ARGUMENT", "INVALID_SPEC")),
    (dict(spec=dict(renditions=[dict(height=-2)])), ("INVALID_ARGUMENT", "INVALID_SPEC")),
    (dict(spec=dict(renditions=[dict(codec=99)])), ("INVALID_ARGUMENT", "INVALID_SPEC")),
    (dict(spec=dict(renditions=[{}] * 17)), ("INVALID_ARGUMENT", "INVALID_SPEC")),
    (dict(spec=dict(frame_rate=float("nan"))), ("INVALID_ARGUMENT", "INVALID_SPEC")),
    (dict(device="gpu:0"), ("INVALID_ARGUMENT", "UNKNOWN_DEVICE")),
])
def test_a_bad_request_has_a_code_and_a_reason(daemon, media, start, expected):
    call = daemon.stub.Transcode(api.requests(media.clip().read_bytes(), **start), timeout=PATIENCE)
    assert failure_of(call) == expected


def test_messages_out_of_order_are_refused(daemon):
    start, data = api.requests(b"some bytes")
    for requests in ([], [data], [start, start], [start, data, start]):
        call = daemon.stub.Transcode(iter(requests), timeout=PATIENCE)
        assert failure_of(call) == ("INVALID_ARGUMENT", "INVALID_SPEC"), requests


def test_paths_must_be_under_a_media_root(start_daemon, media, tmp_path):
    root, source = tmp_path / "root", media.clip()
    root.mkdir()
    (root / "in.mp4").write_bytes(source.read_bytes())
    (root / "text.mp4").write_text("This is no video.")
    (root / "link.mp4").symlink_to(source)
    daemon = start_daemon(roots=[root])

    def failure(**paths):
        paths = {name: str(path) for name, path in paths.items()}
        return failure_of(daemon.stub.Transcode(api.requests(**paths), timeout=PATIENCE))

    denied = ("PERMISSION_DENIED", "PATH_NOT_ALLOWED")
    assert failure(input_path=source) == denied
    assert failure(input_path=root / "link.mp4") == denied
    assert failure(input_path=root / "in.mp4", output_path=root / "../out.mp4") == denied
    assert failure(input_path=root / "absent.mp4") == ("NOT_FOUND", "INPUT_NOT_FOUND")
    assert failure(input_path=root / "text.mp4") == ("INVALID_ARGUMENT", "BAD_INPUT")
    seen = daemon.stub.StatPaths(pb.StatPathsRequest(paths=[str(root), str(source)]),
                                 timeout=PATIENCE).paths
    assert seen[0].writable and seen[0].inode == root.stat().st_ino
    assert seen[1] == pb.PathStatus()


def test_progress_rises_until_a_cancel_stops_the_work(slow_daemon, media):
    daemon = slow_daemon
    baseline = spooled_bytes(daemon)
    call = daemon.stub.Transcode(api.requests(media.clip(seconds=8).read_bytes(), device="gpu:0"),
                                 timeout=PATIENCE)
    first = next(r.progress for r in call if r.progress.position.ToMicroseconds())
    later = next(r.progress for r in call if r.progress.position != first.position)
    assert later.phase == pb.Progress.PHASE_RUNNING
    assert later.duration.ToMilliseconds() == pytest.approx(8000, abs=100)
    assert later.position.ToMicroseconds() > first.position.ToMicroseconds()
    assert later.frames >= first.frames > 0
    call.cancel()
    wait_until(lambda: not daemon.running_tasks() and spooled_bytes(daemon) == baseline, "the end")
    assert daemon.devices()["gpu:0"].finished_tasks == 0


def test_a_deadline_stops_the_work(slow_daemon, media, tmp_path):
    requests = api.requests(input_path=str(media.clip(seconds=8)), device="gpu:0",
                            output_path=str(tmp_path / "out.mp4"))
    code, _ = failure_of(slow_daemon.stub.Transcode(requests, timeout=1))
    assert code == "DEADLINE_EXCEEDED"
    wait_until(lambda: not slow_daemon.running_tasks() and not os.listdir(tmp_path), "the end")


def test_an_abandoned_upload_is_not_transcoded(start_daemon, media, tmp_path, cleanup):
    daemon = start_daemon()
    requests = api.requests(media.clip("a.ts").read_bytes(), output_path=str(tmp_path / "out.mp4"))
    code, _ = failure_of(daemon.stub.Transcode(held_open(requests, cleanup), timeout=0.5))
    assert code == "DEADLINE_EXCEEDED"
    daemon.transcode(input_path=str(media.clip()))
    assert daemon.devices()["cpu"].finished_tasks == 1 and not os.listdir(tmp_path)


def test_a_slow_reader_costs_little_memory_and_holds_up_no_one(start_daemon, media, cleanup):
    dense = media.clip("dense.mp4", "-qp", 1, audio=False)
    big = media.make("big.mp4", "-stream_loop", 120_000_000 // dense.stat().st_size, "-i", dense,
                     "-c", "copy")
    assert big.stat().st_size > 100e6
    daemon = start_daemon()
    daemon.transcode(input_path=str(media.clip()))
    before = resident_bytes(daemon)
    # Without the probe the window stays small, so the bytes cannot pile up on this side instead.
    channel = cleanup.enter_context(api.connect(daemon.address, [("grpc.http2.bdp_probe", 0)]))
    call = api.rpc.TranscodeServiceStub(channel).Transcode(api.requests(
        input_path=str(big), spec=dict(renditions=[dict(codec=pb.VIDEO_CODEC_COPY)])),
        timeout=PATIENCE)
    first = next(response for response in call if response.HasField("output"))

    assert daemon.transcode(input_path=str(media.clip()))[0].frames == 25
    assert resident_bytes(daemon) - before < 32e6
    result, files = api.collect(itertools.chain([first], call))
    assert len(files["output.mp4"]) == result.files[0].size_bytes > 100e6


def test_health(daemon):
    assert api.health(daemon.channel) == api.health(daemon.channel, SERVICE) == "SERVING"


def test_reflection_gives_the_service_and_its_messages(daemon):
    ask = daemon.channel.stream_stream(
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
    list_services = b"\x3a\x00"
    file_containing_symbol = b"\x22" + bytes([len(SERVICE)]) + SERVICE.encode()
    services, files = ask(iter([list_services, file_containing_symbol]), timeout=PATIENCE)
    assert SERVICE.encode() in services and b"grpc.health.v1.Health" in services
    assert b"TranscodeStart" in files
