"""Keeps an output to one writer among the daemons and clients of a machine.

It is the lock of base/output_lock.h: two bytes of the output's folder, chosen by the output's name.
Where the folder cannot be read or locked, it keeps nobody out.
"""

import contextlib
import os
import random
import struct
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from transcoded.errors import OutputBusyError
from transcoded.output_names import is_package, member_prefix, name_hash, playlists_of_segment

_PUBLISHING, _STREAMING = 0, 1
_PATIENCE_SECONDS = 30
# struct flock: type, whence, start, length and process.
_FLOCK = struct.Struct("hhqqi0q")


def _offset(output: Path) -> int:
    # A playlist and its manifest are one output.
    name = member_prefix(output.name) if is_package(output.name) else output.name
    return 2 * name_hash(os.fsencode(name))


def _busy(output: Path) -> OutputBusyError:
    return OutputBusyError(f"another job or channel is writing {output}")


def _control(folder: int | None, command: str, kind: str, byte: int) -> bool:
    """Whether the answer names a lock. Only Linux has these locks, and only it has a daemon."""
    if sys.platform != "linux" or folder is None:
        return False
    import fcntl
    try:
        answer = fcntl.fcntl(folder, getattr(fcntl, command),
                             _FLOCK.pack(getattr(fcntl, kind), os.SEEK_SET, byte, 1, 0))
    except OSError:
        return False
    return bool(_FLOCK.unpack(answer)[0] != fcntl.F_UNLCK)


def _is_held_by_another(folder: int | None, byte: int) -> bool:
    return _control(folder, "F_OFD_GETLK", "F_WRLCK", byte)


def _open_folder(output: Path, resources: contextlib.ExitStack) -> int | None:
    try:
        folder = os.open(output.parent, os.O_RDONLY)
    except OSError:
        return None
    resources.callback(os.close, folder)
    return folder


def _take(output: Path, resources: contextlib.ExitStack) -> None:
    folder, offset = _open_folder(output, resources), _offset(output)
    give_up = time.monotonic() + _PATIENCE_SECONDS
    # A folder takes only shared locks. So each taker locks, looks for others, and steps back if it
    # sees one.
    while True:
        _control(folder, "F_OFD_SETLK", "F_RDLCK", offset + _PUBLISHING)
        if not _is_held_by_another(folder, offset + _PUBLISHING):
            return
        _control(folder, "F_OFD_SETLK", "F_UNLCK", offset + _PUBLISHING)
        if _is_held_by_another(folder, offset + _STREAMING) or time.monotonic() > give_up:
            raise _busy(output)
        time.sleep(random.uniform(0.001, 0.02))


def check_not_streamed_to(file: Path) -> None:
    with contextlib.ExitStack() as resources:
        folder = _open_folder(file, resources)
        for output in [file, *map(file.with_name, playlists_of_segment(file.name))]:
            if _is_held_by_another(folder, _offset(output) + _STREAMING):
                raise _busy(output)


@contextlib.contextmanager
def publishing(outputs: Iterable[Path]) -> Iterator[None]:
    """While finished files are put in place. Others who do the same wait their turn."""
    # Each lock once, and in one order, so that no call waits for itself or two for each other.
    by_lock = {(output.parent, _offset(output)): output for output in outputs}
    with contextlib.ExitStack() as resources:
        for _, output in sorted(by_lock.items()):
            _take(output, resources)
        yield
