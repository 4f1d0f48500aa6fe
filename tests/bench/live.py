#!/usr/bin/env python3
"""Measures a live stream's delay, and how many streams are held in real time, beside FFmpeg's.

Needs only Python's standard library, our two programs and an ffmpeg.
"""

import argparse
import contextlib
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import flags
import inputs
from live_streams import RATE, Streams, read_frames
from programs import Command, Failed, Json, Programs, batch_load
from workloads import FFMPEG_CPU, FFMPEG_GPU, WORKLOADS, ffmpeg_command, our_command

PARTS = ("delay", "streams")
SOURCE_SECONDS = 96
# A stream is held when every frame of such a stretch has come out, none later than this.
HELD_SECONDS = 2
HELD_DELAY = 0.5


@dataclass(frozen=True)
class Side:
    name: str
    live: Command
    batch: Callable[[Path], Command]


def make_source(programs: Programs, folder: Path, smoke: bool) -> Path:
    """The reel without B-frames, over and over, with sound."""
    path, reel = folder / "live.ts", folder / "live-reel.mp4"
    if not path.exists():
        print(f"making {path.name}", flush=True)
        programs.ffmpeg_command(
            "-t", inputs.REEL_SECONDS, "-i", folder / inputs.MINUTE, "-an", "-c:v", "libx264",
            "-preset", "veryfast", "-bf", 0, "-g", 2 * RATE, "-sc_threshold", 0, "-crf", 18,
            "-maxrate", "6M", "-bufsize", "6M", reel).run()
        programs.ffmpeg_command(
            "-stream_loop", -1, "-i", reel, "-f", "lavfi", "-i", "sine=440:r=48000",
            "-t", 8 if smoke else SOURCE_SECONDS,
            "-c:v", "copy", "-c:a", "aac", "-ac", 2, "-f", "mpegts", folder / "draft-live.ts").run()
        (folder / "draft-live.ts").rename(path)
    return path


