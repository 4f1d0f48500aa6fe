"""A daemon with tokens, certificates or a status page."""

import re
import subprocess

from harness import PATIENCE, wait_until
from harness.http_client import request

ALICE, BOB, ROOT = "token-of-alice", "token-of-bob", "token-of-root"
TOKENS = f"{ALICE} alice\n{BOB} bob\n{ROOT} root admin\n"


def bearer(token):
    return [("authorization", f"Bearer {token}")] if token else []


def as_user(token):
    """Options for the harness's Cli."""
    return {"env": {"TRANSCODE_TOKEN": token}}


class Authority:
    """A CA whose files are in `folder`."""

    def __init__(self, folder):
        self.folder = folder
        self.cert, self.key = self._make("ca", f"/CN=CA of {folder.name}")

    def issue(self, name, subject=None):
        """Returns a certificate that is good for 127.0.0.1, and its key."""
        return self._make(name, subject or f"/CN={name}", "-CA", self.cert, "-CAkey", self.key,
                          "-addext", "basicConstraints=CA:FALSE",
                          "-addext", "subjectAltName=IP:127.0.0.1")

    def server_flags(self):
        cert, key = self.issue("daemon")
        return "--tls-cert", cert, "--tls-key", key

    def _make(self, name, subject, *options):
        cert, key = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj", subject,
                        "-keyout", key, "-out", cert, *options],
                       check=True, capture_output=True, timeout=PATIENCE)
        return cert, key


def start_guarded(start_daemon, folder, *flags, tokens=TOKENS, tls=None, **options):
    """A ready daemon that also has `port` and `token_file`.

    `tls` is the SSLContext that its page needs, if it needs one.
    """
    token_file = folder / "tokens"
    if tokens is not None:
        token_file.write_bytes(tokens if isinstance(tokens, bytes) else tokens.encode())
        flags += ("--token-file", token_file)
    daemon = start_daemon("--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", *flags, wait=False,
                          **options)
    daemon.wait_until_listening()
    daemon.token_file = token_file
    daemon.port = int(wait_until(
        lambda: re.search(r"listening on 127\.0\.0\.1:(\d+)", daemon.log()))[1])
    wait_until(lambda: get(daemon, "/readyz", tls=tls).status == 200, "/readyz")
    return daemon


def get(daemon, path, token=None, tls=None, headers=(), method="GET"):
    return request(f"127.0.0.1:{daemon.http_port}", method, path, None,
                   [*bearer(token), *dict(headers).items()], tls)


def metrics(daemon, token=None):
    """{'name{labels}': value}."""
    lines = get(daemon, "/metrics", token).text.splitlines()
    return {name: float(value) for name, _, value in
            (line.rpartition(" ") for line in lines if not line.startswith("#"))}
