"""The daemon that transcode-cli starts when there is no server."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, is_running, wait_until
from harness.cli import CLI
from harness.media import frames

LARGE = ("--height", 2160, "--preset", "best")


def family(pid):
    """A process's descendants."""
    children = [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children")
                for child in path.read_text().split()]
    return children + [member for child in children for member in family(child)]


def test_a_small_job_does_not_wait_for_cuda(private_cli, media, tmp_path):
    cli = private_cli("t4", {"SIM_FAULTS": "hang call=cuInit"})
    answer = cli.json("run", media.clip(), tmp_path / "out.mp4")
    assert (answer["devices"], answer["encoder"]) == (["cpu"], "libx264")
    assert "no GPU was looked for" in answer["notes"][0]
    assert len(frames(tmp_path / "out.mp4")) == 25 and not cli.machine.events()
    plan = cli.json("run", media.clip(), tmp_path / "out.mp4", "--dry-run")["plan"]
    assert "too small" in plan["placement_reason"]


@pytest.mark.parametrize("gpus, device", [("t4", "gpu:0"), ("", "cpu")])
def test_a_larger_job_starts_the_gpus(private_cli, media, gpus, device):
    answer = private_cli(gpus).json("run", media.clip(), os.devnull, "--dry-run", *LARGE)
    assert answer["devices"] == [device] and "too small" not in str(answer)


def test_a_live_stream_of_any_size_starts_the_gpus(private_cli, media, tmp_path):
    answer = private_cli("t4").json("run", media.clip(), tmp_path / "out.ts", "--live")
    assert (answer["devices"], answer["encoder"]) == (["gpu:0"], "nvenc")
    assert len(frames(tmp_path / "out.ts")) == 25


@pytest.mark.parametrize("flags", [LARGE, ["--live"]], ids=["large", "live"])
def test_a_job_that_waits_for_a_hung_driver_can_be_cancelled(private_cli, media, tmp_path, flags):
    cli = private_cli("t4", {"SIM_FAULTS": "hang call=cuInit"})
    process = cli.start("run", media.clip(), tmp_path / "out.mp4", *flags)
    wait_until(lambda: cli.machine.events("fault"), "the driver to hang")
    others = family(process.pid)
    # A live source would be left waiting.
    assert not any(b"--channel" in Path(f"/proc/{pid}/cmdline").read_bytes() for pid in others)
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == -signal.SIGINT
    wait_until(lambda: not any(map(is_running, others)), "the daemon to go")
    assert not os.listdir(cli.tmpdir) and not os.listdir(tmp_path)


def test_it_uses_a_gpu_and_is_gone_afterwards(private_cli, media, tmp_path):
    cli = private_cli("t4")
    answer = cli.json("run", media.clip(), tmp_path / "out.mp4", "--encoder", "nvenc")
    assert (answer["devices"], answer["encoder"]) == (["gpu:0"], "nvenc")
    assert len(frames(tmp_path / "out.mp4")) == 25
    assert not os.listdir(cli.tmpdir)
    wait_until(lambda: not any(is_running(e["pid"]) for e in cli.machine.events()), "the workers")


@pytest.mark.parametrize("device, touched", [("gpu:1", {1}), ("cpu", set())])
def test_it_touches_only_the_gpu_named(private_cli, media, device, touched):
    cli = private_cli("t4,t4,t4")
    assert cli.json("run", media.clip(), os.devnull, "--device", device)["devices"] == [device]
    assert cli.machine.gpus_with("context_create") == touched


def test_a_gpu_that_is_not_there_is_wrong_usage(private_cli, media):
    cli = private_cli("t4")
    answer = cli.json("run", media.clip(), os.devnull, "--device", "gpu:3", status=2)
    assert answer["error"]["reason"] == "UNKNOWN_DEVICE" and not os.listdir(cli.tmpdir)


def test_devices_waits_for_every_card(private_cli):
    done = private_cli("t4,l4")("devices")
    assert done.stdout.count(b"READY") == 3 and not done.stderr


def test_a_temporary_folder_too_deep_for_a_socket(private_cli, media, tmp_path):
    deep = tmp_path / ("100% deep? " * 20)
    deep.mkdir()
    assert private_cli().json("probe", media.clip(), env={"TMPDIR": str(deep)})["tracks"]
    assert not os.listdir(deep)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_client(private_cli, media, tmp_path, number):
    cli = private_cli("t4", {"SIM_SPEED": 0.0005})
    process = cli.start("run", media.clip(seconds=8), tmp_path / "out.mp4", "--device", "gpu:0",
                        start_new_session=True)
    wait_until(lambda: any(e["width"] == 320 for e in cli.machine.events("nvdec_create")), "work")
    others = family(process.pid)
    assert len(others) >= 3
    os.killpg(process.pid, number)
    assert process.wait(PATIENCE) == -number
    assert number == signal.SIGKILL or not os.listdir(cli.tmpdir)
    wait_until(lambda: not any(map(is_running, others)), "the daemon to go")
    assert not os.listdir(cli.tmpdir) and not os.listdir(tmp_path)


def test_no_daemon_to_start_is_exit_4(private_cli, tmp_path):
    cli, alone = private_cli(), shutil.copy(CLI, tmp_path)
    done = cli("devices", executable=alone, env={"PATH": str(tmp_path)}, status=4)
    assert b"transcoded" in done.stderr and not os.listdir(cli.tmpdir)
    cli("devices", executable=alone, env={"PATH": str(CLI.parent)})


def test_with_no_server_named_the_service_comes_first(shared_daemon, new_machine):
    # In a namespace with an empty /run, so that no service of this machine is met.
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    setup = "mount -t tmpfs none /run; mkdir /run/transcoded"
    if subprocess.run([*isolated, setup], capture_output=True, timeout=PATIENCE).returncode != 0:
        pytest.skip("this machine does not allow mount namespaces")
    script = f'{setup}; "$0" devices; ln -s "$1" /run/transcoded/transcoded.sock; "$0" devices'
    shown = subprocess.check_output([*isolated, script, CLI, shared_daemon("l4").socket],
                                    env=new_machine("t4").env, timeout=PATIENCE)
    assert shown.index(b"Tesla T4") < shown.index(b"NVIDIA L4")
