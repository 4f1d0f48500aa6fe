"""Jobs under a simulated limit on the host's memory."""

import pytest

from harness import TWO_CORES, wait_until
from harness.jobs import jobs_of, short_clip, state_of
from harness.live import channel_pids
from harness.load import OpenCall, refusal, run_job, start_job
from harness.memory_cap import MemoryCap

MEGABYTE = 1_000_000


@pytest.fixture
def capped(start_daemon, cleanup, tmp_path_factory):
    def start(limit, shown=None, **options):
        cap = MemoryCap(tmp_path_factory.mktemp("cgroup"), limit, shown)
        daemon = start_daemon(launcher=TWO_CORES + cap.launcher, **options)
        cleanup.enter_context(cap.enforced_on(daemon))
        return daemon, cap
    return start


def grey_clip(media, size, frames):
    return media.make("grey.mp4", "-f", "lavfi", "-i", f"color=gray:s={size}", "-frames:v", frames,
                      "-preset", "ultrafast")


def settings(preset):
    return dict(spec=dict(renditions=[dict(preset=f"PRESET_{preset}")]))


def test_six_8k_jobs_take_turns(capped, media):
    source = grey_clip(media, "7680x4320", frames=6)
    daemon, cap = capped(2500 * MEGABYTE)
    jobs = [start_job(daemon, source, **settings("FAST")) for _ in range(6)]
    assert [job().frames for job in jobs] == [6] * 6
    assert cap.kills == 0 and cap.peak > 1250 * MEGABYTE


def test_jobs_that_were_killed_together_run_apart(capped, media):
    source = grey_clip(media, "1920x1080", frames=50)
    daemon, cap = capped(400 * MEGABYTE, shown="max")
    jobs = [start_job(daemon, source, **settings("FAST")) for _ in range(4)]
    assert [job().frames for job in jobs] == [50] * 4
    assert cap.kills > 0 and "ran out of memory" in daemon.warnings()


def test_a_job_that_cannot_fit_blames_neither_its_input_nor_the_card(capped, media):
    daemon, _ = capped(300 * MEGABYTE, gpus="h100")
    for _ in range(2):
        _, reason, message = refusal(run_job, daemon, grey_clip(media, "3840x2160", frames=50),
                                     **settings("BALANCED"))
        assert reason == "NO_CAPACITY" and "memory" in message
    assert "quarantined" not in daemon.log()


def test_a_job_that_must_outwait_a_live_channel_holds_up_no_other(capped, media, tmp_path):
    daemon, _ = capped(1000 * MEGABYTE)
    stream = OpenCall(daemon, media.clip("live.ts", seconds=3).read_bytes(), output_name="out.ts",
                      spec=dict(live=True))
    stream.wait_for_output()
    jobs = jobs_of(daemon)
    large = jobs.submit(grey_clip(media, "3840x2160", frames=20), tmp_path / "large.mp4",
                        start=dict(spec={}))
    wait_until(lambda: jobs.get(large).HasField("progress"), "the large job to wait")
    small = jobs.submit(short_clip(media), tmp_path / "small.mp4")
    assert state_of(jobs.end_of(small)) == "SUCCEEDED"
    assert state_of(jobs.get(large)) == "RUNNING"
    stream.close()
    assert state_of(jobs.end_of(large)) == "SUCCEEDED"


def test_a_live_channel_that_is_killed_for_memory_does_not_blame_its_input(capped, media):
    daemon, cap = capped(2500 * MEGABYTE)
    stream = OpenCall(daemon, media.clip("live.ts", seconds=3).read_bytes(), output_name="out.ts",
                      spec=dict(live=True))
    stream.wait_for_output()
    cap.kill(*channel_pids(daemon))
    assert refusal(list, stream.call)[1] == "NO_CAPACITY"
    stream.close()
