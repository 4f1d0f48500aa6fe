"""Stored channels on several daemons that share a PostgreSQL."""

import collections
import contextlib
import shutil
import signal

import pytest

from harness import cluster, wait_until
from harness.guarded import metrics
from harness.jobs import kill, resume
from harness.live import channel_pids, urls
from harness.stored_channels import FLAGS, Channels, absent_source, runs_on, tiny_clip

postgres = cluster.postgres

# It does not run out while a test lasts.
LONG_LEASE = 3600


@pytest.fixture
def start_node(postgres, start_daemon, cleanup):
    url = postgres.new_database()

    def start(*flags, lease=3):
        node = start_daemon(*FLAGS, "--database", url, "--job-lease", lease, *flags)
        cleanup.callback(resume, node)
        return Channels(node)
    start.sql = lambda text: postgres.run_sql(url, text)
    return start


def test_channels_are_spread_and_handed_over(start_node, tmp_path):
    front = start_node("--max-running-jobs", 0, lease=LONG_LEASE)
    first, second = (start_node("--max-channels", 3, lease=LONG_LEASE) for _ in range(2))
    for name in "abcd":
        front.create(name, absent_source(), tmp_path / f"{name}.m3u8")
    for name in "abcd":
        assert front.wait_for(name, "WAITING")["status"]["sources"][0]["state"] == "DISCONNECTED"
    loads = collections.Counter(channel["node"] for channel in front.list())
    assert len(loads) == 2 and not channel_pids(front.daemon)
    assert front.try_create("e", absent_source(), tmp_path / "e.m3u8",
                            webhookUrl="http://127.0.0.1:1/").outcome == (400, "INVALID_SPEC")

    assert first.daemon.stop() == 0
    wait_until(lambda: sorted((one["state"], runs_on(one, second.daemon)) for one in front.list())
               == [("STARTING", False)] + [("WAITING", True)] * 3, "a full node")
    wait_until(lambda: metrics(front.daemon)["transcoded_channels_unplaced"] == 1)
    running, *_, waiting = sorted(front.list(), key=lambda one: not one["node"])
    front.call(f"DELETE /{running['name']}")
    assert front.wait_for(waiting["name"], "WAITING", second.daemon)["restarts"] == 0


def test_a_dead_nodes_pull_moves_and_its_listener_stays(start_node, peers, media, tmp_path):
    first = start_node()
    origin, source = urls("rtmp")
    listener = urls("udp")[0]
    first.create("pull", source, tmp_path / "pull.m3u8")
    first.create("listen", listener, tmp_path / "listen.m3u8")
    first.create("gone", urls("udp")[0], tmp_path / "gone.m3u8")
    sender = peers.send(tiny_clip(media), origin, loop=True)
    first.wait_for("pull", "LIVE")
    wait_until((tmp_path / "pull.m3u8").exists, "the playlist")
    second = start_node()
    second.wait_for("pull", "LIVE", first.daemon)

    kill(first.daemon)
    sender.kill()
    sender.wait()
    peers.send(tiny_clip(media), origin, loop=True)
    second.wait_for("pull", "LIVE", second.daemon, restarts=1)
    wait_until(lambda: any("#EXT-X-DISCONTINUITY\n" in path.read_text()
                           for path in tmp_path.glob("pull*.m3u8")), "the playlist to go on")
    second.call("DELETE /gone")
    assert second.wait_for("listen", "STARTING")["node"] == ""

    # Its successor has the same host and folder, and nothing that was in the folder.
    shutil.rmtree(first.daemon.state_dir)
    third = start_node("--state-dir", first.daemon.state_dir)
    second.wait_for("listen", "WAITING", third.daemon)


def test_a_restarted_node_does_not_wait_for_its_own_leases(start_node, tmp_path):
    old = start_node(lease=LONG_LEASE)
    old.create("pull", absent_source(), tmp_path / "pull.m3u8")
    old.create("listen", urls("udp")[0], tmp_path / "listen.m3u8")
    for name in ["pull", "listen"]:
        old.wait_for(name, "WAITING")
    kill(old.daemon)
    new = start_node("--state-dir", old.daemon.state_dir, lease=LONG_LEASE)
    for name in ["pull", "listen"]:
        assert new.wait_for(name, "WAITING", new.daemon)["restarts"] == 1


def test_a_node_that_was_paused_abandons_its_channel(start_node, tmp_path):
    first = start_node()
    first.create("tv", absent_source(), tmp_path / "tv.m3u8")
    first.wait_for("tv", "WAITING")
    second = start_node()
    # A lease runs out only once its node knows of another, and has told the channel's process.
    leases = set()
    wait_until(lambda: leases.add(start_node.sql("SELECT lease_until FROM channels"))
               or len(leases) > 4, "some renewals")
    first.daemon.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: runs_on(second.get("tv"), second.daemon), "the channel to move")
    wait_until(lambda: not channel_pids(first.daemon), "its process to end by itself")
    resume(first.daemon)
    wait_until(lambda: "is abandoned" in first.daemon.log() and not channel_pids(first.daemon))
    first.wait_for("tv", "WAITING", second.daemon)


def test_an_outage_stops_only_what_another_node_could_take(start_node, postgres, tmp_path):
    first = start_node()
    first.create("pull", absent_source(), tmp_path / "pull.m3u8")
    first.create("listen", urls("udp")[0], tmp_path / "listen.m3u8")

    @contextlib.contextmanager
    def outage():
        for name in ["pull", "listen"]:
            first.wait_for(name, "WAITING")
        postgres.crash()
        try:
            yield
        finally:
            postgres.start()

    with outage():
        pids = sorted(channel_pids(first.daemon))
        assert first.ask("GET").outcome == (503, "DATABASE_UNAVAILABLE")
        with pytest.raises(AssertionError):
            wait_until(lambda: sorted(channel_pids(first.daemon)) != pids, timeout=4)
    assert [one["restarts"] for one in first.list()] == [0, 0]

    second = start_node()
    # Once the second has run a channel, the first's next step sees that it is not alone.
    second.create("other", urls("udp")[0], tmp_path / "other.m3u8")
    second.wait_for("other", "WAITING")
    first.stop("listen")
    first.call("POST /listen:start")
    with outage():
        wait_until(lambda: all("pull" not in name for node in (first, second)
                               for name in metrics(node.daemon)), "the pull to be abandoned")
        assert metrics(first.daemon)['transcoded_channel_state{channel="listen",state="waiting"}']
    first.wait_for("pull", "WAITING", restarts=1)
    assert first.get("listen")["restarts"] == 0
