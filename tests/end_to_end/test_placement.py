"""Which device gets a job, and why."""

import pytest

from harness import wait_until
from harness.api import pb
from harness.load import OpenCall, children, refusal, run_job, start_job
from harness.media import psnr

FOUR = "l4,t4,h100,rtx3060"


def test_a_named_gpu_is_the_only_one_to_work(start_daemon, media):
    daemon = start_daemon(gpus="l4,l4,l4,l4")
    before = len(daemon.machine.events())
    for name in "gpu:2", daemon.devices()["gpu:2"].uuid.lower():
        result = run_job(daemon, media.clip(), device=name)
        assert (result.devices, result.decoder, result.encoder) == (["gpu:2"], "nvdec", "nvenc")
    assert {event["gpu"] for event in daemon.machine.events()[before:]} == {2}


def test_gpus_that_were_not_chosen_are_not_touched(start_daemon, media):
    daemon = start_daemon("--gpus", "2", gpus="l4,l4,l4,l4")
    assert list(daemon.devices()) == ["gpu:2", "cpu"]
    assert run_job(daemon, media.clip()).devices == ["gpu:2"]
    assert refusal(run_job, daemon, media.clip(), device="gpu:0")[1] == "UNKNOWN_DEVICE"
    assert daemon.machine.gpus_with("context_create") == {2}


@pytest.mark.parametrize("gpus", ["l4,l4,l4,l4", FOUR])
def test_eight_jobs_at_once_use_four_gpus(start_daemon, media, gpus):
    daemon, clip = start_daemon(gpus=gpus), media.clip()
    daemon.machine.set_faults("hang")
    jobs = [start_job(daemon, clip) for _ in range(8)]
    wait_until(lambda: daemon.running_tasks() == 8, "all jobs to run at once")
    daemon.machine.set_faults()
    assert {job().devices[0] for job in jobs} == {"gpu:0", "gpu:1", "gpu:2", "gpu:3"}


def test_the_first_request_waits_for_a_starting_gpu(start_daemon, new_machine, media):
    machine, clip = new_machine("l4"), media.clip()
    machine.set_faults("hang call=cuCtxCreate")
    daemon = start_daemon(machine=machine, wait=False)
    daemon.wait_until_listening()
    call = OpenCall(daemon, input_path=str(clip)).call
    assert next(call).progress.phase == pb.Progress.PHASE_QUEUED
    machine.set_faults()
    assert list(call)[-1].result.devices == ["gpu:0"]


@pytest.mark.parametrize("flags, gpus, why", [((), "", "no GPU"),
                                              (("--gpus", "none"), "l4", "--gpus none")])
def test_without_a_gpu_the_log_and_the_notes_say_so(start_daemon, media, flags, gpus, why):
    daemon = start_daemon(*flags, gpus=gpus)
    result = run_job(daemon, media.clip())
    assert result.devices == ["cpu"]
    assert any(why in note for note in result.notes)
    assert "everything runs in software" in daemon.log()
    assert not daemon.machine.events("context_create")


def test_notes_say_why_a_stage_ran_in_software(shared_daemon, media):
    daemon = shared_daemon(FOUR)
    result = run_job(daemon, media.clip(), device="gpu:2")
    assert (result.decoder, result.encoder) == ("nvdec", "libx264")
    assert any("gpu:2" in note and "NVENC" in note for note in result.notes)

    prores = media.clip("prores.mov", "-c:v", "prores", "-pix_fmt", "yuv422p10le")
    result = run_job(daemon, prores)
    assert result.encoder == "nvenc"
    assert any(note.startswith("decoded in software") for note in result.notes)


def test_av1_goes_only_to_the_card_that_encodes_it(shared_daemon, media):
    daemon = shared_daemon(FOUR)
    if "av1" not in [e.codec for e in daemon.devices()["gpu:0"].capabilities.encoders]:
        pytest.skip("AV1 on NVENC needs a build against SDK 12 or later")
    spec = {"renditions": [{"codec": "VIDEO_CODEC_AV1"}]}
    for job in [start_job(daemon, media.clip(), spec=spec) for _ in range(4)]:
        assert (job().devices, job().encoder) == (["gpu:0"], "nvenc")


