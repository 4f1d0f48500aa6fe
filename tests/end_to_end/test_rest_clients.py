"""HTTP clients that are slow, vanish, send nonsense, or exceed their limits."""

import contextlib
import http.client
import select
import signal

import pytest

from harness import PATIENCE, wait_until
from harness.guarded import ALICE, BOB, TOKENS, get, metrics, start_guarded
from harness.jobs import CRAWLING
from harness.rest import FASTEST_MP4, ask, connect, read_all, read_reply, send

UPLOAD = f"POST {FASTEST_MP4}"
TO_WAV = "POST /v1/transcode?format=wav&sample-rate=96000"


@pytest.fixture
def served(start_daemon, tmp_path):
    return lambda *flags, **options: start_guarded(start_daemon, tmp_path, *flags,
                                                   **{"tokens": None, **options})


def wait_for_open_calls(daemon, count, token=None):
    wait_until(lambda: metrics(daemon, token)["transcoded_calls_open"] == count, f"{count} calls")


def stalled_download(daemon, media, *headers):
    """A socket whose response has begun, and is far larger than any buffer on its way."""
    sound = media.make("long.flac", "-f", "lavfi", "-i", "anullsrc=r=96000:d=60").read_bytes()
    client = send(daemon, TO_WAV, f"Content-Length: {len(sound)}", *headers, body=sound,
                  receive_buffer=4096)
    assert select.select([client], [], [], PATIENCE)[0]
    return client


def test_a_connection_is_kept_until_a_body_goes_unread(served):
    daemon = served()
    with contextlib.closing(connect(daemon)) as connection:
        connection.connect()
        first = connection.sock
        for method, path, body in [("GET", "/healthz", None), ("POST", "/v1/jobs", "{}"),
                                   ("HEAD", "/", None), ("POST", "/v1/queue:resume", None),
                                   ("POST", "/v1/probe", iter([b"junk"])), ("GET", "/none", None)]:
            connection.request(method, path, body)
            connection.getresponse().read()
            assert connection.sock is first

    hidden = b"POST /v1/queue:pause HTTP/1.1\r\n\r\n"
    length = f"Content-Length: {len(hidden)}"
    for line, headers, status in [
        ("POST /none", [length], 404), ("GET /healthz", [length], 200), ("HEAD /", [length], 200),
        ("POST /v1/jobs", [length, "Origin: null"], 403),
        ("POST /v1/jobs", [length, "Content-Encoding: gzip"], 400),
        ("POST /v1/jobs", ["Content-Length: 0", "Transfer-Encoding: chunked"], 400),
        ("POST /v1/jobs", ["Content-Length: 0", length], 400),
        ("POST /v1/jobs", ["Content-Length: -1"], 400),
        ("POST /v1/jobs", ["Transfer-Encoding: gzip"], 400),
        ("POST /v1/jobs", ["Transfer-Encoding: chunked"], 400),
        ("GET /healthz", ["A: b\n" + length], 400),
        ("GET /healthz", ["A: " + "b" * 100_000], 400), ("NONSENSE", [], 400),
    ]:
        replies = read_all(send(daemon, line, *headers, body=hidden))
        assert replies.startswith(b"HTTP/1.1 %d" % status), (line, headers)
        assert replies.count(b"HTTP/1.1 ") == 1 and b"Connection: close" in replies
    assert ask(daemon, "GET /v1/queue").json == {"paused": False}


def test_a_body_is_invited_only_for_a_job_that_is_admitted(served, media):
    daemon = served(tokens=TOKENS.replace("alice\n", "alice jobs=1\n"))
    clip = media.clip().read_bytes()

    def offer(token, line=UPLOAD):
        return send(daemon, line, f"Content-Length: {len(clip)}", "Expect: 100-continue",
                    f"Authorization: Bearer {token}")

    with offer(ALICE) as admitted:
        assert admitted.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        for refused, status in [(offer("wrong"), 401), (offer(ALICE), 429),
                                (offer(BOB, UPLOAD + "&device=gpu:3"), 400)]:
            assert read_all(refused).startswith(b"HTTP/1.1 %d" % status)
        admitted.sendall(clip)
        assert read_reply(admitted).status == 200
    assert ask(daemon, UPLOAD, clip, ALICE).status == 200
    with stalled_download(daemon, media, f"Authorization: Bearer {ALICE}"):
        assert ask(daemon, UPLOAD, clip, ALICE).outcome == (429, "CLIENT_LIMIT")
        assert ask(daemon, UPLOAD, clip, BOB).status == 200
    wait_until(lambda: ask(daemon, UPLOAD, clip, ALICE).status == 200, "the client's slot")


