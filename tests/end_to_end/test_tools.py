"""The benchmark still works, and the source keeps a rule that no compiler checks."""

import collections
import json
import re
import subprocess
import sys

import pytest

from harness import BUILD, PATIENCE, SOURCE


def test_benchmark(new_machine, tmp_path):
    # FFmpeg's own kernels cannot run on the simulated driver, so its GPU path is left out.
    subprocess.run([sys.executable, SOURCE / "tests/bench/benchmark.py", "clips", "--smoke",
                    "--bin", BUILD / "bin", "--sides", "ours", "ffmpeg-cpu", "--device", "gpu:0",
                    "--json", tmp_path / "run.json"],
                   env=new_machine("h100").env, check=True, timeout=PATIENCE)
    run = json.loads((tmp_path / "run.json").read_text())
    clips = run["workloads"]["clips"]
    assert run["host"]["simulated"] and clips["against"] == "ffmpeg-cpu" and clips["ratio"] > 0
    assert clips["sides"]["ours"]["stages"] == ["gpu:0: nvdec > cuda > cuda"]
    for side in clips["sides"].values():
        assert side["quality"][0]["frames"] == 120 and side["quality"][0]["psnr"] > 30


def test_the_comparison_of_compression(new_machine, tmp_path):
    clip = tmp_path / "a clip.mkv"
    subprocess.run(["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "testsrc2=96x64:d=0.4", clip],
                   check=True, timeout=PATIENCE)
    printed = subprocess.run(
        [sys.executable, SOURCE / "tests/bench/rate_quality.py", clip, "--bin", BUILD / "bin",
         "--svg", tmp_path / "curves.svg"], env=new_machine("h100").env, check=True,
        timeout=PATIENCE, capture_output=True, text=True).stdout
    superfast, veryfast, _ = map(float, re.findall(r"^a clip +(\S+)%", printed, re.MULTILINE))
    assert superfast < veryfast < 30
    assert (tmp_path / "curves.svg").read_text().count("<polyline") == 4


def test_the_benchmark_draws_the_same_on_both_sides(new_machine, tmp_path):
    subprocess.run([sys.executable, SOURCE / "tests/bench/benchmark.py", "burn-in", "sprites",
                    "--smoke", "--bin", BUILD / "bin", "--sides", "ours", "ffmpeg-cpu",
                    "--json", tmp_path / "run.json"],
                   env=new_machine("h100").env, check=True, timeout=PATIENCE)
    workloads = json.loads((tmp_path / "run.json").read_text())["workloads"]
    ours, theirs = (side["quality"][0]["psnr"] for side in workloads["burn-in"]["sides"].values())
    assert ours == pytest.approx(theirs, abs=1) and workloads["sprites"]["ratio"] > 0


@pytest.mark.parametrize("gpus, stages", [("l4", ["gpu:0: nvdec > cuda > nvenc"]), ("h100", None)])
def test_the_benchmark_takes_nvenc_where_there_is_one(new_machine, tmp_path, gpus, stages):
    subprocess.run([sys.executable, SOURCE / "tests/bench/benchmark.py", "nvenc-one-clip",
                    "--smoke", "--bin", BUILD / "bin", "--sides", "ours", "--no-quality",
                    "--json", tmp_path / "run.json"],
                   env=new_machine(gpus).env, check=True, timeout=PATIENCE)
    measured = json.loads((tmp_path / "run.json").read_text())["workloads"].get("nvenc-one-clip")
    assert stages == (measured and measured["sides"]["ours"]["stages"])


def test_the_benchmark_of_play_on_demand(new_machine):
    printed = subprocess.run(
        [sys.executable, SOURCE / "tests/bench/play.py", "--smoke", "--bin", BUILD / "bin",
         "--sides", "ours", "ffmpeg-cpu", "--seeks", "3", "--viewers", "2", "--seconds", "1"],
        env=new_machine("h100").env, check=True, timeout=PATIENCE, stdout=subprocess.PIPE,
        text=True).stdout
    assert re.findall(r"^(\S+) +with-batch +seeks (\d+)", printed, re.MULTILINE) == [
        ("ours", "3"), ("ffmpeg-cpu", "1")]
    assert "count 2, held" in printed


def test_no_two_classes_of_a_namespace_share_a_name():
    """The linker would silently give both the same inline functions."""
    headers = [path.read_text() for folder in ("base", "codec", "server")
               for path in (SOURCE / folder).rglob("*.h")]
    names = collections.Counter(
        (re.findall(r"^namespace (transcoded\S*)", text, re.M)[-1], name) for text in headers
        for name in re.findall(r"^(?:class|struct) (?:alignas\S+ )?(\w+)\b[^;\n]*\{", text, re.M))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []
