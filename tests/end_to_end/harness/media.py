"""Makes tiny media with ffmpeg, and inspects results with ffprobe."""

import functools
import hashlib
import json
import re
import subprocess

from harness import PATIENCE


def ffmpeg_for(arguments):
    """The build's own, or the system's for what conda-forge's lacks."""
    lacking = re.search("libtheora|libxvid|srt://|zscale", str(arguments))
    return "/usr/bin/ffmpeg" if lacking else "ffmpeg"


def ffmpeg(*arguments, level="error"):
    """Runs ffmpeg, which must succeed. Returns the CompletedProcess."""
    done = subprocess.run([ffmpeg_for(arguments), "-nostdin", "-y", "-v", level,
                           *map(str, arguments)], capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done


@functools.cache
def libavformat_version():
    """(major, minor) in the ffmpeg on PATH, which ./dev makes the one that the build uses."""
    found = re.search(rb"libavformat +(\d+)\. *(\d+)", ffmpeg("-version").stdout)
    return int(found[1]), int(found[2])


def ffprobe(path, *arguments):
    return json.loads(subprocess.check_output(
        ["ffprobe", "-v", "error", "-of", "json", *arguments, path], timeout=PATIENCE))


def container(path):
    """ffprobe's "format" section."""
    return ffprobe(path, "-show_format")["format"]


def streams(path, kind=None):
    """ffprobe's streams; `kind` is "video", "audio" or "subtitle"."""
    return [s for s in ffprobe(path, "-show_streams")["streams"] if kind in (None, s["codec_type"])]


def video(path):
    return streams(path, "video")[0]


def frames(path, stream="v:0"):
    """Every decoded frame of a stream."""
    return ffprobe(path, "-select_streams", stream, "-show_frames")["frames"]


def psnr(path, source):
    """In dB, frame by frame in order, against the source scaled to the same size."""
    graph = ("[0:v]settb=1,setpts=N[a];[1:v]settb=1,setpts=N[b];"
             "[b][a]scale2ref=flags=lanczos[b][a];[a][b]psnr")
    log = ffmpeg("-i", path, "-i", source, "-lavfi", graph, "-an", "-f", "null", "-", level="info")
    return float(re.search(rb"PSNR .* average:(\S+)", log.stderr)[1])


class Media:
    """Files that are made once in a run. Tests must not change them."""

    def __init__(self, folder):
        self.folder = folder

    def make(self, name, *arguments):
        """The file that `ffmpeg ARGUMENTS NAME` makes."""
        path = self.folder / hashlib.sha256(repr(arguments).encode()).hexdigest()[:12] / name
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            draft = path.with_name("draft-" + name)
            ffmpeg(*arguments, draft)
            draft.rename(path)
        return path

    def clip(self, name="clip.mp4", *options, size="320x180", seconds=1, rate=25, audio=True):
        """A test pattern in H.264 with a tone in AAC, unless ffmpeg's `options` say otherwise."""
        sound = ["-f", "lavfi", "-i", f"sine=r=48000:d={seconds}", "-c:a", "aac"] if audio else []
        return self.make(name, "-f", "lavfi", "-i", f"testsrc2=s={size}:r={rate}:d={seconds}",
                         *sound, "-c:v", "libx264", "-preset", "veryfast", "-g", rate,
                         "-pix_fmt", "yuv420p", *options)

    def counted(self, frames, samples):
        """Exactly so many frames at 25 a second, and samples at 48 kHz."""
        return self.make("counted.mov", "-f", "lavfi", "-i", f"testsrc2,trim=end_frame={frames}",
                         "-f", "lavfi", "-i", f"sine=r=48000,atrim=end_sample={samples}",
                         "-preset", "ultrafast", "-c:a", "pcm_s16le")
