"""Gives an installed tree its own copies of the libraries that it needs from a conda environment.

usage: bundle.py ENVIRONMENT TREE
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path

import elf
import host_paths
import licences
import placeholder
import quick_load

OLDEST_GLIBC = (2, 28)
GLIBC = re.compile(r"(lib(c|m|mvec|dl|rt|pthread|resolv|util)|ld-linux.*)\.so\.\d")
# What a program loads by name when it first needs it. NVIDIA's libraries are the host's.
LOADED_LATER = re.compile(rb"lib(?:ass|aws-c-auth|avfilter)\.so[.\d]*")
LEFT_OUT = re.findall(r"^[^#\n].*", Path(__file__).with_name("left-out.txt").read_text(), re.M)


def is_left_out(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in LEFT_OUT)


class Bundler:
    def __init__(self, environment: Path, tree: Path) -> None:
        self.environment, self.tree = environment, tree
        self.private = tree / "lib/transcoded"

    def library(self, name: str) -> elf.Elf:
        path = self.environment / "lib" / name
        if not path.exists():
            raise SystemExit(f"{name} is needed, and is not in {path.parent}")
        return elf.read(path)

    def used_by(self, file: elf.Elf) -> list[str]:
        """The libraries, other than glibc's, that the file takes a symbol from."""
        return [name for name in file.needed
                if not GLIBC.fullmatch(name) and file.imports_from(self.library(name))]

    def closure(self, names: list[str]) -> list[str]:
        found = list(dict.fromkeys(names))
        for name in found:
            found += [used for used in self.used_by(self.library(name))
                      if used not in found and not is_left_out(used)]
        return found

    def missing_symbols(self, files: list[elf.Elf]) -> set[placeholder.Symbol]:
        return {placeholder.Symbol(symbol, file.imports[symbol], library.exports[symbol] == "FUNC")
                for file in files
                for library in map(self.library, filter(is_left_out, self.used_by(file)))
                for symbol in file.imports_from(library)}

    def relink(self, file: elf.Elf, path: Path, rpath: str) -> None:
        used, changes = self.used_by(file), []
        for name in file.needed:
            if name in used and is_left_out(name):
                changes += ["--replace-needed", name, placeholder.NAME]
            elif name not in used and not GLIBC.fullmatch(name):
                changes += ["--remove-needed", name]
        if changes:
            subprocess.run(["patchelf", *changes, str(path)], check=True)
        # Unlike RUNPATH, RPATH comes before LD_LIBRARY_PATH, which is left to NVIDIA's driver. The
        # loader searches each spelling of a folder afresh, so all the libraries use one.
        subprocess.run(["patchelf", "--force-rpath", "--set-rpath", rpath, str(path)], check=True)

    def copy(self, name: str) -> None:
        library, path = self.library(name), self.private / name
        subprocess.run(["strip", "--strip-unneeded", "-o", str(path), str(library.path)],
                       check=True)
        self.relink(library, path, "$ORIGIN")
        host_paths.rewrite(path, self.environment)
        quick_load.rewrite(path)
        path.chmod(0o644)

    def client_libraries(self) -> dict[str, str]:
        """The file for each name that a user's linker looks for."""
        flags = (self.tree / "lib/pkgconfig/transcoded-client.pc").read_text()
        # The user's compiler may have an older C++ library than these need.
        stems = [*re.findall(r" -l(?!transcoded_)(\S+)", flags), "stdc++"]
        return {f"lib{stem}.so": self.library(f"lib{stem}.so").soname for stem in stems}

    def link_client_folder(self, links: dict[str, str]) -> None:
        """A folder apart, so that a user's program keeps the system's FFmpeg and libcurl."""
        folder = self.private / "client"
        folder.unlink()
        folder.mkdir()
        sonames = {name: name for name in self.closure(list(links.values()))}
        for link, name in {**links, **sonames}.items():
            (folder / link).symlink_to(f"../{name}")

    def check_nothing_used_is_left_out(self, program: elf.Elf) -> None:
        # FFmpeg calls an encoder after its library, as in "libmp3lame".
        named = re.findall(rb"(lib[a-z0-9]+)(?:[_-]\w+)?\0", program.path.read_bytes())
        for name in [*self.used_by(program), *(f"{stem.decode()}.so" for stem in named)]:
            if is_left_out(name):
                raise SystemExit(f"{program.path.name} uses {name}: take it out of left-out.txt")

    def run(self) -> None:
        programs = [elf.read(path) for path in sorted((self.tree / "bin").iterdir())]
        for program in programs:
            self.check_nothing_used_is_left_out(program)
        direct = [name for program in programs for name in self.used_by(program)]
        direct += [name.decode() for program in programs
                   for name in LOADED_LATER.findall(program.path.read_bytes())]
        links = self.client_libraries()
        names = self.closure([*direct, *links.values()])
        libraries = [self.library(name) for name in names]

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(self.copy, names))
        stand_in = placeholder.build(self.missing_symbols(libraries),
                                     self.environment / "bin/clang", self.private)
        subprocess.run(["patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", str(stand_in)],
                       check=True)
        stand_in.chmod(0o644)
        for program in programs:
            self.relink(program, program.path, "$ORIGIN/../lib/transcoded")
        self.link_client_folder(links)
        # For burnt subtitles, on a host that has no fonts.
        font = self.environment / "fonts/DejaVuSans.ttf"
        (self.tree / "share/transcoded").mkdir(parents=True, exist_ok=True)
        shutil.copyfile(font, self.tree / "share/transcoded" / font.name)
        licences.collect([font, *(library.path for library in libraries)], self.environment,
                         self.tree / "share/doc/transcoded/licences")

        for file in [*programs, *libraries, elf.read(stand_in)]:
            check_glibc(file)
        for program in programs:
            subprocess.run([str(program.path), "--version"], env={"LD_BIND_NOW": "1"},
                           stdout=subprocess.DEVNULL, check=True)


def check_glibc(file: elf.Elf) -> None:
    for version in sorted(file.glibc_versions):
        if not version[0].isdigit() or tuple(map(int, version.split("."))) > OLDEST_GLIBC:
            raise SystemExit(f"{file.path.name} needs GLIBC_{version}, and the packages are for "
                             f"glibc {'.'.join(map(str, OLDEST_GLIBC))}")


if __name__ == "__main__":
    Bundler(Path(sys.argv[1]), Path(sys.argv[2])).run()
