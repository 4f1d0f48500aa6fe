"""SCTE-35 cues pass from a transport stream into the playlists."""

import base64
import re

import pytest

from harness.live_rules import parse
from harness.media import video
from harness.numbered import numbered_clip, numbers
from harness.package import Package
from harness.scte35 import splice_insert, with_cues


@pytest.mark.parametrize("gpus", ["", "l4"])
def test_a_break_begins_and_ends_on_its_very_frames(shared_daemon, media, tmp_path, gpus):
    clip = numbered_clip(media, "plain.ts", seconds=14, rate=10, gop=30, audio=True)
    zero = float(video(clip)["start_time"])
    out, back = splice_insert(7, zero + 3.3), splice_insert(8, zero + 5.1, out=False)
    timed = splice_insert(9, zero + 8.7, duration=2.5)
    source = tmp_path / "cued.ts"
    source.write_bytes(with_cues(clip.read_bytes(), {5: out, 15: out, 25: back, 45: timed}))
    report = shared_daemon(gpus).cli.json("run", source, tmp_path / "tv.m3u8", "--live",
                                          "--ladder", "64,32", "--preset", "fastest")
    assert not report["warnings"]

    for rung in Package(tmp_path / "tv.m3u8").variants:
        text = rung.path.read_text()
        parse(rung.path.name, text).check()
        marks = [(tag[1], numbers(rung.alone(text[:tag.start()].count("#EXTINF"), tmp_path))[0])
                 for tag in re.finditer("#EXT-X-CUE-(OUT|IN)(?!-)", text)]
        assert marks == [("OUT", 33), ("IN", 51), ("OUT", 87), ("IN", 112)]
        messages = re.findall(r"SCTE35-(OUT|IN)=0x(\w+)", text)
        assert [(kind, bytes.fromhex(data)) for kind, data in messages] == [
            ("OUT", out), ("IN", back), ("OUT", timed)]
    assert base64.b64encode(timed).decode() in (tmp_path / "tv.mpd").read_text()
