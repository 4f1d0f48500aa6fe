"""Times the workloads on each side."""

import contextlib
import json
import shutil
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import memory
import quality
import report
from inputs import CLIPS, MINUTE
from programs import Command, Failed, Json, Programs, run_batch
from workloads import FFMPEG_CPU, FFMPEG_GPU, OURS, Kind, Workload, ffmpeg_command, our_command


def _route(result: Json) -> str:
    stages = " > ".join(filter(None, (result[key] for key in ("decoder", "converter", "encoder"))))
    return f"{','.join(result['devices'])}: {stages}"


@dataclass
class Bench:
    programs: Programs
    inputs: Path
    outputs: Path
    daemon_flags: Sequence[object]
    sides: Sequence[str]
    repeats: int
    judges_quality: bool
    device: str
    # The running daemon's address and its GPUs.
    server: str = ""
    gpus: list[Json] = field(default_factory=list)

    def measure(self, workload: Workload, earlier: dict[str, Json]) -> Json:
        """`earlier` stands in for FFmpeg's sides that are not run now."""
        sides = {name: {**side, "earlier": True} for name, side in earlier.items() if name != OURS}
        timed = []
        for name in self.sides:
            if (name == FFMPEG_GPU and not self.gpus) or (name == FFMPEG_CPU and workload.nvenc):
                continue
            sides[name] = self._best_trial(workload, name)
            if "seconds" in sides[name]:
                timed.append(name)
        has_pictures = workload.kind not in (Kind.SPRITES, Kind.SHOTS, Kind.SCORES)
        if self.judges_quality and timed and has_pictures:
            self._add_quality(workload, {name: sides[name] for name in timed})
        shutil.rmtree(self.outputs / workload.name, ignore_errors=True)
        return {"sides": sides, **report.conclude(workload, sides)}

    def measure_memory(self, one: Workload, streams: int) -> Json:
        """GPU memory for each further stream, from the peaks with one and with `streams`."""
        first_gpu = replace(self, gpus=self.gpus[:1], device=self.gpus[0]["id"])
        sides: dict[str, Json] = {}
        for name in (side for side in self.sides if side != FFMPEG_CPU):
            try:
                (low, few), (high, many) = (
                    first_gpu._peak(replace(one, inputs=(MINUTE,) * n), name) for n in (1, streams))
                if many <= few:
                    raise Failed(f"{streams} jobs ran as no more streams than one job did")
                each = (high - low) / (many - few)
                sides[name] = {"mib_each": each, "peak_mib": [low, high], "streams": [few, many]}
                report.say("memory", name, f"{each:8.0f} MiB for each further stream  "
                                           f"({low:.0f} MiB with {few}, {high:.0f} with {many})")
            except Failed as failure:
                sides[name] = {"error": str(failure)}
                report.say("memory", name, f"FAILED: {failure}")
        return {"sides": sides}

    def _peak(self, workload: Workload, side: str) -> tuple[float, int]:
        with contextlib.closing(memory.Card(self.gpus[0]["uuid"])) as card:
            if side != OURS:
                commands = self._commands(workload, side, "memory")
                return memory.peak(card, commands, lambda: len(commands))
            # A new daemon has nothing pooled. It may queue or split jobs, so its tasks are counted.
            with self.programs.serving(self.daemon_flags) as server:
                commands = replace(self, server=server)._commands(workload, side, "memory")
                return memory.peak(card, commands, lambda: sum(
                    device["running_tasks"] for device in self.programs.devices(server)))

    def _folder(self, workload: Workload, side: str, trial: object, job: int) -> Path:
        return self.outputs / workload.name / f"{side}-{trial}" / str(job)

    def _commands(self, workload: Workload, side: str, trial: object) -> list[Command]:
        """One for each job, each writing to an empty folder."""
        commands = []
        for job, name in enumerate(workload.inputs):
            source, folder = self.inputs / name, self._folder(workload, side, trial, job)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            if side == OURS:
                server = "private" if workload.cold else self.server
                command = our_command(self.programs, workload, source, folder, server, self.device)
            else:
                uuid = self.gpus[job % len(self.gpus)]["uuid"] if side == FFMPEG_GPU else None
                command = ffmpeg_command(self.programs, workload, source, folder, uuid)
            commands.append(command)
        return commands

    def _trial(self, workload: Workload, side: str, at_once: int) -> Json:
        batches = [run_batch(self._commands(workload, side, at_once), at_once)
                   for _ in range(self.repeats * workload.repeats)]
        trial: Json = {"at_once": at_once,
                       "seconds": statistics.median(batch.seconds for batch in batches),
                       "cpu_seconds": statistics.median(batch.cpu_seconds for batch in batches),
                       "machine_cpu_seconds": statistics.median(
                           batch.machine_cpu_seconds for batch in batches),
                       "samples": [batch.seconds for batch in batches]}
        if side == OURS:
            results = [json.loads(text) for batch in batches for text in batch.outputs]
            trial["stages"] = sorted(set(map(_route, results)))
            trial["notes"] = sorted({note for result in results for note in result["notes"]})
            trial["seconds_in_daemon"] = statistics.median(r["elapsed"] or 0 for r in results)
        return trial

    def _best_trial(self, workload: Workload, side: str) -> Json:
        trials, error = [], ""
        try:
            # One untimed clip fills the page cache and the driver's cache of compiled kernels.
            run_batch(self._commands(replace(workload, inputs=CLIPS[:1]), side, "warm-up"), 1)
        except Failed as failure:
            report.say(workload.name, side, f"FAILED: {failure}")
            return {"error": str(failure)}
        for at_once in workload.at_once:
            try:
                trials.append(self._trial(workload, side, at_once))
                report.say(workload.name, side, report.timing(trials[-1]))
            except Failed as failure:
                error = str(failure)
                report.say(workload.name, side, f"FAILED at {at_once} at once: {failure}")
        # FFmpeg may run out of sessions or memory at a high concurrency; we may not.
        if not trials or (error and side == OURS):
            return {"error": error}
        return {**min(trials, key=lambda trial: float(trial["seconds"])), "trials": trials}

    def _add_quality(self, workload: Workload, sides: dict[str, Json]) -> None:
        outputs = {
            self.inputs / name: {
                side: self._folder(workload, side, best["at_once"], job) / workload.kind.value
                for side, best in sides.items()}
            for job, name in enumerate(workload.inputs)}
        try:
            figures = quality.measure(self.programs, workload, outputs)
        except Failed as failure:
            report.say(workload.name, "quality", f"FAILED: {failure}")
            for side_figures in sides.values():
                side_figures["error"] = f"quality: {failure}"
            return
        for side, rungs in figures.items():
            sides[side]["quality"] = rungs
            for rung in rungs:
                report.say(workload.name, side, report.picture(rung))
