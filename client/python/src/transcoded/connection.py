"""The gRPC channel, with its token and TLS, and the meaning of its failures."""

import contextlib
import math
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from transcoded import errors
from transcoded.address import grpc_target, is_local, is_unix
from transcoded.locations import Place

Response = TypeVar("Response", bound=Message)

# Seconds. Longer than the daemon waits for its database.
QUICK_CALL_LIMIT = 60.0

_CHANNEL_OPTIONS = [
    # Retries would keep a copy of what is uploaded.
    ("grpc.enable_retries", 0),
    # Pings find a daemon whose machine has vanished while a call waits.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    # A program that outlives a restart of the daemon should find it again soon.
    ("grpc.max_reconnect_backoff_ms", 2000),
]


class Deadline:
    """When the caller's `timeout` passes, for all the calls that are made on its behalf."""

    def __init__(self, timeout: float | None) -> None:
        self._end = math.inf if timeout is None else time.monotonic() + timeout

    def remaining(self, limit: float = math.inf) -> float | None:
        seconds = min(self._end - time.monotonic(), limit)
        return None if seconds == math.inf else seconds

    def has_passed(self) -> bool:
        # gRPC rounds a deadline, and the daemon may act on it first.
        return time.monotonic() >= self._end - 0.02


def _read_pem(path: Place | None, label: str) -> bytes | None:
    if not path:
        return None
    try:
        text = Path(path).read_bytes()
    except OSError as error:
        raise errors.InvalidSpecError(f"cannot read {path}: {error.strerror}") from None
    if f"{label}-----".encode() not in text:
        raise errors.InvalidSpecError(f"{path} holds no PEM {label.lower()}")
    return text


def _clean_token(token: str) -> str:
    """A token that was read from a file may still have its byte order mark and line ending."""
    token = token.removeprefix("\ufeff").strip()
    if not re.fullmatch("[!-~]*", token):
        raise errors.InvalidSpecError(
            "a token is one word of printable ASCII, without the client's name")
    return token


class Connection:
    def __init__(self, address: str, token: str | None, tls_ca: Place | None,
                 tls_cert: Place | None, tls_key: Place | None, insecure: bool) -> None:
        token = _clean_token(os.environ.get("TRANSCODE_TOKEN", "") if token is None else token)
        tls_ca = tls_ca or os.environ.get("TRANSCODE_TLS_CA")
        tls_cert = tls_cert or os.environ.get("TRANSCODE_TLS_CERT")
        tls_key = tls_key or os.environ.get("TRANSCODE_TLS_KEY")
        target = address.removeprefix("tls://")
        self.closed = False
        self._address = address
        self._tls = not is_unix(target) and any((target != address, tls_ca, tls_cert, tls_key))
        self._metadata = [("authorization", f"Bearer {token}")] if token else []
        if token and not (self._tls or is_local(target) or insecure):
            raise errors.InvalidSpecError(f"the token would go to {address} in clear text; "
                                          "use tls://, or else insecure=True")
        options = _CHANNEL_OPTIONS + [("grpc.enable_http_proxy", int(not is_local(target)))]
        if not self._tls:
            self._channel = grpc.insecure_channel(grpc_target(target), options)
            return
        if bool(tls_cert) != bool(tls_key):
            raise errors.InvalidSpecError("a client certificate and its key need each other")
        credentials = grpc.ssl_channel_credentials(
            _read_pem(tls_ca, "CERTIFICATE"), _read_pem(tls_key, "PRIVATE KEY"),
            _read_pem(tls_cert, "CERTIFICATE"))
        self._channel = grpc.secure_channel(target, credentials, options)

    def close(self) -> None:
        self.closed = True
        self._channel.close()

    def ask(self, method: str, request: Message, response: type[Response], deadline: Deadline,
            limit: float = QUICK_CALL_LIMIT) -> Response:
        with self.call(method, iter([request]), response, deadline, limit) as responses:
            answers: list[Response] = list(responses)
        if len(answers) != 1:
            raise errors.InternalError(f"the server sent {len(answers)} answers to {method}")
        return answers[0]

    @contextlib.contextmanager
    def call(self, method: str, requests: Iterator[Message], response: type[Message],
             deadline: Deadline, limit: float = math.inf) -> Iterator[Any]:
        """Gives the responses' iterator. However the block ends, Ctrl-C too, the call ends."""
        # On the wire, a call of any kind is two streams.
        try:
            start = self._channel.stream_stream(
                f"/transcode.v1.{method}", lambda request: request.SerializeToString(),
                response.FromString)
            responses = start(requests, timeout=deadline.remaining(limit), metadata=self._metadata)
        except ValueError:
            if not self.closed:
                raise
            raise errors.CancelledError("the client is closed") from None
        try:
            yield responses
        except grpc.RpcError as failure:
            # The block may have made a gRPC call of its own, in a callback.
            if failure is not responses:
                raise
            raise self._explain(failure, deadline) from None
        finally:
            responses.cancel()

    def _explain(self, failure: Any, deadline: Deadline) -> errors.Error:
        code, message = failure.code().name, failure.details() or ""
        if deadline.has_passed():
            return errors.TimedOutError("the timeout has passed")
        if reason := dict(failure.trailing_metadata() or ()).get("transcode-error-reason"):
            return errors.error_for(reason, code, message)
        if code == "CANCELLED":
            return errors.CancelledError("the call was cancelled")
        if code in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
            return errors.NoServerError(
                f"no answer from {self._address}: {message}{self._hint(message)}")
        if code == "UNIMPLEMENTED":
            message = "the server lacks this call; it is older, or is not transcoded"
        return errors.error_for("INTERNAL", code, f"{self._address}: {message}")

    def _hint(self, message: str) -> str:
        if is_unix(self._address) or "refused" in message or "failed to connect" not in message:
            return ""
        if self._tls:
            return (" (check the CA, the name in the daemon's certificate, and the client "
                    "certificate)")
        return " (if the daemon uses TLS, begin the address with tls://)"
