"""Reads an HLS and DASH output, as RFC 8216 and ISO 23009-1 describe them."""

import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

MPD = {"": "urn:mpeg:dash:schema:mpd:2011"}


def _attributes(line):
    pairs = re.findall(r'([A-Z-]+)=("[^"]*"|[^,"]*)(?:,|$)', line.partition(":")[2])
    assert ",".join(f"{k}={v}" for k, v in pairs) == line.partition(":")[2]
    return {key: value.strip('"') for key, value in pairs}


@dataclass
class Segment:
    path: Path
    seconds: float
    init: Path | None


class MediaPlaylist:
    def __init__(self, path, attributes):
        self.path, self.attributes = path, attributes
        self.lines = path.read_text().splitlines()
        self.segments, init = [], None
        for line, following in zip(self.lines, self.lines[1:]):
            if line.startswith("#EXT-X-MAP"):
                init = path.parent / _attributes(line)["URI"]
            elif line.startswith("#EXTINF:"):
                self.segments.append(Segment(path.parent / following, float(line[8:-1]), init))

    def tag(self, name):
        return next(line.partition(":")[2] for line in self.lines if line.startswith(f"#{name}"))

    @property
    def durations(self):
        return [segment.seconds for segment in self.segments]

    def bitrates(self):
        """The peak, over segments of at least half the target, and the average."""
        sizes = [8 * segment.path.stat().st_size for segment in self.segments]
        least = int(self.tag("EXT-X-TARGETDURATION")) / 2
        average = sum(sizes) / sum(self.durations)
        rates = [size / seconds for size, seconds in zip(sizes, self.durations) if seconds >= least]
        return max([average, *rates]), average

    def alone(self, number, folder):
        """One segment as a file that plays by itself."""
        segment = self.segments[number]
        path = folder / f"alone{segment.path.suffix.replace('m4s', 'mp4')}"
        header = segment.init.read_bytes() if segment.init else b""
        path.write_bytes(header + segment.path.read_bytes())
        return path


class Package:
    """Everything that a multivariant playlist leads to."""

    def __init__(self, path):
        self.path = path
        self.variants, self.audio, self.subtitles, self.captions = [], [], [], []
        lines = path.read_text().splitlines()
        assert lines[0] == "#EXTM3U"
        for line, following in zip(lines, lines[1:] + [""]):
            if line.startswith("#EXT-X-STREAM-INF"):
                self.variants.append(MediaPlaylist(path.parent / following, _attributes(line)))
            elif line.startswith("#EXT-X-MEDIA:TYPE=CLOSED-CAPTIONS"):
                self.captions.append(_attributes(line))
            elif line.startswith("#EXT-X-MEDIA:"):
                media = _attributes(line)
                group = self.audio if media["TYPE"] == "AUDIO" else self.subtitles
                group.append(MediaPlaylist(path.parent / media["URI"], media))

    def values(self, name):
        return [variant.attributes[name] for variant in self.variants]

    def files(self):
        playlists = self.variants + self.audio + self.subtitles
        named = [path for playlist in playlists for segment in playlist.segments
                 for path in (playlist.path, segment.path, segment.init)]
        return {self.path, *filter(None, named)}

    @property
    def manifest(self):
        return ElementTree.parse(self.path.with_suffix(".mpd")).getroot()

    def dash_segments(self):
        """{file: seconds} for each audio and video segment that the DASH manifest names."""
        found = {}
        for template in self.manifest.iterfind(".//SegmentTemplate", MPD):
            number, scale = int(template.get("startNumber")), int(template.get("timescale"))
            for run in template.iterfind(".//S", MPD):
                for _ in range(int(run.get("r", 0)) + 1):
                    name = template.get("media").replace("$Number%05d$", f"{number:05}")
                    found[self.path.parent / name] = int(run.get("d")) / scale
                    number += 1
        return found
