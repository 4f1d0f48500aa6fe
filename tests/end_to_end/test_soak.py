"""Jobs amid random cancels, kills, stalls, changing inputs, a full disk and driver faults.

SOAK_JOBS and SOAK_SEED change the run; the full form is SOAK_JOBS=1000.
"""

import collections
import concurrent.futures
import contextlib
import os
import random
import signal
import threading
import time

import pytest

from harness import PATIENCE, api, wait_until
from harness.api import grpc, pb
from harness.load import OpenCall, children, count_in_proc, run_job, wait_for_state
from harness.mounts import as_seen_by, launcher_with_mounts, small_disk
from harness.web import ScriptedWeb

JOBS = int(os.environ.get("SOAK_JOBS", 60))
SEED = int(os.environ.get("SOAK_SEED", 1))
GPUS = ["gpu:0", "gpu:1", "gpu:2"]
FRAMES = 10

# How each kind of client may see its call end.
ENDS = {
    "upload": {"OK"},
    "file": {"OK"},
    "live": {"OK", "DEVICE_LOST", "DEVICE_ERROR", "NO_CAPACITY", "OUT_OF_DEVICE_MEMORY",
             "NO_ENCODER_SESSION"},
    "cancel": {"OK", "CANCELLED"},
    "stall": {"CLIENT_STALLED"},
    "garbage": {"BAD_INPUT"},
    "changing input": {"INPUT_CHANGED"},
    "full disk": {"DISK_FULL"},
    "url that recovers": {"OK"},
    "silent url": {"REMOTE_UNAVAILABLE"},
}
WEIGHTS = [8, 8, 2, 4, 1, 1, 2, 2, 2, 1]
TO_FILE = ("file", "cancel", "changing input", "full disk", "url that recovers", "silent url")


@contextlib.contextmanager
def growing_copy(clip, path):
    """A transport stream that gains empty packets for as long as it is in use."""
    path.write_bytes(clip.read_bytes())
    done = threading.Event()

    def grow():
        with path.open("ab", buffering=0) as file:
            while not done.wait(0.001):
                file.write(b"\x47\x1f\xff\x10" + bytes(184))
    writer = threading.Thread(target=grow)
    writer.start()
    try:
        yield path
    finally:
        done.set()
        writer.join()
        path.unlink()


def stall_some_urls(web, clip):
    def script(request):
        asked = sum(seen.path == request.path for seen in web.requests)
        if request.path.startswith("/silent") or asked == 2:
            return request.stall()
        request.serve(clip.read_bytes())
    web.script = script


def play_client(daemon, web, clip, output, kind, delay):
    if kind == "changing input":
        with growing_copy(clip, output.with_suffix(".ts")) as source:
            return make_call(daemon, b"", output, kind, delay, input_path=str(source))
    if "url" in kind:
        url = f"{web.url}/{kind.split()[0]}/{output.stem}.ts"
        return make_call(daemon, b"", output, kind, delay, input_url=url)
    data = b"not media" * 100 if kind == "garbage" else clip.read_bytes()
    return make_call(daemon, data, output, kind, delay)


def make_call(daemon, data, output, kind, delay, **start):
    to_file = kind in TO_FILE
    earlier = b"" if kind == "full disk" else b"an earlier output"
    start.update({"output_path": str(output)} if to_file else {"output_name": "out.ts"})
    if to_file:
        as_seen_by(daemon, output).write_bytes(earlier)
    client = OpenCall(daemon, data, spec={"live": kind == "live"}, **start)
    if kind != "stall":
        client.close()
    if kind == "cancel":
        time.sleep(delay)
        client.call.cancel()
    try:
        result, files = api.collect(client.call)
    except grpc.RpcError as error:
        code, reason = api.failure(error)
        # A cancelled job may have been about to publish.
        if to_file and kind != "cancel":
            assert as_seen_by(daemon, output).read_bytes() == earlier
        return reason or code
    finally:
        client.close()
    size = output.stat().st_size if to_file else sum(map(len, files.values()))
    assert result.frames == FRAMES and size > 0
    assert kind == "live" or size == result.files[0].size_bytes
    return "OK"


def cause_trouble(daemon, chance, number):
    gpu = chance.randrange(len(GPUS))
    kind = chance.choice(["kill", "kill", "crash", "sticky", "hang", "oom", "error code=1"])
    if kind != "kill":
        nth = chance.randint(1, 15)
        daemon.machine.set_faults(f"{kind} gpu={gpu} nth={nth} times=1 id={number}")
    elif (device := daemon.devices()[chance.choice([*GPUS, "cpu"])]).state == pb.Device.READY:
        with contextlib.suppress(ProcessLookupError):
            os.kill(device.worker_pid, signal.SIGKILL)


