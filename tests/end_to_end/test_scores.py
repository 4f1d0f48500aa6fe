"""`score` compares a video with its reference, and `--score` does so for what a job encodes."""

import json
import re
from xml.etree import ElementTree

import pytest

from harness import scored_pictures
from harness.media import ffmpeg
from harness.python_package import transcoded
from harness.splitting import CARDS

FASTEST = ("--preset", "fastest")
LOSSLESS = ("-c:v", "libx264", "-qp", 0, "-preset", "ultrafast")
LOSSY = ("-c:v", "libx264", "-crf", 38, "-preset", "veryfast", "-an")
EVERYWHERE = pytest.mark.parametrize("gpus, device", [("", "cpu"), ("l4", "gpu:0")])

# What libvmaf 3.2.0 gives for each frame, with its model vmaf_v0.6.1.
LIBVMAF = [
    (352, 288, 8, "blur", [67.001, 71.273, 71.355, 77.495]),
    (352, 288, 10, "bands", [73.311, 77.882, 77.68, 83.996]),
    (322, 182, 8, "noise", [83.146, 87.794, 86.369, 94.107]),
    (162, 122, 8, "blur", [67.797, 71.927, 72.112, 79.112]),
    (64, 48, 10, "sharpen", [66.166, 60.912, 72.417, 71.71]),
    (130, 400, 8, "sharpen", [61.918, 65.14, 65.104, 72.466]),
]


def each(scores, name="vmaf"):
    return [frame[name] for frame in scores["frames"]]


@pytest.fixture(scope="module")
def source(media):
    return media.clip("scored.mp4", size="160x96", seconds=2, rate=30)


@EVERYWHERE
@pytest.mark.parametrize("width, height, depth, distortion, expected", LIBVMAF)
def test_vmaf_is_libvmafs(shared_daemon, tmp_path, gpus, device, width, height, depth, distortion,
                          expected):
    luma = scored_pictures.reference(width, height)
    for name, frames in [("one", luma), ("two", scored_pictures.DISTORTIONS[distortion](luma))]:
        ffmpeg("-i", scored_pictures.write_y4m(tmp_path / "raw.y4m", frames, depth), "-c:v", "ffv1",
               tmp_path / f"{name}.mkv")
    scores = shared_daemon(gpus).cli.json("score", tmp_path / "one.mkv", tmp_path / "two.mkv",
                                          "--device", device)
    assert each(scores) == pytest.approx(expected, abs=0.1)
    assert scores["vmaf"] == pytest.approx(sum(expected) / len(expected), abs=0.1)


@EVERYWHERE
@pytest.mark.parametrize("layout", ["yuv420p", "yuv420p10le", "yuv444p"])
def test_psnr_and_ssim_are_ffmpegs(shared_daemon, media, gpus, device, layout):
    reference = media.clip("wide.mp4", "-pix_fmt", layout, size="302x138", seconds=0.4)
    distorted = media.make("lossy.mp4", "-i", reference, *LOSSY)
    scores = shared_daemon(gpus).cli.json("score", reference, distorted, "--device", device)
    # FFmpeg's assembly for SSIM is off at some widths.
    log = ffmpeg("-cpuflags", 0, "-i", distorted, "-i", reference, "-lavfi",
                 "[0][1]psnr;[0][1]ssim", "-an", "-f", "null", "-", level="info").stderr.decode()
    psnr = re.search(r"PSNR y:(\S+) .* average:(\S+)", log).groups()
    ssim = re.search(r"SSIM Y:(\S+) .* All:(\S+)", log).groups()
    assert [scores["psnr_y"], scores["psnr"]] == pytest.approx(list(map(float, psnr)), abs=0.001)
    assert [scores["ssim_y"], scores["ssim"]] == pytest.approx(list(map(float, ssim)), abs=0.00002)


@pytest.mark.parametrize("name, options, frames, lacks", [
    ("copy.ts", ["-c", "copy"], 60, False),
    ("rounded.mkv", LOSSLESS, 60, False),
    ("late.mkv", ["-vf", "setpts=PTS+0.3/TB", "-fps_mode", "passthrough", *LOSSLESS], 60, False),
    ("half.mp4", ["-vf", "fps=15", *LOSSLESS], 30, True),
    ("film.mp4", ["-vf", "fps=24", *LOSSLESS], 48, True),
    ("sparse.mp4", ["-vf", "fps=5", *LOSSLESS], 10, True),
    ("double.mp4", ["-vf", "fps=50", *LOSSLESS], 100, False),
    ("gap.mkv", ["-vf", "select='not(between(n,20,22))'", "-fps_mode", "vfr", *LOSSLESS], 57, True),
    ("deep.mkv", ["-pix_fmt", "yuv420p10le", *LOSSLESS], 60, False),
])
def test_frames_are_paired_by_time(daemon, media, source, name, options, frames, lacks):
    done = daemon.cli("score", source, media.make(name, "-i", source, *options), "--json")
    assert each(json.loads(done.stdout), "psnr") == [100] * frames
    assert (b"lacks some of the reference's frames" in done.stderr) == lacks


