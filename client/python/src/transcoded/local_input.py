"""An input on this machine: a file, a stream or bytes."""

import contextlib
import io
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from transcoded.errors import BadInputError, InputChangedError, InputNotFoundError
from transcoded.locations import Source

_CHUNK_BYTES = 1 << 20


def regular_file_status(stream: IO[bytes]) -> os.stat_result | None:
    """None for anything but a regular file."""
    try:
        status = os.fstat(stream.fileno())
    except (AttributeError, OSError):
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


class LocalInput:
    def __init__(self, source: Source, resources: contextlib.ExitStack) -> None:
        # Set for a regular file, which the daemon may be able to open itself.
        self.path: Path | None = None
        self.size: int | None = None
        self._stream: IO[bytes]
        if isinstance(source, (bytes, bytearray, memoryview)):
            self._stream, self.size = io.BytesIO(source), len(source)
        elif isinstance(source, (str, os.PathLike)):
            try:
                # Closing a buffered pipe would wait for the thread that is reading it.
                self._stream = resources.enter_context(open(source, "rb", buffering=0))
            except OSError as error:
                raise InputNotFoundError(f"cannot read {source}: {error.strerror}") from None
        else:
            self._stream = source
        self._status = regular_file_status(self._stream)
        if self._status and isinstance(source, (str, os.PathLike)):
            self.path, self.size = Path(os.path.realpath(source)), self._status.st_size

    def measure(self) -> int:
        """A further input's size goes ahead of its bytes, so a stream is read into memory."""
        if self.size is None:
            data = b"".join(self.chunks())
            self._stream, self.size = io.BytesIO(data), len(data)
        return self.size

    @property
    def is_regular_file(self) -> bool:
        return self._status is not None

    @property
    def dates(self) -> tuple[int, int] | None:
        """A regular file's times of access and modification, in nanoseconds."""
        return (self._status.st_atime_ns, self._status.st_mtime_ns) if self._status else None

    def is_same_file(self, status: os.stat_result) -> bool:
        return self._status is not None and os.path.samestat(self._status, status)

    def is_at(self, path: Path) -> bool:
        try:
            return self._status is not None and self.is_same_file(path.stat())
        except OSError:
            return False

    def chunks(self) -> Iterator[bytes]:
        try:
            while chunk := self._stream.read(_CHUNK_BYTES):
                yield chunk
            if chunk is None:
                raise OSError("the stream is non-blocking")
        except OSError as error:
            raise BadInputError(f"cannot read {self.path or 'the input'}: {error}") from error
        self.check_unchanged()

    def check_unchanged(self) -> None:
        if not (self._status and self.path):
            return
        if (_version(os.fstat(self._stream.fileno())) != _version(self._status)
                or (os.path.exists(self.path) and not self.is_at(self.path))):
            raise InputChangedError(f"{self.path} was written to or replaced while it was being "
                                    "read; try again once it is complete")
