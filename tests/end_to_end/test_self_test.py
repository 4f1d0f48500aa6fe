"""Each card proves itself in the background, and loses only what it gets wrong."""

import contextlib
import json
import os
import signal

import pytest

from harness import PATIENCE, wait_until
from harness.footage import VP9
from harness.jobs import jobs_of
from harness.live import report_of
from harness.load import wait_for_fault, wait_for_state
from harness.playback import Playback

pytest_plugins = ["harness.media_fixtures"]


def start_tested(start_daemon, fault, *flags):
    daemon = start_daemon(*flags, gpus="t4", env={"SIM_FAULTS": fault}, self_test=True)
    daemon.wait_until_tested()
    return daemon


def run(daemon, source, output, *flags):
    played = Playback(output, daemon.cli.json("run", source, output, *flags))
    played.assert_shows(range(25))
    return played


def test_it_runs_what_jobs_run(start_daemon):
    daemon = start_tested(start_daemon, "")
    assert not daemon.devices()["gpu:0"].switched_off and not daemon.warnings()
    sessions = daemon.machine.events("nvenc_initialize")
    for codec in ["h264", "hevc"]:
        own = [session for session in sessions if session["codec"] == codec]
        assert any(s["lookahead"] and s["b_frames"] and s["multipass"] for s in own)
        assert any(s["low_latency"] for s in own)
    assert any(session["bit_depth"] == 10 for session in sessions)
    assert daemon.machine.events("nvenc_reconfigure")
    assert {e["codec"] for e in daemon.machine.events("nvdec_create")} == {
        "h264", "hevc", "vp8", "vp9", "mpeg1", "mpeg2", "mpeg4", "jpeg"}


def test_jobs_do_not_wait_for_it(start_daemon, footage, tmp_path):
    daemon = start_daemon(gpus="t4", env={"SIM_FAULTS": "hang call=cuvidCreateDecoder with=vp8"},
                          self_test=True)
    wait_for_fault(daemon.machine)
    assert run(daemon, footage.clip("source.mp4"), tmp_path / "out.mp4").stages[2] == "nvenc"
    assert not daemon.devices()["gpu:0"].self_tested


def test_a_codec_that_is_decoded_wrongly_goes_to_software(start_daemon, footage, tmp_path):
    daemon = start_tested(start_daemon, "smear with=vp9")
    assert "vp9 decoding" in daemon.devices()["gpu:0"].switched_off
    assert "vp9 decoding is switched off" in daemon.warnings()
    source = footage.clip("source.webm", codec=VP9)
    assert run(daemon, source, tmp_path / "vp9.mp4").stages == ("vp9", "cuda", "nvenc")
    assert run(daemon, footage.clip("source.mp4"), tmp_path / "h264.mp4").stages[0] == "nvdec"


@pytest.mark.parametrize("fault", ["garble", "crash call=nvEncEncodePicture"])
def test_nvenc_goes_on_without_a_tool_that_fails(start_daemon, footage, tmp_path, fault):
    daemon = start_tested(start_daemon, f"{fault} with=lookahead")
    assert sorted(daemon.devices()["gpu:0"].switched_off) == ["h264 lookahead", "hevc lookahead"]
    assert run(daemon, footage.clip("source.mp4"), tmp_path / "out.mp4").stages[2] == "nvenc"
    session = daemon.machine.events("nvenc_initialize")[-1]
    assert session["b_frames"] and not session["lookahead"]
    assert daemon.devices()["gpu:0"].restarts == 0


def test_a_codec_that_is_encoded_wrongly_goes_to_software(start_daemon, footage, tmp_path):
    daemon = start_tested(start_daemon, "garble with=hevc")
    output = run(daemon, footage.clip("source.mp4"), tmp_path / "out.mp4", "--codec", "hevc",
                 "--preset", "fastest")
    assert output.stages[2] == "libx265"
    assert "hevc encoding" in daemon.cli("devices").stdout.decode()


def test_a_failure_counts_at_once_and_one_lost_worker_is_none(start_daemon):
    faults = "smear with=hevc; crash with=vp9 times=1; hang call=cuvidCreateDecoder with=vp8"
    daemon = start_daemon(gpus="h100", env={"SIM_FAULTS": faults}, self_test=True)
    wait_until(lambda: any(event["kind"] == "hang" for event in daemon.machine.events("fault")))
    wait_until(lambda: daemon.devices()["gpu:0"].switched_off == ["hevc decoding"])


