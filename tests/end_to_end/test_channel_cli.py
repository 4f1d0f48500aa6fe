"""`transcode-cli channel`: what it sends, and what it prints."""

import os
import shlex

import pytest

from harness.api import pb
from harness.scripted_channels import ScriptedChannels

SOURCE = "srt://127.0.0.1:9000?mode=listener"


@pytest.fixture
def service(server):
    server.stat = lambda path: pb.PathStatus(accessible=True, writable=True)
    return ScriptedChannels(server)


def test_each_flag_reaches_its_output_or_the_channel(server, service, tmp_path):
    for name in "logo.png", "slate.png":
        (tmp_path / name).touch()
    answer = server.cli.json("channel", *shlex.split(f"""
        create list '{SOURCE}' www/tv.m3u8 --ladder auto --low-latency --overlay logo.png
        --also rec/rec-%Y%m%d-%H%M%S.mp4 --by 1h --retention 7d --slate slate.png --live
        --also rtmps://127.0.0.1/live/KEY --height 720 --backup rtsp://127.0.0.1/camera
        --webhook http://127.0.0.1/hook"""), cwd=tmp_path)
    assert list(answer) == ["channels"]
    assert [(one["name"], one["state"]) for one in answer["channels"]] == [("list", "STARTING")]

    spec = service.channels["list"].spec
    assert (spec.backup_url, spec.webhook_url) == ("rtsp://127.0.0.1/camera",
                                                   "http://127.0.0.1/hook")
    assert spec.slate_path == str(tmp_path / "slate.png") and spec.create_folders
    ladder, (recording, push) = spec.transcode, spec.transcode.also
    assert (ladder.input_url, ladder.output_path) == (SOURCE, str(tmp_path / "www/tv.m3u8"))
    assert [one.path for one in ladder.inputs] == [str(tmp_path / "logo.png")]
    assert recording.output_path == str(tmp_path / "rec/rec-%Y%m%d-%H%M%S.mp4")
    assert (push.output_url, push.spec.renditions[0].height) == ("rtmps://127.0.0.1/live/KEY", 720)
    assert [(one.spec.packaging.low_latency, one.spec.clip_duration.seconds,
             one.spec.retention.seconds) for one in (ladder, recording, push)] == [
        (True, 0, 0), (False, 3600, 7 * 86400), (False, 0, 0)]
    assert sorted(os.listdir(tmp_path)) == ["logo.png", "slate.png"]

    server.cli("channel", "create", "bare", SOURCE, tmp_path / "a.ts", "--slate", "none")
    assert service.channels["bare"].spec.no_slate
    taken = server.cli.json("channel", "create", "bare", SOURCE, tmp_path / "b.ts", status=2)
    assert taken["error"]["reason"] == "CHANNEL_EXISTS"


@pytest.mark.parametrize("line, words", [
    ("channel", "expected create, list, show"),
    ("channel lsit", "did you mean list?"),
    ("channel show", "NAME is required"),
    ("channel list --also b.ts", "--also"),
    (f"channel create tv {SOURCE}", "OUT is required"),
    ("channel create tv in.mp4 tv.m3u8", "source is a URL"),
    (f"channel create tv {SOURCE} -", "cannot use pipes"),
    (f"channel create tv {SOURCE} tv.m3u8 --dry-run", "no dry run"),
    (f"channel create tv {SOURCE} tv.m3u8 --crf 20", "--quality"),
    (f"channel create tv {SOURCE} a.ts --retention 0", "above zero"),
    (f"channel create tv {SOURCE} a.ts --retention week", "7d"),
    (f"channel create tv {SOURCE} a.ts --also b.ts stray", "stray"),
    (f"channel create tv {SOURCE} a.ts --backup udp://127.0.0.1:1 --backup udp://127.0.0.1:2",
     "only one"),
    ("run in.mp4 out.mp4 --retention 7d", "channel create"),
    ("run in.mp4 out.mp4 --also out.m3u8 --low-latency", "channel create"),
    ("submit in.mp4 out.m3u8 --low-latency", "channel create"),
    ("play in.mp4 --low-latency", "channel create")])
def test_wrong_usage_is_named_and_creates_nothing(server, service, line, words):
    assert words in server.cli(*line.split(), status=2).stderr.decode()
    assert not service.channels


def test_list_follows_every_page(server, service):
    assert server.cli.json("channel", "list") == {"channels": []}
    service.channels = {name: pb.Channel(name=name, state="LIVE") for name in "abcde"}
    assert [one["name"] for one in server.cli.json("channel", "list")["channels"]] == list("abcde")


def test_show_and_list_say_what_is_wrong(server, service):
    service.channels["tv"] = pb.Channel(
        name="tv", state="BACKUP",
        spec=dict(backup_url="udp://127.0.0.1:5000", transcode=dict(
            input_url="srt://:9000", output_path="/www/tv.m3u8",
            also=[dict(output_url="rtmp://127.0.0.1/live/...")])),
        status=dict(
            frames=900, dropped_frames=7, devices=["gpu:1"], notes=["a \x1b[2J note"],
            sources=[dict(state="DISCONNECTED", error="it fell silent"),
                     dict(state="ON_AIR", bitrate=4_200_000)],
            outputs=[dict(state="WRITING", play_url="http://127.0.0.1/play/x/tv.m3u8"),
                     dict(state="RETRYING", error="connection refused", failures=2)]))
    shown = " ".join(server.cli("channel", "show", "tv").stdout.decode().split())
    for words in ("state BACKUP", "7 dropped", "devices gpu:1", "note a \\x1b[2J note",
                  "source srt://:9000 state DISCONNECTED error it fell silent",
                  "backup udp://127.0.0.1:5000 state ON_AIR, 4.2 Mbit/s",
                  "output /www/tv.m3u8 state WRITING play http://127.0.0.1/play/x/tv.m3u8",
                  "live/... state RETRYING, 2 failures error connection refused"):
        assert words in shown
    _, row = server.cli("channel", "list").stdout.decode().splitlines()
    assert " ".join(row.split()) == "tv BACKUP udp://127.0.0.1:5000 4.2 Mbit/s 7 2 (1 failing)"
    assert server.cli.json("channel", "show", "x", status=1)["error"]["reason"] == \
        "CHANNEL_NOT_FOUND"


def test_stop_succeeds_only_once_the_channel_has_stopped(server, service):
    service.channels["tv"] = pb.Channel(name="tv", state="LIVE")
    assert server.cli("channel", "stop", "tv").stdout == b"tv is STOPPED\n"
    service.stop_failure = "no space left"
    failed = server.cli.json("channel", "stop", "tv", status=1)["error"]
    assert failed["reason"] == "OUTPUT_FAILED" and "no space left" in failed["message"]
    service.lag = 1 << 30
    late = server.cli.json("channel", "stop", "tv", "--timeout", 0.5, status=1)
    assert late["error"]["reason"] == "TIMED_OUT"


def test_channels_need_a_daemon_that_lasts_and_knows_them(server, private_cli):
    assert b"too old" in server.cli("channel", "list", status=2).stderr
    assert b"keeps running" in private_cli()("channel", "list", status=2).stderr
