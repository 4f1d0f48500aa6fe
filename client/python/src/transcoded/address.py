"""The daemon's address."""

import ipaddress
import os
from urllib.parse import quote

from transcoded.errors import InvalidSpecError

_SERVICE_SOCKET = "/run/transcoded/transcoded.sock"


def choose_address(given: str | None) -> str:
    address = given or os.environ.get("TRANSCODE_SERVER")
    if address == "private":
        raise InvalidSpecError("only transcode-cli starts a private daemon; name a running one")
    return address or (_SERVICE_SOCKET if os.path.exists(_SERVICE_SOCKET) else "127.0.0.1:50051")


def is_unix(address: str) -> bool:
    return address.startswith(("unix:", "/"))


def is_local(address: str) -> bool:
    host = address.rsplit(":", 1)[0].lower()
    if is_unix(address) or host in ("localhost", "[::1]"):
        return True
    try:
        return ipaddress.IPv4Address(host).is_loopback
    except ValueError:
        return False


def grpc_target(address: str) -> str:
    """gRPC reads it as a URI."""
    return "unix:" + quote(address.removeprefix("unix:")) if is_unix(address) else address
