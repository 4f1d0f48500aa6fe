"""Metrics, probes, logs, and the dashboard and alert rules that use them."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess

import pytest

from harness import PATIENCE, SOURCE, api, wait_until
from harness.guarded import ALICE, as_user, get, metrics, start_guarded
from harness.load import OpenCall

MONITORING = SOURCE / "deploy/monitoring"
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="no promtool is installed")


@pytest.fixture
def watched(start_daemon, tmp_path):
    return lambda *flags, **options: start_guarded(start_daemon, tmp_path, *flags,
                                                   **{"tokens": None, **options})


def promtool(*arguments, text=None):
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True,
                          timeout=PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_jpeg_from_the_gpu_is_no_fallback(watched, media, tmp_path):
    daemon = watched(gpus="h100")
    daemon.cli("run", media.clip(), tmp_path / "out.jpg")
    wait_until(lambda: metrics(daemon).get('transcoded_device_frames_total{device="gpu:0"}'))
    assert not [name for name in metrics(daemon) if "fallbacks_total" in name]


def test_metrics_count_what_happens(watched, media, tmp_path):
    daemon = watched(gpus="t4,h100")
    daemon.wait_until_ready()
    clip, out, fastest = media.clip(), tmp_path / "out.mp4", ("--preset", "fastest")

    def shows(name, value):
        wait_until(lambda: metrics(daemon).get(f"transcoded_{name}") == value, f"{name} = {value}")

    frames = daemon.cli.json("run", clip, out, "--device", "gpu:1")["frames"]
    shows('device_frames_total{device="gpu:1"}', frames)
    shows('device_frames_total{device="gpu:0"}', 0)
    shows('fallbacks_total{stage="encode",reason="no_engine"}', 1)
    shows('jobs_ended_total{kind="run",reason="OK"}', 1)
    shows("task_wait_seconds_count", 1)
    shows('task_wait_seconds_bucket{le="+Inf"}', 1)

    daemon.machine.set_faults("crash gpu=0 times=1", "load gpu=1 decoder=80")
    daemon.cli("run", clip, out, "--device", "gpu:0")
    shows('device_restarts_total{device="gpu:0"}', 1)
    live = OpenCall(daemon, media.clip("live.ts", seconds=3).read_bytes(), spec={"live": True},
                    output_name="out.ts", device="gpu:0")
    shows('gpu_encoder_sessions{device="gpu:0"}', 1)
    live.close()
    api.collect(live.call)
    shows('device_tasks_failed_total{device="gpu:0",reason="DEVICE_LOST"}', 1)
    wait_until(lambda: metrics(daemon).get(
        'transcoded_gpu_load_ratio{device="gpu:1",engine="decoder"}', 0) >= 0.8)

    daemon.cli("run", "-", out, input=b"not media", status=3)
    shows('jobs_ended_total{kind="run",reason="BAD_INPUT"}', 1)
    daemon.cli("watch", daemon.cli("submit", clip, out, *fastest).stdout.strip())
    shows('jobs_ended_total{kind="durable",reason="OK"}', 1)

    for gpu in ["gpu:0", "gpu:1"]:
        daemon.cli("drain", gpu)
    shows('device_state{device="gpu:1",state="drained"}', 1)
    daemon.cli("run", clip, out, *fastest)
    shows('fallbacks_total{stage="decode",reason="gpu_unavailable"}', 1)
    shows("calls_open", 0)

    scrape = get(daemon, "/metrics").text
    exported = set(re.findall(r"^(transcoded_\w+)", scrape, re.MULTILINE))
    # A histogram's series have suffixes, and a sound card has nothing switched off.
    unlisted = {"transcoded_task_wait_seconds", "transcoded_gpu_switched_off"}
    for path in [MONITORING / "alerts.yml", MONITORING / "dashboard.json",
                 SOURCE / "docs/monitoring.md"]:
        # test_channel_api.py checks those of each channel.
        named = set(re.findall(r"transcoded_(?!channel_)\w+", path.read_text()))
        assert named and named <= exported | unlisted, path
    assert {name for name in exported - named if "task_wait" not in name} == set()
    if shutil.which("promtool"):
        promtool("check", "metrics", text=scrape)


def test_metrics_show_what_waits(watched, media, tmp_path):
    daemon = watched(gpus="t4", env={"SIM_SPEED": 0.0005})
    for i in range(12):
        daemon.cli.start("run", media.clip(seconds=9, audio=False), tmp_path / f"{i}.mp4",
                         "--device", "gpu:0")
    wait_until(lambda: metrics(daemon)["transcoded_calls_open"] == 12)
    wait_until(lambda: metrics(daemon)["transcoded_task_longest_wait_seconds"] > 1)
    assert metrics(daemon)["transcoded_tasks_queued"] > 0


@needs_promtool
def test_prometheus_accepts_the_rules_and_the_dashboards_queries(tmp_path):
    promtool("check", "rules", MONITORING / "alerts.yml")
    promtool("test", "rules", MONITORING / "alerts_test.yml")
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    rules = [{"record": f"panel{panel['id']}:{target['refId']}",
              "expr": target["expr"].replace("$__rate_interval", "1m")}
             for panel in panels for target in panel["targets"]]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "a", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.json")


def test_alive_is_not_ready(start_daemon, new_machine, tmp_path):
    machine = new_machine("t4")
    machine.set_faults("hang call=cuCtxCreate")
    daemon = start_daemon("--http", "127.0.0.1:0", machine=machine, wait=False)

    def probes():
        return get(daemon, "/healthz").status, get(daemon, "/readyz").status

    assert probes() == (200, 503)
    machine.set_faults()
    wait_until(lambda: probes() == (200, 200))
    daemon.wait_until_listening()
    held = daemon.cli.start("run", "-", tmp_path / "out.mp4", stdin=subprocess.PIPE)
    wait_until(lambda: metrics(daemon)["transcoded_calls_open"] == 1)
    daemon.process.send_signal(signal.SIGTERM)
    wait_until(lambda: probes() == (200, 503))
    held.kill()
    assert daemon.process.wait(PATIENCE) == 0


def test_odd_requests_and_idle_connections_do_no_harm(watched, cleanup):
    daemon = watched()
    for start in [b""] * 20 + [b"GET / HT", b"\x16\x03\x01 junk\r\n\r\n"]:
        idle = cleanup.enter_context(socket.create_connection(("127.0.0.1", daemon.http_port)))
        idle.sendall(start)
    assert get(daemon, "/", method="POST").status == 405
    assert get(daemon, "/", method="HEAD").status == 200
    assert get(daemon, "/healthz", headers=[("Range", "bytes=900-999,5000-")]).text == "ok\n"
    assert get(daemon, "/status.json", headers=[("Host", "elsewhere.example")]).status == 403
    assert get(daemon, "/status.json", headers=[("Host", "localhost:8080")]).status == 200
    assert daemon.stop() == 0


def test_a_port_in_use_is_refused(watched, start_daemon):
    second = start_daemon("--http", f"127.0.0.1:{watched().http_port}", wait=False)
    assert second.process.wait(PATIENCE) == 1 and "--http: cannot listen" in second.log()


def test_json_logs_name_the_job_and_the_client(start_daemon, media, tmp_path):
    daemon = start_guarded(start_daemon, tmp_path, "--log-format", "json", "--log-level", "debug")
    source = tmp_path / 'a "quote"\nand é.mp4'
    os.link(media.clip(), source)
    arguments = source, tmp_path / "out.mp4", "--preset", "fastest"
    daemon.cli("run", *arguments, **as_user(ALICE))
    durable = daemon.cli("submit", *arguments, **as_user(ALICE)).stdout.decode().strip()
    daemon.cli("watch", durable, **as_user(ALICE))
    assert daemon.stop() == 0

    lines = [json.loads(line) for line in daemon.log().splitlines()]
    assert all({"time", "level", "message"} <= set(line) for line in lines)
    done = next(line for line in lines if str(source) in line["message"])
    assert done["client"] == "alice" and done["job"].startswith("run-")
    assert {line["job"] for line in lines if " starts with " in line["message"]} == {
        done["job"], durable}


def test_text_logs_name_the_job(daemon, tmp_path):
    daemon.cli("run", "-", tmp_path / "out.mp4", input=b"not media", status=3)
    assert re.search(r"\[job=run-[0-9a-f]{12}\] .* BAD_INPUT", daemon.log())
