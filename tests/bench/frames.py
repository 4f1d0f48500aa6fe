#!/usr/bin/env python3
"""Times 16 RGB frames at 224x224 from each of 1,000 short clips, beside FFmpeg.

Needs only Python's standard library, our two programs and an ffmpeg.
"""

import argparse
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import flags
import inputs
from programs import Command, Failed, Json, Programs
from workloads import FFMPEG_CPU, FFMPEG_GPU

COUNT = 16
SIDE = 224
BYTES = COUNT * SIDE * SIDE * 3
NPY_HEADER_BYTES = 128
FRAMES_IN_A_CLIP = 60
# Below this, the two sides have not taken the same frames in the same colours.
LEAST_PSNR = 35
TRIAL_SECONDS = 1.5


@dataclass(frozen=True)
class Way:
    """One side's command, at one concurrency."""
    side: str
    at_once: int
    command: Callable[[Path, Path], Command]
    setting: str = ""


def our_ways(programs: Programs, server: str, device: str, cores: int) -> list[Way]:
    def command(clip: Path, output: Path) -> Command:
        return Command([programs.cli, "run", clip, output, "--server", server, "--device", device,
                        "--frames", COUNT, "--size", f"{SIDE}x{SIDE}", "--fit", "stretch",
                        "--json"])
    return [Way("ours", at_once, command) for at_once in (cores, 2 * cores, 3 * cores)]


