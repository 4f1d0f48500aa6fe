"""Makes the inputs: 1080p30 H.264 at 6 Mbit/s, a keyframe every 2 s, with AAC stereo."""

from collections.abc import Sequence
from pathlib import Path

from programs import Programs

CLIPS = tuple(f"clip{n}.mp4" for n in range(6))
MINUTE = "60s.mp4"
FIVE_MINUTES = "300s.mp4"
ENCODED_MINUTE = "60s-encoded.mp4"
BROADCAST = "300s.ts"
LOGO = "logo.png"
SUBTITLES = "subtitles.srt"
REEL_SECONDS = 12


def _reel_arguments(sources: Sequence[Path], smoke: bool) -> list[object]:
    """Twelve seconds, shared equally between the sources."""
    width, height, bitrate = (320, 180, "300k") if smoke else (1920, 1080, "6M")
    frames = 30 * REEL_SECONDS
    # The noise gives a test pattern something like a camera's cost to code.
    synthetic = ["-f", "lavfi", "-i", f"testsrc2=s={width}x{height}:r=30,noise=alls=8:allf=t"]
    reads = [["-stream_loop", "-1", "-i", f"file:{path}"] for path in sources] or [synthetic]
    part = (f"scale={width}:{height},setsar=1,format=yuv420p,"
            f"trim=end_frame={-(-frames // len(reads))},setpts=N/30/TB")
    graph = "".join(f"[{n}:v:0]{part}[p{n}];" for n in range(len(reads)))
    graph += "".join(f"[p{n}]" for n in range(len(reads)))
    graph += f"concat=n={len(reads)},settb=1/30,setpts=N"
    return [*(word for read in reads for word in read), "-filter_complex", graph, "-an",
            "-map_metadata", -1, "-r", 30, "-frames:v", frames, "-c:v", "libx264",
            "-preset", "veryfast", "-b:v", bitrate, "-g", 60, "-sc_threshold", 0]


def make_missing(programs: Programs, folder: Path, names: Sequence[str], sources: Sequence[Path],
                 smoke: bool) -> None:
    """Makes those of `names` that `folder` lacks."""
    def make(name: str, arguments: Sequence[object]) -> Path:
        if not (folder / name).exists():
            print(f"making {name}", flush=True)
            programs.ffmpeg_command(*arguments, folder / f"draft-{name}").run()
            (folder / f"draft-{name}").rename(folder / name)
        return folder / name

    folder.mkdir(parents=True, exist_ok=True)
    make(LOGO, ["-f", "lavfi", "-i", "testsrc2=s=64x36,format=rgba,colorchannelmixer=aa=0.8",
                "-frames:v", 1])
    (folder / SUBTITLES).write_text("".join(
        f"{n + 1}\n00:{3 * n // 60:02}:{3 * n % 60:02},000 --> 00:{3 * n // 60:02}:"
        f"{3 * n % 60 + 2:02},500\nThis is line {n + 1} of a hundred subtitles.\n\n"
        for n in range(100)))
    for name in names:
        if (folder / name).exists():
            continue
        if name == ENCODED_MINUTE:
            make_missing(programs, folder, [MINUTE], sources, smoke)
            make(name, ["-i", folder / MINUTE, *"-c:v libx264 -preset veryfast -c:a copy".split()])
            continue
        reel = make("reel.mp4", _reel_arguments(sources, smoke))
        if name in CLIPS:
            seconds, read = 2, ["-ss", 2 * CLIPS.index(name)]
        else:
            seconds = 4 if smoke else 60 if name == MINUTE else 300
            read = ["-stream_loop", seconds // REEL_SECONDS]
        make(name, [*read, "-i", reel, "-f", "lavfi",
                    "-i", f"sine=440:r=48000:d={seconds}", "-frames:v", 30 * seconds,
                    "-c:v", "copy", "-c:a", "aac", "-ac", 2, "-b:a", "128k"])
