"""The H.264 encoder on the CUDA cores. It is slow on the simulated driver, so videos are tiny."""

import os

import pytest

from harness.footage import H264, caption
from harness.jobs import FileCalls, jobs_of, kill, state_of, wait_until_stopped
from harness.media import ffprobe
from harness.numbered import numbered_clip, numbers
from harness.package import Package
from harness.playback import Playback
from harness.splitting import assert_same_as_whole

pytest_plugins = ["harness.media_fixtures"]

FAST = ("--preset", "fast")
CUDA = ("--encoder", "cuda")
ONE_CORE = len(os.sched_getaffinity(0)) == 1


@pytest.fixture
def h100(shared_daemon):
    return shared_daemon("h100")


@pytest.fixture
def source(footage):
    return footage.clip("source.mp4", size="160x90")


@pytest.fixture
def run(source, tmp_path):
    """run(daemon, *flags): the output's Playback, which shows every frame."""
    def transcode(daemon, *flags, source=source, to="mp4"):
        path = tmp_path / f"out.{to}"
        output = Playback(path, daemon.cli.json("run", source, path, *flags))
        assert output.numbers == list(range(25))
        return output
    return transcode


def test_auto_uses_it_at_the_fast_presets_on_a_card_without_nvenc(h100, run, source):
    output = run(h100, *FAST)
    output.assert_shows(range(25))
    assert output.stages == ("nvdec", "cuda", "cuda") and not output.notes
    assert output.video["profile"] == "High" and "B" in {f["pict_type"] for f in output.frames}
    assert h100.cli.json("run", source, output.path, *FAST, "--dry-run")["encoder"] == "cuda"
    assert b"cuda-h264" in h100.cli("devices").stdout
    assert h100.devices()["gpu:0"].capabilities.multiprocessors == 132


@pytest.mark.parametrize("flags, why", [
    ((), "at this preset"), ((*FAST, "--profile", "baseline"), "no baseline")])
def test_auto_says_why_it_used_software(h100, run, flags, why):
    output = run(h100, *flags)
    assert output.stages[2] == "libx264" and why in output.notes


def test_auto_uses_it_for_a_size_that_nvenc_cannot_do(shared_daemon, run):
    assert run(shared_daemon("l4"), *FAST, "--height", 36).stages[2] == "cuda"


def test_it_can_be_named_beside_nvenc_and_after_a_software_decoder(shared_daemon, footage, run):
    assert run(shared_daemon("l4"), *FAST).stages[2] == "nvenc"
    lossless = footage.clip("source.mkv", size="160x90", codec=("-c:v", "ffv1"))
    assert run(shared_daemon("l4"), *CUDA, source=lossless).stages == ("ffv1", "cuda", "cuda")


def test_a_private_daemon_starts_its_gpu_for_it(private_cli, source, tmp_path):
    assert private_cli("h100").json("run", source, tmp_path / "o.mp4", *CUDA)["encoder"] == "cuda"


def test_keyframes_profile_level_and_tuning(h100, run):
    output = run(h100, *CUDA, "--keyframe-interval", 0.4, "--profile", "main", "--level", "3.1",
                 "--tune", "bf=0", to="ts")
    assert output.keyframes == [0, 10, 20]
    assert (output.video["profile"], output.video["level"]) == ("Main", 31)
    assert {frame["pict_type"] for frame in output.frames} == {"I", "P"}


def test_each_caption_stays_on_its_own_frame(h100, footage, run):
    output = run(h100, *CUDA, "--height", 72, source=footage.captioned(H264), to="mkv")
    assert output.captions() == [caption(n) for n in range(25)]


def test_a_cap_holds_across_the_seams(h100, media, tmp_path):
    source = media.clip("noisy.mp4", "-vf", "noise=alls=30:allf=t", size="96x64", seconds=20,
                        rate=5, audio=False)
    report = h100.cli.json("run", source, tmp_path / "out.mp4", *CUDA, "--quality", 5,
                           "--max-bitrate", "40k")
    assert report["parts"] == 2 or ONE_CORE
    rate, buffer = 40e3, 80e3
    packets = ffprobe(tmp_path / "out.mp4", "-show_entries", "packet=size")["packets"]
    held = buffer
    for packet in packets:
        held = min(held + rate / 5, buffer) - 8 * int(packet["size"])
        assert held >= 0
    assert sum(8 * int(packet["size"]) for packet in packets) > rate * 20 / 2


