"""A job that is cut into parts gives what it would have given whole."""

import os
import random
import signal

import numpy as np
import pytest

from harness import PATIENCE, api, wait_until
from harness.api import pb
from harness.load import start_job, wait_for_fault
from harness.media import ffprobe
from harness.numbered import numbered_clip, numbers, timed_numbers
from harness.playback import Playback
from harness.splitting import CARDS, assert_same_as_whole

SEEDS = int(os.environ.get("TRANSCODED_SPLIT_SEEDS", 12))

GOPS = [
    dict(gop=6, x264="bframes=0"),
    dict(gop=9, x264="bframes=2:b-pyramid=none"),
    dict(gop=8, x264="bframes=3:b-pyramid=normal:open-gop=1"),
    dict(gop=13, x264="bframes=7:b-pyramid=normal:ref=4"),
    dict(gop=10, x264="bframes=2:open-gop=1"),
    dict(gop=45, x264="bframes=3"),
]
OPEN_HEVC = ("-c:v", "libx265", "-preset", "ultrafast", "-x265-params",
             "log-level=error:keyint=8:min-keyint=8:scenecut=0:open-gop=1:bframes=3:pools=none")
VP9 = ("-c:v", "libvpx-vp9", "-deadline", "realtime", "-c:a", "libopus")
UNEVEN = "select='not(between(mod(n,17),3,6)+eq(mod(n,5),1))'"


def random_source(media, chance, seed):
    shape = dict(GOPS[seed % len(GOPS)], seconds=chance.randint(58, 75), audio=seed % 4 != 3,
                 rate=chance.choice([2, 3, "3000/1001"]),
                 retime=chance.choice(["null", "null", UNEVEN]))
    extension, options = chance.choice([("mp4", ()), ("mp4", ()), ("mov", ()), ("mkv", ()),
                                        ("mp4", OPEN_HEVC), ("mkv", OPEN_HEVC), ("webm", VP9)])
    source = numbered_clip(media, f"source.{extension}", *options, **shape)
    if extension in ("mp4", "mov") and chance.random() < 0.5:
        # A copy that begins between keyframes hides its first pictures behind an edit list.
        source = media.make(f"edited.{extension}", "-ss", 1.7, "-i", source, "-c", "copy")
    print(shape, options, source)
    return source


@pytest.mark.parametrize("seed", range(SEEDS))
def test_split_and_whole_give_the_same_frames_at_the_same_times(shared_daemon, media, tmp_path,
                                                                seed):
    chance = random.Random(seed)
    source = random_source(media, chance, seed)
    flags = ["--device", chance.choice(["auto", "auto", "gpu:1"])]
    for flag, values in [("--start", [0.4, 3, 7.31]), ("--duration", [47, 48.77]),
                         ("--fps", [1, 2.5, "4000/1001"]), ("--audio-codec", ["aac"]),
                         ("--keyframe-interval", [2, 3.3]), ("--max-bitrate", ["1M"])]:
        if chance.random() < 0.4:
            flags += [flag, chance.choice(values)]
    print(flags)
    result = assert_same_as_whole(shared_daemon(CARDS), source, tmp_path, *flags,
                                  extension=chance.choice(["mp4", "mp4", "mkv", "mov", "ts"]))
    assert result["parts"] > 1


@pytest.mark.parametrize("flags", [[], ["--duration", 40.3], ["--fps", 1.5]])
def test_a_first_gop_that_is_longer_than_a_part(shared_daemon, media, tmp_path, flags):
    source = numbered_clip(media, "long-gop.mp4", seconds=44, rate=10, gop=250, x264="bframes=3")
    assert assert_same_as_whole(shared_daemon(CARDS), source, tmp_path, *flags)["parts"] == 2


@pytest.mark.parametrize("gpus", ["", "h100"])
def test_a_software_encoder_gets_a_part_for_each_core(shared_daemon, media, tmp_path, gpus):
    daemon = shared_daemon(gpus)
    source = numbered_clip(media, audio=True, **GOPS[2])
    if daemon.cli.json("run", source, tmp_path / "out.mp4", "--dry-run")["parts"] == 1:
        pytest.skip("the daemon has one core")
    result = assert_same_as_whole(daemon, source, tmp_path)
    assert 1 < result["parts"] <= len(os.sched_getaffinity(0))
    assert (result["encoder"], result["devices"]) == ("libx264", ["gpu:0" if gpus else "cpu"])


@pytest.mark.parametrize("gpus, codec", [("", "hevc"), ("", "av1"), (CARDS, "hevc")])
def test_each_encoders_reordering_survives_the_join(shared_daemon, media, tmp_path, gpus, codec):
    source = numbered_clip(media, audio=True, **GOPS[2])
    result = assert_same_as_whole(shared_daemon(gpus), source, tmp_path, "--codec", codec,
                                  "--preset", "fast", extension="mkv")
    assert result["parts"] > 1 or len(os.sched_getaffinity(0)) == 1


