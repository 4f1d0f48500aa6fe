"""No one card, worker or file may cost a job that has nothing to do with it."""

import os
import signal

import pytest

from harness import PATIENCE, api, is_running, wait_until
from harness.api import pb
from harness.load import (children, refusal, run_job, start_job, wait_for_fault,
                          wait_for_state)
from harness.media import frames, psnr

# Not the size of a new worker's self-test, which would be held too.
HELD_SIZE = "336x192"
HOLD = f"hang call=nvEncEncodePicture nth=10 size={HELD_SIZE}"


def start_held_job(daemon, media, **start):
    """Starts a job that stands still halfway until the faults are cleared."""
    clip = media.clip(size=HELD_SIZE)
    daemon.machine.set_faults(HOLD)
    job = start_job(daemon, clip, **start)
    wait_for_fault(daemon.machine)
    return job


def wait_for_replacement(daemon, old):
    wait_until(lambda: daemon.devices()[old.id].worker_pid not in (0, old.worker_pid))
    assert wait_for_state(daemon, old.id, "READY").restarts == old.restarts + 1
    wait_until(lambda: not is_running(old.worker_pid), "the old worker to go")


@pytest.mark.parametrize("fault", ["crash", "sticky", "hang"])
def test_a_failed_worker_is_replaced_and_costs_no_job(start_daemon, media, tmp_path, fault):
    daemon = start_daemon("--hang-timeout", 3, gpus="l4,l4")
    old = daemon.devices()["gpu:0"]
    daemon.machine.set_faults(f"{fault} gpu=0 call=nvEncEncodePicture nth=10 times=1")
    result = run_job(daemon, media.clip(), output_path=str(tmp_path / "out.mp4"))
    assert daemon.machine.events("fault") and result.devices == ["gpu:1"]
    assert len(frames(tmp_path / "out.mp4")) == 25
    assert psnr(tmp_path / "out.mp4", media.clip()) > 30
    assert os.listdir(tmp_path) == ["out.mp4"]
    wait_for_replacement(daemon, old)


def test_a_job_on_a_named_gpu_waits_for_its_killed_worker(start_daemon, media):
    daemon = start_daemon(gpus="l4")
    old = daemon.devices()["gpu:0"]
    job = start_held_job(daemon, media, device="gpu:0")
    os.kill(old.worker_pid, signal.SIGKILL)
    daemon.machine.set_faults()
    assert (job().frames, job().devices) == (25, ["gpu:0"])
    wait_for_replacement(daemon, old)


def test_a_stopped_cpu_worker_is_replaced(start_daemon, media):
    daemon = start_daemon("--hang-timeout", 3)
    old = daemon.devices()["cpu"]
    os.kill(old.worker_pid, signal.SIGSTOP)
    assert run_job(daemon, media.clip()).frames == 25
    wait_for_replacement(daemon, old)


def test_a_card_that_hangs_while_starting_is_left_out(start_daemon, new_machine, media):
    machine = new_machine("l4,l4")
    machine.set_faults("hang gpu=0 call=cuInit")
    daemon = start_daemon("--start-timeout", 6, "--self-test-interval", 0.1, machine=machine,
                          wait=False)
    daemon.wait_until_listening()
    wait_for_state(daemon, "gpu:1", "READY")
    assert run_job(daemon, media.clip()).devices == ["gpu:1"]
    assert "--start-timeout" in wait_for_state(daemon, "gpu:0", "QUARANTINED").detail
    assert "gpu:0 is quarantined" in daemon.log()
    machine.set_faults()
    wait_for_state(daemon, "gpu:0", "READY")


@pytest.mark.parametrize("fault", ["sticky gpu=0", "lost gpu=0"])
def test_a_failing_card_is_quarantined_until_a_self_test_passes(start_daemon, media, fault):
    daemon = start_daemon("--self-test-interval", 0.1, gpus="l4,l4")
    daemon.machine.set_faults(fault)
    assert [run_job(daemon, media.clip()).devices for _ in range(2)] == [["gpu:1"]] * 2
    tests = wait_for_state(daemon, "gpu:0", "QUARANTINED").restarts
    wait_until(lambda: daemon.devices()["gpu:0"].restarts > tests + 1, "a self-test to fail")
    assert refusal(run_job, daemon, media.clip(), device="gpu:0")[1] == "DEVICE_UNAVAILABLE"
    daemon.machine.set_faults()
    wait_for_state(daemon, "gpu:0", "READY")
    assert run_job(daemon, media.clip(), device="gpu:0").frames == 25


