#!/usr/bin/env python3
"""Measures --target-vmaf and --max-size on folders of footage, and on a reel joined from them.

Needs only Python's standard library, our two programs and an ffmpeg.
"""

import argparse
import json
import math
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from programs import Command, Failed, Json, Programs

# The sources are encoded again to cut them, at a quality that hides nothing.
NEAR_LOSSLESS = ("-an", "-c:v", "libx264", "-preset", "veryfast", "-crf", 12, "-g", 50)
REEL_SHOT_SECONDS = 3
MOST_SINGLE_ENCODES = 4
# --max-size is given this share of what the target took.
SIZE_SHARE = 0.6


@dataclass(frozen=True)
class Encode:
    path: Path
    seconds: float
    result: Json

    @property
    def file(self) -> Json:
        return dict(self.result["files"][0])


@dataclass(frozen=True)
class Bench:
    programs: Programs
    server: str
    flags: Sequence[object]
    target: float

    def cli(self, *arguments: object) -> Json:
        command = Command([self.programs.cli, *arguments, "--json", "--server", self.server])
        return dict(json.loads(command.run().stdout))

    def encode(self, source: Path, label: str, *flags: object) -> Encode:
        path = source.with_name(f"{source.stem}-{label}.mp4")
        before = time.perf_counter()
        result = self.cli("run", source, path, *self.flags, *flags)
        return Encode(path, time.perf_counter() - before, result)

    def single(self, source: Path, quality: float) -> Encode:
        return self.encode(source, f"{quality:.1f}", "--tune", f"fine-quality={quality:.1f}")

    def scores(self, source: Path, encode: Encode, shots: list[Json]) -> tuple[float, float]:
        """The mean, and that of the worst shot, as `score` finds them in the finished file."""
        scores = self.cli("score", source, encode.path)
        means = [statistics.fmean(frame["vmaf"] for frame in scores["frames"]
                                  if shot["start"] <= frame["time"] + 0.001 < shot["end"])
                 for shot in shots]
        return scores["vmaf"], min(means)

    def time_both(self, source: Path) -> tuple[Encode, Encode]:
        """To the target; and at the quality of its hardest shot throughout."""
        targeted = self.encode(source, "target", "--target-vmaf", self.target)
        return targeted, self.single(source, hardest_quality(targeted))

    def size_of_single(self, source: Path, quality: float, encode: Encode, shots: list[Json],
                       wanted: float) -> float:
        """The bytes of the one quality whose worst shot has the score that is wanted."""
        points: dict[float, tuple[float, float]] = {}
        while True:
            worst = self.scores(source, encode, shots)[1]
            points[quality] = worst, math.log(encode.file["size_bytes"])
            scores = [score for score, _ in points.values()]
            enclosed = min(scores) <= wanted <= max(scores)
            if enclosed or abs(worst - wanted) < 0.05 or len(points) == MOST_SINGLE_ENCODES:
                break
            change = max(1, round(2 * abs(worst - wanted))) * len(points)
            quality = min(max(quality + math.copysign(change, worst - wanted), 1), 51)
            encode = self.single(source, quality)
            if quality in points:
                break
        nearest = sorted(points.values(), key=lambda point: abs(point[0] - wanted))
        above = next((point for point in nearest if point[0] >= wanted), None)
        below = next((point for point in nearest if point[0] < wanted), None)
        if not above or not below:
            return math.exp(nearest[0][1])
        return math.exp(below[1] + (above[1] - below[1]) * (wanted - below[0])
                        / (above[0] - below[0]))

    def judge(self, source: Path, timed: tuple[Encode, Encode]) -> Json:
        targeted, single = timed
        chosen, size = targeted.file["qualities"], targeted.file["size_bytes"]
        shots = [one["range"] for one in chosen]
        vmaf, worst = self.scores(source, targeted, shots)
        single_size = self.size_of_single(source, hardest_quality(targeted), single, shots, worst)
        limit = int(SIZE_SHARE * size)
        limited = self.encode(source, "limited", "--max-size", limit)
        encodes = re.search(r"in (\d+) encode", " ".join(limited.result["notes"]))
        return {"name": source.stem, "encoder": targeted.result["encoder"], "vmaf": vmaf,
                "reported": targeted.file["vmaf"], "worst_shot": worst, "shots": len(chosen),
                "trials": statistics.fmean(one["trials"] for one in chosen), "bytes": size,
                "saved_percent": 100 * (1 - size / single_size), "seconds": targeted.seconds,
                "single_seconds": single.seconds, "warnings": targeted.result["warnings"],
                "fill_percent": 100 * limited.path.stat().st_size / limit,
                "size_encodes": int(encodes[1]) if encodes else 1}


def hardest_quality(targeted: Encode) -> float:
    return round(float(min(one["quality"] for one in targeted.file["qualities"])), 1)


