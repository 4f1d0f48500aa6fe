"""Stored channels on one daemon: their calls, restarts, webhooks and metrics."""

import base64
import contextlib
import hmac
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PATIENCE, SOURCE, api, wait_until
from harness.api import pb
from harness.guarded import ALICE, BOB, ROOT, get, metrics, start_guarded
from harness.jobs import kill
from harness.live import PASSPHRASE, STREAM_KEY, channel_pids, urls
from harness.ports import free_port
from harness.stored_channels import FLAGS, Channels, absent_source, runs_on, tiny_clip


@pytest.fixture
def serve(start_daemon):
    return lambda *flags: Channels(start_daemon(*FLAGS, *flags))


def is_closed(folder):
    """Whether the media playlists have ended. There must be some."""
    texts = [text for path in folder.glob("[!.]*.m3u8") if "#EXTINF" in (text := path.read_text())]
    assert texts
    ended, = {"#EXT-X-ENDLIST" in text for text in texts}
    return ended


def wait_for_segments(folder):
    wait_until((folder / "tv.m3u8").exists, "the playlist")


def test_a_channel_runs_stops_starts_and_is_deleted(serve, peers, media, tmp_path):
    channels = serve()
    listener, sender = urls("udp")
    created = channels.create("tv", listener, tmp_path / "tv.m3u8")
    assert created["state"] in ("STARTING", "WAITING")
    assert runs_on(channels.wait_for("tv", "WAITING"), channels.daemon)
    peers.send(tiny_clip(media), sender, loop=True)
    live = channels.wait_for("tv", "LIVE")
    assert live["status"]["sources"][0]["state"] == "ON_AIR"
    assert live["createTime"] == created["createTime"]
    wait_for_segments(tmp_path)

    stopped = channels.stop("tv")
    assert (stopped["node"], stopped["restarts"]) == ("", 0) and "status" not in stopped
    assert "error" not in stopped and is_closed(tmp_path)
    assert channels.call("POST /tv:stop") == stopped
    channels.call("POST /tv:start")
    channels.wait_for("tv", "LIVE")
    wait_until(lambda: "#EXT-X-ENDLIST" not in "".join(
        path.read_text() for path in tmp_path.glob("tv*.m3u8")), "the playlists to go on")

    assert channels.call("DELETE /tv") == {} and is_closed(tmp_path)
    assert channels.ask("GET /tv").outcome == (404, "CHANNEL_NOT_FOUND")
    channels.create("tv", listener, tmp_path / "tv.m3u8")
    channels.wait_for("tv", "LIVE")
    for change in ["is waiting", "is live", "is stopped", "is deleted"]:
        assert f"[job=channel-tv] the channel {change}" in channels.daemon.log()


def test_grpc_serves_the_same_channels(serve, tmp_path):
    channels = serve()

    def call(method, **fields):
        request, response = getattr(pb, method + "Request"), getattr(pb, method + "Response")
        return channels.daemon.channel.unary_unary(
            f"/transcode.v1.ChannelService/{method}", request.SerializeToString,
            response.FromString)(request(**fields), timeout=PATIENCE)

    assert api.health(channels.daemon.channel, "transcode.v1.ChannelService") == "SERVING"
    for name in "cab":
        call("CreateChannel", name=name, spec=dict(transcode=dict(
            input_url=absent_source(), output_path=str(tmp_path / f"{name}.m3u8"))))
    first = call("ListChannels", page_size=2)
    rest = call("ListChannels", page_size=2, page_token=first.next_page_token)
    assert [[one.name for one in page.channels] for page in (first, rest)] == [["a", "b"], ["c"]]
    assert not rest.next_page_token
    call("StopChannel", name="a")
    wait_until(lambda: call("GetChannel", name="a").channel.state == pb.Channel.STOPPED)
    assert call("StartChannel", name="a").channel.state != pb.Channel.STOPPED
    call("DeleteChannel", name="b")
    assert [channel["name"] for channel in channels.list()] == ["a", "c"]


