"""Videos in which each picture shows its own number, so a test can tell which frame is which."""

from fractions import Fraction

from harness.media import ffmpeg, ffprobe

BITS = 12


def numbered_clip(media, name="numbered.mp4", *options, seconds=60, rate=2, gop=4, x264="",
                  retime="null", audio=False):
    """Frame N shows N in black and white stripes. `retime` is a filter that may drop or move it."""
    picture = (f"color=s={BITS}x2:r={rate}:d={seconds},format=gray,"
               f"geq=lum='255*mod(floor(N/pow(2,X)),2)',scale={BITS * 16}:64:flags=neighbor,"
               f"setsar=1,format=yuv420p,{retime}")
    sound = ["-f", "lavfi", "-i", f"sine=r=8000:d={seconds}", "-c:a", "aac"] if audio else []
    return media.make(name, "-f", "lavfi", "-i", picture, *sound, "-fps_mode", "passthrough",
                      "-c:v", "libx264", "-preset", "veryfast", "-g", gop,
                      "-x264-params", f"scenecut=0:b-adapt=0:{x264}", *options)


def numbers(path):
    """The number in each picture of a video, a still, or stills named by a pattern."""
    done = ffmpeg("-i", path, "-map", "0:v", "-fps_mode", "passthrough", "-vf",
                  f"scale={BITS}:1:flags=area,format=gray,settb=1,setpts=N",
                  "-enc_time_base", 1, "-f", "rawvideo", "-")
    assert not done.stderr
    rows = (done.stdout[at:at + BITS] for at in range(0, len(done.stdout), BITS))
    return [sum(1 << bit for bit, level in enumerate(row) if level > 127) for row in rows]


def timed_numbers(path):
    """(seconds, number) for each picture of a video, in the order shown."""
    found = ffprobe(path, "-select_streams", "v:0", "-show_entries", "frame=pts:stream=time_base")
    tick = Fraction(found["streams"][0]["time_base"])
    times = [frame["pts"] * tick for frame in found["frames"]]
    shown = numbers(path)
    assert len(times) == len(shown) and times == sorted(set(times))
    return list(zip(times, shown))
