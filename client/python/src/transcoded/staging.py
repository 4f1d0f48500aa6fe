"""Keeps received files out of sight until all of them can be put in place."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from transcoded.errors import DiskFullError, InvalidSpecError, OutputFailedError
from transcoded.output_lock import check_not_streamed_to, publishing
from transcoded.output_names import is_package


@contextlib.contextmanager
def writing(what: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = DiskFullError if error.errno in (errno.ENOSPC, errno.EDQUOT) else OutputFailedError
        raise kind(f"cannot write {what}: {error.strerror or error}") from error


class Staging:
    def __init__(self) -> None:
        # A hidden folder in each output's own, so that renaming never crosses file systems.
        self._hidden: dict[Path, Path] = {}
        # The output that each file belongs to, in order of arrival.
        self._targets: dict[Path, int] = {}
        self._open: tuple[Path, IO[bytes]] | None = None

    def append(self, target: Path, output: int, data: bytes) -> None:
        if self._targets.setdefault(target, output) != output:
            raise InvalidSpecError(f"two outputs would both write {target}")
        with writing(target):
            if not self._open or self._open[0] != target:
                self._close_file()
                self._open = target, self._staged(target).open("ab")
            self._open[1].write(data)

    def set_dates(self, output: int, dates: tuple[int, int]) -> bool:
        """Once all has arrived. Returns whether the file system took them."""
        self._close_file()
        try:
            for target, owner in self._targets.items():
                if owner == output:
                    os.utime(self._staged(target), ns=dates)
        except OSError:
            return False
        return True

    def publish(self) -> None:
        """Playlists arrive last, so they appear last. A failure puts the earlier files back."""
        self._close_file()
        for target in self._targets:
            check_not_streamed_to(target)
            if target.exists() and not target.is_file():
                raise OutputFailedError(f"the output {target} exists and is not a regular file")
        with publishing(self._files_to_lock()), contextlib.ExitStack() as undo:
            for target in self._targets:
                with writing(target):
                    self._put_in_place(target, undo)
            undo.pop_all()

    def close(self) -> None:
        with contextlib.suppress(DiskFullError, OutputFailedError):
            self._close_file()
        for hidden in self._hidden.values():
            shutil.rmtree(hidden, ignore_errors=True)

    def _files_to_lock(self) -> Iterator[Path]:
        """One for each output of many files, chosen as in base/publication.h."""
        for output in set(self._targets.values()):
            files = [target for target, owner in self._targets.items() if owner == output]
            # One rename needs no turn.
            if len(files) > 1:
                yield files[-1] if is_package(files[-1].name) else files[0]

    def _put_in_place(self, target: Path, undo: contextlib.ExitStack) -> None:
        staged = self._staged(target)
        if not os.path.lexists(target):
            undo.callback(target.unlink, missing_ok=True)
        else:
            # A file system without permissions refuses, which loses nothing.
            with contextlib.suppress(OSError):
                shutil.copymode(target, staged)
            earlier = self._hidden[target.parent] / "old" / target.name
            try:
                os.link(target, earlier, follow_symlinks=False)
            except OSError:
                # FAT and some network shares have no hard links.
                target.rename(earlier)
            undo.callback(earlier.replace, target)
        staged.replace(target)

    def _staged(self, target: Path) -> Path:
        if target.parent not in self._hidden:
            hidden = Path(tempfile.mkdtemp(prefix=".transcode-", dir=target.parent))
            self._hidden[target.parent] = hidden
            (hidden / "new").mkdir()
            (hidden / "old").mkdir()
        return self._hidden[target.parent] / "new" / target.name

    def _close_file(self) -> None:
        if self._open:
            (target, file), self._open = self._open, None
            # NFS reports a full disk only on closing.
            with writing(target):
                file.close()
