"""--keep-metadata, --only-if-smaller and --skip-codec, for one file."""

import os
import shutil
import struct

import pytest

from harness.media import container, ffmpeg, streams
from harness.numbered import numbered_clip, numbers
from harness.python_package import transcoded
from harness.splitting import CARDS

pytest_plugins = ["harness.media_fixtures"]

KEEP = "--keep-metadata"
FASTEST = "--preset", "fastest"
LONG_AGO = 1_234_567_890_123_456_789
TAGS = {"title": "Été", "location": "+48.857712+002.295034+035.120/", "track": "A1",
        "creation_time": "2019-06-01T12:30:00.000000Z", "make": "Acme", "software": "1.2",
        "com.apple.quicktime.location.iso6709": "+48.8577+002.2950/", "encoder_notes": "ours"}


def tags_of(thing):
    return {name.lower(): value for name, value in thing.get("tags", {}).items()}


def cover_of(path):
    [index] = [s["index"] for s in streams(path) if s["disposition"]["attached_pic"]]
    return ffmpeg("-i", path, "-map", f"0:{index}", "-c", "copy", "-f", "rawvideo", "-").stdout


def box(kind, contents):
    return struct.pack(">I4s", 8 + len(contents), kind) + contents


def with_metadata(media, clip):
    cover = media.make("cover.png", "-f", "lavfi", "-i", "testsrc=s=48x32", "-frames:v", 1)
    tags = [word for tag in TAGS.items() for word in ("-metadata", "=".join(tag))]
    return cover, media.make("tagged.mkv", "-i", clip, "-c", "copy", *tags, "-attach", cover,
                             "-metadata:s:t", "mimetype=image/png", "-metadata:s:v:0", "gps=here")


@pytest.fixture
def small(media):
    return media.clip(size="96x64", seconds=0.4)


@pytest.fixture
def old(small, tmp_path):
    (tmp_path / "in").mkdir()
    path = shutil.copy(small, tmp_path / "in")
    os.utime(path, ns=(LONG_AGO, LONG_AGO))
    return path


@pytest.mark.parametrize("to", ["mp4", "mov", "mkv", "flac"])
def test_every_tag_and_the_cover_are_kept_or_warned_of(software, media, small, to):
    cover, source = with_metadata(media, small)
    output = software(source, KEEP, to=to)
    found = tags_of(container(output.path))
    assert found.pop("tracknumber", found.get("track")) == "A1"
    assert TAGS.items() - {("track", "A1")} <= found.items()
    assert "###" not in str(found)
    if to == "mov":
        assert "COVER_ART_DROPPED" in output.warnings
    else:
        assert cover_of(output.path) == cover.read_bytes()
    if to == "mkv":
        assert tags_of(streams(output.path)[0])["gps"] == "here" and not output.warnings
    elif to != "flac":
        assert "cannot hold it: GPS" in output.notes


def test_a_split_job_keeps_them_and_so_does_a_second_pass(start_daemon, media, tmp_path):
    cover, source = with_metadata(media, numbered_clip(media, audio=True))
    cli = start_daemon(gpus=CARDS).cli
    assert cli.json("run", source, tmp_path / "a.mp4", KEEP, *FASTEST)["parts"] > 1
    cli("run", tmp_path / "a.mp4", tmp_path / "b.mkv", KEEP, "--codec", "copy")
    for name in "a.mp4", "b.mkv":
        assert TAGS.items() <= tags_of(container(tmp_path / name)).items()
        assert cover_of(tmp_path / name) == cover.read_bytes()
        assert (tmp_path / name).stat().st_mtime_ns == source.stat().st_mtime_ns
    with open(tmp_path / "a.mp4", "ab") as file:
        file.write(box(b"sefd", b"private"))
    again = cli.json("run", tmp_path / "a.mp4", tmp_path / "c.mp4", KEEP, *FASTEST)
    assert again["parts"] > 1 and "dropped: the box sefd" in str(again["notes"])
    cli("run", tmp_path / "a.mp4", tmp_path / "plain.mp4", "--codec", "copy")
    assert "location" not in tags_of(container(tmp_path / "plain.mp4"))
    assert numbers(tmp_path / "plain.mp4") == list(range(120))


