"""--encoder, --tune and --level, and what NVENC is asked for."""

import os

import pytest

from harness.media import ffprobe
from harness.playback import Playback

pytest_plugins = ["harness.media_fixtures"]


@pytest.fixture
def ask(start_daemon, footage, tmp_path):
    """ask(*flags): the output of a job on NVENC, and the simulated driver's record of it."""
    daemon = start_daemon(gpus="l4")

    def run(*flags, **clip):
        path = tmp_path / "out.mp4"
        output = Playback(path, daemon.cli.json("run", footage.clip("source.mp4", **clip), path,
                                                *flags))
        assert output.stages[2] == "nvenc", output.notes
        assert output.numbers == list(range(clip.get("frames", 25)))
        return output, daemon.machine.events("nvenc_initialize")[-1]
    run.daemon = daemon
    return run


def test_the_defaults_leave_no_limit_to_the_driver(ask):
    output, session = ask()
    assert session["spatial_aq"] and session["temporal_aq"] and session["multipass"]
    assert session["max_bitrate"] and session["buffer_bits"]
    assert session["level"] == output.video["level"]
    assert ask.daemon.machine.events("nvenc_close")[-1]["own_stream"]
    _, session = ask("--bitrate", "500k")
    assert [session[key] for key in ["bitrate", "max_bitrate", "buffer_bits"]] == [5e5, 1e6, 2e6]
    _, session = ask("--max-bitrate", "500k")
    assert (session["max_bitrate"], session["buffer_bits"]) == (5e5, 1e6)


def test_tuning_reaches_nvenc(ask):
    _, session = ask("--tune", "preset=p2,bf=1", "--tune", "rc-lookahead=4", "--tune", "refs=3",
                     "--tune", "aq-strength=12,temporal-aq=off,multipass=full")
    wanted = {"preset": 2, "b_frames": 1, "lookahead": 4, "references": 3, "aq_strength": 12,
              "temporal_aq": 0, "multipass": 2}
    assert {key: session[key] for key in wanted} == wanted
    sizes = [ask("--tune", f"qp={qp}")[0].path.stat().st_size for qp in (10, 40)]
    assert sizes[0] > sizes[1]


def test_a_rate_beyond_the_main_tier_stays_on_nvenc(ask):
    output, session = ask("--codec", "hevc", "--level", "4.1", "--bitrate", "25M", "--preset",
                          "fast")
    assert session["high_tier"] and output.video["level"] == 123
    assert not ask.daemon.warnings()


def test_a_rate_beyond_the_level_is_lowered(software, footage):
    output = software(footage.clip("source.mp4"), "--level", "2.1", "--bitrate", "9M")
    assert "lowered to 5000 kbit/s" in output.notes and output.video["level"] == 21


def test_a_split_job_keeps_within_the_level_in_software(shared_daemon, media, tmp_path):
    source = media.clip("noisy.mp4", "-vf", "noise=alls=100:allf=t", size="96x64", seconds=60,
                        audio=False)
    report = shared_daemon("t4,t4").cli.json(
        "run", source, tmp_path / "out.mp4", "--encoder", "software", "--preset", "fastest",
        "--level", "1.1", "--quality", 1)
    assert report["parts"] > 1 or len(os.sched_getaffinity(0)) == 1
    rate, buffer = 240e3, 625e3
    held = buffer
    for packet in ffprobe(tmp_path / "out.mp4", "-show_entries", "packet=size")["packets"]:
        held = min(held + rate / 25, buffer) - 8 * int(packet["size"])
        assert held >= 0


@pytest.mark.parametrize("flags, tier", [((), "L"), (("--tune", "tier=high"), "H")])
def test_the_tier_of_a_named_level_in_software(software, footage, tmp_path, flags, tier):
    software(footage.clip("source.mp4"), "--codec", "hevc", "--level", "4", "--encoder",
             "software", *flags, to="m3u8")
    [playlist] = [path for path in tmp_path.rglob("*.m3u8") if "CODECS" in path.read_text()]
    assert f".{tier}120." in playlist.read_text()


