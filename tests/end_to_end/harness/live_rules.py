"""Checks live playlists and manifests, and each change to them, against the standards.

HLS: RFC 8216 sections 4.3, 6.2.1, 6.2.2 and 6.2.4, and its second edition for parts. DASH: the
DASH-IF timing model. The rules on how soon an update comes are left out, since a busy machine would
break them; for the same reason, how long a file is kept is measured in playing time.
"""

import base64
import hashlib
import os
import re
import threading
import time
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

MPD = {"": "urn:mpeg:dash:schema:mpd:2011", "scte": "http://www.scte.org/schemas/35/2016"}
# Audio can be cut only between its frames, which last up to this long.
AUDIO_FRAME = 0.13
# Times of day and durations are written in milliseconds.
ROUNDING = 0.0025


def _attributes(value):
    pairs = re.findall(r'([A-Z0-9-]+)=("[^"]*"|[^,"]*)(?:,|$)', value)
    assert ",".join(f"{k}={v}" for k, v in pairs) == value, f"a malformed attribute list: {value}"
    assert len(dict(pairs)) == len(pairs), f"an attribute is given twice: {value}"
    return {key: text.strip('"') for key, text in pairs}


def _date(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()


def _seconds(text):
    hours, minutes, seconds = re.fullmatch(r"PT(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?", text).groups()
    return 3600 * int(hours or 0) + 60 * int(minutes or 0) + float(seconds or 0)


@dataclass
class Segment:
    sequence: int
    discontinuity: int = 0
    # Both are None while only its parts are listed.
    uri: str | None = None
    seconds: float | None = None
    init: str | None = None
    date: float | None = None
    # EXT-X-CUE-OUT, EXT-X-GAP and the like.
    tags: list = field(default_factory=list)
    parts: list = field(default_factory=list)


class MediaPlaylist:
    ONCE = ("VERSION", "TARGETDURATION", "MEDIA-SEQUENCE", "DISCONTINUITY-SEQUENCE", "ENDLIST",
            "PLAYLIST-TYPE", "INDEPENDENT-SEGMENTS", "PART-INF", "SERVER-CONTROL", "PRELOAD-HINT")

    def __init__(self, text):
        assert text.startswith("#EXTM3U\n") and text.endswith("\n"), "it is not a whole playlist"
        self.tags, self.segments, self.ranges, self.reports = {}, [], [], []
        current, init, marks = Segment(0), None, 0
        for line in text.splitlines()[1:]:
            tag, _, value = line.removeprefix("#EXT-X-").partition(":")
            if not line.startswith("#"):
                assert current.seconds is not None, f"{line} has no EXTINF"
                current.uri, current.init, current.discontinuity = line, init, marks
                self.segments.append(current)
                current = Segment(len(self.segments))
            elif tag in self.ONCE:
                assert tag not in self.tags, f"{tag} is given twice"
                assert "SEQUENCE" not in tag or not (self.segments or marks), f"{tag} comes late"
                self.tags[tag] = value
            elif tag == "#EXTINF":
                current.seconds = float(value.partition(",")[0])
            elif tag in ("DISCONTINUITY", "MAP", "PROGRAM-DATE-TIME"):
                assert not current.parts, f"{tag} comes after a part of its segment"
                marks += tag == "DISCONTINUITY"
                init = _attributes(value)["URI"] if tag == "MAP" else init
                current.date = _date(value) if tag == "PROGRAM-DATE-TIME" else current.date
            elif tag == "PART":
                current.parts.append(_attributes(value))
            elif tag == "DATERANGE":
                self.ranges.append(_attributes(value))
            elif tag == "RENDITION-REPORT":
                self.reports.append(_attributes(value))
            else:
                current.tags.append(line)
        current.init, current.discontinuity = init, marks
        # With the one that is still growing.
        self.begun = self.segments + [current] * bool(current.parts)
        for before, segment in zip([None] + self.begun, self.begun):
            segment.sequence += int(self.tags.get("MEDIA-SEQUENCE", 0))
            segment.discontinuity += int(self.tags.get("DISCONTINUITY-SEQUENCE", 0))
            if segment.date is None and before and before.discontinuity == segment.discontinuity:
                segment.date = before.date and before.date + before.seconds
        self.target = int(self.tags["TARGETDURATION"])
        self.ended = "ENDLIST" in self.tags
        self.seconds = sum(segment.seconds for segment in self.segments)
        self.hint = _attributes(self.tags.get("PRELOAD-HINT", "")).get("URI")

    def files(self):
        return {name for s in self.begun for name in (s.uri, s.init, *(p["URI"] for p in s.parts))
                if name and "#EXT-X-GAP" not in s.tags}

    def check(self):
        assert self.segments, "it lists nothing"
        assert "PLAYLIST-TYPE" not in self.tags, "a playlist that rolls has no type"
        for segment in self.segments:
            assert segment.seconds > 0 and int(segment.seconds + 0.5) <= self.target, \
                f"{segment.uri} lasts {segment.seconds} s, and the target is {self.target}"
            assert segment.init or not segment.uri.endswith(".m4s"), f"{segment.uri} has no map"
        assert all(segment.date for segment in self.begun), "a segment has no date"
        for before, segment in zip(self.begun, self.begun[1:]):
            step = segment.date - before.date - before.seconds
            if segment.discontinuity == before.discontinuity:
                assert abs(step) < ROUNDING, f"the date jumps {step} s after {before.uri}"
                assert segment.init == before.init, "the map changes with no discontinuity"
            assert step > -AUDIO_FRAME, f"the date goes back {-step} s after {before.uri}"
        self._check_ranges()
        if "PART-INF" in self.tags or any(segment.parts for segment in self.begun):
            self._check_parts()

    def merged_ranges(self):
        merged = {}
        for attributes in self.ranges:
            known = merged.setdefault(attributes["ID"], {})
            for key, value in attributes.items():
                assert known.setdefault(key, value) == value, f"two ranges disagree on {key}"
        return merged

    def _check_ranges(self):
        for attributes in self.merged_ranges().values():
            _date(attributes["START-DATE"])
            for key, value in attributes.items():
                assert not key.endswith("DURATION") or float(value) >= 0, f"{key} is negative"
                assert not key.startswith("SCTE35") or re.fullmatch("0[xX]([0-9A-F]{2})+", value)

    def _check_parts(self):
        target = float(_attributes(self.tags["PART-INF"])["PART-TARGET"])
        control = _attributes(self.tags["SERVER-CONTROL"])
        assert float(control["PART-HOLD-BACK"]) >= 2 * target, "the hold-back is too short"
        assert self.begun[-1].parts, "the newest segment has no parts"
        assert bool(self.hint) != self.ended, "only an open playlist has a hint"
        assert self.hint not in self.files(), "the hint is listed already"
        for segment in self.begun:
            lengths = [float(part["DURATION"]) for part in segment.parts]
            for number, (part, length) in enumerate(zip(segment.parts, lengths), 1):
                assert 0 < length <= target, f"{part['URI']} lasts {length} s of {target}"
                last = segment.uri and number == len(lengths)
                assert last or "INDEPENDENT" in part or length >= 0.85 * target, \
                    f"{part['URI']} lasts only {length} s of {target}"
            if segment.uri and lengths:
                assert abs(sum(lengths) - segment.seconds) < ROUNDING, \
                    f"the parts of {segment.uri} do not add up to it"

    def check_follows(self, old):
        assert self.target == old.target, f"the target was {old.target}"
        for tag in ("VERSION", "PART-INF", "SERVER-CONTROL", "INDEPENDENT-SEGMENTS"):
            assert self.tags.get(tag) == old.tags.get(tag), f"{tag} changed"
        first = self.segments[0]
        assert first.sequence >= old.segments[0].sequence, "the media sequence fell"
        assert self.begun[-1].sequence >= old.begun[-1].sequence, "the newest segment is gone"
        assert first.discontinuity >= old.segments[0].discontinuity, "the discontinuities fell"
        if first.sequence > old.segments[0].sequence and not self.ended:
            assert self.seconds >= 3 * self.target - ROUNDING, "it is under three targets long"
        now = {segment.sequence: segment for segment in self.begun}
        for was in old.begun:
            segment = now.get(was.sequence)
            if not segment:
                continue
            same = ("discontinuity", "init", "tags") + ("uri", "seconds") * bool(was.uri)
            for name in same:
                assert getattr(segment, name) == getattr(was, name), f"{was} became {segment}"
            assert abs(segment.date - was.date) < ROUNDING, f"the date of {was} changed"
            if segment.parts:
                assert (segment.parts if was.uri else segment.parts[:len(was.parts)]) == was.parts
            elif was.parts:
                later = sum(s.seconds for s in self.segments if s.sequence > was.sequence)
                assert later >= 2 * self.target, f"the parts of {was.uri} left too soon"
        ranges = self.merged_ranges()
        for name, was in old.merged_ranges().items():
            if name in ranges:
                assert all(ranges[name].get(key) == value for key, value in was.items()), \
                    f"the range {name} changed"
            else:
                end = _date(was["START-DATE"]) + float(was.get("DURATION", 0))
                assert end <= first.date + AUDIO_FRAME, f"the range {name} left too soon"


class MultivariantPlaylist:
    ended = False

    def __init__(self, text):
        assert text.startswith("#EXTM3U\n") and text.endswith("\n"), "it is not a whole playlist"
        self.variants, self.media = [], []
        lines = text.splitlines()
        for line, following in zip(lines, lines[1:] + [""]):
            tag, _, value = line.partition(":")
            if tag == "#EXT-X-STREAM-INF":
                self.variants.append({**_attributes(value), "URI": following})
            elif tag == "#EXT-X-MEDIA":
                self.media.append(_attributes(value))

    def playlists(self):
        return {entry["URI"] for entry in self.variants + self.media if "URI" in entry}

    files = playlists

    def check(self):
        groups = {(entry["TYPE"], entry["GROUP-ID"]) for entry in self.media}
        for variant in self.variants:
            assert int(variant["BANDWIDTH"]) >= max(int(variant.get("AVERAGE-BANDWIDTH", 0)), 1)
            assert all(variant["CODECS"].split(",")), "a codec has no name"
            for kind in ("AUDIO", "SUBTITLES", "CLOSED-CAPTIONS"):
                assert kind not in variant or (kind, variant[kind]) in groups, f"no {kind} group"


@dataclass
class Representation:
    # What no update may change.
    fixed: dict
    init: str
    # {number: (start, end, file)}, in seconds from the period's start.
    segments: dict

    @property
    def start(self):
        return self.segments[min(self.segments)][0]

    @property
    def end(self):
        return self.segments[max(self.segments)][1]


class Period:
    def __init__(self, element):
        self.id, self.start = element.get("id"), _seconds(element.get("start"))
        self.duration = element.get("duration") and _seconds(element.get("duration"))
        self.representations, self.events = {}, {}
        for group in element.iterfind("AdaptationSet", MPD):
            described = [(child.tag, child.attrib) for child in group
                         if not child.tag.endswith("Representation")]
            for one in group.iterfind("Representation", MPD):
                self.representations[one.get("id")] = self._read(one, [group.attrib, described])
        for stream in element.iterfind("EventStream", MPD):
            offset, scale = (int(stream.get(key, default)) for key, default in
                             (("presentationTimeOffset", 0), ("timescale", 1)))
            for event in stream.iterfind("Event", MPD):
                assert event.get("id") not in self.events, "two events have one ID"
                self.events[event.get("id")] = (
                    (int(event.get("presentationTime", 0)) - offset) / scale,
                    base64.b64decode(event.findtext("scte:Signal/scte:Binary", "", MPD)))

    @staticmethod
    def _read(element, group):
        template = element.find("SegmentTemplate", MPD)
        fixed = {**element.attrib, **template.attrib, "group": group}
        number, scale = int(fixed.pop("startNumber", 1)), int(fixed["timescale"])
        offset, at, segments = int(fixed.get("presentationTimeOffset", 0)), None, {}
        for run in template.iterfind("SegmentTimeline/S", MPD):
            assert at is None or int(run.get("t", at)) == at, "the timeline has a gap or an overlap"
            at, length = int(run.get("t", at or 0)), int(run.get("d"))
            assert length > 0, "a segment is empty"
            for _ in range(int(run.get("r", 0)) + 1):
                name = re.sub(r"\$Number(%0\d+d)?\$", lambda m: (m[1] or "%d") % number,
                              fixed["media"])
                segments[number] = ((at - offset) / scale, (at + length - offset) / scale, name)
                number, at = number + 1, at + length
        assert segments, f"{element.get('id')} has no segment in a period"
        return Representation(fixed, fixed["initialization"], segments)

    @property
    def end(self):
        """Of what all its representations have."""
        return self.start + min(one.end for one in self.representations.values())


class Manifest:
    def __init__(self, text):
        root = ElementTree.fromstring(text)
        self.attributes, self.ended = root.attrib, root.get("type") != "dynamic"
        self.periods = [Period(element) for element in root.iterfind("Period", MPD)]
        self.has_clock = root.find("UTCTiming", MPD) is not None
        if not self.ended:
            self.zero = _date(root.get("availabilityStartTime"))
            self.published = _date(root.get("publishTime"))
            self.depth = _seconds(root.get("timeShiftBufferDepth"))

    def files(self):
        return {name for period in self.periods for one in period.representations.values()
                for name in (one.init, *(segment[2] for segment in one.segments.values()))}

    def check(self):
        assert self.periods, "it has no period"
        assert len({period.id for period in self.periods}) == len(self.periods), "an ID is reused"
        ends = [period.start for period in self.periods[1:]] + [None]
        if self.ended:
            assert self.periods[0].start == 0, "it does not begin at zero"
            assert "minimumUpdatePeriod" not in self.attributes, "it is static, and updated"
            ends[-1] = _seconds(self.attributes["mediaPresentationDuration"])
        else:
            assert self.has_clock and "minimumUpdatePeriod" in self.attributes
        for period, end in zip(self.periods, ends):
            if end is not None:
                length = period.duration or end - period.start
                assert 0 < length < end - period.start + 1e-6, f"period {period.id} overlaps"
                assert not self.ended or length > end - period.start - ROUNDING, "it has a gap"
            for name, one in period.representations.items():
                where = f"{name} in period {period.id}"
                if self.ended or period is not self.periods[0]:
                    assert one.start < AUDIO_FRAME, f"{where} begins {one.start} s late"
                if end is None:
                    assert period.start + one.end < period.end + 1, f"{where} leaves the others"
                else:
                    assert one.end > length - AUDIO_FRAME, f"{where} ends early"
                    assert one.segments[max(one.segments)][0] < length, f"{where} runs over"

    def check_follows(self, old):
        if self.ended:
            return
        assert self.zero == old.zero, "availabilityStartTime changed"
        assert self.published > old.published, "publishTime did not rise"
        assert self.periods[-1].end >= old.periods[-1].end, "the newest segment is gone"
        expired = max(self.published - self.zero, self.periods[-1].end) - self.depth + AUDIO_FRAME
        periods = {period.id: period for period in self.periods}
        for was in old.periods:
            period = periods.pop(was.id, None)
            if not period:
                assert was.end <= min(expired, self.periods[0].start + AUDIO_FRAME), \
                    f"period {was.id} left too soon"
                continue
            assert period.start == was.start, f"period {was.id} moved"
            assert was.duration in (None, period.duration), f"period {was.id} changed its length"
            assert period.representations.keys() == was.representations.keys()
            assert all(period.events.get(key, event) == event for key, event in was.events.items())
            for name, before in was.representations.items():
                one = period.representations[name]
                assert one.fixed == before.fixed, f"{name} changed in period {was.id}"
                assert one.start >= before.start, f"{name} grew at its beginning"
                assert was is old.periods[-1] or one.end == before.end, "an earlier period grew"
                for number, segment in before.segments.items():
                    if number in one.segments:
                        assert one.segments[number] == segment, f"{segment[2]} changed"
                    else:
                        assert was.start + segment[1] <= expired, f"{segment[2]} left too soon"
        assert all(period.start > old.periods[-1].start for period in periods.values()), \
            "a period was added before the last"


def parse(name, text):
    if name.endswith(".mpd"):
        return Manifest(text)
    return (MultivariantPlaylist if "#EXT-X-STREAM-INF" in text else MediaPlaylist)(text)


@dataclass
class Version:
    name: str
    time: float
    text: str
    # None if it is malformed.
    parsed: object = None


class PlaylistWatcher:
    """While it is entered, records each version of the playlists and manifests in a folder."""

    def __init__(self, folder):
        self.folder = Path(folder)
        # {name: [Version]}, and {name: bytes} of each file that has been listed.
        self.versions, self.sizes = {}, {}
        self._faults, self._stamps, self._digests, self._present = [], {}, {}, set()
        # {file: how many versions each playlist had once it was seen to be gone}
        self._removed = {}
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def _watch(self):
        try:
            while not self._stop.wait(0.03):
                self.look()
        except Exception as error:
            self._faults.append(f"the watcher failed: {error!r}")

    def _read_if_changed(self, name):
        try:
            with open(self.folder / name, "rb") as file:
                status = os.fstat(file.fileno())
                stamp = status.st_ino, status.st_mtime_ns, status.st_size
                if self._stamps.get(name) == stamp:
                    return None
                self._stamps[name] = stamp
                return file.read()
        except FileNotFoundError:
            return None

    def look(self):
        """Records what is there now."""
        with self._lock:
            if not self.folder.is_dir():
                return
            names = {name for name in os.listdir(self.folder) if not name.startswith(".")}
            for name in sorted(names):
                if name.endswith((".m3u8", ".mpd")):
                    self._record(name)
                elif name in self._digests:
                    self._digest(name)
            for name in self._present - names:
                if not (self.folder / name).exists():
                    self._present.remove(name)
                    # A playlist that let it go was replaced before it went.
                    for playlist in list(self.versions):
                        self._record(playlist)
                    self._removed[name] = {key: len(seen) for key, seen in self.versions.items()}

    def _digest(self, name):
        data = self._read_if_changed(name)
        if data is None:
            return
        digest = hashlib.sha1(data).digest()
        if self._digests.setdefault(name, digest) != digest or name in self._removed:
            self._faults.append(f"the name {name} was used twice")
        self.sizes[name] = len(data)
        self._present.add(name)

    def _record(self, name):
        data = self._read_if_changed(name)
        seen = self.versions.get(name, [])
        if data is None or (seen and seen[-1].text == data.decode()):
            return
        version = Version(name, time.time(), data.decode())
        self.versions[name] = seen + [version]
        try:
            version.parsed = parse(name, version.text)
        except Exception as error:
            self._faults.append(f"{name} is malformed: {error!r}\n{version.text}")
            return
        files = version.parsed.files()
        missing = [file for file in files if not (self.folder / file).exists()]
        if missing and self._holds(name, data):
            self._faults.append(f"{name} lists {missing}, which do not exist")
        for file in files - self._digests.keys():
            if not file.endswith(".m3u8"):
                self._digest(file)

    def _holds(self, name, data):
        try:
            return (self.folder / name).read_bytes() == data
        except FileNotFoundError:
            return False

    def latest(self, name):
        """The newest version, parsed, or None."""
        return self.versions[name][-1].parsed if name in self.versions else None

    def segments(self, name, earlier=True):
        """Every segment that a media playlist was seen to list, in order. Without `earlier`, none
        is of a presentation that has given way to another."""
        found, ended = {}, False
        for version in self.versions.get(name, []):
            if ended and not earlier:
                found.clear()
            found.update((segment.sequence, segment) for segment in version.parsed.segments)
            ended = version.parsed.ended
        return [found[sequence] for sequence in sorted(found)]

    def check(self):
        """Asserts the rules, and returns the number of versions seen."""
        self.look()
        with self._lock:
            assert not self._faults, "\n".join(self._faults[:5])
            for name, versions in self.versions.items():
                for old, version in zip([None] + versions, versions):
                    try:
                        self._check_version(old and old.parsed, version.parsed)
                    except AssertionError as error:
                        raise AssertionError(f"{name}: {error}\n--- before:\n{old and old.text}"
                                             f"\n--- after:\n{version.text}") from error
                if isinstance(versions[0].parsed, MediaPlaylist):
                    self._check_names(name)
                    self._check_retention(name)
                elif isinstance(versions[0].parsed, MultivariantPlaylist):
                    self._check_renditions(versions[-1].parsed.playlists())
            return sum(map(len, self.versions.values()))

    @staticmethod
    def _check_version(old, new):
        new.check()
        if old is None or isinstance(new, MultivariantPlaylist):
            return
        if not old.ended:
            new.check_follows(old)
            return
        # What has ended can only give way to another presentation.
        assert not old.files() & new.files(), "it changed after its end"
        if isinstance(new, MediaPlaylist):
            assert new.segments[0].sequence > old.begun[-1].sequence, "its numbers began again"

    def _check_names(self, name):
        places = {}
        for version in self.versions[name]:
            for segment in version.parsed.segments:
                assert places.setdefault(segment.uri, segment.sequence) == segment.sequence, \
                    f"{segment.uri} was listed in two places"

    def _check_retention(self, name):
        """A segment stays for its own length and its playlist's, and a part for three targets."""
        playlists = [version.parsed for version in self.versions[name]]
        lengths = {segment.sequence: segment.seconds for segment in self.segments(name)}
        last_listed = {}
        for index, playlist in enumerate(playlists):
            for segment in playlist.segments:
                last_listed[segment.uri] = index, segment.seconds + playlist.seconds
                last_listed.update((p["URI"], (index, 3 * playlist.target)) for p in segment.parts)
        for file, (index, owed) in last_listed.items():
            if file not in self._removed:
                continue
            since = playlists[index:self._removed[file].get(name, 0)]
            if not since or any(playlist.ended for playlist in since):
                continue
            # The first of these took its place in the playlist.
            later = range(since[0].segments[-1].sequence + 2, since[-1].segments[-1].sequence + 1)
            played = sum(lengths.get(number, since[0].target + 0.5) for number in later)
            assert played >= owed - AUDIO_FRAME, f"{file} was kept {played} s, and not {owed}"

    def _check_renditions(self, names):
        names = sorted(names & self.versions.keys())
        lead = self.segments(names[0], earlier=False) if names else []
        for name in names[1:]:
            ours, theirs = self.latest(names[0]), self.latest(name)
            if ours.ended == theirs.ended:
                assert ours.target == theirs.target, f"{name} has another target"
                assert ours.tags.get("SERVER-CONTROL") == theirs.tags.get("SERVER-CONTROL")
            for one in self.segments(name, earlier=False):
                for other in lead:
                    shared = (min(one.date + one.seconds, other.date + other.seconds) -
                              max(one.date, other.date))
                    assert shared < AUDIO_FRAME or one.discontinuity == other.discontinuity, \
                        f"{one.uri} and {other.uri} are in different discontinuity sequences"
