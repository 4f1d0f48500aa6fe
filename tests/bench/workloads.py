"""What is measured, and each side's command for it."""

import enum
from dataclasses import dataclass, replace
from pathlib import Path

from inputs import BROADCAST, CLIPS, ENCODED_MINUTE, FIVE_MINUTES, LOGO, MINUTE, SUBTITLES
from programs import Command, Programs

OURS, FFMPEG_GPU, FFMPEG_CPU = SIDES = ("ours", "ffmpeg-gpu", "ffmpeg-cpu")

# The frame shown at each whole second, and the colours that a JPEG is taken to have.
EACH_SECOND = "fps=1:round=up"
JPEG_COLOURS = "in_color_matrix=bt709:out_color_matrix=bt601:out_range=full,format=yuvj420p"


class Kind(enum.Enum):
    """The value is the output's name."""

    VIDEO = "out.mp4"
    STILLS = "%05d.jpg"
    LADDER = "out.m3u8"
    SPRITES = "thumbs.vtt"
    SHOTS = "shots.json"
    SCORES = "scores.json"


@dataclass(frozen=True)
class Workload:
    name: str
    # One job for each.
    inputs: tuple[str, ...]
    # How many times as fast as FFmpeg's better path we aim to be.
    target: float | None = None
    # The same without a GPU.
    cpu_target: float | None = None
    # Each side is timed at each of these, and its best counts.
    at_once: tuple[int, ...] = (1,)
    # Multiplies --repeats, for what is too short to time once.
    repeats: int = 1
    kind: Kind = Kind.VIDEO
    heights: tuple[int, ...] = (360,)
    # Stills are of every frame, and not of one a second.
    every_frame: bool = False
    # A ladder also has a 180p still a second and a poster, from the same decode.
    with_stills: bool = False
    # The pictures get a logo and a hundred subtitles.
    burn_in: bool = False
    nvenc: bool = False
    av1: bool = False
    # Our side starts and stops a daemon of its own in each job.
    cold: bool = False
    # Our side's --encoder.
    encoder: str = "auto"

    @property
    def quality_standard(self) -> str:
        return FFMPEG_GPU if self.nvenc else FFMPEG_CPU

    @property
    def frame_filter(self) -> str:
        return EACH_SECOND if self.kind == Kind.STILLS and not self.every_frame else "null"

    def drawing_filters(self, source: Path) -> str:
        """What follows FFmpeg's scaler. The files lie beside the source."""
        if not self.burn_in:
            return ""
        # Left alone, the logo would pull the video into full range.
        return (f",subtitles='{source.with_name(SUBTITLES)}'[text];movie='{source.with_name(LOGO)}'"
                ",scale=out_range=tv,format=yuva420p[logo];[text][logo]overlay=0:0")

    def for_smoke_test(self) -> "Workload":
        return replace(self, inputs=self.inputs[:2], repeats=1, at_once=self.at_once[:1],
                       heights=tuple(height // 120 * 18 + 54 for height in self.heights))


_PLAIN = [
    Workload("one-clip", CLIPS[:1], target=1.8, repeats=5),
    Workload("clips", CLIPS * 8, target=4, at_once=(8, 16)),
    Workload("many", (MINUTE,) * 14, target=2, at_once=(7, 14)),
    Workload("long", (FIVE_MINUTES,), target=5.5, cpu_target=0.95),
]
_LADDER = Workload("ladder", (MINUTE,), target=5, kind=Kind.LADDER, heights=(720, 480, 360))
WORKLOADS = {workload.name: workload for workload in [
    *_PLAIN,
    Workload("long-ts", (BROADCAST,), target=3.5),
    Workload("burn-in", (FIVE_MINUTES,), target=4, burn_in=True),
    Workload("sprites", (FIVE_MINUTES,), kind=Kind.SPRITES, heights=(90,)),
    Workload("shots", (FIVE_MINUTES,), target=4, kind=Kind.SHOTS),
    Workload("score", (ENCODED_MINUTE,), kind=Kind.SCORES),
    Workload("full-size", (MINUTE,), target=5, heights=(1080,)),
    Workload("stills", (FIVE_MINUTES,), target=4, kind=Kind.STILLS, heights=(180,)),
    Workload("every-frame", (MINUTE,), target=3, kind=Kind.STILLS, heights=(1080,),
             every_frame=True),
    _LADDER,
    replace(_LADDER, name="ladder-and-stills", target=None, with_stills=True),
    Workload("av1", (MINUTE,), target=1.1, heights=(720,), av1=True),
    # Four at once stays within a GeForce card's cap on sessions.
    *(replace(w, name=f"nvenc-{w.name}", nvenc=True, target=None,
              at_once=(4, *w.at_once) if len(w.inputs) > 1 else w.at_once) for w in _PLAIN),
    Workload("cold-start", CLIPS[:1], target=0.8, repeats=5, cold=True),
]}


def reference_of(source: Path) -> Path:
    """A clip, which only warms up, is scored against itself."""
    return source.with_name(MINUTE) if source.name == ENCODED_MINUTE else source


def our_command(programs: Programs, workload: Workload, source: Path, folder: Path, server: str,
                device: str) -> Command:
    run = [programs.cli, "run", source, folder / workload.kind.value]
    where = ["--json", "--server", server, "--device", device]
    if workload.kind == Kind.SHOTS:
        return Command([*run, "--shots", *where])
    if workload.kind == Kind.SCORES:
        return Command([*run, "--reference", reference_of(source), *where])
    heights = ",".join(map(str, workload.heights))
    encoder = ["--preset", "fast", "--quality", 23]
    if workload.av1:
        encoder = ["--codec", "av1", "--encoder", "software", "--preset", "fast", "--quality", 32]
    flags = {Kind.VIDEO: ["--height", heights, *encoder],
             Kind.STILLS: ["--height", heights, *([] if workload.every_frame else ["--fps", 1])],
             Kind.SPRITES: ["--height", heights, "--sprites", 10],
             Kind.LADDER: ["--ladder", heights, "--keyframe-interval", 2, *encoder]}[workload.kind]
    named = [] if workload.av1 or workload.nvenc else ["--encoder", workload.encoder]
    flags += named
    if workload.burn_in:
        flags += ["--overlay", f"{source.with_name(LOGO)},at=top-left,margin=0",
                  "--burn-subtitles", source.with_name(SUBTITLES)]
    if workload.with_stills:
        flags += ["--also", folder / Kind.STILLS.value, "--height", 180, "--fps", 1, *named,
                  "--also", folder / "poster.jpg", *named]
    return Command([*run, *flags, *where])


def _ffmpeg_filters(workload: Workload, height: int, on_gpu: bool) -> str:
    if not on_gpu:
        scale = f"scale=-2:{height}"
    elif workload.nvenc:
        scale = f"scale_cuda=-2:{height}"
    else:
        scale = f"scale_cuda=-2:{height},hwdownload,format=nv12"
    if workload.kind == Kind.SPRITES:
        return f"fps=1/10:round=up,{scale},tile=10x3"
    if workload.kind != Kind.STILLS:
        return scale
    return f"{workload.frame_filter},{scale}{',scale=' if on_gpu else ':'}{JPEG_COLOURS}"


def ffmpeg_command(programs: Programs, workload: Workload, source: Path, folder: Path,
                   gpu_uuid: str | None) -> Command:
    """FFmpeg's GPU path on that card, or its CPU path."""
    on_gpu = gpu_uuid is not None
    rungs = range(len(workload.heights))
    graph = f"[0:v]split={len(rungs)}" + "".join(f"[s{n}]" for n in rungs)
    arguments: list[object] = ["-hwaccel", "cuda", "-hwaccel_output_format", "cuda"] * on_gpu
    arguments += ["-i", source]
    env = {"CUDA_VISIBLE_DEVICES": gpu_uuid} if gpu_uuid else {}
    if workload.kind == Kind.SHOTS:
        # scdet runs on the host, so the GPU gives it small pictures.
        shrink = "scale_cuda=-2:180,hwdownload,format=nv12," * on_gpu
        arguments += ["-an", "-vf", f"{shrink}scdet", "-f", "null", "-"]
        return replace(programs.ffmpeg_command(*arguments), env=env)
    if workload.kind == Kind.SCORES:
        # Few builds have libvmaf. XPSNR is far cheaper, and runs on the host.
        arguments += [*["-hwaccel", "cuda", "-hwaccel_output_format", "cuda"] * on_gpu,
                      "-i", reference_of(source)]
        planar = "hwdownload,format=nv12," * on_gpu + "format=yuv420p"
        arguments += ["-lavfi", f"[0:v]{planar}[a];[1:v]{planar}[b];[b][a]xpsnr", "-an",
                      "-f", "null", "-"]
        return replace(programs.ffmpeg_command(*arguments), env=env)
    for n, height in enumerate(workload.heights):
        filters = _ffmpeg_filters(workload, height, on_gpu) + workload.drawing_filters(source)
        graph += f";[s{n}]{filters}[v{n}]"
        arguments += ["-map", f"[v{n}]"]
    stills = Workload("stills", workload.inputs, kind=Kind.STILLS)
    for label, height in [("stills", 180), ("poster", 1080)] * workload.with_stills:
        first = "trim=end_frame=1," if label == "poster" else ""
        graph += f";[0:v]{first}{_ffmpeg_filters(stills, height, on_gpu)}[{label}]"
    arguments += ["-filter_complex", graph]

    if workload.kind in (Kind.STILLS, Kind.SPRITES):
        arguments += ["-q:v", 3]
    elif workload.av1:
        arguments += "-c:v libsvtav1 -preset 10 -crf 32 -map 0:a -c:a copy".split()
    elif workload.nvenc and on_gpu:
        arguments += "-c:v h264_nvenc -preset p3 -bf 2 -spatial-aq 1 -rc vbr -cq 23 -b:v 0".split()
        arguments += "-map 0:a -c:a copy".split()
    else:
        arguments += "-c:v libx264 -preset veryfast -crf 23 -map 0:a -c:a copy".split()

    if workload.kind == Kind.LADDER:
        variants = " ".join(["a:0,agroup:sound", *(f"v:{n},agroup:sound" for n in rungs)])
        # -maxrate caps nothing here. The playlist leaves out a rung that declares no rate.
        arguments += ["-g", 60, "-sc_threshold", 0, "-maxrate", "50M", "-f", "hls", "-hls_time", 4,
                      "-hls_segment_type", "fmp4", "-hls_playlist_type", "vod",
                      "-var_stream_map", variants, "-master_pl_name", workload.kind.value,
                      folder / "rung%v.m3u8"]
    else:
        sprites = workload.kind == Kind.SPRITES
        arguments += [folder / ("sheet-%03d.jpg" if sprites else workload.kind.value)]
    if workload.with_stills:
        arguments += ["-map", "[stills]", "-q:v", 3, folder / Kind.STILLS.value,
                      "-map", "[poster]", "-q:v", 3, "-update", 1, folder / "poster.jpg"]
    command = programs.ffmpeg_command(*arguments)
    return replace(command, env=env)
