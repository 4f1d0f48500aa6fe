#!/usr/bin/env python3
"""Times transcoded beside FFmpeg's GPU and CPU paths, and checks that the quality is equal.

Needs only Python's standard library, our two programs and an ffmpeg.
"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import inputs
import report
from measuring import Bench
from programs import Command, Failed, Json, Programs
from workloads import SIDES, WORKLOADS, Workload

MEMORY = "memory"
NAMES = [*WORKLOADS, MEMORY]


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD",
        help=f"{', '.join(NAMES)} (default: all that this machine can run)")
    add("--bin", type=Path, default=Path(__file__).resolve().parent / "../../build/bin",
        help="the folder of transcoded and transcode-cli (default: build/bin)")
    add("--ffmpeg", type=Path, default=Path("ffmpeg"), help="the ffmpeg to compare with")
    add("--inputs", type=Path, help="a folder of inputs; what it lacks is made there and kept")
    add("--source", type=Path, nargs="+", default=[], metavar="CLIP",
        help="clips to make the inputs from (default: a noisy test pattern)")
    add("--sides", nargs="+", choices=SIDES, default=SIDES, help="what to time (default: all)")
    add("--baseline", type=Path, metavar="JSON", help="an earlier run, for the sides not timed")
    add("--repeats", type=count, default=1, help="runs to take the median of (default: 1)")
    add("--at-once", type=count, nargs="+", metavar="N", help="the concurrencies to try")
    add("--no-quality", action="store_true", help="do not measure PSNR and size")
    add("--device", default="auto", help="our side's --device; cpu also leaves out FFmpeg's GPU")
    add("--encoder", default="auto", help="our side's --encoder, except in av1 and nvenc-*")
    add("--daemon-flag", action="append", default=[], metavar="=FLAG",
        help="passed to the daemon, as in --daemon-flag=--gpus=0")
    add("--json", type=Path, metavar="FILE", help="where to write every figure")
    add("--smoke", action="store_true", help="tiny inputs, to try the benchmark itself")
    arguments = parser.parse_args()
    for name in set(arguments.workloads) - set(NAMES):
        parser.error(f"unknown workload {name}; there are {', '.join(NAMES)}")
    if arguments.smoke and arguments.inputs:
        parser.error("--smoke makes its own inputs, which must not be mixed with real ones")
    return arguments


def adjusted(name: str, arguments: argparse.Namespace) -> Workload:
    workload = replace(WORKLOADS["many" if name == MEMORY else name], encoder=arguments.encoder)
    if arguments.at_once and len(workload.inputs) > 1:
        workload = replace(workload, at_once=tuple(arguments.at_once))
    if arguments.device == "cpu":
        workload = replace(workload, target=workload.cpu_target)
    return workload.for_smoke_test() if arguments.smoke else workload


def describe_host(bench: Bench, devices: list[Json]) -> Json:
    host: Json = {
        "cores": len(os.sched_getaffinity(0)),
        "gpus": [gpu["name"] for gpu in bench.gpus],
        "simulated": "SIM_GPUS" in os.environ,
        "ffmpeg": Command([bench.programs.ffmpeg, "-version"]).run().stdout.split()[2],
        "devices": devices}
    print(f"{host['cores']} cores, {', '.join(host['gpus']) or 'no GPU'}, FFmpeg {host['ffmpeg']}")
    if host["simulated"]:
        print("The driver is simulated: these are not hardware figures.")
    return host


def run_all(bench: Bench, arguments: argparse.Namespace) -> dict[str, Json]:
    names = arguments.workloads or NAMES
    workloads = {name: adjusted(name, arguments) for name in names}
    baseline = json.loads(arguments.baseline.read_text())["workloads"] if arguments.baseline else {}
    needed = {inputs.CLIPS[0], *(name for w in workloads.values() for name in w.inputs)}
    inputs.make_missing(bench.programs, bench.inputs, sorted(needed), arguments.source,
                        arguments.smoke)
    results: dict[str, Json] = {}

    def run(name: str) -> None:
        workload = workloads[name]
        if workload.nvenc and not any(gpu["capabilities"]["encoders"] for gpu in bench.gpus):
            report.say(name, "skipped", "no GPU has NVENC")
        elif name == MEMORY and not bench.gpus:
            report.say(name, "skipped", "there is no GPU")
        elif name == MEMORY:
            results[name] = bench.measure_memory(workload, streams=3 if arguments.smoke else 7)
        else:
            results[name] = bench.measure(workload, baseline.get(name, {}).get("sides", {}))
        if arguments.json:
            arguments.json.write_text(json.dumps({"host": host, "workloads": results}, indent=1))

    # These two must not find a daemon already holding the GPU.
    alone = [name for name in workloads if name == MEMORY or workloads[name].cold]
    with bench.programs.serving(bench.daemon_flags) as bench.server:
        devices = bench.programs.devices(bench.server)
        bench.gpus = [d for d in devices if d["uuid"] and d["state"] == "READY"
                      and arguments.device in ("auto", d["id"], d["uuid"])]
        host = describe_host(bench, devices)
        for name in workloads:
            if name not in alone:
                run(name)
    for name in alone:
        run(name)
    return results


def main() -> int:
    arguments = parse_arguments()
    folder = arguments.bin.resolve()
    programs = Programs(folder / "transcoded", folder / "transcode-cli", arguments.ffmpeg)
    with tempfile.TemporaryDirectory(prefix="transcoded-bench-") as scratch:
        sources = (arguments.inputs or Path(scratch) / "inputs").resolve()
        flags = ["--media-root", sources, "--media-root", scratch, *arguments.daemon_flag]
        bench = Bench(programs, sources, Path(scratch) / "outputs", flags, arguments.sides,
                      arguments.repeats, not arguments.no_quality, arguments.device)
        try:
            results = run_all(bench, arguments)
        except (Failed, OSError) as failure:
            print(f"benchmark: {failure}", file=sys.stderr)
            return 1
    return int(any("error" in side for r in results.values() for side in r["sides"].values()))


if __name__ == "__main__":
    sys.exit(main())
