"""Damaged input gives what plays. Hopeless input gives one line, soon, and harms nothing."""

import os
import random
import resource
import struct
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, wait_until
from harness.footage import H264, HEVC, MPEG2, X265_QUIET, beeps
from harness.media import ffmpeg, ffprobe
from harness.media_fixtures import Transcoder
from harness.playback import Playback

pytest_plugins = ["harness.media_fixtures"]


def cut(footage, source, share):
    data = source.read_bytes()
    return footage.write(f"cut{source.suffix}", data[:int(len(data) * share)])


@pytest.mark.parametrize("name, options", [
    ("in.mp4", ("-movflags", "faststart")), ("in.mkv", ()), ("in.avi", ("-bf", 0)), ("in.flv", ())])
def test_a_truncated_file_gives_what_plays_and_says_what_is_missing(transcode, footage, name,
                                                                    options):
    output = transcode(cut(footage, footage.with_sound(name, *options, seconds=4), 0.6), nvdec=None)
    assert output.numbers[:30] == list(range(30)) and len(output.numbers) < 75
    assert "the input is cut short" in output.notes and "of its 4." in output.notes
    assert output.beeps()[0] == pytest.approx(0.4, abs=0.03)


def test_an_avi_that_was_written_to_a_pipe_is_not_cut_short(software, footage):
    piped = ffmpeg("-i", footage.clip("in.mp4"), "-c:v", "mjpeg", "-f", "avi", "-").stdout
    output = software(footage.write("piped.avi", piped))
    assert (output.report["frames"], output.notes) == (25, "")


@pytest.mark.parametrize("name, codec", [
    ("in.ts", H264), ("in.ts", MPEG2), ("in.mp4", H264),
    ("in.mp4", (*HEVC, "-x265-params", X265_QUIET + ":open-gop=0"))])
def test_a_damaged_middle_costs_only_its_own_pictures(transcode, footage, name, codec):
    whole = footage.with_sound(name, codec=codec, seconds=4)
    packets = ffprobe(whole, "-select_streams", "v", "-show_packets")["packets"]
    begin, end = (int(packets[n]["pos"]) for n in (38, 43))
    data = bytearray(whole.read_bytes())
    data[begin:end] = random.Random(1).randbytes(end - begin)
    output = transcode(footage.write("damaged-" + name, data), nvdec=None)
    assert output.numbers[:34] == list(range(34)) and output.numbers[-50:] == list(range(50, 100))
    assert output.times[-1] == pytest.approx(3.96, abs=0.002)
    assert output.beeps()[-2:] == pytest.approx([2.4, 3.4], abs=0.012)
    assert "damaged" in output.notes


def huge(footage, name):
    return footage.make(name, "-f", "lavfi", "-i", "color=s=8200x16:d=0.2", *H264)


def huge_in_the_header(footage):
    """A few bytes that claim pictures of 768 MB."""
    return footage.write("huge.y4m", b"YUV4MPEG2 W16000 H16000 F25:1 C444\nFRAME\n" + bytes(1000))


def endless_index(footage):
    data = bytearray(footage.clip("in.mp4").read_bytes())
    struct.pack_into(">II", data, data.rindex(b"stsz") + 8, 0, 0x7FFFFFF)
    return footage.write("endless.mp4", data)


def neighbour(footage, text):
    """A list named like a video, beside a real one that it names."""
    path = footage.write("neighbour.ts", footage.clip("in.ts").read_bytes())
    return footage.write("upload.mp4", text.format(path).encode())