def test_a_card_that_keeps_losing_workers_is_quarantined(start_daemon):
    daemon = start_daemon("--self-test-interval", 1000, gpus="l4")
    for _ in range(3):
        pid = wait_for_state(daemon, "gpu:0", "READY").worker_pid
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: daemon.devices()["gpu:0"].worker_pid != pid)
    assert daemon.devices()["gpu:0"].state == pb.Device.QUARANTINED


@pytest.mark.parametrize("call", ["cuMemAlloc", "cuvidCreateDecoder", "nvEncInitializeEncoder"])
def test_out_of_memory_means_wait(start_daemon, media, call):
    daemon = start_daemon(gpus="l4")
    old = daemon.devices()["gpu:0"]
    daemon.machine.set_faults(f"oom call={call} times=4")
    result = run_job(daemon, media.clip())
    assert daemon.machine.events("fault")
    assert (result.devices, result.decoder, result.encoder) == (["gpu:0"], "nvdec", "nvenc")
    assert daemon.devices()["gpu:0"].worker_pid == old.worker_pid


def test_an_input_that_kills_workers_fails_alone(start_daemon, media):
    daemon, killer = start_daemon(gpus="l4"), media.clip(size="352x288")
    neighbour = start_held_job(daemon, media, device="gpu:0")
    daemon.machine.set_faults(HOLD, "crash size=352x288")
    assert refusal(run_job, daemon, killer, device="gpu:0")[1] == "INPUT_KILLS_WORKER"
    assert [event["kind"] for event in daemon.machine.events("fault")].count("crash") == 3
    daemon.machine.set_faults("crash size=352x288")
    assert (neighbour().frames, neighbour().devices) == (25, ["gpu:0"])

    rescued = run_job(daemon, killer)
    assert rescued.devices == ["cpu"] and any("after failing" in note for note in rescued.notes)
    wait_for_state(daemon, "gpu:0", "READY")


def test_drain_empties_a_gpu_and_undo_returns_it(start_daemon, media):
    daemon = start_daemon(gpus="l4,l4")
    job = start_held_job(daemon, media, device="gpu:0")
    answer = daemon.stub.DrainDevice(pb.DrainDeviceRequest(device="gpu:0"), timeout=PATIENCE)
    assert answer.device.state == pb.Device.DRAINING
    daemon.machine.set_faults()
    assert job().devices == ["gpu:0"]
    wait_for_state(daemon, "gpu:0", "DRAINED")
    wait_until(lambda: not any(daemon.machine.status()[0][k] for k in ("decoders", "encoders")))
    assert [run_job(daemon, media.clip()).devices for _ in range(2)] == [["gpu:1"]] * 2
    assert refusal(run_job, daemon, media.clip(), device="gpu:0")[1] == "DEVICE_UNAVAILABLE"
    daemon.stub.DrainDevice(pb.DrainDeviceRequest(device="gpu:0", undo=True), timeout=PATIENCE)
    assert run_job(daemon, media.clip(), device="gpu:0").frames == 25


def test_sigterm_refuses_new_work_and_finishes_the_old(start_daemon, media):
    daemon = start_daemon(gpus="l4")
    workers, job = children(daemon.process.pid), start_held_job(daemon, media)
    daemon.process.terminate()
    wait_until(lambda: api.health(daemon.channel) == "NOT_SERVING")
    assert refusal(run_job, daemon, media.clip())[:2] == ("UNAVAILABLE", "SHUTTING_DOWN")
    daemon.machine.set_faults()
    assert job().frames == 25
    assert daemon.process.wait(PATIENCE) == 0
    assert workers and not any(map(is_running, workers))


def test_the_grace_period_ends(start_daemon, media, tmp_path):
    daemon = start_daemon("--grace-period", 0.2, gpus="l4")
    job = start_held_job(daemon, media, output_path=str(tmp_path / "out.mp4"))
    assert daemon.stop() == 0
    assert refusal(job)[1] == "SHUTTING_DOWN"
    assert not os.listdir(tmp_path)


def test_a_killed_daemon_leaves_no_worker_and_the_next_sweeps_up(start_daemon, media, tmp_path):
    daemon = start_daemon(gpus="l4")
    job = start_held_job(daemon, media, output_path=str(tmp_path / "out.mp4"))
    workers = children(daemon.process.pid)
    os.kill(daemon.devices()["gpu:0"].worker_pid, signal.SIGSTOP)
    daemon.process.kill()
    daemon.process.wait(PATIENCE)
    assert refusal(job)[0] == "UNAVAILABLE"
    wait_until(lambda: not any(map(is_running, workers)), "the workers to die")
    assert [name[0] for name in os.listdir(tmp_path)] == ["."]
    start_daemon("--state-dir", daemon.state_dir)
    assert not os.listdir(tmp_path)
