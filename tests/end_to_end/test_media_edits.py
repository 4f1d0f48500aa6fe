"""Files that an editor has put together: edit lists, and several sample descriptions."""

import pytest

from harness.footage import HEVC, X265_QUIET, beeps
from harness.mp4 import Movie
from harness.playback import Playback

pytest_plugins = ["harness.media_fixtures"]

PIECES = [(0.2, 1), (4.2, 1), (2.2, 1)]
SHOWN = [*range(5, 30), *range(105, 130), *range(55, 80)]


def edited(footage, *pieces, sound="aac", **more):
    source = footage.with_sound("whole.mov", "-c:a", sound, seconds=6)
    return footage.write(f"edited {hash((sound, pieces, *more.values()))}.mov",
                         bytes(Movie(source).play(*pieces, **more)))


def seconds_of_sound(output):
    return len(output.samples()) / 48000


@pytest.mark.parametrize("to, sound", [("mp4", "aac"), ("mkv", "aac"), ("mov", "pcm_s16le")])
def test_only_the_pieces_of_an_edit_list_are_played(transcode, footage, to, sound):
    output = transcode(edited(footage, *PIECES, sound=sound), "--strict", to=to)
    output.assert_shows(SHOWN)
    output.assert_beeps(3, first=0.2, within=0.035)
    assert seconds_of_sound(output) == pytest.approx(3, abs=0.07)


def test_sound_that_must_be_copied_is_cut_to_the_packet(software, footage):
    pieces = [(0.2 + n % 5, 0.4) for n in range(25)]
    output = software(edited(footage, *pieces), "--audio-codec", "copy")
    assert output.beeps() == pytest.approx([0.2 + 0.4 * n for n in range(25)], abs=0.045)
    assert seconds_of_sound(output) == pytest.approx(10, abs=0.07)


@pytest.mark.parametrize("sound", ["aac", "pcm_s16le"])
def test_an_empty_edit_plays_nothing(transcode, footage, sound):
    output = transcode(edited(footage, (2, 1), (None, 1), (4, 1), (None, 2), sound=sound),
                       "--strict")
    output.assert_shows([*range(50, 75), *range(100, 125)],
                        times=[n / 25 for n in (*range(25), *range(50, 75))])
    assert output.beeps() == pytest.approx([0.4, 2.4], abs=0.035)


@pytest.mark.parametrize("flags", [(), ("--codec", "copy"), ("--start", 1)])
def test_an_empty_edit_at_the_end_changes_nothing(software, footage, flags):
    output = software(edited(footage, (0, 6), (None, 2)), "--strict", *flags)
    assert output.numbers == list(range(25 if "--start" in flags else 0, 150))
    assert output.beeps()[-1] < 6 and output.codecs("audio") == ["aac"]


def test_an_edit_that_freezes_the_picture_is_named(software, footage):
    movie = Movie(edited(footage, *PIECES))
    movie.tracks[0]["edts/elst"].set_word(7, 0)
    assert "EDITS_IGNORED" in software(footage.write("frozen.mov", bytes(movie))).warnings


@pytest.mark.parametrize("flags, seconds", [((), 20), (("--codec", "copy"), 20), (("--fps", 2), 20),
                                            (("--duration", 15), 15)])
def test_a_last_picture_stays_for_as_long_as_it_says(software, footage, flags, seconds):
    movie = Movie(footage.clip("brief.mp4", "-bf", 0))
    track = movie.tracks[0]
    step = track["mdia/minf/stbl/stts"].word(3)
    track["mdia/minf/stbl/stts"].set_table([(24, step), (1, 476 * step)])
    track["mdia/mdhd"].set_word(4, 500 * step)
    output = software(footage.write("held.mp4", bytes(movie.play((0, 20)))), "--strict", *flags)
    assert float(output.video["duration"]) == pytest.approx(seconds, abs=0.05)


def test_a_start_within_a_later_piece(software, footage):
    software(edited(footage, *PIECES), "--start", 2.4).assert_shows(SHOWN[60:])


def test_pieces_are_not_copied(software, footage):
    assert "bring back what was cut" in software.refusal(edited(footage, *PIECES),
                                                         "--codec", "copy")


def test_a_copy_leaves_out_what_a_trim_hides_at_the_end(software, footage):
    output = software(edited(footage, (0.2, 1.04)), "--codec", "copy")
    extra = len(output.numbers) - 26
    assert output.numbers[:26] == list(range(5, 31)) and extra <= 2
    assert ("EDITS_IGNORED" in output.warnings) == (extra > 0)
    assert seconds_of_sound(output) == pytest.approx(1.04, abs=0.05)


def test_a_copy_that_cannot_hide_frames_says_so(software, footage):
    output = software(edited(footage, (0.2, 1.04)), "--codec", "copy", to="mkv")
    assert output.numbers[0] == 0 and "EDITS_IGNORED" in output.warnings


def test_an_edit_that_changes_the_speed_is_named(software, footage):
    assert "EDITS_IGNORED" in software(edited(footage, (0, 2), speed=2)).warnings


def two_descriptions(footage, codec):
    if codec == "h264":
        halves = [footage.clip("half.mp4", "-bf", 0, "-profile:v", profile, "-crf", crf,
                               first=first)
                  for profile, crf, first in [("baseline", 20, 0), ("high", 12, 25)]]
    else:
        halves = [footage.clip("half.mp4", "-tag:v", "hvc1", "-x265-params",
                               f"{X265_QUIET}:bframes=0:ctu={unit}", codec=HEVC, first=first)
                  for unit, first in [(16, 0), (32, 25)]]
    return footage.write(f"two {codec}.mp4",
                         bytes(Movie(halves[0]).continue_with(Movie(halves[1]))))


@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize("to", ["mp4", "mov", "mkv", "ts", "m3u8"])
def test_a_copy_follows_a_second_sample_description(software, footage, codec, to):
    output = software(two_descriptions(footage, codec), "--codec", "copy", to=to)
    assert output.numbers == list(range(50))


def test_sound_with_a_second_description_is_encoded(software, footage, media):
    halves = [Movie(media.make("half.m4a", *beeps(2.048, layout), "-c:a", "aac"))
              for layout in ("stereo", "mono")]
    source = footage.write("two sounds.m4a", bytes(halves[0].continue_with(halves[1])))
    output = software(source)
    assert len(output.beeps()) == 4
    assert {frame["channels"] for frame in output.frames_of(output.streams("audio")[0])} == {2}
    assert "changes its format" in software.refusal(source, "--audio-codec", "copy")


def test_a_copy_follows_a_new_header_in_flv(software, footage):
    first, second = (footage.with_sound("half.flv", "-bf", 0, "-profile:v", profile,
                                        "-ac", channels, "-output_ts_offset", start / 25,
                                        first=start).read_bytes()
                     for profile, channels, start in [("baseline", 2, 0), ("high", 1, 52)])
    source = footage.write("two headers.flv", first + second[13:])
    output = software(source, "--codec", "copy", to="mkv")
    assert output.numbers == [*range(50), *range(52, 102)]
    assert len(output.beeps()) == 4 and "encoded to match" in output.notes
    assert Playback(output.path).streams("audio")[0]["channels"] == 2
