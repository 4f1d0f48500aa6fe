#!/usr/bin/env python3
"""Shows how well `transcode-cli shots` and FFmpeg's scdet find the shots of reels cut from footage.

A hard cut counts only at its exact frame, and a fade or a dissolve anywhere within it. Needs only
Python's standard library, our two programs and an ffmpeg.
"""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

from programs import Command, Failed, Programs
from reels import KINDS, Boundary, Tally, make_reel, takes_of

SCDET_DEFAULT = 10


def own_cuts(text: str) -> tuple[str, list[int]]:
    name, frames = text.rsplit("=", 1)
    return name, [int(frame) for frame in frames.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("footage", type=Path, help="a folder of clips, each of one shot unless --cuts names it")
    add("--cuts", type=own_cuts, nargs="+", default=[], metavar="CLIP=N,N",
        help="the frames at which a clip has cuts of its own, which no reel may include")
    add("--bin", type=Path, default=Path(__file__).resolve().parent / "../../build/bin",
        help="the folder of transcoded and transcode-cli (default: build/bin)")
    add("--ffmpeg", type=Path, default=Path("ffmpeg"), help="the ffmpeg to compare with")
    add("--reels", type=int, default=10, help="how many to make (default: 10)")
    add("--shots", type=int, default=21, help="in each reel (default: 21)")
    add("--seed", type=int, default=1, help="that of the first reel (default: 1)")
    add("--device", default="auto", help="our side's --device")
    add("--keep", type=Path, metavar="FOLDER", help="where to leave the reels")
    return parser.parse_args()


def scdet_scores(programs: Programs, reel: Path) -> list[float]:
    """One for each frame. The filter reports a cut where that reaches its threshold."""
    log = programs.ffmpeg_command("-i", reel, "-vf", "scdet,metadata=print:lavfi.scd.score:file=-",
                                  "-f", "null", "-").run().stdout
    return [float(score) for score in re.findall(r"lavfi\.scd\.score=(\S+)", log)]


def show(name: str, tally: Tally) -> None:
    kinds = (f"{tally.found.count(kind)}/{(tally.found + tally.missed).count(kind)}"
             for kind in KINDS)
    print(f"{name:30}{tally.f1:6.3f}" + "".join(f"{cell:>11}" for cell in (*kinds, tally.false)))


def compare(programs: Programs, arguments: argparse.Namespace, scratch: Path) -> None:
    cuts = dict(arguments.cuts)
    clips = sorted(path for path in arguments.footage.iterdir() if path.is_file())
    if unknown := set(cuts) - {clip.name for clip in clips}:
        raise Failed(f"the folder has no {', '.join(unknown)}")
    takes = [take for clip in clips
             for take in takes_of(programs, clip, cuts.get(clip.name, []), scratch)]
    folder = (arguments.keep or scratch).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    reels: dict[Path, list[Boundary]] = {}
    for seed in range(arguments.seed, arguments.seed + arguments.reels):
        path = folder / f"reel{seed}.mp4"
        reels[path] = make_reel(programs, takes, seed, arguments.shots, path)

    ours = Tally([], [])
    theirs = {threshold: Tally([], []) for threshold in range(2, 31)}
    with programs.serving(["--media-root", folder, "--no-self-test"]) as server:
        for path, truth in reels.items():
            answer = Command([programs.cli, "shots", path, "--json", "--server", server,
                              "--device", arguments.device]).run().stdout
            ours.add(truth, [shot["first_frame"] for shot in json.loads(answer)["shots"][1:]])
            scores = scdet_scores(programs, path)
            for threshold, tally in theirs.items():
                tally.add(truth, [n for n, score in enumerate(scores) if score >= threshold])
    best = max(theirs, key=lambda threshold: theirs[threshold].f1)
    print(f"{'':30}{'F1':>6}" + "".join(f"{title:>11}" for title in (
        *(f"{kind}s" for kind in KINDS), "false")))
    show("transcode-cli shots", ours)
    show(f"scdet, default threshold {SCDET_DEFAULT}", theirs[SCDET_DEFAULT])
    show(f"scdet, best threshold {best}", theirs[best])


def main() -> int:
    arguments = parse_arguments()
    folder = arguments.bin.resolve()
    programs = Programs(folder / "transcoded", folder / "transcode-cli", arguments.ffmpeg)
    with tempfile.TemporaryDirectory(prefix="transcoded-bench-") as scratch:
        try:
            compare(programs, arguments, Path(scratch))
        except (Failed, OSError) as failure:
            print(f"shots: {failure}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