def test_a_five_minute_file_uses_all_four_gpus(start_daemon, media, tmp_path):
    daemon = start_daemon(gpus="l4,l4,t4,rtx3060")
    source, out = numbered_clip(media, seconds=300, audio=True), tmp_path / "out.mp4"
    everyone = ["gpu:0", "gpu:1", "gpu:2", "gpu:3"]
    plan = daemon.cli.json("run", source, out, "--dry-run")
    assert (plan["parts"], plan["devices"]) == (6, everyone)
    assert "split: 6 parts of about 50 s, 6 at a time" in plan["plan"]["steps"]

    result = daemon.cli.json("run", source, out)
    assert (result["parts"], result["devices"]) == (6, everyone)
    assert (result["decoder"], result["encoder"]) == ("nvdec", "nvenc")
    assert daemon.machine.gpus_with("nvenc_open") == {0, 1, 2, 3}
    assert timed_numbers(out) == [(n / 2, n) for n in range(600)]


def test_an_upload_splits_into_several_renditions(shared_daemon, media, tmp_path):
    daemon = shared_daemon(CARDS)
    spec = pb.TranscodeSpec(renditions=[dict(name="a"), dict(name="b", height=128)])
    result, files = daemon.transcode(numbered_clip(media).read_bytes(), spec=spec)
    assert result.parts > 1 and sorted(files) == ["output-a.mp4", "output-b.mp4"]
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        assert numbers(tmp_path / name) == list(range(120))
    wait_until(lambda: not os.listdir(daemon.state_dir / "spool"), "the spool to empty")


def test_a_named_device_keeps_every_part(shared_daemon, media, tmp_path):
    result = shared_daemon(CARDS).cli.json("run", numbered_clip(media), tmp_path / "out.mp4",
                                           "--device", "gpu:1")
    assert (result["parts"], result["devices"]) == (2, ["gpu:1"])


def test_a_killed_worker_costs_only_its_parts(start_daemon, media, tmp_path):
    daemon = start_daemon(gpus="t4,t4,t4")
    daemon.machine.set_faults("hang gpu=0 call=nvEncEncodePicture nth=10 size=192x64")
    job = start_job(daemon, numbered_clip(media), output_path=str(tmp_path / "out.mp4"))
    wait_for_fault(daemon.machine)
    wait_until(lambda: sum(d.finished_tasks for d in daemon.devices().values()) == 2,
               "the other parts to finish")
    os.kill(daemon.devices()["gpu:0"].worker_pid, signal.SIGKILL)
    assert job().parts == 3 and job().devices == ["gpu:1", "gpu:2"]
    devices = daemon.devices()
    assert devices["gpu:1"].finished_tasks + devices["gpu:2"].finished_tasks == 3
    assert timed_numbers(tmp_path / "out.mp4") == [(n / 2, n) for n in range(120)]
    assert os.listdir(tmp_path) == ["out.mp4"]


def test_a_job_runs_whole_when_its_parts_lose_their_encoder(start_daemon, media, tmp_path):
    daemon = start_daemon(gpus="l4")
    daemon.machine.set_faults("error call=nvEncEncodePicture code=20 size=192x64")
    result = daemon.cli.json("run", numbered_clip(media), tmp_path / "out.mp4")
    assert (result["parts"], result["encoder"]) == (1, "libx264")
    assert numbers(tmp_path / "out.mp4") == list(range(120))
    assert os.listdir(tmp_path) == ["out.mp4"]


def test_a_cancelled_split_job_leaves_nothing(start_daemon, media, tmp_path):
    daemon = start_daemon(gpus="l4", env={"SIM_SPEED": 0.00002})
    client = daemon.cli.start("run", numbered_clip(media), tmp_path / "out.mp4")
    wait_until(lambda: daemon.running_tasks() == 2, "both parts to start")
    client.send_signal(signal.SIGINT)
    assert client.wait(PATIENCE) == -signal.SIGINT
    wait_until(lambda: daemon.running_tasks() == 0 and not os.listdir(tmp_path), "the clean-up")


