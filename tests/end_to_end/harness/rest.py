"""Calls the daemon's REST API, and speaks HTTP by hand."""

import contextlib
import http.client
import json
import socket
import types

from harness import PATIENCE
from harness.guarded import bearer

FASTEST_MP4 = "/v1/transcode?format=mp4&preset=fastest"


def _reply_of(response):
    body = response.read()
    data = json.loads(body) if response.headers["Content-Type"] == "application/json" else None
    reason = data["error"]["reason"] if data and response.status >= 400 else None
    return types.SimpleNamespace(status=response.status, headers=response.headers, body=body,
                                 json=data, outcome=(response.status, reason))


def connect(daemon, tls=None):
    place = "127.0.0.1", daemon.http_port
    return (http.client.HTTPSConnection(*place, timeout=PATIENCE, context=tls) if tls
            else http.client.HTTPConnection(*place, timeout=PATIENCE))


def ask(daemon, line, body=None, token=None, headers=(), tls=None):
    """`line` is "METHOD PATH", and a dict as `body` is sent as JSON. The reply has `status`,
    `headers`, `body`, `json`, and `outcome`, which is the status and the error's reason."""
    with contextlib.closing(connect(daemon, tls)) as connection:
        connection.request(*line.split(" "), json.dumps(body) if isinstance(body, dict) else body,
                           dict([*bearer(token), *dict(headers).items()]))
        return _reply_of(connection.getresponse())


def submit(daemon, source, output, token=None, **fields):
    """Returns the job's path."""
    transcode = dict(inputPath=str(source), outputPath=str(output),
                     spec={"renditions": [{"preset": "PRESET_FASTEST"}]})
    reply = ask(daemon, "POST /v1/jobs", {"transcode": transcode, **fields}, token)
    assert reply.status == 200, reply.body
    return "/v1/jobs/" + reply.json["job"]["id"]


def end_of(daemon, job, token=None):
    return json.loads(ask(daemon, f"GET {job}:watch", token=token).body.splitlines()[-1])["job"]


def send(daemon, line, *headers, body=b"", receive_buffer=None):
    """A socket on which that much has been sent."""
    client = socket.socket()
    client.settimeout(PATIENCE)
    if receive_buffer:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    client.connect(("127.0.0.1", daemon.http_port))
    client.sendall("\r\n".join([f"{line} HTTP/1.1", *headers, "", ""]).encode() + body)
    return client


def read_reply(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return _reply_of(response)


def read_all(client):
    with client, client.makefile("rb") as stream:
        return stream.read()
