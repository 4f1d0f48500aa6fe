"""Makes sources in which every picture says its number, and the sound says the time.

A picture is a grid of 8x4 cells: its number in binary, the same inverted, eight colours and eight
greys. The sound is silence with a beep 0.4 s into every second. harness/playback.py reads both.
"""

import re
import struct
import zlib

import numpy as np

SIZE = "256x144"
BEEP_AT = 0.4
COLOURS = [(200, 40, 40), (40, 200, 40), (40, 40, 200), (200, 200, 40),
           (40, 200, 200), (200, 40, 200), (210, 150, 120), (70, 110, 60)]
GREYS = [(level,) * 3 for level in (0, 20, 60, 100, 140, 180, 225, 255)]

H264 = ("-c:v", "libx264", "-preset", "veryfast", "-sc_threshold", 0)
HEVC = ("-c:v", "libx265", "-preset", "ultrafast")
X265_QUIET = "log-level=none:pools=1"
OPEN_H264 = (*H264, "-x264-params", "open-gop=1:b-adapt=0")
OPEN_HEVC = (*HEVC, "-x265-params", X265_QUIET + ":open-gop=1:bframes=4:scenecut=0")
MPEG2 = ("-c:v", "mpeg2video", "-q:v", 3, "-bf", 2, "-sc_threshold", 10**9)
VP9 = ("-c:v", "libvpx-vp9", "-deadline", "realtime", "-cpu-used", 8)
AV1 = ("-c:v", "libaom-av1", "-usage", "realtime", "-cpu-used", 8)
MASTERING = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"


def cells(number):
    """The RGB values of a picture's cells, as 4 rows of 8."""
    bits = [(255 * (number >> bit & 1),) * 3 for bit in range(8)]
    return np.array([bits, 255 - np.array(bits), COLOURS, GREYS], np.uint8)


def beeps(seconds, layout="mono", rate=48000):
    """ffmpeg's arguments for an input with that much sound."""
    wave = f"0.4*sin(2*PI*1000*t)*between(mod(t,1),{BEEP_AT},{BEEP_AT + 0.1})"
    return "-f", "lavfi", "-i", f"aevalsrc='{wave}':c={layout}:s={rate}:d={seconds}"


