"""A call that sends inputs while it receives."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from google.protobuf.message import Message

from transcoded.connection import Connection, Deadline
from transcoded.errors import CancelledError
from transcoded.local_input import LocalInput

# It is given the bytes sent so far, and their total when that is known.
OnUpload = Callable[[int, int | None], object]


def chunks_of(inputs: Sequence[LocalInput], on_upload: OnUpload | None) -> Iterator[bytes]:
    sizes = [one.size for one in inputs if one.size is not None]
    sent, total = 0, sum(sizes) if len(sizes) == len(inputs) else None
    for one in inputs:
        for chunk in one.chunks():
            yield chunk
            sent += len(chunk)
            if on_upload:
                on_upload(sent, total)


@contextlib.contextmanager
def uploading_call(connection: Connection, method: str, requests: Iterator[Message],
                   response: type[Message], deadline: Deadline) -> Iterator[Any]:
    """As Connection.call, but raises what `requests` raises on gRPC's own thread."""
    failures: list[BaseException] = []
    started = threading.Event()

    def guarded() -> Iterator[Message]:
        try:
            yield from requests
        except GeneratorExit:
            # The call has ended, and gRPC has dropped the requests.
            raise
        except BaseException as failure:
            failures.append(failure)
            # Merely ending the requests would pass a part of the input off as the whole.
            started.wait()
            responses.cancel()

    try:
        with connection.call(method, guarded(), response, deadline) as responses:
            started.set()
            yield responses
    except CancelledError:
        if not failures:
            raise
    if failures:
        raise failures[0]
