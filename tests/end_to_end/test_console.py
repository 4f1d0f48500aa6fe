"""The console, in Chromium."""

import os
import shutil

import pytest

from harness import wait_until
from harness.console import ENTER, ESCAPE, Console
from harness.guarded import ALICE, BOB, ROOT, as_user, start_guarded
from harness.jobs import jobs_of
from harness.live import is_bound, urls
from harness.media import video
from harness.rolling import RollingLadder

MARKUP = "<script>document.title=1<script><img src=x onerror=document.title=2>"


@pytest.fixture
def console(browser, tmp_path):
    browser.get_log("browser")
    browser.set_window_size(1280, 900)
    browser.execute_cdp_cmd("Browser.setDownloadBehavior",
                            {"behavior": "allow", "downloadPath": str(tmp_path / "downloads")})
    yield Console(browser)
    browser.get("about:blank")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/films").mkdir(parents=True)
    return tmp_path / "root"


def pick(console, root, name):
    for entry in "Pick a file", f"{root}/", "films/", name:
        console.press(entry)


def downloaded(tmp_path, name):
    path = tmp_path / "downloads" / name
    wait_until(lambda: path.exists() and path.stat().st_size, f"the download of {name}")
    return path


def test_it_shows_load_and_each_clients_jobs_as_text(start_daemon, console, media, tmp_path):
    daemon = start_guarded(start_daemon, tmp_path, gpus="t4,h100", env={"SIM_SPEED": 0.0001})
    daemon.machine.set_faults("load gpu=1 decoder=80")
    clip = media.clip(seconds=9, audio=False)
    source = tmp_path / f"{MARKUP}.mp4"
    os.link(clip, source)
    slowly = "--device", "gpu:0"
    daemon.cli.start("run", source, tmp_path / "of-alice.mp4", *slowly, **as_user(ALICE))
    job = daemon.cli("submit", clip, tmp_path / "of-bob.mp4", *slowly, "--label",
                     "name=<script>", **as_user(BOB)).stdout.decode().strip()

    console.open(daemon, ALICE)
    console.wait_for("#jobs", f"{MARKUP}.mp4 → of-alice.mp4", "running", "% of 0:0")
    assert len(console.query("#jobs tr")) == len(console.query("#jobs progress")) == 1
    console.wait_for("#devices", "Tesla T4", "NVIDIA H100", "NVDEC 80%", "cpu")
    wait_until(lambda: any(",20L" in svg for svg in console.query("svg", "outerHTML")), "a line")
    assert not any(map(console.button, ["Drain", "Pause", "Cancel"]))

    console.open(daemon, ROOT)
    console.wait_for("#jobs", "of-alice.mp4", "of-bob.mp4")
    console.press(MARKUP)
    console.wait_for("#details", str(source), "alice")
    assert console.browser.title == "transcoded" and not console.query("body script, body img")

    console.open(daemon, BOB)
    console.wait_for("#jobs", job, "name=<script>")
    assert len(console.query("#jobs tr")) == 1
    console.press("Cancel")
    console.wait_for("#jobs", "cancelled")
    assert console.focused() == f"{clip.name} → of-bob.mp4"
    console.check_clean()

    daemon.cli.close()
    assert daemon.stop() == 0
    console.wait_for("#trouble", "does not answer")


def test_an_upload_is_transcoded_played_and_downloaded(start_daemon, console, media, tmp_path):
    console.open(start_guarded(start_daemon, tmp_path, roots=[]), ALICE)
    console.press("Pick a file")
    console.wait_for("#picker", "no --media-root")
    console.press("Close")

    (tmp_path / f"{MARKUP}.mp4").write_text("not a video")
    console.type("#upload-file", str(tmp_path / f"{MARKUP}.mp4"))
    console.press("Start")
    console.wait_for("#uploads", MARKUP, "failed", "BAD_INPUT")
    console.press("Discard")

    console.type("#upload-file", str(shutil.copy(media.clip(size="640x360"), tmp_path / "a b.mp4")))
    console.type("[name=height]", "240")
    console.press("Add an output")
    console.type("[name=format]", "JPEG")
    console.type("[name=name]", ENTER)
    console.press("View a b-out.jpg")
    wait_until(lambda: console.query("#player img", "naturalHeight") == [360], "the poster")
    console.press("Close")
    console.press("Play a b-240p.mp4")
    assert wait_until(lambda: console.video("v.currentTime > 0 && v.videoHeight")) == 240
    console.press("Close")
    console.press("Discard a b-out.jpg")
    assert console.asks_before_closing()
    console.press("Download a b-240p.mp4")
    assert not console.asks_before_closing()
    assert video(downloaded(tmp_path, "a b-240p.mp4"))["height"] == 240
    console.check_clean("status of 422")


