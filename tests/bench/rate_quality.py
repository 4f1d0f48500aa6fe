#!/usr/bin/env python3
"""Compares the CUDA encoder's compression with that of x264's presets.

Needs only Python's standard library, our two programs and an ffmpeg.
"""

import argparse
import html
import math
import os
import re
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from programs import Command, Failed, Programs

OURS, STANDARD = "cuda", "veryfast"
COLOURS = {OURS: "#d1410c", "superfast": "#b5b5b5", STANDARD: "#1f6fb2", "medium": "#3d3d3d"}
QUALITIES = (19, 23, 27, 31)
METRICS = {"psnr": "Luma PSNR", "ssim": "Luma SSIM", "chroma": "Chroma PSNR"}
# Downscaling hides the artefacts of a source that was itself compressed.
MOST_PIXELS = 960 * 540


@dataclass(frozen=True)
class Point:
    size: int
    # In dB, by metric.
    scores: dict[str, float]


Curves = dict[str, list[Point]]


def prepare(programs: Programs, clip: Path, frames: int, source: Path) -> None:
    """Makes the lossless file that every encoder is given."""
    shrink = f"min(1,sqrt({MOST_PIXELS}/iw/ih))"
    scale = f"scale='2*round(iw*{shrink}/2)':'2*round(ih*{shrink}/2)':flags=lanczos:out_range=tv"
    programs.ffmpeg_command("-i", clip, "-an", "-sn", "-vf", f"{scale},setsar=1,format=yuv420p",
                            "-fps_mode", "cfr", "-frames:v", frames, "-c:v", "utvideo",
                            source).run()


def measure(programs: Programs, server: str, source: Path, encoder: str, quality: int) -> Point:
    output = source.with_name(f"{source.stem}-{encoder}-{quality}.mp4")
    if encoder == OURS:
        Command([programs.cli, "run", source, output, "--encoder", OURS, "--quality", quality,
                 "--no-split", "--server", server]).run()
    else:
        programs.ffmpeg_command("-i", source, "-c:v", "libx264", "-preset", encoder, "-crf",
                                quality, "-threads", 1, output).run()
    # x264's message of its own settings would count against it in a short clip.
    listing = programs.ffmpeg_command("-i", output, "-c", "copy", "-bsf:v",
                                      "filter_units=remove_types=6", "-f", "framecrc", "-").run()
    size = sum(int(line.split(",")[4]) for line in listing.stdout.splitlines() if line[0] != "#")
    # Frames pair up in order. Equal colour tags keep ffmpeg from converting either side.
    align = "settb=1,setpts=N,setparams=colorspace=bt709:range=tv"
    graph = f"[0]{align}[o];[1]{align},split[a][b];[o][a]psnr[p];[p][b]ssim"
    log = programs.ffmpeg_command("-i", output, "-i", source, "-lavfi", graph, "-f", "null", "-",
                                  level="info").run().stderr
    luma, cb, cr = map(float, re.findall(r"PSNR y:(\S+) u:(\S+) v:(\S+)", log)[0])
    ssim = float(re.findall(r"SSIM Y:\S+ \((\S+)\)", log)[0])
    return Point(size, {"psnr": luma, "ssim": ssim, "chroma": (cb + cr) / 2})


def log_size_at(curve: list[Point], metric: str, score: float) -> float:
    """By the cubic through the four points."""
    return sum(math.log(point.size) * math.prod(
        (score - other.scores[metric]) / (point.scores[metric] - other.scores[metric])
        for other in curve if other is not point) for point in curve)


def bd_rate(curve: list[Point], standard: list[Point], metric: str) -> float:
    """How many percent more bits it takes, over the scores that both reach."""
    ranges = [[point.scores[metric] for point in each] for each in (curve, standard)]
    low, high = max(min(each) for each in ranges), min(max(each) for each in ranges)
    if not low < high or not all(map(math.isfinite, ranges[0] + ranges[1])):
        return math.nan
    scores = [low + (high - low) * (step + 0.5) / 100 for step in range(100)]
    return 100 * math.expm1(statistics.mean(
        log_size_at(curve, metric, score) - log_size_at(standard, metric, score)
        for score in scores))