@pytest.fixture
def long_vp9(footage):
    return footage.clip("long.webm", "-g", 10, frames=120, rate=2, size="192x144", codec=VP9)


@pytest.fixture
def pair(start_daemon):
    return start_daemon("--hang-timeout", 600, gpus="t4,t4")


def hold_on_gpu_1(call="cuvidDecodePicture"):
    return f"hang gpu=1 call={call} size=192x144 nth=5"


def wait_until_held(daemon, finished=0):
    wait_until(lambda: any(event["kind"] == "hang" for event in daemon.machine.events("fault")))
    wait_until(lambda: daemon.devices()["gpu:0"].finished_tasks >= finished, "a part to finish")


@contextlib.contextmanager
def across_doctor(daemon, fault, call="cuvidDecodePicture", finished=0):
    """gpu:0 has the fault, and gpu:1 holds up the block's job until `doctor` has found it."""
    fault += " gpu=0"
    daemon.machine.set_faults(fault, hold_on_gpu_1(call))
    yield
    wait_until_held(daemon, finished)
    daemon.cli("doctor", status=1)
    daemon.machine.set_faults(fault)


def start(daemon, source, output, *flags):
    return daemon.cli.start("run", source, output, "--preset", "fastest", "--json", *flags)


@pytest.mark.parametrize("fault, spoilt", [("smear with=vp9", True), ("misfire", True),
                                           ("garble with=h264", True), ("smear with=h264", False),
                                           ("garble with=hevc", False)])
def test_a_part_is_made_again_if_its_card_proves_wrong(pair, long_vp9, tmp_path, fault, spoilt):
    with across_doctor(pair, fault, finished=1):
        job = start(pair, long_vp9, tmp_path / "out.mkv")
    report = report_of(job)
    output = Playback(tmp_path / "out.mkv", report)
    output.assert_shows(range(120), rate=2)
    assert report["parts"] > 1 and ("made again" in output.notes) == spoilt


def test_stills_are_made_again(pair, long_vp9, tmp_path):
    with across_doctor(pair, "smear with=vp9", finished=1):
        job = start(pair, long_vp9, tmp_path / "%03d.png", "--fps", 2)
    output = Playback(tmp_path / "%03d.png", report_of(job))
    assert output.numbers == list(range(120)) and "made again" in output.notes


@pytest.mark.parametrize("poster", [False, True])
def test_jpegs_are_made_again_if_their_encoder_proves_wrong(start_daemon, long_vp9, tmp_path,
                                                            poster):
    daemon = start_daemon("--hang-timeout", 600, gpus="h100")
    outputs = ((tmp_path / "out.jpg", "--also", tmp_path / "out.mkv") if poster
               else (tmp_path / "%03d.jpg", "--fps", 2))
    parts = daemon.cli.json("run", long_vp9, *outputs, "--dry-run")["parts"]
    if parts == 1:
        pytest.skip("too few cores to split the job")
    hold = "hang call=cuvidDecodePicture size=192x144 nth=115 times=1"
    daemon.machine.set_faults(hold)
    job = daemon.cli.start("run", long_vp9, *outputs, "--json")
    wait_until_held(daemon, finished=parts + poster - 1)
    # After the launches that test the scaling kernels.
    daemon.machine.set_faults(hold, "misfire nth=16")
    daemon.cli("doctor", status=1)
    daemon.machine.set_faults()
    report = report_of(job)
    assert report["encoder"] == "mjpeg"
    assert ("a still's card failed" if poster else "made again") in daemon.log()


@pytest.mark.parametrize("name", ["out.mkv", "%03d.png"])
def test_a_durable_jobs_part_is_made_again(pair, long_vp9, tmp_path, name):
    jobs = jobs_of(pair)
    with across_doctor(pair, "smear with=vp9", finished=1):
        job_id = jobs.submit(long_vp9, tmp_path / name, dict(spec=dict(frame_rate=2)))
    assert any("made again" in note for note in jobs.end_of(job_id).result.notes)
    assert Playback(tmp_path / name).numbers == list(range(120))