def test_an_upload_shows_its_progress_and_can_be_cancelled(start_daemon, console, media, tmp_path):
    daemon = start_guarded(start_daemon, tmp_path, tokens=None, gpus="t4",
                           env={"SIM_SPEED": 0.0001})
    console.open(daemon, ALICE)
    console.type("#upload-file", str(media.clip(seconds=9, audio=False)))
    console.press("Start")
    console.wait_for("#uploads", "% of 0:0")
    console.press("Cancel")
    console.wait_for("#jobs", "cancelled")
    wait_until(lambda: not daemon.running_tasks(), "the work to stop")


def test_a_stored_file_becomes_a_job_on_a_phone(start_daemon, console, media, root, tmp_path):
    shutil.copy(media.clip(size="640x360"), root / f"films/{MARKUP}.mp4")
    console.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", dict(
        width=360, height=720, deviceScaleFactor=1, mobile=False))
    try:
        console.open(start_guarded(start_daemon, tmp_path, roots=[root]), ALICE)
        pick(console, root, MARKUP)
        console.wait_for("#input", MARKUP, "640×360 · h264 · aac · 0:01")
        console.type("[name=height]", "240")
        console.press("Add an output")
        console.type("[name=format]", "HLS")
        console.type("#folder", "/new", ENTER)
        console.wait_for("#details", "succeeded", "426×240", "HLS · 360p")
        console.wait_for("#jobs", "succeeded")
        assert console.script("return [document.documentElement, details].every("
                              "(box) => box.scrollWidth <= box.clientWidth)")
    finally:
        console.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    for name, height in [("240p.mp4", 240), ("out.m3u8", 360)]:
        console.press(f"Play {MARKUP}-{name}")
        assert 0 < wait_until(lambda: console.video("v.currentTime > 0 && v.videoHeight")) <= height
        console.type("video", ESCAPE)
        wait_until(lambda: console.focused() == f"Play {MARKUP}-{name}" and not console.video("1"))
    console.press("Download")
    made = root / f"films/new/{MARKUP}-240p.mp4"
    wait_until(lambda: made.read_bytes() in
               [file.read_bytes() for file in tmp_path.glob("downloads/*.mp4")], "the download")
    assert console.browser.title == "transcoded" and not console.query("body script, body img")
    console.check_clean("v1/files?path=")  # It looked for earlier files in the new folder.


def test_the_keyboard_alone_starts_a_job_and_gets_its_result(start_daemon, console, media, root,
                                                             tmp_path):
    shutil.copy(media.clip(), root / "films/50%done.mp4")
    console.open(start_guarded(start_daemon, tmp_path, roots=[root]), ALICE)
    for name in "Pick a file", f"{root}/", "films/", "50%done", "Start", "Download 50%done-out.mp4":
        wait_until(lambda: console.button(name), f"the button {name}")
        console.tab_to(name)
        console.keys(ENTER)
    assert video(downloaded(tmp_path, "50%done-out.mp4")) and console.button("Play 50%done")


@pytest.mark.parametrize("kind, name, earlier, words", [
    ("MP4", "out.mp4", "out.mp4", "Replace out.mp4?"),
    ("HLS", "out.m3u8", "out.mpd", "Replace out.mpd?"),
    ("MP4", ".out.mp4", ".out.mp4", "cannot tell")])
def test_a_file_is_replaced_only_with_consent(start_daemon, console, media, root, tmp_path, kind,
                                              name, earlier, words):
    shutil.copy(media.clip(), root / "films/in.mp4")
    (earlier := root / "films" / earlier).write_bytes(b"mine")
    daemon = start_guarded(start_daemon, tmp_path, roots=[root])
    console.open(daemon, ALICE)
    pick(console, root, "in.mp4")
    console.type("[name=format]", kind)
    console.script("document.querySelector('[name=name]').value = arguments[0]", name)

    console.press("Start")
    question = wait_until(console.question, "the question")
    assert words in question.text
    question.dismiss()
    wait_until(lambda: console.button("Start"))
    assert not jobs_of(daemon, ALICE).list() and earlier.read_bytes() == b"mine"

    console.press("Start")
    wait_until(console.question, "the question").accept()
    console.wait_for("#details", "succeeded")
    assert earlier.read_bytes() != b"mine"


