#!/usr/bin/env python3
"""Shows whether a live ladder that a simulated card admits keeps up with its source.

The simulated engines run slowed down, so that what the host spends on standing in for them counts
for little. The result is in the engines' time: it tests the scheduler's promise against the way
that a task drives NVENC, and is no measurement of a real card.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from programs import Command, Failed, Programs, run_batch

BUILD = Path(__file__).resolve().parents[2] / "build"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--bin", type=Path, default=BUILD / "bin", help="the folder of the two programs")
    add("--driver", type=Path, default=BUILD / "sim", help="the folder of the simulated driver")
    add("--card", default="l4")
    add("--size", default="3840x2160")
    add("--fps", type=int, default=60)
    add("--frames", type=int, default=120)
    add("--slowdown", type=float, default=300)
    add("flags", nargs="*", help="more flags for transcode-cli run, after --")
    return parser.parse_args()


def frames_per_second(arguments: argparse.Namespace, folder: Path) -> float:
    programs = Programs(arguments.bin / "transcoded", arguments.bin / "transcode-cli",
                        Path("ffmpeg"))
    source = folder / "source.ts"
    programs.ffmpeg_command("-f", "lavfi", "-i", f"testsrc2=s={arguments.size}:r={arguments.fps}",
                            "-frames:v", arguments.frames, "-c:v", "libx264", "-preset",
                            "ultrafast", source).run()
    os.environ.update(LD_LIBRARY_PATH=str(arguments.driver), SIM_GPUS=arguments.card,
                      SIM_SPEED=str(1 / arguments.slowdown))
    patience = 60 + arguments.slowdown
    flags = ["--media-root", folder, "--hang-timeout", patience, "--no-self-test"]
    with programs.serving(flags) as server:
        # A file under a media root is read no faster than it is encoded, and no frame is dropped.
        run = run_batch([Command([programs.cli, "run", source, folder / "out.m3u8", "--live",
                                  "--ladder", "auto", "--json", "--server", server,
                                  *arguments.flags])], at_once=1)
    result = json.loads(run.outputs[0])
    in_software = any("in software" in note for note in result["notes"])
    if in_software or (result["encoder"], result["frames"]) != ("nvenc", arguments.frames):
        raise Failed(f"NVENC did not encode every frame: {result}")
    print(*result["notes"], sep="\n")
    return float(arguments.frames / run.seconds * arguments.slowdown)


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="transcoded-bench-") as folder:
        try:
            speed = frames_per_second(arguments, Path(folder))
        except Failed as failure:
            print(f"live_ladder: {failure}", file=sys.stderr)
            return 1
    keeps_up = speed >= arguments.fps
    verdict = "keeps up" if keeps_up else "falls behind"
    print(f"{speed:.1f} frames/s of simulated time: it {verdict}")
    return int(not keeps_up)


if __name__ == "__main__":
    sys.exit(main())
