"""Edits the index of an MP4 or MOV whose index comes last, in ways that ffmpeg cannot."""

import struct

CONTAINERS = {"moov", "trak", "edts", "mdia", "minf", "stbl"}


class Box:
    """It has either `children` or `data`."""

    def __init__(self, name, data):
        self.name, self.data, self.children = name, bytearray(data), None
        if name in CONTAINERS or name is None:
            self.children = []
            while data:
                size, kind = struct.unpack_from(">I4s", data)
                self.children.append(Box(kind.decode("latin-1"), data[8:size]))
                data = data[size:]

    def __getitem__(self, path):
        first, _, rest = path.partition("/")
        child = next(box for box in self.children if box.name == first)
        return child[rest] if rest else child

    def __bytes__(self):
        body = self.data if self.children is None else b"".join(map(bytes, self.children))
        if not self.name:
            return bytes(body)
        return struct.pack(">I4s", len(body) + 8, self.name.encode("latin-1")) + bytes(body)

    def word(self, index):
        return struct.unpack_from(">i", self.data, 4 * index)[0]

    def set_word(self, index, value):
        struct.pack_into(">i", self.data, 4 * index, value)

    def set_table(self, rows):
        """For a box that is a version, a count and rows of words."""
        words = [0, len(rows), *(word for row in rows for word in row)]
        self.data = bytearray(struct.pack(f">{len(words)}i", *words))


class Movie(Box):
    def __init__(self, path):
        super().__init__(None, path.read_bytes())
        self.tracks = [box for box in self["moov"].children if box.name == "trak"]

    def play(self, *pieces, speed=1):
        """Gives every track an edit list of these (start, seconds). A start of None is a gap."""
        ticks = self["moov/mvhd"].word(3)
        total = round(ticks * sum(seconds for _, seconds in pieces))
        self["moov/mvhd"].set_word(4, total)
        for track in self.tracks:
            rate, edits = track["mdia/mdhd"].word(3), track["edts/elst"]
            zero = edits.word(3)
            edits.set_table([(round(ticks * seconds),
                              -1 if start is None else zero + round(rate * start), speed << 16)
                             for start, seconds in pieces])
            track["tkhd"].set_word(5, total)
        return self

    def describe_video(self, *boxes):
        """Adds boxes to the first track's sample description."""
        table = self.tracks[0]["mdia/minf/stbl/stsd"]
        table.data += b"".join(map(bytes, boxes))
        table.set_word(2, len(table.data) - 8)
        return self

    def continue_with(self, other):
        """Appends another file's samples, under their own description.

        Each file has one track in one chunk, whose samples are equally long and not reordered.
        """
        own, added = (movie.tracks[0]["mdia/minf/stbl"] for movie in (self, other))
        first, second = own["stsz"].word(2), added["stsz"].word(2)
        step, start = own["stts"].word(3), own["stco"].word(2)
        own["stco"].set_table([(start,), (start + len(self["mdat"].data),)])
        self["mdat"].data += other["mdat"].data
        own["stsc"].set_table([(1, first, 1), (2, second, 2)])
        own["stts"].set_table([(first + second, step)])
        own["stsz"].set_word(2, first + second)
        own["stsz"].data += added["stsz"].data[12:]
        own["stsd"].set_word(1, 2)
        own["stsd"].data += added["stsd"].data[8:]
        if any(box.name == "stss" for box in own.children):
            own["stss"].set_table([(offset + table.word(2 + n),) for offset, table in
                                   [(0, own["stss"]), (first, added["stss"])]
                                   for n in range(table.word(1))])
        header = self.tracks[0]["mdia/mdhd"]
        header.set_word(4, (first + second) * step)
        return self.play((0, header.word(4) / header.word(3)))


def equirectangular():
    """The box that marks a video as 360-degree, by Google's Spherical Video V2."""
    projection = bytes(Box("prhd", bytes(16))) + bytes(Box("equi", bytes(20)))
    return Box("sv3d", bytes(Box("svhd", bytes(5))) + bytes(Box("proj", projection)))


def side_by_side():
    return Box("st3d", bytes([0, 0, 0, 0, 2]))
