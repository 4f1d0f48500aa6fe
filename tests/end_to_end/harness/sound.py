"""Listens to results."""

import re

import numpy as np

from harness.media import ffmpeg


def samples(path, rate=48000, track=0):
    """One track, mixed to mono."""
    done = ffmpeg("-i", path, "-map", f"0:a:{track}", "-ac", 1, "-ar", rate, "-f", "f32le", "-")
    return np.frombuffer(done.stdout, np.float32)


def pitch(path, track=0):
    """The strongest frequency, in whole tens of Hz."""
    heard = samples(path, 8000, track)
    return round(np.argmax(abs(np.fft.rfft(heard))) * 8000 / len(heard), -1)


def loudness(path, track=0):
    """(LUFS, dBTP), as FFmpeg's ebur128 finds them."""
    log = ffmpeg("-i", path, "-map", f"0:a:{track}", "-af", "ebur128=peak=true:framelog=verbose",
                 "-f", "null", "-", level="info").stderr
    return tuple(float(re.findall(name + rb": +(\S+) ", log)[-1]) for name in (rb"\n +I", rb"Peak"))