def holdings(daemon):
    """What must come back when the daemon is idle. None while a worker or thread comes or goes."""
    pid, devices = daemon.process.pid, daemon.devices()
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return {
            "workers": len(children(pid)),
            "leases": sum(device.running_tasks for device in devices.values()),
            "spool": sum(len(os.listdir(daemon.state_dir / name)) for name in ("spool", "staging")),
            "descriptors": count_in_proc(pid, "fd"),
            # gRPC keeps a pool of threads of its own, which it names.
            "threads": sum(open(f"/proc/{pid}/task/{task}/comm").read() == "transcoded\n"
                           for task in os.listdir(f"/proc/{pid}/task")),
            **{f"{name} {what}": count_in_proc(device.worker_pid, what)
               for name, device in devices.items() for what in ("fd", "task")},
            **{f"gpu:{gpu['gpu']} {what}": gpu[what] for gpu in daemon.machine.status()
               for what in ("memory_bytes", "contexts", "decoders", "encoders")},
        }


def launcher_for_full_disk(folder):
    """Empty where the machine allows no mounts."""
    with contextlib.suppress(pytest.skip.Exception):
        return launcher_with_mounts(small_disk(folder, "4k"))
    return []


def test_every_job_reaches_one_end_and_nothing_leaks(start_daemon, cleanup, media, tmp_path,
                                                     tmp_path_factory):
    web = cleanup.enter_context(contextlib.closing(ScriptedWeb()))
    full = tmp_path_factory.mktemp("full")
    launcher = launcher_for_full_disk(full)
    daemon = start_daemon("--client-timeout", 3, "--hang-timeout", 4, "--idle-release", 0.3,
                          "--self-test-interval", 0.1, "--allow-host", web.host,
                          "--remote-timeout", 2,
                          "--remote-attempts", 3, gpus="l4,h100,rtx3060",
                          env={"SIM_SESSION_CAP": 2}, launcher=launcher)
    clip = media.clip("soak.ts", size="192x108", seconds=FRAMES / 25)
    stall_some_urls(web, clip)
    for device in *GPUS, "cpu":
        run_job(daemon, clip, device=device)
    wait_until(lambda: not any(g["decoders"] or g["encoders"] for g in daemon.machine.status()))
    baseline = wait_until(lambda: holdings(daemon))

    chance = random.Random(SEED)
    kinds = [*ENDS, *chance.choices(list(ENDS), WEIGHTS, k=JOBS - len(ENDS))]
    kinds = [kind for kind in kinds if launcher or kind != "full disk"]
    jobs = []
    with concurrent.futures.ThreadPoolExecutor(JOBS) as pool:
        for number, kind in enumerate(kinds):
            wait_until(lambda: sum(not job.done() for job in jobs) < 8, "a job to end")
            output = (full if kind == "full disk" else tmp_path) / f"{number}.mp4"
            jobs.append(pool.submit(play_client, daemon, web, clip, output, kind,
                                    chance.uniform(0, 0.1)))
            if number % 8 == 4:
                cause_trouble(daemon, chance, number)
        ends = [job.result(PATIENCE) for job in jobs]
    print(sorted(collections.Counter(zip(kinds, ends)).items()))
    assert [(kind, end) for kind, end in zip(kinds, ends) if end not in ENDS[kind]] == []

    daemon.machine.set_faults()
    for device in *GPUS, "cpu":
        wait_for_state(daemon, device, "READY")
    restarts = sum(device.restarts for device in daemon.devices().values())
    print(f"{restarts} restarts, {len(daemon.machine.events('fault'))} faults; baseline {baseline}")
    assert restarts > 0

    excess = None

    def has_settled():
        nonlocal excess
        now = wait_until(lambda: holdings(daemon))
        excess = {name: (baseline[name], now[name]) for name in now if now[name] > baseline[name]}
        return not excess
    # An idle worker opens a file now and then, so judge the count that ended the wait.
    with contextlib.suppress(AssertionError):
        wait_until(has_settled, timeout=30)
    assert excess == {}

    left = [*os.listdir(tmp_path), *os.listdir(as_seen_by(daemon, full))]
    assert sorted(left) == sorted(f"{n}.mp4" for n, kind in enumerate(kinds) if kind in TO_FILE)
    if not launcher:
        pytest.skip("all else passed, but this machine allows no mount for a full disk")
