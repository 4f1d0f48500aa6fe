"""Several daemons on one PostgreSQL."""

import contextlib
import os
import re
import select

import pytest

from harness import PATIENCE, api, cluster, wait_until
from harness.api import pb
from harness.jobs import (FASTEST, FileCalls, Jobs, is_stopped, jobs_of, kill, reason_of, resume,
                          short_clip, state_of, wait_until_only, wait_until_stopped)
from harness.numbered import numbered_clip, numbers
from harness.ports import free_port
from harness.s3 import SeaweedFs
from harness.web import ScriptedWeb

postgres = cluster.postgres

JOBS = int(os.environ.get("TRANSCODED_CLUSTER_JOBS", 24))


@pytest.fixture
def start_node(postgres, start_daemon, cleanup):
    url = postgres.new_database()

    def start(*flags, **options):
        node = start_daemon("--database", url, "--job-lease", 2, *flags, **options)
        cleanup.callback(resume, node)
        return node
    return start


def ran_on(job, node):
    return job.node.endswith(f":{node.process.pid}")


def test_any_node_answers_and_only_an_able_one_claims(start_node, media, tmp_path):
    front = start_node("--max-running-jobs", 0, wait=False)
    plain = start_node("--job-codecs", "h264")
    front.wait_until_ready()
    jobs, clip = jobs_of(front), short_clip(media)
    hevc = jobs.submit(clip, tmp_path / "a.mp4",
                       dict(spec=dict(renditions=[dict(codec=pb.VIDEO_CODEC_HEVC)])))
    on_gpu = jobs.submit(clip, tmp_path / "b.mp4", dict(device="gpu:0"))
    assert ran_on(jobs.end_of(jobs.submit(clip, tmp_path / "c.mp4")), plain)
    assert [state_of(jobs_of(plain).get(job_id)) for job_id in (hevc, on_gpu)] == ["QUEUED"] * 2
    able = start_node(gpus="t4")
    for job in map(jobs.end_of, (hevc, on_gpu)):
        assert state_of(job) == "SUCCEEDED" and ran_on(job, able)


def test_a_job_that_names_nvenc_waits_for_a_node_that_has_it(start_node, media, tmp_path):
    plain = start_node(gpus="h100")
    jobs, clip = jobs_of(plain), media.clip()
    named = jobs.submit(clip, tmp_path / "a.mp4",
                        dict(spec=dict(renditions=[dict(encoder=pb.ENCODER_NVENC)])))
    assert ran_on(jobs.end_of(jobs.submit(clip, tmp_path / "b.mp4")), plain)
    assert state_of(jobs.get(named)) == "QUEUED"
    able = start_node(gpus="t4")
    job = jobs.end_of(named)
    assert ran_on(job, able) and job.result.encoder == "nvenc"


def test_stills_that_name_the_cuda_encoder_wait_for_a_gpu(start_node, media, tmp_path):
    plain = start_node()
    jobs, clip = jobs_of(plain), media.clip()
    named = jobs.submit(clip, tmp_path / "a.jpg",
                        dict(spec=dict(renditions=[dict(encoder=pb.ENCODER_CUDA)])))
    assert ran_on(jobs.end_of(jobs.submit(clip, tmp_path / "b.jpg")), plain)
    assert state_of(jobs.get(named)) == "QUEUED"
    able = start_node(gpus="h100")
    job = jobs.end_of(named)
    assert ran_on(job, able) and job.result.encoder == "cuda"


def test_a_busy_node_leaves_jobs_in_the_queue(start_node, media, tmp_path):
    busy = start_node("--job-lease", 60, "--grace-period", 0, gpus="t4", env={"SIM_SPEED": 0.0005})
    jobs, clip = jobs_of(busy), media.clip(seconds=4)
    ids = [jobs.submit(clip, tmp_path / f"{n}.mp4", dict(device="gpu:0")) for n in range(30)]
    wait_until(lambda: any(job.progress.phase == pb.Progress.PHASE_QUEUED for job in jobs.list())
               or jobs.get(ids[0]).progress.elapsed.seconds > 3, "the node to fill")
    queued = jobs.list(states=[pb.Job.QUEUED])
    assert 10 < len(queued) < 30
    for job in queued[3:]:
        jobs.call("CancelJob", id=job.id)
    free = start_node(gpus="t4")
    assert ran_on(jobs.end_of(ids[-1]), free)
    # A cancel reaches the node that has the job, from any other.
    for job_id in ids:
        jobs_of(free).call("CancelJob", id=job_id)
    wait_until(lambda: busy.running_tasks() == 0, "the tasks to stop")


