#!/usr/bin/env python3
"""Measures play on demand: the wait for a cold segment beside FFmpeg's, and the viewers held.

Needs only Python's standard library, our two programs and an ffmpeg.
"""

import argparse
import contextlib
import http.client
import itertools
import json
import math
import os
import random
import sys
import tempfile
import time
import urllib.parse
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import flags
import inputs
from programs import Command, Failed, Json, Programs, batch_load
from workloads import FFMPEG_CPU, FFMPEG_GPU, WORKLOADS, ffmpeg_command, our_command

PARTS = ("seek", "viewers")
SEGMENT_SECONDS = 2
# A viewer starts once it has this many segments, and never fetches further ahead than the second.
SEGMENTS_TO_START = 2
SEGMENTS_IN_BUFFER = 4
RESOURCE_EXHAUSTED = 8


class Overloaded(Failed):
    """The daemon has no room for the request. Any other refusal is a fault, not a limit."""


class Library:
    """Gives out presentations that share no segment, as if each viewer had a film of their own."""

    def __init__(self, programs: Programs, server: str, film: Path, height: int) -> None:
        self._play = [programs.cli, "play", film, "--server", server, "--json",
                      "--height", height, "--quality", 23]
        # The cache tells specs apart, and these caps are all too high to matter.
        self._caps = itertools.count(20_000)

    def new(self) -> "Presentation":
        answer = Command([*self._play, "--max-bitrate", f"{next(self._caps)}k"]).run()
        return Presentation(json.loads(answer.stdout))


