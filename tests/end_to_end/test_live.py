"""A live channel's clock, pace and devices. test_live_protocols.py has its ends."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BUILD, PATIENCE, SOURCE, live, wait_until
from harness.footage import HEVC, MPEG2, X265_QUIET, beeps
from harness.load import OpenCall, refusal, start_job, wait_for_fault
from harness.media import ffprobe
from harness.package import Package
from harness.playback import Playback, read_number

pytest_plugins = ["harness.media_fixtures"]

HOURS = float(os.environ.get("LIVE_HOURS", 0.25))
CLOCK_WRAP = 2**33 / 90_000


@pytest.mark.parametrize("name, options, picture", [
    ("plain.ts", ("-bf", 0), {}),
    ("reordered.ts", (), {}),
    ("wrapping.ts", ("-output_ts_offset", CLOCK_WRAP - 3.4), {}),
    ("hevc.ts", ("-x265-params", X265_QUIET), {"codec": HEVC}),
    ("mpeg2.ts", (), {"codec": MPEG2}),
    ("stream.flv", (), {}),
    ("stream.mkv", (), {}),
])
def test_every_picture_comes_through(transcode, footage, name, options, picture):
    output = transcode(footage.with_sound(name, *options, seconds=3, **picture), "--live", to="mkv")
    output.assert_shows(range(75))
    output.assert_beeps(3, within=0.03)


def test_a_bare_stream_gets_a_clock(transcode, footage):
    transcode(footage.clip("bare.h264", frames=40), "--live").assert_shows(range(40))


@pytest.mark.parametrize("codec", ["hevc", "av1", "copy"])
def test_other_codecs(software, footage, codec):
    flags = ["--live", "--codec", codec] + ["--preset", "balanced"] * (codec == "copy")
    software(footage.with_sound("source.ts"), *flags).assert_shows(range(50))


def test_sound_alone(software, media):
    output = software(media.make("sound.ts", *beeps(3), "-c:a", "mp2"), "--live", to="mkv")
    output.assert_beeps(3, within=0.03)
    assert output.report["devices"] == ["cpu"]


def test_start_duration_and_rate(transcode, footage):
    output = transcode(footage.with_sound("long.ts", seconds=4), "--live", "--start", 1,
                       "--duration", 2, "--fps", 5, to="ts")
    assert output.report["frames"] == 10 and output.numbers[0] in (24, 25)
    assert output.numbers == list(range(output.numbers[0], output.numbers[0] + 50, 5))


def test_a_change_of_size_and_a_leap_of_the_clock(transcode, footage):
    source = footage.joined("changing.ts", footage.with_sound("first.ts", "-bf", 0),
                            footage.with_sound("second.ts", "-bf", 0, "-output_ts_offset", 500,
                                               first=50, size="512x288"))
    output = transcode(source, "--live", to="mkv", nvdec=None)
    assert output.numbers == list(range(100)) and output.size == (256, 144)
    assert output.times[-1] == pytest.approx(3.96, abs=0.1) and "leaps" in output.notes
    assert output.beeps()[-1] - output.times[85] == pytest.approx(0, abs=0.04)


def test_pictures_larger_than_the_demuxers_buffer(daemon, media, tmp_path):
    noise = "noise=alls=100:allf=t:enable='between(n,40,43)'"
    source = media.clip("large.ts", "-vf", noise, "-qp", 1, "-preset", "ultrafast",
                        size="640x360", seconds=2)
    report = daemon.cli.json("run", source, tmp_path / "out.ts", "--live", "--codec", "copy")
    output = Playback(tmp_path / "out.ts")
    assert max(int(frame["pkt_size"]) for frame in output.frames) > 200 << 10
    assert report["frames"] == 50 and (output.pictures == Playback(source).pictures).all()


@pytest.mark.parametrize("gpus", ["", "l4", "h100"])
@pytest.mark.parametrize("name, held", [("prompt.ts", 1), ("prompt.flv", 0)])
def test_no_frame_waits_for_later_ones(shared_daemon, footage, gpus, name, held):
    # Only the next packet tells where one of a transport stream's ends. The sound stops early.
    source = footage.with_sound(name, "-bf", 0, "-flvflags", "no_sequence_end", frames=75)
    stream = OpenCall(shared_daemon(gpus), source.read_bytes(), output_name="out.ts",
                      spec={"live": True, "renditions": [{"preset": "PRESET_FAST"}]})
    data = b""
    while len(re.findall(b"\x47\x41\x00.{1,180}?\0\0\1\xe0", data, re.DOTALL)) < 75 - held:
        data += stream.wait_for_output()
    stream.close()
    assert list(stream.call)[-1].result.frames == 75


def send_half(channel, source):
    data = source.read_bytes()
    channel.stdin.write(data[:len(data) // 2])
    channel.stdin.flush()
    return data[len(data) // 2:]


def kill_busy_worker(daemon):
    device = next(device for device in daemon.devices().values() if device.running_tasks)
    os.kill(device.worker_pid, signal.SIGKILL)
    return device.id


@pytest.mark.parametrize("gpus, preset", [("l4,t4", "fastest"), ("l4,t4", "balanced"),
                                          ("h100", "fastest")])
def test_a_killed_worker_costs_no_frame(start_daemon, footage, tmp_path, gpus, preset):
    daemon = start_daemon(gpus=gpus)
    channel = live.start_channel(daemon.cli, "-", tmp_path / "out.m3u8", "--ladder", "144,108",
                                 "--segment-duration", 1, preset=preset, stdin=subprocess.PIPE)
    rest = send_half(channel, footage.with_sound("long.ts", seconds=8))
    wait_until(lambda: live.count_segments(tmp_path) >= 3, "three segments")
    killed = kill_busy_worker(daemon)
    channel.stdin.write(rest)
    report = live.report_of(channel)
    assert report["devices"][0] == killed and len(report["devices"]) >= len(gpus.split(","))
    assert any(f"started again after a failure on {killed}" in note for note in report["notes"])
    package = Package(tmp_path / "out.m3u8")
    assert package.variants[0].durations == package.variants[1].durations
    for variant in package.variants:
        assert variant.lines.count("#EXT-X-DISCONTINUITY") == 1
        segments = (Playback(variant.alone(n, tmp_path)) for n in range(len(variant.segments)))
        assert [number for segment in segments for number in segment.numbers] == list(range(200))


def test_a_broadcast_goes_on_when_its_worker_is_killed(start_daemon, peers, footage, tmp_path):
    daemon, (ours, theirs) = start_daemon(gpus="l4,l4"), live.urls("udp")
    channel = live.listen(daemon.cli, ours, tmp_path / "out.m3u8", "--duration", 8)
    peers.send(footage.with_sound("long.mp4", "-bf", 0, seconds=10), theirs)
    wait_until(lambda: live.count_segments(tmp_path) or channel.poll() is not None, "a segment")
    kill_busy_worker(daemon)
    report = live.report_of(channel)
    print(f"{report['dropped_frames']} frames were dropped, on {report['devices']}")
    assert sorted(report["devices"]) == ["gpu:0", "gpu:1"]
    assert report["frames"] + report["dropped_frames"] == 200 and report["dropped_frames"] <= 100
    [variant] = Package(tmp_path / "out.m3u8").variants
    assert variant.lines.count("#EXT-X-DISCONTINUITY") == 1
    assert sum(variant.durations) == pytest.approx(8, abs=2)


@pytest.mark.parametrize("extension", ["ts", "mp4", "flv"])
def test_a_stream_moves_to_the_processor_when_its_gpu_is_gone(start_daemon, footage, tmp_path,
                                                              extension):
    daemon, path = start_daemon("--quarantine-after", 1, gpus="l4"), tmp_path / f"out.{extension}"
    daemon.machine.set_faults("hang call=nvEncEncodePicture nth=40")
    channel = live.start_channel(daemon.cli, footage.with_sound("long.ts", seconds=4), path)
    wait_for_fault(daemon.machine)
    kill_busy_worker(daemon)
    output = Playback(path, live.report_of(channel))
    assert output.report["devices"] == ["gpu:0", "cpu"]
    output.assert_shows(range(100))


def test_an_input_that_kills_every_worker_is_given_up(start_daemon, footage):
    daemon = start_daemon("--quarantine-after", 10, gpus="l4")
    daemon.machine.set_faults("crash size=256x144")
    assert refusal(daemon.transcode, footage.clip("bad.ts").read_bytes(), spec={"live": True},
                   device="gpu:0")[1] == "INPUT_KILLS_WORKER"


@pytest.mark.parametrize("how, word", [(signal.SIGKILL, "died"), (signal.SIGSTOP, "hung")])
def test_a_channel_whose_process_fails_says_so(start_daemon, footage, how, word):
    daemon = start_daemon("--hang-timeout", 4)
    stream = OpenCall(daemon, footage.clip("long.ts", frames=100).read_bytes(),
                      spec={"live": True}, output_name="out.ts")
    stream.wait_for_output()
    os.kill(*live.channel_pids(daemon), how)
    _, reason, message = refusal(list, stream.call)
    assert reason == "INPUT_KILLS_WORKER" and word in message
    stream.close()
    wait_until(lambda: not daemon.running_tasks() and not live.channel_pids(daemon))


@pytest.mark.parametrize("preset, b_frames", [("fastest", False), ("balanced", True)])
def test_a_ladders_renditions_are_encoded_at_once(start_daemon, footage, tmp_path, preset,
                                                  b_frames):
    daemon = start_daemon(gpus="l4")
    live.report_of(live.start_channel(daemon.cli, footage.clip("source.ts", frames=60),
                                      tmp_path / "out.m3u8", "--ladder", "144,108", preset=preset))
    assert any(session["overlapped"] for session in daemon.machine.events("nvenc_close"))
    for variant in Package(tmp_path / "out.m3u8").variants:
        assert Playback(variant.path).numbers == list(range(60))
        times = [p["pts"] for p in ffprobe(variant.path, "-select_streams", "v", "-show_entries",
                                           "packet=pts")["packets"]]
        assert (times != sorted(times)) == b_frames
        assert Playback(variant.path).times == pytest.approx([n / 25 for n in range(60)])


def test_a_ladder_too_big_for_one_card_is_spread(start_daemon, footage, tmp_path):
    daemon = start_daemon(gpus="t4,t4")
    # At this rate each rung takes over half of a card's encoder.
    rungs = [{"name": name, "width": 704, "height": 396, "preset": "PRESET_BEST",
              "keyframe_interval": {"seconds": 1}} for name in "ab"]
    result, _ = daemon.transcode(
        footage.clip("short.ts", frames=2).read_bytes(), output_path=str(tmp_path / "out.m3u8"),
        spec={"live": True, "frame_rate": 750, "duration": {"nanos": 20_000_000},
              "renditions": rungs, "packaging": {"segment_duration": {"seconds": 1}}})
    assert sorted(result.devices) == ["gpu:0", "gpu:1"]
    assert daemon.machine.gpus_with("nvdec_create") == {0, 1}
    first, second = (Playback(v.path).numbers for v in Package(tmp_path / "out.m3u8").variants)
    assert first == second == [0] * 15


@pytest.mark.parametrize("shared", [True, False])
def test_a_ladder_rolls(start_daemon, footage, tmp_path, shared):
    daemon = start_daemon(roots=[tmp_path] * shared)
    channel = live.start_channel(daemon.cli, "-", tmp_path / "out.m3u8", "--ladder", "144,72",
                                 "--segment-duration", 1, "--window", 3, stdin=subprocess.PIPE)
    rest = send_half(channel, footage.with_sound("long.ts", seconds=20))
    wait_until(lambda: live.count_segments(tmp_path) >= 8, "eight segments")
    assert all("#EXT-X-ENDLIST" not in v.lines for v in Package(tmp_path / "out.m3u8").variants)
    channel.stdin.write(rest)
    assert live.report_of(channel)["frames"] == 500
    package = Package(tmp_path / "out.m3u8")
    for variant in package.variants:
        assert Playback(variant.path).numbers[-50:] == [n % 256 for n in range(450, 500)]
    assert all(path.exists() for path in package.files())
    assert len(list(tmp_path.glob("*.m4s"))) < 3 * 12 and not list(tmp_path.glob(".*"))


def test_a_cancelled_channel_closes_its_playlist(daemon, footage, tmp_path):
    channel = live.start_channel(daemon.cli, "-", tmp_path / "out.m3u8", stdin=subprocess.PIPE)
    send_half(channel, footage.with_sound("long.ts", seconds=20))
    wait_until(lambda: live.count_segments(tmp_path) >= 3, "three segments")
    channel.kill()
    wait_until(lambda: Package(tmp_path / "out.m3u8").variants[0].lines[-1] == "#EXT-X-ENDLIST")


@pytest.mark.parametrize("speed", [0.0004, 0.0001], ids=["slow encoder", "slow decoder"])
def test_frames_are_dropped_to_keep_up(start_daemon, peers, footage, tmp_path, speed):
    daemon = start_daemon(gpus="t4", env={"SIM_SPEED": speed})
    sender = peers.send(footage.with_sound("long.mp4", "-bf", 0, seconds=10), "pipe:1")
    channel = live.start_channel(daemon.cli, "-", tmp_path / "out.ts", stdin=sender.stdout)
    output = Playback(tmp_path / "out.ts", live.report_of(channel))
    dropped = output.report["dropped_frames"]
    assert dropped > 0 and f"{dropped} frames were dropped" in output.notes
    assert len(output.frames) == output.report["frames"] == 250 - dropped
    assert "cannot keep up" in daemon.log()
    # The sound is whole, and what is left of the video goes on to the end, never ahead of it.
    output.assert_beeps(10, within=0.03)
    assert output.times[-1] >= 8
    assert all(number <= round(25 * time) for number, time in zip(output.numbers, output.times))


def test_a_source_that_can_wait_loses_nothing(start_daemon, footage, tmp_path):
    daemon = start_daemon(gpus="t4", env={"SIM_SPEED": 0.0004})
    channel = live.start_channel(daemon.cli, "-", tmp_path / "out.ts", stdin=subprocess.PIPE)
    channel.stdin.write(footage.with_sound("long.ts", seconds=5).read_bytes())
    Playback(tmp_path / "out.ts", live.report_of(channel)).assert_shows(range(125))


def test_batch_work_yields_the_processors(start_daemon, footage, tmp_path):
    if os.nice(0) > 10:
        pytest.skip("the tests already run at a low priority")
    daemon = start_daemon(gpus="l4")

    def priorities():
        found = set()
        for thread in os.listdir(f"/proc/{daemon.devices()['gpu:0'].worker_pid}/task"):
            with contextlib.suppress(ProcessLookupError):
                found.add(os.getpriority(os.PRIO_PROCESS, int(thread)) - os.nice(0))
        return sorted(found)
    daemon.machine.set_faults("hang call=nvEncEncodePicture")
    batch = start_job(daemon, footage.clip("batch.mp4"))
    wait_for_fault(daemon.machine)
    assert priorities() == [0, 1]
    channel = live.start_channel(daemon.cli, footage.clip("live.ts"), tmp_path / "out.ts")
    wait_until(lambda: priorities()[-1] > 8, "the batch job to yield")
    daemon.machine.set_faults()
    assert batch().frames == live.report_of(channel)["frames"] == 25


def resident_bytes(pid):
    return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_hours_of_stream_keep_memory_flat_and_sound_in_sync(start_daemon, peers, footage, tmp_path):
    seconds = round(HOURS * 360) * 10
    # Ten seconds at 5 frames a second, with a beep on the third picture.
    reel = footage.clip("reel.nut", "-af", "apad=whole_dur=10", "-c:a", "pcm_s16le", frames=50,
                        rate=5, size="32x16", inputs=beeps(1, rate=16000), codec=("-c:v", "ffv1"))
    sender = peers.start(
        "-i", reel, "-vf", "loop=-1:50,setpts=N/5/TB", "-af", "aloop=-1:160000,asetpts=N/SR/TB",
        "-t", seconds, "-c:v", "libx264", "-preset", "ultrafast", "-threads", 1, "-g", 10,
        "-c:a", "mp2", "-b:a", "16k", "-output_ts_offset", CLOCK_WRAP - seconds / 2,
        "-f", "mpegts", "pipe:1", stdout=subprocess.PIPE)
    daemon = start_daemon()
    channel = live.start_channel(daemon.cli, "-", tmp_path / "out.m3u8", "--segment-duration", 10,
                                 stdin=subprocess.PIPE)
    memory = []
    while data := sender.stdout.read(1 << 16):
        channel.stdin.write(data)
        pids = daemon.process.pid, daemon.devices()["cpu"].worker_pid, *live.channel_pids(daemon)
        memory.append(sum(map(resident_bytes, pids)))
    report = live.report_of(channel)
    assert (report["frames"], report["dropped_frames"]) == (5 * seconds, 0)
    assert len(list(tmp_path.iterdir())) < 100

    output = Playback(tmp_path / "out.m3u8")
    marks = [t for t, picture in zip(output.times, output.pictures) if read_number(picture) == 2]
    error = max(abs(beep - mark) for beep, mark in zip(output.beeps()[::-1], marks[::-1]))
    early, late = max(memory[:len(memory) // 2]), max(memory[len(memory) // 2:])
    print(f"{HOURS} h: sound off by {1000 * error:.1f} ms; {early >> 10} then {late >> 10} KiB")
    assert error < 0.04 and output.start + output.times[-1] == pytest.approx(seconds - 0.2, abs=0.2)
    if not re.search(r"TRANSCODED_SANITIZE:STRING=\w", (BUILD / "CMakeCache.txt").read_text()):
        assert late < early + (4 << 20)


def test_the_benchmark_runs(new_machine):
    done = subprocess.run(
        [sys.executable, SOURCE / "tests/bench/live.py", "--smoke", "--bin", BUILD / "bin",
         "--sides", "ours", "--seconds", "1", "--most-streams", "1"],
        env=new_machine("h100").env, check=True, timeout=PATIENCE, capture_output=True, text=True)
    assert "simulated True" in done.stdout
    assert re.findall(r"^ours +(\S+)", done.stdout, re.M) == ["alone", "with-batch", "streams"]
