"""Finds which local files the daemon can open by name."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from transcode.v1 import service_pb2
from transcoded.connection import Connection, Deadline
from transcoded.errors import InputNotFoundError, OutputFailedError, PathNotAllowedError
from transcoded.locations import is_utf8

_MOST_PATHS_IN_A_CALL = 16


def _is_on_this_machine(seen: service_pb2.PathStatus) -> bool:
    try:
        return bool(seen.boot_id == Path("/proc/sys/kernel/random/boot_id").read_text().strip())
    except OSError:
        return False


def _has_numbers_of(own: os.stat_result, seen: service_pb2.PathStatus) -> bool:
    return (seen.device_number, seen.inode) == (own.st_dev, own.st_ino)


def _is_same_thing(path: str, seen: service_pb2.PathStatus) -> bool:
    try:
        own = os.stat(path)
    except OSError:
        return False
    return (seen.accessible and (seen.writable or not stat.S_ISDIR(own.st_mode))
            and _is_on_this_machine(seen) and _has_numbers_of(own, seen))


def _as_seen(connection: Connection, names: list[str],
             deadline: Deadline) -> Iterator[tuple[str, service_pb2.PathStatus]]:
    for first in range(0, len(names), _MOST_PATHS_IN_A_CALL):
        batch = names[first:first + _MOST_PATHS_IN_A_CALL]
        yield from zip(batch, connection.ask("TranscodeService/StatPaths",
                                             service_pb2.StatPathsRequest(paths=batch),
                                             service_pb2.StatPathsResponse, deadline).paths)


def shared_paths(connection: Connection, paths: Iterable[Path], deadline: Deadline) -> set[Path]:
    """Those files that the daemon sees as we do, and those folders that it may also write in."""
    names = sorted({str(path) for path in paths if is_utf8(path)})
    return {Path(name) for name, seen in _as_seen(connection, names, deadline)
            if _is_same_thing(name, seen)}


def check_seen(connection: Connection, inputs: list[str], folders: list[str],
               deadline: Deadline) -> None:
    """For calls that carry no bytes: refuses a path that means something else to the daemon."""
    for name, seen in _as_seen(connection, inputs + folders, deadline):
        try:
            own = os.stat(name)
        except OSError as error:
            # It may exist only where the daemon is.
            if seen.accessible or name in folders:
                continue
            raise InputNotFoundError(f"cannot read {name}: {error.strerror}") from None
        # Another machine's numbers say nothing about shared storage.
        if not seen.accessible or (_is_on_this_machine(seen) and not _has_numbers_of(own, seen)):
            raise PathNotAllowedError(
                f"the daemon cannot see {name}; use a place that it may read under one of its "
                "--media-root folders, or a URL, or use `run`, which sends the files")
        if name in folders and not seen.writable:
            raise OutputFailedError(f"the daemon's user may not write in {name}")