@pytest.mark.parametrize("name, shape, flags", [
    ("leap.mkv", dict(retime="setpts='PTS+gte(N,70)*7200/TB'"), []),
    ("stream.flv", {}, []),
    ("gradual.ts", dict(x264="intra-refresh=1:bframes=0"), []),
    ("gradual.mp4", dict(x264="intra-refresh=1:bframes=0"), []),
    ("short.mp4", dict(seconds=19), []),
    ("capped.mp4", {}, ["--codec", "av1", "--preset", "fastest", "--encoder", "software",
                        "--bitrate", "100k", "--max-bitrate", "100k"]),
    ("two-gpus.mp4", {}, ["--device", "gpu:0", "--decode-device", "gpu:1"]),
])
def test_what_cannot_be_split_runs_whole(shared_daemon, media, tmp_path, name, shape, flags):
    source = numbered_clip(media, name, **shape)
    result = shared_daemon(CARDS).cli.json("run", source, tmp_path / "out.mp4", *flags)
    assert result["parts"] == 1
    assert numbers(tmp_path / "out.mp4") == numbers(source)
    assert os.listdir(tmp_path) == ["out.mp4"]


def test_a_constant_bitrate_for_broadcast_runs_whole(shared_daemon, media, tmp_path):
    result = shared_daemon(CARDS).cli.json("run", numbered_clip(media), tmp_path / "out.ts",
                                           "--bitrate", "100k", "--max-bitrate", "100k")
    assert (result["parts"], result["frames"]) == (1, 120)


def wait_for_phase(call, phase):
    next(response for response in call if response.progress.phase == phase)


def test_higher_priority_work_takes_the_next_free_place(start_daemon, cleanup, media):
    daemon = start_daemon(gpus="t4", env={"SIM_SPEED": 0.00002})
    source = str(media.clip(seconds=8))

    def start(phase, priority=0):
        requests = api.requests(b"", input_path=source, priority=priority)
        call = daemon.stub.Transcode(requests, timeout=PATIENCE)
        cleanup.callback(call.cancel)
        wait_for_phase(call, phase)
        return call

    def is_full():
        result, _ = daemon.transcode(input_path=source, validate_only=True)
        return "would wait" in result.plan.placement_reason

    running = []
    while not is_full():
        running.append(start(pb.Progress.PHASE_RUNNING))
    ordinary = start(pb.Progress.PHASE_QUEUED)
    urgent = start(pb.Progress.PHASE_QUEUED, priority=1)
    running[0].cancel()
    wait_for_phase(urgent, pb.Progress.PHASE_RUNNING)
    assert daemon.running_tasks() == len(running)
    urgent.cancel()
    wait_for_phase(ordinary, pb.Progress.PHASE_RUNNING)


@pytest.mark.parametrize("priority, status", [(-100, 0), (100, 0), (101, 2), (-101, 2), ("hi", 2)])
def test_priority_has_a_range(daemon, media, tmp_path, priority, status):
    done = daemon.cli("run", media.clip(), tmp_path / "out.mp4", "--dry-run",
                      "--priority", priority, status=status)
    assert (b"from -100 to 100" in done.stderr) == (status == 2)


@pytest.mark.parametrize("gpus", ["", CARDS])
def test_a_bitrate_cap_holds_across_the_seams(shared_daemon, media, tmp_path, gpus):
    source = media.clip("noisy.mp4", "-vf", "noise=alls=60:allf=t", size="192x64", seconds=60,
                        rate=5, audio=False)
    cap, out = 60_000, tmp_path / "out.mp4"
    result = shared_daemon(gpus).cli.json("run", source, out, "--max-bitrate", cap, "--quality", 10,
                                          "--preset", "fast")
    assert result["frames"] == 300 and (result["parts"] > 1 or len(os.sched_getaffinity(0)) == 1)
    # A decoder's buffer of two seconds, which fills at the cap and must never run dry.
    held = lowest = 2 * cap
    for packet in ffprobe(out, "-show_entries", "packet=size")["packets"]:
        lowest = min(lowest, held := held - 8 * int(packet["size"]))
        held = min(held + cap / 5, 2 * cap)
    assert 0 <= lowest < 1.5 * cap


@pytest.mark.parametrize("gpus, codec", [("", "h264"), ("", "hevc"), (CARDS, "h264")])
def test_a_constant_bitrate_holds_across_the_seams(shared_daemon, media, tmp_path, gpus, codec):
    source = media.clip("noisy.mp4", "-vf", "noise=alls=60:allf=t", size="192x64", seconds=60,
                        rate=10, audio=False)
    rate, out = 200_000, tmp_path / "out.mp4"
    result = shared_daemon(gpus).cli.json("run", source, out, "--bitrate", rate, "--codec", codec,
                                          "--max-bitrate", rate, "--preset", "fast")
    assert result["frames"] == 600 and (result["parts"] > 1 or len(os.sched_getaffinity(0)) == 1)
    sizes = [8 * int(p["size"]) for p in ffprobe(out, "-show_entries", "packet=size")["packets"]]
    assert sum(sizes) / 60 == pytest.approx(rate, rel=0.05)
    # A decoder's buffer of one second.
    held = rate
    for size in sizes:
        assert held >= size
        held = min(held - size + rate / 10, rate)


