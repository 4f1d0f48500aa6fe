"""The daemon's flags, its limits and its manners towards clients."""

import os
import re
import resource
import subprocess

import pytest

from harness import PATIENCE, api, wait_until
from harness.api import grpc, pb
from harness.daemon import DAEMON
from harness.jobs import kill
from harness.load import OpenCall, refusal, run_job, start_job, wait_for_fault


@pytest.fixture
def fails_to_start(new_machine, tmp_path):
    """Returns the exit status and the last line of a daemon that must not come up."""
    def run(*flags):
        listen = [] if "--listen" in flags else ["--listen", "127.0.0.1:0"]
        done = subprocess.run([DAEMON, "--state-dir", tmp_path / "state", *listen, *flags],
                              env=new_machine("l4").env, capture_output=True, timeout=PATIENCE)
        return done.returncode, done.stderr.decode().splitlines()[-1]
    return run


@pytest.mark.parametrize("flags, words", [
    (["--media-roots", "."], "--media-roots; did you mean --media-root?"),
    (["--lsten=x"], "--lsten; did you mean --listen?"),
    (["--listen", "50051"], "HOST:PORT"),
    (["--listen", "0.0.0.0:0"], "--insecure"),
    (["--gpus", "3"], "no GPU is called '3'"),
    (["--media-root", "/no/such/folder"], "/no/such/folder"),
    (["--spool-quota", "lots"], "--spool-quota"),
    (["--hang-timeout", "nan"], "--hang-timeout"),
    (["--config", "/no/such/file"], "/no/such/file"),
])
def test_wrong_usage_names_its_cause(fails_to_start, flags, words):
    status, message = fails_to_start(*flags)
    assert status == 2 and words in message


def test_the_version_names_ffmpeg_and_the_sdk():
    said = subprocess.check_output([DAEMON, "--version"], text=True, timeout=PATIENCE)
    assert re.fullmatch(r"transcoded [\d.]+\nFFmpeg \d+\.\S+\nVideo Codec SDK \d+\.\d\n", said)


def test_a_mistyped_key_names_the_right_one(fails_to_start, tmp_path):
    (tmp_path / "conf").write_text("media_root = /srv\n")
    assert fails_to_start("--config", tmp_path / "conf") == (
        2, "transcoded: --config: unknown key media_root; did you mean media-root?")


def test_a_config_file_as_windows_saves_it(start_daemon, media, tmp_path):
    roots = [tmp_path / "vidéos, d'été", tmp_path / "b c", tmp_path / "d"]
    for root in roots:
        root.mkdir()
    (tmp_path / "conf").write_bytes((
        f'\ufeffmedia-root = "{roots[0]}"\r\n# A comment\r\nmax-upload-size = 1KiB # Another\r\n'
        f'gpus = 0, 2\r\nmedia-root = ["{roots[1]}", "{roots[2]}"]\r\nmax-tracks = 1\r\n'
    ).encode())
    daemon = start_daemon("--config", tmp_path / "conf", "--max-tracks", 9, gpus="t4,t4,t4",
                          roots=[])
    seen = daemon.stub.StatPaths(pb.StatPathsRequest(paths=map(str, [*roots, tmp_path])))
    assert [path.accessible for path in seen.paths] == [True, True, True, False]
    assert list(daemon.devices()) == ["gpu:0", "gpu:2", "cpu"]
    _, reason, message = refusal(daemon.transcode, media.clip().read_bytes())
    assert reason == "INPUT_OVER_LIMIT" and "1024 bytes (--max-upload-size)" in message


def test_a_second_daemon_takes_nothing_from_the_first(start_daemon, fails_to_start):
    daemon = start_daemon("--listen", "127.0.0.1:0")
    address = wait_until(lambda: re.search(r"listening on (127\S+)", daemon.log()))[1]
    for flags, words in [(("--listen", daemon.address), "in use"),
                         (("--listen", address), "cannot listen"),
                         (("--state-dir", daemon.state_dir), "in use")]:
        status, message = fails_to_start(*flags)
        assert status == 1 and words in message
    for where in address, daemon.address:
        with api.connect(where) as channel:
            assert api.health(channel, "transcode.v1.TranscodeService") == "SERVING"


