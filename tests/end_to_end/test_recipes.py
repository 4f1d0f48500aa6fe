"""Runs both commands of every recipe in docs/recipes.md, and compares what they write.

A recipe is a "###" heading with one sh block: any lines that both sides need, then "# FFmpeg" and
its commands, then "# transcoded" and ours. Each side runs in a folder of its own, which holds the
inputs that the recipe names. Both must write files of the same names, however many.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import PATIENCE, SOURCE
from harness.cli import CLI
from harness.media import ffmpeg_for, ffprobe, psnr

PAGE = (SOURCE / "docs/recipes.md").read_text()

# In dB. A wrong crop, or a cut that is one frame off, gives less.
LEAST_PSNR = 30
# In seconds. Audio that is copied ends on a packet, and encoders pad theirs.
DURATION_SLACK = 0.15


class Recipe(NamedTuple):
    title: str
    theirs: str
    ours: str


def read_recipes():
    for section in PAGE.split("\n### ")[1:]:
        title = section.partition("\n")[0]
        blocks = re.findall(r"```sh\n(.*?)# FFmpeg\n(.*?)# transcoded\n(.*?)```", section, re.S)
        assert len(blocks) == section.count("```") / 2 == 1, f"{title} needs one pair of commands"
        both, theirs, ours = blocks[0]
        yield Recipe(title, both + theirs, both + ours)


def two_languages(media):
    return media.make(
        "in.mkv", "-f", "lavfi", "-i", "testsrc2=s=320x180:d=1", "-f", "lavfi", "-i", "sine=d=1",
        "-map", 0, "-map", 1, "-map", 1, "-c:v", "libx264", "-c:a", "aac", "-ar", 48000,
        "-ac:a:1", 6, "-metadata:s:a:0", "language=eng", "-metadata:s:a:1", "language=fra")


def subtitles(media):
    path = media.folder / "in.srt"
    path.write_text("1\n00:00:02,000 --> 00:00:03,000\nHello\n")
    return path


# We take untagged HD as BT.709 and FFmpeg does not, so its PSNR would convert one side.
HD_COLOURS = "setparams=color_primaries=bt709:color_trc=bt709:colorspace=bt709"
# The files that a recipe may read. One in a folder is there when the recipe names the folder.
INPUTS = {
    "in.mp4": lambda media: media.clip("in.mp4", "-vf", HD_COLOURS, size="1280x720", rate=2,
                                       seconds=6),
    "in.mkv": two_languages,
    "intro.mp4": lambda media: media.clip("intro.mp4", "-vf", f"negate,{HD_COLOURS}",
                                          size="1280x720", rate=2),
    "logo.png": lambda media: media.make("logo.png", "-f", "lavfi", "-i", "color=white:s=48x32",
                                         "-frames:v", 1),
    "in.srt": subtitles,
    "talk.mp4": lambda media: media.clip("talk.mp4", "-ar", 8000, size="256x144", rate=1,
                                         seconds=120),
    "phone.mov": lambda media: media.clip("phone.mov", rate=60, seconds=0.5),
    "hdr.mp4": lambda media: media.clip(
        "hdr.mp4", "-c:v", "libx265", "-pix_fmt", "yuv420p10le", "-vf",
        "setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc", rate=5),
    "interlaced.ts": lambda media: media.clip(
        "interlaced.ts", "-vf", "gblur=sigma=2,interlace", "-flags", "+ildct+ilme", rate=50),
    "raw/a.mov": lambda media: media.clip("a.mov", rate=5),
    "raw/b.mov": lambda media: media.clip("b.mov", rate=10),
}
# Each side has a tone curve of its own.
PIXELS_DIFFER = {"hdr.mp4"}


def inputs_of(recipe):
    words = re.split(r"[^\w.]+", recipe.ours)
    return {name for name in INPUTS if Path(name).parts[0] in words}


def execute(script, folder, inputs, env):
    """Returns what the script printed."""
    for name, source in inputs.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / name)
    prelude = f'ffmpeg() {{ command {ffmpeg_for(script)} -v error "$@"; }}\n'
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", prelude + script], cwd=folder, timeout=PATIENCE,
        env={**env, "PATH": f"{CLI.parent}:{os.environ['PATH']}"}, text=True, errors="replace",
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0, done.stdout
    return done.stdout


def links_of(playlist):
    found = re.findall(r'^([^#\n].*)|URI="(.*?)"', playlist.read_text(), re.M)
    return {playlist.parent / (line or attribute) for line, attribute in found}


def outputs_in(folder, inputs):
    """The new files. A playlist stands for those that it links to, and for its DASH manifest."""
    files = {path for path in folder.rglob("*") if path.is_file()}
    for playlist in [path for path in files if path.suffix == ".m3u8"]:
        files -= links_of(playlist) | {playlist.with_suffix(".mpd")}
    # FFmpeg cannot write an index of sprites.
    return {str(path.relative_to(folder)) for path in files} - set(inputs) - {"thumbs.vtt"}


def describe_stream(stream):
    facts = {key: stream.get(key) for key in (
        "codec_type", "codec_name", "width", "height", "pix_fmt", "channels", "sample_rate")}
    facts["language"] = stream.get("tags", {}).get("language", "und")
    if stream["codec_type"] == "video":
        facts["frames"] = stream["nb_read_packets"]
        facts["hdr"] = stream.get("color_transfer") in ("smpte2084", "arib-std-b67")
        facts["interlaced"] = stream.get("field_order", "progressive") != "progressive"
    return facts


def compare_media(ours, theirs, pixels):
    made, wanted = (ffprobe(path, "-count_packets", "-show_streams", "-show_format")
                    for path in (ours, theirs))
    assert made["format"]["format_name"] == wanted["format"]["format_name"], ours
    facts = [describe_stream(stream) for stream in made["streams"]]
    assert facts == [describe_stream(stream) for stream in wanted["streams"]], ours
    assert float(made["format"].get("duration", 0)) == pytest.approx(
        float(wanted["format"].get("duration", 0)), abs=DURATION_SLACK), ours
    if pixels and any(stream["codec_type"] == "video" for stream in facts):
        assert psnr(ours, theirs) >= LEAST_PSNR, ours


def renditions_of(playlist):
    """The media playlists under a multivariant one, by size: the audio, then the video."""
    def size(path):
        return [stream.get("height", 0) for stream in ffprobe(path, "-show_streams")["streams"]]
    return sorted((path for path in links_of(playlist)
                   if path.suffix == ".m3u8" and "-text" not in path.name), key=size)


def compare(ours, theirs, pixels):
    if ours.suffix != ".m3u8":
        return compare_media(ours, theirs, pixels)
    pairs = list(zip(renditions_of(ours), renditions_of(theirs), strict=True))
    for made, wanted in pairs or [(ours, theirs)]:
        assert len(links_of(made)) == len(links_of(wanted)), f"the segments of {made}"
        compare_media(made, wanted, pixels)


def codecs_and_sizes(text):
    return set(re.findall(r"\b(?:h264|hevc|av1|aac|opus|[1-9]\d+x\d+)\b", text))


@pytest.mark.parametrize("recipe", list(read_recipes()),
                         ids=lambda recipe: re.sub(r"\W+", "-", recipe.title))
def test_both_commands_agree(recipe, daemon, media, tmp_path):
    inputs = {name: INPUTS[name](media) for name in inputs_of(recipe)}
    assert inputs, "the recipe reads none of INPUTS"
    theirs, ours = tmp_path / "ffmpeg", tmp_path / "transcoded"
    they_said = execute(recipe.theirs, theirs, inputs, os.environ)
    we_said = execute(recipe.ours, ours, inputs, daemon.cli.env)

    names = outputs_in(ours, inputs)
    assert names == outputs_in(theirs, inputs)
    if not names:
        assert codecs_and_sizes(we_said) == codecs_and_sizes(they_said) != set()
    # Numbered stills are opened together, as one video.
    for name in {re.sub(r"\d{5}(?=\.(jpg|png)$)", "%05d", name) for name in names}:
        compare(ours / name, theirs / name, pixels=PIXELS_DIFFER.isdisjoint(inputs))
