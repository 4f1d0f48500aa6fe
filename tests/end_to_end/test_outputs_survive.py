"""What exists is never harmed: recordings, earlier ladders, inputs, and another writer's output."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import PATIENCE, live, wait_until
from harness.api import grpc
from harness.cli import CLI
from harness.jobs import FASTEST, FileCalls, is_stopped, kill
from harness.mounts import as_seen_by, launcher_with_mounts, small_disk
from harness.package import Package
from harness.playback import Playback
from harness.python_package import errors, transcoded
from harness.scripted_server import echo

pytest_plugins = ["harness.media_fixtures"]


def start_recording(daemon, footage, output, *flags):
    """A channel that has been given eight seconds, and waits for more."""
    channel = live.start_channel(daemon.cli, "-", output, *flags, stdin=subprocess.PIPE)
    channel.stdin.write(footage.with_sound("feed.ts", "-bf", 0, seconds=8).read_bytes())
    channel.stdin.flush()
    return channel


def wait_for_seconds(path, count):
    def pictures():
        done = subprocess.run(["ffprobe", "-v", "quiet", "-select_streams", "v", "-show_entries",
                               "packet=pts", "-of", "csv", path], capture_output=True)
        return done.stdout.count(b"packet")
    wait_until(lambda: pictures() >= 25 * count, "the recording to grow", timeout=30)


ENDINGS = {
    "daemon stopped": lambda daemon, channel: daemon.stop(),
    "daemon killed": lambda daemon, channel: kill(daemon),
    "channel killed": lambda daemon, channel: os.kill(live.channel_pids(daemon)[0], signal.SIGKILL),
    "client killed": lambda daemon, channel: channel.kill(),
}


@pytest.mark.parametrize("ending, to", [("daemon stopped", "mp4"), ("daemon killed", "mkv"),
                                        ("channel killed", "ts"), ("client killed", "mp4")])
def test_a_recording_plays_however_it_ended(start_daemon, footage, tmp_path, ending, to):
    daemon, path = start_daemon("--grace-period", 0.2), tmp_path / f"recording.{to}"
    channel = start_recording(daemon, footage, path)
    wait_for_seconds(path, 7)
    ENDINGS[ending](daemon, channel)
    assert channel.wait(PATIENCE) != 0
    assert Playback(path).numbers[:175] == list(range(175))
    assert ending == "client killed" or os.fsencode(path) in channel.stderr.read()


def test_a_recording_replaces_an_earlier_file_only_when_complete(daemon, footage, tmp_path):
    path, beside = tmp_path / "show.mkv", tmp_path / "show-recording1.mkv"
    path.write_text("earlier")
    channel = start_recording(daemon, footage, path)
    wait_for_seconds(beside, 7)
    channel.kill()
    channel.wait(PATIENCE)
    assert path.read_text() == "earlier"
    kept = beside.read_bytes()
    daemon.cli("run", footage.clip("in.ts"), path, "--live", *FASTEST)
    assert Playback(path).numbers == list(range(25)) and beside.read_bytes() == kept
    assert sorted(os.listdir(tmp_path)) == [beside.name, path.name]


@pytest.mark.parametrize("roots", [None, []], ids=["by name", "sent"])
@pytest.mark.parametrize("live_flag", [("--live",), ()], ids=["live", "file"])
def test_a_segment_never_replaces_the_input(start_daemon, footage, tmp_path, roots, live_flag):
    daemon, source = start_daemon(roots=roots), tmp_path / "tv-v1-00001.ts"
    shutil.copy(footage.clip("in.ts"), source)
    flags = tmp_path / "tv.m3u8", "--segment-format", "ts", *live_flag
    with source.open("rb") as file:
        for given in source, "-":
            assert b"same file" in daemon.cli("run", given, *flags, stdin=file, status=2).stderr
    assert source.read_bytes() == footage.clip("in.ts").read_bytes()


def test_the_daemon_refuses_that_too(daemon, footage, tmp_path):
    shutil.copy(footage.clip("in.ts"), tmp_path / "tv-v1-00002.m4s")
    with pytest.raises(grpc.RpcError, match="same file"):
        daemon.transcode(input_path=str(tmp_path / "tv-v1-00002.m4s"),
                         output_path=str(tmp_path / "tv.m3u8"), spec={"live": True})


@pytest.mark.parametrize("roots, name, rival",
                         [(None, "tv.m3u8", "tv.mpd"), ([], "tv.m3u8", "tv.m3u8"),
                          (None, "tv.mkv", "tv.mkv")])
def test_an_output_has_one_writer(start_daemon, daemon, footage, tmp_path, roots, name, rival):
    channel = start_recording(start_daemon(roots=roots), footage, tmp_path / name)
    wait_until((tmp_path / name).exists, "the output to begin")
    again = "run", footage.clip("in.ts"), tmp_path / rival, *FASTEST
    for flags in ("--live",), ():
        assert daemon.cli.json(*again, *flags, status=1)["error"]["reason"] == "OUTPUT_BUSY"
    daemon.cli("run", footage.clip("in.ts"), tmp_path / "other.m3u8", "--live", *FASTEST)
    assert live.report_of(channel)["frames"] == 200
    daemon.cli(*again)


@pytest.mark.parametrize("roots", [None, []])
def test_a_job_cannot_overwrite_a_channels_segment(start_daemon, footage, tmp_path, roots):
    daemon = start_daemon(roots=roots)
    start_recording(daemon, footage, tmp_path / "tv.m3u8")
    wait_until((tmp_path / "tv.m3u8").exists, "the output to begin")
    [header] = tmp_path.glob("tv-v1-init*.mp4")
    assert daemon.cli.json("run", footage.clip("in.ts"), header,
                           status=1)["error"]["reason"] == "OUTPUT_BUSY"


@pytest.mark.parametrize("name, rivals", [("tv.m3u8", ["tv.m3u8", "tv.mpd", "tv-v1-00001.ts"]),
                                          ("é.m3u8", ["é.mpd"]), ("é.mkv", ["é.mkv"])])
def test_python_leaves_a_channel_alone(start_daemon, server, footage, tmp_path, name, rivals):
    def start_the_channel_meanwhile(start, requests, context):
        start_recording(start_daemon(roots=[]), footage, tmp_path / name)
        wait_until((tmp_path / name).exists, "the output to begin")
        yield from echo(start, requests, context)

    server.script = start_the_channel_meanwhile
    with transcoded.Client(server.address) as client:
        for rival in name, *rivals:
            with pytest.raises(errors.OutputBusyError):
                client.run(b"rival", tmp_path / rival)
        assert len(server.starts) == 1 and (tmp_path / name).read_bytes() != b"rival"
        server.script = echo
        client.run(b"other", tmp_path / "other.m3u8")


def ladder_source(footage, first):
    return footage.with_sound("ladder.mp4", seconds=2, first=first)


LADDER = "--ladder", "144,72", "--segment-duration", 0.5, *FASTEST


def first_pictures(playlist):
    """Where the source began, by what each playlist and the manifest lead to."""
    package = Package(playlist)
    rungs = [variant.path for variant in package.variants] + [*playlist.parent.glob("*p-list.m3u8")]
    for rung in rungs:
        numbers = Playback(rung).numbers
        assert numbers == list(range(numbers[0], numbers[0] + 50))
        yield numbers[0]
    manifest = playlist.with_suffix(".mpd").read_text()
    header, = re.findall(r'initialization="([^"]*144p[^"]*)"', manifest)
    parts = [playlist.parent / header,
             *sorted(p for p in package.dash_segments() if "144p" in p.name)]
    joined = playlist.parent.parent / "dash.mp4"
    joined.write_bytes(b"".join(part.read_bytes() for part in parts))
    numbers = Playback(joined).numbers
    assert numbers == list(range(numbers[0], numbers[0] + 50))


@pytest.mark.parametrize("how, renames", [("run", 1), ("run", 2), ("run", 4), ("run", 14),
                                          ("run", 24), ("submit", 4), ("submit", 14)])
def test_a_ladder_plays_when_its_publisher_is_killed(start_daemon, daemon, footage, tmp_path,
                                                     tmp_path_factory, how, renames):
    playlist = tmp_path / "web" / "film.m3u8"
    playlist.parent.mkdir()
    daemon.cli("run", ladder_source(footage, 0), playlist, *LADDER)
    names = sorted(os.listdir(playlist.parent))
    doomed = start_daemon(env=FileCalls(tmp_path_factory, "rename */web/*", renames).env)
    doomed.cli.start(how, ladder_source(footage, 100), playlist, *LADDER)
    wait_until(lambda: is_stopped(doomed), "the daemon to begin publishing")
    kill(doomed)
    starts = list(first_pictures(playlist))
    assert starts[0] == starts[1] and set(starts) <= {0, 100}

    daemon.cli("run", ladder_source(footage, 50), playlist, *LADDER)
    assert set(first_pictures(playlist)) == {50}
    assert sorted(name for name in os.listdir(playlist.parent) if name[0] != ".") == names


def test_a_client_replaces_a_ladder_in_the_same_way(start_daemon, footage, tmp_path,
                                                    tmp_path_factory):
    cli, playlist = start_daemon(roots=[]).cli, tmp_path / "web" / "my film.m3u8"
    playlist.parent.mkdir()
    cli("run", ladder_source(footage, 0), playlist, *LADDER)
    calls = FileCalls(tmp_path_factory, "rename */web/*", 3)
    env = {name: str(value) for name, value in calls.env.items()}
    client = cli.start("run", ladder_source(footage, 100), playlist, *LADDER, env=env)
    assert os.WIFSTOPPED(os.waitpid(client.pid, os.WUNTRACED)[1])
    client.kill()
    assert list(first_pictures(playlist))[:2] == [100, 100]


def test_a_channel_on_a_full_disk_ends_with_the_reason(start_daemon, media, tmp_path):
    daemon = start_daemon(launcher=launcher_with_mounts(small_disk(tmp_path, "64k")))
    sound = media.make("noise.ts", "-f", "lavfi", "-i", "anoisesrc=d=30", "-c:a", "aac")
    with pytest.raises(grpc.RpcError, match="No space left"):
        daemon.transcode(input_path=str(sound), output_path=str(tmp_path / "radio.m3u8"),
                         spec={"live": True})
    assert list(as_seen_by(daemon, tmp_path).glob("*.m4s"))


def test_a_dry_run_finds_a_folder_that_is_read_only(start_daemon, footage, tmp_path):
    mounts = launcher_with_mounts(["-t", "tmpfs", "-o", "ro", "none", tmp_path])
    daemon, source = start_daemon(launcher=mounts), footage.clip("in.mp4")
    with pytest.raises(grpc.RpcError, match="Read-only"):
        daemon.transcode(input_path=str(source), output_path=str(tmp_path / "out.mp4"),
                         validate_only=True)
    done = subprocess.run([*mounts, CLI, "run", source, tmp_path / "out.mp4", "--dry-run"],
                          env=daemon.cli.env, capture_output=True, timeout=PATIENCE)
    assert done.returncode == 1 and b"Read-only" in done.stderr


@pytest.mark.parametrize("name, flags", [("n" * 250 + ".mp4", ("--ladder", "144,72")),
                                         ("n" * 248 + ".m3u8", ()), ("n" * 247 + "%09d.jpg", ())])
def test_a_dry_run_finds_a_name_that_grows_too_long(start_daemon, footage, tmp_path, name, flags):
    done = start_daemon(roots=[]).cli("run", footage.clip("in.mp4"), tmp_path / name, "--dry-run",
                                      *flags, status=2)
    assert b"too long" in done.stderr


def test_a_folders_dry_run_plans_each_file(daemon, footage, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(footage.clip("in.mp4"), tmp_path / "in")
    submit = "submit", tmp_path / "in", tmp_path / "new" / "out", "--dry-run"
    assert daemon.cli.json(*submit)["queued"] == 1
    assert b"cannot hold" in daemon.cli(*submit, "--format", "webm", "--codec", "h264",
                                        status=2).stderr
    assert b"does not lie inside" in daemon.cli(*submit, "--crop", "500x500+0+0", status=2).stderr
    assert os.listdir(tmp_path) == ["in"]