def test_more_references_than_x265_takes(software, footage):
    output = software(footage.clip("source.mp4"), "--codec", "hevc", "--tune", "refs=7")
    assert "went without: refs" in output.notes


def test_the_rung_that_nvenc_cannot_do_is_named(shared_daemon, footage, tmp_path):
    done = shared_daemon("l4").cli("run", footage.clip("source.mp4"), tmp_path / "out.m3u8",
                                   "--ladder", "144,72", "--encoder", "nvenc", status=2)
    assert b"as small as 128x72" in done.stderr


def test_nvenc_keeps_below_the_level(shared_daemon, footage, tmp_path):
    report = shared_daemon("l4").cli.json("run", footage.clip("source.mp4"), tmp_path / "out.mp4",
                                          "--level", "2.1", "--bitrate", "9M")
    output = Playback(tmp_path / "out.mp4", report)
    assert output.stages[2] == "nvenc" and output.video["level"] == 21
    assert "NVENC keeps to 4800 kbit/s" in output.notes


def test_tuning_that_the_card_lacks(start_daemon, footage, tmp_path):
    daemon = start_daemon(gpus="l4")
    command = "run", footage.clip("source.mp4"), tmp_path / "out.mp4", "--tune", "bf=8"
    output = Playback(tmp_path / "out.mp4", daemon.cli.json(*command))
    assert output.stages[2] == "libx264" and "b-frames" in output.notes.lower()
    refused = daemon.cli(*command, "--encoder", "nvenc", status=2)
    assert b"b-frames" in refused.stderr.lower() and not daemon.warnings()


def test_software_can_be_asked_for(shared_daemon, footage, tmp_path):
    report = shared_daemon("l4").cli.json("run", footage.clip("source.mp4"), tmp_path / "out.mp4",
                                          "--encoder", "software", "--tune", "bf=0")
    output = Playback(tmp_path / "out.mp4", report)
    output.assert_shows(range(25))
    assert output.stages == ("nvdec", "cuda", "libx264")
    assert {frame["pict_type"] for frame in output.frames} == {"I", "P"}


def test_tuning_that_software_lacks_is_named(software, footage):
    output = software(footage.clip("source.mp4"), "--tune", "multipass=full")
    assert "multipass" in output.notes


@pytest.mark.parametrize("gpus", ["", "h100"])
@pytest.mark.parametrize("flags", [(), ("--live",)])
def test_nvenc_is_not_replaced_when_it_was_asked_for(shared_daemon, footage, tmp_path, gpus, flags):
    done = shared_daemon(gpus).cli("run", footage.clip("source.ts"), tmp_path / "out.mp4",
                                   "--encoder", "nvenc", *flags, status=2)
    assert b"NVENC" in done.stderr and not list(tmp_path.iterdir())


def test_a_durable_job_does_not_wait_for_an_nvenc_that_cannot_come(start_daemon, footage, tmp_path):
    cli = start_daemon(gpus="h100").cli
    job = cli("submit", footage.clip("source.ts"), tmp_path / "out.mp4", "--encoder", "nvenc")
    assert b"NVENC" in cli("watch", job.stdout.strip(), status=2).stderr


@pytest.mark.parametrize("flags, words", [
    (("--tune", "bf"), "NAME=VALUE"),
    (("--tune", "lookahed=3"), "lookahead"),
    (("--tune", "bf=2:refs=3"), "commas"),
    (("--tune", "qp=20", "--level", "4"), "cannot keep to a level"),
    (("--tune", "lookahead=31,b-ref-mode=middle"), "29 at most"),
    (("--encoder", "x264"), "nvenc"),
])
def test_refusals(software, footage, flags, words):
    assert words in software.refusal(footage.clip("source.mp4"), *flags)