def test_a_dry_run_gives_the_plan_and_does_nothing(shared_daemon, media, tmp_path):
    daemon = shared_daemon(FOUR)
    before = sum(device.finished_tasks for device in daemon.devices().values())
    result = run_job(daemon, media.clip(), output_path=str(tmp_path / "o.mp4"), validate_only=True)
    assert result.plan.steps and result.devices[0] in result.plan.placement_reason
    assert (result.decoder, result.encoder) == ("nvdec", "nvenc")
    assert sum(device.finished_tasks for device in daemon.devices().values()) == before
    assert not list(tmp_path.iterdir())


def test_another_programs_load_is_matched_by_uuid_and_avoided(start_daemon, media):
    daemon = start_daemon(gpus="l4,l4", env={"SIM_NVML_REVERSED": 1})
    free = wait_until(lambda: daemon.devices()["gpu:0"].free_memory_bytes)
    daemon.machine.set_faults("load gpu=0 decoder=95 encoder=95 memory_mb=4000")
    wait_until(lambda: daemon.devices()["gpu:0"].free_memory_bytes < free - 2**30, "a new reading")
    assert [run_job(daemon, media.clip()).devices for _ in range(3)] == [["gpu:1"]] * 3


def test_the_session_cap_makes_jobs_wait(start_daemon, media):
    daemon = start_daemon(gpus="rtx3060,rtx4070", env={"SIM_SESSION_CAP": 2, "SIM_SPEED": 0.01})
    clip = media.clip()
    assert {job().encoder for job in [start_job(daemon, clip) for _ in range(6)]} == {"nvenc"}
    assert daemon.machine.events("nvenc_refused")
    assert all(device.restarts == 0 for device in daemon.devices().values())


@pytest.mark.parametrize("live", [False, True])
def test_another_cards_idle_session_is_given_up(start_daemon, media, live):
    daemon = start_daemon("--idle-release", 1000, gpus="rtx3060,rtx3060",
                          env={"SIM_SESSION_CAP": 1})
    wait_until(lambda: all(d.capabilities.encoders for d in daemon.devices().values() if d.uuid))
    data = media.clip("clip.ts").read_bytes()
    for device in "gpu:0", "gpu:1", "gpu:0":
        result, _ = daemon.transcode(data, device=device, spec={"live": live}, output_name="o.ts")
        assert (result.encoder, result.frames) == ("nvenc", 25)


def test_more_renditions_than_sessions_still_finish(start_daemon, media):
    daemon = start_daemon(gpus="rtx3060", env={"SIM_SESSION_CAP": 2})
    result = run_job(daemon, media.clip(), spec={"renditions": [{}, {}, {}]})
    assert [file.encoder for file in result.files] == ["nvenc", "nvenc", "libx264"]
    assert any("sessions" in note for note in result.notes)


def test_a_live_stream_reserves_capacity_or_is_refused(start_daemon, media):
    daemon = start_daemon(gpus="t4")
    # A rate and a size that fill the card's encoder.
    start = {"input_path": str(media.clip(rate=240, audio=False)),
             "spec": {"live": True, "renditions": [{"height": 1080, "preset": "PRESET_BEST"}]}}
    daemon.machine.set_faults("hang")
    first = OpenCall(daemon, **start)
    first.close()
    wait_until(daemon.running_tasks)
    assert refusal(daemon.transcode, **start)[:2] == ("RESOURCE_EXHAUSTED", "NO_CAPACITY")
    first.call.cancel()
    daemon.machine.set_faults()
    wait_until(lambda: not daemon.running_tasks())
    assert daemon.transcode(**start, validate_only=True)[0].devices == ["gpu:0"]


@pytest.mark.parametrize("peer_access", [1, 0])
def test_a_job_across_two_gpus_has_a_worker_of_its_own(start_daemon, media, tmp_path, peer_access):
    daemon = start_daemon(gpus="h100,l4", env={"SIM_PEER_ACCESS": peer_access})
    standing, before = set(children(daemon.process.pid)), len(daemon.machine.events())
    result = run_job(daemon, media.clip(), device="gpu:1", decode_device="gpu:0",
                     output_path=str(tmp_path / "out.mp4"))
    assert result.devices == ["gpu:0", "gpu:1"]
    assert (result.decoder, result.encoder) == ("nvdec", "nvenc")
    assert psnr(tmp_path / "out.mp4", media.clip()) > 30
    events = daemon.machine.events()[before:]
    assert {e["gpu"] for e in events if e["event"] == "nvdec_create"} == {0}
    assert {e["gpu"] for e in events if e["event"] == "nvenc_initialize"} == {1}
    assert not standing & {event["pid"] for event in events}
    wait_until(lambda: set(children(daemon.process.pid)) == standing, "its worker to end")