@pytest.mark.parametrize("name, flags", [("out.webm", ["--preset", "fastest"]), ("out.mka", [])])
def test_opus_that_is_encoded_in_chunks_has_no_seams(shared_daemon, media, tmp_path, name, flags):
    wave = "0.3*sin(2*PI*330*t)+0.2*sin(2*PI*(900+20*t)*t)"
    source = media.make("tones.mkv", "-i", numbered_clip(media, seconds=40), "-f", "lavfi", "-i",
                        f"aevalsrc='{wave}':s=48000:d=40", "-c:v", "copy", "-c:a", "flac")
    out = tmp_path / name
    shared_daemon(CARDS).cli("run", source, out, "--audio-codec", "opus", *flags)
    original, heard = (Playback(path).samples().ravel() for path in (source, out))
    assert len(heard) == len(original)
    errors = ((heard - original) ** 2).reshape(-1, 960).mean(axis=1)
    assert errors[2:-2].mean() < 0.001 * (original ** 2).mean()
    seams = [errors[frame - 2:frame + 4].max() for frame in range(272, len(errors) - 4, 256)]
    assert len(seams) == 7 and max(seams) < 4 * np.percentile(errors, 99)


@pytest.mark.parametrize("channels, bitrate", [(1, "48k"), (1, "64k"), (2, "96k"), (6, "336k")])
def test_opus_speech_has_no_seams(shared_daemon, media, tmp_path, channels, bitrate):
    # A buzz whose pitch wanders and that comes in syllables passes for a voice.
    pitch = "(130*t+5*sin(2*PI*0.7*t))"
    buzz = "+".join(f"sin(2*PI*{n}*{pitch})/{n}" for n in range(1, 16))
    source = media.make("voice.wav", "-f", "lavfi", "-i",
                        f"aevalsrc='0.2*({buzz})*(0.6+0.4*sin(2*PI*3*t))':s=48000:d=24",
                        "-ac", channels)
    out = tmp_path / "out.mka"
    shared_daemon().cli("run", source, out, "--audio-codec", "opus", "--audio-bitrate", bitrate)
    original, heard = (Playback(path).samples().ravel() for path in (source, out))
    errors = ((heard - original) ** 2).reshape(24 * 50, -1).mean(axis=1)
    seams = [errors[frame - 2:frame + 4].max() for frame in range(272, len(errors) - 4, 256)]
    assert len(seams) == 4 and max(seams) < 0.02 * (original ** 2).mean()


def test_sound_that_is_encoded_in_pieces_has_no_seams(shared_daemon, media, tmp_path):
    # Irregular clicks over a tone make the encoder change its windows all the time.
    wave = "0.2*sin(2*PI*330*t)+0.5*sin(2*PI*2500*t)*exp(-300*mod(t*t/90+t,0.13))"
    source = media.make("clicks.mkv", "-i", numbered_clip(media), "-f", "lavfi", "-i",
                        f"aevalsrc='{wave}':s=32000:d=60", "-map", 0, "-map", 1, "-map", 1,
                        "-c:v", "copy", "-c:a:0", "flac", "-c:a:1", "mp3")
    original, errors = Playback(source).samples().ravel(), []
    for flags in [(), ("--no-split",)]:
        out = tmp_path / f"{len(errors)}.mp4"
        result = shared_daemon(CARDS).cli.json("run", source, out, *flags)
        assert (result["parts"] == 1) == bool(flags)
        # Matroska has moved the sound a little, to make room for the MP3's priming.
        start = float(Playback(out).streams("audio")[0]["start_time"])
        heard = Playback(out).samples().ravel()[1024 * (start > 0):][:len(original)]
        errors.append(((heard - original) ** 2).reshape(-1, 1024).mean(axis=1))
    # The sound begins abruptly, which no encoder does well.
    split, whole = (error[2:] for error in errors)
    assert whole.mean() < 0.01 * (original ** 2).mean()
    # FFmpeg 9's encoder spoils a click now and then, seam or no seam.
    assert np.percentile(split, 99) < 1.3 * np.percentile(whole, 99)
    assert split.mean() < 2 * whole.mean()
    seams = [errors[0][frame - 3:frame + 3].max() for frame in range(272, len(split), 256)]
    assert len(seams) == 7 and max(seams) < 3 * np.percentile(whole, 99)
    stored = ffprobe(tmp_path / "0.mp4", "-show_entries", "packet=dts_time,pos")["packets"]
    times = [float(p["dts_time"]) for p in sorted(stored, key=lambda p: int(p["pos"]))]
    assert min(np.diff(times)) > -2