def test_its_parts_join_into_the_same_video(h100, media, tmp_path):
    source = numbered_clip(media, seconds=24, audio=True)
    result = assert_same_as_whole(h100, source, tmp_path, *FAST)
    assert result["encoder"] == "cuda" and (result["parts"] > 1 or ONE_CORE)


def test_its_parts_may_be_shorter_than_those_of_x264(start_daemon, media):
    cli = start_daemon(gpus="h100").cli
    job = "run", media.clip(size="64x36", seconds=24), os.devnull, "--height", 360, "--dry-run"
    assert cli.json(*job, *FAST)["parts"] > cli.json(*job)["parts"]


@pytest.mark.parametrize("flags", [(), ("--live",)])
def test_a_ladder(h100, footage, tmp_path, flags):
    source = footage.with_sound("source.ts", size="160x90")
    report = h100.cli.json("run", source, tmp_path / "out.m3u8", *FAST, "--ladder", "90,54",
                           "--segment-duration", 1, *flags)
    assert report["encoder"] == "cuda" and not report["notes"]
    variants = Package(tmp_path / "out.m3u8").variants
    assert [rung.durations for rung in variants] == [pytest.approx([1, 1])] * 2
    for rung in variants:
        assert Playback(rung.alone(1, tmp_path)).numbers == list(range(25, 50))


def test_a_live_stream_has_no_b_frames(h100, run):
    output = run(h100, *FAST, "--live", to="ts")
    assert output.stages[2] == "cuda"
    assert {frame["pict_type"] for frame in output.frames} == {"I", "P"}


def test_it_takes_the_overflow_from_nvenc(start_daemon, run):
    daemon = start_daemon(gpus="rtx3060", env={"SIM_SESSION_CAP": 1})
    daemon.machine.set_faults("load gpu=0 sessions=1")
    for flags in (), ("--live",):
        output = run(daemon, *FAST, *flags, to="ts")
        assert output.stages[2] == "cuda" and "too few NVENC sessions" in output.notes


def assert_left_for_x264(output, why):
    assert output.stages[0] == "nvdec" and why in output.notes
    assert output.stages[2] == "libx264" and b"x264" in output.path.read_bytes()


@pytest.mark.parametrize("megabytes, flags", [
    (150, ()), (150, ("--device", "gpu:0")), (30, ("--live",))])
def test_a_card_with_too_little_memory_for_it_still_decodes(start_daemon, footage, run, megabytes,
                                                            flags):
    daemon = start_daemon(gpus="h100", env={"SIM_MEMORY_MB": megabytes})
    output = run(daemon, *FAST, *flags, source=footage.clip("hd.mp4", size="1280x720"), to="ts")
    assert_left_for_x264(output, "too little memory")


@pytest.mark.parametrize("flags", [("--device", "gpu:0"), ("--live",)])
def test_a_card_that_cannot_load_it_still_decodes(start_daemon, run, flags):
    daemon = start_daemon(gpus="h100")
    run(daemon, "--height", 72)  # Loads the other kernels.
    daemon.machine.set_faults("error call=cuModuleLoadData code=222")
    output = run(daemon, *FAST, *flags, to="ts")
    assert_left_for_x264(output, "failed with")


@pytest.mark.parametrize("name", ["poster.jpg", "%02d.jpg"])
@pytest.mark.parametrize("flags, encoder", [
    ((), "cuda"), (CUDA, "cuda"), (("--encoder", "software"), "mjpeg"),
    (("--device", "cpu"), "mjpeg")])