def test_what_cannot_be_stored_is_refused(serve, tmp_path):
    channels = serve("--max-channels", 2)
    listener, push = urls("rtmp")[0], absent_source()
    (tmp_path / "link").symlink_to(tmp_path)
    out, free = tmp_path / "tv.m3u8", tmp_path / "free.m3u8"
    created = channels.create("tv", listener, out, push)
    assert channels.create("tv", listener, out, push)["createTime"] == created["createTime"]

    def outcome(name="new", source=absent_source(), output=free, **fields):
        reply = channels.try_create(name, source, output, **fields)
        assert STREAM_KEY not in reply.text
        return reply.outcome

    for name in ["", ".a", "a b", "a/b", "a:stop", "é", "a\0", "a" * 65]:
        assert outcome(name) == (400, "INVALID_SPEC"), name
    assert outcome("tv") == (409, "CHANNEL_EXISTS")
    for taken in [out, tmp_path / "tv.mpd", tmp_path / "link/tv.m3u8", push]:
        assert outcome(output=taken) == (409, "OUTPUT_BUSY"), taken
    assert outcome(source=listener) == outcome(backupUrl=listener) == (409, "OUTPUT_BUSY")
    assert outcome(source="gopher://127.0.0.1:1") == (400, "INVALID_SPEC")
    assert outcome(output=SOURCE / "tv.m3u8") == (403, "PATH_NOT_ALLOWED")
    assert outcome(webhookUrl="http://127.0.0.2:1/") == (403, "HOST_NOT_ALLOWED")
    for query in ["pageSize=-1", "pageToken=%00"]:
        assert channels.ask(f"GET ?{query}").outcome == (400, "INVALID_SPEC")

    assert outcome("second", output=push + "-2") == (200, None)
    assert outcome() == (503, "NO_CAPACITY")
    channels.stop("tv")
    assert outcome(output=out) == (409, "OUTPUT_BUSY")
    assert outcome() == (200, None)
    assert channels.ask("POST /tv:start").outcome == (503, "NO_CAPACITY")
    assert [channel["name"] for channel in channels.list()] == ["new", "second", "tv"]


def test_a_client_sees_only_its_own_channels_and_no_secret(start_daemon, web, tmp_path):
    daemon = start_guarded(start_daemon, tmp_path, *FLAGS[2:], "--max-client-jobs", 1,
                           "--log-level", "debug")
    alice, bob, root = (Channels(daemon, token) for token in (ALICE, BOB, ROOT))
    web.script = lambda request: request.reply(204)
    request = "tv", urls("srt")[0], tmp_path / "tv.m3u8", absent_source()
    more = dict(backupUrl=absent_source(), webhookUrl=f"{web.url}/hook-secret")
    alice.create(*request, **more)
    assert alice.wait_for("tv", "WAITING")["owner"] == "alice"

    for line in ["GET /tv", "POST /tv:stop", "POST /tv:start", "DELETE /tv"]:
        assert bob.ask(line).outcome == (404, "CHANNEL_NOT_FOUND")
    assert bob.try_create(*request, **more).outcome == (409, "CHANNEL_EXISTS")
    busy = bob.try_create("mine", absent_source(), tmp_path / "tv.mpd")
    assert busy.outcome == (409, "OUTPUT_BUSY") and "channel tv" not in busy.text
    for client, token, sees in [(alice, ALICE, True), (bob, BOB, False), (root, ROOT, True)]:
        assert bool(client.list()) == sees
        assert ('channel="tv"' in get(daemon, "/metrics", token).text) == sees
    assert alice.try_create("two", absent_source(), tmp_path / "two.m3u8").outcome == (
        429, "CLIENT_LIMIT")
    bob.create("two", absent_source(), tmp_path / "two.m3u8")

    wait_until(lambda: web.requests, "a webhook")
    shown = [root.ask("GET").text, get(daemon, "/metrics", ROOT).text, json.dumps(root.stop("tv")),
             daemon.log(), *(seen.body.decode() for seen in web.requests)]
    assert not re.search(f"{PASSPHRASE}|{STREAM_KEY}|hook-secret", "".join(shown))


def test_channels_come_back_after_any_end_of_their_processes(serve, peers, media, tmp_path):
    flags = "--state-dir", tmp_path / "state", "--grace-period", 3600, "--job-lease", 3600
    channels = serve(*flags)
    listener, sender = urls("udp")
    channels.create("tv", listener, tmp_path / "tv.m3u8")
    peers.send(tiny_clip(media), sender, loop=True)
    channels.wait_for("tv", "LIVE")
    wait_for_segments(tmp_path)
    os.kill(channel_pids(channels.daemon)[0], signal.SIGKILL)
    assert "error" not in channels.wait_for("tv", "LIVE", restarts=1)
    assert "the channel is restarting" in channels.daemon.log()
    for name in ["idle", "off"]:
        channels.create(name, absent_source(), tmp_path / f"{name}.m3u8")
    channels.stop("off")

    kill(channels.daemon)
    channels = serve(*flags)
    restarts = channels.wait_for("tv", "LIVE", channels.daemon, restarts=2)["restarts"]
    assert channels.wait_for("idle", "WAITING")["restarts"] == 1

    assert channels.daemon.stop() == 0 and not is_closed(tmp_path)
    channels = serve(*flags)
    assert channels.wait_for("tv", "LIVE")["restarts"] >= restarts
    assert channels.wait_for("idle", "WAITING")["restarts"] == 1
    assert channels.get("off")["state"] == "STOPPED"


def test_a_channel_that_keeps_failing_says_why_and_can_be_deleted(serve, tmp_path):
    flags = "--state-dir", tmp_path / "state"
    channels = serve(*flags)
    source = absent_source()
    channels.create("tv", source, tmp_path / "tv.m3u8")
    channels.daemon.stop()
    with contextlib.closing(sqlite3.connect(tmp_path / "state/jobs.sqlite")) as database, database:
        database.execute("UPDATE channels SET spec = x'ff'")
    channels = serve(*flags)
    assert "damaged" in channels.wait_for("tv", "RESTARTING", restarts=2)["error"]["message"]
    assert channels.daemon.warnings().count("damaged") == 1
    assert "damaged" in channels.stop("tv")["error"]["message"]
    channels.call("DELETE /tv")
    channels.create("tv", source, tmp_path / "tv.m3u8")
    channels.wait_for("tv", "WAITING")


