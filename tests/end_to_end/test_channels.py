"""What a stored channel makes: shared encodes, recordings, the backup and the slate."""

import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import sys
import time
from datetime import datetime

import pytest

from harness import BUILD, PATIENCE, SOURCE, wait_until
from harness.live import channel_pids, urls
from harness.live_rules import PlaylistWatcher
from harness.media import container, ffmpeg, frames, streams, video
from harness.numbered import numbers, timed_numbers
from harness.player import Player, needs_players
from harness.ports import free_port
from harness.station import (RATE, SLATE, Camera, camera_clip, output_states, run_for, runs_of,
                             show, wait_for, wait_until_on_air)

FAST = ("--preset", "fastest", "--keyframe-interval", 1)


@pytest.fixture
def peers(peers, media):
    camera_clip(media)
    return peers


@pytest.fixture
def station(start_daemon):
    return start_daemon("--allow-host", "127.0.0.1", "--http", "127.0.0.1:0")


def create(daemon, source, *arguments):
    daemon.cli("channel", "create", "tv", source, *arguments)
    wait_for(daemon, bool, "the channel to listen")


@pytest.mark.parametrize("gpus", ["l4", "h100"])
def test_outputs_share_encodes_and_each_gets_every_picture(start_daemon, media, peers, tmp_path,
                                                           gpus):
    station = start_daemon(gpus=gpus)
    ours, theirs = urls("udp")
    create(station, ours, tmp_path / "a.mp4", *FAST, "--also", tmp_path / "b.ts", *FAST,
           "--also", tmp_path / "c.mkv", *FAST, "--fps", 5, "--audio-codec", "copy",
           "--also", tmp_path / "d.mp4", "--codec", "copy", "--audio-codec", "copy",
           "--also", tmp_path / "e.m4a", "--also", tmp_path / "f.m3u8", *FAST)
    Camera(media, peers, theirs)
    status = wait_until_on_air(station)["status"]
    assert status["encodes"] == 2
    assert status["sources"][0]["format"].startswith("h264 192x64 10 fps")
    assert [output["kind"] for output in status["outputs"]] == ["RECORDING"] * 5 + ["PLAYLIST"]
    assert run_for(station, 1)["status"]["sources"][0]["bitrate"] > 0
    station.cli("channel", "stop", "tv")
    assert status["devices"] == ["gpu:0"] and not station.warnings()

    shown = numbers(tmp_path / "a.mp4")
    assert len(runs_of(shown)) == 1 and len(shown) > 2 * RATE
    for name in "b.ts", "d.mp4", "f.m3u8":
        assert numbers(tmp_path / name) == shown
    halved = timed_numbers(tmp_path / "c.mkv")
    assert [number for _, number in halved][:10] == shown[:20:2]
    assert halved[5][0] - halved[0][0] == 1
    for name in "a.mp4", "b.ts", "c.mkv", "d.mp4", "e.m4a":
        heard = sum(frame["nb_samples"] for frame in frames(tmp_path / name, "a:0")) / 48000
        assert heard == pytest.approx(len(shown) / RATE, abs=1), name
    assert not streams(tmp_path / "e.m4a", "video")


def test_a_recording_is_cut_by_the_clock_and_its_old_files_go(start_daemon, media, peers, tmp_path):
    station = start_daemon(env={"TZ": "UTC"})
    old = time.time() - 7200
    for name in "é 20200101-000000.mp4", "é 20200101-000000~2.mp4", "é 20200101-000000-720.mp4":
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (old, old))
    ours, theirs = urls("rtmp")
    create(station, ours, tmp_path / "é %Y%m%d-%H%M%S.mp4", "--by", 3, "--retention", "1h", *FAST)
    Camera(media, peers, theirs)
    wait_until(lambda: len(list(tmp_path.glob("é 2*"))) - len(list(tmp_path.glob("é 2020*"))) >= 3,
               "three files")
    station.cli("channel", "stop", "tv")

    kept, *files = sorted(tmp_path.glob("é 2*"))
    assert kept.name == "é 20200101-000000-720.mp4" and not files[0].name.startswith("é 2020")
    begins = [datetime.strptime(path.stem + "Z", "é %Y%m%d-%H%M%S%z").timestamp() for path in files]
    assert [begin % 3 <= 1 for begin in begins[1:]] == [True] * (len(files) - 1)
    assert len(runs_of(sum(map(numbers, files), []))) == 1
    assert len(numbers(files[1])) == pytest.approx(3 * RATE, abs=RATE)
    heard = sum(frame["nb_samples"] for frame in frames(files[1], "a:0")) / 48000
    assert heard == pytest.approx(len(numbers(files[1])) / RATE, abs=0.05)
    assert float(video(files[1])["start_time"]) == 0