def test_a_client_that_vanishes_stops_its_job(served, media):
    daemon = served(**CRAWLING)
    daemon.wait_until_ready()
    clip = media.clip("clip.ts", seconds=9, audio=False).read_bytes()
    # A transport stream that is cut short would pass for a whole one.
    for framing, body, running in [(f"Content-Length: {len(clip) + 1}", clip, 0),
                                   ("Transfer-Encoding: chunked",
                                    b"%x\r\n%s\r\n" % (len(clip), clip), 0),
                                   (f"Content-Length: {len(clip)}", clip, 1)]:
        with send(daemon, UPLOAD + "&device=gpu:0", framing, body=body):
            wait_for_open_calls(daemon, 1)
            wait_until(lambda: daemon.running_tasks() == running, "the task")
        wait_for_open_calls(daemon, 0)
    wait_until(lambda: daemon.running_tasks() == 0, "the task to stop")
    assert metrics(daemon)['transcoded_jobs_ended_total{kind="run",reason="CANCELLED"}'] == 3


def test_a_client_that_stalls_or_trickles_is_dropped(served, media):
    daemon = served("--client-timeout", 1, "--max-client-jobs", 1)
    with send(daemon, "POST /v1/jobs", "Content-Length: 9") as silent:
        with send(daemon, UPLOAD, "Content-Length: 999999") as trickling:
            wait_until(lambda: trickling.send(b"x") and select.select([trickling], [], [], 0)[0])
            assert read_reply(trickling).outcome == (408, "CLIENT_STALLED")
        assert read_reply(silent).outcome == (408, "CLIENT_STALLED")
    with stalled_download(daemon, media) as deaf:
        wait_until(lambda: ask(daemon, "POST /v1/probe", b"junk").status != 429, "the slot")
        with pytest.raises(http.client.IncompleteRead):
            read_reply(deaf)


def test_idle_connections_give_way_and_a_full_daemon_can_be_paused(served, media, cleanup):
    daemon = served("--max-open-calls", 2, launcher=["prlimit", "--nofile=256:256"])
    for _ in range(100):
        cleanup.enter_context(send(daemon, "GET /healthz")).sendall(b"GET /unfinished")
    assert ask(daemon, UPLOAD, media.clip().read_bytes()).status == 200
    for _ in range(2):
        cleanup.enter_context(send(daemon, UPLOAD, "Content-Length: 9"))
    wait_for_open_calls(daemon, 2)
    full = ask(daemon, "GET /v1/jobs")
    assert full.outcome == (503, "NO_CAPACITY") and full.headers["Retry-After"]
    assert ask(daemon, "POST /v1/queue:pause").status == get(daemon, "/readyz").status == 200


def test_a_stopping_daemon_finishes_what_it_has_begun(served, media):
    daemon = served("--grace-period", 10 * PATIENCE)
    clip = media.clip().read_bytes()
    with (send(daemon, UPLOAD, f"Content-Length: {len(clip)}", body=clip[:99]) as finishing,
          send(daemon, UPLOAD, "Content-Length: 9") as silent, stalled_download(daemon, media)):
        wait_for_open_calls(daemon, 2)
        daemon.process.send_signal(signal.SIGTERM)
        wait_until(lambda: ask(daemon, "GET /v1/jobs").outcome == (503, "SHUTTING_DOWN"))
        finishing.sendall(clip[99:])
        assert read_reply(finishing).status == 200
        assert daemon.stop() == 0
        assert read_reply(silent).outcome == (503, "SHUTTING_DOWN")