def ffmpeg_way(programs: Programs, at_once: int, threads: int, gpu: str | None = None,
               exact: bool = False) -> Way:
    """FFmpeg is told which frames to take, so it is spared finding each clip's length.

    Unless `exact`, it takes its usual shortcuts with the resolution and the position of chroma.
    """
    chosen = "+".join(f"eq(n,{(2 * n + 1) * FRAMES_IN_A_CLIP // (2 * COUNT)})"
                      for n in range(COUNT))
    decode = ["-hwaccel", "cuda", "-hwaccel_output_format", "cuda"] * bool(gpu)
    scale = (f"scale_cuda={SIDE}:{SIDE}:interp_algo=lanczos,hwdownload,format=nv12,scale="
             if gpu else f"scale={SIDE}:{SIDE}:flags=lanczos:")
    scale += "in_h_chr_pos=0,format=yuv444p,scale=" * exact

    def command(clip: Path, output: Path) -> Command:
        made = programs.ffmpeg_command(
            *decode, "-threads", threads, "-filter_threads", threads, "-i", clip, "-an",
            "-vf", f"select='{chosen}',{scale}in_color_matrix=bt709,format=rgb24",
            "-fps_mode", "passthrough", "-frames:v", COUNT, "-f", "rawvideo", output)
        return Command(made.arguments, {"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})
    return Way(FFMPEG_GPU if gpu else FFMPEG_CPU, at_once, command, f"-threads {threads}")


def measure(way: Way, clips: Sequence[Path], most_seconds: float, label: str) -> Json:
    """No clip is begun after `most_seconds`."""
    def take(clip: Path) -> str | None:
        if time.perf_counter() - began > most_seconds:
            return None
        output = clip.with_suffix(".npy")
        printed = way.command(clip, output).run().stdout
        if output.stat().st_size != BYTES + NPY_HEADER_BYTES * (way.side == "ours"):
            raise Failed(f"{way.side} did not make {COUNT} frames of {clip.name}")
        output.unlink()
        return printed

    began = time.perf_counter()
    with ThreadPoolExecutor(way.at_once) as pool:
        answers = [answer for answer in pool.map(take, clips) if answer is not None]
    seconds = time.perf_counter() - began
    figures: Json = {"side": way.side, "at_once": way.at_once, "setting": way.setting,
                     "clips": len(answers), "seconds": round(seconds, 2),
                     "clips_a_second": round(len(answers) / seconds, 2)}
    if way.side == "ours":
        decoders = [json.loads(answer)["decoder"] for answer in answers]
        figures["decoders"] = {name: decoders.count(name) for name in sorted(set(decoders))}
    print(f"{label:6}", ", ".join(f"{k} {v}" for k, v in figures.items() if v != ""), flush=True)
    return figures


def measure_best(ways: Sequence[Way], clips: Sequence[Path], most_seconds: float) -> Json:
    """Only the way that wins a short trial runs all the clips."""
    trials = [measure(way, clips, TRIAL_SECONDS, "trial") for way in ways]
    best = max(zip(ways, trials), key=lambda pair: float(pair[1]["clips_a_second"]))[0]
    return {**measure(best, clips, most_seconds, "run"), "trials": trials}


def pixels_of(way: Way, clip: Path) -> bytes:
    output = clip.with_suffix(".npy")
    way.command(clip, output).run()
    return output.read_bytes()[-BYTES:]


def psnr(one: bytes, other: bytes) -> float:
    squares = sum((a - b) ** 2 for a, b in zip(one, other, strict=True))
    return round(10 * math.log10(255 ** 2 * len(one) / max(squares, 1)), 2)


def link_clips(programs: Programs, scratch: Path, arguments: argparse.Namespace) -> list[Path]:
    """The daemon keeps nothing of a short clip, so a few under many names do for many."""
    folder = (arguments.inputs or scratch / "inputs").resolve()
    inputs.make_missing(programs, folder, inputs.CLIPS, arguments.source, arguments.smoke)
    copies = [scratch / name for name in inputs.CLIPS]
    for copy in copies:
        # Without a tag, the two sides would guess different matrices.
        programs.ffmpeg_command("-i", folder / copy.name, "-c", "copy",
                                "-bsf:v", "h264_metadata=matrix_coefficients=1", copy).run()
    clips = [scratch / f"{number:05}.mp4" for number in range(arguments.clips)]
    for number, clip in enumerate(clips):
        os.link(copies[number % len(copies)], clip)
    return clips


def run_all(programs: Programs, scratch: Path, arguments: argparse.Namespace) -> Json:
    clips, cores = link_clips(programs, scratch, arguments), len(os.sched_getaffinity(0))
    with programs.serving(["--media-root", scratch, *arguments.daemon_flag]) as server:
        gpus = [d for d in programs.devices(server) if d["uuid"] and d["state"] == "READY"]
        host = {"cores": cores, "gpus": [gpu["name"] for gpu in gpus],
                "simulated": "SIM_GPUS" in os.environ}
        print("host  ", host, flush=True)
        run: Json = {"host": host}
        if "ours" in arguments.sides:
            ours = our_ways(programs, server, arguments.device, cores)
            run["psnr"] = psnr(pixels_of(ours[0], clips[0]),
                               pixels_of(ffmpeg_way(programs, 1, 0, exact=True), clips[0]))
            print(f"psnr   {run['psnr']} dB between our frames and FFmpeg's", flush=True)
            if run["psnr"] < LEAST_PSNR:
                raise Failed("our frames differ from FFmpeg's")
            run["ours"] = measure_best(ours, clips, arguments.most_seconds)
    theirs = [ffmpeg_way(programs, cores, 1), ffmpeg_way(programs, 2 * cores, 1),
              ffmpeg_way(programs, max(cores // 2, 1), 4),
              *(ffmpeg_way(programs, at_once, 1, gpu["uuid"])
                for gpu in gpus[:1] for at_once in (4, 12))]
    if theirs := [way for way in theirs if way.side in arguments.sides]:
        run["ffmpeg"] = measure_best(theirs, clips, arguments.most_seconds)
    if "ours" in run and "ffmpeg" in run:
        run["ratio"] = round(run["ours"]["clips_a_second"] / run["ffmpeg"]["clips_a_second"], 2)
        print(f"ratio  {run['ratio']}x against {run['ffmpeg']['side']}")
    return run


def parse_arguments() -> argparse.Namespace:
    parser = flags.new_parser(__doc__)
    add = parser.add_argument
    add("--clips", type=int, default=1000, help="how many (default: 1000)")
    add("--most-seconds", type=float, default=55,
        help="after which a side begins no further clip (default: 55)")
    add("--device", default="auto", help="our side's --device")
    add("--daemon-flag", action="append", default=[], metavar="=FLAG", help="passed to the daemon")
    add("--json", type=Path, metavar="FILE", help="where to write every figure")
    arguments = flags.parse(parser)
    if arguments.clips < 1 or arguments.most_seconds < 1:
        parser.error("--clips and --most-seconds must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    folder = arguments.bin.resolve()
    programs = Programs(folder / "transcoded", folder / "transcode-cli", arguments.ffmpeg)
    with tempfile.TemporaryDirectory(prefix="transcoded-bench-") as scratch:
        try:
            run = run_all(programs, Path(scratch), arguments)
        except (Failed, OSError) as failure:
            print(f"frames: {failure}", file=sys.stderr)
            return 1
    if arguments.json:
        arguments.json.write_text(json.dumps(run, indent=1))
    return 0


if __name__ == "__main__":
    sys.exit(main())
