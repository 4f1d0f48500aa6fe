"""One channel with every kind of output is taken through every kind of failure."""

import contextlib
import os
import signal

import pytest

from harness import wait_until
from harness.live_rules import PlaylistWatcher
from harness.mediamtx import MediaMtx
from harness.numbered import numbers
from harness.player import Player, needs_players
from harness.station import (RATE, SLATE, Camera, SmallDisk, output_states, run_for, runs_of, show,
                             wait_for, wait_until_on_air)

LADDER, SPARE_LADDER, RECORDING, SRT_PUSH, RTMP_PUSH = range(5)
PLAYERS = [("hls.js", "tv.m3u8"), ("shaka", "tv.mpd"), ("dash.js", "tv.mpd")]
SETTINGS = ("--preset", "fastest", "--keyframe-interval", 1)


class Audience:
    """Each player must get to pictures that were taken after whatever has happened."""

    def __init__(self, browser, folder, stack):
        self._page = Player(browser, folder, stack, "wall.html")

    def start(self):
        for place, (player, name) in enumerate(PLAYERS):
            self._page.run(f"frames[{place}].start('{player}', '/media/{name}')")

    def wait_for_picture(self, number):
        for place, (player, _) in enumerate(PLAYERS):
            def has_seen():
                state = self._page.run(f"return frames[{place}].state()")
                assert not state["fatalErrors"], player
                return state["number"] >= number and state["soundBytes"]
            wait_until(has_seen, f"{player} to show picture {number}")


class NoAudience:
    def start(self):
        pass

    def wait_for_picture(self, number):
        pass


@pytest.fixture
def audience(request, cleanup, tmp_path):
    if needs_players.args[0]:
        yield NoAudience()
        pytest.skip("the players are missing, so nothing played the channel")
    else:
        yield Audience(request.getfixturevalue("browser"), tmp_path / "www", cleanup)


def test_a_channel_rides_out_every_failure(start_daemon, new_machine, cleanup, media, tmp_path,
                                           audience, peers):
    steady, flaky = (cleanup.enter_context(contextlib.closing(MediaMtx(tmp_path / name)))
                     for name in ("steady", "flaky"))
    disk, machine = SmallDisk(tmp_path / "disk", cleanup), new_machine("l4,l4")
    (tmp_path / "www").mkdir()
    watchers = [cleanup.enter_context(PlaylistWatcher(folder))
                for folder in (tmp_path / "www", disk.seen)]

    def start():
        return start_daemon("--allow-host", "127.0.0.1", "--state-dir", tmp_path / "state",
                            machine=machine, launcher=disk.launcher)

    daemon = start()
    camera = Camera(media, peers, steady.url("rtsp", "camera"))
    daemon.cli("channel", "create", "tv", steady.url("rtsp", "camera"),
               tmp_path / "www/tv.m3u8", "--ladder", "64,32", *SETTINGS, "--segment-duration", 1,
               "--also", disk.folder / "spare.m3u8", *SETTINGS, "--segment-duration", 1,
               "--also", disk.folder / "rec-%Y%m%d-%H%M%S.mp4", "--by", 5, *SETTINGS,
               "--also", steady.url("srt", "one", publish=True), *SETTINGS,
               "--also", flaky.url("rtmp", "live/two"), *SETTINGS, launcher=disk.launcher)
    assert wait_until_on_air(daemon)["status"]["encodes"] == 3
    run_for(daemon, 4)
    audience.start()
    audience.wait_for_picture(camera.number())
    pushed = steady.path("one")["readyTime"]
    # The pictures that the recording may lack.
    outages = []

    @contextlib.contextmanager
    def outage():
        began = camera.number()
        yield
        wait_until_on_air(daemon)
        # A picture takes a moment to reach the disk, however much that is on a busy machine.
        outages.append(range(began - 2 * RATE, camera.number()))
        run_for(daemon, 3)

    def wait_for_failure_of(*outputs, meanwhile=lambda: None):
        def has_failed(channel):
            meanwhile()
            return all(output_states(channel)[output] == "RETRYING" for output in outputs)
        return wait_for(daemon, has_failed, "an output to fail")

    with outage():
        camera.switch_off()
        assert wait_for(daemon, lambda c: c["status"]["slate"], "the slate")["state"] == "WAITING"
        assert set(output_states(run_for(daemon, 2))) == {"WRITING"}
        camera.switch_on()

    flaky.kill()
    wait_for_failure_of(RTMP_PUSH)
    flaky.start()
    wait_until_on_air(daemon)
    wait_until(lambda: flaky.has_publisher("live/two"), "the push to be back")

    with outage():
        full = wait_for_failure_of(SPARE_LADDER, RECORDING, meanwhile=disk.fill)
        assert "No space left" in full["status"]["outputs"][RECORDING]["error"]
        disk.empty()

    [busy] = [device for device in daemon.devices().values() if device.running_tasks]
    os.kill(busy.worker_pid, signal.SIGKILL)
    wait_for(daemon, lambda c: c["status"]["devices"] not in ([], [busy.id]), "another GPU")
    status = run_for(daemon, 3)["status"]
    failures = [output["failures"] for output in status["outputs"]]
    assert [count > 0 for count in failures] == [False, True, True, False, True]
    assert (show(daemon)["restarts"], steady.path("one")["readyTime"]) == (0, pushed)
    dropped = status["dropped_frames"]
    audience.wait_for_picture(camera.number())

    with outage():
        daemon.process.kill()
        daemon.process.wait()
        daemon = start()
    wait_until(lambda: steady.has_publisher("one") and flaky.has_publisher("live/two"), "pushes")
    last = camera.number()
    audience.wait_for_picture(last)
    dropped += run_for(daemon, 2)["status"]["dropped_frames"]
    daemon.cli("channel", "stop", "tv")

    for watcher in watchers:
        assert watcher.check() > 50
        assert all(versions[-1].parsed.ended for name, versions in watcher.versions.items()
                   if name.endswith((".mpd", "-list.m3u8")))
    assert "#EXT-X-DISCONTINUITY\n" in (tmp_path / "www/tv-v64p-list.m3u8").read_text()
    recorded = [number for path in sorted(disk.seen.glob("rec-*.mp4"))
                for number in numbers(path)]
    pictures = [number for number in recorded if number != SLATE]
    print("recorded:", runs_of(recorded), "outages:", outages)
    assert pictures == sorted(set(pictures)) and len(pictures) < len(recorded)
    missing = set(range(pictures[0], last)).difference(pictures, *outages)
    assert len(missing) <= dropped
