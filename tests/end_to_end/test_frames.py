"""Arrays and counted stills hold exactly the frames that their results say."""

import io
import json
import re
import shutil
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

from harness import BUILD, PATIENCE, SOURCE
from harness.media import container, ffmpeg
from harness.numbered import BITS, numbered_clip, numbers, timed_numbers
from harness.pictures import decibels
from harness.ports import free_port
from harness.python_package import errors, transcoded
from harness.rest import ask

SHORT = dict(seconds=2, rate=30, gop=60, x264="bframes=3")
LONG = dict(rate=5, gop=30, x264="bframes=3")
OPEN = dict(rate=5, gop=12, x264="bframes=3:b-pyramid=normal:open-gop=1")
UNEVEN = dict(rate=5, gop=9, x264="bframes=2", retime="select='not(between(mod(n,17),3,9))'")
# Its GOPs are open, and NVDEC takes no smaller picture.
HEVC = ("-c:v", "libx265", "-x265-params", "keyint=30:scenecut=0:log-level=none", "-s", "192x144")


def numbers_in(array):
    stripe = array.shape[2] // BITS
    stripes = array[:, array.shape[1] // 2, stripe // 2::stripe, 1] > 127
    return [int(number) for number in stripes @ (1 << np.arange(BITS))]


def middles(count, length):
    return [(n + Fraction(1, 2)) * length / count for n in range(count)]


def shown_at(source, instants, start=0):
    """The times from `start`, and the numbers, of the frames on screen at those times from it."""
    timed = timed_numbers(source)
    origin = timed[0][0] + start
    found = [max(frame for frame in timed if frame[0] <= origin + at) for at in instants]
    return (pytest.approx([float(time - origin) for time, _ in found], abs=1e-4),
            [number for _, number in found])


def taken(cli, source, path, *flags):
    made = cli.json("run", source, path, *flags)
    return made, (made["files"][0]["frame_times"], numbers_in(np.load(path)))


@pytest.mark.parametrize("gpus, name, options, shape, count, flags", [
    ("h100", "short.mp4", (), SHORT, 16, []),
    ("", "short.mp4", (), SHORT, 16, ["--no-split"]),
    ("", "short.mp4", (), SHORT, 1, []),
    ("", "short.mp4", (), SHORT, 150, []),
    ("", "short.flv", (), SHORT, 7, []),
    ("h100", "long.mp4", (), LONG, 1, []),
    ("h100", "long.mkv", (), LONG, 16, []),
    ("h100", "open.mp4", (), OPEN, 7, []),
    ("", "open.ts", (), OPEN, 23, []),
    ("h100", "hevc.mp4", HEVC, LONG, 7, []),
    ("", "hevc.mp4", HEVC, LONG, 13, []),
    ("", "uneven.mkv", (), UNEVEN, 17, []),
])
def test_each_frame_is_from_the_middle_of_its_interval(shared_daemon, media, tmp_path, gpus, name,
                                                       options, shape, count, flags):
    source = numbered_clip(media, name, *options, **shape)
    made, frames = taken(shared_daemon(gpus).cli, source, tmp_path / "a.npy", "--frames", count,
                         *flags)
    assert frames == shown_at(source, middles(count, shape.get("seconds", 60)))
    assert (made["frames"], made["warnings"]) == (count, [])
    assert made["files"][0]["size_bytes"] == (tmp_path / "a.npy").stat().st_size
    assert (made["decoder"] == "nvdec") == bool(gpus)


@pytest.mark.parametrize("flags, instants", [
    (["--frames", 4, "--duration", 30], middles(4, 30)),
    (["--frames", 5, "--duration", 500], middles(5, Fraction("56.7"))),
    (["--fps", "1/7"], range(0, 57, 7)),
    (["--duration", 1], [Fraction(n, 10) for n in (1, 3, 5, 7, 9)]),
])
def test_a_range_and_a_rate(daemon, media, tmp_path, flags, instants):
    source = numbered_clip(media, "long.mp4", **LONG)
    _, frames = taken(daemon.cli, source, tmp_path / "a.npy", "--start", 3.3, *flags)
    assert frames == shown_at(source, instants, Fraction("3.3"))


@pytest.mark.parametrize("name, options", [("long.mp4", ()), ("hevc.mp4", HEVC)])
def test_a_long_video_is_not_decoded_whole(start_daemon, media, tmp_path, name, options):
    daemon = start_daemon(gpus="h100")
    source = numbered_clip(media, name, *options, **LONG)
    daemon.cli("run", source, tmp_path / "a.npy", "--frames", 2)
    assert daemon.stop() == 0
    assert 2 <= sum(event["pictures"] for event in daemon.machine.events("nvdec_destroy")) < 150


def test_stills_and_an_array_beside_a_video(shared_daemon, media, tmp_path):
    source = numbered_clip(media, "long.mp4", **LONG)
    made = shared_daemon("h100").cli.json(
        "run", source, tmp_path / "%02d.png", "--frames", 7, "--also", tmp_path / "a.npy",
        "--frames", 3, "--also", tmp_path / "a.mp4", "--preset", "fastest")
    stills, array, _ = (file["frame_times"] for file in made["files"])
    assert (stills, numbers(tmp_path / "%02d.png")) == shown_at(source, middles(7, 60))
    assert (array, numbers_in(np.load(tmp_path / "a.npy"))) == shown_at(source, middles(3, 60))
    assert numbers(tmp_path / "a.mp4") == list(range(300))


def test_pieces(daemon, media, tmp_path):
    _, frames = taken(daemon.cli, numbered_clip(media, "long.mp4", **LONG), tmp_path / "a.npy",
                      "--clip", "40-42", "--clip", "10-12", "--frames", 2)
    assert frames == ([1, 3], [205, 55])


@pytest.mark.parametrize("flaw", ["no length", "longer sound", "too short", "too long"])
def test_the_length_is_measured(daemon, media, tmp_path, flaw):
    source = numbered_clip(media, "short.mp4", **SHORT)
    path = tmp_path / ("in.h264" if flaw == "no length" else "in.mkv")
    sound = ["-f", "lavfi", "-i", "sine=r=8000:d=9", "-c:a", "flac"] * (flaw == "longer sound")
    ffmpeg("-i", source, *sound, "-c:v", "copy", path)
    if flaw.startswith("too"):
        data, seconds = path.read_bytes(), 0.5 if flaw == "too short" else 9
        at = data.index(b"\x44\x89\x88") + 3
        path.write_bytes(data[:at] + np.array(seconds * 1000, ">f8").tobytes() + data[at + 8:])
        assert float(container(path)["duration"]) == seconds
    made, (_, found) = taken(daemon.cli, path, tmp_path / "a.npy", "--frames", 4)
    assert found == [7, 22, 37, 52]
    assert made["warnings"] == ["INPUT_CUT_SHORT"] * (flaw == "too long")


def test_a_split_ts_that_ends_in_sparse_frames_is_whole(daemon, media, tmp_path):
    source = numbered_clip(media, "sparse.ts", rate=5, gop=10,
                           retime="select='lt(n,280)+not(mod(n,5))'")
    made, (_, found) = taken(daemon.cli, source, tmp_path / "a.npy", "--frames", 2, "--strict")
    assert made["parts"] > 1 and found == [74, 222]


def test_a_file_that_is_cut_short(daemon, media, tmp_path):
    whole = numbered_clip(media, "front.mp4", "-movflags", "+faststart", **LONG).read_bytes()
    (source := tmp_path / "cut.mp4").write_bytes(whole[:len(whole) * 3 // 4])
    made, (times, found) = taken(daemon.cli, source, tmp_path / "a.npy", "--frames", 5)
    assert "INPUT_CUT_SHORT" in made["warnings"]
    assert len(set(found)) == 5 and times == pytest.approx([number / 5 for number in found])
    daemon.cli("run", source, tmp_path / "b.npy", "--frames", 5, "--strict", status=3)


@pytest.mark.parametrize("gpus", ["", "h100"])
@pytest.mark.parametrize("matrix, levels, pixels, flags, graph", [
    ("bt709", "tv", "yuv420p", ["--size", "75x41", "--fit", "stretch"], "{scale}:w=75:h=41"),
    ("bt470bg", "pc", "yuv444p", [], "{scale}"),
    ("bt709", "tv", "yuv420p10le", ["--rotate", 90], "{scale},format=rgb24,transpose=clock"),
    ("bt470bg", "tv", "yuv420p", ["--crop", "80x40+20+10", "--size", "40x40"],
     "crop=80:40:20:10,{scale}:w=40:h=20,format=rgb24,pad=40:40:0:10"),
])
def test_the_pixels_are_ffmpegs(shared_daemon, media, tmp_path, gpus, matrix, levels, pixels, flags,
                                graph):
    source = media.make("colours.mp4", "-f", "lavfi", "-i", "testsrc2=160x90:d=0.12", "-vf",
                        f"scale=out_color_matrix={matrix}:out_range={levels},format={pixels}",
                        "-colorspace", matrix, "-color_range", levels, "-crf", 10)
    shared_daemon(gpus).cli("run", source, tmp_path / "a.npy", *flags,
                            "--device", "gpu:0" if gpus else "cpu")
    array = np.load(tmp_path / "a.npy")
    graph = graph.format(scale="scale=flags=lanczos+accurate_rnd+full_chroma_int:in_h_chr_pos=0")
    wanted = ffmpeg("-i", source, "-vf", graph, "-pix_fmt", "rgb24", "-f", "rawvideo", "-").stdout
    assert array.dtype == np.uint8 and decibels(array.ravel(), np.frombuffer(wanted, np.uint8)) > 38


@pytest.mark.parametrize("gpus", ["", "h100"])
def test_hdr_and_graphics_look_as_in_a_png(shared_daemon, media, tmp_path, gpus):
    source = media.make("hdr.mp4", "-f", "lavfi", "-i", "gradients=96x64:d=0.2:seed=1", "-vf",
                        "format=yuv420p10le,setparams=colorspace=bt2020nc:color_trc=smpte2084:"
                        "color_primaries=bt2020", *HEVC)
    logo = media.make("logo.png", "-f", "lavfi", "-i", "color=red:s=32x32", "-frames:v", 1)
    for flags in [], ["--overlay", logo]:
        shared_daemon(gpus).cli("run", source, tmp_path / "a.npy", "--frames", 1, *flags,
                                "--also", tmp_path / "%d.png", "--frames", 1, *flags)
        still = ffmpeg("-i", tmp_path / "1.png", "-f", "rawvideo", "-").stdout
        assert decibels(np.load(tmp_path / "a.npy").ravel(), np.frombuffer(still, np.uint8)) > 36


@pytest.mark.parametrize("name, flags, words", [
    ("a.mp4", ["--frames", 4], "only a NumPy array and numbered stills"),
    ("a.jpg", ["--frames", 4], "number pattern"),
    ("a.npy", ["--frames", 4, "--fps", 1], "both a number of frames and a frame rate"),
    ("a.npy", ["--frames", 16001], "from 1 to 16000"),
    ("a.npy", ["--fps", 1000], "at most 16000 frames"),
    ("a.npy", ["--codec", "copy"], "cannot have a video codec"),
    ("a.npy", ["--quality", 3], "cannot have a quality"),
    ("a.npy", ["--hdr", "keep"], "cannot keep HDR"),
    ("a.npy", ["--live"], "live"),
    ("%d.npy", [], "cannot be numbered"),
])
def test_refusals(daemon, media, tmp_path, name, flags, words):
    done = daemon.cli("run", numbered_clip(media, "long.mp4", **LONG), tmp_path / name, *flags,
                      status=2)
    assert words in done.stderr.decode() and not list(tmp_path.iterdir())


def test_the_most_frames_fit_in_a_result(daemon, media):
    done = daemon.cli("run", numbered_clip(media, "short.mp4", **SHORT), "-", "--format", "npy",
                      "--frames", 16000, "--crop", "2x2+0+0", "--size", "1x1")
    assert np.load(io.BytesIO(done.stdout)).shape == (16000, 1, 1, 3)


@pytest.mark.parametrize("count, listed", [(4, 4), (1000, 0)])
def test_http_lists_the_times_that_fit_in_a_header(daemon, media, count, listed):
    reply = ask(daemon, f"POST /v1/transcode?format=npy&frames={count}&size=2x2",
                numbered_clip(media, "short.mp4", **SHORT).read_bytes())
    result = json.loads(reply.headers["Transcode-Result"])
    assert len(np.load(io.BytesIO(reply.body))) == count
    assert len(result["files"][0].get("frameTimes", [])) == listed and result["notes"]


@pytest.fixture
def client(daemon):
    with transcoded.Client(daemon.address) as connected:
        yield connected


def test_python_gives_an_array(client, media):
    source = numbered_clip(media, "short.mp4", **SHORT)
    frames = client.frames(source, 5)
    assert (list(frames.times), numbers_in(frames.array)) == shown_at(source, middles(5, 2))
    assert frames.array.flags.writeable
    assert client.frames(source.read_bytes(), fps=2, size=(31, 17)).array.shape == (4, 17, 31, 3)


def test_python_goes_on_after_a_bad_file_and_reads_little_ahead(client, media, tmp_path):
    long, short = (numbered_clip(media, "long.mp4", **LONG),
                   numbered_clip(media, "short.mp4", **SHORT))
    sources, drawn, found = [long, short, b"not a video", tmp_path / "absent", short, long], [], []
    for outcome in client.iter_frames((drawn.append(one) or one for one in sources), 1, at_once=2):
        assert outcome.source == sources[len(found)] and len(drawn) <= len(found) + 2
        found.append(type(outcome.error) if outcome.error else numbers_in(outcome.frames.array))
    assert found == [[150], [30], errors.BadInputError, errors.InputNotFoundError, [30], [150]]


def test_python_raises_what_is_no_files_fault(client, media):
    with pytest.raises(errors.InvalidSpecError, match="frames"):
        client.iter_frames([], 0)
    with pytest.raises(errors.InvalidSpecError, match="skip_codec"):
        client.iter_frames([], 1, skip_codec="h264")
    with pytest.raises(TypeError, match="many sources"):
        client.iter_frames("a.mp4", 1)
    with transcoded.Client(f"127.0.0.1:{free_port()}") as nobody:
        with pytest.raises(errors.NoServerError):
            next(nobody.iter_frames([media.clip()], 1))


def test_the_manuals_example(daemon, media, tmp_path, monkeypatch, capsys):
    shutil.copy(media.clip(), tmp_path / "in.mp4")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRANSCODE_SERVER", daemon.address)
    exec(re.search(r"```python\n(.*?)```", (SOURCE / "docs/frames.md").read_text(), re.S)[1], {})
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("(16, 224, 224, 3)", "(1, 224, 398, 3)", "skipped"))


def test_the_benchmark(new_machine, tmp_path):
    subprocess.run([sys.executable, SOURCE / "tests/bench/frames.py", "--smoke", "--clips", "2",
                    "--bin", BUILD / "bin", "--sides", "ours", "ffmpeg-cpu", "--device", "gpu:0",
                    "--daemon-flag=--no-self-test", "--json", tmp_path / "run.json"],
                   env=new_machine("h100").env, check=True, timeout=PATIENCE)
    run = json.loads((tmp_path / "run.json").read_text())
    assert run["host"]["simulated"] and run["ours"]["decoders"] == {"nvdec": 2}
    assert run["ffmpeg"]["clips"] == 2 and run["ratio"] > 0
