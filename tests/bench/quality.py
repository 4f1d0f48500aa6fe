"""Measures outputs against a Lanczos-scaled source, with ffmpeg alone."""

import re
import statistics
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from programs import Failed, Json, Programs
from workloads import JPEG_COLOURS, Kind, Workload


@dataclass
class Track:
    index: int
    width: int
    frames: int = 0
    size: int = 0


def _video_tracks(programs: Programs, path: Path) -> dict[int, Track]:
    """By height."""
    listing = programs.ffmpeg_command(
        "-i", path, "-map", "0:v", "-c", "copy", "-f", "framecrc", "-").run().stdout
    shapes = re.findall(r"^#dimensions (\d+): (\d+)x(\d+)", listing, re.MULTILINE)
    tracks = [Track(int(index), int(width)) for index, width, _ in shapes]
    for fields in (line.split(",") for line in listing.splitlines() if line[0] != "#"):
        tracks[int(fields[0])].frames += 1
        tracks[int(fields[0])].size += int(fields[4])
    return {int(shape[2]): track for shape, track in zip(shapes, tracks)}


def _compare(programs: Programs, workload: Workload, source: Path,
             outputs: dict[str, Path]) -> list[tuple[str, int, Track, float]]:
    """(side, height, track, PSNR) for every video in the outputs, from one decode of the source."""
    stills = workload.kind == Kind.STILLS
    # Frames pair up in order. Equal colour tags keep ffmpeg from converting either side.
    align = f"settb=1,setpts=N,setparams=colorspace=bt709:range={'pc' if stills else 'tv'}"
    found = []
    graph: list[str] = []
    for number, (side, path) in enumerate(outputs.items(), 1):
        tracks = _video_tracks(programs, path)
        for height in workload.heights:
            if height not in tracks:
                raise Failed(f"{side} made no video {height} high")
            n = len(graph)
            found.append((side, height, tracks[height]))
            scale = f"scale={tracks[height].width}:{height}:flags=lanczos"
            # Without these, swscale darkens the picture by three levels when it changes matrix.
            scale += "+accurate_rnd+full_chroma_int" if stills else ""
            scale += f":{JPEG_COLOURS}" if stills else workload.drawing_filters(source)
            graph.append(f"[s{n}]{scale},{align}[r{n}];[{number}:v:{tracks[height].index}]{align}"
                         f"[o{n}];[o{n}][r{n}]psnr@{n}[p{n}]")
    count = len(graph)
    graph.append(f"[0:v]{workload.frame_filter},split={count}"
                 + "".join(f"[s{n}]" for n in range(count)))
    log = programs.ffmpeg_command(
        *(word for path in (source, *outputs.values()) for word in ("-i", path)),
        "-filter_complex", ";".join(graph),
        *(word for n in range(count) for word in ("-map", f"[p{n}]")),
        "-f", "null", "-", level="info").run().stderr
    psnr = dict(re.findall(r"\[psnr@(\d+) .* average:(\S+)", log))
    return [(*entry, float(psnr[str(n)])) for n, entry in enumerate(found)]


def measure(programs: Programs, workload: Workload,
            outputs: dict[Path, dict[str, Path]]) -> dict[str, list[Json]]:
    """For each side and height: mean PSNR, and the video's bytes and frames.

    `outputs` holds each side's output for each source.
    """
    samples: dict[tuple[str, int], list[tuple[Track, float]]] = defaultdict(list)
    for source, by_side in outputs.items():
        for side, height, track, psnr in _compare(programs, workload, source, by_side):
            samples[side, height].append((track, psnr))
    figures: dict[str, list[Json]] = defaultdict(list)
    for (side, height), group in samples.items():
        figures[side].append({"height": height,
                              "psnr": statistics.mean(psnr for _, psnr in group),
                              "bytes": sum(track.size for track, _ in group),
                              "frames": sum(track.frames for track, _ in group)})
    return figures


def judge(ours: Json, standard: Json) -> Json:
    """Equal quality: at most 0.2 dB lower and 3% larger, plus 1% for each 0.1 dB gained."""
    gain = ours["psnr"] - standard["psnr"]
    growth = 100 * (ours["bytes"] / standard["bytes"] - 1)
    equal = gain >= -0.2 and growth <= 3 + 10 * max(gain, 0)
    return {"height": ours["height"], "psnr_gain": gain, "size_growth_percent": growth,
            "equal": equal and ours["frames"] == standard["frames"]}
