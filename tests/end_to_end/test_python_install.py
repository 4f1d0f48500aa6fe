"""The Python package installs with pip, and works outside the checkout.

The environments see the system's grpcio, protobuf and setuptools, so that no network is needed.
"""

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import venv
import zipfile

import pytest

from harness import PATIENCE, SOURCE, wait_until
from harness.media import video

for module in "pip", "setuptools", "wheel":
    if not importlib.util.find_spec(module):
        pytest.skip(f"Python has no {module}", allow_module_level=True)

OFFLINE = "--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"
SCRIPT = """
import signal, sys, transcoded
# A shell's background job inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
assert transcoded.__file__.startswith(sys.prefix)
with transcoded.Client() as client:
    client.run(sys.argv[1], "out.mp4", height=64, device=sys.argv[2])
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def copy_source(folder):
    """What the package is built from. A build writes beside its source, so it gets a copy."""
    for name in "client/python", "proto":
        shutil.copytree(SOURCE / name, folder / name, symlinks=True,
                        ignore=shutil.ignore_patterns("build", "dist", "*.egg-info", "*_pb2.*"))
    shutil.copy(SOURCE / "LICENSE", folder)
    return folder


def install(requirement, folder):
    """Returns the Python of a new environment."""
    venv.create(folder, system_site_packages=True, symlinks=True)
    run(folder / "bin/python", "-m", "pip", "install", *OFFLINE, requirement)
    return folder / "bin/python"


def environment(daemon):
    return {**os.environ, "TRANSCODE_SERVER": daemon.address}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """It is built from an sdist, with the checkout gone."""
    checkout, made = copy_source(tmp_path_factory.mktemp("source")), tmp_path_factory.mktemp("made")
    run(sys.executable, "-c", "import sys, setuptools.build_meta as m; m.build_sdist(sys.argv[1])",
        made, cwd=checkout / "client/python")
    shutil.rmtree(checkout)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", *OFFLINE, *made.glob("*.gz"), cwd=made)
    [built] = made.glob("transcoded-*-py3-none-any.whl")
    return built


def test_a_wheel_installs_and_transcodes_and_ctrl_c_cancels(wheel, slow_daemon, media, tmp_path):
    names = zipfile.ZipFile(wheel).namelist()
    assert {"transcoded/py.typed", "transcode/v1/py.typed", "transcode/v1/spec_pb2.pyi"} <= {*names}
    assert any(name.endswith("/LICENSE") for name in names)
    python = install(wheel, tmp_path / "environment")
    (folder := tmp_path / "work").mkdir()
    options = {"cwd": folder, "env": environment(slow_daemon)}
    run(python, "-c", SCRIPT, media.clip(), "cpu", **options)
    assert video(folder / "out.mp4")["height"] == 64

    earlier = (folder / "out.mp4").read_bytes()
    with subprocess.Popen([python, "-c", SCRIPT, media.clip(seconds=9, audio=False), "gpu:0"],
                          stderr=subprocess.PIPE, text=True, **options) as script:
        try:
            wait_until(slow_daemon.running_tasks, "the job to start")
            script.send_signal(signal.SIGINT)
            assert script.communicate(timeout=PATIENCE)[1].endswith("KeyboardInterrupt\n")
        finally:
            script.kill()
    wait_until(lambda: not slow_daemon.running_tasks() and os.listdir(folder) == ["out.mp4"])
    assert (folder / "out.mp4").read_bytes() == earlier


def test_a_git_url_installs_and_transcodes(daemon, media, tmp_path):
    checkout = copy_source(tmp_path / "source")
    for words in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "The package"]:
        run("git", "-c", "user.name=A", "-c", "user.email=a@example.com", *words, cwd=checkout)
    python = install(f"git+file://{checkout}#subdirectory=client/python", tmp_path / "environment")
    shutil.rmtree(checkout)
    run(python, "-c", SCRIPT, media.clip(), "cpu", cwd=tmp_path, env=environment(daemon))
    assert video(tmp_path / "out.mp4")["height"] == 64
