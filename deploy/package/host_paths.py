"""Points the paths that conda wrote into a library at the host's files instead."""

from __future__ import annotations

import os
import re
from pathlib import Path

# The first that fits is taken.
_REPLACEMENTS = [
    # OpenSSL reads both a file and a folder of authorities: the file is where Red Hat keeps them,
    # and the folder is where Debian does.
    (b"/ssl/cert.pem", b"/etc/pki/tls/certs/ca-bundle.crt"),
    (b"/ssl/certs", b"/etc/ssl/certs"),
    # libcurl's default.
    (b"/ssl/cacert.pem", b"/etc/ssl/certs/ca-certificates.crt"),
    (b"/etc", b"/etc"),
    (b"/var", b"/var"),
    # The host's openssl.cnf and plug-ins are for its own build of each library.
    (b"", b"/nonexistent"),
]


def rewrite(library: Path, environment: Path) -> None:
    data = bytearray(library.read_bytes())
    prefix = os.fsencode(environment)
    # conda shortened each such string from a long placeholder, which left zeros to grow into.
    found = list(re.finditer(re.escape(prefix) + rb"[^\0]*\0+", bytes(data)))
    for match in found:
        text = match[0].rstrip(b"\0")
        for old, new in _REPLACEMENTS:
            text = text.replace(prefix + old, new)
        if len(text) >= len(match[0]):
            raise SystemExit(f"{library.name} has no room for the path {text!r}")
        data[match.start():match.end()] = text.ljust(len(match[0]), b"\0")
    if found:
        library.write_bytes(data)