def test_a_clean_stop_forgets_an_earlier_failure(serve, tmp_path):
    channels = serve()
    channels.create("tv", absent_source(), tmp_path / "tv.m3u8")
    channels.wait_for("tv", "WAITING")
    os.kill(channel_pids(channels.daemon)[0], signal.SIGKILL)
    assert "error" in channels.wait_for("tv", "WAITING", restarts=1)
    assert "error" not in channels.stop("tv")


def test_every_repeat_of_a_creation_succeeds(serve, tmp_path):
    channels = serve()
    request = "tv", absent_source(), tmp_path / "tv.m3u8"
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda _: channels.create(*request), range(16)))
    channels.wait_for("tv", "WAITING")
    assert {one["createTime"] for one in made} == {channels.create(*request)["createTime"]}


def test_webhooks_and_metrics_follow_a_channel(serve, web, peers, media, tmp_path):
    channels = serve()
    web.script = lambda request: request.reply(503 if request.number == 1 else 204)
    main, (backup, sender) = absent_source(), urls("udp")
    push = f"rtmp://127.0.0.1:{free_port()}/live/{STREAM_KEY}"
    channels.create("tv", main, tmp_path / "tv.m3u8", push, backupUrl=backup, webhookUrl=web.url)

    def told():
        return [json.loads(seen.body) for seen in web.requests]

    def wait_for_push(state):
        wait_until(lambda: told() and [output["state"] for output in told()[-1].get(
            "status", {}).get("outputs", [])] == ["WRITING", state], f"a push that is {state}")

    channels.wait_for("tv", "WAITING")
    peers.send(tiny_clip(media), sender, loop=True)
    channels.wait_for("tv", "BACKUP")
    wait_for_push("RETRYING")
    wait_until(lambda: metrics(channels.daemon).get(
        'transcoded_channel_source_bytes_per_second{channel="tv",source="backup"}'), "a bitrate")
    shown = metrics(channels.daemon)
    assert [shown[f'transcoded_channel_output_up{{channel="tv",output="{number}",kind="{kind}"}}']
            for number, kind in enumerate(["playlist", "push"])] == [1, 0]
    assert shown['transcoded_channel_source_up{channel="tv",source="main"}'] == 0
    assert shown['transcoded_channel_state{channel="tv",state="waiting"}'] == 0
    check_the_names_of_metrics(get(channels.daemon, "/metrics").text)
    peers.receive(push + "?listen=1", tmp_path / "pushed.flv")
    wait_for_push("WRITING")
    channels.call("DELETE /tv")
    wait_until(lambda: told()[-1]["state"] == "STOPPED", "the last webhook")

    states = iter(body["state"] for body in told())
    assert all(state in states for state in
               ["STARTING", "WAITING", "BACKUP", "STOPPING", "STOPPED"])
    ids = [seen.headers["webhook-id"] for seen in web.requests]
    assert ids[1] == ids[2] and told()[1] == told()[2]
    assert [int(one.rpartition("-")[2]) for one in ids[2:]] == list(range(2, len(ids)))
    key = base64.b64decode((channels.daemon.state_dir / "webhook-secret").read_text()[6:])
    for _, _, headers, body in web.requests:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert headers["webhook-signature"] == "v1," + base64.b64encode(
            hmac.digest(key, signed, "sha256")).decode()


def check_the_names_of_metrics(scrape):
    def names_in(text):
        return set(re.findall(r"transcoded_channel_\w+", text))
    assert names_in((SOURCE / "docs/monitoring.md").read_text()) == names_in(scrape)
    for name in ["alerts.yml", "dashboard.json"]:
        used = names_in((SOURCE / "deploy/monitoring" / name).read_text())
        assert used and used <= names_in(scrape)
    if shutil.which("promtool"):
        subprocess.run(["promtool", "check", "metrics"], input=scrape, text=True, check=True,
                       timeout=PATIENCE)


def test_a_dead_receiver_loses_only_the_oldest_webhooks(serve, web, tmp_path):
    channels = serve()
    web.script = lambda request: request.reply(503)
    channels.create("tv", absent_source(), tmp_path / "tv.m3u8", webhookUrl=web.url)
    # Each round makes four.
    for number in range(10):
        if number > 0:
            channels.call("POST /tv:start")
        channels.wait_for("tv", "WAITING")
        channels.stop("tv")
    delivered = []
    web.script = lambda request: (delivered.append(json.loads(request.body)), request.reply(204))
    channels.call("POST /tv:start")
    last = channels.wait_for("tv", "WAITING")
    wait_until(lambda: delivered and delivered[-1]["state_time"] == last["stateTime"], "the last")
    assert 32 <= len(delivered) <= 36