HOPELESS = {
    "empty": (lambda f: f.write("empty.mp4", b""), "empty"),
    "random": (lambda f: f.write("random.mp4", random.Random(2).randbytes(3_000_000)),
               "not a video or audio file"),
    "zeros": (lambda f: f.write("zeros.ts", bytes(3_000_000)), "not a video or audio file"),
    "a web page": (lambda f: f.write("page.mp4", b"<!DOCTYPE html><title>404</title>"),
                   "not a video or audio file"),
    "no index": (lambda f: cut(f, f.with_sound("in.mp4"), 0.5), "no usable index"),
    "only a header": (lambda f: f.write("header.mkv", f.clip("in.mkv").read_bytes()[:200]),
                      "header"),
    "an endless index": (endless_index, "index"),
    "encrypted": (lambda f: f.with_sound("secret.mp4", "-encryption_scheme", "cenc-aes-ctr",
                                         "-encryption_key", "12" * 16,
                                         "-encryption_kid", "34" * 16), "encrypted"),
    "a concat list": (lambda f: neighbour(f, "ffconcat version 1.0\nfile neighbour.ts\n"),
                      "a playlist or a list"),
    "a playlist": (lambda f: neighbour(f, "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n"
                                          "#EXT-X-ENDLIST\n"), "a playlist or a list"),
    "a manifest": (lambda f: neighbour(f, '<MPD profiles="urn:mpeg:dash:profile:isoff-live:2011">'
                                          "<BaseURL>{}</BaseURL></MPD>"), "a playlist or a list"),
    "oversized": (lambda f: huge(f, "huge.mp4"), "max-picture-side"),
    "oversized by its header": (huge_in_the_header, "max-picture-side"),
    "oversized mid-stream": (lambda f: f.joined("grows.h264", f.clip("raw.h264", frames=200),
                                                huge(f, "huge.h264")), "max-picture-side"),
    "too many tracks": (lambda f: f.make("tracks.mkv", *beeps(0.1), *("-map", 0) * 129,
                                         "-c:a", "pcm_s16le"), "max-tracks"),
}


def processes_of(daemon):
    children = Path(f"/proc/{daemon.process.pid}/task").glob("*/children")
    workers = [int(pid) for path in children for pid in path.read_text().split()]
    return [daemon.process.pid, *workers]


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_bytes(pid):
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])


@pytest.mark.parametrize("gpus", ["", "l4"], ids=["software", "l4"])
def test_hopeless_input_is_refused_soon_while_a_job_beside_it_finishes(start_daemon, footage,
                                                                       tmp_path, gpus):
    daemon = start_daemon(gpus=gpus)
    stream = footage.with_sound("in.ts", seconds=4).read_bytes()
    beside = daemon.cli.start("run", "-", "-", "--live", "--format", "ts", "--preset", "fastest",
                              stdin=subprocess.PIPE)
    beside.stdin.write(stream[:-188])
    beside.stdin.flush()
    wait_until(daemon.running_tasks, "the job beside them to start")
    transcoder = Transcoder(daemon, tmp_path, on_gpu=bool(gpus))
    processes = processes_of(daemon)
    for pid in processes:
        resource.prlimit(pid, resource.RLIMIT_DATA, (2 << 30, 2 << 30))

    for kind, (make, cause) in HOPELESS.items():
        source = make(footage)
        # Time on the processor, since time on the clock depends on what else the machine does.
        before = sum(map(cpu_seconds, processes))
        assert cause in transcoder.refusal(source, "--preset", "fastest", status=3), kind
        assert sum(map(cpu_seconds, processes)) - before < 5, kind
    assert sum(map(peak_bytes, processes)) < 2 << 30

    result = tmp_path / "beside.ts"
    result.write_bytes(beside.communicate(stream[-188:], timeout=PATIENCE)[0])
    assert beside.returncode == 0
    assert Playback(result).numbers == list(range(100))


def test_the_limits_are_settings(start_daemon, footage, tmp_path):
    daemon = start_daemon("--max-picture-side", 200, "--max-tracks", 1)
    transcoder = Transcoder(daemon, tmp_path, on_gpu=False)
    assert "max-picture-side allows (200)" in transcoder.refusal(footage.clip("in.mp4"), status=3)
    assert "max-tracks allows (1)" in transcoder.refusal(footage.with_sound("in.mp4"), status=3)


def test_bad_input_keeps_an_earlier_output(software, footage, tmp_path):
    (tmp_path / "refused.mp4").write_bytes(b"earlier")
    software.refusal(HOPELESS["oversized mid-stream"][0](footage), status=3)
    assert (tmp_path / "refused.mp4").read_bytes() == b"earlier"


@pytest.mark.parametrize("to", ["mp4", "mkv"])
def test_a_full_disk_keeps_an_earlier_output(start_daemon, footage, tmp_path, to):
    daemon = start_daemon()
    transcoder = Transcoder(daemon, tmp_path, on_gpu=False)
    earlier = tmp_path / f"refused.{to}"
    earlier.write_bytes(b"earlier")
    workers = processes_of(daemon)[1:]
    # A limit on the size of files fails a write as a full disk does, and needs no mount.
    for pid in workers:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (8000, resource.RLIM_INFINITY))
    line = transcoder.refusal(footage.with_sound("in.mp4", seconds=4), to=to, status=None)
    assert "cannot write the output" in line
    assert earlier.read_bytes() == b"earlier"
    assert processes_of(daemon)[1:] == workers
    transcoder(footage.clip("in.mp4", frames=3)).assert_shows(range(3))
