"""Pictures that are the same on every machine, so that their VMAF can be written down."""

import numpy as np

FRAMES = 4


def _noise(shape, seed, amplitude):
    """From a hash, which no version of numpy changes."""
    state = np.arange(np.prod(shape), dtype=np.uint32) + np.uint32(seed << 20)
    for _ in range(2):
        state = (state ^ (state >> 15)) * np.uint32(0x2C1B3C6D)
    return ((state >> 16) % (2 * amplitude + 1)).astype(int).reshape(shape) - amplitude


def _blur(luma):
    return sum(np.roll(luma, (y, x), (1, 2)) for y in (-1, 0, 1) for x in (-1, 0, 1)) // 9


def reference(width, height):
    """10-bit luma: moving texture and edges, beside a slope and a flat area."""
    y, x = np.mgrid[:height, :width]
    texture = _blur(_blur(_noise((1, height, width), 1, 500)))[0] + 150 * ((x // 13 + y // 9) % 2)
    moving = np.stack([np.roll(texture, frame * frame // 2 + frame % 2, 1)
                       for frame in range(FRAMES)])
    calm = np.where(y < height // 2, 700 + x // 5, 880)
    return np.clip(np.where(x < 2 * width // 3, 400 + moving, calm), 64, 940)


DISTORTIONS = {
    "blur": _blur,
    "noise": lambda luma: luma + _noise(luma.shape, 2, 60),
    "bands": lambda luma: luma // 128 * 128 + 64,
    "sharpen": lambda luma: np.clip(luma + (luma - _blur(luma)) // 2 + _noise(luma.shape, 3, 150),
                                    0, 1023),
}


def write_y4m(path, luma, depth):
    _, height, width = luma.shape
    sample = "<u2" if depth > 8 else "u1"
    chroma = np.full(2 * -(-height // 2) * -(-width // 2), 1 << depth - 1, sample)
    layout = "420p10" if depth > 8 else "420jpeg"
    with open(path, "wb") as file:
        file.write(f"YUV4MPEG2 W{width} H{height} F25:1 Ip A1:1 C{layout}\n".encode())
        for frame in luma >> 10 - depth:
            file.write(b"FRAME\n" + frame.astype(sample).tobytes() + chroma.tobytes())
    return path
