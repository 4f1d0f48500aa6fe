"""What a program or a shared library asks of the dynamic loader, and what it offers."""

from __future__ import annotations

import functools
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

_SYMBOL = re.compile(
    r"^ *\d+: \w+ +\w+ (\w+) +(?:GLOBAL|WEAK|UNIQUE) +\w+ +(\w+) ([^@\s]+)(?:@+(\S+))?", re.M)


@dataclass(frozen=True)
class Elf:
    path: Path
    soname: str
    needed: list[str]
    # Each name's version, or "".
    imports: dict[str, str]
    # Each name's type, such as FUNC or OBJECT.
    exports: dict[str, str]
    # Such as "2.17". A name such as "ABI_DT_RELR" stands for a feature of the loader.
    glibc_versions: set[str]

    def imports_from(self, library: Elf) -> set[str]:
        return self.imports.keys() & library.exports.keys()


@functools.lru_cache(maxsize=None)
def read(path: Path) -> Elf:
    text = subprocess.check_output(
        ["readelf", "--wide", "--dynamic", "--dyn-syms", "--version-info", str(path)],
        text=True, env={**os.environ, "LC_ALL": "C"})
    symbols = _SYMBOL.findall(text)
    return Elf(path, "".join(re.findall(r"\(SONAME\).*\[(.*)\]", text)),
               re.findall(r"\(NEEDED\).*\[(.*)\]", text),
               {name: version for _, section, name, version in symbols if section == "UND"},
               {name: kind for kind, section, name, _ in symbols if section != "UND"},
               set(re.findall(r"Name: GLIBC_(\S+) +Flags", text)))