class Presentation:
    def __init__(self, answer: Json) -> None:
        url = urllib.parse.urlsplit(answer["url"])
        self._connection = http.client.HTTPConnection(url.netloc, timeout=60)
        self._folder = url.path.rpartition("/")[0]
        self._video = answer["renditions"][0]["file_name"].removesuffix("list.m3u8")
        self.segments = int(answer["duration"] // SEGMENT_SECONDS)

    def _get(self, name: str) -> None:
        self._connection.request("GET", f"{self._folder}/{name}")
        answer = self._connection.getresponse()
        body = answer.read()
        if answer.status != 200:
            # A lost device and a daemon that is stopping also give 503.
            full = answer.status == 503 and json.loads(body)["error"]["code"] == RESOURCE_EXHAUSTED
            raise (Overloaded if full else Failed)(f"{name}: {body.decode(errors='replace')}")

    def video(self, number: int) -> None:
        self._get(f"{self._video}{number:05}.m4s")

    def audio(self, number: int) -> None:
        self._get(f"index-audio1-{number:05}.m4s")

    def close(self) -> None:
        self._connection.close()


def ffmpeg_segment(programs: Programs, film: Path, number: int, height: int, gpu: str | None,
                   output: Path) -> Command:
    """What a server that wraps FFmpeg starts at a seek, up to its first segment."""
    decode = ["-hwaccel", "cuda", "-hwaccel_output_format", "cuda"] * bool(gpu)
    scale = f"scale_cuda=-2:{height},hwdownload,format=nv12" if gpu else f"scale=-2:{height}"
    command = programs.ffmpeg_command(
        *decode, "-ss", (number - 1) * SEGMENT_SECONDS, "-t", SEGMENT_SECONDS, "-i", film, "-an",
        "-vf", scale, "-c:v", "libx264", "-preset", "veryfast", "-crf", 23, "-f", "mp4",
        "-movflags", "+frag_keyframe+empty_moov", output)
    return Command(command.arguments, {"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})


def summarise(waits: list[float]) -> Json:
    waits = sorted(waits)
    return {"seeks": len(waits),
            **{name: round(waits[math.ceil(share * len(waits)) - 1], 3)
               for name, share in (("median_s", 0.5), ("p99_s", 0.99), ("max_s", 1))}}


def timed(action: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def our_seeks(library: Library, count: int) -> Json:
    """Each seek is to a segment that nothing has made. The work ahead of the last may still run."""
    chance = random.Random(1)
    waits: list[float] = []
    while len(waits) < count:
        with contextlib.closing(library.new()) as presentation:
            places = list(range(1, presentation.segments + 1, SEGMENTS_IN_BUFFER + 1))
            chance.shuffle(places)
            waits += [timed(presentation.video, place) for place in places[:count - len(waits)]]
    return summarise(waits)


def watch(presentation: Presentation, first: int, count: int, begin: float) -> bool:
    """Plays so many segments in real time. Returns whether none came late."""
    time.sleep(max(0, begin - time.monotonic()))
    playing_since = math.inf
    with contextlib.closing(presentation):
        for index in range(count):
            due = playing_since + index * SEGMENT_SECONDS
            if math.isfinite(due):
                time.sleep(max(0, due - SEGMENTS_IN_BUFFER * SEGMENT_SECONDS - time.monotonic()))
            try:
                presentation.video(first + index)
                presentation.audio(first + index)
            except (Overloaded, TimeoutError) as failure:
                print(f"play: {failure}", file=sys.stderr)
                return False
            if time.monotonic() > due:
                return False
            if index + 1 == SEGMENTS_TO_START:
                playing_since = time.monotonic()
    # Or a server that is too slow could pass by making its viewers wait before they start.
    return playing_since - begin < SEGMENTS_TO_START * SEGMENT_SECONDS


def holds(library: Library, viewers: int, seconds: float) -> bool:
    """They arrive evenly over the first third of the time, and all watch until its end."""
    chance = random.Random(viewers)
    with ThreadPoolExecutor(viewers) as pool:
        presentations = list(pool.map(lambda _: library.new(), range(viewers)))
        begin, watching = time.monotonic(), []
        for number, presentation in enumerate(presentations):
            late = seconds / 3 * number / viewers
            count = min(int((seconds - late) / SEGMENT_SECONDS) + SEGMENTS_IN_BUFFER,
                        presentation.segments)
            first = chance.randint(1, presentation.segments - count + 1)
            watching.append(pool.submit(watch, presentation, first, count, begin + late))
        return all([viewer.result() for viewer in watching])


def parse_arguments() -> argparse.Namespace:
    parser = flags.new_parser(__doc__, PARTS)
    add = parser.add_argument
    add("--seeks", type=int, default=100, help="with batch work; FFmpeg makes a tenth as many")
    add("--viewers", type=int, nargs="+", default=[16, 32, 64, 96, 128], metavar="N",
        help="the numbers to try in turn, until one is not held")
    add("--seconds", type=float, default=30, help="that each number is tried for (default: 30)")
    add("--daemon-flag", action="append", default=[], metavar="=FLAG", help="passed to the daemon")
    return flags.parse(parser)


def say(side: str, name: str, figures: Json) -> None:
    print(f"{side:11}{name:12}" + ", ".join(f"{key} {value}" for key, value in figures.items()),
          flush=True)


def run_all(programs: Programs, scratch: Path, arguments: argparse.Namespace) -> None:
    folder = (arguments.inputs or scratch / "inputs").resolve()
    inputs.make_missing(programs, folder, [inputs.MINUTE, inputs.FIVE_MINUTES], arguments.source,
                        arguments.smoke)
    film, minute = folder / inputs.FIVE_MINUTES, folder / inputs.MINUTE
    many = WORKLOADS["many"].for_smoke_test() if arguments.smoke else WORKLOADS["many"]
    height, cores = 90 if arguments.smoke else 720, len(os.sched_getaffinity(0))

    def measure_seeks(side: str, job_into: Callable[[Path], Command], seek: Callable[[int], Json],
                      count: int) -> None:
        if "seek" not in arguments.parts or side not in arguments.sides:
            return
        say(side, "alone", seek(max(count // 3, 1)))
        with batch_load(job_into, scratch, 1 if arguments.smoke else cores):
            time.sleep(0 if arguments.smoke else 2)
            say(side, "with-batch", seek(count))

    with programs.serving(["--http", "127.0.0.1:0", "--media-root", folder, "--media-root", scratch,
                           *arguments.daemon_flag]) as server:
        gpus = [d for d in programs.devices(server) if d["uuid"] and d["state"] == "READY"]
        say("host", "", {"cores": cores, "gpus": [gpu["name"] for gpu in gpus],
                         "simulated": "SIM_GPUS" in os.environ})
        library = Library(programs, server, film, height)
        measure_seeks("ours", lambda to: our_command(programs, many, minute, to, server, "auto"),
                      lambda count: our_seeks(library, count), arguments.seeks)
        watched = "viewers" in arguments.parts and "ours" in arguments.sides
        for viewers in arguments.viewers if watched else []:
            held = holds(library, viewers, arguments.seconds)
            say("ours", "viewers", {"count": viewers, "held": held})
            if not held:
                break

    def measure_ffmpeg(name: str, gpu: str | None) -> None:
        chance = random.Random(1)
        last = 3 if arguments.smoke else 300 // SEGMENT_SECONDS

        def seek(count: int) -> Json:
            return summarise([timed(ffmpeg_segment(programs, film, chance.randint(1, last), height,
                                                   gpu, scratch / "segment.mp4").run)
                              for _ in range(count)])
        measure_seeks(name, lambda to: ffmpeg_command(programs, many, minute, to, gpu), seek,
                      max(arguments.seeks // 10, 1))
    for gpu in gpus[:1]:
        measure_ffmpeg(FFMPEG_GPU, gpu["uuid"])
    measure_ffmpeg(FFMPEG_CPU, None)


def main() -> int:
    arguments = parse_arguments()
    folder = arguments.bin.resolve()
    programs = Programs(folder / "transcoded", folder / "transcode-cli", arguments.ffmpeg)
    with tempfile.TemporaryDirectory(prefix="transcoded-bench-") as scratch:
        try:
            run_all(programs, Path(scratch), arguments)
        except (Failed, OSError) as failure:
            print(f"play: {failure}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