def test_a_folder_that_cannot_be_listed_is_not_taken_for_empty(start_daemon, console, media, root,
                                                               tmp_path):
    shutil.copy(media.clip(), root / "films/in.mp4")
    console.open(start_guarded(start_daemon, tmp_path, roots=[root]), ALICE)
    pick(console, root, "in.mp4")
    # Root can list any folder, but not a file.
    console.type("#folder", "/in.mp4", ENTER)
    question = wait_until(console.question, "the question")
    assert "cannot tell" in question.text
    question.dismiss()


@pytest.mark.parametrize("player", ["the browser's", "its own"])
def test_a_file_plays_on_demand_and_seeks(start_daemon, console, media, root, tmp_path, player):
    shutil.copy(media.clip("long.mkv", size="160x90", seconds=60, rate=10), root / "films/a.mkv")
    console.open(start_guarded(start_daemon, tmp_path, roots=[root]), ALICE)
    if player == "its own":
        console.script("HTMLMediaElement.prototype.canPlayType = () => ''")
    elif not console.script("return new Audio().canPlayType('application/vnd.apple.mpegurl')"):
        pytest.skip("this Chromium has no HLS player")
    pick(console, root, "a.mkv")
    console.press("Watch now")
    wait_until(lambda: console.video("v.currentTime > 0 && v.webkitAudioDecodedByteCount"), "sound")
    assert console.video("v.src.startsWith('blob:')") == (player == "its own")
    assert console.video("v.duration") == pytest.approx(60, abs=0.2)
    for time in 41.7, 20, 59.5:
        console.video(f"v.currentTime = 30, v.currentTime = {time}")
        wait_until(lambda: console.video(f"v.currentTime > {time + 0.4}"), f"playing from {time}")
    wait_until(lambda: console.video("v.ended"), "the end")
    console.check_clean()


def test_a_result_that_the_browser_cannot_play_is_transcoded(start_daemon, console, media,
                                                             tmp_path):
    daemon = start_guarded(start_daemon, tmp_path, tokens=None)
    console.open(daemon, ALICE)
    if console.script("return MediaSource.isTypeSupported('video/mp4; codecs=hvc1.1.6.L93.B0')"):
        pytest.skip("this Chromium plays HEVC")
    daemon.cli("submit", media.clip(), tmp_path / "out.mp4", "--codec", "hevc", "--preset", "fast")
    console.press(media.clip().name)
    console.press("Play out.mp4")
    wait_until(lambda: console.video("v.currentTime > 0"), "a picture")
    console.wait_for("#player-note", "cannot play the file itself")


def test_its_player_follows_a_rolling_playlist(start_daemon, console, root, tmp_path):
    def plays(height, time, sound):
        wait_until(lambda: console.video(
            f"v.videoHeight === {height} && v.currentTime > {time} && "
            f"(v.webkitAudioDecodedByteCount > 0) === {str(sound).lower()}"), f"{time} s")

    ladder = RollingLadder(root)
    ladder.begin_period("160x90")
    ladder.add(8)
    console.open(start_guarded(start_daemon, tmp_path, roots=[root]), ALICE)
    console.script("HTMLMediaElement.prototype.canPlayType = () => '';"
                   "import('./player.js').then((player) => player.playStored(arguments[0]))",
                   str(ladder.path))
    plays(90, 5, sound=True)
    console.video("v.defaultPlaybackRate = v.playbackRate = 3")
    assert console.video("v.src.startsWith('blob:') && v.buffered.start(0) > 4.5")
    ladder.add(2)
    plays(90, 9, sound=True)
    ladder.add(2, missing=["audio"])
    plays(90, 11, sound=False)
    ladder.add(2)
    plays(90, 13, sound=True)
    ladder.add(1, missing=["v", "audio"])

    ladder.begin_period("128x72")
    ladder.add(2)
    plays(72, 1, sound=True)
    ladder.add(0, ended=True)
    wait_until(lambda: console.video("v.ended"), "the end")
    ladder.begin_period("96x54")
    ladder.add(2)
    plays(54, 1, sound=True)
    console.check_clean()


