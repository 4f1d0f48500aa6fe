"""A driver that gives wrong answers costs a warning, and never a picture."""

import pytest

from harness import wait_until
from harness.footage import H264, HEVC, MPEG2, VP9, X265_QUIET
from harness.guarded import metrics, start_guarded
from harness.media import ffprobe
from harness.playback import Playback

pytest_plugins = ["harness.media_fixtures"]

SOURCES = {
    "h264": ("source.mp4", (), H264),
    "hevc": ("source.mkv", ("-x265-params", X265_QUIET), HEVC),
    "mpeg2": ("source.ts", (), MPEG2),
    "vp9": ("source.webm", (), VP9),
}


@pytest.fixture
def l4(start_daemon, tmp_path):
    def start(*flags, **options):
        daemon = start_guarded(start_daemon, tmp_path, *flags, tokens=None, gpus="l4", **options)
        daemon.wait_until_ready()
        return daemon
    return start


def run(daemon, source, output, *flags):
    return Playback(output, daemon.cli.json("run", source, output, *flags))


def expect_fault(daemon, kind, words):
    name = f'transcoded_driver_faults_total{{device="gpu:0",kind="{kind}"}}'
    wait_until(lambda: metrics(daemon).get(name), name)
    assert words in daemon.warnings()


@pytest.mark.parametrize("codec", SOURCES)
def test_a_parser_that_errs(l4, footage, tmp_path, codec):
    name, options, encoder = SOURCES[codec]
    source = footage.clip(name, *options, frames=40, codec=encoder)
    daemon = l4()
    # The parser's times are not asked for where no packet is reordered.
    faults = ["skip", "drop", "repeat", "delay"] + ["mistime"] * (codec != "vp9")
    for count, (fault, nth) in enumerate((f, n) for f in faults for n in (1, 17, 39)):
        daemon.machine.set_faults(f"{fault} nth={nth} times=1")
        output = run(daemon, source, tmp_path / f"{fault}{nth}.mkv", "--preset", "fastest")
        assert len(daemon.machine.events("fault")) == count + 1
        output.assert_shows(range(40))
        assert "in software: NVDEC" in output.notes, (fault, nth)
        wait_until(lambda: daemon.warnings().count("a fault of the driver") == count + 1)
    expect_fault(daemon, "decoder_pictures", "NVDEC")


@pytest.mark.parametrize("flags, cards", [((), 2), (("--live",), 1)])
def test_a_parser_that_errs_in_a_part_or_a_live_stream(start_daemon, footage, tmp_path, flags,
                                                       cards):
    daemon = start_daemon(gpus="l4,l4", env={"SIM_FAULTS": "drop nth=20 times=1"})
    output = run(daemon, footage.clip("long.mkv", frames=120, rate=2), tmp_path / "out.mkv", *flags)
    output.assert_shows(range(120), rate=2)
    assert len(output.report["devices"]) == cards and "in software: NVDEC" in output.notes
    assert "lost a picture" in daemon.warnings()


def test_a_fault_too_far_from_a_keyframe_runs_the_job_again(l4, footage, tmp_path):
    source = footage.clip("endless.mp4", "-g", 9999, frames=1024, size="192x96",
                          filters="loop=2:1024,setpts=round(N/25/TB)")
    daemon = l4()
    daemon.machine.set_faults("drop nth=2500 times=1")
    output = run(daemon, source, tmp_path / "out.mkv", "--preset", "fastest")
    output.assert_shows(range(3072))
    assert "too far back" in output.notes and output.stages[0] == "h264"


@pytest.fixture
def two_pass_vp9(footage, tmp_path):
    codec = ("-c:v", "libvpx-vp9", "-b:v", "200k", "-cpu-used", 4, "-auto-alt-ref", 6, "-g", 99,
             "-lag-in-frames", 25, "-passlogfile", tmp_path / "passes")
    for number in (1, 2):
        source = footage.clip("hidden.webm", "-pass", number, frames=60, codec=codec)
    # A packet of one byte only shows an earlier picture.
    assert {"size": "1"} in ffprobe(source, "-show_entries", "packet=size")["packets"]
    return source


def test_vp9_with_hidden_and_repeated_frames_stays_on_nvdec(transcode, two_pass_vp9):
    transcode(two_pass_vp9).assert_shows(range(60))


def test_a_replay_shows_the_frames_that_were_hidden_before_it(l4, two_pass_vp9, tmp_path):
    daemon = l4()
    for nth in (7, 12, 25):
        daemon.machine.set_faults(f"drop nth={nth} times=1")
        output = run(daemon, two_pass_vp9, tmp_path / "out.mkv", "--preset", "fastest")
        assert output.stages[0] == "nvdec+vp9"
        output.assert_shows(range(60))


def test_a_hidden_frame_that_is_not_decoded(l4, footage, tmp_path):
    source = footage.clip("hidden.mp4", frames=40, codec=("-c:v", "libsvtav1", "-preset", 9))
    daemon = l4()
    daemon.machine.set_faults("overlook nth=9 times=1")
    output = run(daemon, source, tmp_path / "out.mkv", "--preset", "fastest")
    output.assert_shows(range(40))
    expect_fault(daemon, "decoder_pictures", "NVDEC passed over a picture")


def test_an_encoder_that_loses_frames_after_a_reset_fails_its_self_test(l4, footage, tmp_path):
    daemon = l4(self_test=True, env={"SIM_FAULTS": "lose with=reset"})
    daemon.wait_until_tested()
    assert "h264 session reuse" in daemon.devices()["gpu:0"].switched_off
    assert "h264 session reuse is switched off" in daemon.warnings()
    labels = '{device="gpu:0",feature="h264 session reuse"}'
    assert metrics(daemon)["transcoded_gpu_switched_off" + labels]
    for name in "ab":
        output = run(daemon, footage.clip("source.mp4"), tmp_path / f"{name}.mp4")
        output.assert_shows(range(25))
        assert output.stages[2] == "nvenc" and not output.notes


def test_an_encoder_that_loses_frames_after_a_reset_only_in_a_job(l4, footage, tmp_path):
    daemon = l4(self_test=True)
    daemon.wait_until_tested()
    run(daemon, footage.clip("source.mp4"), tmp_path / "first.mp4")
    daemon.machine.set_faults("lose with=reset nth=7")
    output = run(daemon, footage.clip("source.mp4"), tmp_path / "second.mp4")
    output.assert_shows(range(25))
    assert output.stages[2] == "nvenc" and "lost a picture after a reset" in output.notes
    expect_fault(daemon, "encoder_pictures", "h264 session reuse is switched off")


@pytest.mark.parametrize("fault, words", [
    ("error call=nvEncInitializeEncoder code=8", "nvEncInitializeEncoder"),
    ("misdeclare", "level"),
])
def test_a_refusal_that_was_not_foreseen(l4, footage, tmp_path, fault, words):
    daemon = l4()
    daemon.machine.set_faults(fault)
    output = run(daemon, footage.clip("source.mp4"), tmp_path / "out.mp4", "--level", "3.1")
    output.assert_shows(range(25))
    assert output.stages[2] == "libx264" and words in output.notes
    expect_fault(daemon, "encoder_refusal", words)
    refused = daemon.cli("run", footage.clip("source.mp4"), tmp_path / "named.mp4", "--encoder",
                         "nvenc", "--level", "3.1", status=None)
    assert refused.returncode != 0 and words in refused.stderr.decode()
    assert not (tmp_path / "named.mp4").exists()
