"""TLS, mutual TLS, and the rule for listening beyond loopback."""

import json
import ssl
import subprocess

import pytest

from harness import PATIENCE, wait_until
from harness.daemon import DAEMON
from harness.guarded import ALICE, TOKENS, Authority, as_user, get, start_guarded


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="module")
def other_ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("theirs"))


def browser_tls(ca, identity=None):
    context = ssl.create_default_context(cafile=ca.cert)
    if identity:
        context.load_cert_chain(*identity)
    return context


def client_flags(daemon, ca, identity=None):
    flags = ["--server", f"127.0.0.1:{daemon.port}", "--tls-ca", ca.cert]
    return flags + ["--tls-cert", identity[0], "--tls-key", identity[1]] if identity else flags


def test_a_file_travels_over_tls(start_daemon, ca, other_ca, media, tmp_path):
    daemon = start_guarded(start_daemon, tmp_path, *ca.server_flags(), tls=browser_tls(ca),
                           roots=[])
    env = {"TRANSCODE_SERVER": f"tls://127.0.0.1:{daemon.port}", "TRANSCODE_TLS_CA": str(ca.cert),
           "TRANSCODE_TOKEN": ALICE}
    daemon.cli("run", media.clip(), tmp_path / "out.mp4", "--preset", "fastest", env=env)
    assert (tmp_path / "out.mp4").stat().st_size > 0
    assert get(daemon, "/metrics", ALICE, browser_tls(ca)).status == 200
    assert get(daemon, "/metrics", None, browser_tls(ca)).status == 401

    def refused(*flags):
        return daemon.cli("devices", *flags, status=4, **as_user(ALICE)).stderr

    assert b"tls://" in refused("--server", f"127.0.0.1:{daemon.port}")
    assert b"check the CA" in refused("--server", f"tls://127.0.0.1:{daemon.port}")
    assert b"check the CA" in refused(*client_flags(daemon, other_ca))
    daemon.cli("devices", "--tls-ca", ca.cert, **as_user(ALICE))  # The Unix socket has no TLS.


def test_a_certificate_names_the_client(start_daemon, ca, other_ca, tmp_path):
    daemon = start_guarded(start_daemon, tmp_path, *ca.server_flags(), "--tls-client-ca", ca.cert,
                           "--tls-admin", "ops", tokens=None, tls=browser_tls(ca))
    ann, ops, forged = ca.issue("ann"), ca.issue("ops"), other_ca.issue("ops")
    nameless = ca.issue("nameless", "/O=No common name")

    def doctor(identity, status):
        return daemon.cli("doctor", *client_flags(daemon, ca, identity), status=status).stderr

    doctor(ops, 0)
    assert b"only an admin may do this, and ann is not" in doctor(ann, 1)
    assert b"no common name" in doctor(nameless, 1)
    doctor(None, 4)
    doctor(forged, 4)
    daemon.cli("doctor")  # Whoever may open the Unix socket.

    assert json.loads(get(daemon, "/status.json", tls=browser_tls(ca, ann)).text)["viewer"] == "ann"
    assert get(daemon, "/status.json", tls=browser_tls(ca)).status == 401
    with pytest.raises(OSError):
        get(daemon, "/status.json", tls=browser_tls(ca, forged))


def test_with_both_a_client_needs_both(start_daemon, ca, tmp_path):
    daemon = start_guarded(start_daemon, tmp_path, *ca.server_flags(), "--tls-client-ca", ca.cert,
                           tls=browser_tls(ca))
    ann = ca.issue("ann")
    daemon.cli("devices", *client_flags(daemon, ca, ann), **as_user(ALICE))
    daemon.cli("devices", *client_flags(daemon, ca, ann), status=1)
    daemon.cli("devices", *client_flags(daemon, ca), status=4, **as_user(ALICE))
    assert get(daemon, "/", ALICE, browser_tls(ca)).status == 401
    assert get(daemon, "/", None, browser_tls(ca, ann)).status == 401
    assert get(daemon, "/", ALICE, browser_tls(ca, ann)).status == 200


@pytest.fixture
def refusal(tmp_path):
    def start(*flags):
        done = subprocess.run(
            [DAEMON, "--listen", "unix:socket", "--gpus", "none", "--state-dir", "state", *flags],
            cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 2, done.stderr
        return done.stderr
    return start


@pytest.mark.parametrize("flag", ["--listen", "--http"])
def test_beyond_loopback_needs_tls_and_authentication(refusal, start_daemon, ca, tmp_path, flag):
    (tmp_path / "tokens").write_text(TOKENS)
    tls, tokens = ca.server_flags(), ("--token-file", tmp_path / "tokens")
    for half in [(), tls, tokens]:
        assert f"{flag} 0.0.0.0:0: this is beyond loopback" in refusal(flag, "0.0.0.0:0", *half)
    for enough in [tls + tokens, tls + ("--tls-client-ca", ca.cert), tokens + ("--insecure",)]:
        daemon = start_daemon(flag, "0.0.0.0:0", *enough, wait=False)
        wait_until(lambda: "0.0.0.0:" in daemon.log())
        assert daemon.stop() == 0


def test_wrong_tls_files_are_named(refusal, ca):
    cert, key = ca.issue("daemon")
    pair = "--tls-cert", cert, "--tls-key", key
    for flags, words in [
        (["--tls-cert", cert], "need each other"),
        (["--tls-cert", cert, "--tls-key", ca.key], "is not the key of"),
        (["--tls-cert", key, "--tls-key", key], "--tls-cert: the file holds no PEM certificate"),
        (["--tls-cert", cert, "--tls-key", cert], "no PEM private key"),
        (["--tls-cert", "gone", "--tls-key", key], "--tls-cert gone: No such file"),
        (["--tls-client-ca", ca.cert], "needs --tls-cert"),
        ([*pair, "--tls-client-ca", key], "--tls-client-ca: the file holds no"),
        ([*pair, "--tls-admin", "ops"], "--tls-admin needs --tls-client-ca"),
        (["--token-file", ""], "--token-file: expected a file"),
    ]:
        assert words in refusal(*flags)


def test_the_cli_names_its_wrong_files(start_daemon, ca, tmp_path):
    daemon = start_guarded(start_daemon, tmp_path)
    devices = "devices", "--server", f"127.0.0.1:{daemon.port}"
    for flags, words in [(["--tls-ca", "gone"], b"cannot read gone"),
                         (["--tls-ca", ca.key], b"holds no PEM certificate"),
                         (["--tls-cert", ca.cert], b"need each other")]:
        assert words in daemon.cli(*devices, *flags, status=2).stderr