def test_a_range_of_both(daemon, media, source):
    late = media.make("late.mkv", "-i", source, "-vf", "trim=end=1.4,setpts=PTS+0.3/TB",
                      "-fps_mode", "passthrough", *LOSSLESS)
    scores = daemon.cli.json("score", source, late, "--start", 1.01, "--end", 1.51)
    assert each(scores, "psnr") == [100] * 15


@EVERYWHERE
def test_rotation_is_followed_and_the_smaller_is_enlarged(shared_daemon, media, source, gpus,
                                                          device):
    def score(*files):
        return shared_daemon(gpus).cli.json("score", *files, "--device", device)

    turned = media.make("turned.mp4", "-display_rotation", 90, "-i", source, "-c", "copy")
    upright = score(turned, media.make("upright.mp4", "-i", turned, *LOSSLESS))
    assert (upright["width"], upright["height"], upright["psnr_y"]) == (96, 160, 100)

    small = media.make("small.mp4", "-i", source, "-s", "80x48", *LOSSY)
    enlarged = media.make("large.mp4", "-i", small, "-vf", "scale=160:96:flags=bicubic", *LOSSLESS)
    scores = score(source, small)
    assert (scores["width"], scores["height"]) == (160, 96)
    assert scores["vmaf"] == pytest.approx(score(source, enlarged)["vmaf"], abs=0.5)
    assert score(small, source)["width"] == 160


@pytest.mark.parametrize("filters", ["scale=240:148,setsar=1", "pad=164:98"])
def test_a_slight_stretch_is_told(daemon, media, source, filters):
    other = media.make("stretched.mp4", "-i", source, "-vf", filters)
    assert "shapes differ a little" in daemon.cli.json("score", source, other)["notes"][0]


def test_full_range_is_no_loss(daemon, media, source, tmp_path):
    full = media.make("full.mp4", "-i", source, "-pix_fmt", "yuvj420p", *LOSSLESS)
    assert daemon.cli.json("score", full, source)["psnr_y"] > 50


@pytest.mark.parametrize("options, why", [
    (["-t", 1], "the lengths differ: the (video|reference) ends after 1.00 s"),
    (["-vf", "crop=96:96"], "the shapes differ"),
    (["-vf", "pad=160:98"], "cropped or padded"),
    (["-vf", "crop=158:96"], "cropped or padded"),
    (["-vf", "setparams=color_trc=smpte2084", "-pix_fmt", "yuv420p10le"], "HDR"),
    (["-vn"], "has no video"),
])
def test_what_cannot_be_compared_is_refused(daemon, media, source, options, why):
    other = media.make("other.mp4", "-i", source, *options)
    for files in [(source, other), (other, source)]:
        error = daemon.cli.json("score", *files, status=3)["error"]
        assert error["reason"] == "NOT_COMPARABLE" and re.search(why, error["message"])


@pytest.mark.parametrize("output, flags, why", [
    ("out.jpg", ["--score"], b"only video that is encoded"),
    ("out.mp4", ["--score", "--codec", "copy"], b"only video that is encoded"),
    ("out.mp4", ["--score", "--crop", "32x32+0+0"], b"too small for VMAF"),
    ("out.mp4", ["--reference", "SOURCE"], b"end in .json"),
    ("out.mp4", ["--reference", "SOURCE", "--format", "scores"], b"end in .json"),
    ("out.json", ["--reference", "SOURCE", "--height", 48], b"cannot have a size"),
])
def test_what_cannot_be_scored_is_refused(daemon, source, tmp_path, output, flags, why):
    flags = [source if flag == "SOURCE" else flag for flag in flags]
    assert why in daemon.cli("run", source, tmp_path / output, *flags, status=2).stderr


def test_the_worst_second_and_the_chart(daemon, media, tmp_path):
    reference = media.clip("long.mp4", size="160x96", seconds=6, rate=10)
    blurred = media.make("blurred.mp4", "-i", reference, "-vf",
                         "boxblur=3:enable='between(n,32,41)'", *LOSSLESS)
    scores = daemon.cli.json("score", reference, blurred, "--chart", tmp_path / "chart é.svg")
    worst, *others = scores["worst"]
    assert (worst["start"], worst["end"]) == (3.2, 4.2)
    assert worst["vmaf"] == pytest.approx(sum(each(scores)[32:42]) / 10, abs=0.001)
    assert others and all(other["vmaf"] > 95 for other in others)

    curve = ElementTree.parse(tmp_path / "chart é.svg").find("{*}polyline").get("points").split()
    heights = [float(point.split(",")[1]) for point in curve[::2]]
    assert sorted(sorted(range(60), key=heights.__getitem__)[-10:]) == list(range(32, 42))
    text = daemon.cli("score", reference, blurred).stdout.decode()
    assert f"{scores['vmaf']:.2f}" in text and "3.20" in text