def test_a_channel_is_shown_played_stopped_and_deleted(start_daemon, console, peers, media, root,
                                                       tmp_path):
    (ours, theirs), (_, nowhere) = urls("rtmp"), urls("rtmp")
    daemon = start_guarded(start_daemon, tmp_path, "--allow-host", nowhere.split("/")[2])
    daemon.cli("channel", "create", "news", ours, root / f"{MARKUP}.m3u8", "--preset", "fastest",
               "--segment-duration", 1, "--also", nowhere, "--preset", "fastest", **as_user(ALICE))
    console.open(daemon, BOB)
    console.wait_for("#no-channels:not([hidden])", "none")

    console.open(daemon, ALICE)
    console.wait_for("#channels", "news", "waiting", MARKUP)
    wait_until(lambda: is_bound(ours), "the channel to listen")
    peers.send(media.clip(size="160x90", seconds=10, rate=10), theirs, loop=True)
    console.wait_for("#channels", "on air", "kbit/s", "frames dropped", "writing", "retrying")
    assert any(console.query("#channels li:last-child .error"))
    assert theirs.rpartition("/")[2] not in "".join(console.query("#channels"))
    console.press(f"Play {MARKUP}.m3u8 of news")
    start = wait_until(lambda: console.video("v.webkitAudioDecodedByteCount && v.currentTime"))
    wait_until(lambda: console.video(f"v.currentTime > {start + 4}"), "newer segments")
    console.press("Close")

    console.press("Stop channel news")
    wait_until(console.question, "the question").accept()
    console.wait_for("#channels", "stopped")
    assert console.focused() == "Start channel news"
    console.press("Start channel news")
    console.press("Delete channel news")
    wait_until(console.question, "the question").accept()
    console.wait_for("#no-channels:not([hidden])", "none")
    assert daemon.cli.json("channel", "list", **as_user(ROOT)) == {"channels": []}
    assert console.browser.title == "transcoded" and not console.query("body script, body img")
    # It may be asked for before its first segment is complete.
    console.check_clean(".m3u8 - Failed to load resource")


def test_jobs_are_filtered_explained_and_retried(start_daemon, console, media, tmp_path):
    daemon = start_guarded(start_daemon, tmp_path)
    (source := tmp_path / "broken.mp4").write_text("not a video yet")
    alice, bob = jobs_of(daemon, ALICE), jobs_of(daemon, BOB)
    failed = alice.submit(source, tmp_path / "out.mp4", labels={"show": "news & more"})
    for job in [bob.submit(source, tmp_path / f"{n}.mp4") for n in range(26)]:
        bob.end_of(job)

    def wait_for_rows(count):
        wait_until(lambda: len(console.query("#jobs tr")) == count, f"{count} rows")

    console.open(daemon, ROOT)
    console.type("#filter-state", "Failed")
    wait_for_rows(25)
    console.press("Older")
    wait_for_rows(2)
    console.type("#filter-owner", "nobody")
    console.wait_for("#no-jobs:not([hidden])", "No job matches")
    console.type("#filter-owner", ESCAPE)
    console.type("#filter-label", "show=news & more")
    wait_for_rows(1)
    console.wait_for("#jobs", failed, "not a video")

    console.press("broken.mp4 → out.mp4")
    console.wait_for("#details", "BAD_INPUT: ", "not a video")
    shutil.copy(media.clip(), source)
    console.press("Retry")
    console.wait_for("#details", "succeeded", "320×180")
    wait_for_rows(0)
    console.press("Forget")
    wait_until(lambda: not alice.list(), "the job to be forgotten")


def test_an_admin_drains_and_pauses_and_keeps_the_focus(start_daemon, console, media, tmp_path):
    daemon = start_guarded(start_daemon, tmp_path, gpus="t4")
    jobs = jobs_of(daemon, ALICE)
    console.open(daemon, ROOT)
    console.press("Drain gpu:0")
    console.wait_for("#devices", "drained")
    assert console.focused() == "Undo drain gpu:0"
    console.press("Undo drain")
    console.wait_for("#totals", "1/1")

    console.press("Pause the queue")
    console.wait_for("#queue", "paused")
    jobs.submit(media.clip(), tmp_path / "first.mp4")
    console.wait_for("#jobs", "queued")
    console.script("document.querySelector('#jobs .actions button').focus();"
                   "getSelection().selectAllChildren(document.querySelector('#jobs .faint'))")
    selected = console.script("return getSelection().toString()")
    last = jobs.submit(media.clip(), tmp_path / "second.mp4")
    console.wait_for("#jobs tr:first-child", "second.mp4", "queued")
    assert console.focused().startswith("Cancel") and console.focused().endswith("first.mp4")
    assert console.script("return getSelection().toString()") == selected != ""
    console.press("Resume the queue")
    assert jobs.end_of(last).HasField("result")
    console.check_clean()
