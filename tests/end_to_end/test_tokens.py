"""Tokens, roles and limits for each client, and what workers are denied."""

import base64
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, api, wait_until
from harness.api import grpc, pb
from harness.daemon import DAEMON
from harness.guarded import ALICE, BOB, ROOT, TOKENS, as_user, bearer, get, start_guarded

# They answer without a token: probes have none, and the API's description is no secret.
OPEN_SERVICES = {"grpc.health.v1.Health", "grpc.reflection.v1alpha.ServerReflection",
                 "grpc.reflection.v1.ServerReflection"}
ADMIN_ONLY = {"DrainDevice", "CheckDevices", "PauseQueue", "ResumeQueue"}
PAGES = ["/", "/page.js", "/page.css", "/status.json", "/metrics", "/no-such-page"]


@pytest.fixture
def guarded(start_daemon, tmp_path):
    return lambda *flags, **options: start_guarded(start_daemon, tmp_path, *flags, **options)


def served_methods(daemon):
    """Every method of every service that the daemon says it has, but for the open ones."""
    reflect = daemon.channel.stream_stream(
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
    answer = next(reflect(iter([b"\x3a\x00"]), timeout=PATIENCE))  # list_services
    names = {name.decode() for name in re.findall(rb"\w+(?:\.\w+){2,}", answer)}
    assert {"transcode.v1.TranscodeService", "transcode.v1.JobService"} <= names
    return [method for name in sorted(names - OPEN_SERVICES)
            for method in pb.DESCRIPTOR.pool.FindServiceByName(name).methods]


def call(daemon, method, metadata, request=b""):
    """Sends one message, whatever the method's shape. Returns the code and the reason."""
    stream = daemon.channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")
    try:
        list(stream(iter([request]), metadata=metadata, timeout=PATIENCE))
    except grpc.RpcError as error:
        return api.failure(error)
    return "OK", None


def test_every_rpc_needs_a_right_token(guarded):
    daemon = guarded()
    wrong = [[], bearer("wrong"), bearer(ALICE[:-1]), bearer(ALICE + "x"), bearer("alice"),
             [("authorization", "Bearer ")], [("authorization", ALICE)]]
    for method in served_methods(daemon):
        for metadata in wrong:
            assert call(daemon, method, metadata) == ("UNAUTHENTICATED",) * 2, method.name
        as_client = call(daemon, method, bearer(ALICE))
        assert as_client[0] not in ("UNAUTHENTICATED", "UNIMPLEMENTED"), method.name
        assert (as_client[1] == "ADMIN_ONLY") == (method.name in ADMIN_ONLY), method.name
        assert call(daemon, method, bearer(ROOT))[1] not in ("UNAUTHENTICATED", "ADMIN_ONLY")
    assert api.health(daemon.channel) == "SERVING"
    assert not re.search("token-of|wrong", daemon.log())


def test_every_rpc_about_a_job_hides_it_from_another_client(guarded, media, tmp_path):
    daemon = guarded(gpus="t4", env={"SIM_SPEED": 0.0005})
    job = daemon.cli("submit", media.clip(seconds=9, audio=False), tmp_path / "out.mp4",
                     "--device", "gpu:0", **as_user(ALICE)).stdout.decode().strip()
    about_a_job = [m for m in served_methods(daemon) if "id" in m.input_type.fields_by_name]
    assert {"GetJob", "WatchJob", "CancelJob", "DeleteJob"} <= {m.name for m in about_a_job}
    for method in about_a_job:
        request = getattr(pb, method.input_type.name)(id=job).SerializeToString()
        assert call(daemon, method, bearer(BOB), request) == ("NOT_FOUND", "JOB_NOT_FOUND")

    for token, sees in [(ALICE, True), (BOB, False), (ROOT, True)]:
        assert (job in json.dumps(daemon.cli.json("jobs", **as_user(token)))) == sees
        assert (job in get(daemon, "/status.json", token).text) == sees
    listing = next(m for m in served_methods(daemon) if m.name == "ListJobs")
    request = pb.ListJobsRequest(owner="alice").SerializeToString()
    assert call(daemon, listing, bearer(BOB), request)[1] == "ADMIN_ONLY"
    daemon.cli("cancel", job, **as_user(ROOT))


def test_every_page_needs_a_right_token(guarded):
    daemon = guarded()

    def login(text):
        return [("Authorization", "Basic " + base64.b64encode(text.encode()).decode())]

    for path in PAGES:
        for headers in [[], bearer("wrong"), login("alice:wrong"), login(":"), login("")]:
            refusal = get(daemon, path, headers=headers)
            assert refusal.status == 401 and "Basic" in refusal.headers["WWW-Authenticate"]
        for headers in [bearer(BOB), login(f"anyone:{BOB}"), login(f"{BOB}:")]:
            assert get(daemon, path, headers=headers).status == (404 if "no-" in path else 200)
    assert get(daemon, "/healthz").status == get(daemon, "/readyz").status == 200


def test_the_cli_sends_its_token(guarded, media, tmp_path):
    daemon = guarded()
    run = "run", media.clip(), tmp_path / "out.mp4", "--preset", "fastest"
    assert b"needs a token" in daemon.cli(*run, status=1).stderr
    assert b"does not know" in daemon.cli(*run, status=1, **as_user("wrong")).stderr
    assert b"one word" in daemon.cli(*run, status=2, **as_user(f"{ALICE} alice")).stderr
    assert b"only an admin" in daemon.cli("doctor", status=1, **as_user(ALICE)).stderr
    assert daemon.cli.json(*run, **as_user(f"\ufeff{ALICE}\r\n"))["frames"] > 0
    # An upload that is refused before its first byte is read.
    refused = daemon.cli("probe", "-", input=bytes(8 << 20), status=1)
    assert b"needs a token" in refused.stderr


def test_a_token_leaves_loopback_in_clear_text_only_when_told(guarded):
    daemon = guarded()
    # This reaches the daemon above, but is no loopback address.
    devices = "devices", "--server", f"0.0.0.0:{daemon.port}"
    env = {"TRANSCODE_TOKEN": ALICE, "no_grpc_proxy": "0.0.0.0"}
    assert b"clear text" in daemon.cli(*devices, env=env, status=2).stderr
    assert daemon.cli.json(*devices, "--insecure", env=env)["devices"]


def test_each_client_has_a_limit_of_its_own(guarded, media, tmp_path):
    daemon = guarded("--max-client-jobs", 1, tokens=f"{ALICE} alice jobs=2\n{BOB} bob\n{ROOT}")

    def hold(token):
        """A call that stays open, waiting for its input."""
        before = get(daemon, "/status.json", token).text.count('"STARTING"')
        process = daemon.cli.start("run", "-", tmp_path / "held.mp4", stdin=subprocess.PIPE,
                                   **as_user(token))
        wait_until(lambda: get(daemon, "/status.json", token).text.count('"STARTING"') > before)
        return process

    def probe(token, status):
        return daemon.cli.json("probe", media.clip(), status=status, **as_user(token))

    held = hold(BOB)
    assert probe(BOB, 4)["error"]["reason"] == "CLIENT_LIMIT"
    hold(ALICE)
    probe(ALICE, 0)
    hold(ALICE)
    assert "limit of 2" in probe(ALICE, 4)["error"]["message"]
    probe(ROOT, 0)
    held.kill()
    wait_until(lambda: "error" not in probe(BOB, None), "the slot to be free")


def test_a_token_file_as_editors_save_it(guarded):
    text = (f"\ufeff{ALICE}\tZoë  # since May\r\n\r\n# {BOB} bob\r\n  bare#token \r\n"
            f"{ROOT} admin\rnamed x ADMIN")
    daemon = guarded(tokens=text)

    def viewer(token):
        status = json.loads(get(daemon, "/status.json", token).text)
        return status["viewer"], status["admin"]

    assert viewer(ALICE) == ("Zoë", False)
    assert viewer(ROOT) == ("admin", True)
    assert viewer("named") == ("x", True)
    assert re.fullmatch("token-[0-9a-f]{12}", viewer("bare#token")[0])
    assert get(daemon, "/", BOB).status == 401


@pytest.mark.parametrize("content, words", [
    (b"# nobody\n", "holds no token"),
    (b"a\nsecret Ann Smith\n", "line 2: expected TOKEN [NAME] [admin] [jobs=N]"),
    (b"secret,ann,admin\n", "line 1: a token is printable ASCII"),
    (b"secret ann\nsecret bob\n", "line 2: an earlier line has the same token"),
    (b"secret ann jobs=many\n", "line 1: jobs= needs"),
    (b"a ann jobs=1\nsecret ann jobs=2\n", "line 2: an earlier line gives this name"),
    (b"secret Zo\xeb\n", "line 1: the name is not UTF-8"),
    ("secret ann\n".encode("utf-16"), "not UTF-8"),
])
def test_a_bad_token_file_names_the_line_and_keeps_its_secret(tmp_path, content, words):
    (tmp_path / "tokens").write_bytes(content)
    done = subprocess.run([DAEMON, "--token-file", "tokens", "--listen", "unix:socket", "--gpus",
                           "none", "--state-dir", "state"], cwd=tmp_path, capture_output=True,
                          text=True, timeout=PATIENCE)
    assert done.returncode == 2 and words in done.stderr and "secret" not in done.stderr


def test_a_config_file_cannot_lose_its_tokens_quietly(guarded, start_daemon, tmp_path):
    config = tmp_path / "config"
    (tmp_path / "listed").write_text(TOKENS)
    config.write_bytes(f'# Saved with bare CRs\rtoken-file = "{tmp_path / "listed"}"\r'.encode())
    assert get(guarded("--config", config, tokens=None), "/").status == 401
    for content in [b"token-file =\n", b'token-file = ""\n', "token-file = a\n".encode("utf-16")]:
        config.write_bytes(content)
        assert start_daemon("--config", config, wait=False).process.wait(PATIENCE) == 2


def test_a_hang_up_rereads_the_tokens(guarded):
    daemon = guarded()
    daemon.token_file.write_text(TOKENS.replace(BOB, "new-token"))
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: get(daemon, "/", "new-token").status == 200)
    daemon.cli("devices", status=1, **as_user(BOB))

    daemon.token_file.write_text("one word too many\n")
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "the tokens stay as they were" in daemon.log())
    daemon.cli("devices", **as_user("new-token"))


def test_workers_have_no_secrets_and_no_new_privileges(start_daemon):
    secrets = {name: "hush" for name in [
        "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "PGPASSWORD",
        "TRANSCODE_TOKEN", "my_api_key", "DB_PASSWORD"]}
    secrets["ANYTHING"] = "postgresql://user:hush@127.0.0.1/jobs"
    daemon = start_daemon(gpus="t4", env={**secrets, "CUDA_CACHE_DISABLE": "1"})
    workers = {pid for children in Path(f"/proc/{daemon.process.pid}/task").glob("*/children")
               for pid in children.read_text().split()}
    workers |= {str(device.worker_pid) for device in daemon.devices().values()}
    assert len(workers) >= 2
    for pid in workers:
        environment = Path(f"/proc/{pid}/environ").read_bytes()
        assert b"hush" not in environment and b"CUDA_CACHE_DISABLE=1" in environment
        assert "NoNewPrivs:\t1" in Path(f"/proc/{pid}/status").read_text()
