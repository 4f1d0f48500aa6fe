"""A transport stream is indexed, and then split like any other input."""

import os
import random

import pytest

from harness.media import ffprobe
from harness.numbered import numbered_clip, numbers, timed_numbers
from harness.splitting import CARDS, assert_same_as_whole

WRAP = 2 ** 33 / 90_000
CODECS = {
    "h264": (),
    "open-h264": ("-x264-params", "scenecut=0:b-adapt=0:bframes=3:open-gop=1"),
    "hevc": ("-c:v", "libx265", "-preset", "ultrafast", "-x265-params",
             "log-level=error:keyint=8:min-keyint=8:scenecut=0:open-gop=1:bframes=3:pools=none"),
    "mpeg2": ("-c:v", "mpeg2video", "-q:v", 2, "-bf", 2),
}


def recording(media, *options, name="recording.ts", seconds=60, codec="h264"):
    return numbered_clip(media, name, *CODECS[codec], *options, seconds=seconds, rate=5, gop=10,
                         audio=True)


def put_end_to_end(folder, *recordings):
    folder.mkdir()
    (folder / "joined.ts").write_bytes(b"".join(path.read_bytes() for path in recordings))
    return folder / "joined.ts"


def audio_times(path):
    found = ffprobe(path, "-select_streams", "a", "-show_entries", "packet=pts_time")
    return [float(packet["pts_time"]) for packet in found["packets"]]


@pytest.mark.parametrize("seed", range(8))
def test_split_and_whole_give_the_same(shared_daemon, media, tmp_path, seed):
    chance = random.Random(seed)
    source = recording(media, codec=list(CODECS)[seed % len(CODECS)])
    flags = []
    for flag, values in [("--start", [0.4, 7.31]), ("--duration", [47, 48.77]), ("--fps", [1, 2.5]),
                         ("--keyframe-interval", [2, 3.3])]:
        if chance.random() < 0.35:
            flags += [flag, chance.choice(values)]
    print(flags)
    result = assert_same_as_whole(shared_daemon(CARDS), source, tmp_path, *flags,
                                  extension=chance.choice(["mp4", "mkv", "ts"]))
    assert result["parts"] > 1 and not result["warnings"]


@pytest.mark.parametrize("before_wrap", [1, 24, 59])
def test_a_clock_that_wraps_is_split(shared_daemon, media, tmp_path, before_wrap):
    source = recording(media, "-output_ts_offset", WRAP - 1.4 - before_wrap)
    result = assert_same_as_whole(shared_daemon(CARDS), source, tmp_path)
    assert result["parts"] > 1 and result["frames"] == 300 and not result["warnings"]


def test_a_cameras_longer_packets_are_split(shared_daemon, media, tmp_path):
    source = recording(media, "-mpegts_m2ts_mode", 1, "-c:a", "ac3", "-ar", 48000, name="cam.m2ts")
    result = assert_same_as_whole(shared_daemon(CARDS), source, tmp_path, "--audio-codec", "copy",
                                  extension="mkv")
    assert result["parts"] > 1


@pytest.mark.parametrize("offsets", [(0, 0, 4000), (0, 7200, 9000), (5000, 100, 5200)])
def test_a_clock_that_leaps_is_split_with_the_audio_in_step(shared_daemon, media, tmp_path,
                                                            offsets):
    source = put_end_to_end(tmp_path / "in", *(
        recording(media, "-output_ts_offset", offset, "-ar", 48000, seconds=20)
        for offset in offsets))
    out = tmp_path / "out.mp4"
    result = shared_daemon(CARDS).cli.json("run", source, out)
    assert result["parts"] > 1 and result["warnings"] == ["TIMESTAMPS_REPAIRED"]
    shown = timed_numbers(out)
    assert [number for _, number in shown] == list(range(100)) * 3
    assert [float(time - shown[0][0]) for time, _ in shown] == pytest.approx(
        [n / 5 for n in range(300)], abs=0.05)
    heard = audio_times(out)
    assert heard[-1] == pytest.approx(60, abs=0.1)
    assert max(b - a for a, b in zip(heard, heard[1:])) < 0.05


