"""Finds which local files the daemon can open by name."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from transcode.v1 import service_pb2
from transcoded.connection import Connection, Deadline
from transcoded.locations import is_utf8

_MOST_PATHS_IN_A_CALL = 16


def _is_same_thing(path: str, seen: service_pb2.PathStatus) -> bool:
    try:
        own = os.stat(path)
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return False
    return (seen.accessible and (seen.writable or not stat.S_ISDIR(own.st_mode))
            and (seen.boot_id, seen.device_number, seen.inode) == (boot_id, own.st_dev, own.st_ino))


def shared_paths(connection: Connection, paths: Iterable[Path], deadline: Deadline) -> set[Path]:
    """Those files that the daemon sees as we do, and those folders that it may also write in."""
    names = sorted({str(path) for path in paths if is_utf8(path)})
    shared: set[Path] = set()
    for first in range(0, len(names), _MOST_PATHS_IN_A_CALL):
        batch = names[first:first + _MOST_PATHS_IN_A_CALL]
        seen = connection.ask("TranscodeService/StatPaths",
                              service_pb2.StatPathsRequest(paths=batch),
                              service_pb2.StatPathsResponse, deadline).paths
        shared.update(Path(name) for name, one in zip(batch, seen) if _is_same_thing(name, one))
    return shared