def test_a_part_is_made_again_if_its_cards_next_worker_proves_wrong(pair, long_vp9, tmp_path):
    pair.machine.set_faults("smear gpu=0", hold_on_gpu_1())
    job = start(pair, long_vp9, tmp_path / "out.mkv")
    wait_until_held(pair, finished=1)
    os.kill(pair.devices()["gpu:0"].worker_pid, signal.SIGKILL)
    wait_for_state(pair, "gpu:0", "QUARANTINED")
    pair.machine.set_faults("smear gpu=0")
    Playback(tmp_path / "out.mkv", report_of(job)).assert_shows(range(120), rate=2)


def test_a_task_in_a_worker_of_its_own_drops_a_feature_that_fails(pair, long_vp9, tmp_path):
    with across_doctor(pair, "garble with=h264"):
        job = start(pair, long_vp9, tmp_path / "out.mkv", "--decode-device", "gpu:1",
                    "--device", "gpu:0")
    output = Playback(tmp_path / "out.mkv", report_of(job))
    output.assert_shows(range(120), rate=2)
    assert output.stages[2] == "libx264"


def test_a_task_in_a_worker_of_its_own_fails_with_its_kernels(pair, footage, tmp_path):
    source = footage.clip("large.mp4", size="384x288")
    with across_doctor(pair, "misfire", "nvEncEncodePicture"):
        job = start(pair, source, tmp_path / "out.mkv", "--decode-device", "gpu:0",
                    "--device", "gpu:1", "--height", 144)
    assert job.wait(PATIENCE) == 4 and not (tmp_path / "out.mkv").exists()


def test_it_gives_its_session_up_to_a_job(start_daemon, footage, tmp_path):
    env = {"SIM_SESSION_CAP": 2, "SIM_FAULTS": "hang call=nvEncEncodePicture times=1"}
    daemon = start_daemon(gpus="rtx3060", env=env, self_test=True)
    wait_for_fault(daemon.machine)
    report = daemon.cli.json("run", footage.clip("source.mp4"), tmp_path / "out.m3u8", "--ladder",
                             "144,108")
    assert report["encoder"] == "nvenc" and not report["notes"]
    daemon.wait_until_tested()
    assert not daemon.devices()["gpu:0"].switched_off


def test_doctor_switches_a_feature_back_on(start_daemon):
    daemon = start_daemon(gpus="h100")
    daemon.machine.set_faults("smear with=vp8")
    assert b"switched off: vp8 decoding" in daemon.cli("doctor", status=None).stdout
    assert daemon.devices()["gpu:0"].switched_off == ["vp8 decoding"]
    daemon.machine.set_faults()
    daemon.cli("doctor")
    assert not daemon.devices()["gpu:0"].switched_off


def test_the_report_is_one_file_with_a_benchmark(private_cli, tmp_path):
    cli = private_cli("t4")
    assert b"wrote transcoded-report.json" in cli("doctor", "--report", cwd=tmp_path).stdout
    report = json.loads((tmp_path / "transcoded-report.json").read_text())
    assert report["healthy"] and report["version"] and report["devices"][0]["name"]
    assert {(speed["codec"], speed["preset"]) for speed in report["speeds"]} == {
        (codec, preset) for codec in ["h264", "hevc"] for preset in ["fastest", "balanced", "best"]}
    assert all(speed["frames_per_second"] > 0 for speed in report["speeds"])


def test_a_report_that_cannot_be_written(private_cli, tmp_path):
    done = private_cli("")("doctor", "--report", tmp_path / "missing/report.json", status=None)
    assert done.returncode != 0 and b"missing/report.json" in done.stderr
    private_cli("")("doctor", "--report", tmp_path, status=2)


def test_a_report_goes_through_a_link_or_to_stdout(private_cli, tmp_path):
    cli = private_cli("")
    (tmp_path / "link").symlink_to("/dev/stdout")
    assert b'"healthy"' in cli("doctor", "--report", tmp_path / "link").stdout
    assert (tmp_path / "link").is_symlink()
    assert json.loads(cli("doctor", "--report", "-").stdout)["healthy"]
