"""Looks at results."""

import numpy as np

from harness.media import ffmpeg, video

# So fine a quality that the encoder hides no fault.
FINE = ("--quality", 1, "--preset", "fast")


def rgb_frames(path, *options):
    """Every picture, as an array of frames, rows, columns and R, G, B."""
    size = video(path)
    done = ffmpeg("-i", path, "-map", "0:v:0", "-fps_mode", "passthrough", *options, "-sws_flags",
                  "accurate_rnd+full_chroma_int", "-pix_fmt", "rgb24", "-f", "rawvideo", "-")
    return np.frombuffer(done.stdout, np.uint8).reshape(-1, size["height"], size["width"], 3)


def decibels(one, other):
    """The PSNR of two arrays of bytes."""
    return 10 * np.log10(255 ** 2 / max(np.mean((one.astype(float) - other) ** 2), 1e-6))


def planes(path, *options):
    """Every sample of every picture, in YUV 4:2:0, after ffmpeg's `options`."""
    done = ffmpeg("-i", path, *options, "-an", "-sn", "-fps_mode", "passthrough", "-pix_fmt",
                  "yuv420p", "-f", "rawvideo", "-")
    return np.frombuffer(done.stdout, np.uint8)
