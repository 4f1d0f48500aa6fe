"""Calls the daemon's REST API, and speaks HTTP by hand."""

import http.client
import json
import socket

from harness import PATIENCE
from harness.guarded import bearer
from harness.http_client import Reply, connect_to, request

FASTEST_MP4 = "/v1/transcode?format=mp4&preset=fastest"


def connect(daemon, tls=None):
    return connect_to(f"127.0.0.1:{daemon.http_port}", tls)


def ask(daemon, line, body=None, token=None, headers=(), tls=None):
    """`line` is "METHOD PATH", and a dict as `body` is sent as JSON. Returns a Reply."""
    return request(f"127.0.0.1:{daemon.http_port}", *line.split(" "),
                   json.dumps(body) if isinstance(body, dict) else body,
                   [*bearer(token), *dict(headers).items()], tls)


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
    return Reply(response)


def read_all(client):
    with client, client.makefile("rb") as stream:
        return stream.read()