def test_another_node_resumes_from_the_parts(start_node, media, tmp_path, tmp_path_factory):
    calls = FileCalls(tmp_path_factory, "fsync */.transcoded-job-*/1-*[0-9]", 4)
    first = start_node(env=calls.env)
    job_id = jobs_of(first).submit(numbered_clip(media, seconds=400, rate=1), tmp_path / "out.mp4")
    wait_until_stopped(first)
    kill(first)
    second = start_node()
    job = jobs_of(second).end_of(job_id)
    assert second.devices()["cpu"].finished_tasks == job.result.parts - 3 + 1
    assert numbers(tmp_path / "out.mp4") == list(range(400))


# Before the output is recorded, and between that last check of the lease and the rename.
@pytest.mark.parametrize("stop_at, tasks", [("fsync */out.mp4", 1), ("rename */out.mp4", 0)])
def test_a_node_that_lost_its_lease_cannot_publish(start_node, media, tmp_path, tmp_path_factory,
                                                   stop_at, tasks):
    paused = start_node(env=FileCalls(tmp_path_factory, stop_at).env)
    paused.cli.start("submit", short_clip(media), tmp_path / "out.mp4", *FASTEST)
    wait_until_stopped(paused)
    other = start_node()
    job = jobs_of(other).end_of(jobs_of(other).list()[0].id)
    assert ran_on(job, other) and other.devices()["cpu"].finished_tasks == tasks
    assert numbers(tmp_path / "out.mp4") == list(range(8))
    (tmp_path / "out.mp4").write_text("the owner has since put something else here")
    resume(paused)
    wait_until(lambda: "lost its lease" in paused.log(), "the node to find out")
    wait_until_only(tmp_path, ["out.mp4"])
    assert (tmp_path / "out.mp4").read_text().startswith("the owner")
    assert jobs_of(paused).get(job.id) == job


def test_a_ladder_in_s3_is_completed_by_another_node(start_node, media, cleanup, tmp_path_factory):
    s3 = cleanup.enter_context(contextlib.closing(SeaweedFs(tmp_path_factory.mktemp("s3"))))
    proxy = cleanup.enter_context(contextlib.closing(ScriptedWeb()))
    source = s3.put("in.mp4", numbered_clip(media, seconds=20))
    first = start_node("--allow-host", proxy.host, env={**s3.env, "AWS_ENDPOINT_URL_S3": proxy.url})

    def die_at_the_playlist(request):
        if request.command == "POST" and re.search(r"/out\.m3u8\?.*uploadId", request.path):
            return kill(first)
        request.forward(s3.host)
    proxy.script = die_at_the_playlist
    job_id = first.cli.json("submit", source, "s3://media/show/out.m3u8", *FASTEST)["id"]
    first.process.wait(PATIENCE)
    assert s3.keys("show/") and "show/out.m3u8" not in s3.keys("show/")

    second = start_node("--allow-host", s3.host, env=s3.env)
    assert second.cli.json("watch", job_id)["result"]["frames"] == 40
    assert second.devices()["cpu"].finished_tasks == 0 and s3.unfinished_uploads("show/") == []
    copy = tmp_path_factory.mktemp("copy")
    for key in s3.keys("show/"):
        s3.get(key, copy)
    assert numbers(copy / "out.m3u8") == list(range(40))


