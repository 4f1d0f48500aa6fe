#!/usr/bin/env python3
"""Shows how a durable job's costs grow with ten times the duration, the tracks or the stills.

The pictures are tiny, so that what is spent around the codecs counts for as much as it can. The
costs are those of the daemon and of all its workers. It exits with 1 if one grows over twelvefold.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from programs import Command, Failed, Programs

BUILD = Path(__file__).resolve().parents[2] / "build"
MOST_GROWTH = 12


@dataclass(frozen=True)
class Workload:
    seconds: int
    tracks: int
    output: str
    flags: tuple[object, ...] = ()


WORKLOADS: dict[str, Callable[[int], Workload]] = {
    "duration": lambda times: Workload(3600 * times, 1, "out.mp4"),
    "tracks": lambda times: Workload(300, 10 * times, "out.mp4", ("--audio-bitrate", "16k")),
    "stills": lambda times: Workload(600 * times, 0, "%06d.jpg", ("--fps", 5)),
}


def make_input(programs: Programs, workload: Workload, path: Path) -> None:
    minute = path.with_name("minute.mp4")
    programs.ffmpeg_command("-f", "lavfi", "-i", "testsrc2=s=64x64:r=5:d=60", "-f", "lavfi", "-i",
                            "sine=r=8000:d=60", "-g", 10, "-b:a", "8k", minute).run()
    maps = ["-map", "0:v", *["-map", "0:a"] * workload.tracks]
    programs.ffmpeg_command("-stream_loop", workload.seconds // 60 - 1, "-i", minute, *maps,
                            "-c", "copy", path).run()


def costs_of(folder: Path) -> tuple[float, float, float]:
    """The MB read and the processor seconds of the daemon that serves `folder` with its workers,
    and the seconds of the daemon alone."""
    rows = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            fields = (process / "stat").read_text().rpartition(")")[2].split()
            rows[int(process.name)] = (
                int(fields[1]), os.fsencode(folder) in (process / "cmdline").read_bytes(),
                int((process / "io").read_text().split()[1]) / 1e6,
                (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"))
        except OSError:
            continue
    [daemon] = (pid for pid, row in rows.items() if row[1])
    own = [row for pid, row in rows.items() if daemon in (pid, row[0])]
    return sum(row[2] for row in own), sum(row[3] for row in own), rows[daemon][3]


def measure(programs: Programs, workload: Workload) -> list[float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_input(programs, workload, folder / "in.mp4")
        with programs.serving(["--media-root", folder]) as server:
            before = costs_of(folder)
            job = Command([programs.cli, "submit", folder / "in.mp4", folder / workload.output,
                           "--preset", "fastest", "--server", server, *workload.flags]).run()
            Command([programs.cli, "watch", job.stdout.strip(), "--server", server]).run()
            return [now - then for now, then in zip(costs_of(folder), before)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BUILD / "bin",
                        help="the folder of the two programs")
    parser.add_argument("--only", choices=WORKLOADS, action="append")
    arguments = parser.parse_args()
    programs = Programs(arguments.bin / "transcoded", arguments.bin / "transcode-cli",
                        Path("ffmpeg"))
    worst = 0.0
    for name in arguments.only or WORKLOADS:
        once, tenfold = (measure(programs, WORKLOADS[name](times)) for times in (1, 10))
        for what, small, large in zip(["MB read", "processor s", "of those, the daemon's"], once,
                                      tenfold):
            print(f"{name:9} {what:23} {small:8.2f} {large:8.2f} {large / max(small, 0.01):5.1f}x")
        worst = max(worst, tenfold[0] / once[0], tenfold[1] / once[1])
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failed as failure:
        sys.exit(str(failure))
