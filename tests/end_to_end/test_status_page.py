"""The status page, in Chromium."""

import os

import pytest

from harness import wait_until
from harness.browser import chromium
from harness.guarded import ALICE, BOB, ROOT, as_user, start_guarded

MARKUP = "<script>document.title=1<script><img src=x onerror=document.title=2>"


@pytest.fixture
def browser():
    with chromium() as driver:
        yield driver


def test_the_page_shows_load_and_each_clients_jobs_as_text(start_daemon, browser, media, tmp_path):
    daemon = start_guarded(start_daemon, tmp_path, gpus="t4,h100", env={"SIM_SPEED": 0.0001})
    daemon.machine.set_faults("load gpu=1 decoder=80")
    clip = media.clip(seconds=9, audio=False)
    source = tmp_path / f"{MARKUP}.mp4"
    os.link(clip, source)
    slowly = "--device", "gpu:0"
    daemon.cli.start("run", source, tmp_path / "of-alice.mp4", *slowly, **as_user(ALICE))
    job = daemon.cli("submit", clip, tmp_path / "of-bob.mp4", *slowly, "--label",
                     "name=<script>", **as_user(BOB)).stdout.decode().strip()

    def open_as(token):
        browser.get(f"http://anyone:{token}@127.0.0.1:{daemon.http_port}/")

    def query(selector, field="textContent"):
        return browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e[arguments[1]])",
            selector, field)

    def wait_for(selector, *words):
        wait_until(lambda: all(w in "".join(query(selector)) for w in words), f"{words}")

    open_as(ALICE)
    wait_for("#jobs", f"{MARKUP}.mp4 → of-alice.mp4", "running", "% of 0:0")
    assert len(query("#jobs tr")) == len(query("#jobs .bar")) == 1
    wait_for("#devices", "Tesla T4", "NVIDIA H100", "NVDEC 80%", "cpu")
    wait_until(lambda: any(",20L" in svg for svg in query("svg", "outerHTML")), "a line at 80%")

    open_as(BOB)
    wait_for("#jobs", job, "name=<script>")
    assert len(query("#jobs tr")) == 1

    open_as(ROOT)
    wait_for("#jobs", "of-alice.mp4", "of-bob.mp4")
    assert browser.title == "transcoded" and not query("body script, body img")
    assert all(f"127.0.0.1:{daemon.http_port}/" in url for url in browser.execute_script(
        "return performance.getEntriesByType('resource').map(e => e.name)"))
    assert [entry for entry in browser.get_log("browser") if "401" not in entry["message"]] == []

    daemon.cli("cancel", job, **as_user(BOB))
    wait_for("#jobs", "cancelled")
    daemon.cli.close()
    assert daemon.stop() == 0
    wait_for("#trouble", "does not answer")