def test_a_watch_outlasts_its_daemon(start_node, media, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    first = start_node("--listen", address, "--max-running-jobs", 0)
    job_id = jobs_of(first).submit(short_clip(media), tmp_path / "out.mp4")
    terminal, its_end = os.openpty()
    watcher = first.cli.start("watch", job_id, "--server", address, stderr=its_end,
                              env={"TERM": "xterm"})
    assert select.select([terminal], [], [], PATIENCE)[0] and b"waiting" in os.read(terminal, 100)
    kill(first)
    start_node("--listen", address)
    assert watcher.wait(PATIENCE) == 0
    os.close(terminal)
    os.close(its_end)


def test_calls_fail_clearly_while_the_database_is_away(postgres, start_node, media, tmp_path):
    node = start_node("--log-level", "debug")
    postgres.crash()
    try:
        failure = node.cli.json("submit", short_clip(media), tmp_path / "out.mp4", status=4)
        node.cli("run", short_clip(media), tmp_path / "direct.mp4")
    finally:
        postgres.start()
    assert failure["error"]["reason"] == "DATABASE_UNAVAILABLE"
    node.cli("watch", jobs_of(node).submit(short_clip(media), tmp_path / "out.mp4"))
    assert cluster.PASSWORD not in node.log() + str(failure)


def insist(function, *args, **kwargs):
    """Repeats a call until it succeeds, as a client of a cluster should."""
    def attempt():
        with contextlib.suppress(api.grpc.RpcError):
            return [function(*args, **kwargs)]
    return wait_until(attempt, "an answer")[0]


def test_a_kill_a_pause_and_a_database_restart_behind_haproxy(postgres, start_node, cleanup, media,
                                                              tmp_path, tmp_path_factory):
    ports = [free_port() for _ in range(6)]
    ends = list(zip(ports[:3], ports[3:]))
    # Two are stopped while they hold a job: one as it syncs its work, and one as it publishes.
    calls = [FileCalls(tmp_path_factory, "fsync */.transcoded-job-*/*-*[0-9]", JOBS // 12),
             FileCalls(tmp_path_factory, "rename *", JOBS // 12), FileCalls(tmp_path_factory)]
    nodes = [start_node("--listen", f"127.0.0.1:{grpc}", "--http", f"127.0.0.1:{http}",
                        "--max-job-attempts", 100, env=watched.env)
             for (grpc, http), watched in zip(ends, calls)]
    killed, paused, steady = nodes
    proxy = cleanup.enter_context(
        contextlib.closing(cluster.HaProxy(tmp_path_factory.mktemp("haproxy"), ends)))
    jobs = Jobs(cleanup.enter_context(api.connect(proxy.address)), timeout=10)
    frames = {}  # By id, in order.

    def submit():
        n = len(frames)
        count = 500 if n % 12 == 11 else 2 + n % 5
        frames[insist(jobs.submit, short_clip(media, count), tmp_path / f"{n}.mp4",
                      request_id=str(n))] = count
    while not (is_stopped(killed) and is_stopped(paused)):
        assert len(frames) < 10 * JOBS, "a node gets no jobs"
        submit()
    kill(killed)
    held = re.findall(r"rename .*-job-(\w+)/", "\n".join(calls[1].lines()))[-1]
    # The killed node may have taken it over while it still ran.
    wait_until(lambda: any(ran_on(insist(jobs.get, held), node) for node in (steady, killed)),
               "the lease to run out")
    resume(paused)
    for _ in range(max(6, JOBS - len(frames))):
        submit()
    postgres.crash()
    try:
        assert reason_of(jobs_of(steady).list) == "DATABASE_UNAVAILABLE"
    finally:
        postgres.start()

    wait_until(lambda: not insist(jobs.list, states=[pb.Job.QUEUED, pb.Job.RUNNING]),
               "every job to end", timeout=5 * PATIENCE)
    listed = insist(jobs.list)[::-1]
    assert [(job.id, state_of(job), job.result.frames) for job in listed] == [
        (job_id, "SUCCEEDED", count) for job_id, count in frames.items()]
    names = [f"{n}.mp4" for n in range(len(frames))]
    wait_until_only(tmp_path, names)
    # Two nodes may try to move one file, but no job has two files that any node tried to move.
    moved = {line for watched in calls for line in watched.lines() if line.startswith("rename")}
    assert sorted(map(os.path.basename, moved)) == sorted(names)
    for name, count in zip(names, frames.values()):
        assert numbers(tmp_path / name) == list(range(count))
    print(f"{len(names)} jobs, {sum(job.attempts > 1 for job in listed)} taken over, and ended by "
          f"each node: {[sum(ran_on(job, node) for job in listed) for node in nodes]}")
