"""`transcode-cli doctor`, on simulated machines with each thing that can be wrong."""

import pytest

from harness import BUILD

OK, WARNING, FAILURE = "SEVERITY_OK", "SEVERITY_WARNING", "SEVERITY_FAILURE"


def doctor(cli, status):
    """{(device, check): finding}."""
    report = cli.json("doctor", status=status)
    assert report["healthy"] == (status == 0)
    for finding in report["findings"]:
        assert bool(finding["remedy"]) == (finding["severity"] != OK), finding
    return {(finding["device"], finding["check"]): finding for finding in report["findings"]}


def says(finding, severity, words):
    assert finding["severity"] == severity, finding
    assert words in finding["detail"] + finding["remedy"], finding


def without(folder, *libraries):
    """The environment of a machine on which these cannot be loaded."""
    for library in libraries:
        (folder / library).touch()
    return {"LD_LIBRARY_PATH": f"{folder}:{BUILD / 'sim'}"}


def test_each_gpu_decodes_converts_and_encodes(private_cli):
    cli = private_cli("l4,h100")
    found = doctor(cli, 0)
    says(found["", "driver"], OK, "2 GPUs")
    for gpu in ["gpu:0", "gpu:1"]:
        says(found[gpu, "decode"], OK, "pictures are right in h264 decoding, hevc decoding")
        says(found[gpu, "kernels"], OK, "right")
        says(found[gpu, "cuda"], OK, "pictures are right in h264 CUDA encoding")
    says(found["gpu:0", "encode"], OK, "h264 lookahead")
    says(found["gpu:0", "sessions"], OK, "16")
    says(found["gpu:1", "encode"], WARNING, "the card has no encoder")
    assert {e["gpu"] for e in cli.machine.events("nvdec_destroy") if e["pictures"]} == {0, 1}
    assert {e["gpu"] for e in cli.machine.events("nvenc_close") if e["pictures"]} == {0}


def test_the_report_for_people(private_cli):
    lines = [line.split() for line in private_cli("h100")("doctor").stdout.decode().splitlines()]
    assert [line[:3] for line in lines[:-1]] == [
        ["machine", "driver", "ok"], ["gpu:0", "card", "ok"], ["gpu:0", "decode", "ok"],
        ["gpu:0", "kernels", "ok"], ["gpu:0", "cuda", "ok"], ["gpu:0", "encode", "warning"]]
    assert lines[-1][0] == "remedy"


def test_no_gpu_is_a_warning(private_cli, start_daemon, tmp_path):
    says(doctor(private_cli(""), 0)["", "driver"], WARNING, "shows no GPU")
    no_driver = private_cli("t4", without(tmp_path, "libcuda.so.1", "libnvidia-ml.so.1"))
    says(doctor(no_driver, 0)["", "driver"], WARNING, "install its driver")
    unused = start_daemon("--gpus", "none", gpus="t4")
    says(doctor(unused.cli, 0)["", "gpus"], WARNING, "--gpus none")


def test_no_video_capability(private_cli, tmp_path):
    missing = without(tmp_path, "libnvcuvid.so.1", "libnvidia-encode.so.1", "libnvidia-ml.so.1")
    found = doctor(private_cli("t4", missing), 1)
    for check in ["decode", "encode"]:
        says(found["gpu:0", check], FAILURE, "NVIDIA_DRIVER_CAPABILITIES=compute,video,utility")
    says(found["gpu:0", "kernels"], OK, "right")
    says(found["", "nvml"], WARNING, "utility")


def test_a_driver_older_than_the_headers(private_cli):
    found = doctor(private_cli("t4", {"SIM_NVENC_VERSION": "9.1"}), 1)
    says(found["gpu:0", "encode"], FAILURE, "the driver has NVENC 9.1")
    says(found["gpu:0", "encode"], FAILURE, "Update the NVIDIA driver")
    says(found["gpu:0", "encode"], FAILURE, "550 or later")
    says(found["gpu:0", "decode"], OK, "right")


def test_a_driver_older_than_the_kernels(private_cli):
    found = doctor(private_cli("t4", {"SIM_FAULTS": "error call=cuModuleLoadData code=222"}), 1)
    says(found["gpu:0", "card"], FAILURE, "Update the NVIDIA driver")
    says(found["gpu:0", "state"], WARNING, "quarantined")


def test_a_container_with_only_some_gpus(private_cli):
    faults = "error call=cuvidGetDecoderCaps code=100;error call=nvEncOpenEncodeSessionEx code=2"
    found = doctor(private_cli("l4", {"SIM_FAULTS": faults}), 1)
    for check in ["decode", "encode"]:
        says(found["gpu:0", check], FAILURE, "all of the host's GPUs")


def test_the_session_cap(start_daemon):
    daemon = start_daemon(gpus="rtx3060", env={"SIM_SESSION_CAP": 5})
    found = doctor(daemon.cli, 0)
    says(found["gpu:0", "encode"], OK, "right")
    says(found["gpu:0", "sessions"], WARNING, "it had 5 free")
    daemon.machine.set_faults("load gpu=0 sessions=5")
    says(doctor(daemon.cli, 0)["gpu:0", "encode"], WARNING, "stop other programs that encode")


def test_wrong_pictures_are_found(private_cli):
    found = doctor(private_cli("t4", {"SIM_FAULTS": "misfire"}), 1)
    says(found["gpu:0", "kernels"], FAILURE, "gave wrong pictures")


@pytest.mark.parametrize("fault", ["hang", "crash"])
def test_a_bad_card_spares_the_daemon_and_the_next_card(start_daemon, fault):
    daemon = start_daemon("--start-timeout", 8, gpus="h100,h100")
    workers = [device.worker_pid for device in daemon.devices().values()]
    daemon.machine.set_faults(f"{fault} gpu=0")
    found = doctor(daemon.cli, 1)
    says(found["gpu:0", "worker"], FAILURE, "did not finish")
    says(found["gpu:1", "kernels"], OK, "right")
    assert workers == [device.worker_pid for device in daemon.devices().values()]
