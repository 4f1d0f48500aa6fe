"""Builds the one library that stands in for all that are left out.

The bundled libraries bind every symbol as they load, so each must exist, in its version.
"""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

NAME = "libtranscoded_placeholder.so"


@dataclass(frozen=True, order=True)
class Symbol:
    name: str
    version: str
    is_function: bool


def _definition(symbol: Symbol) -> str:
    if not symbol.is_function:
        return f"void* {symbol.name}[8];"
    # Weak, so that placeholder.c's own definitions win.
    return f'__attribute__((weak)) void {symbol.name}(void) {{ LeftOut("{symbol.name}"); }}'


def _version_script(symbols: set[Symbol]) -> str:
    names = defaultdict(list)
    for symbol in sorted(symbols):
        if symbol.version:
            names[symbol.version].append(symbol.name)
    return "".join(f"{version} {{ {'; '.join(names[version])}; }};\n" for version in names)


def build(symbols: set[Symbol], compiler: Path, folder: Path) -> Path:
    icu_names = [f"-D{match[1]}={match[0]}" for symbol in symbols
                 if (match := re.fullmatch(r"(u_\w+)_\d+", symbol.name))]
    with tempfile.TemporaryDirectory() as work:
        lines = ["void LeftOut(const char*);", *map(_definition, sorted(symbols))]
        Path(work, "generated.c").write_text("\n".join(lines) + "\n")
        Path(work, "versions").write_text(_version_script(symbols) or "{ global: *; };")
        subprocess.run([str(compiler), "-shared", "-fPIC", "-O1", "-s", "-Wall", "-Werror",
                        "-fuse-ld=lld", "-Wl,--as-needed,--version-script=versions",
                        f"-Wl,-soname,{NAME}", *icu_names, "generated.c",
                        str(Path(__file__).resolve().with_name("placeholder.c")),
                        "-o", str(folder / NAME)], cwd=work, check=True)
    return folder / NAME