def test_the_backup_and_the_slate_keep_the_channel_on_the_clock(station, media, peers, tmp_path):
    (ours, theirs), (our_backup, their_backup) = urls("rtmp"), urls("rtmp")
    # Its left half is white, which reads as 63.
    ffmpeg("-f", "lavfi", "-i", "color=white:s=48x32,pad=96:32", "-frames:v", 1, tmp_path / "s.png")
    create(station, ours, tmp_path / "air.mkv", *FAST, "--backup", our_backup,
           "--slate", tmp_path / "s.png", "--also", tmp_path / "copy.mkv", "--codec", "copy")
    main = Camera(media, peers, theirs, 100)
    backup = Camera(media, peers, their_backup, 2000)
    both = ["ON_AIR", "STANDBY"]
    wait_for(station, lambda c: [s["state"] for s in c["status"]["sources"]] == both, "both")
    main.switch_off()
    wait_until_on_air(station, "BACKUP")
    run_for(station, 1)
    backup.switch_off()
    wait_for(station, lambda c: c["status"]["slate"] and c["state"] == "WAITING", "the slate")
    run_for(station, 2)
    main.switch_on()
    wait_until_on_air(station)
    run_for(station, 1)
    station.cli("channel", "stop", "tv")

    aired = timed_numbers(tmp_path / "air.mkv")
    sources = "".join("s" if n == 63 else "b" if n >= 2000 else "m" for _, n in aired)
    assert re.fullmatch("m+s*b+s{20,}m+", sources)
    assert max(b - a for (a, _), (b, _) in zip(aired, aired[1:])) < 0.25
    (began, first), (ended, last) = aired[0], aired[-1]
    assert float(ended - began) == pytest.approx((last - first) / RATE, abs=2.5)
    heard = sum(frame["nb_samples"] for frame in frames(tmp_path / "air.mkv", "a:0")) / 48000
    assert heard == pytest.approx(float(ended - began), abs=1.5)
    copied = sum(map(numbers, sorted(tmp_path.glob("copy*"))), [])
    assert copied == [number for _, number in aired if number != 63]


def test_without_a_slate_the_outputs_pause(station, media, peers, tmp_path):
    ours, theirs = urls("rtmp")
    with PlaylistWatcher(tmp_path) as watcher:
        create(station, ours, tmp_path / "tv.m3u8", *FAST, "--segment-duration", 1,
               "--slate", "none", "--also", tmp_path / "rec.ts", *FAST)
        camera = Camera(media, peers, theirs)
        wait_until_on_air(station)
        camera.switch_off()
        wait_for(station, lambda channel: channel["state"] == "WAITING", "the loss")
        time.sleep(2)
        camera.switch_on()
        wait_until((tmp_path / "rec~2.ts").exists, "a second file")
        run_for(station, 2)
        station.cli("channel", "stop", "tv")
        assert watcher.check()
    before, after = numbers(tmp_path / "rec.ts"), numbers(tmp_path / "rec~2.ts")
    assert SLATE not in before + after and after[0] - before[-1] > RATE


def test_outputs_that_cannot_begin_hold_nothing_up(station, media, peers, tmp_path):
    ours, theirs = urls("rtmp")
    port = free_port()
    create(station, ours, tmp_path / "gone/rec.ts", *FAST, "--also", tmp_path / "kept.ts", *FAST,
           "--also", f"rtmp://127.0.0.1:{port}/live/secret-key", *FAST)
    shutil.rmtree(tmp_path / "gone")
    Camera(media, peers, theirs)
    channel = wait_for(station, lambda c: output_states(c) == ["WRITING", "WRITING", "RETRYING"],
                       "the folder to be made again")
    assert str(port) in channel["status"]["outputs"][2]["error"]
    assert "secret-key" not in str(channel) + station.log()
    shutil.rmtree(tmp_path / "gone")
    wait_until((tmp_path / "gone/rec.ts").exists, "the removed file to be begun again")
    run_for(station, 1)
    station.cli("channel", "stop", "tv")
    assert numbers(tmp_path / "gone/rec.ts")[-1] == numbers(tmp_path / "kept.ts")[-1]