def test_reflection_lists_the_service(daemon):
    ask = daemon.channel.stream_stream(
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
    list_services = b"\x3a\x00"
    assert b"transcode.v1.TranscodeService" in next(ask(iter([list_services]), timeout=PATIENCE))


def test_malformed_calls_are_refused(daemon):
    start, data = pb.TranscodeRequest(start={}), pb.TranscodeRequest(input=b"x")
    for requests in [], [data], [start, start], api.requests(output_name="../out.mp4"):
        call = daemon.stub.Transcode(iter(requests), timeout=PATIENCE)
        assert refusal(list, call)[:2] == ("INVALID_ARGUMENT", "INVALID_SPEC")
    assert refusal(daemon.transcode)[1] == "BAD_INPUT"


def test_paths_stay_under_the_media_root(start_daemon, media, tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    (root / "in.mp4").write_bytes(media.clip().read_bytes())
    (root / "link.mp4").symlink_to(media.clip())
    (root / os.fsdecode(b"caf\xe9.mp4")).write_bytes(media.clip().read_bytes())
    (root / "new\nline.mp4").symlink_to(os.fsdecode(b"caf\xe9.mp4"))
    os.mkfifo(root / "fifo")
    daemon = start_daemon(roots=[root])
    for source, target, reason in [("link.mp4", "out.mp4", "PATH_NOT_ALLOWED"),
                                   ("in.mp4", "../out.mp4", "PATH_NOT_ALLOWED"),
                                   ("fifo", "out.mp4", "INPUT_NOT_FOUND"),
                                   ("in.mp4", "missing/out.mp4", "OUTPUT_FAILED"),
                                   ("in.mp4", "in.mp4", "INVALID_SPEC")]:
        assert refusal(run_job, daemon, root / source, output_path=str(root / target))[1] == reason
    assert run_job(daemon, root / "new\nline.mp4").frames == 25
    assert "new\\nline.mp4" in daemon.log()


def test_a_full_spool_or_disk_fails_cleanly(start_daemon, media, tmp_path):
    clip = media.clip()
    for flag, size in ("--spool-quota", 1000), ("--min-free-space", "1000PB"):
        daemon = start_daemon(flag, size)
        for start in {"data": clip.read_bytes()}, {"input_path": str(clip)}:
            code, reason, message = refusal(daemon.transcode, **start)
            assert (code, reason) == ("RESOURCE_EXHAUSTED", "DISK_FULL") and flag in message
        assert not os.listdir(daemon.state_dir / "spool")

    (tmp_path / "out.mp4").write_bytes(b"earlier")
    resource.prlimit(daemon.devices()["cpu"].worker_pid, resource.RLIMIT_FSIZE, (4096, 4096))
    assert refusal(run_job, daemon, clip, output_path=str(tmp_path / "out.mp4"))[1] in (
        "DISK_FULL", "OUTPUT_FAILED")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


def test_a_deadline_stops_the_work_and_leaves_nothing(start_daemon, media, tmp_path):
    daemon = start_daemon(gpus="l4", env={"SIM_SPEED": 0.0005})
    assert refusal(run_job, daemon, media.clip(seconds=8), timeout=1,
                   output_path=str(tmp_path / "out.mp4"))[0] == "DEADLINE_EXCEEDED"
    wait_until(lambda: not daemon.running_tasks() and not os.listdir(tmp_path), "the job to stop")
    assert daemon.devices()["gpu:0"].finished_tasks == 0


def test_a_client_that_stops_sending_is_dropped(start_daemon):
    upload = OpenCall(start_daemon("--client-timeout", 0.3), b"the first half")
    assert refusal(list, upload.call)[:2] == ("DEADLINE_EXCEEDED", "CLIENT_STALLED")
    upload.close()


@pytest.mark.parametrize("live", [False, True])
def test_a_client_that_stops_reading_holds_up_no_one(start_daemon, media, live):
    daemon = start_daemon("--client-timeout", 2)
    large = media.clip("large.ts", "-vf", "noise=alls=100:allf=t", "-qp", 1, "-preset", "ultrafast",
                       seconds=4)
    with api.connect(daemon.address, [("grpc.http2.bdp_probe", 0)]) as channel:
        deaf = OpenCall(daemon, stub=api.rpc.TranscodeServiceStub(channel), input_path=str(large),
                        output_name="out.ts",
                        spec={"live": live, "renditions": [{"codec": "VIDEO_CODEC_COPY"}]})
        deaf.close()
        assert run_job(daemon, media.clip()).frames == 25
        wait_until(lambda: "the client read nothing" in daemon.log())
        wait_until(lambda: not daemon.running_tasks())
        assert not os.listdir(daemon.state_dir / "spool")
        received = 0
        with pytest.raises(grpc.RpcError):
            for response in deaf.call:
                received += len(response.output.data)
        assert received < large.stat().st_size / 2


def test_too_many_open_calls_are_refused_at_once(start_daemon, media):
    daemon = start_daemon("--max-open-calls", 1, gpus="l4")
    daemon.machine.set_faults("hang")
    job = start_job(daemon, media.clip())
    wait_for_fault(daemon.machine)
    _, reason, message = refusal(run_job, daemon, media.clip())
    assert reason == "NO_CAPACITY" and "--max-open-calls" in message
    daemon.machine.set_faults()
    assert job().frames == 25


def test_a_drain_outlasts_a_restart_until_it_is_undone(start_daemon, tmp_path):
    def restart(*drain):
        daemon = start_daemon("--state-dir", tmp_path, gpus="t4,l4")
        states = [api.pb.Device.State.Name(daemon.devices()[f"gpu:{n}"].state) for n in (0, 1)]
        if drain:
            daemon.cli("drain", *drain)
        kill(daemon)
        return states
    assert restart("gpu:1") == ["READY", "READY"]
    assert restart("gpu:1", "--undo") == ["READY", "DRAINED"]
    assert restart() == ["READY", "READY"]
