"""Makes reels whose shots begin at known frames, from scenes of seeded noise."""

import numpy as np

WIDTH, HEIGHT, RATE = 128, 72, 25


def _scene(chance):
    """Four pictures wide and two high, in YCbCr. Like a photograph, it has detail at every size."""
    rows, columns = np.meshgrid(np.fft.fftfreq(2 * HEIGHT), np.fft.rfftfreq(4 * WIDTH),
                                indexing="ij")
    spectrum = np.fft.rfft2(chance.normal(size=(3, 2 * HEIGHT, 4 * WIDTH)))
    planes = np.fft.irfft2(spectrum / (np.hypot(rows, columns) + 0.01) ** 1.7)
    planes = (planes - planes.mean((1, 2), keepdims=True)) / planes.std((1, 2), keepdims=True)
    spread = [chance.uniform(12, 40), *chance.uniform(2, 12, 2)]
    mean = [chance.uniform(70, 160), *chance.uniform(118, 138, 2)]
    return (planes * np.reshape(spread, (3, 1, 1)) + np.reshape(mean, (3, 1, 1))).astype(np.float32)


def shot(chance, length, pan=False):
    """The camera drifts. In a pan it also moves by up to a sixth of the picture in each frame."""
    scene, speed = _scene(chance), np.full(length, chance.uniform(0, 1))
    if pan:
        begin = chance.integers(0, length - 10)
        speed[begin:begin + 10] = chance.uniform(10, WIDTH / 6)
    lefts = np.minimum(np.cumsum(speed).astype(int), 3 * WIDTH)
    tops = np.linspace(*chance.uniform(20, 40, 2), length).astype(int)
    return np.stack([scene[:, y:y + HEIGHT, x:x + WIDTH] for x, y in zip(lefts, tops)])


def flash(chance, frames, at):
    """It is white or only bright, and ends at once or dies away."""
    gains = [[255] * chance.integers(1, 4), [chance.uniform(40, 120)] * chance.integers(1, 3),
             [200, 100, 50, 25, 12]][chance.integers(3)]
    frames[at:at + len(gains), 0] += np.reshape(gains, (-1, 1, 1))


def mix(first, second, length):
    weights = np.reshape(np.arange(1, length + 1) / (length + 1), (-1, 1, 1, 1))
    return first * (1 - weights) + second * weights


def blank(level):
    return np.reshape([level, 128, 128], (3, 1, 1))


def reel(seed, shots):
    """The frames, and for each shot but the first the range in which it may be said to begin."""
    chance = np.random.default_rng(seed)
    parts, truth = [], []
    for number in range(shots):
        frames = shot(chance, chance.integers(46, 70), pan=chance.random() < 1 / 3)
        if chance.random() < 1 / 3:
            flash(chance, frames, chance.integers(18, len(frames) - 24))
        frames = np.clip(frames, 16, 235)
        join = chance.choice(["cut", "black", "white", "dissolve"], p=[0.6, 0.15, 0.1, 0.15])
        span, total = chance.integers(6, 16), sum(map(len, parts))
        if number and join == "cut":
            truth.append(range(total, total + 1))
        elif number and join == "dissolve":
            parts[-1][-span:] = mix(parts[-1][-span:], frames[:span], span)
            frames = frames[span:]
            truth.append(range(total - span, total + 1))
        elif number:
            between = blank(16 if join == "black" else 235)
            parts[-1][-span:] = mix(parts[-1][-span:], between, span)
            frames[:span] = mix(between, frames[:span], span)
            truth.append(range(total - span, total + span + 1))
        parts.append(frames)
    return np.concatenate(parts), truth


def encode(media, name, frames, *options, rate=RATE):
    """`name` must tell the frames from any others, since a file is made only once."""
    raw = media.folder / f"{name}.yuv"
    if not raw.exists():
        np.clip(frames, 0, 255).astype(np.uint8).tofile(raw)
    return media.make(name, "-f", "rawvideo", "-pix_fmt", "yuv444p", "-r", rate,
                      "-s", f"{frames.shape[3]}x{frames.shape[2]}", "-i", raw, *options,
                      "-c:v", "libx264", "-preset", "veryfast", "-g", 40, "-sc_threshold", 0,
                      *(() if "-pix_fmt" in options else ("-pix_fmt", "yuv420p")))


def f1_score(truth, found):
    """A second report within one transition is false."""
    hits = sum(any(frame in allowed for frame in found) for allowed in truth)
    return 2 * hits / (len(truth) + len(found))