def ffmpeg_live(programs: Programs, height: int, gpu: str | None) -> Command:
    """FFmpeg with every setting that shortens its delay."""
    decode = ["-hwaccel", "cuda", "-hwaccel_output_format", "cuda", "-threads", "1"] * bool(gpu)
    scale = f"scale_cuda=-2:{height},hwdownload,format=nv12" if gpu else f"scale=-2:{height}"
    command = programs.ffmpeg_command(
        *decode, "-flags", "low_delay", "-thread_type", "slice", "-analyzeduration", 500_000,
        "-f", "mpegts", "-i", "pipe:0", "-vf", scale, "-fps_mode", "passthrough", "-c:v", "libx264",
        "-preset", "veryfast", "-tune", "zerolatency", "-crf", 23, "-g", 2 * RATE, "-threads", 4,
        "-c:a", "copy", "-max_interleave_delta", 1, "-muxdelay", 0, "-flush_packets", 1,
        "-f", "mpegts", "pipe:1")
    return replace(command, env={"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})


def processor_time() -> tuple[int, int]:
    """The machine's idle ticks, and all of them."""
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[3] + ticks[4], sum(ticks)


def wait_for_output(streams: Streams, deadline: float) -> bool:
    while not streams.error() and time.monotonic() < deadline:
        if all(stream.out for stream in streams.all):
            return True
        streams.play(0.1)
    return False


def measure_delay(streams: Streams, seconds: float) -> Json:
    streams.resize(1)
    if not wait_for_output(streams, time.monotonic() + 60):
        raise Failed(streams.error() or "no output within a minute")
    streams.all[0].forgive()
    streams.play(2)
    begin, (idle, ticks) = time.monotonic(), processor_time()
    streams.play(seconds)
    idle, ticks = (after - before for after, before in zip(processor_time(), (idle, ticks)))
    streams.play(HELD_DELAY)
    delays = sorted(streams.all[0].delays(begin, begin + seconds))
    streams.resize(0)

    def at(fraction: float) -> float | None:
        delay = delays[math.ceil(fraction * len(delays)) - 1]
        return round(1000 * delay, 1) if math.isfinite(delay) else None
    return {"frames": len(delays), "missing": delays.count(math.inf), "median_ms": at(0.5),
            "p99_ms": at(0.99), "max_ms": at(1),
            "processors_busy": round(1 - idle / ticks, 2) if ticks else None}


def holds(streams: Streams, count: int, deadline: float) -> bool | None:
    """None when the time runs out before it is known."""
    streams.resize(count)
    if not wait_for_output(streams, deadline):
        return False if streams.error() else None
    for stream in streams.all:
        stream.forgive()
    streams.play(HELD_SECONDS)
    # What queued up while the streams started is given a few seconds to clear.
    for _ in range(10):
        streams.play(HELD_DELAY)
        end = time.monotonic() - HELD_DELAY
        if streams.error():
            break
        if all(max(s.delays(end - HELD_SECONDS, end), default=math.inf) < HELD_DELAY
               for s in streams.all):
            return True
    return False


def count_streams(streams: Streams, first: int, most: int, seconds: float) -> Json:
    deadline = time.monotonic() + seconds
    held, failed, why, count = 0, None, "the time for this search ran out", min(first, most)
    while count != held and time.monotonic() < deadline:
        verdict = holds(streams, count, deadline + 5)
        if verdict is None:
            break
        if verdict:
            held = count
        else:
            failed, why = count, streams.error() or "frames came late, or not at all"
        count = min(most, count + (count + 1) // 2) if failed is None else (held + failed) // 2
    streams.resize(0)
    return {"held": held, "not_held": failed, "limit": why if held < most else "--most-streams"}


def measure(side: Side, source: Path, scratch: Path, arguments: argparse.Namespace) -> Json:
    cores = len(os.sched_getaffinity(0))
    results: Json = {}

    def keep(name: str, figures: Json) -> None:
        results[name] = figures
        words = ", ".join(f"{key} {value}" for key, value in figures.items())
        print(f"{side.name:11}{name:12}{words}", flush=True)

    with contextlib.closing(Streams(side.live, read_frames(source))) as streams:
        try:
            if "delay" in arguments.parts:
                keep("alone", measure_delay(streams, arguments.seconds / 3))
                with batch_load(side.batch, scratch, 1 if arguments.smoke else cores):
                    keep("with-batch", measure_delay(streams, arguments.seconds))
            if "streams" in arguments.parts:
                first = cores * (1 if side.name == FFMPEG_CPU else 2)
                keep("streams", count_streams(streams, first, arguments.most_streams,
                                              arguments.search_seconds))
        except Failed as failure:
            keep("error", {"message": str(failure)})
    return results


def parse_arguments() -> argparse.Namespace:
    parser = flags.new_parser(__doc__, PARTS)
    add = parser.add_argument
    add("--seconds", type=float, default=15, help="to measure the delay for (default: 15)")
    add("--search-seconds", type=float, default=35,
        help="for each side's search for the most streams (default: 35)")
    add("--most-streams", type=int, default=256, help="where that search stops (default: 256)")
    add("--json", type=Path, metavar="FILE", help="where to write every figure")
    return flags.parse(parser)


def run_all(programs: Programs, scratch: Path, arguments: argparse.Namespace) -> Json:
    folder = (arguments.inputs or scratch / "inputs").resolve()
    inputs.make_missing(programs, folder, [inputs.MINUTE], arguments.source, arguments.smoke)
    source, minute = make_source(programs, folder, arguments.smoke), folder / inputs.MINUTE
    many = WORKLOADS["many"].for_smoke_test() if arguments.smoke else WORKLOADS["many"]
    height = many.heights[0]
    sides: Json = {}
    with programs.serving(["--media-root", folder, "--media-root", scratch]) as server:
        gpus = [d for d in programs.devices(server) if d["uuid"] and d["state"] == "READY"]
        host = {"cores": len(os.sched_getaffinity(0)), "gpus": [gpu["name"] for gpu in gpus],
                "simulated": "SIM_GPUS" in os.environ,
                "ffmpeg": Command([programs.ffmpeg, "-version"]).run().stdout.split()[2]}
        print(", ".join(f"{key} {value}" for key, value in host.items()), flush=True)
        if "ours" in arguments.sides:
            live = Command([programs.cli, "run", "-", "-", "--live", "--format", "ts", "--quiet",
                            "--height", height, "--preset", "fast", "--quality", 23,
                            "--server", server])
            ours = Side("ours", live, lambda to: our_command(programs, many, minute, to, server,
                                                             "auto"))
            sides[ours.name] = measure(ours, source, scratch, arguments)

    def ffmpeg_side(name: str, gpu: str | None) -> Side:
        return Side(name, ffmpeg_live(programs, height, gpu),
                    lambda to: ffmpeg_command(programs, many, minute, to, gpu))
    theirs = [ffmpeg_side(FFMPEG_GPU, gpu["uuid"]) for gpu in gpus[:1]]
    for side in [*theirs, ffmpeg_side(FFMPEG_CPU, None)]:
        if side.name in arguments.sides:
            sides[side.name] = measure(side, source, scratch, arguments)
    return {"host": host, "sides": sides}


def main() -> int:
    arguments = parse_arguments()
    folder = arguments.bin.resolve()
    programs = Programs(folder / "transcoded", folder / "transcode-cli", arguments.ffmpeg)
    with tempfile.TemporaryDirectory(prefix="transcoded-bench-") as scratch:
        try:
            results = run_all(programs, Path(scratch), arguments)
        except (Failed, OSError) as failure:
            print(f"live: {failure}", file=sys.stderr)
            return 1
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))
    return int(any("error" in side for side in results["sides"].values()))


if __name__ == "__main__":
    sys.exit(main())
