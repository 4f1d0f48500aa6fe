"""Writes Blu-ray subtitles, which ffmpeg cannot."""

import struct


def _segment(seconds, kind, body):
    return b"PG" + struct.pack(">IIBH", int(seconds * 90000), 0, kind, len(body)) + body


def white_boxes(canvas, cues):
    """A .sup file. Each cue is (start, end, x, y, width, height)."""
    data = b""
    for number, (start, end, x, y, width, height) in enumerate(cues):
        head = struct.pack(">HHBH", *canvas, 0x10, 2 * number)
        rows = (b"\0" + struct.pack(">HB", 0xC000 | width, 1) + b"\0\0") * height
        data += _segment(start, 0x16,
                         head + struct.pack(">BBBBHBBHH", 0x80, 0, 0, 1, 0, 0, 0, x, y))
        data += _segment(start, 0x14, bytes([0, 0, 1, 235, 128, 128, 255]))
        data += _segment(start, 0x15, struct.pack(">HBB", 0, 0, 0xC0)
                         + (len(rows) + 4).to_bytes(3, "big")
                         + struct.pack(">HH", width, height) + rows)
        data += _segment(start, 0x80, b"")
        data += _segment(end, 0x16, head + bytes(4)) + _segment(end, 0x80, b"")
    return data