def prepare(programs: Programs, clip: Path, arguments: argparse.Namespace, folder: Path) -> Path:
    shrink = f"min(1,sqrt({arguments.height ** 2 * 16 // 9}/iw/ih))"
    scale = f"scale='2*round(iw*{shrink}/2)':'2*round(ih*{shrink}/2)':flags=lanczos:out_range=tv"
    source = folder / f"{clip.parent.name}-{clip.stem}.mp4"
    programs.ffmpeg_command("-i", clip, "-t", arguments.seconds, "-fps_mode", "cfr", "-vf",
                            f"{scale},setsar=1,format=yuv420p", *NEAR_LOSSLESS, source).run()
    return source


def make_reel(programs: Programs, sources: list[Path], height: int, reel: Path) -> Path:
    size = f"{height * 16 // 9 // 2 * 2}:{height}"
    fit = (f"fps=25,scale={size}:force_original_aspect_ratio=increase,crop={size},setsar=1,"
           "setparams=colorspace=bt709:color_primaries=bt709:color_trc=bt709")
    count = range(len(sources))
    graph = "".join(f"[{n}]{fit}[v{n}];" for n in count) + "".join(f"[v{n}]" for n in count)
    inputs = [word for source in sources for word in ("-t", REEL_SHOT_SECONDS, "-i", source)]
    programs.ffmpeg_command(*inputs, "-filter_complex", f"{graph}concat=n={len(sources)}",
                            *NEAR_LOSSLESS, reel).run()
    return reel


def show(row: Json) -> None:
    print(f"{row['name']:<28} {row['vmaf']:6.2f} {row['reported']:8.2f} {row['worst_shot']:6.2f}"
          f" {row['shots']:5} {row['trials']:6.1f} {row['saved_percent']:6.1f}%"
          f" {row['seconds']:6.2f} s {row['seconds'] / row['single_seconds']:5.1f}x"
          f" {row['fill_percent']:6.1f}% {row['size_encodes']:7}  {row['encoder']}",
          *row["warnings"], flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("footage", type=Path, nargs="+", help="clips, or folders of them")
    add("--bin", type=Path, default=Path(__file__).resolve().parent / "../../build/bin",
        help="the folder of transcoded and transcode-cli (default: build/bin)")
    add("--ffmpeg", type=Path, default=Path("ffmpeg"), help="makes the inputs")
    add("--target", type=float, default=93)
    add("--codec", default="h264")
    add("--preset", default="fast")
    add("--encoder", default="auto")
    add("--seconds", type=float, default=10, help="the most to take of each clip (default 10)")
    add("--height", type=int, default=720,
        help="the reel's; clips of more pixels than it has are made smaller (default 720)")
    add("--only-reel", action="store_true", help="do not measure the clips by themselves")
    add("--at-once", type=int, default=4, help="for the runs that are not timed (default 4)")
    add("--json", type=Path, help="also write the figures to this file")
    return parser.parse_args()


def measure(arguments: argparse.Namespace, folder: Path) -> list[Json]:
    programs = Programs(arguments.bin / "transcoded", arguments.bin / "transcode-cli",
                        arguments.ffmpeg)
    clips = [clip.resolve() for path in arguments.footage
             for clip in (sorted(path.iterdir()) if path.is_dir() else [path])]
    flags = "--codec", arguments.codec, "--preset", arguments.preset, "--encoder", arguments.encoder
    with (ThreadPoolExecutor(arguments.at_once) as pool,
          programs.serving(["--media-root", folder]) as server):
        sources = list(pool.map(lambda clip: prepare(programs, clip, arguments, folder), clips))
        reel = make_reel(programs, sources, arguments.height, folder / "reel.mp4")
        bench = Bench(programs, server, flags, arguments.target)
        bench.encode(sources[0], "warm-up", "--score", "--duration", 1)
        sources = [reel] if arguments.only_reel else [reel, *sources]
        timed = [bench.time_both(source) for source in sources]
        print(f"{'':<28}  score reported  worst shots trials   saved     time   cost    fill"
              " encodes")
        rows = []
        for row in pool.map(bench.judge, sources, timed):
            show(row)
            rows.append(row)
        return rows


def main() -> int:
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(prefix="transcoded-bench-") as folder:
            rows = measure(arguments, Path(folder).resolve())
    except Failed as failure:
        print(f"failed: {failure}", file=sys.stderr)
        return 1
    near = sum(-0.5 <= row["vmaf"] - arguments.target <= 1.5 for row in rows)
    filled = sum(90 <= row["fill_percent"] <= 100 for row in rows)
    print(f"Of {len(rows)}, {near} score from 0.5 under to 1.5 over {arguments.target:g}, and "
          f"{filled} fill 90% to 100% of their size.")
    if arguments.json:
        arguments.json.write_text(json.dumps(rows, indent=1) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
