"""Makes HEVC in which every frame has HDR10+ and Dolby Vision metadata that tell its number."""

import re
import struct

from harness.media import ffprobe, frames
from harness.numbered import BITS, numbers

# NVDEC decodes no smaller HEVC.
SIZE = BITS * 16, 144
# Left, right, top and bottom.
BARS = 4, 12, 8, 16


class Bits:
    def __init__(self):
        self.text = ""

    def put(self, width, *values):
        self.text += "".join(f"{value:0{width}b}" for value in values)

    def golomb(self, *values):
        for value in values:
            self.put(2 * (value + 1).bit_length() - 1, value + 1)

    def align(self):
        self.text += "0" * (-len(self.text) % 8)

    def __bytes__(self):
        self.align()
        return int(self.text, 2).to_bytes(len(self.text) // 8, "big")


def mpeg_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte << 24
        for _ in range(8):
            crc = (crc << 1 ^ (0x104C11DB7 if crc >> 31 else 0))
    return crc.to_bytes(4, "big")


def rpu(number, reuses_mapping=False):
    """Of profile 8. The number is its source's lowest brightness."""
    bits = Bits()
    bits.text = f"{2:06b}{18:011b}{1:04b}{0:04b}" + "1000"
    bits.golomb(23)
    bits.text += "010"
    bits.golomb(2, 2, 4)
    bits.text += "000001" + "1" + str(int(reuses_mapping))
    bits.golomb(0)
    if not reuses_mapping:
        bits.golomb(0, 0)
        for _ in range(3):
            bits.golomb(0)
            bits.put(10, 0, 1023)
        bits.golomb(0, 0)
        for _ in range(3):
            bits.golomb(0, 0)
            bits.text += "0" + "1" + "0" * 23 + "010" + "0" * 23
    bits.golomb(0, 0, 1)
    bits.put(16, *[8192] * 9)
    bits.put(32, 0, 0, 0)
    bits.put(16, *[8192] * 9, 65535, 0, 0, 0, 0)
    bits.text += f"{12:05b}" + "000001"
    bits.put(12, number, 3079)
    bits.put(10, 42)
    bits.golomb(1)
    bits.align()
    bits.golomb(7)
    bits.put(8, 5)
    bits.put(13, *BARS)
    bits.put(4, 0)
    return b"\x19" + bytes(bits) + mpeg_crc(bytes(bits)) + b"\x80"


def hdr10_plus(number):
    """An SEI message. The number is its average brightness."""
    bits = Bits()
    bits.put(8, 0xB5, 0, 0x3C, 0, 1, 4, 1)
    bits.text += "01" + f"{400:027b}" + "0"
    bits.put(17, 1000, 1000, 1000, number)
    bits.text += "0" * (4 + 10 + 3)
    return bytes([4, len(bytes(bits))]) + bytes(bits) + b"\x80"


def unit(kind, payload):
    escaped = bytes([kind << 1, 1]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", payload)
    return struct.pack(">I", len(escaped)) + escaped


def dynamic_clip(footage, name, count=14, rpu_of=rpu, has_hdr10_plus=lambda number: True):
    """An MP4 with B-frames, at two frames a second. Frame N shows N, as in numbered_clip."""
    plain = footage.make(
        "plain.mp4", "-f", "lavfi", "-i",
        f"color=s={BITS}x2:r=2:d={count / 2},format=gray,geq=lum='255*mod(floor(N/pow(2,X)),2)',"
        f"scale={SIZE[0]}:{SIZE[1]}:flags=neighbor,setsar=1,format=yuv420p10le,"
        "setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc:range=tv",
        "-color_range", "tv", "-c:v", "libx265", "-preset", "ultrafast", "-g", 8,
        "-x265-params", "log-level=none:pools=none:frame-threads=1:info=0:open-gop=0")
    data = plain.read_bytes()
    packets = ffprobe(plain, "-show_entries", "packet=pts_time,pos,size")["packets"]
    samples = []
    for packet in packets:
        number, at = round(float(packet["pts_time"]) * 2), int(packet["pos"])
        samples.append(unit(39, hdr10_plus(number)) * has_hdr10_plus(number)
                       + data[at:at + int(packet["size"])]
                       + (unit(62, rpu_of(number)) if rpu_of else b""))
    movie = bytearray(data[data.rindex(b"moov") - 4:])
    assert struct.unpack_from(">I", movie, movie.index(b"stco") + 8) == (1,)
    struct.pack_into(f">{count}I", movie, movie.index(b"stsz") + 16, *map(len, samples))
    if rpu_of:
        at = movie.index(b"btrt")
        movie[at:at + 16] = b"dvvC" + bytes([1, 0, 8 << 1, 0x0D, 0x10]).ljust(12, b"\0")
    media = b"".join(samples)
    head = data[:data.index(b"mdat") - 4] + struct.pack(">I4s", 8 + len(media), b"mdat")
    return footage.write(name, head + media + movie)


def told_numbers(path):
    """For each frame: the number that it shows, that of its HDR10+, and that of its RPU."""
    def find(frame, key):
        values = [data[key] for data in frame.get("side_data_list", []) if key in data]
        return int(str(values[0]).split("/")[0]) if values else None
    return [(shown, find(frame, "average_maxrgb"), find(frame, "source_min_pq"))
            for shown, frame in zip(numbers(path), frames(path), strict=True)]


def active_areas(stream):
    """The bars that the RPUs of a raw HEVC stream state. Each must have the right checksum."""
    found = set()
    for escaped in re.findall(b"\0\0\1[|]\1(.*?)(?=\0\0\0?\1|\\Z)", stream, re.S):
        payload = escaped.replace(b"\0\0\3", b"\0\0")
        assert mpeg_crc(payload[1:-5]) == payload[-5:-1]
        # They end the RPU, but for four bits of the block and one of alignment.
        tail = int.from_bytes(payload[:-5], "big") >> 5
        found.add(tuple(tail >> shift & 0x1FFF for shift in (39, 26, 13, 0)))
    return found
