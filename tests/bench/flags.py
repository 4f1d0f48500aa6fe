"""The flags that the benchmarks of live streams, play on demand and frames share."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from workloads import SIDES


def new_parser(description: str | None, parts: Sequence[str] = ()) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--bin", type=Path, default=Path(__file__).resolve().parent / "../../build/bin",
        help="the folder of transcoded and transcode-cli (default: build/bin)")
    add("--ffmpeg", type=Path, default=Path("ffmpeg"), help="the ffmpeg to compare with")
    add("--inputs", type=Path, help="a folder of inputs; what it lacks is made there and kept")
    add("--source", type=Path, nargs="+", default=[], metavar="CLIP",
        help="clips to make the inputs from (default: a noisy test pattern)")
    add("--sides", nargs="+", choices=SIDES, default=SIDES, help="what to measure (default: all)")
    if parts:
        add("--parts", nargs="+", choices=parts, default=parts, help="default: both")
    add("--smoke", action="store_true", help="tiny inputs, to try the benchmark itself")
    return parser


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    arguments = parser.parse_args()
    if arguments.smoke and arguments.inputs:
        parser.error("--smoke makes its own inputs, which must not be mixed with real ones")
    return arguments
