"""Cuts footage into reels whose shots begin at known frames, and scores a detector on them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from programs import Failed, Programs

RATE = 25
SHORTEST_TAKE = 60
LONGEST_CLIP = 400
KINDS = ("cut", "fade", "dissolve")


@dataclass(frozen=True)
class Take:
    """Frames of a clip that have no cut of their own."""
    path: Path
    first: int
    length: int


@dataclass(frozen=True)
class Boundary:
    """The next shot may be said to begin at any frame from `first` to `last`."""
    kind: str
    first: int
    last: int


def takes_of(programs: Programs, clip: Path, own_cuts: Sequence[int], folder: Path) -> list[Take]:
    """From a small copy, in which every frame of the clip is one frame."""
    copy = folder / f"{clip.name}.mkv"
    programs.ffmpeg_command(
        "-i", f"file:{clip}", "-map", "0:v:0", "-frames:v", LONGEST_CLIP, "-vf",
        "scale=640:360:force_original_aspect_ratio=increase:out_range=tv,crop=640:360,setsar=1,"
        f"format=yuv420p,settb=1/{RATE},setpts=N", "-r", RATE, "-c:v", "libx264",
        "-preset", "ultrafast", "-crf", 16, "-g", 10, copy).run()
    listing = programs.ffmpeg_command("-i", copy, "-c", "copy", "-f", "framecrc", "-").run().stdout
    frames = sum(not line.startswith("#") for line in listing.splitlines())
    ends = [0, *sorted(cut for cut in own_cuts if cut < frames), frames]
    return [Take(copy, first, end - first) for first, end in zip(ends, ends[1:])
            if end - first >= SHORTEST_TAKE]


def _pan(chance: random.Random, length: int) -> str:
    """Across one and a half widths of the picture, at up to a fifth of a width in each frame."""
    frames = chance.randint(8, 30)
    done = f"clip((n-{chance.randint(0, max(length - frames, 0))})/{frames},0,1)"
    across = done if chance.random() < 0.5 else f"(1-{done})"
    return f"crop=256:144:x='384*{across}':y='{chance.randint(0, 150)}+60*{done}'"


def _flash(chance: random.Random, at: int) -> str:
    lit = f"enable='between(n,{at},{at + chance.randint(0, 2)})'"
    return chance.choice([
        f"eq=brightness={chance.uniform(0.2, 0.7):.2f}:{lit}",
        f"drawbox=c=white:t=fill:{lit}",
        f"eq=eval=frame:brightness='gte(n,{at})*0.8*exp(({at}-n)/{chance.uniform(1, 3):.1f})'"])


def make_reel(programs: Programs, takes: Sequence[Take], seed: int, shots: int,
              path: Path) -> list[Boundary]:
    """A third of its shots have a flash, and a third a fast pan. Neighbours are of two clips."""
    if len({take.path for take in takes}) < 2:
        raise Failed(f"a reel needs two clips that each have a shot of {SHORTEST_TAKE} frames")
    chance = random.Random(seed)
    joins = chance.choices(["cut", "black", "white", "dissolve"], [12, 3, 1, 3], k=shots - 1)
    # The frames that each join takes from the shots on its two sides.
    spans = [0 if join == "cut" else chance.randint(6, 24 if join == "dissolve" else 16)
             for join in joins]
    steady = f"settb=1/{RATE},setpts=N,fps={RATE}"
    inputs: list[object] = []
    graph, boundaries, total, last = [], [], 0, None
    for n, (join, before, after) in enumerate(zip(["", *joins], [0, *spans], [*spans, 0])):
        take = last = chance.choice([one for one in takes if not last or one.path != last.path])
        length = min(take.length, before + chance.randint(12, 50) + after)
        first = take.first + chance.randint(0, take.length - length)
        inputs += ["-threads", 1, "-ss", first / RATE, "-i", take.path]
        filters = [f"trim=end_frame={length}", steady]
        filters += [_pan(chance, length)] * (chance.random() < 1 / 3) + ["scale=320:180,setsar=1"]
        if chance.random() < 1 / 3:
            filters.append(_flash(chance, chance.randint(before + 4, length - after - 7)))
        if join in ("black", "white"):
            filters.append(f"fade=in:0:{before}:c={join}")
        if after and joins[n] != "dissolve":
            filters.append(f"fade=out:{length - after}:{after}:c={joins[n]}")
        graph.append(f"[{n}:v]{','.join(filters)},format=yuv420p[{'s' if n else 'r'}{n}]")
        if join == "dissolve":
            total -= before
            boundaries.append(Boundary(join, total, total + before))
            graph.append(f"[r{n - 1}][s{n}]xfade=duration={before / RATE}:offset={total / RATE},"
                         f"{steady}[r{n}]")
        elif join:
            boundaries.append(Boundary("fade" if before else "cut", total - before, total + before))
            graph.append(f"[r{n - 1}][s{n}]concat,{steady}[r{n}]")
        total += length
    programs.ffmpeg_command(*inputs, "-filter_complex", ";".join(graph), "-map", f"[r{shots - 1}]",
                            "-pix_fmt", "yuv420p", "-c:v", "libx264", "-preset", "veryfast",
                            "-crf", 23, path).run()
    return boundaries


@dataclass
class Tally:
    """Of one detector, over any number of reels."""
    found: list[str]
    missed: list[str]
    false: int = 0

    def add(self, truth: Sequence[Boundary], frames: Sequence[int]) -> None:
        """A second report within one fade is false."""
        hits = 0
        for boundary in truth:
            hit = any(boundary.first <= frame <= boundary.last for frame in frames)
            (self.found if hit else self.missed).append(boundary.kind)
            hits += hit
        self.false += len(frames) - hits

    @property
    def f1(self) -> float:
        return 2 * len(self.found) / max(2 * len(self.found) + len(self.missed) + self.false, 1)
