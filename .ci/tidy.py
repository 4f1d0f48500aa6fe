#!/usr/bin/env python3
"""Runs clang-tidy on every C++ source of the project, with the flags of a finished build.

Nearly all of its time goes on the libraries' headers, so it is given the build's own unity batches.
Their text is joined, since some checks pass over included files. The price: an unused
using-declaration passes if a later file of its batch uses the name. A batch that has passed is not
checked again until the tool, its settings, the flags or a file that it reads has changed.
"""

import argparse
import bisect
import functools
import hashlib
import itertools
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ["base", "client", "codec", "server", "tests"]
CONFIG = ROOT / ".clang-tidy"
TIDY = ["clang-tidy", "--quiet", f"--config-file={CONFIG}", "--extra-arg=-fno-caret-diagnostics"]


@dataclass
class Batch:
    sources: list[Path]
    flags: list[str]
    object_file: str


def flags_to_lint(flags: list[str]) -> list[str]:
    """Drops the precompiled header, which would hide a missing include.

    Protobuf's headers bring in most of it anyway, so their users keep it, and take half the time.
    """
    if "-DPROTOBUF_USE_DLLS" in flags:
        return flags
    inclusion = r"-Xclang -include(-pch)? -Xclang ('.*?'|\S+)"
    return shlex.split(re.sub(inclusion, "", shlex.join(flags)))


def batches_of(build: Path, wanted: set[Path]) -> list[Batch]:
    """Takes each source that it finds out of `wanted`."""
    batches = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file, words = Path(entry["file"]), shlex.split(entry["command"])
        is_batch = "Unity" in file.parts
        names = re.findall(r'#include "(.*)"', file.read_text()) if is_batch else [file]
        sources = [ROOT / name for name in names]
        if not wanted.isdisjoint(sources):
            wanted.difference_update(sources)
            output = words.index("-o")
            # The compiler's own path tells clang-tidy where its libraries are.
            batches.append(Batch(sources, flags_to_lint(words[:output]), words[output + 1]))
    return sorted(batches, key=lambda batch: -len(batch.sources))


@functools.cache
def digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def key_of(build: Path, batch: Batch, version: str) -> str:
    listing = subprocess.check_output(["ninja", "-t", "deps", batch.object_file], cwd=build,
                                      text=True)
    if "(VALID)" not in listing:
        raise SystemExit(f"tidy.py: {batch.object_file} has not been built")
    read = [Path(__file__), CONFIG, *(build / line.strip() for line in listing.splitlines()[1:-1])]
    text = repr([version, batch.flags, *map(digest_of, read)])
    return hashlib.sha256(text.replace(str(ROOT), "").encode()).hexdigest()


def findings_in(batch: Batch) -> str:
    """Empty if it passes."""
    texts = [source.read_text() for source in batch.sources]
    starts = [0, *itertools.accumulate(text.count("\n") for text in texts)]

    def true_place(match: re.Match[str]) -> str:
        index = min(bisect.bisect_left(starts, int(match[1])), len(texts)) - 1
        return f"{batch.sources[index]}:{int(match[1]) - starts[index]}"

    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "joined.cc")
        joined.write_text("".join(texts))
        entry = {"directory": folder, "file": str(joined), "arguments": [*batch.flags, str(joined)]}
        Path(folder, "compile_commands.json").write_text(json.dumps([entry]))
        done = subprocess.run([*TIDY, "-p", folder, str(joined)], capture_output=True, text=True)
    if done.returncode == 0:
        return ""
    report = re.sub(rf"{re.escape(str(joined))}:(\d+)", true_place, done.stdout)
    return report or f"clang-tidy failed on {batch.sources[0]} and its batch:\n{done.stderr}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--cache", type=Path, required=True, help="where passes are remembered")
    arguments = parser.parse_args()
    build, cache = arguments.build.resolve(), arguments.cache
    cache.mkdir(parents=True, exist_ok=True)
    unbuilt = {source for folder in FOLDERS for source in (ROOT / folder).rglob("*.cc")}
    batches = batches_of(build, unbuilt)
    for source in sorted(unbuilt):
        print(f"{source}: no target builds it, so it cannot be linted")
    version = subprocess.check_output([TIDY[0], "--version"], text=True).partition("Host CPU")[0]
    stamps = [(batch, cache / key_of(build, batch, version)) for batch in batches]
    stale = [(batch, stamp) for batch, stamp in stamps if not stamp.exists()]
    print(f"clang-tidy: {sum(len(batch.sources) for batch in batches)} files in {len(batches)} "
          f"batches, of which {len(batches) - len(stale)} have passed before", flush=True)

    def check(batch: Batch, stamp: Path) -> bool:
        findings = findings_in(batch)
        print(findings, end="", flush=True)
        if not findings:
            stamp.touch()
        return not findings

    with ThreadPoolExecutor(arguments.jobs) as pool:
        passed = list(pool.map(lambda job: check(*job), stale))
    return int(bool(unbuilt) or not all(passed))


if __name__ == "__main__":
    sys.exit(main())
