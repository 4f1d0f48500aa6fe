"""Which frame of the reference `score` compares each of a video's frames with."""

import json
import re

import pytest

from harness.media import ffmpeg
from harness.splitting import CARDS

LOSSLESS = ("-c:v", "libx264", "-qp", 0, "-preset", "ultrafast")
POOR = ("-c:v", "libx264", "-crf", 51, "-preset", "veryfast")
EXACT_TIMES = ("-fps_mode", "passthrough", "-enc_time_base", "1/90000")
# A phone's first frame is often held for a time that is no multiple of the others'.
PAUSE = "settb=1/90000,setpts=PTS+gt(N\\,0)*0.151/TB"
JITTER = "settb=1/90000,setpts=PTS+mod(N*7\\,11)*0.0025/TB"
LATE = "setpts=PTS+0.2/TB"
CALM = "setpts=20*PTS,framerate=30:interp_start=0:interp_end=255:scene=100,trim=end_frame=60"


def clip(media, filters="null", *options, seconds=2, rate=30, size="96x64"):
    return media.clip("source.mp4", "-vf", filters, "-bf", 0, *EXACT_TIMES, *options, size=size,
                      seconds=seconds, rate=rate)


def trimmed(media, source, frames, then="null"):
    """A lossless copy from the first of `frames`, which are as FFmpeg's trim takes them."""
    return media.make("trimmed.mkv", "-i", source, "-an", "-vf",
                      f"trim=start_frame={frames},setpts=PTS-STARTPTS,{then}", *LOSSLESS)


def score(cli, reference, video, *flags):
    """Each frame's luma PSNR, and the notes."""
    scores = cli.json("score", reference, video, *flags)
    return [frame["psnr_y"] for frame in scores["frames"]], "\n".join(scores["notes"])


def psnr_in_order(reference, video):
    graph = "[0:v]settb=1,setpts=N[a];[1:v]settb=1,setpts=N[b];[a][b]psnr=stats_file=-"
    lines = ffmpeg("-i", video, "-i", reference, "-lavfi", graph, "-an", "-f", "null", "-").stdout
    return pytest.approx([min(float(psnr), 100) for psnr in re.findall(rb"psnr_y:(\S+)", lines)],
                         abs=0.011)


@pytest.mark.parametrize("name", ["poor.mp4", "poor.mkv"])
@pytest.mark.parametrize("filters", [PAUSE, JITTER, LATE, f"{CALM},{PAUSE}"],
                         ids=["pause", "jitter", "late", "calm"])
def test_the_same_frames_are_paired_in_order(daemon, media, filters, name):
    reference = clip(media, filters)
    video = media.make(name, "-i", reference, "-an", "-fps_mode", "vfr", "-enc_time_base", "1/30",
                       *POOR)
    psnr, notes = score(daemon.cli, reference, video)
    assert len(psnr) == 60 and psnr == psnr_in_order(reference, video)
    assert "the video" not in notes
    middle, _ = score(daemon.cli, reference, video, "--start", 0.71, "--duration", 0.5)
    assert any(middle == psnr[first:first + len(middle)] for first in range(60))


@pytest.mark.parametrize("filters, options, note", [
    ("null", ["-vf", "setpts=PTS*30/25", "-r", 25], ""),
    ("null", ["-r", 10], "lacks some"),
    ("null", ["-frames:v", 57], "lacks some"),
    ("null", ["-vf", "trim=start_frame=3,setpts=PTS-STARTPTS"], "begins 0.100 s after"),
    (LATE, ["-fps_mode", "cfr", "-r", 30], "begins 0.200 s before"),
    (PAUSE, ["-fps_mode", "cfr", "-r", 30], ""),
    (PAUSE, ["-vf", "setpts=N/30/TB", *EXACT_TIMES], ""),
    (JITTER, ["-vf", "fps=30"], ""),
    (JITTER, ["-r", 60], ""),
], ids=["slowed", "lower", "no end", "no beginning", "padded", "filled", "closed up", "evened",
        "higher"])