def test_jpegs_are_reported_as_they_are_made(h100, source, tmp_path, name, flags, encoder):
    for dry_run in (), ("--dry-run",):
        report = h100.cli.json("run", source, tmp_path / name, *flags, *dry_run)
        assert report["encoder"] == encoder and not report["notes"]


def test_it_can_be_named_for_a_chosen_poster(h100, source, tmp_path):
    report = h100.cli.json("run", source, tmp_path / "out.jpg", "--poster-at", "auto", *CUDA)
    assert report["encoder"] == "cuda"


def test_jpegs_go_back_to_software_on_a_card_without_room(start_daemon, source, tmp_path):
    daemon = start_daemon(gpus="h100", env={"SIM_MEMORY_MB": 60})
    report = daemon.cli.json("run", source, tmp_path / "out.jpg", "--height", 2160)
    assert (report["decoder"], report["encoder"]) == ("nvdec", "mjpeg")
    assert "too little memory" in report["notes"][0]


@pytest.mark.parametrize("gpus, name, flags, words", [
    ("", "out.mp4", (), b"there is no GPU"),
    ("", "out.ts", ("--live",), b"there is no GPU"),
    ("h100", "out.mp4", ("--device", "cpu"), b"the CPU was asked for too"),
    ("h100", "out.mp4", ("--codec", "hevc"), b"only H.264"),
    ("h100", "out.png", (), b"only H.264 and JPEG"),
    ("", "out.jpg", (), b"there is no GPU"),
    ("t4,t4", "out.mp4", ("--device", "gpu:0", "--decode-device", "gpu:1"), b"another GPU")])
def test_it_is_not_replaced_when_it_was_asked_for(shared_daemon, source, tmp_path, gpus, name,
                                                  flags, words):
    done = shared_daemon(gpus).cli("run", source, tmp_path / name, *CUDA, *flags, status=2)
    assert words in done.stderr and not list(tmp_path.iterdir())


def test_a_durable_job_does_not_wait_for_a_gpu_that_cannot_come(daemon, source, tmp_path):
    job = daemon.cli("submit", source, tmp_path / "out.mp4", *CUDA)
    assert b"CUDA encoder" in daemon.cli("watch", job.stdout.strip(), status=2).stderr


def test_a_failed_self_test_switches_it_off(new_machine, start_daemon, run, source, tmp_path):
    machine = new_machine("h100")
    # After the launches that test the scaling kernels.
    machine.set_faults("misfire nth=16")
    daemon = start_daemon(machine=machine, self_test=True)
    daemon.wait_until_tested()
    machine.set_faults()
    assert daemon.devices()["gpu:0"].switched_off == ["h264 CUDA encoding", "mjpeg CUDA encoding"]
    output = run(daemon, *FAST)
    assert output.stages == ("nvdec", "cuda", "libx264") and "switched off" in output.notes
    assert b"switched off" in daemon.cli("run", source, tmp_path / "o.mp4", *CUDA, status=2).stderr
    daemon.cli("doctor")
    assert run(daemon, *FAST).stages[2] == "cuda"


@pytest.mark.parametrize("before, after, encoder, resumes", [
    ("h100", "l4", "cuda", True), ("", "h100", "libx264", True), ("h100", "", "libx264", False)])
def test_a_resumed_job_keeps_to_one_encoder(start_daemon, media, tmp_path, tmp_path_factory,
                                            before, after, encoder, resumes):
    calls = FileCalls(tmp_path_factory, "fsync */.transcoded-job-*/1-*[0-9]", 2)
    first = start_daemon(gpus=before, env=calls.env)
    first.cli.start("submit", numbered_clip(media, seconds=130, rate=1), tmp_path / "out.mp4",
                    *FAST)
    wait_until_stopped(first)
    kill(first)
    second = start_daemon("--state-dir", first.state_dir, gpus=after)
    job = jobs_of(second).end_of(jobs_of(second).list()[0].id)
    assert (state_of(job), job.result.encoder) == ("SUCCEEDED", encoder)
    assert ("resuming with 1 tasks done" in second.log()) == resumes
    assert numbers(tmp_path / "out.mp4") == list(range(130))
