"""The places that an input or an output can be."""

import os
import re
from pathlib import Path
from typing import IO

from transcoded.errors import InvalidSpecError

# A path, or a string that is a URL.
Place = str | os.PathLike[str]
Source = Place | bytes | IO[bytes]
Target = Place | IO[bytes]


def url_of(location: Source) -> str:
    """Empty for anything but a URL."""
    is_url = isinstance(location, str) and re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", location)
    return str(location) if is_url else ""


def is_utf8(name: Place) -> bool:
    """Whether the API can carry it. Python reads other bytes in a name as surrogates."""
    return not re.search("[\ud800-\udfff]", os.fspath(name))


def path_for_daemon(location: Source, is_output: bool = False) -> str:
    """For calls that carry no bytes. Links are left to the daemon, which may be elsewhere."""
    if not isinstance(location, (str, os.PathLike)):
        raise InvalidSpecError("this call needs paths or URLs; only `run` and `probe` send bytes")
    path = Path(location).absolute()
    # The daemon would replace a link, where `run` writes through it.
    if ".." in path.parts or (is_output and os.path.islink(path)):
        path = Path(os.path.realpath(path))
    if not is_utf8(path):
        raise InvalidSpecError(f"the name {str(path)!r} is not UTF-8")
    return str(path)
