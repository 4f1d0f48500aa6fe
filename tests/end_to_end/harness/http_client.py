"""Makes one HTTP request, with no proxy and no redirect."""

import contextlib
import http.client
import json
import urllib.parse

from harness import PATIENCE


class Reply:
    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        """None unless it says that it is JSON."""
        return json.loads(self.body) if self.headers["Content-Type"] == "application/json" else None

    @property
    def outcome(self):
        """The status, and the error's reason."""
        failed = self.status >= 400 and self.json
        return self.status, self.json["error"]["reason"] if failed else None


def connect_to(host, tls=None):
    """`tls` is an SSLContext."""
    return (http.client.HTTPSConnection(host, timeout=PATIENCE, context=tls) if tls
            else http.client.HTTPConnection(host, timeout=PATIENCE))


def request(host, method, target, body=None, headers=(), tls=None):
    with contextlib.closing(connect_to(host, tls)) as connection:
        connection.request(method, target, body, dict(headers))
        return Reply(connection.getresponse())


def get(url, **headers):
    host = urllib.parse.urlsplit(url).netloc
    return request(host, "GET", url.removeprefix(f"http://{host}"), headers=headers)
