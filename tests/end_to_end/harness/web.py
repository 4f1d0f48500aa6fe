"""Web servers on loopback: nginx, and one whose every answer a test scripts."""

import collections
import contextlib
import http.client
import http.server
import os
import re
import shutil
import subprocess
import threading
import time

import pytest

from harness import PATIENCE, wait_until
from harness.ports import free_port, is_listening


def find_program(name):
    """Its path. Without it, the test is skipped."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    return path or pytest.skip(f"{name} is not installed")


NGINX_CONFIG = """
daemon off; master_process off; pid pid; error_log error.log;
events {{}}
http {{
  log_format brief '$request_method $status $body_bytes_sent $request_uri';
  access_log access.log brief;
  client_max_body_size 0;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  server {{
    listen 127.0.0.1:{port};
    listen 127.0.0.1:{tls_port} ssl;
    ssl_certificate cert.pem; ssl_certificate_key key.pem;
    location /files/ {{ alias files/; dav_methods PUT; create_full_put_path on; }}
    location /no-ranges/ {{ alias files/; max_ranges 0; }}
    location /private/ {{ alias files/; auth_basic private; auth_basic_user_file users; }}
    location = /redirect {{ return 302 $arg_to; }}
  }}
}}
"""

Served = collections.namedtuple("Served", "method status size uri")


class Nginx:
    """Serves the folder `files` at /files/ (which takes PUT), at /no-ranges/, and at /private/
    (user "ann", password "pass w0rd"). /redirect?to=URL redirects."""

    def __init__(self, folder):
        program = find_program("nginx")
        port, tls_port = free_port(), free_port()
        self.hosts = [f"127.0.0.1:{port}", f"127.0.0.1:{tls_port}"]
        self.url, self.tls_url = f"http://{self.hosts[0]}", f"https://{self.hosts[1]}"
        self.files, self.certificate = folder / "files", folder / "cert.pem"
        self._log = folder / "access.log"
        self.files.mkdir()
        (folder / "users").write_text("ann:{PLAIN}pass w0rd\n")
        (folder / "nginx.conf").write_text(NGINX_CONFIG.format(port=port, tls_port=tls_port))
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem", "-out",
                        "cert.pem", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"],
                       cwd=folder, check=True, capture_output=True, timeout=PATIENCE)
        self._process = subprocess.Popen(
            [program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"])

        def ready():
            assert self._process.poll() is None, "nginx stopped"
            return is_listening(port)
        wait_until(ready, "nginx")

    def add(self, name, source):
        shutil.copy(source, self.files / name)

    def served(self, name):
        """The finished requests whose URI holds `name`."""
        rows = (line.split(" ", 3) for line in self._log.read_text().splitlines())
        return [Served(m, int(s), int(n), uri) for m, s, n, uri in rows if name in uri]

    def close(self):
        self._process.kill()
        self._process.wait(PATIENCE)


class Request(http.server.BaseHTTPRequestHandler):
    """What a script is given. It has `command`, `path`, `headers`, `body` and `number`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _run_script(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            self.number = len(self.server.requests)
            self.server.requests.append(Seen(self.command, self.path, self.headers, self.body))
        self.server.script(self)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = do_CONNECT = _run_script

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=(), cut_after=None):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:cut_after])
        self.close_connection = cut_after is not None and cut_after < len(body)

    def range(self):
        """The first and last byte asked for, if any."""
        match = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        return match and (int(match[1]), int(match[2]))

    def serve(self, data, etag='"one"', cut_after=None):
        """Answers as a server with ranges does."""
        first, last = self.range()
        self.reply(206, data[first:last + 1], cut_after=cut_after,
                   headers={"ETag": etag, "Content-Range": f"bytes {first}-{last}/{len(data)}"})

    def trickle(self, data, rate):
        """Serves the range, or else all of `data`, at `rate` bytes a second."""
        first, last = self.range() or (0, len(data))
        body = data[first:last + 1]
        ranged = {"ETag": '"one"', "Content-Range": f"bytes {first}-{last}/{len(data)}"}
        self.reply(206 if self.range() else 200, body, ranged, cut_after=0)
        for at in range(0, len(body), rate // 20):
            self.wfile.write(body[at:at + rate // 20])
            time.sleep(0.05)

    def forward(self, host, answer=True):
        """Passes the request on as it is. Without `answer`, the reply is lost."""
        with contextlib.closing(http.client.HTTPConnection(host, timeout=PATIENCE)) as upstream:
            upstream.request(self.command, self.path, self.body,
                             {k: v for k, v in self.headers.items() if k != "Expect"})
            reply = upstream.getresponse()
            headers = {k: v for k, v in reply.getheaders() if k != "Transfer-Encoding"}
            if answer:
                self.reply(reply.status, reply.read(), headers)
            else:
                self.close_connection = True

    def stall(self):
        """Says nothing until the client hangs up."""
        self.close_connection = True
        with contextlib.suppress(ConnectionError):
            self.rfile.read(1)
        self.server.hung_up.set()


Seen = collections.namedtuple("Seen", "method path headers body")


class ScriptedWeb(http.server.ThreadingHTTPServer):
    """Gives each Request to `script`, and lists them all in `requests`."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Request)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.lock = threading.Lock()
        self.reset()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def reset(self):
        self.script = lambda request: request.reply(404)
        self.requests = []
        self.hung_up = threading.Event()

    def close(self):
        self.shutdown()
        self.server_close()
