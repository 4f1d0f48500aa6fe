"""The benchmark and the installed client library still work."""

import json
import os
import re
import subprocess
import sys

import pytest

from harness import BUILD, PATIENCE, SOURCE
from harness.media import video


def test_benchmark(new_machine, tmp_path):
    # FFmpeg's own kernels cannot run on the simulated driver, so its GPU path is left out.
    subprocess.run([sys.executable, SOURCE / "tests/bench/benchmark.py", "clips", "--smoke",
                    "--bin", BUILD / "bin", "--sides", "ours", "ffmpeg-cpu", "--device", "gpu:0",
                    "--json", tmp_path / "run.json"],
                   env=new_machine("h100").env, check=True, timeout=PATIENCE)
    run = json.loads((tmp_path / "run.json").read_text())
    clips = run["workloads"]["clips"]
    assert run["host"]["simulated"] and clips["against"] == "ffmpeg-cpu" and clips["ratio"] > 0
    assert clips["sides"]["ours"]["stages"] == ["gpu:0: nvdec > cuda > libx264"]
    for side in clips["sides"].values():
        assert side["quality"][0]["frames"] == 120 and side["quality"][0]["psnr"] > 30


@pytest.mark.parametrize("gpus, stages", [("l4", ["gpu:0: nvdec > cuda > nvenc"]), ("h100", None)])
def test_the_benchmark_takes_nvenc_where_there_is_one(new_machine, tmp_path, gpus, stages):
    subprocess.run([sys.executable, SOURCE / "tests/bench/benchmark.py", "nvenc-one-clip",
                    "--smoke", "--bin", BUILD / "bin", "--sides", "ours", "--no-quality",
                    "--json", tmp_path / "run.json"],
                   env=new_machine(gpus).env, check=True, timeout=PATIENCE)
    measured = json.loads((tmp_path / "run.json").read_text())["workloads"].get("nvenc-one-clip")
    assert stages == (measured and measured["sides"]["ours"]["stages"])


def test_the_manuals_example_builds_against_the_installed_library(daemon, media, tmp_path):
    if re.search(r"TRANSCODED_SANITIZE:STRING=\w", (BUILD / "CMakeCache.txt").read_text()):
        pytest.skip("a sanitized library is not for installing")

    def run(*command, **options):
        return subprocess.check_output(command, cwd=tmp_path, timeout=PATIENCE, **options)

    example = re.search(r"```cpp\n(.*?)```", (SOURCE / "docs/api.md").read_text(), re.DOTALL)[1]
    (tmp_path / "example.cc").write_text(example)
    run("cmake", "--install", BUILD / "client", "--prefix", tmp_path / "prefix")
    package = next(tmp_path.rglob("transcoded-client.pc"))
    flags = run("pkg-config", "--cflags", "--libs", "transcoded-client", text=True,
                env={**os.environ, "PKG_CONFIG_PATH": str(package.parent)})
    run("c++", "-std=c++20", "example.cc", *flags.split())
    assert run("./a.out", daemon.address, media.clip(), "out.mp4").endswith(b"25 frames\n")
    assert video(tmp_path / "out.mp4")["height"] == 360