@pytest.mark.parametrize("shared", ["both", "neither", "output"])
def test_dates_and_skips_whoever_writes_the_file(start_daemon, old, tmp_path, shared):
    out = tmp_path / "out"
    out.mkdir()
    daemon = start_daemon(roots={"both": None, "neither": [], "output": [out]}[shared])
    assert daemon.cli.json("run", old, out / "a.mp4", KEEP, *FASTEST)["warnings"] == []
    daemon.cli("run", old, out / "plain.mp4", "--also", out / "b.mkv", KEEP)
    skipped = daemon.cli("run", old, out / "a.mp4", "--skip-codec", "av1,H264")
    assert b"skipped: the video is already h264" in skipped.stderr
    with transcoded.Client(daemon.address) as client:
        made = client.run(old, out / "c.mp4", keep_metadata=True, skip_codec="hevc")
        grown = client.run(old, out / "d.mp4", only_if_smaller=True, quality=1, height=256)
    assert (made.skipped, made.warnings, made.input_size) == (None, [], os.path.getsize(old))
    assert "the output would have" in grown.skipped and not grown.files
    assert {path.name: path.stat().st_mtime_ns == LONG_AGO for path in out.iterdir()} == {
        "a.mp4": True, "b.mkv": True, "c.mp4": True, "plain.mp4": False}


XMP = b"<x:xmpmeta></x:xmpmeta>"


@pytest.mark.parametrize("name, addition", [
    ("a.mp4", box(b"uuid", bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + XMP)),
    ("a.avi", b"_PMX" + struct.pack("<I", len(XMP)) + XMP + b"\0")], ids=["mp4", "avi"])
def test_metadata_that_ffmpeg_does_not_read_is_warned_of(software, media, tmp_path, name,
                                                         addition):
    source = tmp_path / name
    source.write_bytes(media.clip(name, size="96x64", seconds=0.4).read_bytes() + addition)
    output = software(source, KEEP)
    assert "METADATA_DROPPED" in output.warnings and "dropped: XMP" in output.notes
    assert "XMP" not in software(source).notes


def test_dates_that_cannot_be_known_are_warned_of(daemon, small, tmp_path):
    result = daemon.cli.json("run", "-", tmp_path / "a.mp4", KEEP, input=small.read_bytes())
    assert result["warnings"] == ["METADATA_DROPPED"] and "dates" in str(result["notes"])


def test_only_a_smaller_output_is_published(daemon, small, tmp_path):
    out = tmp_path / "out.mp4"
    out.write_text("earlier")
    grown = daemon.cli.json("run", small, out, "--only-if-smaller", "--quality", 1, "--height", 256)
    assert grown["skipped"] and grown["files"] == [] and out.read_text() == "earlier"
    assert os.listdir(tmp_path) == ["out.mp4"]
    shrunk = daemon.cli.json("run", small, out, "--only-if-smaller", "--quality", 45)
    assert not shrunk["skipped"]
    assert out.stat().st_size < shrunk["input_size_bytes"] == small.stat().st_size


@pytest.mark.parametrize("output, flags, why", [
    ("a.mp4", ("--skip-codec", "hvec"), "no video codec"),
    ("a.mp4", ("--skip-codec", "hevc,"), "names of codecs"),
    ("a.m3u8", ("--only-if-smaller",), "one file"),
    ("%d.mp4", ("--only-if-smaller", "--by", "shot"), "one file"),
    ("a.mp4", ("--only-if-smaller", "--also", "b.mp4"), "one output"),
    ("a.ts", ("--live", KEEP), "live"),
    ("-", ("--format", "mp4", "--only-if-smaller"), "stdout")])
def test_what_cannot_be_done_is_refused(daemon, media, tmp_path, output, flags, why):
    source = media.clip("a.ts", size="96x64")
    done = daemon.cli("run", source, output, *flags, cwd=tmp_path, status=2)
    assert why in done.stderr.decode() and not os.listdir(tmp_path)