def test_a_backup_in_another_codec_with_no_audio_holds_the_outputs(station, media, peers, tmp_path):
    (ours, theirs), (our_backup, their_backup) = urls("rtmp"), urls("udp")
    create(station, ours, tmp_path / "air-%s.mp4", "--by", 4, *FAST, "--backup", our_backup,
           "--also", tmp_path / "kept-%H%M%S.mp4", "--by", 5, *FAST, "--audio-codec", "copy",
           "--also", tmp_path / "copy.ts", "--codec", "copy",
           "--also", tmp_path / "copy.m3u8", "--codec", "copy")
    main = peers.send(media.clip(size="192x64", seconds=60, rate=RATE), theirs)
    wait_until_on_air(station)
    peers.send(media.clip("other.ts", "-c:v", "mpeg2video", size="96x96", seconds=200, rate=25,
                          audio=False), their_backup)
    wait_for(station, lambda c: c["status"]["sources"][1]["state"] == "STANDBY", "the backup")
    main.kill()
    status = wait_for(station, lambda c: c["state"] == "BACKUP", "the backup")["status"]
    assert "pauses while that is mpeg2video" in str(status["notes"])
    earlier = set(tmp_path.iterdir())
    wait_until(lambda: any(path.stat().st_size > 5000 and path.name == output["file_name"]
                           for output in show(station)["status"]["outputs"][1:2]
                           for path in set(tmp_path.iterdir()) - earlier),
               "a file without its audio to reach the disk")
    # The first to appear may have been begun before the backup.
    wait_until(lambda: len(set(tmp_path.glob("air*")) - earlier) > 2, "a whole file of the backup")
    run_for(station, 1)
    station.cli("channel", "stop", "tv")

    whole = sorted(tmp_path.glob("air*"))[-2]
    heard = sum(frame["nb_samples"] for frame in frames(whole, "a:0")) / 48000
    assert heard == pytest.approx(float(video(whole)["duration"]), abs=0.2)
    assert {(frame["width"], frame["height"]) for frame in frames(whole)} == {(192, 64)}
    copies = [video(path)["codec_name"] for path in sorted(tmp_path.glob("copy*.ts"))]
    assert copies == ["h264", "mpeg2video"]
    assert float(container(tmp_path / "copy~2.ts")["duration"]) < 2 * PATIENCE


def test_the_backup_takes_over_from_a_source_that_has_only_audio_left(station, media, peers,
                                                                      tmp_path):
    (ours, theirs), (our_backup, their_backup) = urls("rtmp"), urls("udp")
    create(station, ours, tmp_path / "air.ts", *FAST, "--backup", our_backup)
    blind = media.make("blind.flv", "-t", 2, "-i", camera_clip(media), "-i", camera_clip(media),
                       "-map", "0:v", "-map", "1:a", "-c", "copy")
    peers.start("-re", "-i", blind, "-c", "copy", "-max_interleave_delta", 1, "-f", "flv", theirs)
    wait_until(lambda: "its video has stopped" in station.warnings(), "the warning")
    Camera(media, peers, their_backup, 2000)
    wait_until_on_air(station, "BACKUP")
    run_for(station, 1)
    station.cli("channel", "stop", "tv")
    assert numbers(max(tmp_path.glob("air*")))[-1] > 2000


def test_a_stuck_push_and_a_busy_backup_port_hold_nothing_up(station, media, peers, cleanup,
                                                             tmp_path):
    (ours, theirs), (listener, push) = urls("rtmp"), urls("srt")
    receiver = peers.receive(listener, tmp_path / "got.ts")
    taken = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    taken.bind(("127.0.0.1", 0))
    create(station, ours, tmp_path / "rec.ts", *FAST, "--also", push, *FAST,
           "--backup", f"udp://127.0.0.1:{taken.getsockname()[1]}")
    Camera(media, peers, theirs)
    assert "in use" in wait_until_on_air(station)["status"]["sources"][1]["error"]
    receiver.send_signal(signal.SIGSTOP)
    channel = wait_for(station, lambda c: output_states(c)[1] == "RETRYING", "the push to fail")
    station.cli("channel", "stop", "tv")
    assert channel["restarts"] == 0 and len(runs_of(numbers(tmp_path / "rec.ts"))) == 1


