#!/usr/bin/env python3
"""Runs clang-tidy on every C++ file that a build compiles, less those that it generates.

Nearly all of its time goes on the libraries' headers, so files with the same flags are joined and
checked as one. A file that is blamed there, be it only for a name that another has too, is checked
again alone, and that is its verdict. The price: an unused using-declaration passes if a later file
of its batch uses the name, and after a clash clang gives no warnings that need flow analysis.
"""

import argparse
import bisect
import itertools
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CONFIG = Path(__file__).resolve().parents[1] / ".clang-tidy"
TIDY = ["clang-tidy", "--quiet", "--extra-arg=-fno-caret-diagnostics"]
# Larger batches have more names in common.
BATCH_FILES = 20
DIAGNOSTIC = re.compile(r"^(.+?):(\d+):\d+: (error|warning|note): ", re.MULTILINE)

Flags = tuple[str, ...]


def batches_of(build: Path) -> list[tuple[Flags, list[Path]]]:
    flags_of: dict[Path, Flags] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags_of.setdefault(Path(entry["file"]), tuple(words[1:words.index("-o")]))
    groups = defaultdict(list)
    for source, flags in sorted(flags_of.items()):
        if build not in source.parents:
            groups[flags].append(source)
    batches = [(flags, sources[first:first + BATCH_FILES]) for flags, sources in groups.items()
               for first in range(0, len(sources), BATCH_FILES)]
    return sorted(batches, key=lambda batch: -len(batch[1]))


def suspects_in(build: Path, flags: Flags, sources: list[Path]) -> list[Path]:
    if len(sources) == 1:
        return sources
    texts = [source.read_text() for source in sources]
    last_lines = list(itertools.accumulate(text.count("\n") for text in texts))
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as joined:
        joined.write("".join(texts))
        joined.flush()
        done = subprocess.run([*TIDY, f"--config-file={CONFIG}", joined.name, "--", *flags,
                               "-ferror-limit=0"], cwd=build, capture_output=True, text=True)
    if done.returncode == 0:
        return []
    # For each finding, the first of its places, notes included, that lies in one of the sources.
    blamed: list[Path | None] = []
    for file, line, kind in DIAGNOSTIC.findall(done.stdout):
        if kind != "note":
            blamed.append(None)
        if file == joined.name and blamed[-1] is None:
            blamed[-1] = sources[bisect.bisect_left(last_lines, int(line))]
    # A missing header ends the parse, and leaves the later files unread.
    if not blamed or None in blamed or "file not found" in done.stdout:
        return sources
    return [source for source in sources if source in blamed]


def passes_alone(build: Path, source: Path) -> bool:
    return subprocess.run([*TIDY, "-p", str(build), str(source)]).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    batches = batches_of(build)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        found = pool.map(lambda batch: suspects_in(build, *batch), batches)
        suspects = list(itertools.chain.from_iterable(found))
        print(f"clang-tidy: {sum(len(sources) for _, sources in batches)} files, of which "
              f"{len(suspects)} are checked alone", flush=True)
        verdicts = list(pool.map(lambda source: passes_alone(build, source), suspects))
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
