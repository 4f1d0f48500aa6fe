"""Writes H.264 in which each field is a picture of its own, which x264 cannot.

Every macroblock is PCM, so the slice types only give the stream its order.
"""

import re

import numpy as np

WIDTH, HEIGHT, RATE = 256, 160, 25
# Frames are coded as 2 0 1 5 3 4..., and every second of those groups begins an open GOP.
GROUP = 3
SLICE_TYPE = {"P": 0, "B": 1, "I": 2}
PCM_MACROBLOCK = {"P": 30, "B": 48, "I": 25}


def _ue(value):
    return f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1)


def _padded(bits):
    bits += "0" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8, "big")


def _nal(header, payload):
    return b"\0\0\0\1" + bytes([header]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", payload)


def _entry_point():
    """The parameter sets of Main profile at level 3, and a recovery point."""
    vui = f"00001{1:032b}{2 * RATE:032b}100011" + "".join(map(_ue, (0, 0, 10, 10, 1, 3)))
    sps = (f"{77:08b}{0:08b}{30:08b}"
           + "".join(map(_ue, (0, 4, 0, 4, 2))) + "0"
           + _ue(WIDTH // 16 - 1) + _ue(HEIGHT // 32 - 1) + "00101" + vui + "1")
    return (_nal(0x67, _padded(sps)) + _nal(0x68, _padded("1100111000111000" + "1"))
            + _nal(0x06, b"\6\1\xc4\x80"))


def _field(planes, kind, frame_num, shown, bottom):
    bits = _ue(0) + _ue(SLICE_TYPE[kind]) + _ue(0)
    bits += f"{frame_num:08b}1{bottom}{2 * shown + bottom:08b}"
    # The default reference lists and marking, and no change of quantiser.
    bits += {"I": "0", "P": "000", "B": "1000"}[kind] + _ue(0)
    payload = b""
    for row, column in np.ndindex(HEIGHT // 32, WIDTH // 16):
        payload += _padded(bits + _ue(0) * (kind != "I") + _ue(PCM_MACROBLOCK[kind]))
        bits = ""
        for plane, side in zip(planes, (16, 8, 8)):
            payload += plane[bottom::2][row * side:, column * side:][:side, :side].tobytes()
    return _nal(0x01 if kind == "B" else 0x61, payload + b"\x80")


def field_coded(footage, name, frames=24, skipped_fields=0):
    """Numbered frames from within a broadcast: the first two are shown before the first keyframe.
    Each field is a packet with its own time."""
    raw = footage.clip("fields.yuv", frames=frames, size=f"{WIDTH}x{HEIGHT}", codec=())
    pictures = np.fromfile(raw, np.uint8).reshape(frames, -1)
    stream = b""
    for coded in range(frames):
        group, place = divmod(coded, GROUP)
        shown = coded - 1 if place else coded + GROUP - 1
        luma, chroma = np.split(pictures[shown], [WIDTH * HEIGHT])
        planes = luma.reshape(HEIGHT, WIDTH), *chroma.reshape(2, HEIGHT // 2, WIDTH // 2)
        kinds = "BB" if place else "PP" if group % 2 else "IP"
        stream += _entry_point() * (kinds == "IP")
        for bottom, kind in enumerate(kinds):
            stream += _field(planes, kind, group + bool(place), shown, bottom)
    tick = f"/{2 * RATE}/TB"
    times = (f"setts=pts=(N+if(mod(floor(N/2)\\,{GROUP})\\,0\\,{2 * GROUP})){tick}:dts=N{tick}"
             f":duration=1{tick}")
    broadcast = footage.make("fields.ts", "-i", footage.write(f"{frames} fields.h264", stream),
                             "-c", "copy", "-bsf:v", times)
    return footage.make(name, "-copyts", "-i", broadcast, "-c", "copy", "-copyinkf",
                        "-bsf:v", f"noise=drop=lt(n\\,{skipped_fields})")