def caption(number):
    """The CEA-608 triplet that `Footage.captioned` gives a picture: two letters, with parity."""
    letters = (ord("A") + number // 26, ord("a") + number % 26)
    return bytes([0xFC, *(c | (0 if c.bit_count() % 2 else 0x80) for c in letters)])


def grow_box(data, type_at, count):
    """Adds to the size of the MP4 box whose type lies there."""
    [size] = struct.unpack_from(">I", data, type_at - 4)
    struct.pack_into(">I", data, type_at - 4, size + count)


class Footage:
    """Files that are made once in a run, like those of `media`."""

    def __init__(self, media):
        self.make = media.make
        self._folder = media.folder
        self._cells = self.write("cells.rgb", b"".join(cells(n).tobytes() for n in range(1024)))

    def write(self, name, data):
        path = self._folder / name
        path.write_bytes(data)
        return path

    def clip(self, name, *options, frames=25, first=0, rate=25, size=SIZE, pixels="yuv420p",
             matrix="bt601", filters="null", inputs=(), codec=H264):
        """Pictures numbered from `first`, untagged. `inputs` are further inputs, all mapped."""
        graph = (f"trim=start_frame={first}:end_frame={first + frames},setpts=PTS-STARTPTS,"
                 f"scale={size}:flags=neighbor+full_chroma_inp,setsar=1,"
                 f"scale=out_color_matrix={matrix}:flags=accurate_rnd,format={pixels},{filters}")
        if "-colorspace" not in options:
            graph += ",setparams=colorspace=unknown"
        maps = [word for n in range(1 + inputs.count("-i")) for word in ("-map", n)]
        return self.make(name, "-f", "rawvideo", "-s", "8x4", "-pix_fmt", "rgb24", "-r", rate,
                         "-i", self._cells, *inputs, *maps, "-vf", graph, "-threads", 1,
                         "-fps_mode", "passthrough", "-g", 12, *codec, *options)

    def with_sound(self, name, *options, seconds=2, layout="mono", sample_rate=48000, **picture):
        """The same with beeps, in AAC unless `options` say otherwise."""
        return self.clip(name, "-c:a", "aac", *options, inputs=beeps(seconds, layout, sample_rate),
                         **{"frames": round(25 * seconds), **picture})

    def joined(self, name, *parts):
        """The parts' bytes, end to end."""
        return self.write(name, b"".join(part.read_bytes() for part in parts))

    def oriented(self, stored_by, matrix, **picture):
        """An MP4 that holds the pictures after the filter `stored_by`, and a display matrix."""
        return self.with_matrix(self.clip("flat.mp4", filters=stored_by, **picture), matrix,
                                f"oriented {stored_by}.mp4")

    def with_matrix(self, source, matrix, name):
        data = bytearray(source.read_bytes())
        a, b, c, d = (value << 16 for value in matrix)
        struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d)
        return self.write(name, data)

    def with_aperture(self, source, width, height, right=0, down=0, stated=None, on_screen=None):
        """A copy of an MP4 whose last track shows only this much, with its centre moved so far.

        `stated` replaces the size in its sample entry, and `on_screen` that of its track.
        """
        data = bytearray(source.read_bytes())
        clap = struct.pack(">I4s8i", 40, b"clap", width, 1, height, 1, right, 1, down, 1)
        entry = data.rindex(b"stsd") + 16
        end = entry - 4 + struct.unpack_from(">I", data, entry - 4)[0]
        for at in *map(data.rindex, [b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd"]), entry:
            grow_box(data, at, len(clap))
        data[end:end] = clap
        if stated:
            struct.pack_into(">2H", data, entry + 28, *stated)
        if on_screen:
            struct.pack_into(">2I", data, data.rindex(b"tkhd") + 80, *(n << 16 for n in on_screen))
            data[entry:] = data[entry:].replace(b"pasp", b"free")
        # What is made from a file is remembered by its name.
        return self.write(f"aperture {zlib.crc32(data):08x}.mp4", data)

    def hdr(self, transfer="smpte2084", mastering=MASTERING, **picture):
        """HEVC in BT.2020 with white at 203 nits. PQ has static metadata too."""
        metadata = f":master-display={mastering}:max-cll=800,300" * (transfer == "smpte2084")
        return self.clip(
            "hdr.mp4", "-x265-params", X265_QUIET + metadata, "-color_primaries", "bt2020",
            "-color_trc", transfer, "-colorspace", "bt2020nc", "-crf", 12,
            codec=HEVC, matrix="bt709",
            filters=f"zscale=pin=709:tin=709:min=709:rin=tv:p=2020:t={transfer}:m=2020_ncl:npl=203,"
                    "format=yuv420p10le", **{"frames": 14, **picture})

    def captioned(self, codec):
        """A transport stream with B-frames, in which picture N carries caption(N)."""
        plain = self.clip("plain.m2v", "-bf", 0, codec=MPEG2).read_bytes()
        numbers = iter(range(25))
        # A/53 user data goes between a picture's headers and its first slice.
        marked = re.sub(
            b"\0\0\1\1",
            lambda start: b"\0\0\1\xb2GA94\3\x41\xff" + caption(next(numbers)) + b"\xff" + start[0],
            plain)
        return self.make("captioned.ts", "-i", self.write("captioned.m2v", marked), "-g", 12,
                         *codec, "-a53cc", 1)

    def soft_telecine(self):
        """24 progressive pictures of MPEG-2, flagged to last 3, 2, 3, 2... fields of 59.94 Hz."""
        data = bytearray(self.clip("film.m2v", "-bf", 0, codec=MPEG2, frames=24,
                                   rate="30000/1001").read_bytes())
        shown = 0
        for extension in re.finditer(b"\0\0\1\xb5", bytes(data)):
            at = extension.end()
            if data[at] >> 4 == 1:
                data[at + 1] &= ~0x08  # progressive_sequence
            elif data[at] >> 4 == 8:
                # top_field_first and repeat_first_field
                data[at + 3] = data[at + 3] & ~0x82 | (0x82, 0x00, 0x02, 0x80)[shown % 4]
                shown += 1
        return self.write("telecine.m2v", data)