def test_each_picture_is_found(daemon, media, filters, options, note):
    reference = clip(media, filters)
    psnr, notes = score(daemon.cli, reference,
                        media.make("changed.mkv", "-i", reference, *options, *LOSSLESS))
    assert set(psnr) == {100} and note in notes


@pytest.mark.parametrize("gpus, first, end, flags", [
    ("", 1, 50, []), ("l4", 6, 54, []), ("", 6, 54, ["--start", 0.5]), ("", 25, 60, ["--end", 1]),
    ("", 16, 60, []), ("", 24, 57, [])])
def test_a_video_that_is_trimmed_at_both_ends(shared_daemon, media, gpus, first, end, flags):
    reference = clip(media)
    video = trimmed(media, reference, f"{first}:end_frame={end}")
    psnr, notes = score(shared_daemon(gpus).cli, reference, video, *flags,
                        "--device", "gpu:0" if gpus else "cpu")
    assert set(psnr) == {100} and f"begins {first / 30:.3f} s after" in notes


@pytest.mark.parametrize("rate, first, new_rate", [(60, 2, 30), (30, 1, 24), (30, 1, 60),
                                                   (30, 4, 5), (30, 9, 15)])
def test_a_video_that_is_trimmed_and_has_another_rate(daemon, media, rate, first, new_rate):
    reference = clip(media, rate=rate)
    video = trimmed(media, reference, first, f"fps={new_rate}")
    assert set(score(daemon.cli, reference, video)[0]) == {100}


def test_pictures_that_a_low_rate_shows_late_are_no_offset(daemon, media):
    reference = clip(media, seconds=8, rate=12)
    psnr, notes = score(daemon.cli, reference,
                        media.make("low.mkv", "-i", reference, "-r", 2, *LOSSLESS))
    assert set(psnr) == {100} and "begins" not in notes


def test_a_loop_is_no_offset(daemon, media):
    loop = media.make("loop.mp4", "-stream_loop", 5, "-i", clip(media), "-an", "-c", "copy")
    video = media.make("low.mkv", "-i", loop, "-vf", "fps=10", *LOSSLESS)
    psnr, notes = score(daemon.cli, loop, video, "--start", 6, "--end", 8)
    assert set(psnr) == {100} and "begins" not in notes


def test_a_long_wait_for_the_first_frame_may_be_filled(daemon, media):
    reference = clip(media, "setpts=PTS+7/TB", seconds=4, rate=10)
    video = media.make("filled.mkv", "-i", reference, "-fps_mode", "cfr", "-r", 10, *LOSSLESS)
    psnr, notes = score(daemon.cli, reference, video)
    assert set(psnr) == {100} and "begins 7.000 s before" in notes
    psnr, notes = score(daemon.cli, reference, trimmed(media, reference, 10), "--end", 2)
    assert set(psnr) == {100} and "begins 1.000 s after" in notes


def test_a_long_offset_is_refused(daemon, media):
    whole = clip(media, seconds=8)
    shorter = trimmed(media, whole, 30)
    for files, why in [((whole, trimmed(media, whole, 156)), "do not begin with the same picture"),
                       ((shorter, whole), "begins 1.00 s before")]:
        assert why in daemon.cli.json("score", *files, "--end", 2.5, status=3)["error"]["message"]
    assert set(score(daemon.cli, shorter, whole, "--start", 1, "--end", 3)[0]) == {100}


@pytest.mark.parametrize("options", [["-q:v", 2], ["-c:v", "mjpeg", "-q:v", 2],
                                     ["-an", "-c:v", "libx264", "-crf", 15]])
def test_a_range_of_an_avi_file(daemon, media, options):
    reference = clip(media, rate=25)
    video = media.make("video.avi", "-i", reference, *options)
    for files in [(reference, video), (video, reference)]:
        whole, _ = score(daemon.cli, *files)
        middle, notes = score(daemon.cli, *files, "--start", 1, "--duration", 0.6)
        assert min(whole) > 30 and "begins" not in notes
        assert any(middle == whole[first:first + len(middle)] for first in range(22, 28))