def test_a_recording_whose_write_fails_ends_with_what_is_whole(station, media, peers, tmp_path):
    ours, theirs = urls("rtmp")
    kinds = ["mp4", "mkv", "ts", "flv"]
    outputs = [word for kind in kinds for word in ("--also", tmp_path / f"rec.{kind}", *FAST)]
    create(station, ours, *outputs[1:])
    [pid] = channel_pids(station)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (20_001, 20_001))
    Camera(media, peers, theirs)
    wait_until(lambda: all((tmp_path / f"rec~2.{kind}").exists() for kind in kinds), "new files")
    for kind in kinds:
        assert (tmp_path / f"rec.{kind}").stat().st_size < 20_001
        assert len(runs_of(numbers(tmp_path / f"rec.{kind}"))) == 1


def test_a_channel_whose_process_is_killed_carries_on(station, media, peers, tmp_path):
    ours, theirs = urls("udp")
    with PlaylistWatcher(tmp_path) as watcher:
        create(station, ours, tmp_path / "tv.m3u8", *FAST, "--segment-duration", 1)
        Camera(media, peers, theirs)
        wait_until_on_air(station)
        [pid] = channel_pids(station)
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: show(station)["restarts"] == 1, "the restart")
        listing = tmp_path / "tv-v1-list.m3u8"
        wait_until(lambda: "#EXT-X-DISCONTINUITY\n" in listing.read_text(), "the discontinuity")
        assert station.stop() == 0
        assert watcher.check() and "ENDLIST" not in listing.read_text()


@needs_players
def test_hls_js_plays_the_parts_of_a_low_latency_ladder(station, media, peers, browser, cleanup,
                                                        tmp_path):
    """With -s it prints how far behind the camera the pictures are."""
    ours, theirs = urls("rtmp")
    create(station, ours, tmp_path / "tv.m3u8", "--ladder", "64,32", "--low-latency")
    camera = Camera(media, peers, theirs)
    url = wait_until_on_air(station)["status"]["outputs"][0]["play_url"]
    run_for(station, 3)
    player = Player(browser, tmp_path, cleanup)
    player.start("hls.js", url)
    states = [player.play_for(1) for _ in range(int(os.environ.get("LATENCY_SECONDS", 3)))]
    print("seconds behind:", [(camera.number(s["now"]) - s["number"]) / RATE for s in states])
    fetched = player.run("return performance.getEntriesByType('resource').map((e) => e.name)")
    assert any("_HLS_part=" in name for name in fetched)
    assert any(re.search(r"-\d{5}\.\d+\.m4s", name) for name in fetched)


@pytest.mark.parametrize("arguments, why", [
    (["rec.mp4", "--by", 60], "needs the time in its name"),
    (["rec-%04d.mp4", "--by", 60], "may hold %Y"),
    (["rec-%H%M.mp4", "--retention", "1h"], "give --by"),
    (["rec-%H%M.mp4", "--by", 600, "--retention", 60], "at least as long"),
    (["%Y/rec-%H%M.mp4"], "not in a folder's"),
    (["tv.m3u8", "--retention", "1h"], "only a recording"),
    (["tv.m3u8", "--duration", 5], "until it is stopped"),
    (["tv.m3u8", "--also", "tv.mpd"], "could both write"),
    (["tv.webm", "--codec", "h264"], "cannot hold h264"),
    (["tv.jpg"], "live"),
    (["tv.m3u8", "rtmp://127.0.0.1/live/secret"], "needs --also"),
    (["rtmp:/127.0.0.1/live/secret"], "begins with rtmp://"),
    (["tv.m3u8", "--slate", "text.png"], "the slate")])
def test_what_could_never_work_is_refused_at_once(daemon, tmp_path, arguments, why):
    (tmp_path / "text.png").write_text("not a picture")
    done = daemon.cli("channel", "create", "refused", urls("udp")[0], *arguments, cwd=tmp_path,
                      status=None)
    assert done.returncode in (2, 3) and why in done.stderr.decode()
    assert b"secret" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["text.png"]


def test_the_benchmark_of_restarts_runs(new_machine):
    done = subprocess.run(
        [sys.executable, SOURCE / "tests/bench/channels.py", "--smoke", "--bin", BUILD / "bin",
         "--channels", "2"], env=new_machine("").env, capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(b'"back_seconds"') == 2
    assert done.stdout.count(b'"dropped_frames"') == 3
