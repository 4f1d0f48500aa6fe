"""An output on this machine: files in a folder, or a stream."""

import contextlib
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from transcode.v1 import service_pb2, spec_pb2
from transcoded.errors import InternalError, InvalidSpecError, OutputFailedError
from transcoded.local_input import LocalInput, regular_file_status
from transcoded.locations import Place, is_utf8
from transcoded.output_lock import check_not_streamed_to
from transcoded.output_names import file_names, has_many_files
from transcoded.staging import Staging, writing


def _unexpected(chunk: service_pb2.OutputChunk) -> InternalError:
    return InternalError(f"the server sent a file that was not asked for: {chunk.file_name!r}")


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def make_folder(folder: Path, resources: contextlib.ExitStack) -> None:
    """What is made here and stays empty is removed with `resources`."""
    for one in reversed([folder, *folder.parents]):
        if not os.path.lexists(one):
            with writing(one):
                one.mkdir(exist_ok=True)
            resources.callback(_remove_if_empty, one)


class FileOutput:
    def __init__(self, place: Place, spec: spec_pb2.TranscodeSpec, inputs: Sequence[LocalInput],
                 staging: Staging) -> None:
        given = Path(place)
        if os.fspath(place).endswith("/") or (os.path.exists(given) and not given.is_file()):
            raise InvalidSpecError(f"the output {place} must be a regular file, or else be opened")
        # A link is followed, so that it still leads to the output afterwards. Files that refer to
        # each other must lie where they are named.
        self.path = (Path(os.path.realpath(given.parent), given.name)
                     if has_many_files(given.name, spec) else Path(os.path.realpath(given)))
        if not is_utf8(given.name + self.path.name):
            raise InvalidSpecError(f"the name {given.name!r} is not UTF-8")
        # The name that was given chooses the format, wherever it leads.
        self.name = given.name
        self._names, self._inputs, self._staging = file_names(self.name), inputs, staging
        self._checked: set[Path] = set()
        self._check_not_input(self.path)

    def check_writable(self) -> None:
        folder = self.path.parent
        if not os.path.isdir(folder):
            raise OutputFailedError(f"cannot write {self.path}: make its folder first")
        if not os.access(folder, os.W_OK | os.X_OK):
            raise OutputFailedError(f"cannot write in {folder}")
        check_not_streamed_to(self.path)

    def path_of(self, file_name: str) -> Path:
        return self.path if file_name == self.name else self.path.parent / file_name

    def could_replace(self, source: LocalInput) -> bool:
        try:
            names = os.listdir(self.path.parent) if source.is_regular_file else []
        except OSError:
            return True
        return any(self._names.fullmatch(one) and source.is_at(self.path_of(one)) for one in names)

    def write(self, chunk: service_pb2.OutputChunk) -> None:
        if not self._names.fullmatch(chunk.file_name):
            raise _unexpected(chunk)
        target = self.path_of(chunk.file_name)
        self._check_not_input(target)
        self._staging.append(target, chunk.output, chunk.data)

    def _check_not_input(self, target: Path) -> None:
        if target not in self._checked and any(one.is_at(target) for one in self._inputs):
            raise InvalidSpecError(f"the output {target} is the same file as an input")
        self._checked.add(target)


class StreamOutput:
    """It takes one file, as it comes."""

    def __init__(self, stream: IO[bytes], number: int, spec: spec_pb2.TranscodeSpec,
                 inputs: Sequence[LocalInput]) -> None:
        status = regular_file_status(stream)
        if status and any(one.is_same_file(status) for one in inputs):
            raise InvalidSpecError("the output is the same file as an input")
        # The daemon names only the first output itself, and takes a format from a name.
        extension = spec_pb2.Container.Name(spec.container or spec_pb2.CONTAINER_MP4)
        self.name = f"output{number}.{extension.removeprefix('CONTAINER_').lower()}"
        if has_many_files(self.name, spec) or extension in ("CONTAINER_HLS", "CONTAINER_DASH"):
            raise InvalidSpecError("an output of many files needs a path, not a stream")
        self._stream = stream

    def write(self, chunk: service_pb2.OutputChunk) -> None:
        if chunk.file_name != self.name:
            raise _unexpected(chunk)
        data = chunk.data
        with writing("the output"):
            while data:
                # An unbuffered stream may take only a part. Some others return no count.
                count: int | None = self._stream.write(data)
                if count is None and isinstance(self._stream, io.RawIOBase):
                    raise OSError("the stream is non-blocking")
                data = b"" if count is None else data[count:]
