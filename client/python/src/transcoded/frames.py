"""Frames as NumPy arrays. NumPy is optional, so it is imported only when they are asked for."""

from __future__ import annotations

import collections
import importlib.util
import io
import math
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from transcoded import errors
from transcoded.locations import Source
from transcoded.options import JobOptions
from transcoded.request import Request
from transcoded.results import Result
from transcoded.transfer import OnProgress

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# These say nothing about one file, and every further file would meet them too.
_FATAL = (errors.NoServerError, errors.ShuttingDownError, errors.UnauthenticatedError,
          errors.UnknownDeviceError, errors.CancelledError)


@dataclass(frozen=True, eq=False)
class Frames:
    # N x height x width x 3: red, green and blue.
    array: NDArray[np.uint8] = field(repr=False)
    # When the video shows each, in seconds from `start`.
    times: NDArray[np.float64]
    result: Result = field(repr=False)

    @staticmethod
    def of(npy: io.BytesIO, result: Result) -> Frames:
        """The array shares the memory of `npy`."""
        import numpy as np

        [file] = result.files
        shape = (len(file.frame_times), file.height, file.width, 3)
        data = npy.getbuffer()
        # In version 1.0 of the format, ten bytes end with the length of the rest of the header.
        offset = 10 + int.from_bytes(data[8:10], "little")
        if len(data) != offset + math.prod(shape):
            raise errors.InternalError("the server's array does not match its result")
        return Frames(np.frombuffer(data, np.uint8, offset=offset).reshape(shape),
                      np.array(file.frame_times, np.float64), result)


@dataclass(frozen=True)
class FramesOutcome:
    """What became of one of many sources. It has either `frames` or an `error`."""
    source: Source = field(repr=False)
    frames: Frames | None
    error: errors.Error | None


def array_options(count: int | None, options: JobOptions) -> JobOptions:
    """Refuses at once what would fail for every source."""
    if importlib.util.find_spec("numpy") is None:
        raise ImportError('frames need NumPy: pip install "transcoded[numpy]"')
    if options.get("format") not in (None, "npy"):
        raise errors.InvalidSpecError("format: frames come as an array; use `run` for a file")
    if options.get("only_if_smaller") or options.get("skip_codec"):
        raise errors.InvalidSpecError("frames cannot be skipped by only_if_smaller or skip_codec")
    complete = options.copy()
    complete["format"] = "npy"
    if count is not None:
        if options.get("frames") is not None:
            raise errors.InvalidSpecError("count and frames exclude each other")
        complete["frames"] = count
    Request(complete)
    return complete


def in_order(take: Callable[[Source, OnProgress], Frames], sources: Iterable[Source],
             at_once: int) -> Generator[FramesOutcome, None, None]:
    """Holds at most `at_once` sources that have been begun and not yet yielded."""
    stopped = threading.Event()

    def stop_if_unwanted(_: object) -> None:
        if stopped.is_set():
            raise errors.CancelledError("the frames are no longer wanted")

    def attempt(source: Source) -> FramesOutcome:
        try:
            return FramesOutcome(source, take(source, stop_if_unwanted), None)
        except _FATAL:
            raise
        except errors.Error as error:
            # Its traceback would keep alive whatever had arrived of the array.
            return FramesOutcome(source, None, error.with_traceback(None))

    begun: collections.deque[Future[FramesOutcome]] = collections.deque()
    pool = ThreadPoolExecutor(at_once, "transcoded-frames")
    try:
        for source in sources:
            begun.append(pool.submit(attempt, source))
            if len(begun) == at_once:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        stopped.set()
        pool.shutdown(wait=False, cancel_futures=True)