@pytest.mark.parametrize("inputs", [("a.svg", "b.mp4"), ("b.mp4", "./a.svg"), ("b.mp4", "-")])
def test_the_chart_never_replaces_an_input(daemon, media, tmp_path, inputs):
    clip = media.clip().read_bytes()
    for name in "a.svg", "b.mp4":
        (tmp_path / name).write_bytes(clip)
    with open(tmp_path / "a.svg", "rb") as stdin:
        done = daemon.cli("score", *inputs, "--chart", "a.svg", cwd=tmp_path, stdin=stdin, status=2)
    assert b"the same file as an input" in done.stderr
    assert (tmp_path / "a.svg").read_bytes() == clip


def test_a_split_job_gives_the_same_scores(shared_daemon, media, tmp_path):
    cli = shared_daemon(CARDS).cli
    reference = media.clip("split.mp4", "-g", 17, size="160x96", seconds=30, rate=5)
    distorted = media.make("split.mkv", "-i", reference, "-g", 10, *LOSSY)
    result = cli.json("run", distorted, tmp_path / "scores.json", "--reference", reference)
    assert (result["parts"] > 1, result["decoder"], result["notes"]) == (True, "nvdec", [])
    split = json.loads((tmp_path / "scores.json").read_text())
    assert cli.json("score", reference, distorted, "--no-split") == dict(split, notes=[],
                                                                         warnings=[])

    result = cli.json("run", reference, tmp_path / "out.m3u8", "--ladder", "96,72", "--score")
    assert result["parts"] > 1
    for rung in result["files"][:2]:
        joined = tmp_path / f"{rung['height']}.mp4"
        ffmpeg("-i", tmp_path / rung["file_name"], "-c", "copy", joined)
        assert rung["vmaf"] == pytest.approx(cli.json("score", reference, joined)["vmaf"], abs=0.1)


@pytest.mark.parametrize("gpus, flags", [
    ("", ["--quality", 36]),
    ("", ["--codec", "hevc", "--height", 48]),
    ("", ["--codec", "av1", "--fps", 12]),
    ("", ["--codec", "vp9"]),
    ("l4", ["--encoder", "nvenc", "--height", 72]),
    ("l4", ["--encoder", "cuda", "--quality", 36]),
])
def test_a_job_reports_the_score_of_what_it_wrote(shared_daemon, media, tmp_path, gpus, flags):
    cli, output = shared_daemon(gpus).cli, tmp_path / "out.mp4"
    source = media.clip("short.mp4", size="320x144", seconds=0.5, rate=30)
    file, = cli.json("run", source, output, "--score", *FASTEST, *flags)["files"]
    assert 20 < file["vmaf"] < 99.9
    assert file["vmaf"] == pytest.approx(cli.json("score", source, output)["vmaf"], abs=0.01)


def test_both_ways_agree_on_a_source_whose_size_changes(daemon, media, tmp_path):
    source, output = tmp_path / "sizes.h264", tmp_path / "out.mp4"
    source.write_bytes(b"".join(media.clip("a.h264", size=size, seconds=0.4, audio=False)
                                .read_bytes() for size in ("320x180", "160x90")))
    file, = daemon.cli.json("run", source, output, "--score", "--quality", 32, *FASTEST)["files"]
    assert file["vmaf"] == pytest.approx(daemon.cli.json("score", source, output)["vmaf"], abs=0.01)


def test_edits_are_no_loss(daemon, media, source, tmp_path):
    logo = media.make("logo.png", "-f", "lavfi", "-i", "smptebars=s=64x48", "-frames:v", 1)
    flags = ["--clip", "1-1.5", "--clip", "0-0.5", "--crop", "64x128+8+8", "--rotate", 90,
             "--overlay", logo, "--fade", 0.3, "--quality", 1, "--score", *FASTEST]
    assert daemon.cli.json("run", source, tmp_path / "out.mp4", *flags)["files"][0]["vmaf"] > 97


def test_from_python(daemon, source, tmp_path):
    with transcoded.Client(daemon.address) as client:
        file, = client.run(source, tmp_path / "out.mp4", quality=40, score=True).files
        scores = client.score(source, tmp_path / "out.mp4")
        assert (len(scores.frames), scores.vmaf) == (60, pytest.approx(file.vmaf, abs=0.01))
        with pytest.raises(transcoded.errors.NotComparableError):
            client.score(source, client.run(source, tmp_path / "cut.mp4", end=1).files[0].path)