def test_a_bare_stream_is_paired_in_order(daemon, media):
    reference = clip(media, PAUSE)
    bare = media.make("bare.h264", "-i", reference, "-fps_mode", "passthrough", *LOSSLESS)
    for files in [(reference, bare), (bare, reference)]:
        assert score(daemon.cli, *files)[0] == [100] * 60


@pytest.mark.parametrize("options, note", [
    (["-vf", "setfield=prog"], ""),
    (["-flags", "+ildct"], "with its fields woven"),
])
def test_woven_fields_are_no_loss(daemon, media, options, note):
    reference = clip(media, "interlace", "-flags", "+ildct")
    psnr, notes = score(daemon.cli, reference,
                        media.make("woven.mp4", "-i", reference, *options, *LOSSLESS))
    assert psnr == [100] * 30 and note in notes


@pytest.mark.parametrize("mode, frames", [("frame", 30), ("field", 60)])
def test_deinterlacing_is_no_loss(daemon, media, tmp_path, mode, frames):
    reference = clip(media, "interlace", "-flags", "+ildct")
    daemon.cli("run", reference, tmp_path / "out.mp4", "--quality", 1, "--deinterlace", mode)
    psnr, notes = score(daemon.cli, reference, tmp_path / "out.mp4")
    assert len(psnr) == frames and min(psnr) > 45 and "was deinterlaced" in notes


@pytest.mark.parametrize("filters", ["crop=96:64:0:0", "scale=96:64:flags=bicubic"])
def test_an_odd_edge_may_be_cut_or_scaled_in(daemon, media, filters):
    odd = media.make("odd.mkv", "-i", clip(media), "-s", "97x65", "-c:v", "ffv1")
    psnr, _ = score(daemon.cli, odd, media.make("even.mp4", "-i", odd, "-vf", filters, *LOSSLESS))
    assert min(psnr) > 50


def test_a_still_video_does_not_stay_undecided(daemon, media):
    still = media.make("still.mp4", "-f", "lavfi", "-i", "smptebars=s=48x48:r=100:d=31", *LOSSLESS)
    psnr, notes = score(daemon.cli, still,
                        media.make("cut.mp4", "-i", still, "-frames:v", 3090, "-c", "copy"))
    assert psnr == [100] * 3090 and "do not show how the videos are aligned" in notes


@pytest.mark.parametrize("filters, options, flags, splits", [
    (JITTER, EXACT_TIMES, [], True),
    (LATE, ["-an", "-vf", "setpts=PTS-STARTPTS"], [], True),
    ("null", ["-g", 100], [], True),
    ("null", [], ["--start", 1.1, "--end", 33], True),
    (PAUSE, ["-fps_mode", "vfr", "-enc_time_base", "1/5"], [], False),
    ("null", ["-r", 3], [], False),
    ("null", ["-vf", "trim=start_frame=1,setpts=PTS-STARTPTS"], [], False),
    ("null", ["-vf", "trim=start_frame=1,setpts=PTS-STARTPTS"], ["--end", 33], False),
    (LATE, ["-fps_mode", "cfr", "-r", 5], [], False),
], ids=["uneven", "late", "long GOP", "range", "rounded", "lower", "no beginning",
        "range with no beginning", "padded"])
def test_parts_pair_as_a_whole_task_does(shared_daemon, media, tmp_path, filters, options, flags,
                                         splits):
    cli = shared_daemon(CARDS).cli
    reference = clip(media, filters, "-g", 17, seconds=34, rate=5, size="64x48")
    video = media.make("video.mkv", "-i", reference, "-g", 10, *options, "-c:v", "libx264",
                       "-preset", "veryfast", "-crf", 20)
    result = cli.json("run", video, tmp_path / "scores.json", "--reference", reference, *flags)
    scores = json.loads((tmp_path / "scores.json").read_text())
    whole = cli.json("score", reference, video, "--no-split", *flags)
    del whole["notes"], whole["warnings"]
    assert scores == whole
    assert (result["parts"] > 1, result["frames"]) == (splits, len(scores["frames"]))
    assert scores["psnr_y"] > 33