def print_table(clips: dict[str, Curves], standard: str) -> None:
    print(f"\nBeside x264 {standard}: BD-rate by {', '.join(METRICS.values())};"
          " then size and luma PSNR at the same quality")
    rows = {}
    for name, curves in clips.items():
        pairs = list(zip(curves[OURS], curves[standard]))
        rows[name] = [
            *(bd_rate(curves[OURS], curves[standard], metric) for metric in METRICS),
            100 * (statistics.geometric_mean(a.size / b.size for a, b in pairs) - 1),
            statistics.mean(a.scores["psnr"] - b.scores["psnr"] for a, b in pairs)]
    means: list[float] = [statistics.mean(column) for column in zip(*rows.values())]
    for name, row in [*rows.items(), ("mean", means)]:
        print(f"{name:24}", *(f"{percent:+7.1f}%" for percent in row[:-1]), f"{row[-1]:+6.2f} dB")


def draw_panel(name: str, curves: Curves, left: int, top: int) -> list[str]:
    width, height = 220, 130
    points = [point for curve in curves.values() for point in curve]
    sizes = sorted(point.size for point in points)
    scores = sorted(point.scores["psnr"] for point in points)
    right, bottom = left + width, top + height
    shapes = [f'<rect x="{left}" y="{top}" width="{width}" height="{height}" fill="none"'
              ' stroke="#ccc"/>',
              f'<text x="{left}" y="{top - 6}" font-weight="bold">{html.escape(name)}</text>',
              f'<text x="{left}" y="{bottom + 14}">{sizes[0] / 1000:.0f} kB</text>']
    for x, y, label in [(right, bottom + 14, f"{sizes[-1] / 1000:.0f} kB"),
                        (left - 4, top + 10, f"{scores[-1]:.1f}"),
                        (left - 4, bottom, f"{scores[0]:.1f}")]:
        shapes.append(f'<text x="{x}" y="{y}" text-anchor="end">{label}</text>')
    for encoder, curve in curves.items():
        places = " ".join(
            f"{left + width * math.log(point.size / sizes[0], sizes[-1] / sizes[0]):.0f},"
            f"{bottom - height * (point.scores['psnr'] - scores[0]) / (scores[-1] - scores[0]):.0f}"
            for point in curve)
        shapes.append(f'<polyline points="{places}" fill="none" stroke="{COLOURS[encoder]}"'
                      ' stroke-width="1.5"/>')
    return shapes


def draw(clips: dict[str, Curves]) -> str:
    shapes = ['<rect width="100%" height="100%" fill="white"/>',
              '<text x="40" y="18">Luma PSNR in dB, by size on a logarithmic scale</text>']
    for i, (encoder, colour) in enumerate(COLOURS.items()):
        label = encoder if encoder == OURS else f"x264 {encoder}"
        shapes.append(f'<text x="{380 + 110 * i}" y="18" fill="{colour}">— {label}</text>')
    for i, (name, curves) in enumerate(clips.items()):
        shapes += draw_panel(name, curves, 40 + 270 * (i % 3), 52 + 175 * (i // 3))
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="820"'
            f' height="{35 + 175 * math.ceil(len(clips) / 3)}" font-family="sans-serif"'
            ' font-size="12">\n' + "\n".join(shapes) + "\n</svg>\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("clips", type=Path, nargs="+", metavar="CLIP", help="real footage")
    add("--bin", type=Path, default=Path(__file__).resolve().parent / "../../build/bin",
        help="the folder of transcoded and transcode-cli (default: build/bin)")
    add("--ffmpeg", type=Path, default=Path("ffmpeg"), help="the ffmpeg to compare with")
    add("--frames", type=int, default=150, help="how many to take from each clip (default: 150)")
    add("--svg", type=Path, metavar="FILE", help="where to draw the curves")
    arguments = parser.parse_args()
    folder = arguments.bin.resolve()
    programs = Programs(folder / "transcoded", folder / "transcode-cli", arguments.ffmpeg)
    clips: dict[str, Curves] = {}
    try:
        with (tempfile.TemporaryDirectory(prefix="transcoded-bench-") as scratch,
              programs.serving(["--media-root", scratch, "--no-self-test"]) as server,
              ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool):
            source = Path(scratch) / "source.mkv"
            for clip in arguments.clips:
                prepare(programs, clip, arguments.frames, source)
                runs = {encoder: [pool.submit(measure, programs, server, source, encoder, quality)
                                  for quality in QUALITIES] for encoder in COLOURS}
                clips[clip.stem] = {encoder: [run.result() for run in each]
                                    for encoder, each in runs.items()}
    except (Failed, OSError) as failure:
        print(f"rate_quality: {failure}", file=sys.stderr)
        return 1
    for standard in list(COLOURS)[1:]:
        print_table(clips, standard)
    if arguments.svg:
        arguments.svg.write_text(draw(clips), encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