def with_clock_moved(data, pid, seconds):
    """The stream with that much added to every timestamp of one PID."""
    data = bytearray(data)
    for at in range(0, len(data), 188):
        if int.from_bytes(data[at + 1:at + 3], "big") & 0x5fff != 0x4000 | pid:
            continue
        pes = at + 4 + (1 + data[at + 4] if data[at + 3] & 0x20 else 0)
        for field in range(pes + 9, pes + (19 if data[pes + 7] & 0x40 else 14), 5):
            # Three groups of bits, each followed by a marker.
            bits = int.from_bytes(data[field:field + 5], "big")
            stamp = (bits >> 33 & 7) << 30 | (bits >> 17 & 0x7fff) << 15 | bits >> 1 & 0x7fff
            stamp += seconds * 90_000
            bits = (bits & 0xf100010001 | stamp >> 30 << 33 | (stamp >> 15 & 0x7fff) << 17
                    | (stamp & 0x7fff) << 1)
            data[field:field + 5] = bits.to_bytes(5, "big")
    return data


@pytest.mark.parametrize("pid, seconds", [(0x100, 70), (0x100, 7200), (0x101, 7200)])
def test_tracks_on_different_clocks_run_whole(shared_daemon, media, tmp_path_factory, tmp_path, pid,
                                              seconds):
    source = tmp_path_factory.mktemp("in") / "apart.ts"
    source.write_bytes(with_clock_moved(recording(media).read_bytes(), pid, seconds))
    result = assert_same_as_whole(shared_daemon(CARDS), source, tmp_path)
    assert result["parts"] == 1 and "TIMESTAMPS_REPAIRED" in result["warnings"]
    assert audio_times(tmp_path / "split.mp4")[-1] == pytest.approx(60, abs=3)


def test_a_recording_that_begins_anywhere_is_split(shared_daemon, media, tmp_path_factory,
                                                   tmp_path):
    source = tmp_path_factory.mktemp("in") / "cut.ts"
    whole = recording(media).read_bytes()
    source.write_bytes(whole[len(whole) // 9 + 77:])
    assert assert_same_as_whole(shared_daemon(CARDS), source, tmp_path)["parts"] > 1


def test_a_programme_whose_tracks_move_runs_whole(shared_daemon, media, tmp_path):
    source = put_end_to_end(
        tmp_path / "in", recording(media, seconds=30),
        recording(media, "-output_ts_offset", 30, "-mpegts_start_pid", 0x200, seconds=30))
    result = shared_daemon(CARDS).cli.json("run", source, tmp_path / "out.mp4")
    assert result["parts"] == 1 and numbers(tmp_path / "out.mp4") == list(range(150)) * 2


@pytest.mark.parametrize("damage, warning", [
    (lambda data: data[:len(data) * 3 // 4 // 188 * 188 + 100], "INPUT_CUT_SHORT"),
    (lambda data: data[:188 * 700] + data[188 * 705:], "INPUT_DAMAGED")], ids=["cut", "hole"])
def test_damage_is_reported_as_in_a_whole_run(shared_daemon, media, tmp_path, damage, warning):
    source = tmp_path / "in.ts"
    source.write_bytes(damage(recording(media).read_bytes()))
    cli = shared_daemon(CARDS).cli
    split = cli.json("run", source, tmp_path / "split.mp4")
    whole = cli.json("run", source, tmp_path / "whole.mp4", "--no-split")
    assert warning in split["warnings"] and split["frames"] == whole["frames"]


@pytest.mark.parametrize("flags, step", [((), 1), (("--fps", 1), 5)])
def test_stills_are_split(shared_daemon, media, tmp_path, flags, step):
    result = shared_daemon(CARDS).cli.json("run", recording(media), tmp_path / "%03d.png", *flags)
    assert result["parts"] > 1 or len(os.sched_getaffinity(0)) == 1
    assert len(os.listdir(tmp_path)) == result["frames"]
    shown = numbers(tmp_path / "%03d.png")
    # The audio begins a little before the video, so a rate's instants fall just before a frame.
    assert shown[:300 // step] == [max(n - (step > 1), 0) for n in range(0, 300, step)]
